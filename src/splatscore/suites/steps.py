"""Render, time and score cells. Cells that share a ground truth are scored together, so it is prepared only once."""

import contextlib
import logging
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from splatscore.compute.threads import spread
from splatscore.formats.files import hash_file, json_text, write_atomically
from splatscore.formats.images import write_png
from splatscore.formats.runs.detect import find_run
from splatscore.metrics.scorer import Scorer
from splatscore.model.arrays import as_bytes
from splatscore.model.dataset import View
from splatscore.model.errors import InputError
from splatscore.model.frame import Frame
from splatscore.protocol.axes import axes_of
from splatscore.protocol.pair import finish_render
from splatscore.results.result import Result
from splatscore.scene.opening import open_scene
from splatscore.scene.scene import Scene
from splatscore.scoring.evaluation import all_extensions
from splatscore.scoring.loop import Addition, Extension, ScoredView, over_views, score_scenes
from splatscore.suites.contents import files_below
from splatscore.suites.costs import model_costs
from splatscore.suites.progress import CellProgress
from splatscore.suites.quoted_protocol import settings_for_quotes
from splatscore.suites.score_inputs import further_inputs, named_inputs

log = logging.getLogger("splatscore")

_SPLATS_AT_ONCE = 8_000_000
"""About 2 GB at SH degree 3. Above it, the open models are scored before another is read."""
_BYTES_AT_ONCE = 200_000_000
"""Predictions up to this size on disk are opened together. A compressed model takes up to 20 times that in memory."""


@dataclass(frozen=True)
class _OpenCell:
    progress: CellProgress
    scene: Scene
    inputs: dict[str, str]
    """The digests of the files that it reads."""

    @property
    def splats(self) -> int:
        return len(model.splats) if (model := self.scene.prediction.model) else 0


def run_due_steps(cells: Sequence[CellProgress]) -> None:
    for progress in cells:
        if "surface" in progress.due:
            with progress.catching_errors():
                _score_surface(progress)
    groups: dict[Hashable, list[_OpenCell]] = {}
    for opened in _opened([progress for progress in cells if progress.due]):
        with opened.progress.catching_errors():
            _run_model_steps(opened)
            if "score" in opened.progress.due:
                groups.setdefault(_truth_identity(opened.scene), []).append(opened)
        del opened
        if sum(each.splats for group in groups.values() for each in group) > _SPLATS_AT_ONCE:
            while groups:
                _score_together(groups.popitem()[1])
    for group in groups.values():
        _score_together(group)


def _opened(cells: Sequence[CellProgress]) -> Iterator[_OpenCell]:
    """Open the cells, and leave out those that fail. Small ones are opened in parallel, and large ones one by one."""
    size = 0
    # The files are hashed before they are read, so one that changes meanwhile does not count as scored.
    for progress in cells:
        with progress.catching_errors():
            for path in named_inputs(progress.cell, progress.shared, progress.prediction):
                progress.contents.digest(path)
            size += sum(status.st_size for status in files_below(progress.prediction).values())
    cells = [progress for progress in cells if progress.due]
    yield from filter(None, spread(_open, cells) if size < _BYTES_AT_ONCE else map(_open, cells))


def _open(progress: CellProgress) -> _OpenCell | None:
    cell, step = progress.cell, next(iter(progress.due.values()))
    with progress.catching_errors():
        protocol, axes = cell.protocol, dict[str, Any]()
        if cell.is_protocol_quoted:
            protocol, axes = settings_for_quotes(protocol, progress.prediction, cell.truth)
        options: dict[str, Any] = {"set": {**axes, **cell.axes}, "device": progress.shared.device, **cell.options}
        scene = open_scene(progress.prediction, cell.truth, protocol, name=cell.method, **options)
        named = named_inputs(cell, progress.shared, progress.prediction)
        inputs = step.digests(progress.contents, [*named, *further_inputs(scene, named, progress.contents)])
        return _OpenCell(progress, scene, inputs)
    return None


def _run_model_steps(opened: _OpenCell) -> None:
    """Time the model, and save its renders unless scoring will."""
    progress, scene, due = opened.progress, opened.scene, opened.progress.due
    if not scene.prediction.model:
        # The renders of an earlier model are left alone, as they may now be some cell's prediction.
        for name in due.keys() & {"render", "profile"}:
            progress.skip(name, opened.inputs)
        return
    if "profile" in due:
        from splatscore.profiling.profile import profile_scene

        profile = profile_scene(scene)
        write_atomically(due["profile"].product, json_text(profile.to_dict()))
        progress.finish("profile", opened.inputs, {"fps": profile.fps})
    if "render" in due:
        folder = due["render"].product
        if progress.cell.truth and progress.cell.truth.resolve().is_relative_to(folder.resolve()):
            raise InputError(f"{folder}: the new renders would replace this ground truth. Copy it elsewhere.")
        for old in folder.rglob("*.png"):
            old.unlink()
        if "score" not in due:
            _SaveRenders(folder).render(scene)
            progress.finish("render", opened.inputs)


