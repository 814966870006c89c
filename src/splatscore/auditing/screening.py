"""Find which of thousands of protocols give a score, while scoring only a few of them on every view.

Most protocols differ from others only in minor axes, such as rounding. They form a family, and one simplified
protocol stands for it. A family in turn differs from its parent only in axes whose effect is much the same in every
view, such as antialiasing. So a few views are enough to estimate a family's mean from its parent's, and a member's
mean from its family's. Whatever is clearly far from the target is dropped, and the rest is scored on all views.
"""

import itertools
import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from splatscore.auditing.workbench import score_or_explain
from splatscore.formats.files import PathLike
from splatscore.metrics.means import summarise
from splatscore.model.arrays import Doubles
from splatscore.model.errors import InputError
from splatscore.protocol.axes import AXES, Protocol, axes_moving, axes_of
from splatscore.results.result import ViewScores
from splatscore.scene.scene import Scene

_SAMPLE_VIEWS = 4
_ALPHA_AXES = ("truth_alpha", "photo_alpha")
_ROUNDING_ALPHA_RULES = {"floor64", "floor64-last", "floor32", "floor-bytes", "premultiply"}
_PROBES: list[dict[str, Any]] = [
    {"quantiser": "floor", "truth_quantiser": "none", "ssim_clip_variance": True, "ssim_clamp": True},
    {"quantiser": "none", "truth_quantiser": "floor", "lpips_epsilon": "inside"},
    {"near": 0.2, "alpha_cap": 0.999, "stop_rule": "at-or-below", "footprint": "inria", "compensation": "plain"},
]
"""The minor axes, with values that are far from their defaults. The members of a family differ only in these."""
_SPREAD_FACTOR = 3
"""A member's mean is taken to lie within this many times the largest move that a probe makes in any sample view."""
_PARENT_AXES: dict[str, Any] = {
    "antialiasing": "off",
    **{axis: AXES[axis].default for axis in ("dilation", "clamp", "ssim_border")},
    **{axis: AXES[axis].default for axis in ("resize_filter", "alpha_order", "size_rounding", "intrinsics")},
}


