"""The metrics, as functions of arrays that read no files."""
