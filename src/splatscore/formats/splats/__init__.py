"""Splat checkpoints."""
