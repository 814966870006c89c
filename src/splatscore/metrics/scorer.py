"""Scoring prepared pairs as a protocol's metric axes say."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from splatscore.metrics.flip import flip_evaluator, flip_map
from splatscore.metrics.lpips.networks import NETWORKS, lpips_form
from splatscore.metrics.multiscale import ms_ssim
from splatscore.metrics.operations import Operations, WeightsFile
from splatscore.metrics.pixel_error import PixelError
from splatscore.metrics.ssim import ssim_form
from splatscore.model.arrays import Floats, Image, as_floats, holds_bytes, to_numpy
from splatscore.model.errors import InputError, unknown_name
from splatscore.model.measures import measure_of, psnr_from_mse
from splatscore.protocol.axes import Protocol
from splatscore.protocol.pair import Pair
from splatscore.results.result import ViewScores

IMAGE_METRICS = ("psnr", "ssim", "lpips", "mse", "mae", "ms_ssim", "flip")
DEFAULT_METRICS = ("psnr", "ssim", "lpips")


def parse_metrics(metrics: str | Iterable[str]) -> tuple[str, ...]:
    listed = metrics.split(",") if isinstance(metrics, str) else metrics
    names = tuple(dict.fromkeys(name.strip().lower().replace("-", "_") for name in listed if name.strip()))
    for name in names or [""]:
        if name not in IMAGE_METRICS:
            raise unknown_name("metric", name, IMAGE_METRICS)
    return names


@dataclass
class PairScores:
    scores: dict[str, float] = field(default_factory=dict)
    pools: dict[str, tuple[float, float]] = field(default_factory=dict)
    maps: dict[str, list[Floats]] = field(default_factory=dict)
    """On request, for SSIM, LPIPS and FLIP: maps whose means add up to the score. See `weighted_mean`."""


class Scorer:
    """Making one fetches whatever its metrics need, so that a lack shows before any work."""

    def __init__(
        self,
        protocol: Protocol,
        metrics: Sequence[str],
        *,
        weights: WeightsFile = None,
        operations: Operations | None = None,
    ) -> None:
        self.protocol, self.metrics = protocol, tuple(metrics)
        self.operations = operations or Operations()
        self.network = self.operations.lpips_network(protocol.lpips_net, weights) if "lpips" in metrics else None
        if "flip" in metrics:
            flip_evaluator()

    def score(self, pair: Pair, *, keep_maps: bool = False) -> PairScores:
        return self.score_together([pair], keep_maps=keep_maps)[0]

    def score_together(self, pairs: Sequence[Pair], *, keep_maps: bool = False) -> list[PairScores]:
        """Score pairs that share one truth, whose LPIPS features are then computed once."""
        # FLIP runs on the host, so it need not keep other views from the device.
        maps = [{"flip": [flip_map(pair.render, pair.truth)]} if "flip" in self.metrics else {} for pair in pairs]
        with self.operations.working("scoring"):
            truth = self.operations.hold(pairs[0].truth)
            pairs = [Pair(self.operations.hold(pair.render), truth, pair.weights) for pair in pairs]
            if self.network:
                distances = self._lpips_maps(pairs)
                maps = [{"lpips": [stage[k] for stage in distances], **own} for k, own in enumerate(maps)]
            return [self._score(pair, own, keep_maps) for pair, own in zip(pairs, maps, strict=True)]

    def _score(self, pair: Pair, maps: dict[str, list[Floats]], keep_maps: bool) -> PairScores:
        out, found = PairScores(), {}
        if {"psnr", "mse", "mae"} & {*self.metrics}:
            error = self.operations.pixel_error(pair.render, pair.truth, pair.weights)
            found = {"psnr": psnr(error, self.protocol), "mse": error.squared.mean(), "mae": error.absolute.mean()}
            if "psnr" in self.metrics and self.protocol.aggregation == "pooled":
                out.pools["psnr"] = float(found["mse"]), 1.0
        if "ssim" in self.metrics:
            found["ssim"], ssim_map = self._ssim(pair, keep_maps or pair.weights is not None)
            maps |= {} if ssim_map is None else {"ssim": [ssim_map]}
        if "ms_ssim" in self.metrics:
            if pair.weights is not None:
                raise InputError("MS-SSIM has no map for a mask to weight. Use mask=zeroed, or leave ms_ssim out.")
            found["ms_ssim"] = ms_ssim(pair.render, pair.truth, self.operations)
        for name, parts in maps.items():
            if name not in found or pair.weights is not None:
                found[name] = weighted_mean(name, parts, pair.weights)
        out.scores = {name: float(found[name]) for name in self.metrics}
        out.maps = maps if keep_maps else {}
        return out

    def _ssim(self, pair: Pair, keep_map: bool) -> tuple[float, Floats | None]:
        images = [pair.render, pair.truth]
        if self.protocol.ssim_channels == "luma":
            images = [self.operations.luma(image) for image in images]
        data_range = 1.0
        if self.protocol.ssim_range == "data":
            data_range = max(map(_range_of, images)) or 1.0
        form = ssim_form(self.protocol, pair.truth.shape[:2], data_range)
        means, ssim_map = self.operations.structural_similarity(images[0], images[1], form, keep_map=keep_map)
        return float(means.mean()), ssim_map

    def _lpips_maps(self, pairs: Sequence[Pair]) -> list[Floats]:
        assert self.network
        height, width = pairs[0].truth.shape[:2]
        least = NETWORKS[self.protocol.lpips_net].least_side
        if min(height, width) < least:
            raise InputError(
                f"LPIPS needs at least {least} pixels a side, and the images are {width}×{height}. "
                "Score larger images, or leave lpips out of --metrics."
            )
        renders = [pair.render for pair in pairs]
        if self.protocol.lpips_clamp:
            renders = [render if holds_bytes(render) else render.clip(0, 1) for render in renders]
        return self.network.distance_maps(pairs[0].truth, renders, lpips_form(self.protocol))


def _range_of(image: Image) -> float:
    return float(np.ptp(as_floats(np.array([to_numpy(image.min()), to_numpy(image.max())]))))


def psnr(error: PixelError, protocol: Protocol) -> float:
    """Higher is better; in dB unless the protocol changes the base."""
    errors = error.squared if protocol.psnr_pooling == "per-channel" else [error.squared.mean()]
    return sum(_psnr_of(float(mse), protocol) for mse in errors) / len(errors)


def _psnr_of(mse: float, protocol: Protocol) -> float:
    if mse <= protocol.psnr_zero_mse:
        return protocol.psnr_at_zero
    return psnr_from_mse(mse, peak=protocol.psnr_peak, base=protocol.psnr_log_base)


def weighted_mean(metric: str, maps: Sequence[Floats], weights: Floats | None) -> float:
    """A score from its maps, with each position counting as much as the (H, W) weights under it."""
    if weights is None:
        return sum(float(part.mean(dtype=np.float64)) for part in maps)
    score = 0.0
    for part in maps:
        shares = weights_under(metric, part.shape, weights)
        if not shares.any():
            raise InputError(f"The mask lies wholly in the border that {metric} leaves out. Use a larger mask.")
        score += float((part * shares).sum(dtype=np.float64) / shares.sum(dtype=np.float64))
    return score


def weights_under(metric: str, size: tuple[int, ...], weights: Floats) -> Floats:
    """Pixel weights on the grid of a map: LPIPS's maps are coarser, and the others may lack a border."""
    if metric == "lpips":
        for axis in 0, 1:
            edges = np.arange(size[axis] + 1) * weights.shape[axis] // size[axis]
            lengths = np.expand_dims(np.diff(edges), 1 - axis)
            weights = (np.add.reduceat(weights, edges[:-1], axis) / lengths).astype(np.float32)
        return weights
    margin = (len(weights) - size[0]) // 2
    return weights[margin : margin + size[0], margin : margin + size[1]]


def summarise(views: Sequence[ViewScores], protocol: Protocol) -> dict[str, float]:
    """Each score over the views that have it: a ratio of sums where it pools, and otherwise the mean."""
    means = {}
    for name in dict.fromkeys(name for view in views for name in view.scores):
        pools = [view.pools[name] for view in views if name in view.pools]
        if pools and (measure := measure_of(name)):
            ratio = math.fsum(error for error, _ in pools) / math.fsum(weight for _, weight in pools)
            means[name] = _psnr_of(ratio, protocol) if name.rpartition("/")[2] == "psnr" else measure.from_pooled(ratio)
        else:
            values = [view.scores[name] for view in views if name in view.scores]
            means[name] = math.fsum(values) / len(values)
    return means
