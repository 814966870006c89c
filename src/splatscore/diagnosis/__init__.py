"""Looking at renders and truth for the usual causes of a bad score. Nothing here changes a score."""
