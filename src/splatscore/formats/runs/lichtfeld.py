"""Output folders of LichtFeld Studio."""

import math
from pathlib import Path
from typing import Any

from splatscore.formats.files import read_json, read_text, reading
from splatscore.formats.runs.frames import HALF_TURNS
from splatscore.formats.runs.layout import (
    BLENDER_CAMERAS,
    find_cameras,
    holds_any,
    locate_dataset,
    numbered,
    pick_iteration,
    read_scores_file,
    read_side_by_side,
    start_of,
)
from splatscore.formats.runs.trainer import Trainer
from splatscore.model.dataset import Dataset
from splatscore.model.finding import Finding
from splatscore.model.run import (
    DATASET_FRAME,
    LostConfiguration,
    RecordedScores,
    Run,
    RunImages,
    RunModel,
    RunSplit,
    WorldFrame,
)

_CONFIGURATION = "training_config.json"
_SEPARATOR = 4
"""The white columns between the ground truth and the render."""


def _recognises(folder: Path) -> bool:
    has_configuration = b'"resize_factor"' in start_of(folder / _CONFIGURATION)
    has_scores = start_of(folder / "metrics.csv").startswith(b"iteration,psnr,ssim,lpips,time_per_image")
    return has_configuration or has_scores or holds_any(folder, "eval_step_[0-9]*/0.png")


def _read(folder: Path, iteration: int | None, dataset: Path | None) -> Run:
    checkpoints = numbered(folder.glob("splat_*.ply"), r"splat_(\d+)\.ply")
    evaluations = numbered(folder.glob("eval_step_*"), r"eval_step_(\d+)")
    rendered = {at: files for at, each in evaluations.items() if (files := numbered(each.glob("*.png"), r"(\d+)\.png"))}
    iteration = pick_iteration(folder, iteration, {*checkpoints, *rendered})
    at = -1 if iteration is None else iteration
    findings: list[Finding] = []
    scores = read_scores_file(_read_scores, folder / "metrics.csv", findings)
    with reading(file := folder / _CONFIGURATION, "LichtFeld's configuration"):
        config = read_json(file) if file.is_file() else {}
        data, held_out = config.get("dataset", {}), config.get("optimization", {}).get("enable_eval")
        settings = _settings(data)
        recorded_dataset = locate_dataset(data.get("data_path"), folder)
    return Run(
        path=folder,
        trainer="lichtfeld",
        iteration=iteration,
        settings=settings,
        lost_configuration=None if config else LostConfiguration(_CONFIGURATION),
        dataset=recorded_dataset,
        camera_file=find_cameras(dataset or recorded_dataset, "sparse/0", "sparse", BLENDER_CAMERAS, "transforms.json"),
        split=RunSplit(
            held_out=bool(scores or rendered) or None if held_out is None else bool(held_out), advice="--eval"
        ),
        model=RunModel(
            path=checkpoints.get(at), checkpoints=checkpoints, frames=lambda data: _frames(data) or [DATASET_FRAME]
        ),
        images=RunImages(
            test=read_side_by_side(rendered.get(at, {}), _SEPARATOR), iterations=list(rendered), are_shuffled=True
        ),
        recorded=RecordedScores(mean=scores.get(str(at), {})),
        findings=findings,
    )


def _settings(data: dict[str, Any]) -> dict[str, object]:
    settings: dict[str, object] = {"background": "black", "holdout": f"every-{data.get('test_every', 8)}"}
    if data.get("resize_factor", 1) not in {-1, 0, 1}:
        settings["downscale"] = data["resize_factor"]
    if "max_width" in data:
        settings["size_cap"] = max(0, data["max_width"])
    if data.get("images", "images") != "images":
        settings["images"] = data["images"]
    return settings


def _read_scores(path: Path) -> dict[str, dict[str, float]]:
    """Read the means by iteration. Each run appends to the file, so the last row of an iteration counts."""
    from splatscore.formats.tables import read_table

    if len(read_text(path).strip().splitlines()) < 2:
        return {}
    with reading(path, "LichtFeld's scores"):
        table = read_table(path, str.lower)
        columns = {metric: table.numbers(metric) for metric in ("psnr", "ssim", "lpips")}
        return {
            f"{iteration:.0f}": {name: values[row] for name, values in columns.items() if not math.isnan(values[row])}
            for row, iteration in enumerate(table.numbers("iteration"))
        }


def _frames(dataset: Dataset) -> list[WorldFrame]:
    """It turns the world of a transforms.json by half a turn about y."""
    return [WorldFrame("LichtFeld", HALF_TURNS[2])] if dataset.is_transforms_json else []


TRAINER = Trainer(
    name="LichtFeld",
    recognises=_recognises,
    read=_read,
    configurations=(_CONFIGURATION,),
    renders_pattern=r"eval_step_(\d+)",
    model_pattern=r"(?:sog/)?splat_(\d+)[^/]*",
    model_name="lichtfeld",
    holds_out_by_default=False,
    frames=_frames,
)
