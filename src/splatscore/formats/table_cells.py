"""What the cells of a table hold: numbers, missing values or comments."""

import re
from collections.abc import Iterable, Sequence
from typing import TypeAlias

Line: TypeAlias = tuple[int, list[str]]
"""A line's number and its cells."""

MISSING = {"", "-", "--", "–", "—", "?", "na", "n/a", "#n/a", "nan", "null", "none", "oom"}
NUMBER = re.compile(r"[+\-−]?[.,]?\d[\d.,]*(?:e[+-]?\d+)?", re.IGNORECASE)
_SPACED_THOUSANDS = re.compile(r"(?<=\d)[ '’\u00a0\u202f](?=\d{3}(?!\d))")


def plain_text(cell: str) -> str:
    """The cell in lower case, without "dB", typographic signs and spaces between thousands."""
    text = cell.lower().replace("−", "-").replace("∞", "inf").removesuffix("db").strip()
    return _SPACED_THOUSANDS.sub("", text)


def has_number(cells: Iterable[str]) -> bool:
    return any(NUMBER.fullmatch(plain_text(cell)) for cell in cells)


def count_filled(cells: Sequence[str]) -> int:
    return sum(map(bool, cells))


def is_comment(cells: Sequence[str]) -> bool:
    return cells[0].startswith("# ")
