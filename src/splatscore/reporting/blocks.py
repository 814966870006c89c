"""The pieces of a printed answer, which know nothing of the medium that they are printed in."""

from collections.abc import Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Table:
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    title: str = ""
    text_columns: Sequence[int] = (0,)
    """These are aligned left, and the others, which hold numbers, right."""
    strong: frozenset[tuple[int, int]] = field(default_factory=frozenset)
    """The (row, column) of each cell to stress, such as a best value."""


Block = Table | str
"""A table, or a paragraph of plain text."""