class Screening:
    """The scores of one metric, for protocols that all use the views of one scene. No view is scored twice."""

    def __init__(self, scene: Scene, metric: str, target: float, tolerance: float, weights: PathLike | None) -> None:
        self.scene, self.metric, self.target, self.tolerance, self.weights = scene, metric, target, tolerance, weights
        self.errors: dict[Protocol, InputError] = {}
        self.estimates: dict[Protocol, float] = {}
        """The best estimate of each protocol's mean so far."""
        count = len(scene.views)
        self._sample = sorted({index * count // _SAMPLE_VIEWS for index in range(_SAMPLE_VIEWS)})
        self._scores: dict[Protocol, dict[int, ViewScores]] = defaultdict(dict)
        other_metrics = [axis for axis in AXES if AXES[axis].metadata["metrics"] and axis not in axes_moving(metric)]
        ignored = [*axes_of("views"), *other_metrics, *(axis for probe in _PROBES for axis in probe)]
        cameras = [view.camera for view in scene.views if view.camera]
        if all((2 * camera.cx, 2 * camera.cy) == (camera.width, camera.height) for camera in cameras):
            ignored.append("principal_point")
        if not any(camera.lens for camera in cameras):
            ignored.append("undistort")
        if scene.prediction.model:
            ignored.append("resize_render")
        self._defaults = {axis: AXES[axis].default for axis in ignored}

    def simplified(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """Reset the minor axes among these axis values, which gives the values of their family."""
        simple = {axis: self._defaults.get(axis, value) for axis, value in values.items()}
        return simple | {axis: "float" for axis in _ALPHA_AXES if values.get(axis) in _ROUNDING_ALPHA_RULES}

    def near_families(self, families: Collection[Protocol], usual: Collection[Protocol]) -> set[Protocol]:
        """Give the families that may have a member within the tolerance of the target.

        The nearest of the `usual` families shows how much the minor axes matter, and how much the views differ.
        """
        usable = self._score(families, [0])
        ranked = sorted(
            usable, key=lambda each: (each not in usual, _distance(self._values(each, [0])[0], self.target))
        )
        anchor = next((family for family in ranked if self.means([family])), None)
        if not anchor:
            return set()
        probes = self._score([replace(anchor, **probe) for probe in _PROBES], self._sample)
        spread = _SPREAD_FACTOR * np.max([abs(self._shifts(probe, anchor, self._sample)) for probe in probes] or 0)
        with np.errstate(invalid="ignore"):
            between_views = self._values(anchor, range(len(self.scene.views))).std()

        usable = self._near(dict.fromkeys(usable, anchor), [0], spread + 2 * between_views)
        parents = {family: replace(family, **_PARENT_AXES) for family in usable}
        scored = self.means(parents.values())
        parents = {family: parent if parent in scored else anchor for family, parent in parents.items()}
        for sample, slack in ([0], spread + between_views / 4), (self._sample, spread):
            usable = self._near({family: parents[family] for family in usable}, sample, slack)
        means = self.means(usable)
        return {family for family, mean in means.items() if not abs(mean - self.target) > self.tolerance + spread}

    def near_members(self, families: Mapping[Protocol, Protocol], *, first_view_only: bool) -> list[Protocol]:
        """Drop the members that the sample views show to be far from the target. `families` gives each one's family."""
        return self._near(families, [0] if first_view_only else self._sample, 0)

    def seems_to_fit(self, protocol: Protocol) -> bool:
        return abs(self.estimates.get(protocol, math.inf) - self.target) <= self.tolerance

    def means(self, protocols: Iterable[Protocol]) -> dict[Protocol, float]:
        """Give the exact means over all views. A protocol that cannot score this input is left out."""
        views = range(len(self.scene.views))
        means = {
            protocol: summarise([self._scores[protocol][view] for view in views], protocol)[self.metric]
            for protocol in self._score(protocols, views)
        }
        self.estimates |= means
        return means

    def _near(self, relatives: Mapping[Protocol, Protocol], views: Collection[int], slack: float) -> list[Protocol]:
        """Estimate each protocol's mean from its relative's exact mean and a few views, and drop the far ones."""
        near = []
        for protocol in self._score(relatives, views):
            shifts = self._shifts(protocol, relatives[protocol], views).tolist()
            shift = sum(shifts) / len(shifts)
            estimate = self.estimates[relatives[protocol]] + shift
            if protocol not in self.estimates or len(self._scores[protocol]) < len(self.scene.views):
                self.estimates[protocol] = estimate
            doubt = slack + abs(shift) / (2 * len(shifts)) + 2 * (max(shifts) - min(shifts))
            # An infinite score makes this comparison false, so the protocol is kept.
            if not abs(estimate - self.target) > self.tolerance + doubt:
                near.append(protocol)
        return near

    def _shifts(self, protocol: Protocol, known: Protocol, views: Collection[int]) -> Doubles:
        with np.errstate(invalid="ignore"):
            return self._values(protocol, views) - self._values(known, views)

    def _values(self, protocol: Protocol, views: Iterable[int]) -> Doubles:
        scores = self._scores[protocol]
        return np.array([scores[view].scores[self.metric] for view in views])

    def _score(self, protocols: Iterable[Protocol], views: Collection[int]) -> list[Protocol]:
        """Score these views wherever that has not been done, and give the protocols that met no error."""
        usable = [protocol for protocol in dict.fromkeys(protocols) if protocol not in self.errors]
        # Views that lack the same protocols are scored together, so that each render is shared as widely as possible.
        batches: dict[tuple[tuple[int, ...], PathLike | None], list[int]] = defaultdict(list)
        known = [self._scores[protocol] for protocol in usable]
        files = [weights_for(protocol, self.weights) for protocol in usable]
        for view, weights in itertools.product(views, set(files)):
            if lacking := tuple(k for k, scores in enumerate(known) if view not in scores and files[k] == weights):
                batches[lacking, weights].append(view)
        for (lacking, weights), missing in batches.items():
            scene = replace(self.scene, views=[self.scene.views[view] for view in missing])
            batch = [usable[index] for index in lacking]
            for protocol, outcome in zip(
                batch, score_or_explain(scene, batch, [self.metric], weights=weights), strict=True
            ):
                if isinstance(outcome, InputError):
                    self.errors[protocol] = outcome
                else:
                    self._scores[protocol].update(zip(missing, outcome.views, strict=True))
        return [protocol for protocol in usable if protocol not in self.errors]


def weights_for(protocol: Protocol, weights: PathLike | None) -> PathLike | None:
    """The presets need both networks, and the one file that a user can name is taken to be VGG's."""
    return weights if protocol.lpips_net == "vgg" else None


def _distance(value: float, target: float) -> float:
    return abs(value - target) if math.isfinite(value) else math.inf
