"""The maps that the viewer offers for a view."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import PIL.Image

from splatscore.metrics.registry import metric_of
from splatscore.model.arrays import Floats, Image, as_floats
from splatscore.reporting.page.charts import HeatMap, Panel
from splatscore.reporting.wording import better_or_worse, score_text

_MOST_REGIONS = 11
_GEOMETRY_MAPS = {
    "depth_rmse": ("Depth", "The size of the depth error, in the dataset's units. Grey pixels have no depth."),
    "normal_rmse": ("Normals", "The angle between the normals, in degrees. Grey pixels have no normal."),
}


@dataclass(frozen=True, eq=False)
class ScoredRender:
    """One method's render of a view, with its scores and their maps."""

    name: str
    render: Image
    scores: Mapping[str, float] = field(default_factory=dict)
    maps: Mapping[str, Sequence[Floats]] = field(default_factory=dict)
    """The maps of each metric that has them, as `Scorer` returns them."""
    errors: Mapping[str, Floats] = field(default_factory=dict)
    """The error at each pixel, for "depth_rmse" and "normal_rmse"."""


def view_maps(
    truth: Image, methods: Sequence[ScoredRender], masks: Mapping[str, Floats], baseline: str
) -> list[HeatMap]:
    """Return every map of a view. The improvement over `baseline` is left out if that method's render is missing."""
    errors = {
        method: np.abs(as_floats(method.render) - as_floats(truth)) @ np.ones(3, np.float32) for method in methods
    }
    error_caption = "The absolute error, summed over the three channels. Bright pixels are wrong."
    maps = [
        *([_improvement(errors)] if methods[0].name == baseline else []),
        HeatMap("Error", error_caption, _panels("psnr", errors)),
        *(_metric_map(score, methods) for score in dict.fromkeys(score for each in methods for score in each.maps)),
        *(
            HeatMap(*texts, _panels(score, {each: each.errors[score] for each in methods if score in each.errors}))
            for score, texts in _GEOMETRY_MAPS.items()
        ),
        _regions(masks),
    ]
    return [heat_map for heat_map in maps if heat_map.panels]


def _panels(score: str, maps: Mapping[ScoredRender, Floats]) -> list[Panel]:
    return [Panel(method.name, values, score_text(method.scores, [score])) for method, values in maps.items()]


def _improvement(errors: Mapping[ScoredRender, Floats]) -> HeatMap:
    baseline, *candidates = errors
    panels = []
    for method in candidates:
        gain = method.scores.get("psnr", math.nan) - baseline.scores.get("psnr", math.nan)
        detail = "" if math.isnan(gain) else f"Against {baseline.name}: {better_or_worse('psnr', gain)}"
        panels.append(Panel(method.name, errors[baseline] - errors[method], detail))
    caption = f"The error of {baseline.name} minus the method's error. In blue pixels the method is better."
    return HeatMap("Improvement", caption, panels, ends=("worse", "better"))


def _metric_map(score: str, methods: Sequence[ScoredRender]) -> HeatMap:
    """Show how far each pixel is from the metric's best value, so that bright means bad for every metric."""
    metric = metric_of(score)
    assert metric
    maps = {method: _at_full_size(method.maps[score], method.render) for method in methods if score in method.maps}
    best = metric.range[metric.higher_is_better]
    if not math.isfinite(best):
        seen = np.concatenate([values[np.isfinite(values)] for values in maps.values()])
        best = float(seen.max(initial=-math.inf) if metric.higher_is_better else seen.min(initial=0))
    if metric.higher_is_better:
        quantity = f"{best:.4g} − {metric.label}"
    else:
        quantity = f"{metric.label} − ({best:.4g})" if best else metric.label
    distances = {method: np.abs(values - np.float32(best)) for method, values in maps.items()}
    return HeatMap(metric.label, f"{quantity} at each pixel. Bright pixels are worse.", _panels(score, distances))


def _at_full_size(maps: Sequence[Floats], image: Image) -> Floats:
    """Add up a metric's maps on the image's pixels. A map may lack a border, as SSIM's, or be coarser, as LPIPS's."""
    height, width = image.shape[:2]
    lacking = height - maps[0].shape[0]
    if len(maps) == 1 and lacking == width - maps[0].shape[1] and lacking % 2 == 0:
        return np.pad(maps[0], lacking // 2, constant_values=np.nan)
    resized = (PIL.Image.fromarray(part).resize((width, height), PIL.Image.Resampling.BILINEAR) for part in maps)
    return np.asarray(sum(map(np.asarray, resized)))


def _regions(masks: Mapping[str, Floats]) -> HeatMap:
    visible = [(name, mask) for name, mask in masks.items() if mask.any()]
    panels = [Panel(name, mask, f"{mask.mean():.1%} of the pixels") for name, mask in visible[:_MOST_REGIONS]]
    rest = f" {len(visible) - len(panels)} more are not shown." if len(visible) > len(panels) else ""
    return HeatMap("Regions", f"The mask of each region, which is the same for every method.{rest}", panels, limit=1)
