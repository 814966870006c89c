"""The views of all of a dataset's splits in one list, for finding duplicates and nearest cameras."""

import os
from collections.abc import Hashable, Mapping, Sequence
from typing import Literal

import numpy as np

from splatscore.compute.progress import track
from splatscore.compute.threads import stream, thread_count
from splatscore.model.arrays import Array, as_bytes
from splatscore.model.dataset import View
from splatscore.protocol.signature import hash_array
from splatscore.protocol.splits import qualified_name
from splatscore.results.analysis import Gap
from splatscore.stats.viewpoints import Poses, nearest, same_poses

Kind = Literal["path", "pixels", "pose"]


class SplitViews:
    """Its methods refer to views by their index in `views`."""

    def __init__(self, sets: Mapping[str, Sequence[View]]) -> None:
        self.views = [view for views in sets.values() for view in views]
        self.splits = [name for name, views in sets.items() for _ in views]
        self.members = {name: np.flatnonzero(np.array(self.splits) == name) for name in sets}
        clash = len({view.name for view in self.views}) < len({view.picture for view in self.views})
        self.names = [qualified_name(view) if clash else view.name for view in self.views]
        matrices = np.array([view.camera.camera_to_world for view in self.views if view.camera])
        forward = matrices[:, :3, 2]
        self.poses = Poses(matrices[:, :3, 3], forward / np.linalg.norm(forward, axis=1, keepdims=True))
        digests = stream(_digest_of_pixels, self.views, at_once=thread_count())
        self.keys: dict[Kind, list[Hashable]] = {
            "path": [view.picture.path and os.path.realpath(view.picture.path) for view in self.views],
            "pixels": list(track(digests, len(self.views), "Reading images")),
        }

    def duplicates(self, queries: Array, among: Array) -> list[tuple[int, int, Kind]]:
        """Find the views of `queries` that have a duplicate in `among`: (view, duplicate, what they share)."""
        found: list[tuple[int, int, Kind]] = []
        for kind, keys in self.keys.items():
            known = {keys[index]: int(index) for index in among[::-1] if keys[index]}
            found += [(int(index), known[keys[index]], kind) for index in queries if keys[index] in known]
        return [*found, *((index, duplicate, "pose") for index, duplicate in same_poses(self.poses, queries, among))]

    def gaps(self, test: Array, train: Array) -> list[Gap]:
        closest = nearest(self.poses, test, train)
        return [
            Gap(name=self.names[index], nearest=self.names[other], distance=float(distance), angle=float(angle))
            for index, other, distance, angle in zip(test, closest, *self.poses.between(test, closest), strict=True)
        ]


def _digest_of_pixels(view: View) -> bytes:
    """Hash an image's pixels, so that its lossless format does not matter. The hash is empty if it is missing."""
    if view.picture.path and not view.picture.path.is_file():
        return b""
    pixels = view.picture.read()
    return hash_array(pixels[..., :3] if pixels.shape[2] == 4 and as_bytes(pixels[..., 3]).min() == 255 else pixels)
