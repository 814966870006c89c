"""The maps that the viewer offers for a view."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import PIL.Image

from splatscore.model.arrays import Array, Floats, Image, as_floats
from splatscore.reporting.page.charts import HeatMap, Panel
from splatscore.reporting.page.images import ViewImages
from splatscore.reporting.wording import label, number

_MOST_REGIONS = 11


@dataclass(frozen=True, kw_only=True, eq=False)
class ScoredRender:
    """One method's render of a view, and what the metrics made of it."""

    name: str
    render: Image
    scores: Mapping[str, float]
    maps: Mapping[str, Sequence[Floats]]
    """As `Scorer` keeps them."""
    errors: Mapping[str, Floats] = field(default_factory=dict)
    """The error at each pixel behind "depth_rmse" and "normal_rmse"."""


def error_map(render: Image, truth: Image) -> Floats:
    """‖render − truth‖₁ of each pixel, from 0 to 3."""
    return np.asarray(np.abs(as_floats(render) - as_floats(truth)) @ np.ones(3, np.float32))


def compose(
    name: str, truth: Image, methods: Sequence[ScoredRender], masks: Mapping[str, Floats], baseline: str
) -> ViewImages:
    """Improvement is measured from `baseline`, and so is left out if that method's picture is missing."""
    errors = {method: error_map(method.render, truth) for method in methods}

    def layer(title: str, score: str, caption: str, make: Callable[[ScoredRender], Array | None]) -> HeatMap:
        maps = {method: values for method in methods if (values := make(method)) is not None}
        return HeatMap(
            title, caption, [Panel(m.name, values, score_text(m.scores, [score])) for m, values in maps.items()]
        )

    layers = [
        _improvement(errors if methods[0].name == baseline else {}),
        layer("Error", "psnr", "‖render − truth‖₁ over the three channels. Bright is wrong.", errors.get),
        layer("SSIM", "ssim", "1 − SSIM around each pixel. Bright is dissimilar.", _dissimilarity),
        layer("LPIPS", "lpips", "The sum of the five layers' distances. Bright is different.", _distance),
        layer(
            "Depth",
            "depth_rmse",
            "The size of the depth error, in the dataset's units. Grey has no depth.",
            lambda method: method.errors.get("depth_rmse"),
        ),
        layer(
            "Normals",
            "normal_rmse",
            "The angle between the normals, in degrees. Grey has no normal.",
            lambda method: method.errors.get("normal_rmse"),
        ),
        _regions(masks),
    ]
    renders = [
        Panel(method.name, method.render, score_text(method.scores, ["psnr", "ssim", "lpips"])) for method in methods
    ]
    return ViewImages(name=name, truth=truth, renders=renders, maps=[each for each in layers if each.panels])


def score_text(scores: Mapping[str, float], names: Sequence[str]) -> str:
    return " · ".join(
        f"{label(name)} " * (name != "psnr") + number(name, scores[name], unit=True) for name in names if name in scores
    )


def _improvement(errors: Mapping[ScoredRender, Floats]) -> HeatMap:
    if not errors:
        return HeatMap("", "", [])
    baseline, *candidates = errors
    panels = []
    for method in candidates:
        gain = method.scores.get("psnr", math.nan) - baseline.scores.get("psnr", math.nan)
        detail = "" if math.isnan(gain) else f"{number('psnr', gain, signed=True, unit=True)} against {baseline.name}"
        panels.append(Panel(method.name, errors[baseline] - errors[method], detail))
    caption = f"G = ‖A − truth‖₁ − ‖B − truth‖₁, where A is {baseline.name}. Blue is where B is closer to the truth."
    return HeatMap("Improvement", caption, panels, ends=("worse", "better"))


def _dissimilarity(method: ScoredRender) -> Floats | None:
    if "ssim" not in method.maps:
        return None
    values = 1 - method.maps["ssim"][0]
    # A window that must fit inside the picture leaves a border without a value.
    return np.pad(values, (len(method.render) - len(values)) // 2, constant_values=np.nan)


def _distance(method: ScoredRender) -> Floats | None:
    if "lpips" not in method.maps:
        return None
    size, stages = method.render.shape[1::-1], map(PIL.Image.fromarray, method.maps["lpips"])
    return np.asarray(
        sum(np.asarray(stage.resize((size[0], size[1]), PIL.Image.Resampling.BILINEAR)) for stage in stages)
    )


def _regions(masks: Mapping[str, Floats]) -> HeatMap:
    shown = [(name, mask) for name, mask in masks.items() if mask.any()]
    panels = [Panel(name, mask, f"{mask.mean():.1%} of the pixels") for name, mask in shown[:_MOST_REGIONS]]
    rest = f" Not shown: {len(shown) - len(panels)} more." * (len(shown) > len(panels))
    return HeatMap("Regions", f"Each region's weight, which is the same for every method.{rest}", panels, limit=1)
