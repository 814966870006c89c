"""Check that the last channel of an array is alpha. An array does not say so, and it may be depth or a grey image."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from splatscore.model.arrays import Floats, Image, as_floats, holds_bytes, to_numpy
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
    if colour.shape[2] == 1:
        return True
    # Red, green and blue have their edges in the same pixels, and different views do not.
    likeness = _edge_correlations(planes)
    among_colours, with_last = likeness[:3, :3].min(), likeness[3, :3].max()
    return not (among_colours > 0.5 and (has_few_mid_tones or with_last < among_colours - 0.1))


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


def check_truth_alpha(stored: Image, view: str) -> None:
    """Refuse float ground truth whose fourth channel looks like depth."""
    if stored.shape[2] < 4 or holds_bytes(stored):
        return
    fourth = _sampled(stored[..., 3])
    visible = fourth[fourth > _FAINTEST]
    if not _varies_smoothly(fourth, visible) or np.median(visible) > 0.95:
        return
    # Alpha that is mostly translucent, as of smoke, fades all the way to 0. Depth stops at the nearest surface.
    if visible.min() > 0.1 or visible.max() < 0.5:
        raise InputError(
            f"The ground truth of view {view}: its fourth channel lies between {visible.min():.2g} and "
            f"{visible.max():.2g}, and looks more like depth than alpha. {_NOT_ALPHA} "
            "If it is alpha, put the image on its background first, or give uint8."
        )


def check_render_alpha(frame: Frame, truth: Image, background: Sequence[float] | str, view: str) -> None:
    """Refuse a render that matches the ground truth far better when its fourth channel is ignored."""
    if frame.alpha is None or frame.colour.shape != truth.shape:
        return
    alpha = _sampled(frame.alpha)
    is_translucent = (alpha > _FAINTEST) & (alpha < 0.9)
    if is_translucent.sum() <= np.sum(alpha > _FAINTEST) / 10 or not _varies_smoothly(alpha, alpha[is_translucent]):
        return
    colour, true_colour = (_sampled(image)[is_translucent] for image in (frame.colour, truth))
    opacity = alpha[is_translucent, None]
    # The background may still change to black or white, so alpha gets the one that suits it best.
    backgrounds = np.array([(0, 0, 0), (1, 1, 1), *([] if isinstance(background, str) else [background])])
    error_as_alpha = min(np.square(colour + (1 - opacity) * each - true_colour).mean() for each in backgrounds)
    if 2 * np.square(colour / opacity - true_colour).mean() + 1e-5 < error_as_alpha:
        raise InputError(
            f"The render of view {view}: it matches the ground truth far better without its fourth channel, so that "
            f"is not straight alpha. {_NOT_ALPHA} If the colours are premultiplied, add the background to them."
        )


def _varies_smoothly(plane: Floats, values: Floats) -> bool:
    """Return whether some values of a plane differ among themselves far more than neighbouring pixels do."""
    return len(values) > 1 and plane.shape[1] > 1 and bool(values.std() > 1e-4 + 3 * np.median(abs(np.diff(plane))))
