"""`profile`: what does a model cost to draw?"""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from splatscore.formats.files import PathLike, check_writable, json_text, write_atomically
from splatscore.formats.runs.detect import find_run
from splatscore.formats.splats.detect import checkpoint_files, is_checkpoint, read_splats
from splatscore.jobs.costs import (
    TIMED_SPAN,
    count_views,
    distribution,
    mean_size,
    octave_histogram,
    small_map,
    time_frames,
)
from splatscore.jobs.opening import SceneOptions, open_scene
from splatscore.jobs.orbit import ORBIT_SIZE, ORBIT_VIEWS
from splatscore.jobs.orbit import orbit as orbit_cameras
from splatscore.jobs.predictions import DrawnModel
from splatscore.jobs.provenance import provenance
from splatscore.jobs.scene import Scene
from splatscore.jobs.scoring import over_views
from splatscore.model.camera import Camera
from splatscore.model.dataset import Dataset, Picture, View
from splatscore.model.errors import InputError
from splatscore.model.limits import check_size
from splatscore.model.profile import Histogram, Profile, ViewCost
from splatscore.model.result import Finding, plain
from splatscore.model.splats import Splats
from splatscore.protocol.axes import Protocol, axes_of

WARM_UP = 5
_MOST = 100_000
"""Views, repeats or warm-up frames."""
_BLANK = Picture(lambda: np.zeros((1, 1, 3), np.uint8))
"""The truth of an orbit's views, which have none."""


def profile(
    model: Any,
    dataset: Any = None,
    *,
    size: str | tuple[int, int] | None = None,
    views: int | None = None,
    repeats: int | None = None,
    warm_up: int = WARM_UP,
    orbit: bool = False,
    protocol: PathLike | Protocol = "standard",
    output: PathLike | None = None,
    heat_map: PathLike | None = None,
    **options: Unpack[SceneOptions],
) -> Profile:
    """Time a model's frames, and count what drawing them involves.

    Args:
        model: A checkpoint, a run folder or `Splats`.
        dataset: Whose cameras to use. By default the one that a run names, or else an orbit of the model.
        size: (W, H) or "WxH". A dataset's cameras keep their field of view across.
        views: How many cameras to use, evenly spaced among the dataset's. By default all.
        repeats: How often each is timed. By default, until there are 100 frames or 10 seconds have passed.
        warm_up: Frames drawn before the timed ones.
        orbit: Circle the model even though its run names a dataset.
        protocol: Whose rasteriser rules and resolution apply.
        output: Where to save the profile as JSON.
        heat_map: Where to save a picture of the overdraw, in the view that has the most.
        **options: See `SceneOptions`.
    """
    for name, count in ("views", views), ("repeats", repeats), ("warm-up frames", warm_up):
        if count is not None and not 1 <= count <= _MOST:
            raise InputError(f"The number of {name} is {count}. Give one from 1 to {_MOST:,}.")
    if orbit and dataset is not None:
        raise InputError("The cameras come from the dataset or from an orbit. Leave one of them out.")
    pixels = None if size is None else _parse_size(size)
    _check_outputs(output, heat_map)
    options["use"] = "checkpoint"
    run = find_run(Path(model), options.get("iteration")) if isinstance(model, str | os.PathLike) else None
    if dataset is None and (orbit or not (run and run.dataset and run.dataset.exists())):
        scene = _orbit_scene(run.checkpoint if run and run.checkpoint else model, views, pixels, protocol, options)
        scene = replace(scene, name=options.get("name") or (run.path.resolve().name if run else scene.name))
    else:
        scene = open_scene(model, dataset, protocol, **options)
    photos = (view.picture.path.resolve() for view in scene.dataset.views if view.picture.path)
    if heat_map and Path(heat_map).resolve() in photos:
        raise InputError(f"{heat_map}: this is one of the dataset's photos. Choose another name.")
    answer = profile_scene(scene, size=pixels, views=views, repeats=repeats, warm_up=warm_up, heat_map=heat_map)
    if output:
        write_atomically(output, json_text(answer.to_dict()))
    return answer


