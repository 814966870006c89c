"""A cell is one method on one scene with one seed. This module holds its plan, and updates its outcome."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from splatscore.model.errors import InputError
from splatscore.results.suite import CellOutcome
from splatscore.scoring.extra_options import ExtraOptions


@dataclass(frozen=True)
class SurfaceTask:
    """How a cell's model is scored as a mesh."""

    truth: Path
    protocol: str
    fuse: str


@dataclass(frozen=True, kw_only=True)
class Cell:
    """All its paths are absolute."""

    method: str
    dataset: str
    scene: str
    seed: int
    truth: Path | None
    model: Path
    prediction: Path
    """It may hold a `*`."""
    commands: Mapping[str, list[str]] = field(default_factory=dict)
    """By stage."""
    protocol: str
    is_protocol_quoted: bool = False
    """Whether the protocol is that of the quoted rows, and was not chosen by the user or by a benchmark."""
    axes: Mapping[str, Any]
    """The axes that are set on top of the protocol."""
    metrics: tuple[str, ...]
    """The image metrics. There are none if only the surface is scored."""
    surface: SurfaceTask | None = None
    options: Mapping[str, Any]
    """Further `SceneOptions`."""
    extras: ExtraOptions = field(default_factory=ExtraOptions)
    folder: Path
    """The folder for its records, logs, renders and results."""
    training_folder: Path
    """The folder of the first cell that has this model."""
    neighbours: tuple[Path, ...] = ()
    """The models and predictions of every cell of its scene."""

    def __str__(self) -> str:
        return f"{self.method} on {self.dataset}/{self.scene}, seed {self.seed}"


@dataclass(frozen=True, kw_only=True)
class SharedSettings:
    """The settings that are the same for all cells."""

    folder: Path
    output: Path
    stages: tuple[str, ...]
    weights: Path | None
    profile: bool
    device: str


def outcome_of(cell: Cell) -> CellOutcome:
    return CellOutcome(method=cell.method, dataset=cell.dataset, scene=cell.scene, seed=cell.seed)


def with_stage(outcome: CellOutcome, stage: str, state: Literal["ran", "reused", "failed"]) -> CellOutcome:
    return replace(outcome, stages={**outcome.stages, stage: state})


def failed(outcome: CellOutcome, stage: str, error: Exception) -> CellOutcome:
    message = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
    # A score from an earlier run may be current, but a failed cell enters no table.
    unscored = replace(outcome, mean={}, signature=None, result=None, geometry=None)
    return replace(with_stage(unscored, stage, "failed"), status="failed", error=message)
