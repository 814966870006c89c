"""Results on disk."""

import csv
import io
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from splatscore.formats.files import PathLike, read_json, reading
from splatscore.metrics.registry import learn_metrics
from splatscore.model.errors import InputError
from splatscore.protocol.revisions import upgraded_result
from splatscore.results.result import RESULT_FORMAT, Result

POOL_ENDINGS = "/pool_error", "/pool_weight"
"""How the CSV columns with a pooled score's two sums end. A plain mean over views could favour another method."""


def load_result(path: PathLike) -> Result:
    """Read a result that `eval` wrote as JSON."""
    return result_from_dict(read_json(Path(path)), path)


def result_from_dict(stored: Any, source: PathLike) -> Result:
    found = stored.get("format") if isinstance(stored, dict) else None
    if found != RESULT_FORMAT:
        fix = (
            "Upgrade splatscore." if str(found).startswith("splatscore-result/") else "Give a file written by eval -o."
        )
        cause = "splatscore did not write it" if found is None else f"its format is {found!r}, not {RESULT_FORMAT!r}"
        raise InputError(f"{source}: {cause}. {fix}")
    with reading(source, "a result"):
        # Lenient conversion reads the strings that stand for infinities.
        result = msgspec.convert(stored | {"details": {}, "inputs": {}}, Result, strict=False)
        # Converting these would drop the keys that a later release adds.
        result = replace(result, details=stored.get("details", {}), inputs=stored.get("inputs", {}))
    learn_metrics(result.metrics)
    return upgraded_result(result)


def result_rows(result: Result) -> list[list[object]]:
    """The result's CSV table, with a row for each view."""
    pooled = [score for score in result.mean if any(score in view.pools for view in result.views)]
    headings = ["view", *result.mean, "signature", *(score + ending for score in pooled for ending in POOL_ENDINGS)]
    rows: list[list[object]] = [
        [
            view.name,
            *(view.scores.get(score) for score in result.mean),
            result.signature,
            *(part for score in pooled for part in view.pools.get(score, (None, None))),
        ]
        for view in result.views
    ]
    return [[*headings], *rows]


def csv_text(rows: Iterable[Sequence[object]]) -> str:
    """Text that a spreadsheet would run as a formula gains a leading apostrophe."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        [
            f"'{cell}" if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell
            for cell in row
        ]
        for row in rows
    )
    return text.getvalue()
