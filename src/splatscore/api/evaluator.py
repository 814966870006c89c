"""Scores of images in memory: `psnr`, `ssim` and `lpips` for one call, and `Evaluator` for a training loop."""

import copy
import dataclasses
import functools
import os
import threading
from collections.abc import Iterable, Mapping
from typing import Any, cast

from splatscore.formats.files import PathLike
from splatscore.formats.protocol_file import find_protocol
from splatscore.metrics.means import summarise
from splatscore.metrics.metric import Metric
from splatscore.metrics.registry import resolve_metrics
from splatscore.model.errors import InputError, unknown_name
from splatscore.protocol.axes import Protocol
from splatscore.results.result import Result
from splatscore.scene.options import SceneOptions
from splatscore.scene.resolve import flagged_axes
from splatscore.scoring.incremental import PairScorer, paired_images
from splatscore.scoring.score_sheet import ScoreSheet

_OPTIONS = ("background", "set", "resolution", "device", "name")
_ADVICE = {
    "data_range": "Floats must be in [0, 1], and the range of integers follows from their type.",
    "normalize": "Give images in [0, 1]. The protocol decides which range LPIPS receives.",
    "net": "The protocol chooses the network of LPIPS. To change it, pass set='lpips_net=alex'.",
    "net_type": "The protocol chooses the network of LPIPS. To change it, pass set='lpips_net=alex'.",
    "reduction": "A batch gives the mean. For each image's score, read Evaluator.compute().views.",
    "mask": "Give masks as truth_mask=, to psnr, ssim, lpips or Evaluator.update.",
}
"""What to do in place of the keywords of torchmetrics, scikit-image and the lpips package."""


class Evaluator:
    """Collects scores view by view, as a torchmetrics metric does. It keeps scores and no images.

    Args:
        protocol: A preset's name, a signature, a TOML file or a `Protocol`.
        metrics: Names, or `Metric` objects of your own. Default: PSNR, SSIM and LPIPS, or those of the benchmark.
        weights: The weights of the LPIPS network, for a machine that cannot download them.
        **options: `background`, `set`, `resolution`, `device` and `name`, as `evaluate` takes them.
    """

    def __init__(
        self,
        protocol: PathLike | Protocol = "standard",
        metrics: str | Metric | Iterable[str | Metric] | None = None,
        *,
        weights: PathLike | None = None,
        **options: Any,
    ) -> None:
        if not isinstance(protocol, str | os.PathLike | Protocol):
            raise InputError("The first argument of Evaluator is the protocol. Give the metrics as metrics=[...].")
        preset, _ = find_protocol(protocol)
        chosen = resolve_metrics(preset.metrics if metrics is None else metrics)
        self._pairs = PairScorer(protocol, chosen, weights, _checked(options, "metrics"))
        self._sheet = ScoreSheet()

    def update(self, render: Any, ground_truth: Any, name: Any = None, *, truth_mask: Any = None) -> dict[str, float]:
        """Score one image or a batch, and return its mean scores. Calling the evaluator does the same.

        `name` is one name or number for each image. Views without names are numbered in the order of their arrival.
        `truth_mask` is one (H, W) mask for each image, for a protocol that uses masks.
        """
        renders, truths = paired_images(render, ground_truth, None if name is None else _names(name))
        is_named = name is not None or isinstance(render, Mapping) or isinstance(ground_truth, Mapping)
        if is_named and (repeated := truths.keys() & self._sheet.named.keys()):
            raise InputError(f"The view {min(repeated)!r} has been scored already. Call reset() to start again.")
        outcomes = self._pairs.score(renders, truths, truth_mask)
        self._sheet.merge(ScoreSheet.of(self._pairs, outcomes, is_named=is_named))
        return summarise([outcome.scores for outcome in outcomes], self._pairs.scorer.protocol)

    __call__ = update

    def compute(self) -> Result:
        """The result of all the views since the last `reset`, with its signature."""
        result = self._sheet.result()
        # Merging needs the hash of each view, which is not part of the result format.
        vars(result)["_sheet"] = self._sheet.copy()
        return result

    def reset(self) -> None:
        """Forget the views and any background that was taken from them, to start the next evaluation."""
        self._sheet = ScoreSheet()
        self._pairs.forget_background()

    def merge(self, *others: "Evaluator | Result | Iterable[Evaluator | Result]") -> "Evaluator":
        """Add the views of other evaluators, or of the results that they computed. Returns this evaluator.

        A named view that several of them scored counts once, and so do this evaluator's own views.
        """
        merged = self._sheet.copy()
        for given in others:
            for other in given if isinstance(given, Iterable) else [given]:
                if not isinstance(sheet := getattr(other, "_sheet", None), ScoreSheet):
                    raise InputError(
                        f"This {type(other).__name__} cannot be merged. Give an Evaluator, or the result of its "
                        "compute(). To move either between processes, use pickle and not JSON."
                    )
                merged.merge(sheet)
        self._sheet = merged
        return self

    def __deepcopy__(self, memo: dict[int, Any]) -> "Evaluator":
        """The copy has scores of its own. It shares the metrics, which may hold large networks."""
        twin = copy.copy(self)
        twin._pairs, twin._sheet = dataclasses.replace(self._pairs), self._sheet.copy()
        return twin

    def __repr__(self) -> str:
        metrics = ",".join(metric.name for metric in self._pairs.metrics)
        views = len(self._sheet.named) + len(self._sheet.unnamed)
        return f"Evaluator(protocol={self._pairs.protocol!r}, metrics={metrics!r}, views={views})"


