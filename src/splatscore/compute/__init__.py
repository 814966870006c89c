"""What fast code stands on: compiled kernels, vector arithmetic and threads."""
