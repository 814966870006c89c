"""The scores of a camera path. The `poses` command computes them."""

import math
from functools import partial

from splatscore.metrics.metric import Metric

_error = partial(Metric, higher_is_better=False, range=(0, math.inf), family="trajectory")

METRICS = [
    _error("ate", label="ATE"),
    _error("rpe_translation", label="RPE translation", spellings=("rpe_t", "rpe_trans")),
    _error("rpe_rotation", label="RPE rotation", unit="°", spellings=("rpe_r", "rpe_rot")),
    *(
        Metric(f"auc_{degrees}", label=f"AUC@{degrees}°", higher_is_better=True, range=(0, 1), family="trajectory")
        for degrees in (5, 10, 20, 30)
    ),
]
