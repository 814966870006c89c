"""The steps of the `geometry` command."""