def psnr(render: Any, ground_truth: Any, protocol: PathLike | Protocol = "standard", **options: Any) -> float:
    """Peak signal-to-noise ratio in dB. Higher is better, and identical images give infinity.

    The images are files, arrays, tensors or Pillow images, with their channels first or last. Values are `uint8`,
    `uint16`, or floats where white is 1. A batch gives the mean over its images. The options are those of
    `Evaluator`, and `truth_mask` as its `update` takes it.
    """
    return _score("psnr", render, ground_truth, protocol, options)


def ssim(render: Any, ground_truth: Any, protocol: PathLike | Protocol = "standard", **options: Any) -> float:
    """Structural similarity. Higher is better, up to 1. The arguments are those of `psnr`."""
    return _score("ssim", render, ground_truth, protocol, options)


def lpips(render: Any, ground_truth: Any, protocol: PathLike | Protocol = "standard", **options: Any) -> float:
    """Learned perceptual distance. Lower is better, down to 0. The arguments are those of `psnr`."""
    return _score("lpips", render, ground_truth, protocol, options)


def _score(metric: str, render: Any, truth: Any, protocol: PathLike | Protocol, options: dict[str, Any]) -> float:
    weights, masks = options.pop("weights", None), options.pop("truth_mask", None)
    # A TOML file may change between two calls, so only a preset or a `Protocol` is remembered.
    if options or str(protocol).lower().endswith(".toml"):
        pairs = PairScorer(protocol, resolve_metrics(metric), weights, _checked(options, "truth_mask"))
    else:
        key = protocol if isinstance(protocol, Protocol) else str(protocol)
        pairs = _remembered_scorer(metric, key, weights, threading.get_ident())
    try:
        renders, truths = paired_images(render, truth)
        outcomes = pairs.score(renders, truths, masks)
        return summarise([outcome.scores for outcome in outcomes], pairs.scorer.protocol)[metric]
    finally:
        pairs.forget_background()


@functools.lru_cache(maxsize=32)
def _remembered_scorer(metric: str, protocol: str | Protocol, weights: PathLike | None, thread: int) -> PairScorer:
    """Opening a scene costs more than scoring a small image. Each thread keeps its own, as a scorer has state."""
    return PairScorer(protocol, resolve_metrics(metric), weights)


def _checked(options: dict[str, Any], own_keyword: str) -> dict[str, Any]:
    """Refuse a wrong option now, and not at the first evaluation, which may come after an hour of training."""
    if unknown := min(options.keys() - {*_OPTIONS}, default=None):
        if unknown in _ADVICE:
            raise InputError(f"There is no option {unknown!r}. {_ADVICE[unknown]}")
        if hasattr(Protocol(), unknown):
            raise InputError(f"{unknown} is an axis of the protocol. Pass set={{{unknown!r}: ...}}.")
        raise unknown_name("option", unknown, ["protocol", own_keyword, "weights", *_OPTIONS])
    flagged_axes(cast(SceneOptions, options))
    return options


def _names(given: Any) -> list[str]:
    # As text, a tensor includes its device, so one view would have another name in each process.
    given = given.tolist() if hasattr(given, "tolist") else given
    if isinstance(given, Iterable) and not isinstance(given, str):
        return [name for each in given for name in _names(each)]
    return [str(given)]
