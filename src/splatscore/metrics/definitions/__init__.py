"""The built-in metrics. Each module lists its own in `METRICS`, and the registry finds every module.

The commands that only read scores import these too, so kernels are imported where they are used.
"""
