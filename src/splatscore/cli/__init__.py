"""Argument parsing: the only layer that prints or exits."""
