"""The heavy operations behind the image metrics, which a device may take over from the CPU."""

import contextlib
import functools
import os
import threading
import typing
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from splatscore.metrics.lpips.networks import LpipsForm
from splatscore.metrics.pixel_error import PixelError, pixel_error
from splatscore.metrics.ssim import LUMA, SsimForm, structural_similarity
from splatscore.model.arrays import Array, Floats, Image, as_floats

WeightsFile = str | os.PathLike[str] | None


class LpipsNetwork(typing.Protocol):
    def distance_maps(self, truth: Image, renders: Sequence[Image], form: LpipsForm) -> list[Floats]:
        """Give each stage's (renders, h, w) distances from the ground truth."""


class Operations:
    """The CPU's operations. A device overrides them."""

    def working(self, purpose: str) -> contextlib.AbstractContextManager[None]:
        """Enter this context for any arithmetic on images that are on the device."""
        return contextlib.nullcontext()

    def hold(self, image: Image) -> Image:
        """Move the image to the device, so that several operations can share one copy."""
        return image

    def luma(self, image: Image) -> Floats:
        return (as_floats(image[..., :3]) @ np.array(LUMA, np.float32))[..., None]

    def pixel_error(self, render: Image, truth: Image, weights: Floats | None = None) -> PixelError:
        return pixel_error(render, truth, weights)

    def structural_similarity(
        self, render: Image, truth: Image, form: SsimForm, *, keep_map: bool = False, structure_only: bool = False
    ) -> tuple[Array, Floats | None]:
        return structural_similarity(render, truth, form, keep_map=keep_map, structure_only=structure_only)

    def lpips_network(self, net: str, weights: WeightsFile) -> LpipsNetwork:
        from splatscore.metrics.lpips.weights import locate_weights

        with _building:
            return _cpu_network(net, locate_weights(net, weights))


_building = threading.Lock()


@functools.lru_cache(maxsize=2)
def _cpu_network(net: str, file: Path) -> LpipsNetwork:
    from splatscore.metrics.lpips.alexnet import AlexNet
    from splatscore.metrics.lpips.vgg import Vgg
    from splatscore.metrics.lpips.weights import read_weights

    weights = read_weights(net, file)
    return Vgg(weights) if net == "vgg" else AlexNet(weights)
