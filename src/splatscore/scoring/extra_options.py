"""The options that ask for region, depth and normal scores."""

import os
from collections.abc import Callable, Collection, Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, TypeAlias, TypedDict, cast

from splatscore.formats.files import PathLike
from splatscore.metrics.depth import Alignment, RenderedDepth
from splatscore.model.errors import InputError
from splatscore.model.option import Option, parameters_of

DepthKind: TypeAlias = Literal["z", "ray"]
MapSource: TypeAlias = Any
"""A folder of files named after the views, a pattern with {name}, {number} or {split}, or arrays in memory."""

_REGIONS, _DEPTH = "regions", "depth and normals"
_PATH = "PATH is a folder of files named after the views, or a pattern with {name}, {number} or {split}."


class RegionOptions(TypedDict, total=False):
    regions: Annotated[
        str | Iterable[str] | None,
        Option(
            "Also score regions that are derived from the ground truth: foreground, weak_texture, edges, highlights.",
            "LIST",
            group=_REGIONS,
        ),
    ]
    masks: Annotated[
        Mapping[str, MapSource] | Iterable[PathLike] | PathLike | None,
        Option(
            f"Also score a region that binary masks or soft weights mark. {_PATH}",
            "NAME=PATH",
            flags=("--mask",),
            repeat=True,
            group=_REGIONS,
        ),
    ]
    labels: Annotated[MapSource, Option("Also score each part of these label or colour maps.", "PATH", group=_REGIONS)]
    label_names: Annotated[
        PathLike | Mapping[Any, Any] | None,
        Option("A JSON, TOML or CSV file that names the ids or colours of the labels.", "FILE", group=_REGIONS),
    ]
    components: Annotated[
        bool, Option("Score masks and labels on their bounding boxes, as CarPatch does.", group=_REGIONS)
    ]


class RenderedDepthOptions(TypedDict, total=False):
    """How depth and normals are taken from a splat model."""

    rendered_depth: Annotated[
        RenderedDepth | None, Option("The form of a splat model's depth. Default: expected.", group=_DEPTH)
    ]
    opacity_threshold: Annotated[
        float | None,
        Option("A rendered pixel with less opacity has no depth. Default: 0.5.", "T", within=(0, 1), group=_DEPTH),
    ]
    rendered_normals: Annotated[
        Literal["depth", "surfels"] | None,
        Option("Take a model's normals from its rendered depth (the default), or from its surfels.", group=_DEPTH),
    ]


DepthScale: TypeAlias = Annotated[
    float | None,
    Option(
        "One stored step of depth in the dataset's units, such as 0.001 for millimetres in a scene of metres.",
        "STEP",
        within=(1e-12, 1e12),
        group=_DEPTH,
    ),
]
_DepthKind: TypeAlias = Annotated[
    DepthKind | None, Option("Whether the maps hold z-depth (the default) or the length of the ray.", group=_DEPTH)
]
_Normals: TypeAlias = Annotated[
    MapSource, Option("Normal maps. By default, normals are computed from the depth.", "PATH", group=_DEPTH)
]
_NormalAxes: TypeAlias = Annotated[
    Literal["opencv", "opengl", "world"] | None, Option("The axes of the normal maps.", group=_DEPTH)
]


class DepthAndNormalOptions(RenderedDepthOptions, total=False):
    depth: Annotated[
        bool,
        Option(
            "Score depth and normals, against the dataset's own depth if none is given. The other depth options "
            "imply this, but ground-truth normals alone give only normal scores.",
            group=_DEPTH,
        ),
    ]
    truth_depth: Annotated[MapSource, Option("Ground-truth depth: PNG, EXR, TIFF, NPY or PFM.", "PATH", group=_DEPTH)]
    predicted_depth: Annotated[MapSource, Option("Predicted depth, in the same formats.", "PATH", group=_DEPTH)]
    truth_depth_scale: DepthScale
    predicted_depth_scale: DepthScale
    truth_depth_kind: _DepthKind
    predicted_depth_kind: _DepthKind
    align_depth: Annotated[
        Alignment | None, Option("Fit each view's depth to the ground truth. Default: none.", group=_DEPTH)
    ]
    truth_normals: _Normals
    predicted_normals: _Normals
    truth_normal_axes: _NormalAxes
    predicted_normal_axes: _NormalAxes


class ExtraOptions(RegionOptions, DepthAndNormalOptions, total=False):
    training_views: Annotated[
        int | None,
        Option(
            "How many views the model was trained on. Default: the size of the dataset's training split.",
            "N",
            within=(1, 1e9),
            group=_REGIONS,
        ),
    ]


_SOURCES = ("labels", "truth_depth", "predicted_depth", "truth_normals", "predicted_normals")


def split_options(options: Mapping[str, Any]) -> tuple[ExtraOptions, dict[str, Any]]:
    """Separate the keyword options that are `ExtraOptions` from the rest."""
    extra = {name: value for name, value in options.items() if name in ExtraOptions.__annotations__}
    return cast(ExtraOptions, extra), {name: value for name, value in options.items() if name not in extra}


def checked(options: Mapping[str, Any]) -> ExtraOptions:
    """Check the options, and keep those that were given, with `regions` as a list and `masks` as a dict."""
    given = {name: value for name, value in options.items() if value is not None and value is not False}
    for name, parameter in parameters_of(ExtraOptions).items():
        parameter.check(given.get(name))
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
    """Make every relative path in the options start at `folder`."""

    def anchor(source: Any) -> Any:
        return str(folder / source) if isinstance(source, str | os.PathLike) else source

    return _with_sources(checked(options), anchor, (*_SOURCES, "label_names"))


def as_recorded(options: ExtraOptions) -> ExtraOptions:
    """Give the options as a result stores them: paths are absolute, and maps that were arrays in memory are null."""
    return _with_sources(
        anchored(options, Path.cwd()), lambda source: source if isinstance(source, str) else None, _SOURCES
    )


def _with_sources(options: Mapping[str, Any], change: Callable[[Any], Any], names: Collection[str]) -> ExtraOptions:
    changed = {name: change(value) if name in names else value for name, value in options.items()}
    if "masks" in changed:
        changed["masks"] = {name: change(source) for name, source in changed["masks"].items()}
    return cast(ExtraOptions, changed)
