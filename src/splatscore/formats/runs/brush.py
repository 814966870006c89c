"""Export folders of brush."""

import re
from pathlib import Path

from splatscore.formats.files import read_text
from splatscore.formats.folders import list_pictures
from splatscore.formats.runs.layout import numbered, pick_iteration
from splatscore.model.dataset import Run


def is_brush_run(folder: Path) -> bool:
    return bool(_exports(folder)) or any(folder.glob("eval_[0-9]*/*.*.png"))


def _exports(folder: Path) -> dict[int, Path]:
    return numbered(folder.glob("export_*.ply"), r"export_(\d+)\.ply")


def read_brush_run(folder: Path, iteration: int | None) -> Run:
    checkpoints, evaluations = _exports(folder), numbered(folder.glob("eval_*/"), r"eval_(\d+)")
    iteration = pick_iteration(folder, iteration, {*checkpoints, *evaluations})
    at = -1 if iteration is None else iteration
    place = folder.resolve()
    dataset = place.with_name(place.name.removesuffix("_exports")) if place.name.endswith("_exports") else None
    arguments = read_text(dataset / "args.txt") if dataset and (dataset / "args.txt").is_file() else ""
    options = dict(re.findall(r"--([a-z-]+)[=\s]+(\d+)", arguments))
    settings: dict[str, object] = {"background": "black", "size_cap": options.get("max-resolution", 1920)}
    if period := options.get("eval-split-every"):
        settings["holdout"] = f"every-{period}"
    return Run(
        path=folder,
        trainer="brush",
        iteration=iteration,
        settings=settings,
        dataset=dataset,
        checkpoint=checkpoints.get(at),
        checkpoints=checkpoints,
        rendered=list(evaluations),
        split="val-else-test",
        renders=list_pictures(evaluations[at]) if at in evaluations else None,
        holds_out_views=True if period or evaluations else None,
        # Flags on its command line are recorded nowhere, so the saved renders may be the only trace of the split.
        held_out=list({name: None for saved in evaluations.values() for name in list_pictures(saved)}) or None,
    )
