"""PSNR, MSE and MAE, which share one pass over the pixels."""

import math

import numpy as np

from splatscore.metrics.metric import Metric, MetricInput, Score
from splatscore.model.arrays import Floats
from splatscore.model.metric import psnr_from_mse
from splatscore.protocol.axes import Protocol


class Psnr(Metric):
    runs_on_device = True

    def score(self, pair: MetricInput) -> Score:
        squared, protocol = pair.pixel_error.squared, pair.protocol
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


def _mean_under(values: Floats, weights: Floats) -> float:
    return float(np.einsum("yx,yx->", values, weights, dtype=np.float64)) / float(weights.sum(dtype=np.float64))


METRICS = [
    Psnr("psnr", label="PSNR", higher_is_better=True, unit="dB", range=(0, math.inf), digits=3),
    MeanError("mse", label="MSE", higher_is_better=False, range=(0, math.inf), digits=6, spellings=("l2",)),
    MeanError("mae", label="MAE", higher_is_better=False, range=(0, math.inf), digits=5, spellings=("l1",)),
]
