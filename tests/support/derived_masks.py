"""The derived regions as SciPy's filters give them, which is the benchmark's baseline too."""

import numpy as np
from scipy import ndimage


def scipy_masks(image, alpha=None):
    luma = np.floor(image @ np.array([54, 183, 19]) / 256 + 0.5)
    opaque = np.ones(luma.shape, bool) if alpha is None else alpha >= 0.99

    def mean(values, side):
        count = ndimage.uniform_filter(opaque.astype(float), side, mode="constant")
        return ndimage.uniform_filter(values * opaque, side, mode="constant") / np.maximum(count, 1e-9)

    gradient = np.hypot(*(ndimage.sobel(luma, axis, mode="nearest") for axis in (0, 1))) / 4
    # The margins settle exact ties as integers do. Values that do not tie differ by far more.
    return {
        "weak_texture": opaque & (mean(luma**2, 11) - mean(luma, 11) ** 2 < 16 - 1e-6),
        "edges": ndimage.maximum_filter(gradient >= 40 - 1e-6, 3),
        "highlights": opaque & (luma >= 192) & (luma - mean(luma, 31) >= 32 - 1e-6),
    }
