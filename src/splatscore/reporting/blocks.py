"""Tables and paragraphs, which the terminal, Markdown, LaTeX and HTML writers each print in their own way."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

NOTE_MARKS = "ᵃᵇᶜᵈᵉᶠᵍʰⁱʲᵏˡᵐⁿᵒᵖʳˢᵗᵘᵛʷˣʸᶻ"
"""The superscript letters that link a cell to a footnote."""
RANK_COLOURS = {1: "FFB3B3", 2: "FFD9B3", 3: "FFFFB3"}
"""The red, orange and yellow that papers put behind the best, second and third value."""


@dataclass(frozen=True)
class Table:
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    title: str = ""
    text_columns: Sequence[int] = (0,)
    """These columns are aligned left. The others hold numbers, and are aligned right."""
    strong: frozenset[tuple[int, int]] = field(default_factory=frozenset)
    """The (row, column) of each bold cell, such as a best value."""
    groups: Sequence[tuple[str, int]] = ()
    """A second header row above `columns`: each heading, and how many columns it spans."""
    ranks: Mapping[tuple[int, int], int] = field(default_factory=dict)
    """The rank, from 1 to 3, of each (row, column) that is bold, underlined or italic as the best, second or third."""
    coloured: bool = False
    """Show `ranks` as `RANK_COLOURS` behind the cells, in formats that have colours."""
    rules: Sequence[int] = ()
    """The rows that have a line above them."""
    caption: str = ""
    """Sentences that follow the title."""
    notes: Sequence[str] = ()
    """Footnotes. Each starts with the mark that its cells end with."""
    label: str = ""
    """The name for LaTeX's `\\ref`."""

    @property
    def flat_columns(self) -> list[str]:
        """The column headings with their group in front, for formats that have only one header row."""
        # The title repeats what stands in parentheses, such as the number of scenes.
        short = [re.sub(r" \(.*\)", "", heading) for heading, _ in self.groups]
        groups = zip(short, self.groups, strict=True)
        above = [name if short.count(name) == 1 else full for name, (full, span) in groups for _ in range(span)]
        above = above or [""] * len(self.columns)
        return [f"{group} {column}".strip() for group, column in zip(above, self.columns, strict=True)]

    def rank_of(self, row: int, column: int) -> int:
        """Return 1 for a best or bold cell, 2 or 3 for the second or third best, and otherwise 0."""
        return 1 if (row, column) in self.strong else self.ranks.get((row, column), 0)


class Entry(str):
    """A label and a text. The terminal lines up the texts with spaces, and a document prints `with_colon`."""

    with_colon: str

    def __new__(cls, label: str, text: str, width: int) -> "Entry":
        entry = super().__new__(cls, f"{label:<{width}}  {text}")
        entry.with_colon = f"{label}: {text}"
        return entry


Block = Table | str
"""A table, or a paragraph of plain text."""
