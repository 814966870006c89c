"""Finding the usual causes of a bad score in renders and their ground truth. Nothing here changes a score."""
