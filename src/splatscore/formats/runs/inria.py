"""Run folders of Inria's trainer and its forks."""

import ast
from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from splatscore.formats.datasets.inria_cameras import read_inria_cameras
from splatscore.formats.files import read_json, read_text, reading
from splatscore.formats.folders import dataset_of, list_pictures, view_name
from splatscore.formats.runs.inria_scores import read_means, read_per_view
from splatscore.formats.runs.layout import locate, numbered, pick_iteration, position_name, read_if_sound
from splatscore.model.arrays import Doubles
from splatscore.model.dataset import Dataset, Picture, Run
from splatscore.model.finding import Finding

_OPTIONS_FIX = "It should be one line, Namespace(name=value, ...), as train.py wrote it."


def is_inria_run(folder: Path) -> bool:
    patterns = "cfg_args", "test/ours_*", "train/ours_*", "point_cloud/iteration_*"
    return any(any(folder.glob(pattern)) for pattern in patterns)


def model_of_iteration(folder: Path) -> Path | None:
    """The model in a folder such as point_cloud/iteration_30000."""
    return model if (model := folder / "point_cloud.ply").is_file() and not is_inria_run(folder) else None


def read_cfg_args(path: Path) -> dict[str, Any]:
    """The options in a `Namespace(...)` line, read as literals and never run."""
    with reading(path, "Inria's options", _OPTIONS_FIX):
        call = ast.parse(read_text(path).strip(), mode="eval").body
        if not (isinstance(call, ast.Call) and ast.unparse(call.func) in {"Namespace", "argparse.Namespace"}):
            raise ValueError("it is no Namespace")
        return {str(keyword.arg): _literal(keyword.value) for keyword in call.keywords}


def read_options(folder: Path) -> dict[str, Any]:
    """A run's cfg_args, which published runs often lack."""
    return read_cfg_args(folder / "cfg_args") if (folder / "cfg_args").is_file() else {}


def _literal(node: ast.expr) -> Any:
    """Forks store objects too. PosixPath('x') stands for its argument, and the others for nothing."""
    if isinstance(node, ast.Call) and ast.unparse(node.func).endswith("Path") and len(node.args) == 1:
        node = node.args[0]
    try:
        return ast.literal_eval(node)
    except ValueError:
        return None


def read_inria_run(folder: Path, iteration: int | None, overrides: Mapping[str, Any] | None = None) -> Run:
    """`overrides` outrank cfg_args, as the flags of render.py do."""
    options = read_options(folder) | dict(overrides or {})
    models = numbered(folder.glob("point_cloud/iteration_*"), r"iteration_(\d+)")
    checkpoints = numbered(folder.glob("chkpnt*.pth"), r"chkpnt(\d+)\.pth")
    checkpoints |= {n: ply for n, parent in models.items() if (ply := model_of_iteration(parent))}
    tests, trains = (_rendered_folders(folder / split, options) for split in ("test", "train"))
    findings: list[Finding] = []
    means = read_if_sound(read_means, folder / "results.json", findings)
    scores = read_if_sound(read_per_view, folder / "per_view.json", findings)
    scored = numbered(map(Path, [*means, *scores]), r"ours_(\d+)")
    iteration = pick_iteration(folder, iteration, {*checkpoints, *tests, *trains} or scored)
    at = -1 if iteration is None else iteration
    renders, truth = _saved_pairs(tests.get(at), "test")
    train_renders, train_truth = _saved_pairs(trains.get(at), "train")
    holds_out, by_halves = bool(options.get("eval", True)), bool(options.get("train_test_exp"))
    held_out, trained = _listed_views(folder, holds_out, by_halves)
    with reading(folder / "cfg_args", "Inria's options", _OPTIONS_FIX):
        settings = _settings(options)
    return Run(
        path=folder,
        trainer=_trainer(folder, options),
        iteration=iteration,
        settings=settings,
        dataset=locate(options.get("source_path"), folder),
        checkpoint=checkpoints.get(at),
        checkpoints=dict(sorted(checkpoints.items())),
        exposures=_read_exposures(folder / "exposure.json") if by_halves else {},
        rendered=sorted({*tests, *trains}),
        renders=renders,
        saved_truth=truth,
        renders_are_exact=True,
        renders_are_halves=by_halves,
        train_renders=train_renders,
        train_truth=train_truth,
        holds_out_views=holds_out,
        held_out=held_out,
        trained=trained,
        recorded_mean=means.get(f"ours_{iteration}", {}),
        recorded_views=scores.get(f"ours_{iteration}", {}),
        findings=findings,
    )


