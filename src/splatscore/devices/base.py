"""The interface of a device. The base class is the CPU, and the GPUs override it."""

import contextlib
from typing import Any

from splatscore.formats.arrays import TensorPicture, image_from, resident_image
from splatscore.metrics.operations import Operations
from splatscore.model.arrays import Image, is_tensor
from splatscore.model.camera import Camera
from splatscore.model.dataset import Picture
from splatscore.model.frame import Frame
from splatscore.model.splats import Splats
from splatscore.protocol.axes import Protocol


class Device:
    operations = Operations()
    least_views_at_once = 1

    def __init__(self, name: str = "cpu") -> None:
        self.name = name

    def keeps(self, image: Any) -> bool:
        """Whether a caller's image is a tensor that can stay on this device."""
        return False

    def handling(self, *images: Any) -> contextlib.AbstractContextManager[None]:
        """Enter this context to prepare the images. If none is a tensor, other threads can still use the device."""
        return self.operations.working("preparing images") if any(map(is_tensor, images)) else contextlib.nullcontext()

    def take(self, image: Any, source: str) -> Image:
        """Check a caller's image. It becomes a NumPy array unless it is a tensor of this device."""
        if not self.keeps(image):
            return image_from(image, source)
        with self.handling(image):
            return resident_image(image, source)

    def read(self, picture: Picture) -> Image:
        return self.take(picture.tensor, picture.source) if isinstance(picture, TensorPicture) else picture.read()

    def check_renderer(self) -> None:
        """Raises `UnavailableError` if this machine lacks something that `rasterise` needs."""

    def rasterise(self, splats: Splats, camera: Camera, protocol: Protocol, *, geometry: bool = False) -> Frame:
        """Render a frame and wait for it, so a timer around this call needs no further synchronisation."""
        from splatscore.rendering.rasteriser import rasterise

        return rasterise(splats, camera, protocol, geometry=geometry)

    def resident_frame(self, splats: Splats, camera: Camera, protocol: Protocol) -> Frame:
        """As `rasterise`, but the frame may stay on the device."""
        return self.rasterise(splats, camera, protocol)


HOST = Device()
