"""Check that the last channel of an array is alpha. An array does not say so, and it may be depth or a grey image."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from splatscore.model.arrays import Array, Floats, Image, as_floats, to_numpy
from splatscore.model.errors import InputError
from splatscore.model.frame import Frame

_SAMPLED_SIDE = 128
_FAINTEST = 0.002
"""Less alpha than this is 0 in an 8-bit image."""
_NOT_ALPHA = "If it is depth, as in gsplat's RGB+D mode, give only the first three channels."


def _sampled(image: Any) -> Floats:
    """Take a grid of pixels as floats. Only those are copied from a tensor's device."""
    return as_floats(to_numpy(image[:: 1 + image.shape[0] // _SAMPLED_SIDE, :: 1 + image.shape[1] // _SAMPLED_SIDE]))


def could_be_grey_images(image: Image) -> bool:
    """Return whether the 2 or 4 channels of an (H, W, C) array could as well be that many grey images."""
    planes = _sampled(image)
    if not (planes.min() > -1 and planes.max() < 1.5):
        return False  # Reading the image names what is wrong with these values.
    colour, last = planes[..., :-1], planes[..., -1]
    opaque, transparent = last >= 0.9, last <= 0.1
    if opaque.mean() > 0.98 or np.ptp(last) == 0 < np.ptp(colour, axis=(0, 1)).min():
        return False
    mid_tones = ((planes > 0.1) & (planes < 0.9)).mean(axis=(0, 1))
    has_few_mid_tones = mid_tones[-1] < mid_tones[:-1].mean() / 2
    is_silhouette = mid_tones[-1] < min(opaque.mean(), transparent.mean()) / 2
    if is_silhouette and (has_few_mid_tones or np.ptp(colour[last == last.min()], axis=0).max() == 0):
        return False
    # A mask that was drawn by a formula is far smoother than any image.
    bends = abs(np.diff(planes, 2, axis=1)).mean(axis=(0, 1)) if planes.shape[1] > 2 else np.zeros(2)
    if 8 * bends[-1] < bends[:-1].min() or np.ptp(colour, axis=(0, 1)).max() == 0 < np.ptp(last):
        return False
    if colour.shape[2] == 1:
        return True
    # Red, green and blue have their edges in the same pixels, and different views do not.
    likeness = _edge_correlations(planes)
    among_colours, with_last = likeness[:3, :3].min(), likeness[3, :3].max()
    return not (among_colours > 1 / 3 and (has_few_mid_tones or with_last < among_colours - 0.1))


def _edge_correlations(planes: Floats) -> Floats:
    """Return the (C, C) correlations between the channels' differences of neighbouring pixels.

    Only the signs count, so that an outline which several views share does not outweigh the rest.
    """
    steps = np.concatenate([np.diff(planes, axis=axis).reshape(-1, planes.shape[2]) for axis in (0, 1)])
    steps = np.sign(steps)
    steps /= np.maximum(np.linalg.norm(steps, axis=0), 1e-12)
    return np.asarray(steps.T @ steps)


def check_alpha_range(colour: Image, source: object) -> None:
    """Refuse a float image whose fourth channel is too large for alpha. Resampling may overshoot 1 a little."""
    if colour.shape[2] < 4:
        return
    fourth = colour[..., 3]
    if (peak := float(fourth.max())) > 1.5 or int((fourth > 1.05).sum()) > fourth.shape[0] * fourth.shape[1] / 10:
        raise InputError(f"{source}: its fourth channel goes up to {peak:.3g}, so it is not alpha. {_NOT_ALPHA}")


def check_truth_alpha(stored: Image, frame: Frame, view: str) -> None:
    """Refuse ground truth in memory whose fourth channel looks like depth, unless the render shows that it is alpha."""
    if stored.shape[2] == 4 and not (_looks_like_alpha(_sampled(stored[..., 3])) or _shows_alpha(frame, stored)):
        raise InputError(
            f"The ground truth of view {view}: its fourth channel looks more like depth than alpha. {_NOT_ALPHA} "
            "If it is alpha, put the images on their background first, or give them as PNG files."
        )


def _shows_alpha(frame: Frame, stored: Image) -> bool:
    """Test whether an RGB render matches the ground truth clearly better after that is put on a background."""
    if frame.alpha is not None or frame.colour.shape[:2] != stored.shape[:2]:
        return False
    render, truth = _sampled(frame.colour), _sampled(stored)
    colour, alpha = truth[..., :3], truth[..., 3:]
    # The background is the colour that explains the render best.
    rest = render - colour * alpha
    background = (rest * (1 - alpha)).sum(axis=(0, 1)) / max(np.square(1 - alpha).sum(), 1e-6)
    return bool(2 * np.square(rest - (1 - alpha) * background).mean() < np.square(render - colour).mean())


def _looks_like_alpha(plane: Floats) -> bool:
    """Test whether a plane has the shape of alpha, which gathers at its two ends and passes gradually between them.

    Depth is spread between its ends, at any scale. If its background is at one end, it jumps there at the outline.
    """
    plane = np.minimum(plane, 1) / np.clip(plane.max(), _FAINTEST, 1)
    transparent, opaque = plane <= 0.04, plane >= 0.98
    translucent = ~(transparent | opaque)
    is_often_transparent, is_often_opaque = (end.sum() > translucent.sum() / 5 for end in (transparent, opaque))
    if (is_often_transparent and is_often_opaque) or not _varies_smoothly(plane, plane[translucent], 6):
        return True
    # A model that fills the whole view is nearly opaque everywhere.
    if (is_often_opaque and _fades_into(opaque, plane, translucent)) or (
        np.quantile(plane, 0.02) > 0.5 and np.mean(plane > 0.9) > 0.4
    ):
        return True
    if _is_soft_blob(plane):
        return True
    # Smoke and very soft masks never become opaque. They are mostly faint, and leave part of the image empty.
    border = np.concatenate([transparent[[0, -1]].ravel(), transparent[:, [0, -1]].ravel()])
    if (border.mean() > 0.5 or np.mean(plane == 0) > 0.15) and np.median(plane[translucent]) < 0.55:
        return _fades_into(transparent, plane, translucent)
    # An even gradient that starts at 0 is drawn by hand. No scene has such a depth.
    return bool(plane.min() < 0.04 and max(np.ptp(np.diff(plane, axis=axis)) for axis in (0, 1)) < 1.5 / 255)


def _is_soft_blob(plane: Floats) -> bool:
    """Test whether the plane falls smoothly from its inside towards all four borders, as a radial mask does."""
    borders = plane[0], plane[-1], plane[:, 0], plane[:, -1]
    falls = all(border.max() < 0.95 and border.mean() < plane.mean() for border in borders)
    # The depth of a scene bends sharply at the outlines of its objects.
    return falls and all(abs(np.diff(plane, 2, axis)).max() < 0.01 + 1.5 / plane.shape[axis] for axis in (0, 1))


def _fades_into(region: Array, plane: Floats, translucent: Array) -> bool:
    """Test whether the plane changes about as slowly at the region's outline as among the translucent pixels."""
    at_outline, inside = [], []
    for values, in_region, is_translucent in (plane, region, translucent), (plane.T, region.T, translucent.T):
        steps = abs(np.diff(values))
        at_outline.append(steps[np.diff(in_region)])
        inside.append(steps[is_translucent[:, 1:] & is_translucent[:, :-1]])
    outline_steps, inner_steps = np.concatenate(at_outline), np.concatenate(inside)
    return bool(len(outline_steps) and len(inner_steps) and outline_steps.mean() < 2 * inner_steps.mean())


def check_render_alpha(frame: Frame, truth: Image, background: Sequence[float] | str, view: str) -> None:
    """Refuse a render that matches the ground truth better when its fourth channel is ignored.

    If that channel looks like alpha, the squared error must fall by half.
    """
    if frame.alpha is None or frame.colour.shape != truth.shape:
        return
    alpha = _sampled(frame.alpha)
    is_translucent = (alpha > _FAINTEST) & (alpha < 0.9)
    if is_translucent.sum() <= np.sum(alpha > _FAINTEST) / 10 or not _varies_smoothly(alpha, alpha[is_translucent], 3):
        return
    colour, true_colour = (_sampled(image)[is_translucent] for image in (frame.colour, truth))
    opacity = alpha[is_translucent, None]
    # The background may still change to black or white, so alpha gets the one that suits it best.
    backgrounds = np.array([(0, 0, 0), (1, 1, 1), *([] if isinstance(background, str) else [background])])
    error_as_alpha = min(np.square(colour + (1 - opacity) * each - true_colour).mean() for each in backgrounds)
    margin = 2 if _looks_like_alpha(alpha) else 1
    if margin * np.square(colour / opacity - true_colour).mean() + 1e-5 < error_as_alpha:
        raise InputError(
            f"The render of view {view}: it matches the ground truth better without its fourth channel, so that "
            f"is not straight alpha. {_NOT_ALPHA} If the colours are premultiplied, add the background to them."
        )


def _varies_smoothly(plane: Floats, values: Floats, factor: float) -> bool:
    """Test whether some values of a plane differ among themselves `factor` times more than neighbouring pixels do."""
    if len(values) < 2 or min(plane.shape) < 2:
        return False
    return bool(values.std() > 1e-4 + factor * np.median(abs(np.diff(plane))))
