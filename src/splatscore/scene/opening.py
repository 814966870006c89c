"""Turning what the user pointed at into a `Scene`: a flag outranks a run's record, which outranks the dataset."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypedDict

from typing_extensions import Unpack

from splatscore.devices.choose import choose_device
from splatscore.formats.arrays import pictures_in_memory
from splatscore.formats.files import PathLike
from splatscore.formats.folders import list_pictures, picture_at, view_name
from splatscore.formats.protocol_file import find_protocol
from splatscore.formats.splats.detect import is_checkpoint, read_splats
from splatscore.model.dataset import Dataset, Picture, View
from splatscore.model.errors import InputError, unknown_name
from splatscore.model.finding import Finding
from splatscore.protocol.axes import Colour, Protocol
from splatscore.protocol.splits import in_capture_order
from splatscore.protocol.values import Settings, parse_settings
from splatscore.scene.drawing import settle_drawing
from splatscore.scene.held_out import choose_views
from splatscore.scene.pairing import pair_in_order, pair_renders
from splatscore.scene.precedence import Wishes
from splatscore.scene.predictions import CalledFunction, Prediction, SavedRenders
from splatscore.scene.recorded import with_record
from splatscore.scene.reference_model import is_model, open_against_model
from splatscore.scene.run_offer import ReadModel, Source
from splatscore.scene.scene import Scene
from splatscore.scene.settling import with_backgrounds, with_lens_of_renders
from splatscore.scene.sources import as_path, find_source

_LARGEST_FACTOR = 64
"""Of `--resolution`. Inria's flag of that name takes a larger number as a width, and its users may mean one."""


class SceneOptions(TypedDict, total=False):
    """The keyword arguments of every function that takes a prediction and its truth."""

    set: Settings | None
    """Axes to change, which outrank the preset and a run's record."""
    split: str | None
    resolution: float | None
    """A factor by which the truth is made smaller."""
    background: str | Colour | None
    iteration: int | None
    use: str | None
    """"renders" or "checkpoint", of a run that has both."""
    transform: Any
    """From the dataset's world to the model's: a 4×4 matrix, a file of one, "gsplat", "nerfstudio" or "none"."""
    cameras: Any
    """Where the truth is another model, the dataset from whose cameras both are drawn. By default, an orbit."""
    allow_missing: bool
    device: str
    name: str | None


def open_scene(
    prediction: Any,
    truth: Any = None,
    protocol: PathLike | Protocol = "standard",
    read_model: ReadModel = read_splats,
    **options: Unpack[SceneOptions],
) -> Scene:
    """A job that opens one model many times passes a `read_model` that remembers it."""
    if unknown := options.keys() - SceneOptions.__annotations__.keys():
        raise unknown_name("option", min(unknown), SceneOptions.__annotations__)
    wishes, path = Wishes(*find_protocol(protocol), flagged_axes(options)), as_path(prediction)
    if is_model(truth):
        choices = options.get("cameras"), options.get("transform"), options.get("iteration"), read_model
        scene = open_against_model(prediction, truth, wishes, choose_device(options.get("device", "auto")), *choices)
    elif options.get("cameras") is not None:
        raise InputError("--cameras is for scoring one model against another. Give the dataset as the truth instead.")
    else:
        source = find_source(prediction, truth, wishes, options.get("iteration"), options.get("use"), read_model)
        scene = _open(prediction, source, wishes, options)
    return replace(scene, name=options.get("name") or (path.resolve().name if path else scene.name))


def inputs_of(scene: Scene) -> list[object]:
    """The places that a scene reads, which a run or a protocol file may have named in the user's stead."""
    return [scene.dataset.path, scene.prediction.path, scene.run and scene.run.path, scene.protocol.split]


def flagged_axes(options: SceneOptions) -> dict[str, Any]:
    """The axes that the user set, by whichever option."""
    factor = options.get("resolution")
    if isinstance(factor, int | float) and not 1 <= factor <= _LARGEST_FACTOR:
        raise InputError(
            f"--resolution cannot be {factor:g}. Give a factor from 1 to {_LARGEST_FACTOR} by which to make the truth "
            "smaller. For a width, pass --set size_cap=WIDTH --set cap_rule=exact-width."
        )
    flags = {
        "split": options.get("split"),
        "downscale": factor,
        "background": options.get("background"),
    }
    flagged = parse_settings({axis: value for axis, value in flags.items() if value is not None})
    if flagged.get("downscale") == 1:
        # Full size was asked for, which a cap would quietly undo.
        flagged["size_cap"] = 0
    return flagged | parse_settings(options.get("set"))


