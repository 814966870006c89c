"""Fuse depth into meshes, and score surfaces against the ground truth."""
