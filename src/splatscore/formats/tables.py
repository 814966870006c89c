"""Tidy tables, a row for each observation, as scripts write them and as spreadsheets save them."""

import csv
import io
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from splatscore.formats.files import read_text, reading
from splatscore.model.errors import InputError

TABLE_SUFFIXES = (".csv", ".tsv", ".txt")
_LINES_ABOVE_HEADER = 20
_MISSING = {"", "-", "--", "–", "—", "?", "na", "n/a", "#n/a", "nan", "null", "none", "oom"}
_NUMERIC = re.compile(r"[+\-−]?[.,]?\d[\d.,]*(?:e[+-]?\d+)?", re.IGNORECASE)
_SPACED_THOUSANDS = re.compile(r"(?<=\d)[ '’\u00a0\u202f](?=\d{3}(?!\d))")
_EITHER_WAY = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_WRITTEN_WITH = {
    mark: re.compile(
        rf"[+-]?(?:(?:[1-9]\d{{0,2}}(?:[{other}]\d{{3}})+|\d*)(?:[{mark}]\d*)?(?:e[+-]?\d+)?|inf|infinity)"
    )
    for mark, other in (".,", ",.")
}


@dataclass(frozen=True, eq=False)
class TidyTable:
    source: str
    columns: Mapping[str, list[str]]
    lines: Sequence[int]
    """Where each row is in the file."""
    delimiter: str = ","

    def place(self, row: int) -> str:
        return f"{self.source}, line {self.lines[row]}"

    def is_numeric(self, column: str) -> bool:
        return any(_NUMERIC.fullmatch(_bare(cell)) for cell in self.columns[column])

    def numbers(self, column: str) -> list[float]:
        """NaN where a value is missing."""
        cells = [_bare(cell) for cell in self.columns[column]]
        marks = _decimal_marks(cells)
        if len(marks) > 1:
            raise InputError(f"{self.source}: {column} has both decimal points and decimal commas. Use one of them.")
        return [
            math.nan if cell in _MISSING else self._number(cell, marks, column, row) for row, cell in enumerate(cells)
        ]

    @cached_property
    def _marks(self) -> set[str]:
        return _decimal_marks(_bare(cell) for cells in self.columns.values() for cell in cells)

    def _number(self, cell: str, marks: set[str], column: str, row: int) -> float:
        mark = min(marks, default=".")
        if not marks and _EITHER_WAY.fullmatch(cell):
            # 27,205 is a PSNR in Berlin and a count in Boston. Other columns may tell where the table is from.
            known = self._marks or ({cell[-4]} if self.delimiter == ";" else {"."} & {cell[-4]})
            if len(known) != 1 and not (cell[-4] == "." and self.delimiter == ","):
                raise InputError(
                    f"{self.place(row)}: {column} is {cell}, whose {cell[-4]!r} could mark decimals or thousands. "
                    "Write numbers with decimal points and no thousands separators."
                )
            mark = min(known) if len(known) == 1 else "."
        if not _WRITTEN_WITH[mark].fullmatch(cell) or not re.search(r"^[^e]*\d|inf", cell):
            raise InputError(
                f"{self.place(row)}: {column} is {self.columns[column][row]!r}, which is not a plain number. "
                "Write only the number, or leave the cell empty if it is missing."
            )
        return float(cell.replace("," if mark == "." else ".", "").replace(",", "."))


def _bare(cell: str) -> str:
    text = cell.lower().replace("−", "-").replace("∞", "inf").removesuffix("db").strip()
    return _SPACED_THOUSANDS.sub("", text)


def _decimal_marks(cells: Iterable[str]) -> set[str]:
    """Those that some cell leaves no doubt about."""
    marks = set()
    for cell in cells:
        fitting = [mark for mark in ".," if _WRITTEN_WITH[mark].fullmatch(cell)]
        if len(fitting) == 1:
            marks.add(fitting[0])
    return marks


def read_table(path: Path, key: Callable[[str], str]) -> TidyTable:
    """`key` turns a heading into the column's name."""
    text = unicodedata.normalize("NFC", read_text(path))
    opening = "\n".join([line for line in text.split("\n") if line.strip(" ,;\t")][:_LINES_ABOVE_HEADER])
    with reading(path, "a CSV table"):
        delimiter = max(",;\t", key=lambda mark: _cells_in_line(_rows(opening, mark)))
        rows = _rows(text, delimiter, strict=True)
    header = _find_header(rows[:_LINES_ABOVE_HEADER])
    if _filled(header) < 2:
        raise InputError(f"{path}: there is no header row. Give a CSV table whose first row names its columns.")
    start = next(index for index, (_, cells) in enumerate(rows) if cells == header)
    names = [key(heading) for heading in header]
    body = []
    for line, cells in rows[start + 1 :]:
        # Tables that were joined repeat their header, and a note below one fills a single cell.
        if cells == header or (_filled(cells) == 1 and cells[0] and line > _last_full_line(rows)):
            continue
        if any(cells[len(header) :]) or len(cells) < max(i for i, heading in enumerate(header) if heading) + 1:
            raise InputError(
                f"{path}, line {line}: {len(cells)} cells stand under {len(header)} headings. Give every row one cell "
                f"for each, and put quotes round any that holds a {delimiter!r}."
            )
        body.append((line, cells))
    return _assemble(str(path), names, body, delimiter)


def table_of(rows: Sequence[Mapping[str, object]], key: Callable[[str], str]) -> TidyTable:
    """Rows in memory, as `csv.DictReader` or a data frame's `to_dict("records")` gives them."""
    headings = list(dict.fromkeys(heading for row in rows for heading in row))
    body = [
        (number, ["" if row.get(heading) is None else str(row[heading]).strip() for heading in headings])
        for number, row in enumerate(rows, 1)
    ]
    return _assemble("The rows", [key(str(heading)) for heading in headings], body, ",")


def _assemble(source: str, names: list[str], body: list[tuple[int, list[str]]], delimiter: str) -> TidyTable:
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise InputError(f"{source}: two columns are called {repeated[0]}. Rename or remove one.")
    if not body:
        raise InputError(f"{source}: there are no rows below the header. Add one for each run.")
    columns = {name: [cells[index] for _, cells in body] for index, name in enumerate(names) if name}
    return TidyTable(source, columns, [line for line, _ in body], delimiter)


def _rows(text: str, delimiter: str, *, strict: bool = False) -> list[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=strict)
    # An apostrophe keeps a spreadsheet from running a name as a formula, and is no part of the name.
    rows = ((reader.line_num, [re.sub(r"^'(?=[=+\-@])", "", cell.strip()) for cell in cells]) for cells in reader)
    return [(line, cells) for line, cells in rows if any(cells) and not cells[0].startswith("# ")]


def _filled(cells: Sequence[str]) -> int:
    return sum(map(bool, cells))


def _last_full_line(rows: Sequence[tuple[int, list[str]]]) -> int:
    return next(line for line, cells in reversed(rows) if _filled(cells) > 1)


def _find_header(rows: Sequence[tuple[int, list[str]]]) -> list[str]:
    """The widest row without a number, since a title above it is narrower."""
    wordy = (cells for _, cells in rows if not any(_NUMERIC.fullmatch(cell) for cell in cells))
    return max(wordy, key=_filled, default=[])


def _cells_in_line(rows: Sequence[tuple[int, list[str]]]) -> int:
    """How many cells line up with a header, which is greatest for the true delimiter."""
    header = _find_header(rows)
    return sum(_filled(header) - 1 for _, cells in rows if len(cells) == len(header))