def _open(given: Any, source: Source, wishes: Wishes, options: SceneOptions) -> Scene:
    run, dataset, device = source.run, source.dataset, choose_device(options.get("device", "auto"))
    if dataset.kind not in {"blender", "images"}:
        wishes = replace(wishes, preset=wishes.preset.for_photos())
    protocol = wishes.protocol(run, source.splats)
    if run and source.renders:
        protocol = replace(protocol, split=wishes.axes.get("split", run.split))
        protocol = replace(protocol, crop_half="none") if run.renders_are_halves else protocol
    selection = choose_views(dataset, protocol, wishes, run)
    allow_missing, details = options.get("allow_missing", False), {}
    views = _with_photos(selection.views, dataset) if allow_missing else selection.views
    findings = [*dataset.findings, *(run.findings if run else ()), *source.findings, *selection.findings]
    prediction: Prediction
    if source.splats is not None:
        drawing = settle_drawing(
            source, replace(selection, views=views), protocol, wishes, device, options.get("transform")
        )
        prediction, protocol, details = drawing.model, drawing.protocol, drawing.details
        findings += drawing.findings
    elif options.get("transform") is not None:
        raise InputError("--transform moves the cameras of a splat model, and none is drawn. Pass --use checkpoint.")
    elif callable(given):
        prediction = CalledFunction(given)
    else:
        prediction = SavedRenders(_find_renders(given, source, selection.views), source.path)
        views = _rendered(views, prediction, dataset, allow_missing=allow_missing)
    scored = {view.name for view in views}
    if missing := [view.name for view in selection.views if view.name not in scored]:
        message = f"{len(missing)} of the truth's views have no render or no photo, and the means leave them out."
        findings.append(Finding("missing-views", "warning", message, {"views": missing}))
    protocol = with_backgrounds(protocol, views, prediction)
    # A trainer's preset states its own rule for lenses.
    if isinstance(prediction, SavedRenders) and wishes.preset.protocol == Protocol() and "undistort" not in wishes.axes:
        protocol, found = with_lens_of_renders(protocol, dataset, views, prediction)
        findings += found
    scene = Scene(
        name=run.path.resolve().name if run else "prediction",
        preset=wishes.preset,
        protocol=replace(protocol, antialiasing="off") if protocol.antialiasing == "auto" else protocol,
        dataset=dataset,
        split=selection.split,
        views=in_capture_order(dataset, views),
        prediction=prediction,
        device=device,
        run=run,
        missing=missing,
        findings=findings,
        details=details,
    )
    return with_record(scene, selection)


def _with_photos(views: Sequence[View], dataset: Dataset) -> Sequence[View]:
    """All the views where none has its photo, as reading one then says which are missing."""
    if dataset.kind == "images":
        return views
    return [view for view in views if not view.picture.path or view.picture.path.exists()] or views


def _find_renders(given: Any, source: Source, views: Sequence[View]) -> Mapping[str, Picture]:
    path: Path | None = source.path
    if source.renders:
        return pair_renders(source.renders, views, path)
    if path and path.is_dir():
        return pair_renders(_pictures_in(path), views, path)
    if path:
        render = {view_name(path.name): picture_at(path)}
        return pair_in_order(render, views) if len(views) == 1 else pair_renders(render, views, path)
    renders = pictures_in_memory(given, "prediction")
    if not isinstance(given, Mapping):
        return pair_in_order(renders, views)
    # A trainer's keys are often its photos' file names.
    names = {view.name for view in views}
    named = {key if key in names else view_name(key): render for key, render in renders.items()}
    return pair_renders(named if len(named) == len(renders) else renders, views, "The prediction")


def _pictures_in(folder: Path) -> dict[str, Picture]:
    if pictures := list_pictures(folder):
        return pictures
    model = next((path for path in sorted(folder.iterdir()) if is_checkpoint(path)), None)
    fix = f"To score the model in it, give {model}." if model else "Give a folder of renders, a model or a run."
    raise InputError(f"{folder}: there is no render in it, and it is no trainer's run. {fix}")


def _rendered(views: Sequence[View], renders: SavedRenders, dataset: Dataset, *, allow_missing: bool) -> list[View]:
    found = [view for view in views if view.name in renders.pictures]
    if len(found) == len(views) or (found and allow_missing):
        return found
    first = next(view.name for view in views if view.name not in renders.pictures)
    fix = (
        "Render them, pass --split if these are from another split, or pass --allow-missing."
        if found
        else "Name each render after its view, number them from 00000, or pass --split if these are from another split."
    )
    raise InputError(
        f"{renders.path or 'The prediction'}: no render for {len(views) - len(found)} of the {len(views)} views of "
        f"{dataset} (first: {first}). {fix}"
    )
