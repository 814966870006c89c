"""The kinds of thing that predict a view: a splat model, saved renders, or a caller's function."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from splatscore.devices.base import Device
from splatscore.formats.arrays import image_from
from splatscore.model.arrays import Image, as_floats
from splatscore.model.camera import Camera
from splatscore.model.dataset import Picture, View
from splatscore.model.errors import InputError
from splatscore.model.frame import Frame
from splatscore.model.splats import Splats
from splatscore.protocol.axes import Protocol


@dataclass(frozen=True, eq=False)
class DrawnModel:
    splats: Splats
    device: Device
    path: Path | None = None

    def frame(self, view: View, camera: Camera | None, protocol: Protocol, *, geometry: bool = False) -> Frame:
        return self.device.rasterise(self.splats, _pinhole(view, camera), protocol, geometry=geometry)


@dataclass(frozen=True, eq=False)
class SavedRenders:
    pictures: Mapping[str, Picture]
    """By view name."""
    path: Path | None = None

    def frame(self, view: View, camera: Camera | None, protocol: Protocol, *, geometry: bool = False) -> Frame:
        return frame_of(self.pictures[view.name].read())


@dataclass(frozen=True, eq=False)
class CalledFunction:
    draw: Callable[[Camera], Any]
    path: None = None

    def frame(self, view: View, camera: Camera | None, protocol: Protocol, *, geometry: bool = False) -> Frame:
        return frame_of(image_from(self.draw(_posed(view, camera)), f"The render of view {view.name}"))


Prediction = DrawnModel | SavedRenders | CalledFunction


def frame_of(image: Image) -> Frame:
    """An RGB picture, or an RGBA one with straight alpha."""
    if image.shape[2] == 3:
        return Frame(colour=image)
    alpha = as_floats(image[..., 3])
    if alpha.min() == 1:
        return Frame(colour=np.ascontiguousarray(image[..., :3]))
    return Frame(colour=as_floats(image[..., :3]) * alpha[..., None], alpha=alpha)


def _posed(view: View, camera: Camera | None) -> Camera:
    if camera is None:
        raise InputError(
            f"{view.picture}: this picture has no camera to draw from. Give a dataset with cameras as the truth."
        )
    return camera


def _pinhole(view: View, camera: Camera | None) -> Camera:
    camera = _posed(view, camera)
    if camera.lens:
        raise InputError(
            f"{view.picture}: this photo is distorted ({camera.lens.model}), and the protocol does not undistort it. "
            "Pass --set undistort=crop, or give the undistorted dataset that the model was trained on."
        )
    return camera
