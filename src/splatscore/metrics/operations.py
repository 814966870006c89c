"""The heavy operations behind the image metrics, which a device may take over from the CPU."""

import functools
import os
import threading
import typing
from collections.abc import Sequence
from pathlib import Path

from splatscore.metrics.lpips.networks import LpipsForm
from splatscore.metrics.pixel_error import PixelError, pixel_error
from splatscore.metrics.ssim import SsimForm, structural_similarity
from splatscore.model.arrays import Array, Floats, Image

WeightsFile = str | os.PathLike[str] | None


class LpipsNetwork(typing.Protocol):
    def distance_maps(self, truth: Image, renders: Sequence[Image], form: LpipsForm) -> list[Floats]:
        """For each stage, (renders, h, w) distances from the truth."""


class Operations:
    """As the CPU does them."""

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
