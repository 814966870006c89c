"""Ground-truth images and their cameras."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from splatscore.model.arrays import Doubles, Image
from splatscore.model.camera import Camera
from splatscore.model.finding import Finding


@dataclass(frozen=True, eq=False)
class Picture:
    """An image that is read only when needed, so that memory does not grow with the number of views."""

    read: Callable[[], Image]
    """Gives (H, W, 3), or (H, W, 4) with straight alpha."""
    path: Path | None = None

    def __str__(self) -> str:
        return str(self.path) if self.path else "an array in memory"

    def kept(self) -> "Picture":
        """Give this image in a form that stays in memory after its first reading."""
        return replace(self, read=cache(self.read)) if self.path else self


@dataclass(frozen=True, kw_only=True, eq=False)
class View:
    name: str
    """The image's path below its image folder, without extension. Results and renders pair by it."""
    picture: Picture
    camera: Camera | None = None
    """At the size that the camera file describes, which the image may not have."""
    split: str | None = None
    """"train", "val" or "test", where the dataset says."""
    listed_as: str = ""
    """The name exactly as the dataset lists it, which trainers sort by."""
    saved_as: str = ""
    """The name under which a run saved this view's render, such as 00003, where that differs from `name`."""
    number: int = 0
    """COLMAP's image id, or else the position in the dataset's file."""
    mask: Path | Picture | None = None
    needs_no_mask: bool = False
    """The dataset states that every pixel is valid, as ScanNet++ does with `has_mask: false`."""
    depth: Path | None = None
    time: float | None = None
    """When the image was taken, in the dataset's own unit, where the scene moves."""

    @property
    def has_image(self) -> bool:
        return not self.picture.path or self.picture.path.exists()


@dataclass(frozen=True, kw_only=True, eq=False)
class Dataset:
    kind: str
    """The format, such as "blender" or "colmap", as results record it. Code asks the properties below instead."""
    views: Sequence[View]
    """Every view of every split, in the order of the dataset's files."""
    path: Path | None = None
    prepared: bool = False
    """The images are the ground truth that a trainer saved: already split, resized and composited."""
    stored_downscale: float = 1
    """How many times smaller the images are than the originals, where a shipped folder was chosen."""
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
