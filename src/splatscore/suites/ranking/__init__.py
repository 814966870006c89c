"""Average the scores of runs into rows, add quoted rows, and rank them. `suite` and `table` share this code."""
