"""Point clouds, meshes, and the files of the benchmarks that score them."""
