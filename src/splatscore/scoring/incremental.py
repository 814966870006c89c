"""Scoring images in memory as they arrive, without keeping them."""

import functools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any

from splatscore.formats.arrays import pictures_in_memory, shape_of
from splatscore.formats.files import PathLike
from splatscore.metrics.means import summarise
from splatscore.metrics.metric import Metric
from splatscore.metrics.scorer import Scorer
from splatscore.model.dataset import Picture, View
from splatscore.model.errors import InputError
from splatscore.protocol.axes import Protocol, differing_axes
from splatscore.results.result import Result
from splatscore.scene.opening import open_scene
from splatscore.scene.predictions import SavedRenders
from splatscore.scene.scene import Scene
from splatscore.scoring.loop import ViewOutcome, assemble_result, score_views


@dataclass(eq=False)
class PairScorer:
    """Scores batches of image pairs through the loop of `eval`. The scene is opened once, and its views replaced."""

    protocol: PathLike | Protocol
    metrics: Sequence[Metric]
    weights: PathLike | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    scene: Scene | None = None
    """The opened scene, without its images."""
    knows_background: bool = False
    """Opaque images say nothing about the background, so it stays open until an image with transparency arrives."""

    @functools.cached_property
    def scorer(self) -> Scorer:
        assert self.scene
        return Scorer(self.scene.protocol, self.metrics, weights=self.weights, operations=self.scene.device.operations)

    def score(self, renders: Mapping[str, Picture], truths: Mapping[str, Picture]) -> Sequence[ViewOutcome]:
        """Both mappings have the same names."""
        shapes = [(shape_of(renders[name]), shape_of(truths[name])) for name in truths]
        has_alpha = any(shape[2] == 4 for pair in shapes for shape in pair)
        if self.scene is None or (has_alpha and not self.knows_background):
            self._open(renders, truths, has_alpha)
        assert self.scene
        views = [View(name=name, picture=picture) for name, picture in truths.items()]
        # A preset's size cap is for a dataset's photos. A pair of equal size has already been through it.
        is_sized = self.scene.protocol.downscale == 1 and all(render[:2] == truth[:2] for render, truth in shapes)
        dataset = replace(self.scene.dataset, views=views, prepared=is_sized)
        scene = replace(self.scene, dataset=dataset, views=views, prediction=SavedRenders(renders))
        return score_views([scene], self.scorer, [()])[0]

    def mean(self, renders: Mapping[str, Picture], truths: Mapping[str, Picture]) -> dict[str, float]:
        outcomes = self.score(renders, truths)
        return summarise([outcome.scores for outcome in outcomes], self.scorer.protocol)

    def _open(self, renders: Mapping[str, Picture], truths: Mapping[str, Picture], has_alpha: bool) -> None:
        images = [{name: picture.read() for name, picture in side.items()} for side in (renders, truths)]
        scene = open_scene(images[0], images[1], self.protocol, **self.options)
        # The other decisions, such as the number of views, describe only this batch.
        decisions = {name: decision for name, decision in scene.decisions.items() if name == "background"}
        dataset = replace(scene.dataset, views=[])
        self.scene = replace(scene, dataset=dataset, views=[], prediction=SavedRenders({}), decisions=decisions)
        self.knows_background = has_alpha and any(
            _has_transparency(image) for side in images for image in side.values()
        )
        self.__dict__.pop("scorer", None)


def _has_transparency(image: Any) -> bool:
    return bool(image.shape[2] == 4 and image[..., 3].min() < (255 if image.dtype.kind == "u" else 1))


def paired_images(render: Any, truth: Any, names: Iterable[str] | None = None) -> list[dict[str, Picture]]:
    """The renders and the ground truth under the same names. Two dicts pair by name, and all else by position."""
    renders, truths = pictures_in_memory(render, "render"), pictures_in_memory(truth, "ground truth")
    if len(renders) != len(truths) or not truths:
        raise InputError(f"There are {len(renders)} renders and {len(truths)} ground-truth images. Give one for each.")
    if isinstance(render, Mapping) and isinstance(truth, Mapping):
        if missing := truths.keys() - renders.keys():
            raise InputError(f"There is no render named {min(missing)!r}. Give both dicts the same keys.")
        renders = {name: renders[name] for name in truths}
    chosen = list(names if names is not None else renders if isinstance(render, Mapping) else truths)
    if len({*chosen}) != len(chosen) or len(chosen) != len(truths):
        raise InputError(f"There are {len(truths)} images and {len({*chosen})} different names. Give one for each.")
    return [dict(zip(chosen, side.values(), strict=True)) for side in (renders, truths)]


@dataclass
class ScoreSheet:
    """The outcomes of the views so far. It can be pickled, and merged with the sheets of other processes."""

    scene: Scene | None = None
    knows_background: bool = False
    named: dict[str, ViewOutcome] = field(default_factory=dict)
    unnamed: list[ViewOutcome] = field(default_factory=list)

    def merge(self, other: "ScoreSheet") -> None:
        if not (other.scene and (other.named or other.unnamed)):
            return
        if self.scene and (self.named or self.unnamed):
            self._check_same_rules(other)
        for name, outcome in other.named.items():
            # A distributed sampler repeats some views to give every process as many. Those count once.
            if name in self.named and self.named[name].truth_digest != outcome.truth_digest:
                raise InputError(f"Two different ground-truth images are named {name!r}. Give each view its own name.")
        self.named.update({name: outcome for name, outcome in other.named.items() if name not in self.named})
        self.unnamed += other.unnamed
        if not (self.scene and self.knows_background):
            self.scene, self.knows_background = other.scene, other.knows_background

    def result(self) -> Result:
        if not (self.scene and (self.named or self.unnamed)):
            raise InputError("No view has been scored. Call update(render, ground_truth) before compute().")
        numbered = [
            replace(outcome, scores=replace(outcome.scores, name=str(number)))
            for number, outcome in enumerate(self.unnamed)
        ]
        if clash := self.named.keys() & {outcome.scores.name for outcome in numbered}:
            raise InputError(f"The name {min(clash)!r} is also the number of an unnamed view. Give every view a name.")
        return assemble_result(self.scene, [*self.named.values(), *numbered], ())

    def _check_same_rules(self, other: "ScoreSheet") -> None:
        assert self.scene and other.scene
        if self.scene is other.scene:
            return
        differing = differing_axes(self.scene.protocol, other.scene.protocol)
        if not (self.knows_background and other.knows_background):
            differing = [axis for axis in differing if not axis.endswith("_background")]
        metrics = [next(chain(sheet.named.values(), sheet.unnamed)).scores.scores.keys() for sheet in (self, other)]
        if differing := [*differing, *(["the metrics"] if metrics[0] != metrics[1] else [])]:
            raise InputError(
                f"The evaluators differ in {', '.join(differing)}, so their scores cannot be merged. "
                "Give them the same protocol, metrics and background."
            )
