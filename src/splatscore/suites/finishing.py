"""Drawing, timing and scoring the cells of one scene, with the truth prepared once for all that share it."""

import contextlib
import logging
import shutil
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from splatscore.formats.files import hash_file, json_text, write_atomically
from splatscore.formats.images import write_png
from splatscore.formats.results import load_result, save_result
from splatscore.metrics.scorer import Scorer
from splatscore.model.arrays import as_bytes
from splatscore.model.dataset import View
from splatscore.model.errors import InputError
from splatscore.model.frame import Frame
from splatscore.protocol.axes import axes_of
from splatscore.protocol.pair import finish_render
from splatscore.results.result import Result
from splatscore.results.suite import CellOutcome
from splatscore.scene.opening import open_scene
from splatscore.scene.predictions import DrawnModel
from splatscore.scene.scene import Scene
from splatscore.scoring.evaluation import all_extensions
from splatscore.scoring.loop import Addition, Extension, ScoredView, over_views, score_scenes
from splatscore.suites.cell import Cell, Setting, failed, with_stage
from splatscore.suites.contents import Contents
from splatscore.suites.inputs import further_inputs, named_inputs
from splatscore.suites.patterns import the_match
from splatscore.suites.records import Step
from splatscore.version import __version__

_SPLATS_AT_ONCE = 8_000_000
"""About 2 GB at SH degree 3. Past it, the models that are open are scored before another is read."""
_PRODUCTS = {"render": "renders", "profile": "profile.json", "score": "result.json"}


def finish_cells(cells: Sequence[Cell], outcomes: Sequence[CellOutcome], setting: Setting) -> list[CellOutcome]:
    """Do what is left to do for cells of one scene, whose commands have had these outcomes."""
    contents = Contents(setting.output, cells[0].neighbours)
    works = [_Work(cell, outcome, setting, contents) for cell, outcome in zip(cells, outcomes, strict=True)]
    groups: dict[Hashable, list[_Work]] = {}
    for work in works:
        if work.outcome.status == "failed":
            continue
        with work.guarded():
            if truth := work.begin():
                groups.setdefault(truth, []).append(work)
        if sum(each.splats for group in groups.values() for each in group) > _SPLATS_AT_ONCE:
            while groups:
                _score_together(groups.popitem()[1])
    for group in groups.values():
        _score_together(group)
    return [work.outcome for work in works]


def _score_together(works: Sequence["_Work"]) -> None:
    cell, methods = works[0].cell, dict.fromkeys(work.cell.method for work in works)
    logging.getLogger("splatscore").info("Scoring %s on %s/%s", ", ".join(methods), cell.dataset, cell.scene)
    results = None
    if len(works) > 1:
        # The fault may be one cell's, and only scoring them apart tells whose.
        with contextlib.suppress(Exception):
            results = _score(works)
    for index, work in enumerate(works):
        with work.guarded():
            work.keep(results[index] if results else _score([work])[0])
        del work.scene


def _score(works: Sequence["_Work"]) -> list[Result]:
    scene, setting = works[0].scene, works[0].setting
    scorer = Scorer(scene.protocol, setting.metrics, weights=setting.weights, operations=scene.device.operations)
    return score_scenes([work.scene for work in works], scorer, [work.extensions(scorer) for work in works])


