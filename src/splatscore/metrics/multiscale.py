"""MS-SSIM, as Wang, Simoncelli and Bovik define it and pytorch-msssim pools it."""

import numpy as np

from splatscore.metrics.operations import Operations
from splatscore.metrics.ssim import TAPS, ssim_form
from splatscore.model.arrays import Floats, Image, as_floats, is_tensor, namespace
from splatscore.model.errors import InputError
from splatscore.protocol.axes import Protocol

_EXPONENTS = (0.0448, 0.2856, 0.3001, 0.2363, 0.1333)
_LEAST_SIDE = (TAPS - 1) * 2 ** (len(_EXPONENTS) - 1) + 1


def ms_ssim(render: Image, truth: Image, operations: Operations) -> float:
    """Compute MS-SSIM, for which higher is better. No protocol axis changes its form."""
    if min(truth.shape[:2]) < _LEAST_SIDE:
        raise InputError(
            f"MS-SSIM needs at least {_LEAST_SIDE} pixels a side, "
            f"and the images are {truth.shape[1]}×{truth.shape[0]}. "
            "Score larger images, or leave ms_ssim out of --metrics."
        )
    product = np.ones(truth.shape[2])
    for scale, exponent in enumerate(_EXPONENTS):
        if scale:
            render, truth = _halved(render), _halved(truth)
        form = ssim_form(Protocol(), truth.shape[:2])
        means, _ = operations.structural_similarity(render, truth, form, structure_only=scale < len(_EXPONENTS) - 1)
        product *= np.maximum(means, 0) ** exponent
    return float(product.mean())


def _halved(image: Image) -> Floats:
    """Take 2×2 means. An odd side first gets a leading row or column of zeros, which count in the means."""
    xp, (height, width, channels) = namespace(image), image.shape
    place = {"device": image.device} if is_tensor(image) else {}
    padded: Floats = xp.zeros((height + height % 2, width + width % 2, channels), dtype=xp.float32, **place)
    padded[height % 2 :, width % 2 :] = as_floats(image)
    rows = padded[::2] + padded[1::2]
    return (rows[:, ::2] + rows[:, 1::2]) * np.float32(0.25)
