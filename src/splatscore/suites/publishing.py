"""Write a suite's tables and its report into its output folder."""

import logging
from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeAlias

from splatscore.formats.files import write_atomically
from splatscore.model.finding import Finding
from splatscore.reporting.exports import exported
from splatscore.results.suite import SuiteResult
from splatscore.suites.cell import SharedSettings
from splatscore.suites.contents import Contents
from splatscore.suites.records import Step
from splatscore.version import __version__

PageWriter: TypeAlias = Callable[..., Any]
"""The public function `report`."""

_FILES = {"json": "suite.json", "csv": "cells.csv", "markdown": "tables.md", "latex": "tables.tex"}


def publish(
    answer: SuiteResult, shared: SharedSettings, write_page: PageWriter | None, *, pictures: bool
) -> SuiteResult:
    files = {form: shared.output / name for form, name in _FILES.items()}
    answer = replace(answer, files={**files, "report": shared.output / "report.html"})
    for form, file in files.items():
        write_atomically(file, exported(answer, form))
    found = write_report(answer, shared, write_page, pictures) if write_page else []
    return replace(answer, findings=[*answer.findings, *found])


def write_report(answer: SuiteResult, shared: SharedSettings, write_page: PageWriter, pictures: bool) -> list[Finding]:
    """Write the report, unless it would show the same as before. Drawing it takes seconds."""
    page = answer.files["report"]
    cells = [replace(cell, stages={}) for cell in answer.cells]
    titles = [(dataset.title, dataset.ablation) for dataset in answer.datasets]
    shown = [__version__, replace(answer, cells=cells, datasets=[]), titles, pictures]
    step = Step(shared.output / "report.record.json", shared.folder, shown, page)
    if step.is_current(Contents(shared.output)):
        return []
    logging.getLogger("splatscore").info("Writing %s", page)
    written = write_page(
        answer, output=page, title=answer.name, no_pictures=not pictures, weights=shared.weights, device=shared.device
    )
    results = [cell.result for cell in answer.cells if cell.result]
    step.record(files=step.digests(Contents(shared.output), [page, *results]))
    return list(written.findings)
