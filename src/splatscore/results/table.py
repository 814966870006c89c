"""A paper's results table: one row for each method on each dataset."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from splatscore.model.finding import Finding
from splatscore.results.answer import Answer

TABLE_COSTS = ("train_seconds", "fps", "bytes", "splats")
"""The costs that a table shows. A render command's time is not one: it includes loading and writing files."""


@dataclass(frozen=True, kw_only=True)
class TableRow:
    method: str
    dataset: str
    quoted: bool = False
    """Whether the scores were copied from a paper. Such rows are in no significance test."""
    mean: dict[str, float] = field(default_factory=dict)
    """Scores and costs, averaged over seeds and then over scenes. One that any scene lacks has no key."""
    rank: dict[str, int] = field(default_factory=dict)
    """The place among the dataset's rows, where 1 is the best. A value that is not comparable has no key."""
    seed_std: dict[str, float] = field(default_factory=dict)
    """The sample standard deviation of the dataset mean between seeds, if all scenes have the same number of seeds."""
    scene_interval: dict[str, float] = field(default_factory=dict)
    """Half the width of Student's 95% interval of the mean over scenes."""
    seeds: int = 1
    """The number of seeds on the scene that has the fewest."""
    scenes: dict[str, dict[str, float]] = field(default_factory=dict)
    """Each scene's means over its seeds."""
    missing: list[str] = field(default_factory=list)
    """The scenes that it lacks. While there are any, `mean` is empty."""
    unranked: list[str] = field(default_factory=list)
    """The scores and costs that are known not to be comparable with those of the other rows."""
    notes: dict[str, list[str]] = field(default_factory=dict)
    """The footnotes of each score."""
    source: str | None = None
    """The paper that a quoted row is from."""


@dataclass(frozen=True, kw_only=True)
class TableDataset:
    name: str
    title: str
    benchmark: str | None = None
    """The benchmark whose published scores the means can be compared with."""
    scenes: list[str]
    metrics: list[str]
    """The scores that the table shows."""
    costs: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """Footnotes on all its columns, such as how it departs from the benchmark."""


@dataclass(frozen=True, kw_only=True)
class TableRun:
    """One run that `table` found, and where its scores came from."""

    method: str
    dataset: str
    scene: str
    seed: str
    path: Path
    status: Literal["scored", "reused", "read", "failed"]
    result: Path | None = None
    """The saved result of its images, if there is one."""
    error: str | None = None


@dataclass(frozen=True, kw_only=True)
class TableStyle:
    marks: Literal["bold", "colour", "none"] = "bold"
    spread: Literal["seeds", "scenes", "none"] = "seeds"
    only: Literal["main", "scenes"] | None = None
    label: str = "tab:results"


@dataclass(frozen=True, kw_only=True)
class TableResult(Answer):
    format: str = "splatscore-table/1"
    rows: list[TableRow]
    datasets: list[TableDataset]
    protocol: str = ""
    """Sentences for the caption that say how the scores were computed."""
    significance: str = ""
    """The sentence that says which differences are significant."""
    comparisons: list[Answer] = field(default_factory=list)
    """What `compare` returned for that sentence."""
    layout: list[str] = field(default_factory=list)
    """The patterns that the runs' paths follow."""
    runs: list[TableRun] = field(default_factory=list)
    style: TableStyle = field(default_factory=TableStyle)
    figures: list[Path] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    provenance: dict[str, Any] = field(default_factory=dict)

    @property
    def failed(self) -> list[TableRun]:
        return [run for run in self.runs if run.status == "failed"]

    @property
    def exit_status(self) -> int:
        return 1 if self.failed else 0
