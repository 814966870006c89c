"""`table`: find runs in a tree of folders, score them as cells, and put them in the table of a paper."""
