"""Choose the parts of an image that a figure enlarges."""

from collections.abc import Sequence
from dataclasses import astuple

import numpy as np
import PIL.Image

from splatscore.model.arrays import Array, Doubles, Image, as_bytes
from splatscore.model.errors import InputError
from splatscore.results.report import Box

MOST_BOXES = 4
BOX_RULE = (
    "The zoom boxes follow a rule that treats all methods alike. Each square is rated by the variance between the "
    "renders (for one method, by its RMS error), times how clearly the ground truth shows the object "
    "there: its detail, its contrast with the surroundings, and its nearness to the centre. "
    "A plain background does not count. The two best squares that do not overlap are shown."
)
_WORKING_SIDE = 400
"""A larger image is reduced to about this many pixels on its shorter side, so that noise does not count as detail."""
_BACKGROUND_LEVELS = 3
"""A pixel belongs to a plain background if it is within this many 8-bit levels of the background's colour."""
_CENTRE_SIGMA = 0.2
"""The width of the Gaussian that rates nearness to the centre, as a share of each side of the image."""


def parse_boxes(boxes: str | Sequence[str | Sequence[int]]) -> list[Box]:
    """Read boxes that are each given as X,Y,SIDE, in text or as numbers."""
    parsed = []
    for box in [boxes] if isinstance(boxes, str) else boxes:
        try:
            x, y, side = map(int, box.split(",") if isinstance(box, str) else box)
        except (TypeError, ValueError):
            x = y = side = -1
        if min(x, y) < 0 or side < 2:
            raise InputError(
                f"{box!r} is not a zoom box. Give X,Y,SIDE in whole pixels from the top left, as in 120,80,64."
            )
        parsed.append(Box(x, y, side))
    if len(parsed) > MOST_BOXES or len({box.side for box in parsed}) > 1:
        raise InputError(f"Give at most {MOST_BOXES} zoom boxes, all of one size, so that they are enlarged alike.")
    return parsed


def choose_boxes(truth: Image, renders: Sequence[Image]) -> list[Box]:
    """Choose two boxes by `BOX_RULE`. Their side is a fifth of the image's shorter side."""
    factor = max(1, min(truth.shape[:2]) // _WORKING_SIDE)
    truth, *others = (_reduced(image, factor) for image in (truth, *renders))
    side = max(1, min(truth.shape[:2]) // 5)
    on_object = _object_mask(truth)
    variance = np.var(others if len(others) > 1 else [truth, *others], axis=0).sum(axis=2)
    edges = sum(np.abs(np.diff(truth, axis=axis, prepend=truth.take([0], axis))).sum(axis=2) for axis in (0, 1))
    # Without a plain background, the object is what differs most from the image's usual colour.
    contrast = np.linalg.norm(truth - np.median(truth, axis=(0, 1)), axis=2) if on_object.all() else 1
    # The small constant leaves the choice to the other factors where one of them is zero everywhere.
    difference, *clarity = (_box_means((values + 1e-3) * on_object, side) for values in (variance, edges, contrast))
    # One method's largest errors are in the surroundings that few views saw, and their square would outweigh the rest.
    rating = np.prod([difference if len(others) > 1 else np.sqrt(difference), *clarity], axis=0)
    for axis, places in enumerate(np.nonzero(on_object)):
        offsets = (np.arange(rating.shape[axis]) + (side - 1) / 2 - places.mean()) / truth.shape[axis]
        rating *= np.expand_dims(np.exp(-0.5 * (offsets / _CENTRE_SIGMA) ** 2), 1 - axis)
    boxes = []
    for _ in range(2):
        y, x = map(int, np.unravel_index(rating.argmax(), rating.shape))
        boxes.append(Box(x * factor, y * factor, side * factor))
        rating[max(0, y - side + 1) : y + side, max(0, x - side + 1) : x + side] = -np.inf
    return sorted(boxes, key=astuple)


def _reduced(image: Image, factor: int) -> Doubles:
    height, width = (length - length % factor for length in image.shape[:2])
    whole_blocks = np.ascontiguousarray(as_bytes(image)[:height, :width])
    return np.asarray(PIL.Image.fromarray(whole_blocks).reduce(factor), np.float64)


def _object_mask(truth: Doubles) -> Array:
    """Mark every pixel that is not plain background. A background is plain if half of the border has one colour."""
    border = np.concatenate([truth[0], truth[-1], truth[:, 0], truth[:, -1]])
    colour = np.median(border, axis=0)
    on_object, on_border = (np.abs(pixels - colour).max(axis=-1) > _BACKGROUND_LEVELS for pixels in (truth, border))
    return np.asarray(on_object) if on_object.any() and on_border.mean() <= 0.5 else np.ones(truth.shape[:2], bool)


def _box_means(values: Doubles, side: int) -> Doubles:
    """Return the mean of every square of this side, indexed by its top left corner."""
    table = np.pad(values.cumsum(0).cumsum(1), (1, 0))
    sums = table[side:, side:] - table[:-side, side:] - table[side:, :-side] + table[:-side, :-side]
    return np.asarray(sums.clip(0) / side**2)
