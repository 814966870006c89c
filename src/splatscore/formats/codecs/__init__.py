"""Image formats. Each has a function for the size in its header, and one for its samples."""
