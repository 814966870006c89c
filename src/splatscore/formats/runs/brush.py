"""Export folders of brush."""

import re
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from splatscore.formats.files import read_text
from splatscore.formats.folders import list_pictures
from splatscore.formats.runs.layout import (
    BLENDER_CAMERAS,
    find_cameras,
    holds_any,
    is_single_pool,
    numbered,
    pick_iteration,
)
from splatscore.formats.runs.trainer import Trainer
from splatscore.model.dataset import View
from splatscore.model.run import LostConfiguration, Run, RunImages, RunModel, RunSplit, SavedImages


def _recognises(folder: Path) -> bool:
    return bool(_exports(folder)) or holds_any(folder, "eval_[0-9]*/*.*.png")


def _exports(folder: Path) -> dict[int, Path]:
    return numbered(folder.glob("export_*.ply"), r"export_(\d+)\.ply")


def _read(folder: Path, iteration: int | None, dataset: Path | None) -> Run:
    checkpoints = _exports(folder)
    evaluations = numbered(filter(Path.is_dir, folder.glob("eval_*")), r"eval_(\d+)")
    iteration = pick_iteration(folder, iteration, {*checkpoints, *evaluations})
    place = folder.resolve()
    beside = place.with_name(place.name.removesuffix("_exports")) if place.name.endswith("_exports") else None
    dataset = dataset or beside
    arguments = read_text(dataset / "args.txt") if dataset and (dataset / "args.txt").is_file() else ""
    options = {name: int(value) for name, value in re.findall(r"--([a-z-]+)[=\s]+(\d+)", arguments)}
    cameras = _find_cameras(dataset) if dataset else None
    settings: dict[str, object] = {"background": "black", "size_cap": options.get("max-resolution", 1920)}
    if period := options.get("eval-split-every"):
        settings["holdout"] = f"every-{period}"
    # Flags on its command line are recorded nowhere, so the saved renders may be the only trace of the split.
    rendered = {at: list_pictures(renders) for at, renders in evaluations.items()}
    test_names = list(dict.fromkeys(name for renders in rendered.values() for name in renders))
    uses_subset = period and options.keys() & {"subsample-frames", "max-frames"}
    return Run(
        path=folder,
        trainer="brush",
        iteration=iteration,
        settings=settings,
        lost_configuration=None if "max-resolution" in options else LostConfiguration("args.txt"),
        dataset=beside,
        camera_file=cameras,
        split=RunSplit(
            held_out=True if period or evaluations else None,
            advice="--eval-split-every in the dataset's args.txt",
            name="val-else-test",
            test_names=test_names or None,
            divide=partial(_divide_subset, options) if uses_subset else None,
            ignores_dataset_lists=is_single_pool(cameras),
        ),
        model=RunModel(path=checkpoints.get(-1 if iteration is None else iteration), checkpoints=checkpoints),
        images=RunImages(
            test=SavedImages(rendered[iteration]) if iteration in rendered else None, iterations=list(evaluations)
        ),
    )


def _find_cameras(dataset: Path) -> Path | None:
    """brush prefers any COLMAP model in the dataset's folder to a JSON file."""
    from splatscore.formats.datasets.colmap import find_largest_model

    if not dataset.is_dir():
        return None
    return find_largest_model(dataset) or find_cameras(dataset, "transforms.json", BLENDER_CAMERAS)


def _divide_subset(options: Mapping[str, int], views: Sequence[View]) -> tuple[Sequence[View], Sequence[View]]:
    used, period = (
        views[:: options.get("subsample-frames") or 1][: options.get("max-frames")],
        options["eval-split-every"],
    )
    return used[::period], [view for index, view in enumerate(used) if index % period]


TRAINER = Trainer(
    name="brush",
    recognises=_recognises,
    read=_read,
    renders_pattern=r"eval_(\d+)",
    model_pattern=r"export_(\d+)[^/]*",
    model_name="brush",
    holds_out_by_default=False,
)
