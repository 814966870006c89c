"""The colours of charts and maps. All of them can be told apart by colour-blind readers."""

import numpy as np

from splatscore.compute.threads import spread
from splatscore.model.arrays import Array
from splatscore.reporting.page.charts import PALETTE_SIZE, HeatMap, Panel, round_up

SERIES_COLOURS: dict[int | str, tuple[str, str]] = {
    0: ("#0072b2", "#56b4e9"),
    1: ("#e69f00", "#f0b030"),
    2: ("#009e73", "#2fc59a"),
    3: ("#cc79a7", "#e39bc3"),
    4: ("#d55e00", "#f07a35"),
    5: ("#56b4e9", "#3f87d6"),
    6: ("#333333", "#dddddd"),
    7: ("#a39a10", "#f0e442"),
    "better": ("#0a66a8", "#62b2f0"),
    "worse": ("#b84a00", "#f59a5c"),
    "muted": ("#8b919a", "#7d8590"),
}
"""Okabe and Ito's palette. Each colour has a shade for a light background and one for a dark background."""
_NO_VALUE = (128, 128, 128)


def colour_key(colour: int | str) -> int | str:
    """Return the key of a series' colour in `SERIES_COLOURS`. The palette repeats when it runs out."""
    return colour if isinstance(colour, str) else colour % PALETTE_SIZE


def scale_limit(heat_map: HeatMap) -> float:
    """Choose the end of a colour scale: a round number above 99% of the values that are not zero.

    This way neither a few outliers nor the empty background sets the scale.
    """
    if heat_map.limit is not None:
        return heat_map.limit
    sizes = np.concatenate(
        [np.abs(panel.values).ravel()[:: 1 + panel.values.size // 100_000] for panel in heat_map.panels]
    )
    sizes = sizes[np.isfinite(sizes) & (sizes > 1e-6)]
    return round_up(float(np.quantile(sizes, 0.99)), (1, 1.5, 2, 3, 4, 6, 8, 10)) if len(sizes) else 1.0


def scale_colours(heat_map: HeatMap) -> Array:
    """Return the scale as (255, 3) bytes. The count is odd, so that zero can be exactly in the middle."""
    from matplotlib import colormaps

    # Shading cannot darken black, so the scale of a shaded surface starts light.
    is_shaded = any(panel.shading is not None for panel in heat_map.panels)
    name = "RdBu" if heat_map.ends else "YlOrRd" if is_shaded else "magma"
    return np.asarray(colormaps[name](np.linspace(0, 1, 255), bytes=True))[:, :3]


def scale_ticks(heat_map: HeatMap, limit: float) -> list[str]:
    """Return the texts at the start, the middle and the end of the scale."""
    if heat_map.ends:
        return [f"−{limit:g} {heat_map.ends[0]}", "0", f"{heat_map.ends[1]} +{limit:g}"]
    exceeded = any(np.any(panel.values > limit) for panel in heat_map.panels)
    return ["0", f"{limit / 2:g}", f"{limit:g}+" if exceeded else f"{limit:g}"]


def coloured(heat_map: HeatMap, limit: float) -> list[Array]:
    """Turn each panel into an (H, W, 3) image of bytes. Pixels without a value are grey."""
    low = -limit if heat_map.ends else 0.0
    colours = np.vstack([scale_colours(heat_map), np.array(_NO_VALUE, np.uint8)])

    def colour(panel: Panel) -> Array:
        levels = np.rint(np.clip((panel.values - low) * (254 / (limit - low)), 0, 254))
        image = colours.take(np.nan_to_num(levels, nan=255).astype(np.uint8), axis=0)
        return image if panel.shading is None else (image * panel.shading[..., None]).astype(np.uint8)

    return spread(colour, heat_map.panels)
