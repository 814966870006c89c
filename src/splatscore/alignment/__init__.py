"""Aligning cameras: to other cameras with a similarity, and to images with an optimiser."""
