"""Scoring images in memory as they arrive, without keeping them."""

import functools
import os
import pickle
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from splatscore.devices.choose import choose_device
from splatscore.formats.arrays import pictures_in_memory, shape_of
from splatscore.formats.files import PathLike
from splatscore.formats.images import read_image
from splatscore.formats.masks import with_truth_masks
from splatscore.metrics.metric import Metric
from splatscore.metrics.registry import built_in_metrics
from splatscore.metrics.scorer import Scorer
from splatscore.model.dataset import Picture, View
from splatscore.model.errors import InputError
from splatscore.protocol.axes import Protocol
from splatscore.scene.opening import open_scene
from splatscore.scene.predictions import SavedRenders
from splatscore.scene.scene import Scene
from splatscore.scoring.loop import ViewOutcome, score_views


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
        if lost := [metric.name for metric in self.metrics if not metric.scores_images]:
            raise InputError(
                f"The function of the metric {lost[0]} could not be pickled, so this evaluator can only be merged or "
                "computed. Define the function at the top level of a module, or make the Evaluator in this process."
            )
        return Scorer(self.scene.protocol, self.metrics, weights=self.weights, operations=self.scene.device.operations)

    def score(
        self, renders: Mapping[str, Picture], truths: Mapping[str, Picture], masks: Any = None
    ) -> Sequence[ViewOutcome]:
        """Both mappings have the same names."""
        shapes = [(shape_of(renders[name]), shape_of(truths[name])) for name in truths]
        has_alpha = any(shape[2] == 4 for pair in shapes for shape in pair)
        if self.scene is None or (has_alpha and not self.knows_background):
            self._open(renders, truths, has_alpha)
        assert self.scene
        if self.scene.device is not (device := choose_device(self.options.get("device", "auto"))):
            # A pickled scene keeps only the name of its device.
            self.scene = replace(self.scene, device=device)
        views = [View(name=name, picture=picture) for name, picture in truths.items()]
        if masks is not None:
            if self.scene.protocol.mask == "none":
                raise InputError(
                    "The protocol uses no mask, so truth_mask would change nothing. Pass set='mask=weighted' to score "
                    "only the pixels in the mask, or choose a benchmark's protocol, such as 'dycheck'."
                )
            views = with_truth_masks(views, masks)
        # A preset's size cap is for a dataset's photos. A pair of equal size has already been through it.
        is_sized = self.scene.protocol.downscale == 1 and all(render[:2] == truth[:2] for render, truth in shapes)
        dataset = replace(self.scene.dataset, views=views, prepared=is_sized)
        scene = replace(self.scene, dataset=dataset, views=views, prediction=SavedRenders(renders))
        return score_views([scene], self.scorer, [()])[0]

    def forget_background(self) -> None:
        """Let the next images decide the background again, since they may be of another model or scene."""
        if self.knows_background:
            self.scene, self.knows_background = None, False

    def __getstate__(self) -> dict[str, Any]:
        state = {name: value for name, value in vars(self).items() if name != "scorer"}
        return state | {"metrics": [_picklable(metric) for metric in self.metrics]}

    def __setstate__(self, state: dict[str, Any]) -> None:
        metrics = [built_in_metrics()[metric] if isinstance(metric, str) else metric for metric in state["metrics"]]
        vars(self).update(state, metrics=metrics)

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


def _picklable(metric: Metric) -> Metric | str:
    """A built-in metric travels as its name. A lambda is left behind, so that its scores can still be merged."""
    if metric.name in built_in_metrics():
        return metric.name
    try:
        pickle.dumps(metric)
    except (pickle.PicklingError, AttributeError, TypeError, RuntimeError):
        return Metric(**asdict(metric.description))
    return metric


def _has_transparency(image: Any) -> bool:
    return bool(image.shape[2] == 4 and image[..., 3].min() < (255 if image.dtype.kind == "u" else 1))


def paired_images(render: Any, truth: Any, names: Sequence[str] | None = None) -> list[dict[str, Picture]]:
    """The renders and the ground truth under the same names. Two dicts pair by name, and all else by position."""
    renders, truths = _pictures(render, "render", names), _pictures(truth, "ground truth", names)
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


def _pictures(images: Any, role: str, names: Sequence[str] | None) -> dict[str, Picture]:
    if isinstance(images, str | os.PathLike):
        image = read_image(Path(images))
        return {"0": Picture(lambda: image, Path(images))}
    if names and getattr(images, "ndim", 0) == 3 and 1 < len(names) == len(images):
        # The names show that these are several grey images, and not the channels of one.
        images = list(images)
    return pictures_in_memory(images, role)
