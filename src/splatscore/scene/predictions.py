"""The one interface for anything that predicts a view: a splat model, saved renders, or a caller's function."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from splatscore.devices.base import HOST, Device
from splatscore.formats.arrays import await_pending_work, check_uint16_scale
from splatscore.model.arrays import Doubles, Floats, Image, as_floats, contiguous, to_numpy
from splatscore.model.camera import PANORAMA, Camera
from splatscore.model.dataset import Picture, View
from splatscore.model.errors import InputError
from splatscore.model.frame import Frame
from splatscore.model.similarity import scale_of
from splatscore.model.splats import Splats
from splatscore.protocol.axes import BLACK, Protocol

_IMAGE_KEYS = ("image", "render", "rgb", "color", "colour")


class Prediction:
    """Gives the render of a view. Callers ask its properties, and never test its type."""

    path: Path | None
    uses_cameras = True
    """It renders from the view's camera when asked. Saved renders do not."""
    is_thread_safe = True
    """Several views may be asked for at the same time."""

    @property
    def model(self) -> "SplatModel | None":
        """The splat model, if splatscore itself renders the views."""
        return None

    @property
    def saved(self) -> Mapping[str, Picture]:
        """The saved renders by view name. It is empty for a model or a function."""
        return {}

    def frame(
        self, view: View, camera: Camera | None, protocol: Protocol, *, geometry: bool = False, on: Device = HOST
    ) -> Frame:
        """Render or read one view.

        `camera` is in the dataset's world, and depths are in its units. The pixels may stay on the device `on`.
        """
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class SplatModel(Prediction):
    splats: Splats
    device: Device
    path: Path | None = None
    transform: Doubles | None = None
    """(4, 4) from the dataset's world to the model's, where they differ."""
    exposures: Mapping[str, Doubles] = field(default_factory=dict)

    @property
    def model(self) -> "SplatModel":
        return self

    @property
    def matrix(self) -> Doubles:
        """The transform, or the identity if there is none."""
        return np.eye(4) if self.transform is None else self.transform

    def in_model_frame(self, camera: Camera) -> Camera:
        """Move a camera into the model's world. Moving the splats would also need their colours to be rotated."""
        if self.transform is None:
            return camera
        pose = camera.world_to_camera @ np.linalg.inv(self.transform)
        pose[:3] *= scale_of(self.transform)
        return replace(camera, world_to_camera=pose)

    def frame(
        self, view: View, camera: Camera | None, protocol: Protocol, *, geometry: bool = False, on: Device = HOST
    ) -> Frame:
        moved = self.in_model_frame(_require_pinhole(view, camera))
        if on is self.device and not geometry and view.name not in self.exposures:
            return on.resident_frame(self.splats, moved, protocol)
        frame = self.device.rasterise(self.splats, moved, protocol, geometry=geometry)
        if self.transform is not None:
            frame = _with_depths_divided(frame, scale_of(self.transform))
        return _apply_exposure(frame, self.exposures[view.name], protocol) if view.name in self.exposures else frame


@dataclass(frozen=True, eq=False)
class SavedRenders(Prediction):
    pictures: Mapping[str, Picture]
    """By view name."""
    path: Path | None = None
    uses_cameras = False

    @property
    def saved(self) -> Mapping[str, Picture]:
        return self.pictures

    def frame(
        self, view: View, camera: Camera | None, protocol: Protocol, *, geometry: bool = False, on: Device = HOST
    ) -> Frame:
        return _frame_on(on, on.read(self.pictures[view.name]))


