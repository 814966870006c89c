"""Run folders of Inria's trainer."""

import ast
from pathlib import Path
from typing import Any

from splatscore.formats.files import read_text, reading
from splatscore.formats.folders import dataset_of, list_pictures
from splatscore.model.dataset import Run
from splatscore.model.errors import InputError


def read_cfg_args(path: Path) -> dict[str, Any]:
    """The options in a `Namespace(...)` line, read as literals and never run."""
    with reading(path, "Inria's options"):
        call = ast.parse(read_text(path).strip(), mode="eval").body
        return {str(keyword.arg): ast.literal_eval(keyword.value) for keyword in call.keywords}  # type: ignore[attr-defined]


def read_inria_run(folder: Path, iteration: int | None) -> Run:
    options = read_cfg_args(folder / "cfg_args") if (folder / "cfg_args").is_file() else {}
    saved = {int(path.name.removeprefix("ours_")): path for path in folder.glob("test/ours_*")}
    if (iteration := iteration or max(saved, default=None)) not in saved:
        raise InputError(f"{folder}: there are no saved test renders of that iteration. Run render.py first.")
    assert iteration is not None
    return Run(
        path=folder,
        trainer="inria-2024" if "depths" in options else "inria-2023",
        iteration=iteration,
        settings={"background": "white" if options.get("white_background") else "black"},
        renders=list_pictures(saved[iteration] / "renders"),
        saved_truth=dataset_of(
            list_pictures(saved[iteration] / "gt"), saved[iteration] / "gt", prepared=True, split="test"
        ),
    )
