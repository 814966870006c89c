"""Tables and paragraphs as text, for a terminal or for `print`."""

import re
from collections.abc import Iterable, Mapping
from typing import Literal

import rich.box
import rich.table
from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from splatscore.reporting.blocks import Block, Table

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")
_RANK_STYLES = ("", "bold", "underline", "italic")
_GAP = 3
"""What each column takes besides its text."""


def inert(text: str, style: str = "") -> Text:
    """Text that neither rich nor the terminal will take as markup, whatever a file was called."""
    return Text(_CONTROL.sub(lambda match: repr(match[0])[1:-1], text), style)


def write_blocks(blocks: Iterable[Block], console: Console) -> None:
    for block in blocks:
        if isinstance(block, Table):
            if block.title:
                # As the table's own title, it would be wrapped to the table's width.
                console.print(inert(block.title, "bold"), soft_wrap=True)
            for widths in _layout(block, console.width):
                console.print(_rich_table(block, widths))
            for line in filter(None, [block.caption, *block.notes]):
                console.print(inert(line), soft_wrap=True)
        else:
            console.print(inert(block), soft_wrap=True)


def _layout(table: Table, room: int) -> list[dict[int, int]]:
    """The widths, by column, of each part that the table is printed in.

    Left to itself, rich narrows all columns alike, and so breaks names and numbers in two. Here only headings and
    text wrap, at spaces. The columns that still do not fit go into a further part, which repeats the rows' names.
    """
    least, of_cells, most = [], [], []
    for index, heading in enumerate(table.flat_columns):
        cells = [inert(row[index]).plain for row in table.rows]
        whole = [word for cell in cells for word in cell.split()] if index in table.text_columns else cells
        least.append(max(map(cell_len, [*inert(heading).plain.split(), *whole]), default=0))
        of_cells.append(max([least[-1], *map(cell_len, cells)]))
        most.append(max(of_cells[-1], inert(heading).cell_len))

    def spare(widths: Iterable[int]) -> int:
        return room - 1 - sum(width + _GAP for width in widths)

    indices = range(len(table.columns))
    names = [index for index in indices[:2] if set(range(index + 1)) <= set(table.text_columns)]
    parts = [list(names)]
    for index in indices[len(names) :]:
        if parts[-1] != names and spare(least[column] for column in [*parts[-1], index]) < 0:
            parts.append(list(names))
        parts[-1].append(index)
    layouts = [{index: least[index] for index in part} for part in parts]
    for widths in layouts:
        for wanted in of_cells, most:
            # Those that need least come first, so that few columns wrap.
            for need, index in sorted((wanted[index] - width, index) for index, width in widths.items()):
                widths[index] += max(0, min(need, spare(widths.values())))
    return layouts


def _rich_table(table: Table, widths: Mapping[int, int]) -> rich.table.Table:
    drawn = rich.table.Table(box=rich.box.SIMPLE_HEAD)
    for index, width in widths.items():
        justify: Literal["left", "right"] = "left" if index in table.text_columns else "right"
        drawn.add_column(inert(table.flat_columns[index]), justify=justify, overflow="fold", max_width=width)
    for y, row in enumerate(table.rows):
        drawn.add_row(
            *(inert(row[x], _RANK_STYLES[table.rank_of(y, x)]) for x in widths), end_section=y + 1 in table.rules
        )
    return drawn
