"""Encode images and maps as WebP, small enough to fit in a page."""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import PIL.Image

from splatscore.compute.threads import spread
from splatscore.model.arrays import Array, Image, as_bytes
from splatscore.reporting.page.charts import HeatMap, Panel
from splatscore.reporting.page.colours import coloured, scale_colours, scale_limit, scale_ticks

LONGEST_SIDE = 2560
_IMAGE_QUALITIES = (None, 95, 88, 75)
"""WebP qualities, best first. None is lossless."""
_MAP_QUALITIES = (85, 60)
_CHART_BYTES = 300_000
"""The most that each panel of a chart may take."""


@dataclass(frozen=True, kw_only=True, eq=False)
class ShownImages:
    """The ground truth of one view, each method's render, and their maps. All have the same size."""

    name: str
    truth: Image
    renders: Sequence[Panel]
    maps: Sequence[HeatMap] = ()


def encode_view(view: ShownImages, budget: int) -> dict[str, Any]:
    """Return the view as the page's script reads it. Its images take at most `budget` bytes before base64."""
    height, width = view.truth.shape[:2]
    panels = [Panel("Ground truth", view.truth), *view.renders]
    files, encoding = encode_alike([as_bytes(panel.values) for panel in panels], budget * 0.65, _IMAGE_QUALITIES)
    layers = [{"label": "Render", "caption": encoding, "panels": _panels_with_files(panels, files)}]
    budget -= sum(map(len, files))
    panels_left = sum(len(heat_map.panels) for heat_map in view.maps)
    for heat_map in view.maps:
        layer, size = _encode_map(heat_map, budget * len(heat_map.panels) / panels_left, _MAP_QUALITIES)
        budget, panels_left = budget - size, panels_left - len(heat_map.panels)
        layers.append(layer)
    return {"name": view.name, "width": width, "height": height, "layers": layers}


def encode_chart(heat_map: HeatMap) -> dict[str, Any]:
    """Return a heat map that stands among the charts as the page's template reads it."""
    return _encode_map(heat_map, _CHART_BYTES * len(heat_map.panels), _IMAGE_QUALITIES)[0]


def _encode_map(heat_map: HeatMap, budget: float, qualities: Sequence[int | None]) -> tuple[dict[str, Any], int]:
    limit = scale_limit(heat_map)
    files, _ = encode_alike(coloured(heat_map, limit), budget, qualities)
    stops = scale_colours(heat_map)[np.linspace(0, 254, 17).round().astype(int)]
    layer = {
        "label": heat_map.title,
        "caption": heat_map.caption,
        "panels": _panels_with_files(heat_map.panels, files),
        "scale": {"stops": [f"#{bytes(colour).hex()}" for colour in stops], "ticks": scale_ticks(heat_map, limit)},
    }
    return layer, sum(map(len, files))


def _panels_with_files(panels: Sequence[Panel], files: Sequence[bytes]) -> Any:
    return [
        {
            "label": panel.label,
            "detail": panel.detail,
            "src": f"data:image/webp;base64,{base64.b64encode(file).decode()}",
        }
        for panel, file in zip(panels, files, strict=True)
    ]


def encode_alike(images: Sequence[Array], budget: float, qualities: Sequence[int | None]) -> tuple[list[bytes], str]:
    """Return the best WebP files that fit the budget together, and a sentence on how they were made.

    All get the same size and quality, so that compression favours no method.
    """
    originals = [PIL.Image.fromarray(np.ascontiguousarray(image)) for image in images]
    factor = -(-max(originals[0].size) // LONGEST_SIDE)
    while True:
        reduced = [image.reduce(factor) for image in originals]
        for quality in qualities:
            files = _encode_within(reduced, quality, budget)
            if files is None and min(reduced[0].size) <= 16 and quality == qualities[-1]:
                files = [_webp(image, quality) for image in reduced]
            if files is not None:
                return files, _describe(quality, factor)
        factor = max(factor + 1, factor * 3 // 2)


def _encode_within(images: Sequence[PIL.Image.Image], quality: int | None, budget: float) -> list[bytes] | None:
    # The size of one file shows whether the others are worth encoding.
    first = _webp(images[0], quality)
    if len(first) * len(images) > 1.25 * budget:
        return None
    files = [first, *spread(lambda image: _webp(image, quality), images[1:])]
    return files if sum(map(len, files)) <= budget else None


def _webp(image: PIL.Image.Image, quality: int | None) -> bytes:
    file = io.BytesIO()
    # In lossless mode, "quality" means the effort spent.
    image.save(file, "WEBP", lossless=quality is None, quality=quality or 0, method=1)
    return file.getvalue()


def _describe(quality: int | None, factor: int) -> str:
    steps = [f"reduced {factor} times"] if factor > 1 else []
    if quality is not None:
        steps.append(f"compressed at WebP quality {quality}")
    if not steps:
        return "The images are lossless."
    return f"To keep the page small, the images are {' and '.join(steps)}. Scores and maps come from the exact pixels."
