"""Record the hash of a run's own copy of the ground truth, so that results on the copy and on the dataset compare.

A trainer may round a composite or an undistorted photo in its own way, or save only the half that it scores.
"""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from splatscore.model.arrays import Image, to_numpy
from splatscore.model.dataset import Picture, View
from splatscore.model.errors import InputError
from splatscore.protocol.axes import Protocol, differing_axes
from splatscore.protocol.pair import crop
from splatscore.protocol.signature import hash_named
from splatscore.protocol.truth import Truth
from splatscore.results.result import Result
from splatscore.scene.scene import Scene
from splatscore.scoring.loop import Addition, Extension, ScoredView, truth_digest

_ROUNDING_AXES = {"truth_alpha", "photo_alpha", "truth_quantiser", "quantiser", "alpha_order"}


def saved_truth_extensions(scene: Scene) -> list[Extension]:
    own, images = scene.own_protocol, scene.run.images if scene.run else None
    if not (own and images and images.are_exact and images.test and images.test.truth) or scene.dataset.prepared:
        return []
    return [_SavedTruth(own, {view.name: view.picture for view in images.test.truth.views})]


@dataclass(frozen=True, eq=False)
class _SavedTruth(Extension):
    own: Protocol
    """The protocol of the run's trainer."""
    copies: Mapping[str, Picture]

    def observe(self, item: ScoredView) -> Addition:
        with item.images.uncopied() as (truth, _, _):
            copy = self._copy_of(item.scene, item.view, truth)
            if copy is None or not _differ_by_rounding(crop(truth.image, self.own), copy):
                return Addition()
            return Addition(note=truth_digest(replace(truth, image=copy), None))

    def _copy_of(self, scene: Scene, view: View, truth: Truth) -> Image | None:
        """Give the run's copy of one image, or None if nothing suggests that it differs from ours."""
        # The copy is not being scored, so a damaged one should not stop the scoring.
        with contextlib.suppress(InputError):
            if view.camera and view.camera.lens and (saved := self.copies.get(view.saved_as or view.name)):
                return saved.read()
            if truth.stored.shape[2] == 4 and _ROUNDING_AXES.intersection(differing_axes(self.own, scene.protocol)):
                # This gives the same pixels as reading the copy, and is faster.
                return crop(scene.truth(view, self.own, truth.stored).image, self.own)
        return None if self.own.crop_half == "none" else crop(truth.image, self.own)

    def finish(self, result: Result, notes: Sequence[Any]) -> Result:
        if not all(notes):
            return result
        saved_hash = hash_named((view.name, digest) for view, digest in zip(result.views, notes, strict=True))
        return replace(result, inputs={**result.inputs, "truth": {**result.inputs["truth"], "saved_hash": saved_hash}})


def _differ_by_rounding(ours: Image, copy: Image) -> bool:
    """Say whether two 8-bit images agree to one level."""
    a, b = to_numpy(ours), to_numpy(copy)
    if a.shape != b.shape or not a.dtype == b.dtype == np.uint8:
        return False
    return bool((np.maximum(a, b) - np.minimum(a, b)).max() <= 1)
