"""Moving cameras until their renders fit the ground truth images, with the model frozen.

The unknown is one similarity of the world, which moves all given cameras together. For one view, that is the view's
camera pose. A robust search (`search.py`) comes first, and then plain least squares at full size (`polish.py`).
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from splatscore.alignment.polish import Polish
from splatscore.alignment.search import Renders, search
from splatscore.alignment.target import Target, mean_psnr, render_colour
from splatscore.model.arrays import Doubles

_LEAST_CORRELATION = 0.7
_ACCURATE_DB = 30
"""Above this PSNR, a change in the order of two splats can cost 0.02 dB. Below it, a fit may be far from its best."""


@dataclass(frozen=True)
class Fit:
    similarity: Doubles
    """(4, 4). Pass it to `move_camera`. It is the identity if the fit failed or found nothing better."""
    gain_db: float
    """The rise in mean PSNR on the pixels that were fitted."""
    pixels: float
    """How far the image content moved, as a root mean square in pixels."""
    shift: float
    """The length of the content's mean motion. A zoom or a roll about the middle has none."""
    renders: int
    """How many times each view was rendered."""
    failure: str | None = None
    """Why the fit failed."""
    converged: bool = True
    """False if PSNR was still rising when the fit stopped."""


def fit_cameras(targets: Sequence[Target]) -> Fit:
    """Find the similarity with which the renders fit their ground truth best. The mean PSNR never falls."""
    start = Renders(targets, np.eye(4))
    if not start.shows_model:
        return Fit(np.eye(4), 0, 0, 0, 1, "the camera does not see the model")
    found, correlation, renders = search(start)
    if correlation < _LEAST_CORRELATION:
        failure = f"the best render still does not resemble the ground truth (correlation {correlation:.2f})"
        return Fit(np.eye(4), 0, 0, 0, 1 + renders, failure)

    best, converged = Polish(found), True
    if best.psnr >= _ACCURATE_DB:
        best.probe()
    else:
        converged = best.is_at_peak()
    renders += 1 + best.renders
    if best.psnr <= start.psnr:
        return Fit(np.eye(4), 0, 0, 0, renders)
    pixels, shift = start.pixels_moved(best.similarity), start.mean_shift(best.similarity)
    return Fit(best.similarity, best.psnr - start.psnr, pixels, shift, renders, converged=converged)


def gain_of(target: Target, similarity: Doubles) -> float:
    """Return the PSNR that one view gains from a similarity."""
    after, before = (mean_psnr([target], render_colour([target], each)) for each in (similarity, np.eye(4)))
    return after - before