@dataclass(frozen=True, eq=False)
class RenderFunction(Prediction):
    """A caller's function from a camera to an image, or to an image and its depth.

    It also gets the view's `name` and `time` if it has parameters with those names.
    """

    function: Callable[..., Any]
    path: Path | None = None
    is_thread_safe = False

    @cached_property
    def _view_parameters(self) -> dict[str, inspect.Parameter]:
        # A PyTorch module takes any arguments, and passes them on to `forward`.
        function = getattr(self.function, "forward", self.function)
        try:
            after_camera = list(inspect.signature(function).parameters.values())[1:]
        except ValueError:  # Compiled functions may have no signature.
            return {}
        return {parameter.name: parameter for parameter in after_camera if parameter.name in {"name", "time"}}

    def frame(
        self, view: View, camera: Camera | None, protocol: Protocol, *, geometry: bool = False, on: Device = HOST
    ) -> Frame:
        arguments = {key: value for key in self._view_parameters if (value := getattr(view, key)) is not None}
        for key, parameter in self._view_parameters.items():
            if key not in arguments and parameter.default is parameter.empty:
                raise InputError(
                    f"The render function asks for `{key}`, but the dataset gives none for view {view.name}. "
                    "Give that parameter a default value, or use `name` to look the value up."
                )
        image, depth = _image_and_depth(self.function(_require_camera(view, camera), **arguments))
        await_pending_work([image, depth])
        source = f"The render of view {view.name}"
        check_uint16_scale([image], source)
        frame = _frame_on(on, on.take(image, source))
        return replace(frame, depth=_depth_map(depth, frame, view)) if geometry else frame


def _image_and_depth(returned: Any) -> tuple[Any, Any]:
    """Take apart what a render function returned: an image, a pair (image, depth), or a dict."""
    if isinstance(returned, Mapping):
        if (key := next((key for key in _IMAGE_KEYS if key in returned), None)) is None:
            raise InputError(f"The render function returned a dict with no image. Put it under {_IMAGE_KEYS[0]!r}.")
        return returned[key], returned.get("depth")
    if isinstance(returned, tuple) and len(returned) != 2:
        raise InputError(f"The render function returned {len(returned)} values. Return an image, or (image, depth).")
    return returned if isinstance(returned, tuple) else (returned, None)


def _depth_map(depth: Any, frame: Frame, view: View) -> Floats:
    if depth is None:
        raise InputError(
            f"The render function returned no depth for view {view.name}. Return (image, depth), with z-depth in the "
            "dataset's units, or give depth files with --predicted-depth."
        )
    values, (height, width) = np.asarray(to_numpy(depth), np.float32), frame.colour.shape[:2]
    if values.squeeze().shape != np.empty((height, width), bool).squeeze().shape:
        raise InputError(
            f"The depth of view {view.name} has shape {values.shape}, and its render is {width}×{height}. "
            f"Return a depth of shape ({height}, {width})."
        )
    return np.where(np.isfinite(values) & (values > 0), values, 0).astype(np.float32).reshape(height, width)


def frame_of(image: Image) -> Frame:
    """Make a frame from an RGB image, or from an RGBA image with straight alpha."""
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


def _apply_exposure(frame: Frame, exposure: Doubles, protocol: Protocol) -> Frame:
    """Apply a learned exposure. Inria applies it after adding the background, which a later step adds again."""
    assert frame.alpha is not None
    background = BLACK if isinstance(protocol.render_background, str) else protocol.render_background
    behind = (1 - frame.alpha)[..., None] * np.array(background, np.float32)
    matrix = exposure.astype(np.float32)
    return replace(frame, colour=(frame.colour + behind) @ matrix[:, :3] + matrix[:, 3] - behind)


def _require_camera(view: View, camera: Camera | None) -> Camera:
    if camera is None:
        raise InputError(
            f"{view.picture}: this image has no camera to render from. Give a dataset with cameras as the ground truth."
        )
    return camera


def _require_pinhole(view: View, camera: Camera | None) -> Camera:
    camera = _require_camera(view, camera)
    if camera.lens and camera.lens.model == PANORAMA:
        raise InputError(
            f"{view.picture}: this is a panorama, which splatscore cannot render. Score saved renders of it."
        )
    if camera.lens:
        raise InputError(
            f"{view.picture}: this photo is distorted ({camera.lens.model}), and the protocol does not undistort it. "
            "Pass --set undistort=crop, or give the undistorted dataset that the model was trained on."
        )
    return camera
