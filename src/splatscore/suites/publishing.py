"""The files that a suite ends in."""

import logging
from dataclasses import replace
from typing import Any

from splatscore.formats.files import json_text, write_atomically
from splatscore.formats.results import csv_text
from splatscore.model.finding import Finding
from splatscore.reporting.documents import latex, markdown, warning_blocks
from splatscore.reporting.suite import cell_rows, results_section
from splatscore.results.suite import SuiteResult
from splatscore.suites.cell import Setting
from splatscore.suites.contents import Contents
from splatscore.suites.records import Step
from splatscore.version import __version__

_FILES = {
    "json": "suite.json",
    "csv": "cells.csv",
    "markdown": "tables.md",
    "latex": "tables.tex",
    "report": "report.html",
}


def publish(answer: SuiteResult, setting: Setting) -> SuiteResult:
    files = {kind: setting.output / name for kind, name in _FILES.items()}
    answer = replace(answer, files=files)
    blocks = [*results_section(answer), *warning_blocks(answer.findings)]
    write_atomically(files["markdown"], markdown(blocks))
    write_atomically(files["latex"], latex(blocks))
    write_atomically(files["csv"], csv_text(cell_rows(answer)))
    write_atomically(files["json"], json_text(answer.to_dict()))
    return replace(answer, findings=[*answer.findings, *write_report(answer, setting)])


def write_report(answer: SuiteResult, setting: Setting) -> list[Finding]:
    """The page takes seconds to draw, so it is kept for as long as it would show the same."""
    page = answer.files["report"]
    cells = [replace(cell, stages={}) for cell in answer.cells]
    titles = [(dataset.title, dataset.ablation) for dataset in answer.datasets]
    shown = [__version__, replace(answer, cells=cells, datasets=[]), titles, setting.pictures]
    step = Step("report", setting.output, setting, shown, page)
    if step.is_current(Contents(setting.output, ())):
        return []
    from splatscore.reporting.assembly.report import report

    logging.getLogger("splatscore").info("Writing %s", page)
    options: dict[str, Any] = {
        "no_pictures": not setting.pictures,
        "weights": setting.weights,
        "device": setting.device,
    }
    written = report(answer, output=page, title=answer.name, **options)
    results = [cell.result for cell in answer.cells if cell.result]
    step.note(step.digests(Contents(setting.output, ()), [page, *results]))
    return written.findings
