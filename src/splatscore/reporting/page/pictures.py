"""The pictures of a view: the truth, each method's render and their maps, packed to fit a page."""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import PIL.Image

from splatscore.compute.threads import spread
from splatscore.model.arrays import Array, Image, as_bytes
from splatscore.reporting.page.charts import round_up

LONGEST_SIDE = 2560
_PICTURE_QUALITIES = (None, 95, 88, 75)
"""WebP's, best first. None is lossless."""
_MAP_QUALITIES = (85, 60)
_NO_VALUE = (128, 128, 128)


@dataclass(frozen=True, eq=False)
class Panel:
    label: str
    values: Array
    """An (H, W, 3) image, or an (H, W) map that is NaN where it has no value."""
    detail: str = ""


@dataclass(frozen=True, eq=False)
class Layer:
    """Maps of one quantity, which share a colour scale."""

    label: str
    caption: str
    panels: Sequence[Panel]
    ends: tuple[str, str] | None = None
    """What negative and positive values mean, for a scale that diverges from zero."""
    limit: float | None = None
    """The end of the scale, where the quantity has a natural one."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Shot:
    """One view. Every panel has the truth's size."""

    name: str
    role: str
    """Why this view is shown."""
    truth: Image
    renders: Sequence[Panel]
    layers: Sequence[Layer]


def scale_limit(layer: Layer) -> float:
    """A round number above 99% of the values that are not zero, so that neither outliers nor empty space set it."""
    if layer.limit is not None:
        return layer.limit
    sizes = np.concatenate(
        [np.abs(panel.values).ravel()[:: 1 + panel.values.size // 100_000] for panel in layer.panels]
    )
    sizes = sizes[np.isfinite(sizes) & (sizes > 1e-6)]
    return round_up(float(np.quantile(sizes, 0.99)), (1, 1.5, 2, 3, 4, 6, 8, 10)) if len(sizes) else 1.0


def palette(layer: Layer) -> Array:
    """(255, 3) bytes, with zero exactly in the middle where it diverges. Both keep their order for the colour-blind."""
    from matplotlib import colormaps

    return np.asarray(colormaps["RdBu" if layer.ends else "magma"](np.linspace(0, 1, 255), bytes=True))[:, :3]


def coloured(layer: Layer, limit: float) -> list[Array]:
    low = -limit if layer.ends else 0.0
    colours = np.vstack([palette(layer), np.array(_NO_VALUE, np.uint8)])

    def colour(panel: Panel) -> Array:
        levels = np.rint(np.clip((panel.values - low) * (254 / (limit - low)), 0, 254))
        return colours.take(np.nan_to_num(levels, nan=255).astype(np.uint8), axis=0)

    return spread(colour, layer.panels)


def packed(shot: Shot, budget: int) -> dict[str, Any]:
    """The view as the page's script reads it, with pictures that take at most `budget` bytes before base64."""
    height, width = shot.truth.shape[:2]
    panels = [Panel("Truth", shot.truth), *shot.renders]
    files, encoding = encode_alike([as_bytes(panel.values) for panel in panels], budget * 0.65, _PICTURE_QUALITIES)
    layers = [{"label": "Render", "caption": encoding, "panels": _listed(panels, files)}]
    budget -= sum(map(len, files))
    waiting = sum(len(layer.panels) for layer in shot.layers)
    for layer in shot.layers:
        limit = scale_limit(layer)
        files, _ = encode_alike(coloured(layer, limit), budget * len(layer.panels) / waiting, _MAP_QUALITIES)
        budget, waiting = budget - sum(map(len, files)), waiting - len(layer.panels)
        layers.append(_described(layer, files, limit))
    return {"name": shot.name, "role": shot.role, "width": width, "height": height, "layers": layers}


def still(layer: Layer) -> dict[str, Any]:
    """A small map that stands alone, losslessly."""
    limit = scale_limit(layer)
    files = [_webp(PIL.Image.fromarray(image), None) for image in coloured(layer, limit)]
    return _described(layer, files, limit)


def _described(layer: Layer, files: Sequence[bytes], limit: float) -> dict[str, Any]:
    panels = _listed(layer.panels, files)
    return {"label": layer.label, "caption": layer.caption, "panels": panels, "scale": _legend(layer, limit)}


def _legend(layer: Layer, limit: float) -> Any:
    stops = [f"#{bytes(colour).hex()}" for colour in palette(layer)[np.linspace(0, 254, 17).round().astype(int)]]
    if layer.ends:
        return {"stops": stops, "ticks": [f"−{limit:g} {layer.ends[0]}", "0", f"{layer.ends[1]} +{limit:g}"]}
    return {"stops": stops, "ticks": ["0", f"{limit / 2:g}", f"{limit:g}" + "+" * (layer.limit is None)]}


def _listed(panels: Sequence[Panel], files: Sequence[bytes]) -> Any:
    return [
        {
            "label": panel.label,
            "detail": panel.detail,
            "src": f"data:image/webp;base64,{base64.b64encode(file).decode()}",
        }
        for panel, file in zip(panels, files, strict=True)
    ]


def encode_alike(images: Sequence[Array], budget: float, qualities: Sequence[int | None]) -> tuple[list[bytes], str]:
    """The best WebP files that fit the budget together, and how they were made.

    All get the same size and quality, so that compression favours no method.
    """
    pictures = [PIL.Image.fromarray(np.ascontiguousarray(image)) for image in images]
    factor = -(-max(pictures[0].size) // LONGEST_SIDE)
    while True:
        reduced = [picture.reduce(factor) for picture in pictures]
        for quality in qualities:
            files = _encode_within(reduced, quality, budget)
            if files is None and min(reduced[0].size) <= 16 and quality == qualities[-1]:
                files = [_webp(picture, quality) for picture in reduced]
            if files is not None:
                return files, _describe(quality, factor)
        factor = max(factor + 1, factor * 3 // 2)


def _encode_within(pictures: Sequence[PIL.Image.Image], quality: int | None, budget: float) -> list[bytes] | None:
    # One picture tells whether the rest are worth the time.
    first = _webp(pictures[0], quality)
    if len(first) * len(pictures) > 1.25 * budget:
        return None
    files = [first, *spread(lambda picture: _webp(picture, quality), pictures[1:])]
    return files if sum(map(len, files)) <= budget else None


def _webp(picture: PIL.Image.Image, quality: int | None) -> bytes:
    file = io.BytesIO()
    # When lossless, "quality" is the effort spent.
    picture.save(file, "WEBP", lossless=quality is None, quality=quality or 0, method=1)
    return file.getvalue()


def _describe(quality: int | None, factor: int) -> str:
    steps = [f"reduced {factor} times"] * (factor > 1) + [f"compressed at WebP quality {quality}"] * (
        quality is not None
    )
    if not steps:
        return "The pictures are lossless."
    return f"To keep the page small, all are {' and '.join(steps)}. Scores and maps come from the exact pixels."
