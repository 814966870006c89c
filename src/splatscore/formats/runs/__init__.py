"""What each trainer leaves on disk. One module says everything about one trainer, and `detect` lists them.

Dataset readers are imported where they are used, so that recognising a run does not load Numba.
"""
