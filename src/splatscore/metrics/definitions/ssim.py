"""SSIM in the form that the protocol states, and the two fixed forms that come from scikit-image."""

from dataclasses import dataclass

import numpy as np

from splatscore.metrics.metric import Metric, MetricInput, Score
from splatscore.model.arrays import Image, as_floats, to_numpy
from splatscore.model.errors import InputError
from splatscore.protocol.axes import Protocol


@dataclass(frozen=True, kw_only=True)
class Ssim(Metric):
    fixed_form: Protocol | None = None
    """Supplies the SSIM axes in place of the protocol. The protocol still says how a mask is used."""

    runs_on_device = True

    def score(self, pair: MetricInput) -> Score:
        from splatscore.metrics.ssim import ssim_form

        render, truth, axes, rule = pair.render, pair.truth, self.fixed_form or pair.protocol, pair.protocol.ssim_mask
        weights = None if rule == "ignored" else pair.weights
        if axes.ssim_channels == "luma":
            render, truth = pair.operations.luma(render), pair.operations.luma(truth)
        data_range = (max(_range_of(render), _range_of(truth)) or 1.0) if axes.ssim_range == "data" else 1.0
        form = ssim_form(axes, truth.shape[:2], data_range)
        if weights is not None and rule == "partial":
            from splatscore.metrics.masked import partial_ssim_map

            if min(weights.shape) < len(form.window):
                raise InputError(f"ssim_mask=partial needs at least {len(form.window)} pixels a side. Leave ssim out.")
            maps = [partial_ssim_map(render, truth, weights, form)]
            return Score(self.weighted_mean(maps, None), maps)
        keep_map = pair.keep_maps or weights is not None
        means, ssim_map = pair.operations.structural_similarity(render, truth, form, keep_map=keep_map)
        maps = [] if ssim_map is None else [ssim_map]
        if weights is None:
            return Score(float(means.mean()), maps)
        if rule == "eroded":
            from splatscore.metrics.masked import eroded

            if not (weights := eroded(weights, len(form.window))).any():
                raise InputError("No SSIM window lies fully inside one view's mask. Use a larger mask.")
        return Score(self.weighted_mean(maps, weights), maps)


def _range_of(image: Image) -> float:
    return float(np.ptp(as_floats(np.array([to_numpy(image.min()), to_numpy(image.max())]))))


METRICS = [
    Ssim("ssim", label="SSIM", higher_is_better=True, range=(-1, 1)),
    Ssim(
        "ssim_sk",
        label="SSIM_sk",
        higher_is_better=True,
        range=(-1, 1),
        fixed_form=Protocol(ssim_window="uniform-7", ssim_sample_covariance=True),
    ),
    # Old scikit-image takes floats to span −1 to 1. A range of 2 is the same as doubling both constants.
    Ssim(
        "ssim_sk2",
        label="SSIM_sk2",
        higher_is_better=True,
        range=(-1, 1),
        fixed_form=Protocol(ssim_window="uniform-7", ssim_sample_covariance=True, ssim_k1=0.02, ssim_k2=0.06),
    ),
]
