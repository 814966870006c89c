"""Turn the scores of runs into the rows of a paper's table. `suite` and `table` share this code."""
