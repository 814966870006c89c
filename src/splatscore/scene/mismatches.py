"""Refuse a render whose size or orientation differs from its ground truth, and say how to fix it."""

from dataclasses import replace
from typing import Any

import numpy as np

from splatscore.formats.orientation import read_orientation, upright
from splatscore.model.arrays import Image, as_floats
from splatscore.model.dataset import Dataset, Picture, View
from splatscore.model.errors import InputError
from splatscore.protocol.axes import Protocol
from splatscore.protocol.resolution import ROUNDINGS, explain_sizes
from splatscore.protocol.truth import Truth, scored_size


def check_sizes(source: object, render: Image, view: View, truth: Truth, dataset: Dataset, protocol: Protocol) -> None:
    size, true_size, stored_size = ((image.shape[1], image.shape[0]) for image in (render, truth.image, truth.stored))
    if size == true_size:
        return
    rules: list[Any] = list(ROUNDINGS)
    fitting = [
        rule for rule in rules if scored_size(*stored_size, dataset, replace(protocol, size_rounding=rule)) == size
    ]
    if protocol.size_rounding in fitting:
        advice = "The render has the photo's size before undistortion. Pass --set undistort=none."
    elif fitting:
        advice = (
            f"The photo's {stored_size[0]}×{stored_size[1]} was made smaller with rounding rule "
            f"{protocol.size_rounding}, and {' or '.join(fitting)} gives the render's size. "
            f"Pass --set size_rounding={fitting[0]}."
        )
    else:
        advice = explain_sizes(size, true_size)
    raise InputError(
        f"{source}: the render is {size[0]}×{size[1]}, and its ground truth ({view.picture}) is "
        f"{true_size[0]}×{true_size[1]}. {advice}"
    )


def check_orientation(render: Picture, render_pixels: Image, truth: Picture, truth_pixels: Image) -> None:
    """Compare pixels, because a half turn, or any turn of a square, leaves the sizes equal."""
    if render.path is None or truth.path is None or render.path == truth.path:
        return
    tags = read_orientation(render.path), read_orientation(truth.path)
    if tags[0] == tags[1]:
        return
    turned = _difference(upright(render_pixels, tags[0]), upright(truth_pixels, tags[1]))
    if turned < _difference(render_pixels, truth_pixels) / 2:
        (tagged, tag), other = ((truth, tags[1]), render) if tags[1] != 1 else ((render, tags[0]), truth)
        raise InputError(
            f"{tagged}: it has EXIF orientation {tag}, which {other} lacks, and turning it makes the two agree. "
            "Pixels are scored in their stored order, as COLMAP reads them. Save both the same way up."
        )


def _difference(a: Image, b: Image) -> float:
    if a.shape[:2] != b.shape[:2]:
        return np.inf
    step = max(1, min(a.shape[:2]) // 128)
    return float(np.square(as_floats(a[::step, ::step]) - as_floats(b[::step, ::step])).mean())
