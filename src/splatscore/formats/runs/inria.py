"""Run folders of Inria's trainer and its forks."""

import ast
import contextlib
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from splatscore.formats.files import read_json, read_text, reading
from splatscore.formats.folders import view_name
from splatscore.formats.runs.inria_forks import fork_of
from splatscore.formats.runs.inria_scores import read_means, read_per_view
from splatscore.formats.runs.layout import (
    BLENDER_CAMERAS,
    find_cameras,
    holds_any,
    is_single_pool,
    locate_dataset,
    numbered,
    pick_iteration,
    ply_header,
    position_name,
    read_image_folders,
    read_scores_file,
    with_deleted_views,
)
from splatscore.formats.runs.trainer import Trainer
from splatscore.model.arrays import Doubles
from splatscore.model.camera import Camera
from splatscore.model.errors import InputError
from splatscore.model.finding import Finding
from splatscore.model.run import LostConfiguration, RecordedScores, Run, RunImages, RunModel, RunSplit
from splatscore.model.wording import some
from splatscore.protocol.splits import natural_key

_OPTIONS_FIX = "It should be one line, Namespace(name=value, ...), as train.py wrote it."
_KNOWN_OPTIONS = {
    *("sh_degree", "source_path", "model_path", "images", "resolution", "white_background", "data_device", "eval"),
    *("depths", "train_test_exp", "antialiasing"),
    "render_items",
    *("kernel_size", "ray_jitter", "resample_gt_image", "load_allres", "sample_more_highres"),
}
"""The options of Inria's two versions, of 2DGS and of Mip-Splatting. Any other shows an unknown fork."""
_DYNAMIC_OPTIONS = {"kplanes_config", "timebase_pe", "is_6dof", "deform_type", "gaussian_dim", "time_duration"}
_DYNAMIC_FILES = re.compile(r"deform|motion|dynamic|temporal|\bntc", re.IGNORECASE)
_NETWORK_SUFFIXES = {".pth", ".pt", ".ckpt", ".safetensors"}
_HARMLESS_WEIGHTS = re.compile(r"chkpnt|optimi[sz]er|classifier|^app\.", re.IGNORECASE)
"""Files that do not change a test render: training state, a segmentation head, and PGSR's training exposures."""
_TRAINING_FILES = ("input.ply", "events.out.*")
"""They tell the trainer's own folder from a model that was published with its cameras."""
_TEST_EVERY = 8


def _recognises(folder: Path) -> bool:
    return holds_any(folder, "cfg_args", "test/ours_*", "train/ours_*", "point_cloud/iteration_*")


def _model_of_iteration(folder: Path) -> Path | None:
    """Find the model in a folder such as point_cloud/iteration_30000."""
    return model if (model := folder / "point_cloud.ply").is_file() and not _recognises(folder) else None


def read_cfg_args(path: Path) -> dict[str, Any]:
    """Read the options in a `Namespace(...)` line as literals. Nothing in it is run."""
    with reading(path, "Inria's options", _OPTIONS_FIX):
        call = ast.parse(read_text(path).strip(), mode="eval").body
        if not (isinstance(call, ast.Call) and ast.unparse(call.func) in {"Namespace", "argparse.Namespace"}):
            raise ValueError("it is no Namespace")
        return {str(keyword.arg): _literal(keyword.value) for keyword in call.keywords}


def read_options(folder: Path) -> dict[str, Any]:
    """Read a run's cfg_args. Published runs often lack that file."""
    return read_cfg_args(folder / "cfg_args") if (folder / "cfg_args").is_file() else {}


def _literal(node: ast.expr) -> Any:
    """Read one value. Forks also store objects: PosixPath('x') becomes its argument, and any other becomes None."""
    if isinstance(node, ast.Call) and ast.unparse(node.func).endswith("Path") and len(node.args) == 1:
        node = node.args[0]
    try:
        return ast.literal_eval(node)
    except ValueError:
        return None


