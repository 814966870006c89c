"""SSIM, in the form that the protocol states."""

import numpy as np

from splatscore.metrics.metric import Metric, MetricInput, Score
from splatscore.model.arrays import Image, as_floats, to_numpy


class Ssim(Metric):
    runs_on_device = True

    def score(self, pair: MetricInput) -> Score:
        from splatscore.metrics.ssim import ssim_form

        render, truth, protocol = pair.render, pair.truth, pair.protocol
        if protocol.ssim_channels == "luma":
            render, truth = pair.operations.luma(render), pair.operations.luma(truth)
        data_range = (max(_range_of(render), _range_of(truth)) or 1.0) if protocol.ssim_range == "data" else 1.0
        form = ssim_form(protocol, truth.shape[:2], data_range)
        keep_map = pair.keep_maps or pair.weights is not None
        means, ssim_map = pair.operations.structural_similarity(render, truth, form, keep_map=keep_map)
        maps = [] if ssim_map is None else [ssim_map]
        return Score(float(means.mean()) if pair.weights is None else self.weighted_mean(maps, pair.weights), maps)


def _range_of(image: Image) -> float:
    return float(np.ptp(as_floats(np.array([to_numpy(image.min()), to_numpy(image.max())]))))


METRICS = [Ssim("ssim", label="SSIM", higher_is_better=True, range=(-1, 1))]
