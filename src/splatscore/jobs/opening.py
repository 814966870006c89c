"""Turning what the user pointed at into a `Scene`: a flag outranks a run's record, which outranks the dataset."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypedDict, Unpack

import numpy as np

from splatscore.devices.choose import choose_device
from splatscore.formats.arrays import pictures_in_memory
from splatscore.formats.datasets.detect import read_dataset
from splatscore.formats.files import PathLike, read_text
from splatscore.formats.folders import dataset_of, list_pictures, picture_at, view_name
from splatscore.formats.protocol_file import find_protocol
from splatscore.formats.runs.detect import find_run
from splatscore.formats.splats.detect import is_checkpoint, read_splats
from splatscore.jobs.pairing import pair_renders
from splatscore.jobs.predictions import CalledFunction, DrawnModel, Prediction, SavedRenders
from splatscore.jobs.scene import Scene
from splatscore.model.arrays import as_floats
from splatscore.model.dataset import Dataset, Picture, Run, View
from splatscore.model.errors import InputError, unknown_name
from splatscore.model.result import Finding
from splatscore.model.splats import Splats
from splatscore.protocol.axes import BLACK, WHITE, Colour, Protocol, axes_of
from splatscore.protocol.presets import Preset, preset_named
from splatscore.protocol.resolution import resize
from splatscore.protocol.splits import HOLDOUT_RULE, NAMED_SPLITS, in_capture_order, select_views
from splatscore.protocol.values import Settings, parse_settings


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
    allow_missing: bool
    device: str
    name: str | None


def open_scene(
    prediction: Any, truth: Any = None, protocol: PathLike | Protocol = "standard", **options: Unpack[SceneOptions]
) -> Scene:
    if unknown := options.keys() - SceneOptions.__annotations__.keys():
        raise unknown_name("option", min(unknown), SceneOptions.__annotations__)
    preset, from_file = find_protocol(protocol)
    flags = {
        "split": options.get("split"),
        "downscale": options.get("resolution"),
        "background": options.get("background"),
    }
    chosen = from_file | parse_settings({axis: value for axis, value in flags.items() if value is not None})
    chosen |= parse_settings(options.get("set"))
    device = choose_device(options.get("device", "auto"))

    path = Path(prediction) if isinstance(prediction, str | os.PathLike) else None
    if path and not path.exists():
        raise InputError(f"{path}: no such file or folder. Check the path.")
    run = find_run(path, options.get("iteration")) if path else None
    if run and run.checkpoint and (options.get("use") == "checkpoint" or not run.renders):
        path, truth = run.checkpoint, run.dataset if truth is None else truth
    splats = (
        read_splats(path) if path and is_checkpoint(path) else prediction if isinstance(prediction, Splats) else None
    )
    if splats is not None and not preset.draws_models:
        raise InputError(
            f"{path}: the {preset.name} preset scores saved renders only, as its models need another renderer. "
            "Give its renders folder."
        )
    settled = replace(preset.protocol, **(_recorded_axes(preset, run, splats) | chosen))

    dataset = _open_truth(truth, run, settled)
    split, views = select_views(dataset, settled, _listed_names(settled.split))
    source: Prediction
    missing: list[str] = []
    if splats is not None:
        source = DrawnModel(splats, device, path)
    elif callable(prediction):
        source = CalledFunction(prediction)
    else:
        source = SavedRenders(_find_renders(prediction, path, run, views), path)
        missing = [view.name for view in views if view.name not in source.pictures]
        if missing and (len(missing) == len(views) or not options.get("allow_missing")):
            raise InputError(
                f"{path or 'The prediction'}: no render for {len(missing)} of the {len(views)} views of {dataset} "
                f"(first: {missing[0]}). "
                "Render them, pass --split if these are from another split, or pass --allow-missing."
            )
        views = [view for view in views if view.name in source.pictures]
    findings = list(dataset.findings)
    if missing:
        message = f"{len(missing)} of the truth's views have no render, and the means leave them out."
        findings.append(Finding("missing-views", "warning", message, {"views": missing}))
    return Scene(
        name=options.get("name") or (path.resolve().name if path else "prediction"),
        preset=preset,
        protocol=_settle(settled, views, source),
        dataset=dataset,
        split=split,
        views=in_capture_order(dataset, views),
        prediction=source,
        device=device,
        run=run,
        missing=missing,
        findings=findings,
    )


def _recorded_axes(preset: Preset, run: Run | None, splats: Splats | None) -> dict[str, Any]:
    """What the model's trainer, its run and its file say, as far as the preset leaves those axes to them."""
    recorded: dict[str, Any] = {}
    if (
        splats is not None
        and (trainer := run.trainer if run else splats.trainer)
        and preset.from_run >= {*axes_of("rasteriser")}
    ):
        recorded = {axis: getattr(preset_named(trainer).protocol, axis) for axis in axes_of("rasteriser")}
    recorded |= parse_settings(run.settings if run else None) | parse_settings(
        None if splats is None else splats.drawing
    )
    return {axis: value for axis, value in recorded.items() if axis in preset.from_run}


