"""Readers of splat checkpoints."""
