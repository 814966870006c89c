"""What a trainer left on disk, in a form that is the same for every trainer."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from splatscore.model.arrays import Doubles
from splatscore.model.camera import Camera
from splatscore.model.dataset import Dataset, Picture, View
from splatscore.model.finding import Finding


class WorldFrame(NamedTuple):
    """A world frame that a model may be in."""

    name: str
    matrix: Doubles | None = None
    """(4, 4) from the dataset's world to this frame. The dataset's own frame has none."""


DATASET_FRAME = WorldFrame("dataset")


class LostConfiguration(NamedTuple):
    """The file in which a run should have recorded its settings."""

    name: str
    needs_size: bool = False
    """The run is refused if nothing shows its size. This is false for an export, which is scored as a bare model."""


@dataclass(frozen=True, kw_only=True, eq=False)
class RunModel:
    """A run's checkpoints, and what is needed to render them."""

    path: Path | None = None
    """The checkpoint of the chosen iteration."""
    checkpoints: Mapping[int, Path] = field(default_factory=dict)
    unsupported: str | None = None
    """The reason why splatscore cannot render this model, if it cannot."""
    settings: Mapping[str, object] = field(default_factory=dict)
    """Protocol axes that apply only when the checkpoint is rendered."""
    frames: Callable[[Dataset], list[WorldFrame]] | None = lambda dataset: [DATASET_FRAME]
    """Lists the frames that the model may be in, the likeliest first. It is None if the run does not show them."""
    exposures: Mapping[str, Doubles] = field(default_factory=dict)
    """Learned (3, 4) colour transforms that the trainer applies when it scores, by view name."""


@dataclass(frozen=True, eq=False)
class SavedImages:
    """The renders that a run saved for one split, and its copy of their ground truth."""

    renders: Mapping[str, Picture]
    truth: Dataset | None = None

    @property
    def count(self) -> int:
        """The number of views, which includes those whose images have been deleted."""
        return max(len(self.renders), len(self.truth.views) if self.truth else 0)

    def without(self, names: Collection[str]) -> "SavedImages":
        """Leave out the renders and the ground truth of these views."""
        renders = {name: render for name, render in self.renders.items() if name not in names}
        truth = self.truth and replace(self.truth, views=[view for view in self.truth.views if view.name not in names])
        return SavedImages(renders, truth)


@dataclass(frozen=True, kw_only=True, eq=False)
class RunImages:
    """The images that a run saved at the chosen iteration."""

    test: SavedImages | None = None
    train: SavedImages | None = None
    iterations: Sequence[int] = ()
    """Every iteration that has saved renders."""
    advice: str = ""
    """The trainer's option that saves a render of every test view, if it can save fewer."""
    masks: Path | None = None
    """The folder of the masks with which the run scored its test renders, named after those renders."""
    are_exact: bool = False
    """The trainer computed its scores from these very pixels."""
    are_halves: bool = False
    """The images are already cropped to the half that the trainer scores."""
    are_shuffled: bool = False
    """The images are numbered in a random order, so a number does not identify a view."""
    test_cameras: Callable[[], Mapping[str, Camera | None]] | None = None
    """Reads the cameras that the run saved, by view name. With them, its model renders without the dataset."""


@dataclass(frozen=True, kw_only=True, eq=False)
class RunSplit:
    """Which views a run trained on, and which it held out."""

    held_out: bool | None
    """Whether the run kept any views out of training. It is None where nothing shows it."""
    advice: str = ""
    """The trainer's option that holds views out, such as "--eval"."""
    name: str = "test"
    """The split that the saved renders and the recorded scores belong to."""
    test_names: Sequence[str] | None = None
    """The held-out views in the trainer's order, where the run lists them."""
    training_names: Sequence[str] | None = None
    undivided_names: Sequence[str] = ()
    """The views that the run lists in an order that its trainer's usual split cannot give, the test views first."""
    divide: Callable[[Sequence[View]], tuple[Sequence[View], Sequence[View]]] | None = None
    """Divides all the views into test and training views, where no protocol axis describes the trainer's rule."""
    is_unknown: bool = False
    """Nothing shows which views were held out, so the user may name any."""
    may_hold_out_one: bool = False
    """One of the listed training views may have been held out, and nothing records which."""
    ignores_dataset_lists: bool = False
    """The trainer does not read the list of test views that some datasets have."""


@dataclass(frozen=True, kw_only=True, eq=False)
class RecordedScores:
    """The trainer's own measurements."""

    mean: Mapping[str, float] = field(default_factory=dict)
    views: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    """By the name of the saved render, and then by metric."""
    train_seconds: float | None = None


@dataclass(frozen=True, kw_only=True, eq=False)
class Run:
    """One iteration of a trainer's run."""

    path: Path
    trainer: str
    """The trainer's name, which is also the name of its preset if it has one."""
    is_unknown_fork: bool = False
    """The run has the trainer's layout, but its files do not show that it follows the trainer's rules."""
    iteration: int | None = None
    settings: Mapping[str, object] = field(default_factory=dict)
    """The protocol axes that the run's configuration records."""
    lost_configuration: LostConfiguration | None = None
    """It is set where that configuration is absent, until the settings have been inferred."""
    undistort: str | None = None
    """The rule by which the trainer undistorted photos, where its preset leaves that open."""
    dataset: Path | None = None
    """Where the run says that its dataset is. It may have moved since."""
    camera_file: Path | None = None
    """The file or the COLMAP model that this trainer reads in the dataset's folder."""
    split: RunSplit
    model: RunModel = field(default_factory=RunModel)
    images: RunImages = field(default_factory=RunImages)
    recorded: RecordedScores = field(default_factory=RecordedScores)
    findings: Sequence[Finding] = ()

    @property
    def checkpoint(self) -> Path | None:
        return self.model.path

    def is_own_checkpoint(self, path: Path | None) -> bool:
        """Say whether the trainer wrote this model. A converted copy may lie in the run too."""
        return bool(path and path.resolve() in {own.resolve() for own in self.model.checkpoints.values()})

    @property
    def held_out(self) -> bool | None:
        return self.split.held_out

    @property
    def training_names(self) -> Sequence[str] | None:
        return self.split.training_names

    @property
    def iterations(self) -> list[int]:
        """Every iteration that has a checkpoint or saved renders, in rising order."""
        return sorted({*self.model.checkpoints, *self.images.iterations})