def _open_truth(truth: Any, run: Run | None, protocol: Protocol) -> Dataset:
    if isinstance(truth, Dataset):
        return truth
    if isinstance(truth, str | os.PathLike):
        return read_dataset(truth, protocol)
    if truth is not None:
        return dataset_of(pictures_in_memory(truth, "truth"), None)
    if run and run.saved_truth:
        return run.saved_truth
    raise InputError("There is no truth to score against. Give a dataset or a folder of pictures after the prediction.")


def _listed_names(split: str) -> list[str] | None:
    if split in NAMED_SPLITS or HOLDOUT_RULE.fullmatch(split):
        return None
    if not Path(split).is_file():
        raise unknown_name("split", split, [*NAMED_SPLITS, "every-8", "fraction-0.9", "a file of view names"])
    return [line.strip() for line in read_text(Path(split)).splitlines() if line.strip()]


def _find_renders(prediction: Any, path: Path | None, run: Run | None, views: Sequence[View]) -> Mapping[str, Picture]:
    if run and run.renders is not None:
        renders = run.renders
    elif path:
        renders = {view_name(path.name): picture_at(path)} if path.is_file() else list_pictures(path)
    else:
        renders = pictures_in_memory(prediction, "prediction")
    if path.is_file() if path else not isinstance(prediction, Mapping):
        # One file, or arrays without names, can only go by position.
        if len(renders) != len(views):
            raise InputError(
                f"The prediction has {len(renders)} images and the truth {len(views)}. Give one for each view."
            )
        return {view.name: picture for view, picture in zip(views, renders.values(), strict=True)}
    return pair_renders(renders, views, path or "The prediction")


def _settle(protocol: Protocol, views: Sequence[View], prediction: Prediction) -> Protocol:
    """Decide the axes that are still "auto"."""
    behind_truth = protocol.truth_background
    if behind_truth == "auto":
        behind_render = protocol.render_background
        behind_truth = _likely_background(views[0], prediction) if isinstance(behind_render, str) else behind_render
    return replace(
        protocol,
        truth_background=behind_truth,
        render_background=behind_truth if protocol.render_background == "auto" else protocol.render_background,
        antialiasing="off" if protocol.antialiasing == "auto" else protocol.antialiasing,
    )


def _likely_background(view: View, prediction: Prediction) -> Colour:
    """Black for photos and white behind transparent truth, unless a flattened render is plainly on black."""
    truth = view.picture.read()
    if truth.shape[2] == 3:
        return BLACK
    if isinstance(prediction, SavedRenders) and (render := prediction.pictures[view.name].read()).shape[2] == 3:
        clear = resize(truth[..., 3:], (render.shape[1], render.shape[0]), "nearest")[..., 0] == 0
        if clear.any() and np.median(as_floats(render[clear])) < 0.1:
            return BLACK
    return WHITE
