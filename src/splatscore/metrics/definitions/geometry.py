"""The scores of depth maps, normal maps and surfaces. Their own features compute them."""

import math
from functools import partial

from splatscore.metrics.metric import Metric
from splatscore.protocol.axes import Protocol


class RootMeanSquare(Metric):
    def from_pooled(self, error: float, protocol: Protocol | None = None) -> float:
        return math.sqrt(error)


_distance = partial(Metric, higher_is_better=False, range=(0, math.inf))
_share = partial(Metric, higher_is_better=True, range=(0, 1))
_angle = partial(Metric, higher_is_better=False, range=(0, 180), unit="°", digits=2, family="normal")
_rms_distance = partial(RootMeanSquare, higher_is_better=False, range=(0, math.inf))
_rms_angle = partial(_rms_distance, range=(0, 180), unit="°", digits=2, family="normal")

METRICS = [
    _rms_distance("depth_rmse", label="D-RMSE", family="depth"),
    _share("depth_coverage", label="Coverage", family="depth"),
    _distance("depth_mae", label="D-MAE", family="depth"),
    _distance("depth_absrel", label="AbsRel", family="depth"),
    _share("depth_delta1", label="δ<1.25", family="depth"),
    _share("depth_delta2", label="δ<1.25²", family="depth"),
    _share("depth_delta3", label="δ<1.25³", family="depth"),
    _rms_angle("normal_rmse", label="SN-RMSE"),
    _share("normal_coverage", label="SN coverage", family="normal"),
    _angle("normal_mean", label="Mean angle"),
    _angle("normal_median", label="Median angle"),
    _share("normal_within_11", label="<11.25°", family="normal"),
    _share("normal_within_22", label="<22.5°", family="normal"),
    _share("normal_within_30", label="<30°", family="normal"),
    _rms_angle("normal_axis_rmse", label="Per-axis RMSE"),
    _distance("accuracy", label="Accuracy", digits=5, family="surface"),
    _distance("completeness", label="Completeness", digits=5, family="surface"),
    _distance("chamfer", label="Chamfer", digits=5, family="surface", spellings=("cd", "chamfer_distance")),
    _share("precision", label="Precision", family="surface"),
    _share("recall", label="Recall", family="surface"),
    _share("fscore", label="F-score", family="surface", spellings=("f_score", "f1", "f1_score")),
    _share("normal_consistency", label="Normal consistency", family="surface"),
]