def read_inria_run(
    folder: Path, iteration: int | None, dataset: Path | None = None, overrides: Mapping[str, Any] | None = None
) -> Run:
    """Read a run. `overrides` outrank cfg_args, as the flags of render.py do."""
    stored = read_options(folder)
    options = stored | dict(overrides or {})
    models = numbered(folder.glob("point_cloud/iteration_*"), r"iteration_(\d+)")
    checkpoints = numbered(folder.glob("chkpnt*.pth"), r"chkpnt(\d+)\.pth")
    checkpoints |= {n: ply for n, parent in models.items() if (ply := _model_of_iteration(parent))}
    fork = fork_of(options)
    tests, trains = (_rendered_folders(folder / name, options) for name in (fork.test_folder, "train"))
    findings: list[Finding] = []
    means = read_scores_file(read_means, folder / f"results{fork.scores_suffix}.json", findings)
    scores = read_scores_file(read_per_view, folder / f"per_view{fork.scores_suffix}.json", findings)
    scored = numbered(map(Path, [*means, *scores]), r"ours_(\d+)")
    iteration = pick_iteration(folder, iteration, {*checkpoints, *tests, *trains} or scored)
    at = -1 if iteration is None else iteration
    saved = read_image_folders(*tests[at]) if at in tests else None
    recorded = RecordedScores(
        mean=fork.renamed(means.get(f"ours_{at}", {})),
        views={name: fork.renamed(row) for name, row in scores.get(f"ours_{at}", {}).items()},
    )
    recorded_dataset = locate_dataset(options.get("source_path"), folder)
    cameras = find_cameras(dataset or recorded_dataset, "sparse/0", BLENDER_CAMERAS)
    listed = _listed_views(folder / "cameras.json") if fork.test_folder == "test" else []
    exposures = _read_exposures(folder / "exposure.json") if options.get("train_test_exp", not stored) else {}
    # Exposures are learned only with --train_test_exp.
    if any((exposure != np.eye(3, 4)).any() for exposure in exposures.values()):
        options = {"train_test_exp": True, **options}
    renders = saved.renders if saved else {}
    if "eval" not in options and _starts_with_training_views(folder / "cameras.json", listed, len(renders), cameras):
        options = {**options, "eval": False}
    split = _split(listed, options, renders or recorded.views, was_tested=bool(tests or scored))
    if saved and (stale := _stale_names(saved.renders, split.test_names, listed)):
        saved, recorded = saved.without(stale), _scores_without(stale, recorded)
        message = (
            f"{len(stale)} saved renders are left out, because cameras.json shows that they are not test views of "
            f"this run: {some(stale)}."
        )
        fix = f"Remove them from {tests[at][0].parent}. They are probably left over from an earlier run."
        findings.append(Finding("stale-renders", "warning", message, {"views": stale}, fix=fix))
    if saved:
        saved = with_deleted_views(saved, _numbered_test_views(saved.renders, split.test_names, recorded.views))
    with reading(folder / "cfg_args", "Inria's options", _OPTIONS_FIX):
        settings = _settings(options)
    by_halves = bool(options.get("train_test_exp"))
    return Run(
        path=folder,
        trainer=fork.preset or _version(folder, options, checkpoints.get(at)),
        is_unknown_fork=not stored or not stored.keys() <= _KNOWN_OPTIONS,
        iteration=iteration,
        settings=settings,
        lost_configuration=None if stored else LostConfiguration("cfg_args", holds_any(folder, *_TRAINING_FILES)),
        dataset=recorded_dataset,
        camera_file=cameras,
        split=replace(split, ignores_dataset_lists=is_single_pool(cameras)),
        model=RunModel(
            path=checkpoints.get(at),
            checkpoints=checkpoints,
            unsupported=fork.unsupported or _unsupported(folder, options),
            exposures=exposures if by_halves else {},
        ),
        images=RunImages(
            test=saved,
            train=read_image_folders(*trains[at], "train") if at in trains else None,
            iterations=sorted({*tests, *trains}),
            masks=folder / fork.masks if fork.masks and (folder / fork.masks).is_dir() else None,
            are_exact=True,
            are_halves=by_halves,
            test_cameras=partial(_read_cameras, folder / "cameras.json") if split.test_names else None,
        ),
        recorded=recorded,
        findings=findings,
    )


def _version(folder: Path, options: Mapping[str, Any], model: Path | None) -> str:
    # A fork's folder may look like any other, but its model does not.
    header = ply_header(model) if model and model.suffix == ".ply" else b""
    if "kernel_size" in options or b" filter_3D" in header or holds_any(folder, "test/ours_*/test_preds_*"):
        return "mip-splatting"
    has_surfels = b" scale_1" in header and b" scale_2" not in header
    if "render_items" in options or has_surfels or holds_any(folder, "t*/ours_*/vis"):
        return "2dgs"
    is_recent = "depths" in options or "train_test_exp" in options or (folder / "exposure.json").is_file()
    return "inria-2024" if is_recent else "inria-2023"


