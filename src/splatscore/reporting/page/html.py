"""Write chapters as an HTML page, and tables as HTML for a notebook."""

import base64
import functools
import hashlib
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import jinja2

from splatscore.model.finding import Finding
from splatscore.reporting.blocks import RANK_COLOURS, Block, Table
from splatscore.reporting.documents import latex, markdown
from splatscore.reporting.page.colours import SERIES_COLOURS, colour_key
from splatscore.reporting.page.images import encode_chart
from splatscore.reporting.page.parts import Chapter
from splatscore.version import __version__

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f\u202a-\u202e\u2066-\u2069]")
_FOLDERS = re.compile(
    r"""
    (?<![^\s(\['"=])
    (?: ~?/ | [A-Za-z]:[/\\] | \\\\ )   # A lone backslash starts a LaTeX command, and not a path.
    [^\s/\\]+ [/\\]                     # The first folder has no space, or "Ours /w depth/normal" would be a path.
    (?: [^\s/\\]+ (?:\ [^\s/\\]+)? [/\\] )*
    (?=[^\s/\\])
    """,
    re.VERBOSE,
)
_MOST_LATEX_ROWS = 45
"""A longer table does not fit on a paper's page."""


def _without_folders(text: str) -> str:
    """Shorten absolute paths, so that a page that is passed on does not show its author's login or folders."""
    return _FOLDERS.sub("…/", text)


def _table_without_folders(table: Table) -> Table:
    rows = [[_without_folders(cell) for cell in row] for row in table.rows]
    notes = [_without_folders(note) for note in table.notes]
    return replace(table, rows=rows, notes=notes, caption=_without_folders(table.caption))


def _copies(table: Table) -> dict[str, str]:
    """Return the table in each format that the page offers to copy."""
    formats = {"LaTeX": latex} if len(table.rows) <= _MOST_LATEX_ROWS else {}
    return {name: write([table]) for name, write in {**formats, "Markdown": markdown}.items()}


def _least_width(table: Table) -> int:
    """Return how many letters wide the table is when its cells wrap, from which the page sizes it for printing."""
    columns = zip(table.columns, *table.rows, strict=False)
    return sum(2 + max((len(word) for cell in column for word in cell.split()), default=0) for column in columns)


def _visible(value: Any) -> Any:
    """Spell out control characters, so that a name can neither hide nor reorder the text around it."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], value) if type(value) is str else value


@functools.cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_visible,
    )
    environment.filters |= {
        "kind": lambda part: type(part).__name__,
        "encoded": encode_chart,
        "colour_key": colour_key,
        "without_folders": _without_folders,
        "table_without_folders": _table_without_folders,
        "copies": _copies,
        "least_width": _least_width,
    }
    return environment


def _asset(name: str) -> str:
    environment = _templates()
    assert environment.loader
    return environment.loader.get_source(environment, name)[0]


def page_html(chapters: Sequence[Chapter], title: str | None = None, first: Sequence[Finding] = ()) -> str:
    """Return a page that makes no requests and runs only its own script. The findings in `first` open it."""
    script = _asset("viewer.js") + _asset("page.js")
    return (
        _templates()
        .get_template("page.html")
        .render(
            chapters=chapters,
            title=title,
            first=[("", finding) for finding in first],
            colours=SERIES_COLOURS,
            rank_colours=RANK_COLOURS,
            style="".join(_asset(f"{name}.css") for name in ("page", "charts", "viewer", "print")),
            script=script,
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
            version=__version__,
        )
    )


def notebook_html(blocks: Iterable[Block]) -> str:
    """Return tables without a style of their own, so that they look like the notebook's."""
    return _templates().get_template("notebook.html").render(blocks=blocks)
