"""Distances between surfaces, and the steps by which benchmarks prepare them."""
