"""NVIDIA's FLIP, through its authors' own package."""

from typing import Any

import numpy as np

from splatscore.metrics.metric import Metric, MetricInput, Score
from splatscore.model.errors import import_extra


class Flip(Metric):
    def prepare(self, *_: Any) -> Any:
        return import_extra("flip_evaluator", extra="flip", purpose="FLIP")

    def score(self, pair: MetricInput) -> Score:
        """The perceived difference of sRGB images, at the default 67 pixels per degree."""
        render, truth = (image.clip(0, 1) for image in pair.float_images())
        errors, _, _ = pair.prepared[self.name].evaluate(truth, render, "LDR", applyMagma=False)
        maps = [np.asarray(errors, np.float32).reshape(truth.shape[:2])]
        return Score(self.weighted_mean(maps, pair.weights), maps)


METRICS = [Flip("flip", label="FLIP", higher_is_better=False, range=(0, 1))]
