"""Run with `python -m benchmarks [NAME ...]`. Each `bench_NAME.py` has a `rows()` that yields `Row`s."""
