"""Record the hash of a run's own copy of the ground truth, so that results on the copy and on the dataset compare.

A trainer may round its composite in another way than the protocol does, or save only the half that it scores.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from splatscore.model.arrays import to_numpy
from splatscore.protocol.axes import Protocol, differing_axes
from splatscore.protocol.pair import crop
from splatscore.protocol.signature import hash_named
from splatscore.results.result import Result
from splatscore.scene.scene import Scene
from splatscore.scoring.loop import Addition, Extension, ScoredView, truth_digest

_ROUNDING_AXES = {"truth_alpha", "photo_alpha", "truth_quantiser", "quantiser", "alpha_order"}


def saved_truth_extensions(scene: Scene) -> list[Extension]:
    own, images = scene.own_protocol, scene.run.images if scene.run else None
    if not (own and images and images.test and images.test.truth) or scene.dataset.prepared:
        return []
    return [_SavedTruth(own, are_halves=images.are_halves)] if images.are_exact else []


class _SavedTruth(Extension):
    """Prepares the ground truth as the trainer does, which is faster than reading the copy."""

    def __init__(self, own: Protocol, *, are_halves: bool) -> None:
        self.own, self.are_halves = own, are_halves

    def observe(self, item: ScoredView) -> Addition:
        scene = item.scene
        with item.images.uncopied() as (truth, _, _):
            copy = truth
            if truth.stored.shape[2] == 4 and _ROUNDING_AXES.intersection(differing_axes(self.own, scene.protocol)):
                copy = scene.truth(item.view, self.own, truth.stored)
                if not _differ_by_rounding(to_numpy(truth.image), to_numpy(copy.image)):
                    return Addition()
            elif not self.are_halves:
                return Addition()
            image = crop(copy.image, self.own) if self.are_halves else copy.image
            return Addition(note=truth_digest(replace(copy, image=image), None))

    def finish(self, result: Result, notes: Sequence[Any]) -> Result:
        if not all(notes):
            return result
        saved_hash = hash_named((view.name, digest) for view, digest in zip(result.views, notes, strict=True))
        return replace(result, inputs={**result.inputs, "truth": {**result.inputs["truth"], "saved_hash": saved_hash}})


def _differ_by_rounding(a: Any, b: Any) -> bool:
    """Say whether two 8-bit images agree to one level."""
    if a.shape != b.shape or not a.dtype == b.dtype == np.uint8:
        return False
    return bool((np.maximum(a, b) - np.minimum(a, b)).max() <= 1)