def _score_together(group: Sequence[_OpenCell]) -> None:
    cell, methods = group[0].progress.cell, dict.fromkeys(each.progress.cell.method for each in group)
    log.info("Scoring %s on %s/%s", ", ".join(methods), cell.dataset, cell.scene)
    results = None
    if len(group) > 1:
        # If one cell is at fault, only scoring them one by one tells which.
        with contextlib.suppress(Exception):
            results = _score(group)
    for index, opened in enumerate(group):
        progress, scene = opened.progress, opened.scene
        with progress.catching_errors():
            result = results[index] if results else _score([opened])[0]
            if "render" in progress.due:
                progress.finish("render", opened.inputs)
            write_atomically(progress.due["score"].product, json_text(result.to_dict()))
            model = scene.prediction.model
            costs = model_costs(scene.run, model.path if model else None, opened.splats)
            progress.finish("score", opened.inputs, costs)


def _score(group: Sequence[_OpenCell]) -> list[Result]:
    scene, first = group[0].scene, group[0].progress
    scorer = Scorer(
        scene.protocol, first.cell.metrics, weights=first.shared.weights, operations=scene.device.operations
    )
    extensions = [all_extensions(each.scene, scorer, each.progress.cell.extras) for each in group]
    for each, added in zip(group, extensions, strict=True):
        if "render" in each.progress.due:
            added.append(_SaveRenders(each.progress.due["render"].product))
    return score_scenes([each.scene for each in group], scorer, extensions)


def _score_surface(progress: CellProgress) -> None:
    from splatscore.surfaces.runs import benchmark_files, score_benchmark_run

    cell, step, task = progress.cell, progress.due["surface"], progress.cell.surface
    assert task
    log.info("Scoring the surface of %s", cell)
    iteration = cell.options.get("iteration")
    # Renders have no surface, so a method that has both is scored by its model.
    model = cell.model if cell.model != cell.prediction else progress.prediction
    run = find_run(model, iteration)
    dataset = cell.truth or (run and run.dataset)
    paths = [model, *([dataset.absolute()] if dataset else []), *benchmark_files(task.truth, task.protocol, cell.scene)]
    inputs = step.digests(progress.contents, paths)
    result = score_benchmark_run(
        model,
        task.truth,
        protocol=task.protocol,
        scene=cell.scene,
        dataset=cell.truth,
        fuse=task.fuse,
        iteration=iteration,
        device=progress.shared.device,
        name=cell.method,
    )
    write_atomically(step.product, json_text(result.to_dict()))
    progress.finish("surface", inputs, model_costs(run) if run else {})


class _SaveRenders(Extension):
    """Saves the renders that are made for scoring. Where nothing is scored, `render` makes them."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def observe(self, item: ScoredView) -> Addition:
        self._save(item.scene, item.view, item.frame)
        return Addition()

    def render(self, scene: Scene) -> None:
        def one(view: View) -> None:
            self._save(scene, view, scene.frame(view, scene.truth(view)))

        list(over_views(scene, one, "Rendering"))

    def _save(self, scene: Scene, view: View, frame: Frame) -> None:
        target = (self.folder / f"{view.name}.png").resolve()
        if not target.is_relative_to(self.folder.resolve()):
            raise InputError(f"The render of view {view.name} would land outside {self.folder}. Rename the view.")
        write_png(target, as_bytes(finish_render(frame, replace(scene.protocol, clamp=True))))


def _truth_identity(scene: Scene) -> Hashable:
    """Return a value that is equal for scenes whose ground truth is prepared and scored in the same way."""
    dataset, axes = scene.dataset, axes_of("truth", "pair", "metric")

    def identity(view: View) -> Hashable:
        # Each run saves its own copy of the ground truth.
        path, camera = view.picture.path, view.camera
        image = view.picture if path is None else hash_file(path) if dataset.prepared else path
        optics = camera and (camera.width, camera.height, camera.fx, camera.fy, camera.cx, camera.cy, camera.lens)
        return view.name, image, view.mask, view.depth, optics, camera and camera.world_to_camera.tobytes()

    values = tuple(getattr(scene.protocol, axis) for axis in axes)
    return values, dataset.kind, dataset.prepared, dataset.stored_downscale, tuple(map(identity, scene.views))
