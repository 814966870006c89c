"""What a device does for the jobs. The CPU is the base that others override."""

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
    name = "cpu"
    operations = Operations()

    def keeps(self, image: Any) -> bool:
        """Whether a caller's image can be worked on here as it is."""
        return False

    def handling(self, *images: Any) -> contextlib.AbstractContextManager[None]:
        """Surrounds a protocol's steps. Those on host arrays alone leave the device to other threads."""
        return (
            self.operations.working("preparing pictures") if any(map(is_tensor, images)) else contextlib.nullcontext()
        )

    def take(self, image: Any, source: str) -> Image:
        """A caller's image, checked, and resident if it is a tensor of this device."""
        if not self.keeps(image):
            return image_from(image, source)
        with self.handling(image):
            return resident_image(image, source)

    def read(self, picture: Picture) -> Image:
        return self.take(picture.tensor, picture.source) if isinstance(picture, TensorPicture) else picture.read()

    def check_drawing(self) -> None:
        """Raises `UnavailableError` if this machine lacks something that `rasterise` needs."""

    def rasterise(self, splats: Splats, camera: Camera, protocol: Protocol, *, geometry: bool = False) -> Frame:
        """The finished frame, so a timer around this call needs no further synchronisation."""
        from splatscore.rendering.rasteriser import rasterise

        return rasterise(splats, camera, protocol, geometry=geometry)

    def resident_frame(self, splats: Splats, camera: Camera, protocol: Protocol) -> Frame:
        """As `rasterise`, left where it was drawn."""
        return self.rasterise(splats, camera, protocol)


HOST = Device()