def _trainer(folder: Path, options: Mapping[str, Any]) -> str:
    if "kernel_size" in options or any(folder.glob("test/ours_*/test_preds_*")):
        return "mip-splatting"
    if "render_items" in options or any(folder.glob("t*/ours_*/vis")):
        return "2dgs"
    is_recent = "depths" in options or "train_test_exp" in options or (folder / "exposure.json").is_file()
    return "inria-2024" if is_recent else "inria-2023"


def _settings(options: Mapping[str, Any]) -> dict[str, object]:
    # Without cfg_args, nothing tells this run from one of the version that has antialiasing.
    settings: dict[str, object] = {} if options else {"antialiasing": "auto"}
    if "white_background" in options:
        settings["background"] = "white" if options["white_background"] else "black"
    if (images := options.get("images")) and images != "images":
        settings["images"] = images
    if (resolution := options.get("resolution")) is not None:
        divisors = (1, 2, 4, 8, 16, 32, 64) if "kernel_size" in options else (1, 2, 4, 8)
        if resolution in divisors:
            settings |= {"downscale": resolution, "size_cap": 0}
        elif resolution == -1:
            settings |= {"size_cap": 1600, "cap_rule": "width"}
        else:
            settings |= {"size_cap": int(resolution), "cap_rule": "exact-width"}
    if "kernel_size" in options:
        settings["dilation"] = options["kernel_size"]
    if options.get("antialiasing") is not None:
        settings["antialiasing"] = options["antialiasing"]
    if options.get("train_test_exp"):
        settings["crop_half"] = "right"
    return settings


def picture_folders(method: Path, resolution: object = -1) -> tuple[Path, Path]:
    """Where the renders and the truth of one `ours_N` are. Mip-Splatting keeps a pair for each resolution."""
    scaled = sorted(path.name.removeprefix("test_preds_") for path in method.glob("test_preds_*"))
    if not scaled or (method / "renders").is_dir():
        return method / "renders", method / "gt"
    suffix = str(resolution) if str(resolution) in scaled else scaled[0]
    return method / f"test_preds_{suffix}", method / f"gt_{suffix}"


def _rendered_folders(split: Path, options: Mapping[str, Any]) -> dict[int, tuple[Path, Path]]:
    """By iteration. render.py makes the folders even where it has no view to put in them."""
    methods = numbered(split.glob("ours_*"), r"ours_(\d+)")
    pairs = {n: picture_folders(method, options.get("resolution", -1)) for n, method in methods.items()}
    return {n: pair for n, pair in pairs.items() if any(pair[0].glob("[!.]*"))}


def _saved_pairs(folders: tuple[Path, Path] | None, split: str) -> tuple[dict[str, Picture] | None, Dataset | None]:
    if folders is None:
        return None, None
    truth = list_pictures(folders[1])
    return list_pictures(folders[0]), dataset_of(truth, folders[1], prepared=True, split=split) if truth else None


def _listed_views(folder: Path, holds_out: bool, by_halves: bool) -> tuple[list[str] | None, list[str] | None]:
    """The held-out and the training views of cameras.json, where its order tells them apart."""
    if not (file := folder / "cameras.json").is_file():
        return None, None
    with reading(file, "Inria's cameras"):
        names = [str(camera["img_name"]) for camera in read_json(file)]
    if not holds_out:
        return [], names
    # Nothing marks where the test cameras end, but photos are sorted by name on either side of that place.
    ends = [index for index, (before, after) in enumerate(pairwise(names), 1) if after < before]
    if len(ends) != 1:
        return None, None
    # With --train_test_exp, the test views are listed again, for their left halves.
    held_out = dict.fromkeys(names[: ends[0]])
    return list(held_out), [name for name in names[ends[0] :] if not (by_halves and name in held_out)]


def posed_truth(run: Run) -> Dataset | None:
    """The run's saved truth with the cameras of its cameras.json, so that its model can be drawn without a dataset."""
    if not run.saved_truth or run.renders_are_halves or not (file := run.path / "cameras.json").is_file():
        return None
    listed = read_inria_cameras(file).views
    tests = [view for view in listed if view.split == "test"] or listed[: len(run.held_out or ())]
    cameras = {view.name: view.camera for view in tests}
    if not cameras.keys() >= {view.name for view in run.saved_truth.views}:
        cameras = {position_name(index): view.camera for index, view in enumerate(tests)}
        if cameras.keys() != {view.name for view in run.saved_truth.views}:
            return None
    return replace(run.saved_truth, views=[replace(view, camera=cameras[view.name]) for view in run.saved_truth.views])


def _read_exposures(path: Path) -> dict[str, Doubles]:
    if not path.is_file():
        return {}
    with reading(path, "Inria's exposures"):
        return {view_name(name): np.array(rows, np.float64).reshape(3, 4) for name, rows in read_json(path).items()}
