"""CSV and Markdown tables, as scripts write them and as spreadsheets save them."""

import csv
import io
import math
import re
import string
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from splatscore.formats.files import read_text, reading
from splatscore.formats.table_cells import MISSING, Line, count_filled, has_number, plain_text
from splatscore.formats.table_headers import find_header, split_off_header
from splatscore.model.errors import InputError

_MARKDOWN_SUFFIXES = (".md", ".markdown")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", *_MARKDOWN_SUFFIXES)
_LINES_ABOVE_HEADER = 20
_FULL_WIDTH = {ord(plain) + 0xFEE0: plain for plain in string.ascii_letters + string.digits + "."}
"""Chinese and Japanese input methods type these wide forms. NFKC would also turn a footnote's ¹ into a digit."""
_AMBIGUOUS_NUMBER = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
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

    def renamed(self, key: Callable[[str], str]) -> "TidyTable":
        """The table with each heading replaced by `key(heading)`. A column whose new name is empty is dropped."""
        names = [key(heading) for heading in self.columns]
        _require_distinct(self.source, names)
        return replace(self, columns={n: cells for n, cells in zip(names, self.columns.values(), strict=True) if n})

    def is_numeric(self, column: str) -> bool:
        return has_number(self.columns[column])

    def numbers(self, column: str) -> list[float]:
        """The column's numbers, with NaN where a value is missing."""
        cells = [plain_text(cell) for cell in self.columns[column]]
        marks = _decimal_marks(cells)
        if len(marks) > 1:
            raise InputError(f"{self.source}: {column} has both decimal points and decimal commas. Use one of them.")
        return [
            math.nan if cell in MISSING else self._number(cell, marks, column, row) for row, cell in enumerate(cells)
        ]

    @cached_property
    def _marks(self) -> set[str]:
        return _decimal_marks(plain_text(cell) for cells in self.columns.values() for cell in cells)

    def _number(self, cell: str, marks: set[str], column: str, row: int) -> float:
        mark = min(marks, default=".")
        if not marks and _AMBIGUOUS_NUMBER.fullmatch(cell):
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


def _decimal_marks(cells: Iterable[str]) -> set[str]:
    """The decimal marks that at least one cell uses beyond doubt."""
    marks = set()
    for cell in set(cells):
        fitting = [mark for mark in ".," if _WRITTEN_WITH[mark].fullmatch(cell)]
        if len(fitting) == 1:
            marks.add(fitting[0])
    return marks


def read_table(path: Path, key: Callable[[str], str] = str) -> TidyTable:
    """Read a CSV or Markdown table. `key` turns each heading into the column's name."""
    text = unicodedata.normalize("NFC", read_text(path)).translate(_FULL_WIDTH)
    if path.suffix.lower() in _MARKDOWN_SUFFIXES:
        delimiter, rows = "|", _markdown_rows(path, text)
        start = 0
    else:
        opening = "\n".join([line for line in text.split("\n") if line.strip(" ,;\t")][:_LINES_ABOVE_HEADER])
        with reading(path, "a CSV table"):
            delimiter = max(",;\t", key=lambda mark: _cells_in_line(_csv_rows(opening, mark)))
            rows = _csv_rows(text, delimiter, strict=True)
        start = find_header(rows[:_LINES_ABOVE_HEADER])
    if start < 0 or count_filled(rows[start][1]) < 2:
        raise InputError(f"{path}: there is no header row. Give a CSV table whose first row names its columns.")
    header, body = split_off_header(rows, start)
    # A note below the table fills only the first cell.
    while delimiter != "|" and body and count_filled(body[-1][1]) == 1 and _is_note(body[-1][1][0], body):
        body.pop()
    width = max(index for index, heading in enumerate(header) if heading) + 1
    for line, cells in body:
        if any(cells[len(header) :]) or len(cells) < width:
            raise InputError(
                f"{path}, line {line}: {len(cells)} cells stand under {len(header)} headings. Give every row one cell "
                f"for each, and put quotes round any that holds a {delimiter!r}."
            )
    return _assemble(str(path), [key(heading) for heading in header], body, delimiter)


def _is_note(text: str, body: Sequence[Line]) -> bool:
    """A cell that repeats a name of the first column starts a row that was cut short."""
    return bool(text) and all(cells[0] != text for _, cells in body[:-1])


def _markdown_rows(path: Path, text: str) -> list[Line]:
    """The rows of a Markdown file's tables, header first, as text without emphasis or links."""
    from markdown_it import MarkdownIt

    rows: list[Line] = []
    headers: set[tuple[str, ...]] = set()
    lines, in_row = text.split("\n"), False
    for token in MarkdownIt().enable("table").parse(text):
        if token.type == "tr_open" and token.map:
            rows.append((token.map[0] + 1, []))
        elif token.type == "inline" and in_row:
            words = (child.content for child in token.children or () if child.type in {"text", "code_inline"})
            rows[-1][1].append("".join(words).strip())
        elif token.type == "thead_close":
            headers.add(tuple(rows[-1][1]))
        in_row = token.type == "tr_open" or (in_row and token.type != "tr_close")
    if not headers:
        raise InputError(f"{path}: there is no Markdown table. One needs a row of dashes, |---|---|, below its header.")
    if len(headers) > 1:
        raise InputError(
            f"{path}: it holds {len(headers)} tables with different columns. Put one in a file of its own."
        )
    for line, cells in rows:
        # Markdown pads or cuts a row without notice, which would move scores into the wrong column.
        inside = lines[line - 1].strip("> \t\r").removeprefix("|").removesuffix("|")
        if (count := len(re.split(r"(?<!\\)\|", inside))) != len(cells):
            raise InputError(
                f"{path}, line {line}: {count} cells stand under {len(cells)} headings. Give one for each."
            )
    return [(line, cells) for line, cells in rows if any(cells)]


def table_of(rows: Sequence[Mapping[str, object]], source: str = "The rows") -> TidyTable:
    """Make a table of rows in memory, as `csv.DictReader` or a data frame's `to_dict("records")` gives them."""
    headings = list(dict.fromkeys(heading for row in rows for heading in row))
    body = [
        (number, ["" if row.get(heading) is None else str(row[heading]).strip() for heading in headings])
        for number, row in enumerate(rows, 1)
    ]
    return _assemble(source, list(map(str, headings)), body, ",")


def _require_distinct(source: str, names: Sequence[str]) -> None:
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise InputError(
            f"{source}: two columns are called {repeated[0]}. Rename or remove one. "
            "If they belong to different scenes, name each scene above its first column, in a row above the header."
        )


def _assemble(source: str, names: list[str], body: list[Line], delimiter: str) -> TidyTable:
    _require_distinct(source, names)
    if not body:
        raise InputError(f"{source}: there are no rows below the header. Add one for each run.")
    columns = {name: [cells[index] for _, cells in body] for index, name in enumerate(names) if name}
    return TidyTable(source, columns, [line for line, _ in body], delimiter)


def _csv_rows(text: str, delimiter: str, *, strict: bool = False) -> list[Line]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=strict)
    # An apostrophe keeps a spreadsheet from running a name as a formula, and is no part of the name.
    rows = ((reader.line_num, [re.sub(r"^'(?=[=+\-@])", "", cell.strip()) for cell in cells]) for cells in reader)
    return [(line, cells) for line, cells in rows if any(cells)]


def _cells_in_line(rows: Sequence[Line]) -> int:
    """Count the cells that line up with a header. The count is greatest for the true delimiter."""
    if (start := find_header(rows)) < 0:
        return 0
    header = rows[start][1]
    return sum(count_filled(header) - 1 for _, cells in rows if len(cells) == len(header))
