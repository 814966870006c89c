"""Finding a table's header, which may lie below a title, take two rows, or have a row of units below it."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import zip_longest

from splatscore.formats.table_cells import MISSING, NUMBER, Line, has_number, is_comment, plain_text
from splatscore.metrics.registry import metric_spelled

LEVEL_SEPARATOR = " › "
"""Joins the upper and the lower heading of a column, as in "garden › PSNR". Either may be empty."""

_UNIT = re.compile(
    r"[(\[]?(?:db|[kmg]i?b|bytes?|ms|s|secs?|seconds|min|minutes|h|hours|fps|hz|it/s|mm|cm|m|k|px|deg|°|%|count|)"
    r"[)\]]? ?[↑↓]?"
)
_UNIT_THAT_MATTERS = re.compile(r"\b(?:ms|min|minutes|h|hours|it/s)\b|[%↑↓]")
"""Without one of these in its heading, a column would be read in another unit or direction."""


def find_header(rows: Sequence[Line]) -> int:
    """The index of the widest row of headings, or −1. A title above the header is narrower.

    NumPy writes the header as a comment. A comment counts only if it is as wide as the rows, and no other row is.
    """
    widths = {len(cells) for _, cells in rows if not is_comment(cells)}

    def merit(index: int) -> tuple[int, bool, int]:
        cells = rows[index][1]
        # Missing values and "dB" are not counted, so that a row of those is narrower than its header.
        words = sum(plain_text(cell).strip("()[]") not in {*MISSING, "db"} for cell in cells)
        return words, not is_comment(cells), index if is_comment(cells) else -index

    candidates = [
        index
        for index, (_, cells) in enumerate(rows)
        if _may_be_header(cells) and (len(cells) in widths or not is_comment(cells))
    ]
    return max(candidates, key=merit, default=-1)


def _may_be_header(cells: Sequence[str]) -> bool:
    """A header has no numbers, except where scenes have numbers as names, as DTU's scans do."""
    return cells[0].lower() in {"method", "methods"} or not any(map(NUMBER.fullmatch, cells))


def split_off_header(rows: Sequence[Line], start: int) -> tuple[list[str], list[Line]]:
    """Return one heading for each column, and the rows of data. The row at `start` is part of the header."""
    for top in range(max(start - 1, 0), min(start + 1, len(rows) - 2)):
        if found := _two_row_header(rows[top][1], rows[top + 1][1], rows[top + 2 :]):
            header, below = found
            break
    else:
        header, below = [rows[start][1][0].removeprefix("# "), *rows[start][1][1:]], rows[start + 1 :]
    # Tables that were joined repeat their header.
    body = [(line, cells) for line, cells in below if cells != header and not is_comment(cells)]
    if len(body) > 1 and _holds_units(body[0][1], body[1:]):
        header = [_with_unit(heading, unit) for heading, unit in zip_longest(header, body.pop(0)[1], fillvalue="")]
    return header, body


def _two_row_header(
    upper: Sequence[str], lower: Sequence[str], below: Sequence[Line]
) -> tuple[list[str], Sequence[Line]] | None:
    """Join two rows into a header if the lower one repeats its headings, as PSNR and SSIM repeat under each scene."""
    counts = Counter(cell for cell in lower if plain_text(cell) not in MISSING and not _UNIT.fullmatch(cell.lower()))
    repeated = (index for index, cell in enumerate(lower) if counts[cell] > 1 and _holds_numbers(index, below))
    if has_number(lower) or not (first := next(repeated, 0)):
        return None
    columns = list(zip_longest(upper, lower, fillvalue=""))
    # The first group may start with a heading that the others lack.
    first = next((index for index in range(first) if all(columns[index]) and _holds_numbers(index, below)), first)
    labels, grouped = columns[:first], _with_group_names(columns[first:])
    # A row of data may repeat a word too, such as "failed". Its upper row then has one name for each column.
    has_one_column_each = len({name for name, _ in grouped}) == len(grouped)
    if not grouped or (has_one_column_each and not any(_names_metric(heading) for _, heading in grouped)):
        return None
    # pandas repeats the upper heading over each column, and writes the names of its index in a third row.
    is_of_pandas = grouped == columns[first:] and all(heading.lower() in {"", "metric"} for _, heading in labels)
    if is_of_pandas and not any(below[0][1][first:]):
        labels, below = [("", name) for name in below[0][1][:first]], below[1:]
    pairs = enumerate([*labels, *grouped])
    return [LEVEL_SEPARATOR.join(pair) if any(pair) or not index else "" for index, pair in pairs], below


def _with_group_names(columns: Sequence[tuple[str, str]]) -> list[tuple[str, str]]:
    """Give each column the upper heading of its group. The list is empty if a group has none.

    A merged cell is saved above its first column, whereas in Markdown people write the name above the middle one.
    """
    groups: list[list[int]] = []
    for index, (name, heading) in enumerate(columns):
        group = [columns[member] for member in groups[-1]] if groups else []
        has_new_name = bool(name) and any(above not in {"", name} for above, _ in group)
        if heading and (not group or has_new_name or any(heading == other for _, other in group)):
            groups.append([index])
        elif heading:
            groups[-1].append(index)
    names = {index: max(columns[member][0] for member in group) for group in groups for index in group}
    if not all(names.values()):
        return []
    return [(names.get(index, name), heading) for index, (name, heading) in enumerate(columns)]


def _names_metric(heading: str) -> bool:
    return bool(metric_spelled(re.split(r"[^\w-]", heading)[0]))


def _holds_numbers(column: int, rows: Sequence[Line]) -> bool:
    return any(has_number(cells[column : column + 1]) for _, cells in rows)


def _holds_units(cells: Sequence[str], below: Sequence[Line]) -> bool:
    """Whether a row has no number, and names a unit above a column of numbers."""
    return not has_number(cells) and any(
        cell and _UNIT.fullmatch(cell.lower()) and _holds_numbers(index, below) for index, cell in enumerate(cells)
    )


def _with_unit(heading: str, unit: str) -> str:
    said = re.findall(r"[a-z]+|\S", heading.lower())
    new = [
        word for word in _UNIT_THAT_MATTERS.findall(unit.lower()) if not {word, word + "utes", word + "ours"} & {*said}
    ]
    return " ".join([heading, *new]) if heading else ""
