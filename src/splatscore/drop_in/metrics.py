"""Inria's metrics.py."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from splatscore.devices.choose import choose_device
from splatscore.formats.files import PathLike, check_writable
from splatscore.formats.folders import dataset_of, list_pictures
from splatscore.formats.runs.inria import image_folders, read_options
from splatscore.formats.runs.inria_scores import write_scores
from splatscore.metrics.scorer import Scorer
from splatscore.model.arrays import Image
from splatscore.model.dataset import Picture
from splatscore.model.errors import InputError
from splatscore.model.finding import Finding
from splatscore.model.run import Run, RunImages, RunSplit, SavedImages
from splatscore.protocol.presets import preset_named
from splatscore.results.files import InriaAnswer
from splatscore.results.result import Result
from splatscore.scene.opening import open_scene
from splatscore.scene.views import no_held_out_views
from splatscore.scoring.loop import score_scene

_PRESET = "inria-2023"
"""metrics.py is the same in every version."""
_METRICS = ("ssim", "psnr", "lpips")


def score_runs(
    model_paths: PathLike | Iterable[PathLike], resolution: int, weights: PathLike | None, device: str
) -> InriaAnswer:
    """Write results.json and per_view.json into each run. `resolution` chooses among Mip-Splatting's folders."""
    folders = [Path(path) for path in ([model_paths] if isinstance(model_paths, str | os.PathLike) else model_paths)]
    answer, work = InriaAnswer(script="metrics"), {}
    for folder in folders:
        try:
            work[folder] = _methods(folder, resolution)
        except InputError as error:
            answer.failed[folder] = str(error)
    if work:
        operations = choose_device(device).operations
        scorer = Scorer(preset_named(_PRESET).protocol, _METRICS, weights=weights, operations=operations)
    for folder, methods in work.items():
        try:
            answer.results[folder] = _score_run(folder, methods, scorer, device, answer.findings)
        except InputError as error:
            answer.failed[folder] = str(error)
    return answer


def _methods(folder: Path, resolution: int) -> dict[str, Run]:
    """List the methods of a run. As in metrics.py, every folder under test/ is one."""
    run = Run(path=folder, trainer=_PRESET, split=RunSplit(held_out=True, advice="--eval"))
    if not read_options(folder).get("eval", True):
        raise no_held_out_views(run, "use splatscore eval --split train to score")
    methods = {}
    for method in sorted((folder / "test").glob("[!.]*")):
        if not method.is_dir():
            continue
        renders, truth = image_folders(method, resolution)
        if not (pictures := _without_alpha(renders)):
            raise InputError(f"{renders}: there are no renders. Render them, or remove {method}.")
        saved_truth = dataset_of(_without_alpha(truth), truth, prepared=True, split="test")
        if stray := pictures.keys() - {view.name for view in saved_truth.views}:
            raise InputError(f"{pictures[min(stray)]}: it has no ground truth in {truth}. Render the run again.")
        methods[method.name] = replace(run, images=RunImages(test=SavedImages(pictures, saved_truth), are_exact=True))
    if not methods:
        raise InputError(f"{folder / 'test'}: there are no renders to score. Run splatscore inria render first.")
    check_writable(folder / "results.json")
    return methods


def _without_alpha(folder: Path) -> dict[str, Picture]:
    def read(picture: Picture) -> Image:
        return np.ascontiguousarray(picture.read()[..., :3])

    return {name: replace(picture, read=partial(read, picture)) for name, picture in list_pictures(folder).items()}


def _score_run(
    folder: Path, methods: Mapping[str, Run], scorer: Scorer, device: str, findings: list[Finding]
) -> dict[str, dict[str, float]]:
    """Score every method, and only then write the two files."""
    results = {
        name: score_scene(open_scene(run, None, _PRESET, device=device), scorer) for name, run in methods.items()
    }
    means = {name: _in_inrias_form(result.mean) for name, result in results.items()}
    write_scores(folder / "per_view.json", {name: _per_view(results[name], methods[name]) for name in results})
    write_scores(folder / "results.json", means)
    findings += [finding for result in results.values() for finding in result.findings if finding.severity == "warning"]
    return means


def _in_inrias_form(scores: Mapping[str, float]) -> dict[str, float]:
    return {metric.upper(): float(np.float32(scores[metric])) for metric in _METRICS}


def _per_view(result: Result, run: Run) -> dict[str, dict[str, float]]:
    assert run.images.test
    files = {name: f"{name}{image.path.suffix}" for name, image in run.images.test.renders.items() if image.path}
    views = {files[view.name]: _in_inrias_form(view.scores) for view in result.views}
    return {metric: {file: scores[metric] for file, scores in views.items()} for metric in map(str.upper, _METRICS)}
