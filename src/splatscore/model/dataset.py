"""Posed truth pictures, and what a trainer's run records about them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from splatscore.model.arrays import Doubles, Image
from splatscore.model.camera import Camera
from splatscore.model.finding import Finding


@dataclass(frozen=True, eq=False)
class Picture:
    """Pixels that are read only when needed, so that memory does not grow with the number of views."""

    read: Callable[[], Image]
    """Gives (H, W, 3), or (H, W, 4) with straight alpha."""
    path: Path | None = None

    def __str__(self) -> str:
        return str(self.path) if self.path else "an array in memory"


@dataclass(frozen=True, kw_only=True, eq=False)
class View:
    name: str
    """The picture's path below its image folder, without extension. Results and renders pair by it."""
    picture: Picture
    camera: Camera | None = None
    """At the size that the camera file describes, which the picture may not have."""
    split: str | None = None
    """"train", "val" or "test", where the dataset says."""
    listed_as: str = ""
    """The name exactly as the dataset lists it, which trainers sort by."""
    number: int = 0
    """COLMAP's image id, or else the position in the dataset's file."""
    mask: Path | None = None
    depth: Path | None = None
    time: float | None = None
    """When the image was taken, in the dataset's own unit, where the scene moves."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Dataset:
    kind: str
    """The format, such as "blender" or "colmap", as results record it. Code asks the properties below instead."""
    views: Sequence[View]
    """Every view of every split, in the order of the dataset's files."""
    path: Path | None = None
    prepared: bool = False
    """The pictures are a trainer's saved truth: already split, resized and composited."""
    stored_downscale: float = 1
    """How many times smaller the pictures are than the originals, where a shipped folder was chosen."""
    points: Callable[[], Doubles] | None = None
    """Reads the (N, 3) sparse points."""
    findings: Sequence[Finding] = ()

    def __str__(self) -> str:
        return str(self.path) if self.path else "the ground truth"

    @property
    def has_cameras(self) -> bool:
        """It is false for a plain folder of images, and for arrays in memory."""
        return self.kind != "images"

    @property
    def has_split_files(self) -> bool:
        """Each split has its own camera file, in capture order, as in the Blender format."""
        return self.kind == "blender"

    @property
    def holds_photos(self) -> bool:
        """It is a capture with cameras, which trainers load by other rules than the Blender format."""
        return self.has_cameras and not self.has_split_files

    @property
    def can_be_split(self) -> bool:
        """It holds training views as well, so a protocol has to choose the test views."""
        return self.has_cameras and not self.prepared

    @property
    def is_colmap_model(self) -> bool:
        """Its cameras are in COLMAP's own world, and its views have COLMAP's image ids."""
        return self.kind == "colmap"

    @property
    def is_transforms_json(self) -> bool:
        """Its cameras come from a transforms.json, in any dialect."""
        return self.kind in {"blender", "nerfstudio", "instant-ngp"}

    @property
    def is_nerfstudio_format(self) -> bool:
        """It follows nerfstudio's rules: depth files hold millimetres, and the importer may have moved the world."""
        return self.kind == "nerfstudio"


@dataclass(frozen=True, kw_only=True, eq=False)
class Run:
    """What a trainer left on disk for one iteration."""

    path: Path
    trainer: str
    """The preset that reproduces this trainer's scores."""
    iteration: int | None = None
    settings: Mapping[str, object] = field(default_factory=dict)
    """Protocol axes that the run's configuration records."""
    dataset: Path | None = None
    """Where the run says that its dataset is. It may have moved since."""
    checkpoint: Path | None = None
    checkpoints: Mapping[int, Path] = field(default_factory=dict)
    """The model of every iteration that has one, in rising order."""
    undrawable: str | None = None
    """Why the checkpoints do not give the trainer's pictures, where they do not."""
    world_frame: Literal["dataset", "gsplat", "nerfstudio"] = "dataset"
    """Whose rule moved the world before training."""
    transform: Doubles | None = None
    """(4, 4) from the world as first reconstructed to the model's, where the run saved it."""
    exposures: Mapping[str, Doubles] = field(default_factory=dict)
    """Learned (3, 4) colour transforms that the trainer applies when it scores, by view name."""

    rendered: Sequence[int] = ()
    """Every iteration that has saved renders, in rising order."""
    split: str = "test"
    """The views that the saved renders and the recorded scores are of."""
    renders: Mapping[str, Picture] | None = None
    saved_truth: Dataset | None = None
    renders_are_exact: bool = False
    """The saved renders are the very pixels that the trainer scored."""
    renders_are_halves: bool = False
    """The saved pictures are already cut to the half that the trainer scores."""
    train_renders: Mapping[str, Picture] | None = None
    train_truth: Dataset | None = None

    holds_out_views: bool | None = True
    """None where the run leaves no trace of it."""
    held_out: Sequence[str] | None = None
    """Names of the held-out views in the trainer's order, where the run lists them."""
    trained: Sequence[str] | None = None
    """Names of the training views, likewise."""
    held_out_if_named: str | None = None
    """A word in the file names of the held-out views, where that is the trainer's rule."""
    recorded_mean: Mapping[str, float] = field(default_factory=dict)
    recorded_views: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    """The trainer's own scores, by view name and then metric."""
    findings: Sequence[Finding] = ()