def profile_scene(
    scene: Scene,
    *,
    size: tuple[int, int] | None = None,
    views: int | None = None,
    repeats: int | None = None,
    warm_up: int = WARM_UP,
    heat_map: PathLike | None = None,
) -> Profile:
    model = scene.prediction
    if not isinstance(model, DrawnModel):
        raise InputError(f"{model.path or scene.name}: there is no splat model here to draw. Give a checkpoint.")
    count = min(views or len(scene.views), len(scene.views))
    scene = replace(scene, views=[scene.views[index * len(scene.views) // count] for index in range(count)])
    cameras = list(over_views(scene, lambda view: _camera_of(scene, view, size), "Reading cameras"))
    shots = list(zip(scene.views, cameras, strict=True))
    times = time_frames(model, shots, scene.protocol, warm_up=warm_up, repeats=repeats)
    counts = count_views(model, shots, scene.protocol)
    if heat_map:
        from splatscore.reporting.overdraw import heat_map_file

        title = f"{scene.name}, view {counts.busiest_view}"
        write_atomically(heat_map, heat_map_file(counts.busiest, title, Path(heat_map).suffix[1:].lower()))

    splats, paths = model.splats, {"prediction": model.path, "truth": scene.dataset.path}
    opacities, edges = np.histogram(splats.opacities, bins=np.arange(21) / 20)
    return Profile(
        name=scene.name,
        cameras="an orbit of the model"
        if scene.views[0].picture is _BLANK
        else f"{scene.split} views of {scene.dataset}",
        width=cameras[0].width,
        height=cameras[0].height,
        frames=times.size,
        warm_up=warm_up,
        timed_span=TIMED_SPAN,
        frame_ms=distribution(times),
        fps=1000 * times.size / float(times.sum()),
        bytes_on_disk=sum(file.stat().st_size for file in checkpoint_files(model.path)) if model.path else None,
        bytes_in_memory=sum(p.nbytes for p in (splats.means, splats.scales, splats.quats, splats.opacities, splats.sh)),
        splats=len(splats),
        sh_degree=splats.sh_degree,
        visible=distribution([sizes.count for sizes in counts.footprints]),
        tile_instances=distribution([sizes.total for sizes in counts.tiles]),
        tiles_per_splat=mean_size(counts.tiles),
        footprint_px=mean_size(counts.footprints),
        overdraw=counts.overdraw,
        opacity_histogram=Histogram(edges.tolist(), opacities.tolist()),
        footprint_histogram=octave_histogram(counts.footprints),
        tiles_histogram=octave_histogram(counts.tiles),
        overdraw_map=small_map(counts.busiest),
        overdraw_view=counts.busiest_view,
        views=[
            ViewCost(name=view.name, frame_ms=float(ms), visible=seen.count, tile_instances=tiles.total, overdraw=depth)
            for view, ms, seen, tiles, depth in zip(
                scene.views,
                np.median(times, axis=0),
                counts.footprints,
                counts.tiles,
                counts.mean_overdraw,
                strict=True,
            )
        ],
        protocol=plain({axis: getattr(scene.protocol, axis) for axis in axes_of("rasteriser")}),
        findings=[*scene.findings, *_findings(cameras, [sizes.count for sizes in counts.footprints])],
        inputs={role: {"path": path and str(path.absolute())} for role, path in paths.items()},
        provenance=provenance(scene.device),
    )


def _parse_size(size: str | tuple[int, int]) -> tuple[int, int]:
    text = size if isinstance(size, str) else "x".join(map(str, size))
    if not (match := re.fullmatch(r"(\d{1,9})\s*[x×*,]\s*(\d{1,9})", text.strip(), re.IGNORECASE)):
        raise InputError(f"The size is {text!r}. Give width and height in pixels, such as 1920x1080.")
    check_size(int(match[1]), int(match[2]), "The size")
    return int(match[1]), int(match[2])


def _check_outputs(output: PathLike | None, heat_map: PathLike | None) -> None:
    for path, suffixes in (output, (".json",)), (heat_map, (".png", ".pdf", ".svg")):
        if path and Path(path).suffix.lower() not in suffixes:
            raise InputError(f"{path}: this is saved as {' or '.join(suffixes)}. End the name so.")
        if path:
            check_writable(path)


def _orbit_scene(
    model: Any, views: int | None, size: tuple[int, int] | None, protocol: PathLike | Protocol, options: SceneOptions
) -> Scene:
    path = None if isinstance(model, Splats) else Path(model)
    if path and path.exists() and not is_checkpoint(path):
        raise InputError(f"{path}: there is no splat model here to draw. Give a checkpoint.")
    splats = read_splats(path) if path else model
    cameras = orbit_cameras(splats, views or ORBIT_VIEWS, size or ORBIT_SIZE)
    circle = [View(name=f"orbit_{k}", picture=_BLANK, camera=camera, number=k) for k, camera in enumerate(cameras)]
    scene = open_scene(splats, Dataset(kind="cameras", views=circle, prepared=True), protocol, **options)
    return replace(scene, name=path.name if path else "model", prediction=DrawnModel(splats, scene.device, path))


def _camera_of(scene: Scene, view: View, size: tuple[int, int] | None) -> Camera:
    camera = view.camera if view.picture is _BLANK else scene.truth(view).camera
    if camera is None:
        raise InputError(f"{scene.dataset}: these pictures have no cameras. Give a dataset, or none for an orbit.")
    if size is None:
        return camera
    (width, height), zoom = size, size[0] / camera.width
    centre = camera.cx * zoom, (camera.cy - camera.height / 2) * zoom + height / 2
    return replace(
        camera, width=width, height=height, fx=camera.fx * zoom, fy=camera.fy * zoom, cx=centre[0], cy=centre[1]
    )


def _findings(cameras: Sequence[Camera], visible: Sequence[int]) -> list[Finding]:
    findings = []
    if len(sizes := {(camera.width, camera.height) for camera in cameras}) > 1:
        message = f"The views have {len(sizes)} sizes, so the times are for no one resolution."
        findings.append(Finding("mixed-sizes", "info", message, {"sizes": sorted(sizes)}, fix="Pass --size."))
    if empty := visible.count(0):
        message = f"{empty} of the {len(visible)} views show no splat, and their times flatter the model."
        findings.append(Finding("empty-views", "warning", message, fix="Check that the dataset is the model's own."))
    return findings
