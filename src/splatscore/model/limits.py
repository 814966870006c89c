"""Sizes past which an input is refused before anything is allocated. All lie well above real use."""

from splatscore.model.errors import InputError

MAX_PIXELS = 1 << 28
MAX_SIDE = 1 << 16
MAX_SPLATS = 200_000_000
MAX_UNPACKED_BYTES = 16 << 30

DEFLATE_RATIO = 1032
"""The most that deflate can shrink anything, which bounds what a PNG, gzip or ZIP file of a given size holds."""
ZSTD_RATIO = 1 << 15
"""The same for Zstandard, in which a block of 128 KiB takes at least four bytes."""


def check_size(width: int, height: int, source: object) -> None:
    if not (0 < width <= MAX_SIDE and 0 < height <= MAX_SIDE and width * height <= MAX_PIXELS):
        raise InputError(
            f"{source}: {width}×{height} is outside the limits of 1 to {MAX_SIDE} pixels a side and "
            f"{MAX_PIXELS:,} in all. The header may be damaged."
        )


def check_unpacked(size: int, source: object) -> None:
    if size > MAX_UNPACKED_BYTES:
        raise InputError(
            f"{source}: it would unpack to {size / (1 << 30):,.1f} GiB, past the limit of "
            f"{MAX_UNPACKED_BYTES >> 30} GiB. The header may be damaged."
        )


def check_splat_count(count: int, coefficients: int, source: object) -> None:
    """`coefficients` is the number of spherical harmonics in each colour channel."""
    if count > MAX_SPLATS:
        raise InputError(f"{source}: {count:,} splats is past the limit of {MAX_SPLATS:,}. The header may be damaged.")
    if count < 1:
        raise InputError(f"{source}: it holds no splats. Export the model again.")
    check_unpacked(4 * count * (11 + 3 * coefficients), source)


def check_held(promised: int, held: int, what: str, source: object) -> None:
    """Refuse a header that promises `what`, if that takes more than the file can hold."""
    if promised > held:
        raise InputError(f"{source}: the header promises {what}, and the file ends before that. Copy it again.")
