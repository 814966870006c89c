"""The answer of `suite`: every cell, and a summary of each dataset."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from splatscore.model.finding import Finding
from splatscore.results.answer import Answer
from splatscore.results.table import TableResult

COSTS = ("train_seconds", "render_seconds", "fps", "bytes", "splats")


@dataclass(frozen=True, kw_only=True)
class CellOutcome:
    """One method on one scene with one seed."""

    method: str
    dataset: str
    scene: str
    seed: int
    status: Literal["done", "failed", "unscored"] = "unscored"
    stages: dict[str, Literal["ran", "reused", "failed"]] = field(default_factory=dict)
    """A stage that was skipped, or had nothing to do, is left out."""
    error: str | None = None
    mean: dict[str, float] = field(default_factory=dict)
    costs: dict[str, float] = field(default_factory=dict)
    """The known values among `COSTS`."""
    signature: str | None = None
    result: Path | None = None
    """The file that `load_result` reads."""
    logs: dict[str, Path] = field(default_factory=dict)
    """By stage."""
    geometry: Path | None = None
    """The saved result of `geometry`, for a dataset that has a surface."""
    trained_by_suite: bool | None = None
    """False if the method has a train command, but its model was there already. None if it has no such command."""


@dataclass(frozen=True)
class SceneMean:
    """The unweighted mean of scenes, with a 95% interval over scenes where there are several."""

    mean: float
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True, kw_only=True)
class MethodSummary:
    method: str
    scenes: dict[str, dict[str, float]]
    """The mean of each score and cost over the seeds, for each scene on which no seed failed."""
    missing: list[str]
    """The other scenes. While there are any, `mean` and `costs` are empty."""
    apart: list[str] = field(default_factory=list)
    """The scenes on which its ground truth or scoring axes differ from those of the other methods."""
    mean: dict[str, SceneMean]
    costs: dict[str, float]


@dataclass(frozen=True, kw_only=True)
class DatasetSummary:
    name: str
    title: str
    """Its name in tables. That is the benchmark's title only if `departures` is empty."""
    benchmark: str | None
    """The benchmark whose published scores the means can be compared with."""
    departures: list[str]
    """How it differs from the benchmark that the suite names."""
    scenes: list[str]
    methods: list[MethodSummary]
    comparison: Answer | None = None
    ablation: Answer | None = None
    pareto: Answer | None = None
    """What `compare`, `ablate` and `pareto` return for the methods that have every scene."""


@dataclass(frozen=True, kw_only=True)
class SuiteResult(Answer):
    format: str = "splatscore-suite/1"
    name: str
    protocol: str
    metrics: list[str] = field(default_factory=list)
    """The scores that were asked for by name. Regions, depth and normals add more."""
    baseline: str
    output: Path
    cells: list[CellOutcome]
    datasets: list[DatasetSummary]
    """Empty when scoring was skipped."""
    table: TableResult | None = None
    """The results table, as `table` gives it."""
    files: dict[str, Path] = field(default_factory=dict)
    """The tables and the report, by kind."""
    findings: list[Finding] = field(default_factory=list)
    provenance: dict[str, Any] = field(default_factory=dict)

    @property
    def failed(self) -> list[CellOutcome]:
        return [cell for cell in self.cells if cell.status == "failed"]

    @property
    def exit_status(self) -> int:
        return 1 if self.failed else 0
