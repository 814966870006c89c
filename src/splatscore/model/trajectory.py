"""A sequence of camera poses, and the conventions in which files store poses."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, TypeAlias

import numpy as np

from splatscore.model.arrays import Doubles
from splatscore.model.similarity import invert_poses

Convention: TypeAlias = Literal["c2w", "w2c", "c2w-opengl", "w2c-opengl"]
PairBy: TypeAlias = Literal["name", "time", "order"]
Alignment: TypeAlias = Literal["none", "rigid", "similarity"]

CONVENTIONS: dict[Convention, str] = {
    "c2w": "camera-to-world with OpenCV's axes (y down, z forward)",
    "w2c": "world-to-camera with OpenCV's axes (y down, z forward)",
    "c2w-opengl": "camera-to-world with OpenGL's axes (y up, z backward)",
    "w2c-opengl": "world-to-camera with OpenGL's axes (y up, z backward)",
}
_FLIP_AXES = np.array([1.0, -1, -1, 1])


@dataclass(frozen=True, kw_only=True, eq=False)
class Trajectory:
    poses: Doubles
    """(N, 4, 4) camera-to-world with OpenCV's axes, in capture order. A pose that the file lacks is NaN."""
    label: str
    """What messages call it."""
    path: Path | None = None
    convention: Convention = "c2w"
    """How the stored numbers were interpreted."""
    names: Sequence[str] | None = None
    splits: Sequence[str | None] | None = None
    """The split of each named pose. Blender datasets use the same names in every split."""
    times: Doubles | None = None
    """In seconds."""

    def __len__(self) -> int:
        return len(self.poses)

    def read_as(self, convention: Convention) -> "Trajectory":
        """Interpret the same stored numbers in another convention."""
        stored = self.poses * _FLIP_AXES if self.convention.endswith("opengl") else self.poses
        if self.convention[:3] != convention[:3]:
            stored = invert_poses(stored)
        poses = stored * _FLIP_AXES if convention.endswith("opengl") else stored
        return replace(self, poses=poses, convention=convention)

    def select(self, indices: Sequence[int] | np.ndarray) -> "Trajectory":
        return replace(
            self,
            poses=self.poses[indices],
            names=self.names and [self.names[index] for index in indices],
            splits=self.splits and [self.splits[index] for index in indices],
            times=None if self.times is None else self.times[indices],
        )