def _unsupported(folder: Path, options: Mapping[str, Any]) -> str | None:
    """Forks that need more than the splats save a network with each iteration, or record its options."""
    paths = sorted(path for pattern in ("*.*", "*/*.*", "*/iteration_*/*") for path in folder.glob(pattern))
    files = [path.relative_to(folder) for path in paths if not _HARMLESS_WEIGHTS.search(path.name)]
    stored = [file.as_posix() for file in files if file.suffix in {*_NETWORK_SUFFIXES, ".npz", ".npy", ".pkl", ".bin"}]
    networks = [file.as_posix() for file in files if file.suffix in _NETWORK_SUFFIXES and len(file.parts) > 2]
    if signs := [*filter(_DYNAMIC_FILES.search, stored), *sorted(options.keys() & _DYNAMIC_OPTIONS)]:
        return f"its splats move with time ({signs[0]})"
    if options.get("train_test_exp") and not (folder / "exposure.json").is_file():
        return "its exposure.json is missing, and --train_test_exp applies those exposures to each render"
    return f"its renders also depend on a network ({networks[0]})" if networks else None


def _settings(options: Mapping[str, Any]) -> dict[str, object]:
    # Without cfg_args, nothing tells this run from one of the version that has antialiasing.
    settings: dict[str, object] = {} if options.keys() - {"train_test_exp", "eval"} else {"antialiasing": "auto"}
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
    if (period := options.get("llffhold") or 0) > 1:
        settings["holdout"] = f"every-{period}"
    if (count := options.get("n_views") or options.get("n_sparse") or 0) > 0:
        settings["train_views"] = count
    if options.get("train_test_exp"):
        settings["crop_half"] = "right"
    return settings


def image_folders(method: Path, resolution: object = -1) -> tuple[Path, Path]:
    """Find the renders and the ground truth of one `ours_N`. Mip-Splatting keeps a pair for each resolution."""
    scaled = sorted(path.name.removeprefix("test_preds_") for path in method.glob("test_preds_*"))
    if not scaled or (method / "renders").is_dir():
        return method / "renders", method / "gt"
    suffix = str(resolution) if str(resolution) in scaled else scaled[0]
    return method / f"test_preds_{suffix}", method / f"gt_{suffix}"


def _rendered_folders(split: Path, options: Mapping[str, Any]) -> dict[int, tuple[Path, Path]]:
    """List the folders that hold renders, by iteration. render.py also makes empty ones."""
    methods = numbered(split.glob("ours_*"), r"ours_(\d+)")
    pairs = {n: image_folders(method, options.get("resolution", -1)) for n, method in methods.items()}
    return {n: pair for n, pair in pairs.items() if any(pair[0].glob("[!.]*"))}


def _listed_views(file: Path) -> list[str]:
    with reading(file, "Inria's cameras"):
        return [view_name(str(camera["img_name"])) for camera in read_json(file)] if file.is_file() else []


def _starts_with_training_views(file: Path, names: list[str], render_count: int, cameras: Path | None) -> bool:
    """Say whether cameras.json lists a Blender dataset's training views first, which it does only without --eval."""
    if names and cameras and cameras.name == BLENDER_CAMERAS:
        # The names do not tell the two splits apart, but the positions of the cameras do.
        with contextlib.suppress(InputError), reading(cameras, "Blender's cameras"):
            position = read_json(file)[0]["position"]
            training, test = (
                np.array(read_json(path)["frames"][0]["transform_matrix"])[:3, 3]
                for path in (cameras, cameras.with_name("transforms_test.json"))
            )
            return np.allclose(position, training, atol=1e-4) and not np.allclose(position, test, atol=1e-4)
    # Both splits start with the same name, and the renders are as many as the views of the second.
    second = names.index(names[0], 1) if names and names[0] in names[1:] else 0
    return 0 < second != render_count == len(names) - second


