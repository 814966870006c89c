"""Any answer as JSON, CSV, Markdown, LaTeX, plain text, a notebook's tables or a pandas table."""

import io
from typing import Any

from splatscore.formats.files import json_text
from splatscore.formats.results import csv_text
from splatscore.model.errors import import_extra
from splatscore.reporting.documents import latex, markdown, warning_blocks
from splatscore.reporting.kinds import blocks_of, function_for, rows_of
from splatscore.results.answer import Answer


def exported(answer: Answer, form: str) -> str:
    """The text of a file in the format json, csv, markdown or latex."""
    if form == "json":
        return json_text(answer.to_dict())
    if form == "csv":
        return csv_text(rows_of(answer))
    blocks = (function_for(type(answer), "document") or _blocks_and_warnings)(answer)
    return markdown(blocks) if form == "markdown" else latex(blocks)


def plain_text(answer: Answer) -> str:
    from rich.console import Console

    from splatscore.reporting.text import write_blocks

    text = io.StringIO()
    write_blocks(_blocks_and_warnings(answer), Console(file=text, width=120, force_jupyter=False))
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines() if line.strip())


def notebook_tables(answer: Answer) -> str:
    from splatscore.reporting.page.html import notebook_html

    findings = [
        f"{finding.severity.capitalize()} [{finding.code}]: {finding.message}"
        + (f" Fix: {finding.fix}" if finding.fix else "")
        for finding in getattr(answer, "findings", ())
    ]
    return notebook_html([*blocks_of(answer), *findings])


def data_frame(answer: Answer) -> Any:
    pandas = import_extra("pandas", extra="pandas", purpose="to_pandas()")
    headings, *rows = rows_of(answer)
    return pandas.DataFrame(rows, columns=headings)


def _blocks_and_warnings(answer: Answer) -> list[Any]:
    return [*blocks_of(answer), *warning_blocks(getattr(answer, "findings", ()))]
