"""PSNR, MSE and MAE, which share one pass over the pixels."""

import math

import numpy as np

from splatscore.metrics.metric import Metric, MetricInput, Score
from splatscore.model.arrays import Doubles, Floats, as_floats, to_numpy
from splatscore.model.errors import InputError
from splatscore.model.metric import psnr_from_mse
from splatscore.protocol.axes import Protocol


class Psnr(Metric):
    runs_on_device = True

    def score(self, pair: MetricInput) -> Score:
        protocol = pair.protocol
        squared = pair.pixel_error.squared if protocol.psnr_values == "all" else _squared_where_nonzero(pair)
        mse = float(squared.mean())
        errors = squared.tolist() if protocol.psnr_pooling == "per-channel" else [mse]
        value = sum(self.from_pooled(error, protocol) for error in errors) / len(errors)
        return Score(value, error=mse if protocol.aggregation == "pooled" else None)

    def score_region(self, pair: MetricInput, weights: Floats) -> Score:
        mse = _mean_under(pair.error_maps["mse"], weights)
        return Score(self.from_pooled(mse, pair.protocol), error=mse)

    def from_pooled(self, error: float, protocol: Protocol | None = None) -> float:
        if protocol is None:
            return psnr_from_mse(error)
        if error <= protocol.psnr_zero_mse:
            return protocol.psnr_at_zero
        return psnr_from_mse(error, peak=protocol.psnr_peak, base=protocol.psnr_log_base)


class MeanError(Metric):
    runs_on_device = True

    def score(self, pair: MetricInput) -> Score:
        error = pair.pixel_error
        return Score(float((error.squared if self.name == "mse" else error.absolute).mean()))

    def score_region(self, pair: MetricInput, weights: Floats) -> Score:
        return Score(_mean_under(pair.error_maps[self.name], weights))


def _squared_where_nonzero(pair: MetricInput) -> Doubles:
    """Give the MSE over the values at which the ground truth is above 0: of each channel, or of all together."""
    render, truth = (as_floats(to_numpy(image)) for image in (pair.render, pair.truth))
    counted = (truth > 0) * (np.float32(1) if pair.weights is None else pair.weights[..., None])
    axes = (0, 1) if pair.protocol.psnr_pooling == "per-channel" else None
    sums, counts = (
        np.atleast_1d(part.sum(axes, np.float64)) for part in (np.square(render - truth) * counted, counted)
    )
    if not counts.all():
        raise InputError("psnr_values=nonzero leaves nothing of a black ground truth image. Use psnr_values=all.")
    return np.asarray(sums / counts)


def _mean_under(values: Floats, weights: Floats) -> float:
    return float(np.einsum("yx,yx->", values, weights, dtype=np.float64)) / float(weights.sum(dtype=np.float64))


METRICS = [
    Psnr("psnr", label="PSNR", higher_is_better=True, unit="dB", range=(0, math.inf), digits=3),
    MeanError("mse", label="MSE", higher_is_better=False, range=(0, math.inf), digits=6, spellings=("l2",)),
    MeanError("mae", label="MAE", higher_is_better=False, range=(0, math.inf), digits=5, spellings=("l1",)),
]
