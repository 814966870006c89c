"""Fitting a render's colours to the truth, which forgives exposure and white balance."""

import numpy as np

from splatscore.model.arrays import Floats

_UNCLIPPED = 0.5 / 255, 1 - 0.5 / 255
_PIXELS_AT_ONCE = 1 << 15


def correct_affine(render: Floats, truth: Floats) -> Floats:
    """gsplat's: regress each channel of the render on the truth, and undo that line."""
    corrected = np.empty_like(render)
    for channel in range(3):
        p, g = render[..., channel].astype(np.float64), truth[..., channel].astype(np.float64)
        slope = ((p - p.mean()) * (g - g.mean())).mean() / max(g.var(), 1e-8)
        corrected[..., channel] = (p - (p.mean() - slope * g.mean())) / (slope if abs(slope) >= 1e-8 else 1)
    return np.clip(corrected, 0, 1)


def correct_quadratic(render: Floats, truth: Floats) -> Floats:
    """MultiNeRF's: five rounds of least squares on quadratic features, over the pixels that are not clipped."""
    current, target = render.reshape(-1, 3).T.astype(np.float64), truth.reshape(-1, 3).T
    usable = _unclipped(current) & _unclipped(target)
    pieces = [slice(start, start + _PIXELS_AT_ONCE) for start in range(0, current.shape[1], _PIXELS_AT_ONCE)]
    for _ in range(5):
        grams, moments = np.zeros((3, 10, 10)), np.zeros((3, 10))
        for piece in pieces:
            features = _features(current[:, piece])
            for channel, counted in enumerate(usable[:, piece] & _unclipped(current[:, piece])):
                kept = features * counted
                grams[channel] += kept @ kept.T
                moments[channel] += kept @ target[channel, piece]
        fits = np.array([np.linalg.lstsq(gram, moment)[0] for gram, moment in zip(grams, moments, strict=True)])
        for piece in pieces:
            current[:, piece] = np.clip(fits @ _features(current[:, piece]), 0, 1)
    return np.ascontiguousarray(current.T.reshape(render.shape), np.float32)


def _unclipped(values: np.ndarray) -> np.ndarray:
    return (values >= _UNCLIPPED[0]) & (values <= _UNCLIPPED[1])


def _features(colours: np.ndarray) -> np.ndarray:
    r, g, b = colours
    return np.array([r * r, r * g, r * b, g * g, g * b, b * b, r, g, b, np.ones_like(r)])
