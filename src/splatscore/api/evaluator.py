"""Scores of images in memory: `psnr`, `ssim` and `lpips` for one call, and `Evaluator` for a training loop."""

import functools
import threading
from collections.abc import Iterable, Mapping
from typing import Any

from splatscore.formats.files import PathLike
from splatscore.formats.protocol_file import find_protocol
from splatscore.metrics.means import summarise
from splatscore.metrics.metric import Metric
from splatscore.metrics.registry import learn_metrics, resolve_metrics, user_descriptions
from splatscore.model.errors import InputError, unknown_name
from splatscore.protocol.axes import Protocol
from splatscore.results.result import Result
from splatscore.scoring.incremental import PairScorer, ScoreSheet, paired_images

_OPTIONS = ("background", "set", "resolution", "device", "name")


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
        preset, _ = find_protocol(protocol)
        chosen = resolve_metrics(preset.metrics if metrics is None else metrics)
        self._pairs: PairScorer | None = PairScorer(protocol, chosen, weights, _checked(options))
        self._descriptions = user_descriptions(metric.name for metric in self._pairs.metrics)
        self._sheet = ScoreSheet()

    def update(self, render: Any, ground_truth: Any, name: str | Iterable[str] | None = None) -> dict[str, float]:
        """Score one image or a batch, and return its mean scores.

        `name` is one name for each image. Views without names are numbered in the order of their arrival.
        """
        if self._pairs is None:
            raise InputError("This evaluator was pickled, so it holds only scores. Merge it into a new Evaluator.")
        names = None if name is None else [str(each) for each in (name if _is_list(name) else [name])]
        renders, truths = paired_images(render, ground_truth, names)
        is_named = names is not None or isinstance(render, Mapping) or isinstance(ground_truth, Mapping)
        if is_named and (repeated := truths.keys() & self._sheet.named.keys()):
            raise InputError(f"The view {min(repeated)!r} has been scored already. Call reset() to start again.")
        outcomes = self._pairs.score(renders, truths)
        batch = ScoreSheet(self._pairs.scene, self._pairs.knows_background)
        if is_named:
            batch.named = {outcome.scores.name: outcome for outcome in outcomes}
        else:
            batch.unnamed = list(outcomes)
        self._sheet.merge(batch)
        return summarise([outcome.scores for outcome in outcomes], self._pairs.scorer.protocol)

    def compute(self) -> Result:
        """The result of all the views since the last `reset`, with its signature."""
        learn_metrics(self._descriptions)
        return self._sheet.result()

    def reset(self) -> None:
        """Forget the views, to start the next evaluation."""
        self._sheet = ScoreSheet()

    def merge(self, *others: "Evaluator | Iterable[Evaluator]") -> "Evaluator":
        """Add the views of other evaluators, such as those that `all_gather_object` collects. Returns this one.

        A named view that several of them scored counts once.
        """
        merged = ScoreSheet()
        merged.merge(self._sheet)
        for given in others:
            for other in [given] if isinstance(given, Evaluator) else given:
                if not isinstance(other, Evaluator):
                    raise InputError(f"Only an Evaluator can be merged, and this is a {type(other).__name__}.")
                merged.merge(other._sheet)
        self._sheet = merged
        return self

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_pairs": None}


def psnr(render: Any, ground_truth: Any, protocol: PathLike | Protocol = "standard", **options: Any) -> float:
    """Peak signal-to-noise ratio in dB. Higher is better, and identical images give infinity.

    The images are arrays, tensors or Pillow images, with their channels first or last. Values are `uint8`, `uint16`,
    or floats where white is 1. A batch gives the mean over its images. The options are those of `Evaluator`.
    """
    return _score("psnr", render, ground_truth, protocol, options)


def ssim(render: Any, ground_truth: Any, protocol: PathLike | Protocol = "standard", **options: Any) -> float:
    """Structural similarity. Higher is better, up to 1. The arguments are those of `psnr`."""
    return _score("ssim", render, ground_truth, protocol, options)


def lpips(render: Any, ground_truth: Any, protocol: PathLike | Protocol = "standard", **options: Any) -> float:
    """Learned perceptual distance. Lower is better, down to 0. The arguments are those of `psnr`."""
    return _score("lpips", render, ground_truth, protocol, options)


def _score(metric: str, render: Any, truth: Any, protocol: PathLike | Protocol, options: dict[str, Any]) -> float:
    weights = options.pop("weights", None)
    # A TOML file may change between two calls, so only a preset or a `Protocol` is remembered.
    if options or str(protocol).lower().endswith(".toml"):
        pairs = PairScorer(protocol, resolve_metrics(metric), weights, _checked(options))
    else:
        key = protocol if isinstance(protocol, Protocol) else str(protocol)
        pairs = _remembered_scorer(metric, key, weights, threading.get_ident())
    try:
        return pairs.mean(*paired_images(render, truth))[metric]
    finally:
        if pairs.knows_background:
            # The next call is independent of this one, and must find its own background.
            pairs.scene, pairs.knows_background = None, False


@functools.lru_cache(maxsize=32)
def _remembered_scorer(metric: str, protocol: str | Protocol, weights: PathLike | None, thread: int) -> PairScorer:
    """Opening a scene costs more than scoring a small image. Each thread keeps its own, as a scorer has state."""
    return PairScorer(protocol, resolve_metrics(metric), weights)


def _checked(options: dict[str, Any]) -> dict[str, Any]:
    if unknown := options.keys() - {*_OPTIONS}:
        raise unknown_name("option", min(unknown), ["protocol", "metrics", "weights", *_OPTIONS])
    return options


def _is_list(name: Any) -> bool:
    return isinstance(name, Iterable) and not isinstance(name, str) and getattr(name, "ndim", 1) > 0
