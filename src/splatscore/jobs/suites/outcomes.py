"""A cell's outcome, as its stages add to it."""

from dataclasses import replace
from typing import Literal

from splatscore.jobs.suites.plan import Cell
from splatscore.model.errors import InputError
from splatscore.model.suite_result import CellOutcome


def outcome_of(cell: Cell) -> CellOutcome:
    return CellOutcome(method=cell.method, dataset=cell.dataset, scene=cell.scene, seed=cell.seed)


def with_stage(outcome: CellOutcome, stage: str, state: Literal["ran", "reused", "failed"]) -> CellOutcome:
    return replace(outcome, stages={**outcome.stages, stage: state})


def failed(outcome: CellOutcome, stage: str, error: Exception) -> CellOutcome:
    message = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
    return replace(with_stage(outcome, stage, "failed"), status="failed", error=message)
