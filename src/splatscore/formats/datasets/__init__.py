"""Datasets: truth pictures with their cameras."""
