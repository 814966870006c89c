"""What each trainer leaves on disk. One module says everything about one trainer, and `detect` lists them."""
