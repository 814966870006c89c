"""`suite`: every method on every scene."""

import contextlib
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from splatscore.devices.choose import choose_device
from splatscore.formats.files import PathLike
from splatscore.formats.suite_file import read_suite
from splatscore.model.errors import unknown_name
from splatscore.model.finding import Finding
from splatscore.model.suite import STAGES, Suite
from splatscore.results.suite import SuiteResult
from splatscore.scoring.provenance import provenance
from splatscore.suites.checks import at_key, check_files
from splatscore.suites.plan import plan_cells, plan_setting
from splatscore.suites.publishing import publish
from splatscore.suites.scheduling import run_cells
from splatscore.suites.summary import summed_up


def suite(
    definition: PathLike | Suite,
    *,
    skip: str | Iterable[str] = (),
    output: PathLike | None = None,
    scheduler: Any = None,
    device: str = "auto",
) -> SuiteResult:
    """Train, render and score every cell that is not done already, and write the tables and the report.

    A cell that fails does not raise: it is among the answer's `failed`.

    Args:
        definition: A TOML file, or the same as a `Suite`.
        skip: Stages to leave out, among train, render and score.
        output: The folder to write into, in place of the suite's own.
        scheduler: A Dask cluster, or its scheduler's address. Its workers must see the same files.
        device: Where to draw and score.

    Raises:
        InputError: With the key, the cause and the fix, before any work.
    """
    stages = _stages(skip)
    # A cluster's devices need not be here, where only the report is drawn.
    own_device = device if scheduler is None else "cpu"
    made_by = provenance(choose_device(own_device))
    stated = definition if isinstance(definition, Suite) else read_suite(definition)
    with contextlib.nullcontext() if isinstance(definition, Suite) else at_key(str(definition)):
        setting = plan_setting(stated, stages, device)
        setting = replace(setting, output=Path(output).resolve()) if output else setting
        cells = plan_cells(stated, setting)
        check_files(cells, setting, local=scheduler is None)
    outcomes = run_cells(cells, setting, scheduler)
    answer = SuiteResult(
        name=stated.name,
        protocol=stated.protocol,
        metrics=list(setting.metrics),
        baseline=stated.baseline or next(iter(stated.methods)),
        output=setting.output,
        cells=outcomes,
        datasets=[],
        findings=[
            Finding("failed-cell", "warning", f"{cell} failed: {outcome.error}")
            for cell, outcome in zip(cells, outcomes, strict=True)
            if outcome.error
        ],
        provenance=made_by,
    )
    if "score" not in stages:
        return answer
    return publish(summed_up(answer, stated), replace(setting, device=own_device))


def _stages(skip: str | Iterable[str]) -> tuple[str, ...]:
    listed = ",".join([skip] if isinstance(skip, str) else skip)
    skipped = {name.strip().lower() for name in listed.split(",")} - {""}
    if unknown := skipped - {*STAGES}:
        raise unknown_name("stage", min(unknown), STAGES)
    return tuple(stage for stage in STAGES if stage not in skipped)
