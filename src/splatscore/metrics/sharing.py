"""Score one pair in several ways, without repeating the work that the ways have in common."""

from dataclasses import replace

import numpy as np

from splatscore.metrics.operations import LpipsNetwork, Operations, WeightsFile
from splatscore.metrics.pixel_error import PixelError
from splatscore.metrics.ssim import SsimForm
from splatscore.model.arrays import Array, Floats, Image


class SharingOperations(Operations):
    """Caches work for one pair. All forms of PSNR share the errors, and all SSIM borders share the interior."""

    def __init__(self, base: Operations, *, share_interior: bool = True) -> None:
        self.base, self.share_interior = base, share_interior
        self.error: PixelError | None = None
        self.interiors: dict[tuple[object, ...], Array] = {}

    def lpips_network(self, net: str, weights: WeightsFile) -> LpipsNetwork:
        return self.base.lpips_network(net, weights)

    def pixel_error(self, render: Image, truth: Image, weights: Floats | None = None) -> PixelError:
        self.error = self.error or self.base.pixel_error(render, truth, weights)
        return self.error

    def structural_similarity(
        self, render: Image, truth: Image, form: SsimForm, *, keep_map: bool = False, structure_only: bool = False
    ) -> tuple[Array, Floats | None]:
        """Compute SSIM. With a padded border, each channel of the result holds the mean of all channels."""
        (height, width), reach = truth.shape[:2], len(form.window) // 2
        if keep_map or structure_only or not self.share_interior or min(height, width) < 40 * reach:
            return self.base.structural_similarity(
                render, truth, form, keep_map=keep_map, structure_only=structure_only
            )
        key = truth.shape, form.window.tobytes(), form.c1, form.c2, form.clip_variance, form.clamp
        if key not in self.interiors:
            valid = replace(form, border="valid", margin=reach)
            self.interiors[key] = self.base.structural_similarity(render, truth, valid)[0]
        if form.margin:
            return self.interiors[key], None
        total = self.interiors[key].mean() * (height - 2 * reach) * (width - 2 * reach)
        for turned in False, True:
            # Opposite edges one above the other: no window that counts reaches across the seam between them.
            sides = (image.swapaxes(0, 1) if turned else image for image in (render, truth))
            edges = [np.concatenate([side[: 2 * reach], side[-2 * reach :]]) for side in sides]
            rim = self.base.structural_similarity(edges[0], edges[1], form, keep_map=True)[1]
            assert rim is not None
            rim = rim[:, reach:-reach] if turned else rim
            total += rim[:reach].sum(dtype=np.float64) + rim[-reach:].sum(dtype=np.float64)
        return np.full(truth.shape[2], total / (height * width)), None
