"""Tools for fast code: compiled kernels, vector arithmetic and threads."""
