"""Inria's three scripts, with their flags, folders and files."""
