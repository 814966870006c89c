"""Open one prediction under several protocols. Some may ask for views or sizes that it does not have."""

import functools
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from splatscore.formats.files import PathLike
from splatscore.formats.splats.detect import read_splats
from splatscore.model.errors import InputError
from splatscore.protocol.axes import Protocol
from splatscore.scene.identify import is_model
from splatscore.scene.irrelevant import SIZE_AXES, VIEW_AXES
from splatscore.scene.opening import SceneOptions, inputs_of, open_scene
from splatscore.scene.resolve import flagged_axes
from splatscore.scene.scene import Scene
from splatscore.scene.source import ReadModel

ProtocolName = PathLike | Protocol
HELD_AXES = {"split": VIEW_AXES, "undistort": ("undistort",), "resolution": SIZE_AXES}
_WHY_HELD = {
    "split": "its views are missing or have no renders, so both protocols score the same views",
    "undistort": "the prediction does not fit its rule for lenses, so both protocols use the same rule",
    "resolution": "the input does not come at the size that it asks for, so both protocols use the same size",
}


@dataclass(frozen=True)
class Subject:
    """The prediction and the ground truth to audit, with the user's options."""

    prediction: Any
    truth: Any
    options: SceneOptions
    protect: Callable[..., None] = lambda *_: None
    """It is called with the paths that are read, so that the answer is never saved over one of them."""

    @functools.cached_property
    def read_model(self) -> ReadModel:
        """Every scene of the subject shares one copy of its model."""
        return functools.cache(read_splats)

    @functools.cached_property
    def truth_is_model(self) -> bool:
        """Whether the ground truth is a model. Its renders then fit only the protocol that opened the scene."""
        return is_model(self.truth)

    def open(self, protocol: ProtocolName, **axes: object) -> Scene:
        """Open the scene, and check that its first view can be scored. The user's own settings override `axes`."""
        options = self.options.copy()
        options["set"] = axes | flagged_axes(options)
        scene = open_scene(self.prediction, self.truth, protocol, self.read_model, **options)
        self.protect(protocol, *inputs_of(scene))
        view = scene.views[0]
        if scene.prediction.saved or (scene.prediction.model and view.camera and view.camera.lens):
            scene.frame(view, scene.truth(view))
        return scene


def open_sides(subject: Subject, protocols: Sequence[ProtocolName]) -> list[tuple[Scene, dict[str, str]] | InputError]:
    """Give each protocol's scene and the reasons for any axes that had to keep other values, or give its error."""
    opened: list[Scene | InputError] = []
    for protocol in protocols:
        try:
            opened.append(subject.open(protocol))
        except InputError as error:
            opened.append(error)
    usable = next((scene.protocol for scene in opened if isinstance(scene, Scene)), Protocol())
    sides = [
        (scene, {}) if isinstance(scene, Scene) else _open_held(subject, protocol, usable, scene)
        for protocol, scene in zip(protocols, opened, strict=True)
    ]
    if len({side[0].prediction.uses_cameras for side in sides if isinstance(side, tuple)}) > 1:
        # A run's saved renders serve only some of the protocols, and all must be given the same prediction.
        subject.options["use"] = "checkpoint"
        return open_sides(subject, protocols)
    return sides


def _open_held(
    subject: Subject, protocol: ProtocolName, usable: Protocol, error: InputError
) -> tuple[Scene, dict[str, str]] | InputError:
    for held in (names for count in (1, 2, 3) for names in itertools.combinations(HELD_AXES, count)):
        try:
            scene = subject.open(protocol, **{axis: getattr(usable, axis) for name in held for axis in HELD_AXES[name]})
        except InputError:
            continue
        return scene, {name: _WHY_HELD[name] for name in held}
    return error


def require_sides(subject: Subject, protocols: Sequence[ProtocolName]) -> list[tuple[Scene, dict[str, str]]]:
    sides = open_sides(subject, protocols)
    for side in sides:
        if isinstance(side, InputError):
            raise side
    return [side for side in sides if not isinstance(side, InputError)]


def pairing_of(scene: Scene) -> dict[tuple[str | None, str], object]:
    """Give each view's saved render. Numbered renders follow the order in which a protocol counts the views."""
    saved = scene.prediction.saved
    renders = {name: picture.path or position for position, (name, picture) in enumerate(saved.items())}
    return {(view.split, view.name): renders.get(view.name) for view in scene.views}


def views_key(scene: Scene) -> tuple[object, ...]:
    """Give a key that is equal for scenes with the same images, and the same renders or the same world frame."""
    transform = scene.prediction.model.transform if scene.prediction.model else None
    world = None if transform is None else transform.tobytes()
    return world, *zip(pairing_of(scene).items(), (view.picture.path for view in scene.views), strict=True)
