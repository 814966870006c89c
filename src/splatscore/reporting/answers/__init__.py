"""How each kind of answer is shown: its tables, its CSV rows and its chapter of the page. See `kinds.py`."""
