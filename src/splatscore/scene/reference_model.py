"""Score one model against another, which measures what compression lost."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from splatscore.devices.base import Device
from splatscore.formats.images import image_size
from splatscore.formats.runs.frames import HALF_TURNS
from splatscore.formats.splats.detect import checkpoint_files
from splatscore.model.arrays import Array, Image
from splatscore.model.camera import Camera
from splatscore.model.dataset import Dataset, Picture, View
from splatscore.model.decision import Decision
from splatscore.model.errors import InputError
from splatscore.model.run import Run
from splatscore.model.splats import Splats
from splatscore.protocol.axes import BLACK, Protocol
from splatscore.protocol.pair import finish_render
from splatscore.protocol.resolution import scale_camera
from splatscore.protocol.splits import in_capture_order
from splatscore.protocol.truth import scored_size
from splatscore.protocol.values import format_value, parse_settings
from splatscore.results.details import CameraDetails, ModelSize
from splatscore.scene.identify import as_path, find_model
from splatscore.scene.measure import measure_model, model_findings
from splatscore.scene.options import SceneOptions
from splatscore.scene.orbit import orbit
from splatscore.scene.predictions import SplatModel
from splatscore.scene.resolve import DraftProtocol, RequestedSettings, resolve_inputs, resolve_run
from splatscore.scene.scene import Scene
from splatscore.scene.source import ReadModel, Source, open_truth
from splatscore.scene.views import select_without_run

_SAMPLED_SPLATS = 50_000


def open_against_model(
    prediction: Any, reference: Any, request: RequestedSettings, options: SceneOptions, device: Device, read: ReadModel
) -> Scene:
    """Render both models by the reference's rules and in its frame, since a compressed copy seldom records either."""
    original, original_path, run = found = _load(reference, None, read)
    splats, path, _ = found if prediction is reference else _load(prediction, options.get("iteration"), read)
    cameras, transform = options.get("cameras"), options.get("transform")
    draft = _resolve(request, run, original, splats, is_orbit=cameras is None)
    posed = _orbit_of(original) if cameras is None else open_truth(cameras, draft.current)
    if posed.views[0].camera is None:
        raise InputError(f"{posed}: these images have no cameras. Give --cameras a dataset, or leave it out.")
    selection = select_without_run(posed, draft.current)
    if cameras is None:
        run, transform = None, "none"
    run = run and replace(run, model=replace(run.model, exposures={}))
    source = Source(dataset=posed, draft=draft, path=original_path, run=run, splats=original)
    measured = measure_model(source, selection, draft, None, device, transform)
    protocol, reference_model = measured.draft.finish(), measured.prediction.model
    assert reference_model

    def rendered(number: int, view: View) -> View:
        camera = _pinhole_of(view, posed, protocol)
        picture = Picture(partial(_render, reference_model, view, camera, protocol))
        return View(name=view.name, picture=picture, camera=camera, number=number)

    views = [rendered(number, view) for number, view in enumerate(in_capture_order(posed, selection.views))]
    camera = views[0].camera
    assert camera
    place = "orbit" if cameras is None else str(posed.path) if posed.path else None
    seen_from: CameraDetails = {"from": place, "size": [camera.width, camera.height]}
    sizes = {"prediction": _size(splats, path), "truth": _size(original, original_path)}
    behind = format_value(protocol.render_background)
    decisions = {
        "cameras": Decision("orbit", "assumed", f"{len(views)} around the model (use --cameras for a dataset's)")
        if cameras is None
        else Decision(posed.kind, "flag", f"{len(views)} of {posed}"),
        "background": Decision(behind, draft.source("render_background"), f"{behind}, behind both models"),
        **{name: each for name, each in measured.decisions.items() if cameras is not None or name != "world_frame"},
    }
    model = replace(reference_model, splats=splats, path=path)
    if axis := _turn_between(splats, original):
        turn, about = HALF_TURNS[axis], "xyz"[axis - 1]
        model = replace(model, transform=turn if model.transform is None else turn @ model.transform)
        text = f"the models lie half a turn apart about {about}, as the axes of some formats do; this is undone"
        decisions["half_turn"] = Decision(about, "measured", text)
    return Scene(
        name=path.resolve().name if path else "prediction",
        preset=request.preset,
        protocol=protocol,
        dataset=Dataset(kind="cameras", views=views, path=original_path, prepared=True),
        split=selection.split,
        views=views,
        prediction=model,
        device=device,
        decisions=decisions,
        findings=[*(() if splats is original else model_findings(splats, path)), *measured.findings],
        details={**measured.details, "sizes": sizes, "cameras": seen_from},
    )


def _resolve(
    request: RequestedSettings, run: Run | None, original: Splats, splats: Splats, *, is_orbit: bool
) -> DraftProtocol:
    draft, asked = resolve_inputs(resolve_run(request, run), run, None, original), resolve_run(request, None)
    # No photo is scored, so there is no half that the model was trained on.
    draft = draft.decide(asked.source("crop_half"), crop_half=asked.current.crop_half)
    if draft.current.antialiasing == "auto":
        draft = draft.record("model", parse_settings(splats.drawing))
    behind = draft.current.render_background
    origin = "assumed" if behind == "auto" else draft.source("render_background")
    behind = BLACK if behind == "auto" else behind
    draft = draft.decide(origin, render_background=behind, truth_background=BLACK if behind == "none" else behind)
    return draft.decide("assumed", split="all", downscale=asked.current.downscale) if is_orbit else draft


def _load(given: Any, iteration: int | None, read: ReadModel) -> tuple[Splats, Path | None, Run | None]:
    if not (found := find_model(given, iteration)):
        raise InputError(
            f"{as_path(given) or 'The prediction'}: the ground truth is a splat model, and this is not. "
            "Give two models, or the prediction first and its dataset second."
        )
    model, run = found
    return (read(model), model, run) if isinstance(model, Path) else (model, None, None)


def _turn_between(splats: Splats, original: Splats) -> int:
    """Find which of `HALF_TURNS` takes the original to the other model, from the positions of their splats."""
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
    """Give the view's camera at the size at which its photo would be scored. The photo need not exist."""
    camera, photo = view.camera, view.picture.path
    assert camera
    if photo and photo.is_file():
        size = scored_size(*image_size(photo), dataset, protocol)
    else:
        size = scored_size(camera.width, camera.height, replace(dataset, stored_downscale=1), protocol)
    return scale_camera(replace(camera, lens=None), size, protocol)


def _render(model: SplatModel, view: View, camera: Camera, protocol: Protocol) -> Image:
    return finish_render(model.frame(view, camera, protocol), protocol)


def _size(splats: Splats, path: Path | None) -> ModelSize:
    stored = sum(file.stat().st_size for file in checkpoint_files(path)) if path else None
    name = path.resolve().name if path else None
    return {"name": name, "bytes": stored, "splats": len(splats), "sh_degree": splats.sh_degree}
