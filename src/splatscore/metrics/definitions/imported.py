"""Scores that other tools report under names of their own. splatscore compares them, but does not compute them."""

import math
from functools import partial

from splatscore.metrics.metric import Metric

_error = partial(Metric, higher_is_better=False, range=(0, math.inf), family="imported")

METRICS = [
    _error("lpips_vgg", label="LPIPS (VGG)", range=(0, 2), spellings=("lpips_vgg16", "lpipsvgg", "vgg_lpips")),
    _error("lpips_alex", label="LPIPS (AlexNet)", range=(0, 2), spellings=("lpips_alexnet", "lpipsalex", "alex_lpips")),
    _error("rmse", label="RMSE"),
    _error("chamfer_mm", label="Chamfer (mm)"),
]
