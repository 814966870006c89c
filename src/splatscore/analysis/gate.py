"""The regression gate of `compare`.

A gate's test set is fixed, so its margin alone stands for noise. The test cannot be relied on: damage to a few views
widens the interval, and the verdict is then "inconclusive".
"""

import math
from collections.abc import Mapping, Sequence

from splatscore.analysis.comparability import STATE_LPIPS_FORM
from splatscore.model.errors import InputError
from splatscore.model.wording import some
from splatscore.results.analysis import Comparison, Gate
from splatscore.stats.columns import base_metric, column_label, with_unit

DEFAULT_MARGINS = {"psnr": 0.5, "ssim": 0.005, "lpips": 0.005}
"""In 165 published runs of five methods, 95% of the differences between two seeds lie within these."""
# 27.3 − 27.2 is slightly more than 0.1 in floating point.
_ROUNDING = 1e-9


def apply_gate(comparisons: Sequence[Comparison], metrics: Sequence[str], given: Mapping[str, float]) -> Gate:
    """Fail each mean loss beyond its margin. Where the user gave no margin, also fail a `worse` verdict."""
    margins = {metric: given.get(metric, DEFAULT_MARGINS.get(base_metric(metric))) for metric in metrics}
    for item in comparisons:
        if not item.comparable:
            raise InputError(
                f"The gate cannot judge {item.metric}, because its form is unknown on one side. {STATE_LPIPS_FORM}"
            )
        if unpaired := [view for scene in item.scenes for view in scene.unpaired]:
            raise InputError(
                f"The gate cannot judge {item.metric}, because it is missing on one side for {some(unpaired, 3)}. "
                "Score those views, or leave it out with --metrics."
            )
    failures = [
        failure for item in comparisons if (failure := _failure(item, margins[item.metric], item.metric in given))
    ]
    untestable = [
        item.metric
        for item in comparisons
        if margins[item.metric] is None and math.isnan(item.p_value) and math.isfinite(item.baseline_mean)
    ]
    if untestable and not failures:
        raise InputError(
            f"With one score a side and no margin, the gate could never fail on {some(dict.fromkeys(untestable))}. "
            f"Give a margin, as in --margin {untestable[0]}=0.01, or scores of several views, scenes or seeds."
        )
    return Gate(
        margins={metric: margin or 0.0 for metric, margin in margins.items()},
        failures=failures,
        passed=not failures,
        by_verdict=[metric for metric in metrics if metric not in given],
    )


def _failure(item: Comparison, margin: float | None, is_given: bool) -> str:
    subject, loss = f"{item.candidate} is worse in {column_label(item.metric)}", -item.mean
    # The mean leaves out infinite scores, so a lost one has to fail by itself.
    lost = [view.name for view in item.views if view.delta == -math.inf]
    if lost := lost or [scene.name or "this scene" for scene in item.scenes if scene.mean == -math.inf]:
        return f"{subject} on {some(lost, 3)}, where only the baseline is perfect or the candidate's error is infinite."
    if margin is not None and loss > margin + _ROUNDING * min(margin, 1):
        which = "margin" if is_given else "default margin"
        return f"{subject} by {with_unit(item.metric, loss)}, which is more than the {which} of {margin:g}."
    if item.verdict == "worse" and not is_given:
        return f"{subject} by {with_unit(item.metric, loss)}. The loss is significant, and no --margin allows it."
    return ""
