"""The heavy operations behind the image metrics, which a device may take over from the CPU."""

import functools
import os
import threading
import typing
from collections.abc import Sequence
from pathlib import Path

from splatscore.metrics import pixel_error, ssim
from splatscore.metrics.lpips.networks import LpipsForm
from splatscore.model.arrays import Floats, Image

WeightsFile = str | os.PathLike[str] | None


class LpipsNetwork(typing.Protocol):
    def distance_maps(self, truth: Image, renders: Sequence[Image], form: LpipsForm) -> list[Floats]:
        """For each stage, (renders, h, w) distances from the truth."""


class Operations:
    """As the CPU does them."""

    pixel_error = staticmethod(pixel_error.pixel_error)
    structural_similarity = staticmethod(ssim.structural_similarity)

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
