"""A cell, what all cells share, and a cell's outcome as its stages add to it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from splatscore.model.errors import InputError
from splatscore.results.suite import CellOutcome
from splatscore.scoring.extra_options import ExtraOptions


@dataclass(frozen=True, kw_only=True)
class Cell:
    """One method on one scene with one seed. Its paths are absolute."""

    method: str
    dataset: str
    scene: str
    seed: int
    truth: Path | None
    model: Path
    prediction: Path
    """May hold a `*`."""
    commands: Mapping[str, list[str]]
    """By stage."""
    settings: Mapping[str, Any]
    options: Mapping[str, Any]
    """Further `SceneOptions`."""
    extras: ExtraOptions
    folder: Path
    """For its records, logs, renders and result."""
    training_folder: Path
    """The folder of the first cell that has this model."""
    neighbours: tuple[Path, ...] = ()
    """The models and predictions of every cell of its scene."""

    def __str__(self) -> str:
        return f"{self.method} on {self.dataset}/{self.scene}, seed {self.seed}"


@dataclass(frozen=True, kw_only=True)
class Setting:
    """What all the cells of one run of a suite share."""

    folder: Path
    output: Path
    stages: tuple[str, ...]
    protocol: str
    metrics: tuple[str, ...]
    weights: Path | None
    profile: bool
    pictures: bool
    device: str


def outcome_of(cell: Cell) -> CellOutcome:
    return CellOutcome(method=cell.method, dataset=cell.dataset, scene=cell.scene, seed=cell.seed)


def with_stage(outcome: CellOutcome, stage: str, state: Literal["ran", "reused", "failed"]) -> CellOutcome:
    return replace(outcome, stages={**outcome.stages, stage: state})


def failed(outcome: CellOutcome, stage: str, error: Exception) -> CellOutcome:
    message = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
    # A score from an earlier run may be current, but a failed cell enters no table.
    unscored = replace(outcome, mean={}, signature=None, result=None)
    return replace(with_stage(unscored, stage, "failed"), status="failed", error=message)
