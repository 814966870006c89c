"""Readers of datasets, which hold ground truth images and their cameras."""