class _Work:
    """One cell on its way through the steps that it still needs."""

    scene: Scene

    def __init__(self, cell: Cell, outcome: CellOutcome, setting: Setting, contents: Contents) -> None:
        self.cell, self.outcome, self.setting, self.contents = cell, outcome, setting, contents
        self.due: dict[str, Step] = {}
        self.read: dict[str, str] = {}
        self.splats = 0

    @contextlib.contextmanager
    def guarded(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # Whatever went wrong, the other cells go on.
            self.outcome = failed(self.outcome, "score" if "score" in self.setting.stages else "render", error)

    def begin(self) -> Hashable | None:
        """Do all but score. If that remains, give what the cells that can be scored with this one have in common."""
        cell, setting = self.cell, self.setting
        if not (names := self._step_names()):
            return None
        prediction = the_match(cell.prediction)
        for name in names:
            step = Step(name, cell.folder, setting, self._told(name, prediction), cell.folder / _PRODUCTS[name])
            if step.is_current(self.contents):
                self._adopt(name, step, ran=False)
            else:
                self.due[name] = step
        if not self.due:
            return None
        # Hashed before they are read, so that a file that changes meanwhile is not taken as scored.
        named = named_inputs(cell, setting, prediction)
        any_step = next(iter(self.due.values()))
        self.read = any_step.digests(self.contents, named)
        options: dict[str, Any] = {"set": cell.settings, "device": setting.device, **cell.options}
        scene = open_scene(prediction, cell.truth, setting.protocol, name=cell.method, **options)
        self.read |= any_step.digests(self.contents, further_inputs(scene, named, self.contents))
        self._draw(scene)
        if "score" not in self.due:
            return None
        truth, self.scene = _truth_identity(scene), scene
        return truth

    def _step_names(self) -> list[str]:
        stages = self.setting.stages
        wanted = {
            "render": "render" in stages and "render" not in self.cell.commands,
            "profile": "score" in stages and self.setting.profile,
            "score": "score" in stages,
        }
        return [name for name, is_wanted in wanted.items() if is_wanted]

    def _told(self, name: str, prediction: Path) -> list[Any]:
        cell, setting = self.cell, self.setting
        own = {"render": None, "profile": setting.device, "score": [setting.metrics, setting.weights, cell.extras]}
        return [__version__, prediction, cell.truth, cell.options, setting.protocol, cell.settings, own[name]]

    def _draw(self, scene: Scene) -> None:
        if not isinstance(scene.prediction, DrawnModel):
            for name in self.due.keys() - {"score"}:
                self._clear(name)
                self._finish(name)
            return
        self.splats = len(scene.prediction.splats)
        if "profile" in self.due:
            from splatscore.profiling.profile import profile_scene

            profile = profile_scene(scene)
            write_atomically(self.due["profile"].product, json_text(profile.to_dict()))
            self._finish("profile", {"fps": profile.fps})
        if "render" in self.due:
            self._clear("render")
        if "render" in self.due and "score" not in self.due:
            _SaveRenders(self.due["render"].product).draw(scene)
            self._finish("render")

    def extensions(self, scorer: Scorer) -> list[Extension]:
        scene, saving = self.scene, [_SaveRenders(self.due["render"].product)] if "render" in self.due else []
        return [*all_extensions(scene, scorer, self.cell.extras), *saving]

    def keep(self, result: Result) -> None:
        if "render" in self.due:
            self._finish("render")
        save_result(result, self.due["score"].product)
        self._finish("score")

    def _clear(self, name: str) -> None:
        product = self.due[name].product
        if product.is_dir():
            shutil.rmtree(product)
        product.unlink(missing_ok=True)

    def _finish(self, name: str, costs: dict[str, float] | None = None) -> None:
        step = self.due.pop(name)
        written = step.digests(Contents(self.setting.output, ()), [step.product])
        step.note(self.read | written, costs)
        self._adopt(name, step, ran=True)

    def _adopt(self, name: str, step: Step, *, ran: bool) -> None:
        product = step.product
        if not product.exists():
            return
        outcome = with_stage(self.outcome, name, "ran" if ran else "reused")
        self.outcome = replace(outcome, costs=outcome.costs | step.costs)
        if name == "score":
            result = load_result(product)
            sizes = {key: value for key, value in result.inputs["prediction"].items() if key in {"bytes", "splats"}}
            scored = replace(outcome, mean=result.mean, signature=result.signature, costs=outcome.costs | sizes)
            self.outcome = replace(scored, status="done", result=product)


class _SaveRenders(Extension):
    """Writes the frames that are drawn for scoring anyway or, where nothing is scored, draws them itself."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def observe(self, item: ScoredView) -> Addition:
        self._save(item.scene, item.view, item.frame)
        return Addition()

    def draw(self, scene: Scene) -> None:
        def one(view: View) -> None:
            self._save(scene, view, scene.frame(view, scene.truth(view)))

        list(over_views(scene, one, "Rendering"))

    def _save(self, scene: Scene, view: View, frame: Frame) -> None:
        target = (self.folder / f"{view.name}.png").resolve()
        if not target.is_relative_to(self.folder.resolve()):
            raise InputError(f"The render of view {view.name} would land outside {self.folder}. Rename the view.")
        write_png(target, as_bytes(finish_render(frame, replace(scene.protocol, clamp=True))))


def _truth_identity(scene: Scene) -> Hashable:
    """Equal for scenes whose truth is prepared, and whose pairs are scored, in the same way."""
    dataset, axes = scene.dataset, axes_of("truth", "pair", "metric")

    def identity(view: View) -> Hashable:
        # Each run saves its own copy of the truth.
        path, camera = view.picture.path, view.camera
        picture = view.picture if path is None else hash_file(path) if dataset.prepared else path
        optics = camera and (camera.width, camera.height, camera.fx, camera.fy, camera.cx, camera.cy, camera.lens)
        return view.name, picture, view.mask, view.depth, optics, camera and camera.world_to_camera.tobytes()

    values = tuple(getattr(scene.protocol, axis) for axis in axes)
    return values, dataset.kind, dataset.prepared, dataset.stored_downscale, tuple(map(identity, scene.views))
