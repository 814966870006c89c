"""What a device does for the jobs. The CPU is the base that others override."""

from splatscore.metrics.operations import Operations
from splatscore.model.camera import Camera
from splatscore.model.frame import Frame
from splatscore.model.splats import Splats
from splatscore.protocol.axes import Protocol


class Device:
    name = "cpu"
    operations = Operations()

    def check_drawing(self) -> None:
        """Raises `UnavailableError` if this machine lacks something that `rasterise` needs."""

    def rasterise(self, splats: Splats, camera: Camera, protocol: Protocol, *, geometry: bool = False) -> Frame:
        """The finished frame, so a timer around this call needs no further synchronisation."""
        from splatscore.rendering.rasteriser import rasterise

        return rasterise(splats, camera, protocol, geometry=geometry)
