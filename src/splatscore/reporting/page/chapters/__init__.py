"""What the page says about each kind of answer, a module for each."""
