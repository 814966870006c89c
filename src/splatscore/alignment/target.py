"""One view that the optimiser fits: a camera, a way to render the model, and the ground truth."""

import math
import typing
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from splatscore.alignment.pyramids import INVERSE_DEPTH, WEIGHT, Pyramid, flat_colour, for_kernel, render_pyramid
from splatscore.compute.kernels import kernel
from splatscore.model.arrays import Doubles, Floats
from splatscore.model.camera import Camera
from splatscore.model.frame import Frame
from splatscore.model.similarity import scale_of
from splatscore.protocol.axes import BLACK, Colour, Quantiser

F = np.float32
_MOST_JOINT_PIXELS = 1e6

ColourArrays: typing.TypeAlias = tuple[Floats, Floats, Floats]
"""The colour, the alpha and the background of a render, which are the first arguments of `flat_colour`."""


class Renderer(typing.Protocol):
    def __call__(self, camera: Camera, /, *, geometry: bool) -> Frame:
        """Render colour and alpha. With `geometry`, also render the median depth."""


@dataclass(frozen=True)
class Target:
    camera: Camera
    render: Renderer
    truth: Pyramid
    background: Colour
    """The colour behind the render."""
    quantiser: Quantiser = "none"
    """How the render is converted to 8 bits before it is scored."""

    def colour_arrays(self, frame: Frame) -> ColourArrays:
        assert frame.alpha is not None
        return for_kernel(frame.colour), for_kernel(frame.alpha), np.array(self.background, F)

    def error(self, frame: Frame) -> float:
        """Return the weighted MSE between a render and the ground truth. It is never zero."""
        rounding = F(0 if self.quantiser == "floor" else 0.5)
        error = _mean_squared_error(*self.colour_arrays(frame), self.truth[0], self.quantiser != "none", rounding)
        return max(error, 1e-12)

    def reduced(self) -> "Target":
        """Halve the size until it is at most a megapixel. A fit of several views holds them all in memory."""
        level = max(0, math.ceil(math.log(self.camera.width * self.camera.height / _MOST_JOINT_PIXELS, 4)))
        if level == 0:
            return self
        image, factor, full = self.truth[level], 2**level, self.camera

        def render(camera: Camera, *, geometry: bool) -> Frame:
            # A render at the smaller size would swell the splats, so the full render is made smaller.
            frame = self.render(replace(full, world_to_camera=camera.world_to_camera), geometry=True)
            small = render_pyramid(frame, BLACK)[level]
            depth = np.divide(small[..., WEIGHT], np.maximum(small[..., INVERSE_DEPTH], 1e-30), dtype=F)
            return Frame(colour=small[..., :3], alpha=small[..., WEIGHT], median_depth=depth)

        camera = replace(full, width=image.shape[1], height=image.shape[0])
        camera = replace(camera, fx=full.fx / factor, fy=full.fy / factor, cx=full.cx / factor, cy=full.cy / factor)
        return Target(camera, render, Pyramid(image), self.background)


def move_camera(camera: Camera, similarity: Doubles) -> Camera:
    """Return the camera that sees the world as `camera` sees the world after the similarity."""
    pose = camera.world_to_camera @ similarity
    pose[:3] /= scale_of(similarity)
    return replace(camera, world_to_camera=pose)


def render_colour(targets: Sequence[Target], similarity: Doubles) -> list[Frame]:
    return [target.render(move_camera(target.camera, similarity), geometry=False) for target in targets]


def mean_psnr(targets: Sequence[Target], frames: Sequence[Frame]) -> float:
    errors = [target.error(frame) for target, frame in zip(targets, frames, strict=True)]
    return -10 * sum(map(math.log10, errors)) / len(errors)


@kernel
def _mean_squared_error(
    colour: Floats, alpha: Floats, background: Floats, truth: Floats, quantise: bool, rounding: F
) -> float:
    error, total = 0.0, 1e-30
    for y in range(truth.shape[0]):
        for x in range(truth.shape[1]):
            weight, squared = truth[y, x, WEIGHT], F(0)
            if weight > 0:
                for channel in range(3):
                    value = flat_colour(colour, alpha, background, y, x, channel)
                    if quantise:
                        value = np.floor(value * F(255) + rounding) * F(1 / 255)
                    difference = weight * value - truth[y, x, channel]
                    squared += difference * difference
                error += squared / weight
                total += 3 * weight
    return error / total
