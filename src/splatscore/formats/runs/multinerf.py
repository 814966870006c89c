"""Checkpoint folders of MultiNeRF, with the renders and scores that its eval.py and render.py write."""

import re
from functools import partial
from pathlib import Path
from statistics import fmean

from splatscore.formats.files import read_text, reading
from splatscore.formats.folders import picture_at
from splatscore.formats.runs.layout import (
    BLENDER_CAMERAS,
    find_cameras,
    holds_any,
    is_single_pool,
    locate_dataset,
    numbered,
    numbers_in,
    pick_iteration,
    position_name,
    read_scores_file,
)
from splatscore.formats.runs.trainer import Trainer
from splatscore.model.finding import Finding
from splatscore.model.run import LostConfiguration, RecordedScores, Run, RunImages, RunModel, RunSplit, SavedImages

_CONFIGURATION = "config.gin"
_RENDERS = "test_preds"
_METRICS = ("psnr", "ssim", "cc_psnr", "cc_ssim")


def _recognises(folder: Path) -> bool:
    return holds_any(folder, *(f"{place}/color_[0-9]*.png" for place in (_RENDERS, f"render/{_RENDERS}_step_*")))


def _read(folder: Path, iteration: int | None, dataset: Path | None) -> Run:
    saved = folder / _RENDERS
    rendered = _renders_by_step(folder)
    step = pick_iteration(folder, iteration, rendered) or 0
    text = read_text(folder / _CONFIGURATION) if (folder / _CONFIGURATION).is_file() else ""
    # gin moves a long value to the next line, after a backslash.
    options = dict(re.findall(r"""^Config\.(\w+) *= *(?:\\\s+)?['"]?(.*?)['"]?\s*$""", text, re.MULTILINE))
    with reading(folder / _CONFIGURATION, "MultiNeRF's configuration"):
        settings = _settings(options) if options else {}
    recorded_dataset = locate_dataset(options.get("data_dir", "None").removesuffix("None"), folder)
    is_blender = options.get("dataset_loader") == "blender"
    cameras = find_cameras(dataset or recorded_dataset, BLENDER_CAMERAS if is_blender else "sparse/0")
    findings: list[Finding] = []
    columns: dict[str, list[float]] = {}
    for metric in _METRICS:
        columns |= read_scores_file(partial(_read_column, metric), saved / f"metric_{metric}_{step}.txt", findings)
    rows = [numbers_in(dict(zip(columns, row, strict=True))) for row in zip(*columns.values(), strict=False)]
    return Run(
        path=folder,
        trainer="multinerf",
        iteration=step,
        settings=settings,
        lost_configuration=None if options else LostConfiguration(_CONFIGURATION),
        dataset=recorded_dataset,
        camera_file=cameras,
        split=RunSplit(
            held_out=options.get("llff_use_all_images_for_training") != "True",
            advice="llff_use_all_images_for_training = False",
            ignores_dataset_lists=is_single_pool(cameras),
        ),
        model=RunModel(unsupported="it is a NeRF, which only MultiNeRF can render"),
        images=RunImages(
            test=SavedImages({position_name(index): picture_at(file) for index, file in rendered[step].items()}),
            iterations=list(rendered),
            advice="Config.eval_render_interval = 1",
        ),
        recorded=RecordedScores(
            mean=numbers_in({metric: fmean(values) for metric, values in columns.items() if values}),
            views={position_name(index): row for index, row in enumerate(rows)},
        ),
        findings=findings,
    )


def _renders_by_step(folder: Path) -> dict[int, dict[int, Path]]:
    """List the renders of each step by their position among the test views."""
    places = list(numbered(folder.glob("render/*"), rf"{_RENDERS}_step_(\d+)").items())
    # Each run of eval.py overwrites its renders, so they belong to the last step that has scores.
    scored = numbered((folder / _RENDERS).glob("metric_psnr_*"), r"metric_psnr_(\d+)\.txt")
    rendered: dict[int, dict[int, Path]] = {}
    for step, place in (max(scored, default=0), folder / _RENDERS), *places:
        files = numbered(place.glob("color_*.png"), r"color_(\d+)\.png")
        # eval.py may save only every Nth view, and render.py may have been stopped.
        if len(files) > len(rendered.get(step, ())):
            rendered[step] = files
    return rendered or {0: {}}


def _settings(options: dict[str, str]) -> dict[str, object]:
    return {
        "downscale": max(1, int(options.get("factor", 1))),
        "holdout": f"every-{options.get('llffhold', 8)}",
        "holdout_order": "file" if options.get("load_alphabetical") == "False" else "name",
    }


def _read_column(metric: str, path: Path) -> dict[str, list[float]]:
    with reading(path, "MultiNeRF's scores"):
        return {metric: [float(value) for value in read_text(path).split()]}


TRAINER = Trainer(
    name="multinerf",
    recognises=_recognises,
    read=_read,
    configurations=(_CONFIGURATION,),
    renders_pattern=rf"{_RENDERS}|render/{_RENDERS}_step_(\d+)",
)
