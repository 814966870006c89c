"""Opening one prediction under several protocols, some of which may ask for views or sizes that it lacks."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from splatscore.formats.files import PathLike
from splatscore.jobs.auditing.idle import SIZE_AXES, VIEW_AXES
from splatscore.jobs.opening import SceneOptions, open_scene
from splatscore.jobs.predictions import SavedRenders
from splatscore.jobs.scene import Scene
from splatscore.model.errors import InputError
from splatscore.protocol.axes import Protocol
from splatscore.protocol.values import parse_settings

ProtocolName = PathLike | Protocol


@dataclass(frozen=True)
class Subject:
    """What the user asked to have audited."""

    prediction: Any
    truth: Any
    options: SceneOptions

    def open(self, protocol: ProtocolName, **axes: object) -> Scene:
        """The scene, once its first saved render is known to fit. The user's own settings outrank `axes`."""
        options = self.options.copy()
        options["set"] = axes | parse_settings(options.get("set"))
        scene = open_scene(self.prediction, self.truth, protocol, **options)
        if isinstance(scene.prediction, SavedRenders):
            scene.frame(scene.views[0], scene.truth(scene.views[0]))
        return scene


def open_sides(subject: Subject, protocols: Sequence[ProtocolName]) -> list[tuple[Scene, dict[str, str]] | InputError]:
    """For each protocol, its scene and the axes that had to be held at other values, with the reason; or its error."""
    opened: list[Scene | InputError] = []
    for protocol in protocols:
        try:
            opened.append(subject.open(protocol))
        except InputError as error:
            opened.append(error)
    usable = next((scene.protocol for scene in opened if isinstance(scene, Scene)), Protocol())
    return [
        (scene, {}) if isinstance(scene, Scene) else _open_held(subject, protocol, usable, scene)
        for protocol, scene in zip(protocols, opened, strict=True)
    ]


def _open_held(
    subject: Subject, protocol: ProtocolName, usable: Protocol, error: InputError
) -> tuple[Scene, dict[str, str]] | InputError:
    groups = {"split": VIEW_AXES, "resolution": (*SIZE_AXES, "undistort")}
    reasons = {
        "split": "the views that it asks for are not there or have no renders, so the views are held fixed",
        "resolution": "the input does not come at the size that it asks for, so the size is held fixed",
    }
    for held in ["split"], ["resolution"], ["split", "resolution"]:
        try:
            scene = subject.open(protocol, **{axis: getattr(usable, axis) for name in held for axis in groups[name]})
        except InputError:
            continue
        return scene, {name: reasons[name] for name in held}
    return error


def require_sides(subject: Subject, protocols: Sequence[ProtocolName]) -> list[tuple[Scene, dict[str, str]]]:
    sides = open_sides(subject, protocols)
    for side in sides:
        if isinstance(side, InputError):
            raise side
    return [side for side in sides if not isinstance(side, InputError)]


def views_key(scene: Scene) -> tuple[object, ...]:
    """Equal for scenes that score the same picture files."""
    return tuple((view.split, view.name, view.picture.path) for view in scene.views)
