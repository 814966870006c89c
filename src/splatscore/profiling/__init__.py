"""Measuring what a model costs to render."""
