"""Measure what a model costs to render."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from splatscore.formats.files import PathLike
from splatscore.formats.runs.layout import is_there
from splatscore.formats.splats.detect import checkpoint_files
from splatscore.model.arrays import Floats
from splatscore.model.camera import Camera
from splatscore.model.errors import InputError
from splatscore.model.finding import Finding
from splatscore.model.limits import check_size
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
from splatscore.results.profile import WARM_UP, Histogram, Profile, ViewCost
from splatscore.scene.identify import as_path, find_model
from splatscore.scene.opening import open_scene
from splatscore.scene.options import SceneOptions
from splatscore.scene.orbit import ORBIT_SIZE, ORBIT_VIEWS
from splatscore.scene.orbit import orbit as orbit_cameras
from splatscore.scene.scene import Scene
from splatscore.scoring.loop import over_views
from splatscore.scoring.provenance import provenance


class ProfileJob:
    """Making one loads the model and chooses the cameras, so that the caller can check its outputs before timing."""

    def __init__(
        self,
        model: Any,
        dataset: Any,
        protocol: PathLike | Protocol,
        options: SceneOptions,
        *,
        size: str | tuple[int, int] | None,
        views: int | None,
        orbit: bool,
    ) -> None:
        if orbit and dataset is not None:
            raise InputError("The cameras come from the dataset or from an orbit. Leave one of them out.")
        pixels = None if size is None else _parse_size(size)
        if not (found := find_model(model, options.pop("iteration", None))):
            raise InputError(f"{as_path(model) or 'The model'}: there is no splat model here. Give a checkpoint.")
        checkpoint, run = found
        if dataset is None and not orbit and run and run.dataset and is_there(run.dataset):
            dataset = run.dataset
        files = checkpoint_files(checkpoint) if isinstance(checkpoint, Path) else []
        self.inputs = [*files, dataset, protocol, run and run.path]
        # A model that is opened against itself has its rules, frame and cameras, and needs no photos or test views.
        options |= {"cameras": dataset, "name": options.get("name") or (run.path.resolve().name if run else None)}
        self._scene = scene = open_scene(checkpoint, checkpoint, protocol, **options)
        assert scene.prediction.model
        if dataset is None:
            circle = orbit_cameras(scene.prediction.model.splats, views or ORBIT_VIEWS, pixels or ORBIT_SIZE)
            self._cameras = {f"orbit_{number:02d}": camera for number, camera in enumerate(circle)}
        else:
            count = min(views or len(scene.views), len(scene.views))
            chosen = (scene.views[index * len(scene.views) // count] for index in range(count))
            self._cameras = {view.name: _at_size(view.camera, pixels) for view in chosen if view.camera}
        self._source = None if dataset is None else scene.details["cameras"]["from"] or "a dataset in memory"

    def run(self, repeats: int | None, warm_up: int) -> tuple[Profile, Floats]:
        """Give the profile, and the overdraw of the busiest view."""
        return _measure(self._scene, self._cameras, self._source, repeats, warm_up)


def profile_scene(scene: Scene) -> Profile:
    """Profile a scene's splat model from the cameras that score it."""
    seen = over_views(scene, lambda view: (view.name, scene.truth(view).camera), "Reading cameras")
    return _measure(scene, {name: camera for name, camera in seen if camera}, scene.dataset, None, WARM_UP)[0]


def _measure(
    scene: Scene, posed: Mapping[str, Camera], source: object, repeats: int | None, warm_up: int
) -> tuple[Profile, Floats]:
    """Give the profile and the overdraw of the busiest view. `source` is None for an orbit."""
    model, names = scene.prediction.model, list(posed)
    assert model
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
        message = f"The views have {len(sizes)} sizes, so the times mix resolutions."
        findings.append(Finding("mixed-sizes", "info", message, {"sizes": sorted(sizes)}, fix="Pass --size."))
    if empty := visible.count(0):
        message = f"{empty} of the {len(visible)} views show no splat, and so their times are too low."
        findings.append(Finding("empty-views", "warning", message, fix="Check that the dataset is the model's own."))
    return findings