def _split(names: list[str], options: Mapping[str, Any], renders: Collection[str], *, was_tested: bool) -> RunSplit:
    """Find the split from cfg_args and from cameras.json, which lists the test views first and marks no boundary."""
    held_out = bool(options["eval"]) if "eval" in options else was_tested or None
    split = RunSplit(held_out=held_out, advice="--eval")
    if not names:
        return split
    # Photos are sorted by name on both sides of the boundary. Blender's names start again there.
    restarts, ordered = _sorted_parts(names)
    if held_out is False or ("eval" not in options and not restarts and len(names) > _TEST_EVERY):
        return replace(split, held_out=False, test_names=[], training_names=names)
    if names[0] in names[1:]:
        restarts = [names.index(names[0], 1)]
    elif held_out and not restarts and 1 < len(names) <= _TEST_EVERY:
        # So few views have one test view, which is the first by name.
        restarts = [1] if len(renders) <= 1 or names[0] in renders else []
    if len(restarts) != 1:
        return replace(split, undivided_names=names) if held_out and not restarts and len(names) > 1 else split
    test, training = names[: restarts[0]], names[restarts[0] :]
    if len(test) != len(renders) == len(training) and not {*test} & {*renders}:
        # This fork lists its training views first.
        test, training = training, test
    elif not renders and len(test) > len(training) and training == ordered[::_TEST_EVERY]:
        # Either this fork lists its training views first, or it trains on the usual test views.
        return replace(split, held_out=True, undivided_names=names)
    if options.get("train_test_exp"):
        # The test views are listed again, because their left halves are trained on.
        training = [name for name in training if name not in test]
    return replace(split, held_out=True, test_names=test, training_names=training)


def _sorted_parts(names: list[str]) -> tuple[list[int], list[str]]:
    """Give the positions at which the names stop rising, and the names in the trainer's sorted order.

    Inria's trainer sorts the names as text, and some forks sort them by number. The order with fewer breaks is taken.
    """
    keys: list[Callable[[str], Any]] = [str, natural_key]
    readings = (
        ([at for at, (a, b) in enumerate(pairwise(map(key, names)), 1) if b <= a], sorted(names, key=key))
        for key in keys
    )
    return min(readings, key=lambda reading: len(reading[0]))


def _stale_names(renders: Collection[str], test: Sequence[str] | None, listed: Sequence[str]) -> list[str]:
    """List the renders that are not of the run's test views. render.py never removes the files of an earlier run."""
    expected = {*(listed if test is None else test)}
    if position_name(0) in renders and not expected.issuperset(renders):
        positions = {*map(position_name, range(len(test or ())))}
        return [name for name in renders if name not in positions] if test and positions <= {*renders} else []
    # Renders that are named after the photos share some names with the list. Any others cannot be judged.
    is_judged = not expected.isdisjoint(renders) and not all(name.isdecimal() for name in {*renders} - expected)
    return [name for name in renders if name not in expected] if is_judged else []


def _numbered_test_views(renders: Collection[str], test: Sequence[str] | None, scored: Collection[str]) -> list[str]:
    """List the names that a whole set of numbered renders would have, as far as the run's other files show."""
    positions = [position_name(index) for index in range(len(scored or test or ()))]
    are_positions = {*renders} <= {*positions} >= {*scored} and not {*renders} <= {*(test or ())}
    return positions if are_positions else []


def _scores_without(names: Collection[str], scores: RecordedScores) -> RecordedScores:
    views = {name: row for name, row in scores.views.items() if name not in names}
    # The recorded mean is kept only if it is known not to include those renders.
    is_unaffected = bool(views) and len(views) == len(scores.views)
    return scores if is_unaffected else RecordedScores(views=views)


def _read_cameras(file: Path) -> dict[str, Camera | None]:
    from splatscore.formats.datasets.inria_cameras import read_inria_cameras

    # Blender's names repeat in the training views, which come after the test views.
    return {view.name: view.camera for view in reversed(read_inria_cameras(file).views)}


def _read_exposures(path: Path) -> dict[str, Doubles]:
    if not path.is_file():
        return {}
    with reading(path, "Inria's exposures"):
        return {view_name(name): np.array(rows, np.float64).reshape(3, 4) for name, rows in read_json(path).items()}


TRAINER = Trainer(
    name="inria",
    recognises=_recognises,
    read=read_inria_run,
    configurations=("cfg_args",),
    renders_pattern=r"(?:test|eval)(?:/ours_(\d+)(?:/renders|/test_preds_-?\d+)?)?",
    model_pattern=r"point_cloud/iteration_(\d+)/[^/]+|chkpnt(\d+)[^/]*",
    model_in_folder=_model_of_iteration,
    native_models=("*.pth",),
    keeps_exports=True,
)
