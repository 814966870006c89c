"""Compile the kernels of the default metrics on tiny images, with no weights file. See `compute.ahead`."""

import numpy as np

from splatscore.metrics.lpips.networks import Convolution, Stage, Weights, lpips_form
from splatscore.metrics.lpips.vgg import Vgg
from splatscore.metrics.pixel_error import pixel_error
from splatscore.metrics.ssim import ssim_form, structural_similarity
from splatscore.protocol.axes import Protocol

_CHANNELS = 64
_STAGES = (
    Stage(0, (Convolution(0, 3, _CHANNELS), Convolution(2, _CHANNELS, _CHANNELS))),
    Stage(2, (Convolution(5, _CHANNELS, _CHANNELS),)),
)
"""The smallest network that uses every kernel of VGG."""


def compile_kernels() -> None:
    """LPIPS goes first, because an evaluation needs it last, and compiles the others itself in the meantime."""
    image, protocol, ones = np.zeros((32, 32, 3), np.uint8), Protocol(), np.ones(_CHANNELS, np.float32)
    layers = [layer for stage in _STAGES for layer in stage.convolutions]
    convolutions = {layer.index: (np.ones((layer.outputs, layer.inputs, 3, 3), np.float32), ones) for layer in layers}
    Vgg(Weights("vgg", convolutions, (ones, ones)), _STAGES).distance_maps(image, [image], lpips_form(protocol))
    structural_similarity(image, image, ssim_form(protocol, image.shape[:2], 1.0))
    pixel_error(image, image)
