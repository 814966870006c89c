"""The public functions. Each declares its options once, calls one feature and saves the answer."""
