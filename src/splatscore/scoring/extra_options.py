"""The options that ask for region, depth and normal scores."""

import os
from collections.abc import Callable, Collection, Iterable, Mapping
from pathlib import Path
from typing import Any, Literal, TypeAlias, TypedDict, cast, get_args

from splatscore.formats.depth import MapFormat
from splatscore.formats.files import PathLike
from splatscore.formats.maps import MapSource
from splatscore.metrics.depth import Alignment, RenderedDepth
from splatscore.metrics.normals import NormalAxes
from splatscore.model.errors import InputError, unknown_name

DepthKind: TypeAlias = Literal["z", "ray"]


class RegionOptions(TypedDict, total=False):
    regions: str | Iterable[str] | None
    """Derived from the truth: foreground, weak_texture, edges, highlights."""
    masks: Mapping[str, MapSource] | Iterable[PathLike] | PathLike | None
    """Binary masks or soft weights, by the region's name or as `NAME=PATH`."""
    labels: MapSource
    """Label maps or colour maps."""
    label_names: PathLike | Mapping[Any, Any] | None
    components: bool
    """Score `masks` and `labels` on their bounding boxes, as CarPatch does."""


class RenderedDepthOptions(TypedDict, total=False):
    """How depth and normals are taken from a splat model."""

    rendered_depth: RenderedDepth | None
    opacity_threshold: float | None
    """Below it, a pixel has no depth."""
    rendered_normals: Literal["depth", "surfels"] | None


class GeometryOptions(RenderedDepthOptions, total=False):
    depth: bool
    """Score depth and normals. Any of the options below implies it, but `truth_normals` alone scores only normals."""
    truth_depth: MapSource
    predicted_depth: MapSource
    truth_depth_scale: float | None
    """What one step of the stored values is in the dataset's units: 0.001 for millimetres in a scene of metres."""
    predicted_depth_scale: float | None
    truth_depth_kind: DepthKind | None
    predicted_depth_kind: DepthKind | None
    align_depth: Alignment | None
    truth_normals: MapSource
    predicted_normals: MapSource
    truth_normal_axes: NormalAxes | None
    predicted_normal_axes: NormalAxes | None


class ExtraOptions(RegionOptions, GeometryOptions, total=False):
    training_views: int | None
    """How many views the model was trained on, where that is not the dataset's training split."""


_SOURCES = ("labels", "truth_depth", "predicted_depth", "truth_normals", "predicted_normals")
_CHOICES = {
    "rendered_depth": get_args(RenderedDepth),
    "rendered_normals": ("depth", "surfels"),
    "depth_format": get_args(MapFormat),
    "align_depth": get_args(Alignment),
    **dict.fromkeys(("truth_depth_kind", "predicted_depth_kind"), get_args(DepthKind)),
    **dict.fromkeys(("truth_normal_axes", "predicted_normal_axes"), get_args(NormalAxes)),
}
_RANGES = {
    "opacity_threshold": (0, 1),
    "training_views": (1, 1e9),
    **dict.fromkeys(("truth_depth_scale", "predicted_depth_scale", "depth_scale"), (1e-12, 1e12)),
}


def flag(option: str) -> str:
    return "--" + option.replace("_", "-")


def split_options(options: Mapping[str, Any]) -> tuple[ExtraOptions, dict[str, Any]]:
    """The keyword options that are `ExtraOptions`, and the rest."""
    extra = {name: value for name, value in options.items() if name in ExtraOptions.__annotations__}
    return cast(ExtraOptions, extra), {name: value for name, value in options.items() if name not in extra}


def checked(options: Mapping[str, Any]) -> ExtraOptions:
    """Only the options that were given, with `regions` as a list and `masks` as a dict."""
    given = {name: value for name, value in options.items() if value is not None and value is not False}
    for name, value in given.items():
        if name in _CHOICES and value not in _CHOICES[name]:
            raise unknown_name(f"value of {flag(name)}", str(value), _CHOICES[name])
        if name in _RANGES:
            low, high = _RANGES[name]
            whole = name == "training_views"
            if not (isinstance(value, int if whole else int | float) and low <= value <= high):
                raise InputError(
                    f"{flag(name)} is {value!r}. Give a {'whole ' * whole}number from {low:g} to {high:g}."
                )
    if "regions" in given:
        listed = given["regions"].split(",") if isinstance(given["regions"], str) else given["regions"]
        given["regions"] = list(dict.fromkeys(str(name).strip().lower().replace("-", "_") for name in listed if name))
    if "masks" in given:
        given["masks"] = _named_masks(given["masks"])
    return cast(ExtraOptions, given)


def _named_masks(masks: Any) -> dict[str, MapSource]:
    if isinstance(masks, Mapping):
        return {str(name): source for name, source in masks.items()}
    named = {}
    for entry in masks if isinstance(masks, list | tuple) else [masks]:
        if not isinstance(entry, str | os.PathLike):
            raise InputError("Masks in memory need a region's name. Give masks={'glass': arrays}.")
        text = os.fspath(entry)
        name, _, source = text.partition("=")
        if not source or Path(text).exists():
            # A pattern is called after the last folder that is the same for every view.
            fixed = Path(text.partition("{")[0] + "_").parent if "{" in text else Path(text)
            name, source = fixed.resolve().stem, text
        if name in named:
            raise InputError(f"Two masks are called {name!r}. Name each, as in --mask NAME=PATH.")
        named[name] = source
    return named


def anchored(options: Mapping[str, Any], folder: Path) -> ExtraOptions:
    """The options, with every relative path taken from `folder`."""

    def anchor(source: Any) -> Any:
        return str(folder / source) if isinstance(source, str | os.PathLike) else source

    return _with_sources(checked(options), anchor, (*_SOURCES, "label_names"))


def as_recorded(options: ExtraOptions) -> ExtraOptions:
    """As a result keeps them: paths are absolute, and maps that were arrays in memory are null."""
    return _with_sources(
        anchored(options, Path.cwd()), lambda source: source if isinstance(source, str) else None, _SOURCES
    )


def _with_sources(options: Mapping[str, Any], change: Callable[[Any], Any], names: Collection[str]) -> ExtraOptions:
    changed = {name: change(value) if name in names else value for name, value in options.items()}
    if "masks" in changed:
        changed["masks"] = {name: change(source) for name, source in changed["masks"].items()}
    return cast(ExtraOptions, changed)
