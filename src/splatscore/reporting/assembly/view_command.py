"""The command with which a page's reader gets the images or the figure of any view."""

import os
import shlex
from pathlib import Path

from splatscore.formats.files import PathLike
from splatscore.metrics.registry import built_in_metrics
from splatscore.model.wording import joined
from splatscore.reporting.assembly.grouping import Group
from splatscore.reporting.page.parts import ViewCommand
from splatscore.results.result import Result

_HIDDEN = "…/"
"""Stands for folders that the page does not show, because they may hold the author's login."""
_UNKNOWN_TRANSFORM = "YOUR_TRANSFORM"
_GAPS = {
    _HIDDEN: f"the real folders in place of {_HIDDEN}",
    _UNKNOWN_TRANSFORM: f"the --transform that you used in place of {_UNKNOWN_TRANSFORM}",
}


def view_command(group: Group, page: Path) -> ViewCommand:
    """The command writes a second page, so that it does not replace the one that is being read.

    Results that were never saved are scored again and saved first.
    """
    inputs = [result.inputs for result in group.results]
    if not all(each.get("prediction", {}).get("path") and each.get("truth", {}).get("path") for each in inputs):
        return ViewCommand("The images were not read from files. Save them, score the files, and use report --view.")
    folder, stem = page.resolve().parent, f"{page.stem}-view"
    files, steps = [_path_from(folder, file) for file in group.files], []
    if not files:
        files = [_word(f"{stem}-{number}.json") for number, _ in enumerate(group.results, 1)]
        steps = [f"{_eval_command(each, folder)} -o {file}" for each, file in zip(group.results, files, strict=True)]
    command = " && ".join([*steps, f"splatscore report {' '.join(files)} -o {_word(f'{stem}.html')}"])
    gaps = [text for mark, text in _GAPS.items() if mark in command]
    return ViewCommand(f"Run this in the folder of this page{f', with {joined(gaps)}' if gaps else ''}:", command)


def _eval_command(result: Result, folder: Path) -> str:
    """Score the same images under the same signature. Regions and the user's own metrics are left out."""

    def path(given: str | None) -> str:
        return _path_from(folder, given, hide_distant=True) if given else ""

    prediction, truth, details = result.inputs["prediction"], result.inputs["truth"], result.details
    run, cameras = prediction.get("run"), details.get("cameras", {}).get("from")
    frame = result.decisions.get("world_frame")
    options = {
        "name": shlex.quote(result.name),
        "protocol": shlex.quote(result.signature),
        "metrics": ",".join(
            name for name, metric in built_in_metrics().items() if name in result.mean and metric.family == "image"
        ),
        "use": ("checkpoint" if prediction.get("kind") == "splats" else "renders") if run else "",
        "iteration": str(prediction.get("iteration") or "") if run else "",
        # A result holds the matrix, but not the file or the word that the user gave for it.
        "transform": _UNKNOWN_TRANSFORM if frame and frame.source == "flag" else "",
        "cameras": path(cameras) if cameras != "orbit" else "",
        "truth-mask": path(details.get("truth_mask")),
        "index": path(details.get("index", {}).get("path")),
    }
    # A run finds the ground truth that its trainer saved.
    paths = [path(run or prediction["path"]), *([] if run and truth.get("prepared") else [path(truth["path"])])]
    flags = [f"--{flag}={value}" for flag, value in options.items() if value]
    return " ".join(["splatscore eval", *paths, *flags, "--allow-missing"])


def _path_from(folder: Path, given: PathLike, *, hide_distant: bool = False) -> str:
    """Write the path so that it shows neither the author's login nor the folders that both paths lie in.

    A path that shares no folder with the page would show all of its folders. `hide_distant` keeps only its last name.
    """
    file = Path(given).resolve()
    if file.is_relative_to(Path.home()) and not folder.is_relative_to(Path.home()):
        return f"~/{shlex.quote(file.relative_to(Path.home()).as_posix())}"
    if hide_distant and file.parts[:2] != folder.parts[:2]:
        return _HIDDEN + shlex.quote(file.name)
    # On Windows, there is no relative path to another drive.
    return _word(Path(os.path.relpath(file, folder) if file.anchor == folder.anchor else file).as_posix())


def _word(path: str) -> str:
    return shlex.quote(f"./{path}" if path.startswith("-") else path)
