"""Figures for a paper: the full frames in a row, with the same boxes enlarged under each."""

import io
import warnings
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from typing import Any

import numpy as np

from splatscore.model.arrays import as_bytes
from splatscore.model.errors import InputError
from splatscore.reporting.page.layers import error_map
from splatscore.reporting.page.pictures import Panel, Shot

BOX_RULE = (
    "The boxes are the two squares, a fifth of the shorter side across, within the central 80% of the frame "
    "and not overlapping, where the error summed over all methods is greatest."
)
_BOX_COLOURS = ("#e69f00", "#56b4e9", "#009e73", "#cc79a7")
"""From Okabe and Ito's palette for colour-blind readers."""
_TEXT_WIDTH = 6.875
"""Inches across both columns of a CVPR paper."""
_GAP, _TITLE, _FOOT = 0.03, 0.18, 0.16


@dataclass(frozen=True)
class Box:
    """A square of a picture, in pixels from its top left."""

    x: int
    y: int
    side: int

    def __str__(self) -> str:
        return ",".join(map(str, astuple(self)))


def parse_boxes(boxes: str | Sequence[str | Sequence[int]]) -> list[Box]:
    """Each is X,Y,SIDE, as text or numbers."""
    parsed = []
    for box in [boxes] if isinstance(boxes, str) else boxes:
        try:
            x, y, side = map(int, box.split(",") if isinstance(box, str) else box)
        except (TypeError, ValueError):
            x = y = side = -1
        if min(x, y) < 0 or side < 2:
            raise InputError(
                f"{box!r} is no zoom box. Give X,Y,SIDE in whole pixels from the top left, as in 120,80,64."
            )
        parsed.append(Box(x, y, side))
    if len(parsed) > len(_BOX_COLOURS) or len({box.side for box in parsed}) > 1:
        raise InputError(f"Give at most {len(_BOX_COLOURS)} zoom boxes, all with one side, so that they share a scale.")
    return parsed


def place_boxes(shot: Shot) -> list[Box]:
    """By `BOX_RULE`, which treats all methods alike and so cannot pick a flattering crop."""
    error = np.asarray(sum(error_map(panel.values, shot.truth) for panel in shot.renders), np.float64)
    side = max(1, min(error.shape) // 5)
    top, left = len(error) // 10, error.shape[1] // 10
    error = error[top : len(error) - top, left : error.shape[1] - left]
    table = np.pad(error.cumsum(0).cumsum(1), (1, 0))
    sums = table[side:, side:] - table[:-side, side:] - table[side:, :-side] + table[:-side, :-side]
    boxes = []
    for _ in range(2):
        y, x = map(int, np.unravel_index(sums.argmax(), sums.shape))
        boxes.append(Box(left + x, top + y, side))
        sums[max(0, y - side + 1) : y + side, max(0, x - side + 1) : x + side] = -np.inf
    return sorted(boxes, key=astuple)


def paper_figure(shot: Shot, boxes: Sequence[Box]) -> dict[str, bytes]:
    """The figure by file suffix. The PDF holds the pictures' own pixels, and its text as text."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure
    from matplotlib.patches import Rectangle

    height, width = shot.truth.shape[:2]
    for box in boxes:
        if box.x + box.side > width or box.y + box.side > height:
            raise InputError(f"The zoom box {box} leaves view {shot.name}, which is {width}×{height}. Move it inside.")
    panels = [Panel("Ground truth", shot.truth), *shot.renders]
    total_width = _TEXT_WIDTH * min(1, len(panels) / 3)
    column = (total_width - _GAP * (len(panels) + 1)) / len(panels)
    across = max(2, len(boxes))
    frame_height, inset = column * height / width, (column - _GAP * (across - 1)) / across
    total_height = _TITLE + frame_height + _GAP + inset + _FOOT
    figure = Figure((total_width, total_height))
    inches = np.array([total_width, total_height] * 2)
    font: dict[str, Any] = {
        "ha": "center",
        "va": "center",
        "parse_math": False,
        "usetex": False,
        "transform": figure.transFigure,
    }
    for index, panel in enumerate(panels):
        left, pixels = _GAP + index * (column + _GAP), as_bytes(panel.values)
        frame = figure.add_axes(tuple([left, _FOOT + inset + _GAP, column, frame_height] / inches))
        frame.imshow(pixels, interpolation="none", aspect="auto")
        frame.set_axis_off()
        for text, y, size in (panel.label, total_height - _TITLE / 2, 8), (panel.detail, _FOOT / 2, 6):
            fitted = min(size, 120 * column / max(len(text), 1))
            figure.text((left + column / 2) / total_width, y / total_height, text, size=fitted, **font)
        for place, (box, colour) in enumerate(zip(boxes, _BOX_COLOURS, strict=False)):
            frame.add_patch(Rectangle((box.x - 0.5, box.y - 0.5), box.side, box.side, fill=False, color=colour, lw=0.9))
            crop = figure.add_axes(tuple([left + place * (inset + _GAP), _FOOT, inset, inset] / inches))
            crop.imshow(pixels[box.y : box.y + box.side, box.x : box.x + box.side], interpolation="none", aspect="auto")
            crop.set(xticks=[], yticks=[])
            crop.spines[:].set(color=colour, linewidth=1.2)
    files = {}
    # Publishers refuse matplotlib's default Type 3 fonts. A name that the font cannot draw is no reason for noise.
    with rc_context({"pdf.fonttype": 42}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        for suffix in "pdf", "png":
            if suffix == "png":
                # A raster shrinks the frames, which needs a filter, and enlarges the crops, which must stay sharp.
                for axes in figure.axes:
                    axes.images[0].set_interpolation("nearest" if axes.axison else "antialiased")
            file = io.BytesIO()
            figure.savefig(file, format=suffix, dpi=400, metadata={"CreationDate": None} if suffix == "pdf" else None)
            files[suffix] = file.getvalue()
    return files
