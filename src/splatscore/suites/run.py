"""Run a suite: train, render and score every method on every scene."""

import contextlib
import logging
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import filelock

from splatscore.devices.choose import choose_device
from splatscore.formats.files import PathLike, writing
from splatscore.formats.suite_file import read_suite
from splatscore.model.errors import naming, unknown_name
from splatscore.model.finding import Finding
from splatscore.model.suite import STAGES, Suite
from splatscore.model.wording import some
from splatscore.results.suite import SuiteResult
from splatscore.scoring.provenance import provenance
from splatscore.stats.columns import listed
from splatscore.suites.checks import check_files
from splatscore.suites.patterns import fill_path
from splatscore.suites.plan import plan_cells, plan_shared_settings
from splatscore.suites.publishing import PageWriter, publish
from splatscore.suites.ranking.quoted import read_quotes, shared_protocol
from splatscore.suites.scheduling import run_cells
from splatscore.suites.summary import summed_up


def suite(
    definition: PathLike | Suite,
    *,
    skip: str | Iterable[str] = (),
    output: PathLike | None = None,
    scheduler: Any = None,
    device: str = "auto",
    write_page: PageWriter | None = None,
) -> SuiteResult:
    """Bring every cell up to date, and write the tables into the suite's folder. `write_page` writes the report."""
    stages, findings = _stages(skip), list[Finding]()
    # A cluster's devices need not be on this machine, which only draws the report.
    own_device = device if scheduler is None else "cpu"
    made_by = provenance(choose_device(own_device))
    stated = definition if isinstance(definition, Suite) else read_suite(definition)
    with contextlib.nullcontext() if isinstance(definition, Suite) else naming(str(definition)):
        shared = plan_shared_settings(stated, stages, device)
        shared = replace(shared, output=Path(output).resolve()) if output else shared
        with naming("published or quoted"):
            files = [stated.quoted] if isinstance(stated.quoted, str) else stated.quoted
            paths = [fill_path(file, {}, shared.folder) for file in files if file]
            quotes = read_quotes(listed(stated.published), paths, findings)
        cells = plan_cells(stated, shared, shared_protocol(quotes))
        check_files(cells, shared, local=scheduler is None)
    with _only_one_run(shared.output):
        outcomes = run_cells(cells, shared, scheduler)
        pairs = list(zip(cells, outcomes, strict=True))
        findings += [
            Finding("failed-cell", "warning", f"{cell} failed: {own.error}") for cell, own in pairs if own.error
        ]
        if models := list(dict.fromkeys(str(cell.model) for cell, own in pairs if own.trained_by_suite is False)):
            message = f"This suite did not train these models, which were there already: {some(models, 20)}."
            fix = "To train one with the suite's command, move it away."
            findings.append(Finding("not-trained-here", "warning", message, {"models": models}, fix=fix))
        answer = SuiteResult(
            name=stated.name,
            protocol=stated.protocol or ", ".join(dict.fromkeys(cell.protocol for cell in cells)),
            metrics=list(dict.fromkeys(metric for cell in cells for metric in cell.metrics)),
            baseline=stated.baseline or next(iter(stated.methods)),
            output=shared.output,
            cells=outcomes,
            datasets=[],
            findings=findings,
            provenance=made_by,
        )
        if "score" not in stages:
            return answer
        answer = summed_up(answer, stated, quotes)
        return publish(answer, replace(shared, device=own_device), write_page, pictures=stated.pictures)


@contextlib.contextmanager
def _only_one_run(output: Path) -> Iterator[None]:
    """Wait until no other process runs a suite in this folder, as the two would replace each other's files."""
    lock = filelock.FileLock(output / ".lock")
    with writing(output):
        output.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire(timeout=0)
        except filelock.Timeout:
            logging.getLogger("splatscore").warning("Waiting for the other run of the suite in %s", output)
            lock.acquire()
    try:
        yield
    finally:
        lock.release()


def _stages(skip: str | Iterable[str]) -> tuple[str, ...]:
    skipped = {name.lower() for name in listed(",".join([skip] if isinstance(skip, str) else skip))}
    if unknown := skipped - {*STAGES}:
        raise unknown_name("stage", min(unknown), STAGES)
    return tuple(stage for stage in STAGES if stage not in skipped)
