"""`profile`: what does a model cost to draw?"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from typing_extensions import Unpack

from splatscore.api.page_option import page_writer
from splatscore.formats.datasets.detect import read_dataset
from splatscore.formats.files import PathLike, check_is_no_input, check_writable, json_text, write_atomically
from splatscore.formats.runs.detect import find_run, run_of_checkpoint
from splatscore.formats.runs.layout import is_there
from splatscore.formats.splats.detect import checkpoint_files, is_checkpoint
from splatscore.model.arrays import Floats
from splatscore.model.camera import Camera
from splatscore.model.dataset import Run
from splatscore.model.errors import InputError
from splatscore.model.finding import Finding
from splatscore.model.limits import check_size
from splatscore.model.splats import Splats
from splatscore.profiling.costs import (
    TIMED_SPAN,
    count_views,
    distribution,
    mean_size,
    octave_histogram,
    small_map,
    time_frames,
)
from splatscore.protocol.axes import Protocol, axes_of
from splatscore.results.answer import plain
from splatscore.results.profile import Histogram, Profile, ViewCost
from splatscore.scene.opening import SceneOptions, open_scene
from splatscore.scene.orbit import ORBIT_SIZE, ORBIT_VIEWS
from splatscore.scene.orbit import orbit as orbit_cameras
from splatscore.scene.predictions import DrawnModel
from splatscore.scene.scene import Scene
from splatscore.scene.sources import as_path
from splatscore.scoring.loop import over_views
from splatscore.scoring.provenance import provenance

WARM_UP = 5
_MOST = 100_000
"""Views, repeats or warm-up frames."""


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
    report: PathLike | None = None,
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
        report: Where to write the answer as an HTML page.
        **options: See `SceneOptions`.
    """
    write_page = page_writer(report)
    for name, count in ("views", views), ("repeats", repeats), ("warm-up frames", warm_up):
        if count is not None and not 1 <= count <= _MOST:
            raise InputError(f"The number of {name} is {count}. Give one from 1 to {_MOST:,}.")
    if options.get("cameras") is not None:
        raise InputError("profile takes its cameras from its second argument. Give the dataset there.")
    if orbit and dataset is not None:
        raise InputError("The cameras come from the dataset or from an orbit. Leave one of them out.")
    pixels = None if size is None else _parse_size(size)
    checkpoint, run = _find_model(model, options.pop("iteration", None))
    if dataset is None and not orbit and run and run.dataset and is_there(run.dataset):
        dataset = run.dataset
    _check_outputs(output, heat_map, checkpoint, run, dataset)
    # Opened against itself, a model has its rules, its frame and its cameras, with no need of photos or a test set.
    options |= {"cameras": dataset, "name": options.get("name") or (run.path.resolve().name if run else None)}
    scene = open_scene(checkpoint, checkpoint, protocol, **options)
    assert isinstance(scene.prediction, DrawnModel)
    if dataset is None:
        circle = orbit_cameras(scene.prediction.splats, views or ORBIT_VIEWS, pixels or ORBIT_SIZE)
        cameras = {f"orbit_{number:02d}": camera for number, camera in enumerate(circle)}
    else:
        count = min(views or len(scene.views), len(scene.views))
        chosen = (scene.views[index * len(scene.views) // count] for index in range(count))
        cameras = {view.name: _at_size(view.camera, pixels) for view in chosen if view.camera}
    source = None if dataset is None else scene.details["cameras"]["from"] or "a dataset in memory"
    answer, overdraw = _measure(scene, cameras, source, repeats, warm_up)
    if heat_map:
        from splatscore.reporting.overdraw import heat_map_file

        title = f"{answer.name}, view {answer.overdraw_view}"
        write_atomically(heat_map, heat_map_file(overdraw, title, Path(heat_map).suffix[1:].lower()))
    if output:
        write_atomically(output, json_text(answer.to_dict()))
    write_page(answer)
    return answer


def profile_scene(scene: Scene) -> Profile:
    """Of a scene whose prediction is a splat model, from the very cameras that score it."""
    seen = over_views(scene, lambda view: (view.name, scene.truth(view).camera), "Reading cameras")
    return _measure(scene, {name: camera for name, camera in seen if camera}, scene.dataset, None, WARM_UP)[0]


def _measure(
    scene: Scene, posed: Mapping[str, Camera], source: object, repeats: int | None, warm_up: int
) -> tuple[Profile, Floats]:
    """Also the overdraw of the busiest view. `source` is where the cameras are from, or None for an orbit."""
    model, names = scene.prediction, list(posed)
    assert isinstance(model, DrawnModel)
    splats, cameras = model.splats, [model.in_model_frame(camera) for camera in posed.values()]
    times = time_frames(model, cameras, scene.protocol, warm_up=warm_up, repeats=repeats)
    counts = count_views(model, cameras, scene.protocol)
    opacities, edges = np.histogram(splats.opacities, bins=np.arange(21) / 20)
    answer = Profile(
        name=scene.name,
        cameras="an orbit of the model" if source is None else f"{scene.split} views of {source}",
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
        overdraw_view=names[counts.busiest_view],
        views=[
            ViewCost(name=name, frame_ms=float(ms), visible=seen.count, tile_instances=tiles.total, overdraw=depth)
            for name, ms, seen, tiles, depth in zip(
                names, np.median(times, axis=0), counts.footprints, counts.tiles, counts.mean_overdraw, strict=True
            )
        ],
        protocol=plain({axis: getattr(scene.protocol, axis) for axis in axes_of("rasteriser")}),
        findings=[*scene.findings, *_findings(cameras, [sizes.count for sizes in counts.footprints])],
        inputs={"prediction": {"path": model.path and str(model.path.absolute())}},
        provenance=provenance(scene.device),
    )
    return answer, counts.busiest


def _parse_size(size: str | tuple[int, int]) -> tuple[int, int]:
    text = size if isinstance(size, str) else "x".join(map(str, size))
    if not (match := re.fullmatch(r"(\d{1,9})\s*[x×*,]\s*(\d{1,9})", text.strip(), re.IGNORECASE)):
        raise InputError(f"The size is {text!r}. Give width and height in pixels, such as 1920x1080.")
    check_size(int(match[1]), int(match[2]), "The size")
    return int(match[1]), int(match[2])


def _check_outputs(
    output: PathLike | None, heat_map: PathLike | None, checkpoint: Any, run: Run | None, dataset: Any
) -> None:
    for path, suffixes in (output, (".json",)), (heat_map, (".png", ".pdf", ".svg")):
        if not path:
            continue
        if Path(path).suffix.lower() not in suffixes:
            raise InputError(f"{path}: this is saved as {' or '.join(suffixes)}. End the name so.")
        check_writable(path)
    root = as_path(dataset)
    files = checkpoint_files(checkpoint) if isinstance(checkpoint, Path) else []
    if output:
        check_is_no_input(output, [*files, root, run and run.path])
    # An earlier heat map looks like any picture, so only those that are read are protected.
    if heat_map and Path(heat_map).exists():
        check_is_no_input(
            heat_map, [*files, *(view.picture.path for view in (read_dataset(root).views if root else ()))]
        )


def _find_model(model: Any, iteration: int | None) -> tuple[Any, Run | None]:
    """The checkpoint, and the run that it belongs to."""
    if isinstance(model, Splats):
        return model, None
    if (path := as_path(model)) and is_checkpoint(path):
        return path, run_of_checkpoint(path)
    if path and (run := find_run(path, iteration)) and run.checkpoint:
        return run.checkpoint, run
    raise InputError(f"{path or 'The model'}: there is no splat model here to draw. Give a checkpoint.")


def _at_size(camera: Camera, size: tuple[int, int] | None) -> Camera:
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
