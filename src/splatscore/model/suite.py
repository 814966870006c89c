"""A suite as its author states it: methods × scenes × seeds, by path patterns.

The fields are the keys of a suite file. Patterns and commands take the placeholders {method}, {dataset}, {scene},
{seed} and {images}. Commands also take {truth}, {model}, {prediction}, {resolution} and the method's factors.
A literal brace is doubled.
"""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

STAGES = ("train", "render", "score")


@dataclass(frozen=True, kw_only=True)
class Method:
    prediction: str
    """Pattern of what is scored: a checkpoint, a run folder or a folder of renders."""
    model: str | None = None
    """Pattern of what `train` makes, where that is not the prediction itself."""
    train: list[str] | None = None
    render: list[str] | None = None
    """The user's own commands, as argument lists. Without `render`, splatscore draws the checkpoint."""
    seeds: list[int] | None = None
    """In place of the suite's."""
    iteration: int | None = None
    use: Literal["renders", "checkpoint"] | None = None
    """Of a run that has both."""
    transform: Literal["gsplat", "nerfstudio", "none"] | None = None
    """The world frame of its models, where that is not to be found out."""
    set: dict[str, Any] = field(default_factory=dict)
    """Axes of the protocol for this method alone, such as how its models are drawn."""
    extras: dict[str, Any] = field(default_factory=dict)
    factors: dict[str, bool] = field(default_factory=dict)
    """Which modules are on, for an ablation."""


@dataclass(frozen=True, kw_only=True)
class SceneSet:
    truth: str | None = None
    """Pattern of a scene's dataset. Without it, each run must name its own."""
    benchmark: str | None = None
    """A key of `BENCHMARKS`, which gives the scenes and their resolutions."""
    scenes: list[str] | None = None
    """By default the benchmark's, or else whatever `truth` matches."""
    set: dict[str, Any] = field(default_factory=dict)
    masks: dict[str, str] = field(default_factory=dict)
    """Pattern of each named region's masks."""
    extras: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Suite:
    methods: dict[str, Method]
    datasets: dict[str, SceneSet]
    name: str = "suite"
    folder: Path = Path()
    """Where relative paths start and commands run. A suite file's is relative to the file."""
    output: str | None = None
    """The folder for cells, logs, tables and the report. By default NAME-results."""
    seeds: list[int] = field(default_factory=lambda: [0])
    baseline: str | None = None
    """The method that the others are compared with. By default the first."""
    protocol: str = "standard"
    set: dict[str, Any] = field(default_factory=dict)
    metrics: list[str] | str = "psnr,ssim,lpips"
    weights: str | None = None
    regions: list[str] | str = ""
    """Those that are derived from the truth."""
    extras: dict[str, Any] = field(default_factory=dict)
    """Any other of `evaluate`'s region, depth and normal options. A dataset's and a method's add to these."""
    profile: bool = False
    """Also time each checkpoint's frames, for a column of FPS."""
    pictures: bool = False
    """Show a few views of each scene in the report, which draws and scores those again whenever a cell changes."""
