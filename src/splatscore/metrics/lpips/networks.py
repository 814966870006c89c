"""The two networks that LPIPS was fitted on, and how an image enters them. Every device reads this."""

from dataclasses import dataclass

import numpy as np

from splatscore.model.arrays import Floats
from splatscore.protocol.axes import Protocol


@dataclass(frozen=True)
class Convolution:
    """A convolution followed by a ReLU."""

    index: int
    """Its place in torchvision's `features`, which names its weights."""
    inputs: int
    outputs: int
    size: int = 3
    padding: int = 1
    stride: int = 1


@dataclass(frozen=True)
class Stage:
    """The layers up to one of the five outputs that LPIPS compares."""

    pool: int
    """Side of the max-pool, of stride 2, that opens the stage; 0 for none."""
    convolutions: tuple[Convolution, ...]


@dataclass(frozen=True)
class Network:
    title: str
    stages: tuple[Stage, ...]
    least_side: int


def _vgg_stage(pool: int, first: int, inputs: int, outputs: int, count: int) -> Stage:
    return Stage(pool, tuple(Convolution(first + 2 * k, outputs if k else inputs, outputs) for k in range(count)))


NETWORKS = {
    "vgg": Network(
        "VGG16",
        (
            _vgg_stage(0, 0, 3, 64, 2),
            _vgg_stage(2, 5, 64, 128, 2),
            _vgg_stage(2, 10, 128, 256, 3),
            _vgg_stage(2, 17, 256, 512, 3),
            _vgg_stage(2, 24, 512, 512, 3),
        ),
        least_side=16,
    ),
    "alex": Network(
        "AlexNet",
        (
            Stage(0, (Convolution(0, 3, 64, size=11, padding=2, stride=4),)),
            Stage(3, (Convolution(3, 64, 192, size=5, padding=2),)),
            Stage(3, (Convolution(6, 192, 384),)),
            Stage(0, (Convolution(8, 384, 256),)),
            Stage(0, (Convolution(10, 256, 256),)),
        ),
        least_side=31,
    ),
}


@dataclass(frozen=True, eq=False)
class Weights:
    net: str
    convolutions: dict[int, tuple[Floats, Floats]]
    """Kernel (outputs, inputs, size, size) and bias, by `Convolution.index`."""
    linear: tuple[Floats, ...]
    """The learned weight of each channel of each stage."""


@dataclass(frozen=True)
class LpipsForm:
    """A protocol's LPIPS axes as numbers."""

    gain: Floats
    offset: Floats
    """The network's input is gain · image + offset, for each channel."""
    inner_epsilon: float
    outer_epsilon: float
    """Features are divided by √(inner + ‖f‖²) + outer."""

    @property
    def epsilons(self) -> tuple[np.float32, np.float32]:
        return np.float32(self.inner_epsilon), np.float32(self.outer_epsilon)


def lpips_form(protocol: Protocol) -> LpipsForm:
    shift, scale = np.array([-0.030, -0.088, -0.188]), np.array([0.458, 0.448, 0.450])
    gain, offset = (2, -1) if protocol.lpips_input == "signed" else (1, 0)
    inner, outer = (1e-8, 0.0) if protocol.lpips_epsilon == "inside" else (0.0, 1e-10)
    return LpipsForm((gain / scale).astype(np.float32), ((offset - shift) / scale).astype(np.float32), inner, outer)
