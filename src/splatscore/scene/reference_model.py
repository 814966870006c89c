"""One model as the truth for another, which measures what compression lost."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from splatscore.devices.base import Device
from splatscore.formats.images import image_size
from splatscore.formats.runs.detect import find_run, run_of_checkpoint
from splatscore.formats.runs.frames import HALF_TURNS
from splatscore.formats.splats.detect import checkpoint_files, is_checkpoint
from splatscore.model.arrays import Array, Image
from splatscore.model.camera import Camera
from splatscore.model.dataset import Dataset, Picture, Run, View
from splatscore.model.errors import InputError
from splatscore.model.finding import Finding
from splatscore.model.splats import Splats
from splatscore.protocol.axes import BLACK, Protocol
from splatscore.protocol.pair import finish_render
from splatscore.protocol.resolution import scale_camera
from splatscore.protocol.splits import in_capture_order
from splatscore.protocol.truth import scored_size
from splatscore.protocol.values import parse_settings
from splatscore.scene.drawing import model_findings, settle_drawing
from splatscore.scene.held_out import choose_views
from splatscore.scene.orbit import orbit
from splatscore.scene.precedence import Wishes
from splatscore.scene.predictions import DrawnModel
from splatscore.scene.run_offer import ReadModel, Source, open_truth
from splatscore.scene.scene import Scene
from splatscore.scene.sources import as_path

_SAMPLED_SPLATS = 50_000


def is_model(given: Any) -> bool:
    return isinstance(given, Splats) or bool((path := as_path(given)) and is_checkpoint(path))


def open_against_model(
    prediction: Any,
    reference: Any,
    wishes: Wishes,
    device: Device,
    cameras: Any,
    transform: Any,
    iteration: int | None,
    read: ReadModel,
) -> Scene:
    """Both are drawn by the reference's rules and in its frame, since a compressed copy seldom keeps either."""
    original, original_path, run = found = _find(reference, None, read)
    splats, path, _ = found if prediction is reference else _find(prediction, iteration, read)
    # No photo is scored, so there is no view to keep out and no half to cut off.
    protocol = replace(wishes.protocol(run, original), crop_half=wishes.protocol().crop_half)
    if protocol.antialiasing == "auto":
        protocol = replace(protocol, **(parse_settings(splats.drawing) | wishes.axes))
    behind = next(colour for colour in (protocol.render_background, BLACK) if colour != "auto")
    protocol = replace(protocol, render_background=behind, truth_background=BLACK if behind == "none" else behind)
    if cameras is None:
        run, transform = None, "none"
        protocol = replace(protocol, split="all", downscale=wishes.protocol().downscale)
    posed = _orbit_of(original) if cameras is None else open_truth(cameras, protocol)
    if posed.views[0].camera is None:
        raise InputError(f"{posed}: these pictures have no cameras. Give --cameras a dataset, or leave it out.")
    selection = choose_views(posed, protocol, wishes, None)
    source = Source(dataset=posed, path=original_path, run=run and replace(run, exposures={}), splats=original)
    tried = replace(selection, training=()) if cameras is None else selection
    drawing = settle_drawing(source, tried, protocol, wishes, device, transform)

    def drawn_view(number: int, view: View) -> View:
        camera = _pinhole_of(view, posed, drawing.protocol)
        picture = Picture(partial(_draw, drawing.model, view, camera, drawing.protocol))
        return View(name=view.name, picture=picture, camera=camera, number=number)

    views = [drawn_view(number, view) for number, view in enumerate(in_capture_order(posed, selection.views))]
    sizes = {"prediction": _size(splats, path), "truth": _size(original, original_path)}
    camera = views[0].camera
    assert camera
    seen_from = {"from": "orbit" if cameras is None else posed.path, "size": [camera.width, camera.height]}
    findings = [finding for finding in drawing.findings if finding.code != "holdout-unknown"]
    model = replace(drawing.model, splats=splats, path=path)
    if axis := _turn_between(splats, original):
        turn = HALF_TURNS[axis]
        model = replace(model, transform=turn if model.transform is None else turn @ model.transform)
        message = f"The models lie half a turn apart about {'xyz'[axis - 1]}, as formats' axes do. This is undone."
        findings.append(Finding("turned-model", "info", message, {"transform": turn}))
    return Scene(
        name=path.resolve().name if path else "prediction",
        preset=wishes.preset,
        protocol=drawing.protocol,
        dataset=Dataset(kind="cameras", views=views, path=original_path, prepared=True),
        split=selection.split,
        views=views,
        prediction=model,
        device=device,
        findings=[*model_findings(splats, path), *findings],
        details={**drawing.details, "sizes": sizes, "cameras": seen_from},
    )


def _find(given: Any, iteration: int | None, read: ReadModel) -> tuple[Splats, Path | None, Run | None]:
    if isinstance(given, Splats):
        return given, None, None
    path = as_path(given)
    if path and is_checkpoint(path):
        return read(path), path, run_of_checkpoint(path)
    if path and (run := find_run(path, iteration)) and run.checkpoint:
        return read(run.checkpoint), run.checkpoint, run
    raise InputError(
        f"{path or 'The prediction'}: the truth is a splat model, and this is none. "
        "Give two models, or the prediction first and its dataset second."
    )


def _turn_between(splats: Splats, original: Splats) -> int:
    """Which of `HALF_TURNS` takes the original to the other model, by where their splats are and not by scores."""
    if not (len(splats) and len(original)):
        return 0
    ours, theirs = (model.means[:: -(-len(model) // _SAMPLED_SPLATS)] for model in (splats, original))
    low, high = np.quantile(theirs, [0.02, 0.98], axis=0).astype(np.float64)
    margin = (high - low).max() / 20 or 1

    def shares(means: Array) -> Array:
        counts = np.histogramdd(means, 8, list(zip(low - margin, high + margin, strict=True)))[0]
        return np.asarray(counts / len(means))

    expected = shares(theirs)
    gaps = [np.abs(shares(ours @ turn[:3, :3]) - expected).sum() for turn in HALF_TURNS]
    return int(np.argmin(gaps)) if min(gaps) < gaps[0] / 3 else 0


def _orbit_of(splats: Splats) -> Dataset:
    def no_photo() -> Image:
        raise InputError("An orbit has no photos. Give a dataset.")

    cameras = orbit(splats)
    views = [View(name=f"orbit_{k:02d}", picture=Picture(no_photo), camera=camera) for k, camera in enumerate(cameras)]
    return Dataset(kind="cameras", views=views)


def _pinhole_of(view: View, dataset: Dataset, protocol: Protocol) -> Camera:
    """The view's camera at the size that its photo would be scored at. The photo itself need not be there."""
    camera, photo = view.camera, view.picture.path
    assert camera
    if photo and photo.is_file():
        size = scored_size(*image_size(photo), dataset, protocol)
    else:
        size = scored_size(camera.width, camera.height, replace(dataset, stored_downscale=1), protocol)
    return scale_camera(replace(camera, lens=None), size, protocol)


def _draw(model: DrawnModel, view: View, camera: Camera, protocol: Protocol) -> Image:
    return finish_render(model.frame(view, camera, protocol), protocol)


def _size(splats: Splats, path: Path | None) -> dict[str, Any]:
    stored = sum(file.stat().st_size for file in checkpoint_files(path)) if path else None
    return {"name": path and path.resolve().name, "bytes": stored, "splats": len(splats), "sh_degree": splats.sh_degree}
