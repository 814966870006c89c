"""Compare images cheaply at a small size, to find out which of them show the same view."""

from collections.abc import Iterable, Sequence

import numpy as np

from splatscore.compute.threads import spread
from splatscore.model.arrays import Floats, as_floats
from splatscore.model.dataset import Picture
from splatscore.protocol.resolution import resize

_SIZE = (32, 32)
_SAMPLED_SIDE = 128
_LEAST_CONTRAST = 1 / 255


class Thumbnails:
    """Reads each image once. With `ignore_exposure`, each thumbnail gets a mean of 0 and a variance of 1."""

    def __init__(self, *, ignore_exposure: bool = False) -> None:
        self._ignores_exposure = ignore_exposure
        self._known: dict[Picture, Floats] = {}

    def read_together(self, pictures: Iterable[Picture]) -> None:
        """Decode these images on all threads, so that the comparisons need not wait for them one by one."""
        spread(self._of, [*dict.fromkeys(pictures)])

    def error(self, pairs: Iterable[tuple[Picture, Picture]]) -> float:
        """Sum the mean squared errors. A transparent image is put on black or white, whichever fits better."""
        return sum(float(np.square(self._of(a) - self._of(b)).mean(axis=(1, 2, 3)).min()) for a, b in pairs)

    def correlation(self, pairs: Sequence[tuple[Picture, Picture]]) -> float:
        """Say how alike the two sides vary from one pair to the next, from -1 to 1. It is 0 if one side does not."""
        sides = [np.stack([self._of(picture) for picture in side], axis=1) for side in zip(*pairs, strict=True)]
        a, b = ((side - side.mean(axis=1, keepdims=True)).reshape(2, -1) for side in sides)
        lengths = np.linalg.norm(a, axis=1) * np.linalg.norm(b, axis=1)
        return float(((a * b).sum(axis=1) / np.maximum(lengths, 1e-9)).max())

    def variance(self, picture: Picture) -> float:
        """Give the mean squared error of a flat image."""
        return float(self._of(picture)[0].var(axis=(0, 1)).mean())

    def _of(self, picture: Picture) -> Floats:
        """Make a (2, H, W, 3) thumbnail, on black and on white."""
        if picture not in self._known:
            image = picture.read()
            step = max(1, min(image.shape[:2]) // _SAMPLED_SIDE)
            pixels = as_floats(image[::step, ::step])
            alpha = pixels[..., 3:] if pixels.shape[2] == 4 else np.ones_like(pixels[..., :1])
            colour, clear = (resize(part, _SIZE, "box") for part in (pixels[..., :3] * alpha, 1 - alpha))
            both = np.stack([colour, colour + clear])
            if self._ignores_exposure:
                both -= both.mean(axis=(1, 2), keepdims=True)
                both /= np.maximum(both.std(axis=(1, 2, 3), keepdims=True), _LEAST_CONTRAST)
            self._known[picture] = both
        return self._known[picture]
