"""A suite as its author writes it: methods × scenes × seeds, with patterns for their paths.

The fields are the keys of a suite file. Patterns and commands take the placeholders {method}, {dataset}, {scene},
{seed} and {images}. Commands also take {truth}, {model}, {prediction}, {resolution} and the method's factors.
Write a literal brace twice.
"""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, TypeAlias

STAGES = ("train", "render", "score")

ScenePaths: TypeAlias = str | dict[str, str]
"""One pattern for all scenes, or a pattern for each scene by its name. The key "*" stands for every other scene."""


@dataclass(frozen=True, kw_only=True)
class Method:
    prediction: ScenePaths
    """What is scored: a checkpoint, a run folder or a folder of renders."""
    model: ScenePaths | None = None
    """What `train` writes, if that is not the prediction itself."""
    train: list[str] | None = None
    render: list[str] | None = None
    """The user's own commands, as lists of arguments. Without `render`, splatscore renders the checkpoint."""
    seeds: list[int] | None = None
    """These replace the suite's seeds."""
    iteration: int | None = None
    use: Literal["renders", "checkpoint"] | None = None
    """What to score in a run that has both."""
    transform: Literal["gsplat", "nerfstudio", "none", "fit"] | None = None
    """The world frame of its models. By default it is read from the run, or measured."""
    fuse: str = "2dgs"
    """The recipe that turns a checkpoint into a mesh, for a dataset that has a `surface`."""
    set: dict[str, Any] = field(default_factory=dict)
    """Axes of the protocol for this method alone, such as how its models are rendered."""
    extras: dict[str, Any] = field(default_factory=dict)
    factors: dict[str, bool] = field(default_factory=dict)
    """Which modules are on, for an ablation."""


@dataclass(frozen=True, kw_only=True)
class SceneSet:
    truth: ScenePaths | None = None
    """A scene's dataset. Without it, each run must name its own."""
    benchmark: str | None = None
    """A key of `BENCHMARKS`, which gives the scenes and their resolutions."""
    scenes: list[str] | None = None
    """By default the benchmark's scenes, or else those that `truth` matches."""
    set: dict[str, Any] = field(default_factory=dict)
    masks: dict[str, str] = field(default_factory=dict)
    """The pattern of each named region's masks."""
    truth_mask: str | None = None
    """The masks that the protocol uses, for ground truth that has none of its own."""
    index: str | None = None
    """The evaluation index of a feed-forward benchmark."""
    surface: str | None = None
    """The folder with the benchmark's ground-truth geometry. With it, each cell is scored as a mesh."""
    extras: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Suite:
    methods: dict[str, Method]
    datasets: dict[str, SceneSet]
    name: str = "suite"
    folder: Path = Path()
    """Where relative paths start and commands run. In a suite file, it is relative to that file."""
    output: str | None = None
    """The folder for cells, logs, tables and the report. By default NAME-results."""
    seeds: list[int] = field(default_factory=lambda: [0])
    baseline: str | None = None
    """The method that the others are compared with. By default the first."""
    protocol: str | None = None
    """By default the benchmark's preset, or else that of the quoted rows, or else `standard`."""
    set: dict[str, Any] = field(default_factory=dict)
    metrics: list[str] | str | None = None
    """By default the preset's metrics, which for most presets are PSNR, SSIM and LPIPS."""
    weights: str | None = None
    regions: list[str] | str = ""
    """The regions that are derived from the ground truth."""
    extras: dict[str, Any] = field(default_factory=dict)
    """Any other region, depth and normal options of `evaluate`. A dataset's and a method's are added to these."""
    published: list[str] | str = ""
    """The methods whose published scores are added to the table."""
    quoted: list[str] | str = ""
    """Files of further scores to quote."""
    profile: bool = False
    """Also time each checkpoint's frames, for a column of FPS."""
    pictures: bool = False
    """Show a few views of each scene in the report. They are rendered and scored again whenever a cell changes."""
