"""Sizes past which an input is refused before anything is allocated. All lie well above real use."""

MAX_PIXELS = 1 << 28
MAX_SIDE = 1 << 16
MAX_SPLATS = 200_000_000
MAX_UNPACKED_BYTES = 16 << 30
