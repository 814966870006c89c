"""The kinds of thing that predict a view: a splat model, saved renders, or a caller's function."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from splatscore.devices.base import HOST, Device
from splatscore.formats.arrays import await_pending_work
from splatscore.formats.runs.frames import scale_of
from splatscore.model.arrays import Doubles, Image, as_floats, contiguous
from splatscore.model.camera import PANORAMA, Camera
from splatscore.model.dataset import Picture, View
from splatscore.model.errors import InputError
from splatscore.model.frame import Frame
from splatscore.model.splats import Splats
from splatscore.protocol.axes import BLACK, Protocol


@dataclass(frozen=True, eq=False)
class DrawnModel:
    splats: Splats
    device: Device
    path: Path | None = None
    transform: Doubles | None = None
    """(4, 4) from the dataset's world to the model's, where they differ."""
    exposures: Mapping[str, Doubles] = field(default_factory=dict)

    def in_model_frame(self, camera: Camera) -> Camera:
        """Moving the splats instead would also mean turning their colours and scaling the near plane."""
        if self.transform is None:
            return camera
        pose = camera.world_to_camera @ np.linalg.inv(self.transform)
        pose[:3] *= scale_of(self.transform)
        return replace(camera, world_to_camera=pose)

    def frame(
        self, view: View, camera: Camera | None, protocol: Protocol, *, geometry: bool = False, on: Device = HOST
    ) -> Frame:
        """`camera` is in the dataset's world, and depths come back in its units. The frame may be resident `on`."""
        moved = self.in_model_frame(_pinhole(view, camera))
        if on is self.device and not geometry and view.name not in self.exposures:
            return on.resident_frame(self.splats, moved, protocol)
        frame = self.device.rasterise(self.splats, moved, protocol, geometry=geometry)
        if self.transform is not None:
            frame = _with_depths_divided(frame, scale_of(self.transform))
        return _exposed(frame, self.exposures[view.name], protocol) if view.name in self.exposures else frame


@dataclass(frozen=True, eq=False)
class SavedRenders:
    pictures: Mapping[str, Picture]
    """By view name."""
    path: Path | None = None

    def frame(
        self, view: View, camera: Camera | None, protocol: Protocol, *, geometry: bool = False, on: Device = HOST
    ) -> Frame:
        return _frame_on(on, on.read(self.pictures[view.name]))


@dataclass(frozen=True, eq=False)
class CalledFunction:
    draw: Callable[[Camera], Any]
    path: None = None

    def frame(
        self, view: View, camera: Camera | None, protocol: Protocol, *, geometry: bool = False, on: Device = HOST
    ) -> Frame:
        image = self.draw(_posed(view, camera))
        await_pending_work([image])
        return _frame_on(on, on.take(image, f"The render of view {view.name}"))


Prediction = DrawnModel | SavedRenders | CalledFunction


def frame_of(image: Image) -> Frame:
    """An RGB picture, or an RGBA one with straight alpha."""
    if image.shape[2] == 3:
        return Frame(colour=image)
    alpha = as_floats(image[..., 3])
    if alpha.min() == 1:
        return Frame(colour=contiguous(image[..., :3]))
    return Frame(colour=as_floats(image[..., :3]) * alpha[..., None], alpha=alpha)


def _frame_on(device: Device, image: Image) -> Frame:
    with device.handling(image):
        return frame_of(image)


def _with_depths_divided(frame: Frame, scale: float) -> Frame:
    powers = {"depth_sum": -1, "median_depth": -1, "inverse_depth": 1}
    maps = {name: getattr(frame, name) for name in powers}
    return replace(frame, **{name: depth * scale ** powers[name] for name, depth in maps.items() if depth is not None})


def _exposed(frame: Frame, exposure: Doubles, protocol: Protocol) -> Frame:
    """Inria's exposure acts on the picture with its background, which a later step will add again."""
    assert frame.alpha is not None
    background = BLACK if isinstance(protocol.render_background, str) else protocol.render_background
    behind = (1 - frame.alpha)[..., None] * np.array(background, np.float32)
    matrix = exposure.astype(np.float32)
    return replace(frame, colour=(frame.colour + behind) @ matrix[:, :3] + matrix[:, 3] - behind)


def _posed(view: View, camera: Camera | None) -> Camera:
    if camera is None:
        raise InputError(
            f"{view.picture}: this picture has no camera to draw from. Give a dataset with cameras as the truth."
        )
    return camera


def _pinhole(view: View, camera: Camera | None) -> Camera:
    camera = _posed(view, camera)
    if camera.lens and camera.lens.model == PANORAMA:
        raise InputError(
            f"{view.picture}: this is a panorama, which splatscore cannot draw. Score saved renders of it."
        )
    if camera.lens:
        raise InputError(
            f"{view.picture}: this photo is distorted ({camera.lens.model}), and the protocol does not undistort it. "
            "Pass --set undistort=crop, or give the undistorted dataset that the model was trained on."
        )
    return camera
