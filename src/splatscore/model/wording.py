"""Lists and counts as they are written in a sentence."""

from collections.abc import Iterable


def some(names: Iterable[str], most: int = 5) -> str:
    """List the first few names for a message, as in "a, b, c and 7 more"."""
    held = [name or "(unnamed)" for name in names]
    return ", ".join(held[:most]) + (f" and {len(held) - most} more" if len(held) > most else "")


def joined(items: Iterable[str]) -> str:
    """Join the items as in "a, b and c"."""
    *rest, last = list(items) or [""]
    return f"{', '.join(rest)} and {last}" if rest else last


def joined_few(items: Iterable[str], most: int, rest: str = "more") -> str:
    """Join the first few items, and count the others, as in "a, b and 7 more"."""
    held = list(items)
    return joined(held if len(held) <= most + 1 else [*held[:most], f"{len(held) - most:,} {rest}"])


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
