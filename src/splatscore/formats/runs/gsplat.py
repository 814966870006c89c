"""Result folders of gsplat's example trainers."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from splatscore.formats.files import read_json, reading
from splatscore.formats.runs.frames import HALF_TURNS, camera_poses, rotate_up_onto, similarity, to_colmap_world
from splatscore.formats.runs.layout import (
    find_cameras,
    holds_any,
    is_single_pool,
    locate_dataset,
    numbered,
    numbers_in,
    pick_iteration,
    read_scores_file,
    read_side_by_side,
    start_of,
)
from splatscore.formats.runs.tagged_yaml import read_tagged_yaml
from splatscore.formats.runs.trainer import Trainer
from splatscore.model.arrays import Doubles
from splatscore.model.dataset import Dataset
from splatscore.model.finding import Finding
from splatscore.model.run import LostConfiguration, RecordedScores, Run, RunImages, RunModel, RunSplit, WorldFrame

_CONFIGURATIONS = ("cfg.yml", "cfg.json")
"""The 2DGS trainer writes JSON, and so does the main trainer up to version 1.2."""
_TRAINING_FILES = ("tb", "stats", "renders", "videos")
"""They tell the trainer's own folder from checkpoints that were copied out of it."""
_UNSUPPORTED_OPTIONS = {
    "app_opt": "its colours come from a network (app_opt)",
    "with_ut": "it was rendered by the unscented transform (with_ut)",
    "with_eval3d": "its splats were evaluated in 3D (with_eval3d)",
}
_ADDED_IN_1_5 = {"save_ply", "ply_steps", "with_ut", "use_fused_bilagrid"}
_ADDED_AFTER_1_5 = {"post_processing", "color_correct_method", "data_type"}


def _recognises(folder: Path) -> bool:
    return holds_any(folder, "ckpts/ckpt_*.pt", "stats/val_step*.json", "renders/val_step*.png") or any(
        b"data_factor" in start_of(folder / name) for name in _CONFIGURATIONS
    )


def _read(folder: Path, iteration: int | None, dataset: Path | None) -> Run:
    file = next((folder / name for name in _CONFIGURATIONS if (folder / name).is_file()), None)
    with reading(file or folder, "gsplat's configuration"):
        config = dict((read_json if file.suffix == ".json" else read_tagged_yaml)(file)) if file else {}
        settings = _settings(config)
    # The PLY needs no torch. Reading the first rank's file reads the others too.
    checkpoints = numbered(folder.glob("ckpts/*.pt"), r"ckpt_(\d+)(?:_rank0)?\.pt")
    checkpoints |= numbered(folder.glob("ply/*.ply"), r"point_cloud_(\d+)\.ply")
    scores = numbered(folder.glob("stats/*.json"), r"val_step(\d+)\.json")
    files = list(folder.glob("renders/val_*.png"))
    rendered = {step: numbered(files, rf"val_step{step}_(\d+)\.png") for step in numbered(files, r"val_step(\d+)_.*")}
    if not rendered and (overwritten := numbered(files, r"val_(\d+)\.png")):
        rendered = {max(scores or checkpoints, default=0): overwritten}
    iteration = pick_iteration(folder, iteration, {*checkpoints, *rendered})
    at = -1 if iteration is None else iteration
    findings = []
    if later := [step for step in scores if step > max([*checkpoints, *rendered], default=step)]:
        message = f"The run recorded scores at step {later[-1]}, but kept no checkpoint or render of it. This is {at}."
        findings.append(Finding("earlier-iteration", "info", message, {"iteration": at, "last": later[-1]}))
    recorded_dataset = locate_dataset(config.get("data_dir"), folder)
    cameras = find_cameras(dataset or recorded_dataset, "sparse/0", "sparse")
    training = read_scores_file(_read_scores, folder / f"stats/train_step{at:04d}_rank0.json", [])
    # An earlier step has the same test views, so it shows whether the last renders of this one are missing.
    count = max((max(files, default=-1) + 1 for step, files in rendered.items() if step < at), default=0)
    # gsplat can only make the images smaller by a factor N for which the dataset has an images_N folder.
    needs_size = holds_any(folder, *_TRAINING_FILES) and holds_any(dataset or folder, "images_*")
    return Run(
        path=folder,
        trainer=_version(config),
        is_unknown_fork=not config,
        iteration=iteration,
        settings=settings,
        lost_configuration=None if config else LostConfiguration("cfg.yml", needs_size),
        dataset=recorded_dataset,
        camera_file=cameras,
        split=RunSplit(held_out=bool(config or rendered) or None, ignores_dataset_lists=is_single_pool(cameras)),
        model=RunModel(
            path=checkpoints.get(at),
            checkpoints=checkpoints,
            unsupported=_unsupported(config),
            frames=_frames if config.get("normalize_world_space", True) else RunModel().frames,
        ),
        images=RunImages(test=read_side_by_side(rendered.get(at, {}), count=count), iterations=list(rendered)),
        recorded=RecordedScores(
            mean=read_scores_file(_read_scores, scores[at], findings) if at in scores else {},
            train_seconds=training.get("ellipse_time"),
        ),
        findings=findings,
    )


def _version(config: Mapping[str, Any]) -> str:
    """The configuration names no version, so the options that it has must show it."""
    if config.keys() & _ADDED_AFTER_1_5 or "normal_loss" in config or not config.keys() & {"strategy", "grow_grad2d"}:
        return "gsplat"
    return "gsplat-1.5" if config.keys() & _ADDED_IN_1_5 else "gsplat-1.4"


def _settings(config: Mapping[str, Any]) -> dict[str, object]:
    axes = {"data_factor": "downscale", "antialiased": "antialiasing", "near_plane": "near", "lpips_net": "lpips_net"}
    settings: dict[str, object] = {axis: config[key] for key, axis in axes.items() if config.get(key) is not None}
    settings |= {"background": "black", "holdout": f"every-{config.get('test_every', 8)}"}
    if config.get("lpips_net") == "vgg":
        settings["lpips_input"] = "unit"
    return settings


def _unsupported(config: Mapping[str, Any]) -> str | None:
    if (model := config.get("camera_model", "pinhole")) != "pinhole":
        return f"it was rendered through a {model} camera"
    # Only the 2DGS trainer has this option, whether it is on or off.
    if "normal_loss" in config:
        return "gsplat's 2DGS trainer has a surfel renderer of its own"
    # A bilateral grid acts only on training views.
    if (module := config.get("post_processing")) and module != "bilateral_grid":
        return f"its test renders pass through a learned module ({module})"
    return next((reason for option, reason in _UNSUPPORTED_OPTIONS.items() if config.get(option)), None)


def _read_scores(path: Path) -> dict[str, float]:
    with reading(path, "gsplat's scores"):
        return numbers_in(read_json(path))


def _frames(dataset: Dataset) -> list[WorldFrame]:
    poses, back = camera_poses(dataset), to_colmap_world(dataset)
    if not (dataset.points and len(poses) > 1 and len(points := dataset.points()) > 3):
        return []
    points = points @ back[:3, :3].T + back[:3, 3]
    return [WorldFrame("gsplat", frame @ back) for frame in _normalise(back @ poses, points)]


def _normalise(poses: Doubles, points: Doubles) -> list[Doubles]:
    """Compute gsplat's normalisation of (N, 4, 4) camera-to-world poses and sparse points.

    It rotates the points onto their principal axes, whose signs depend on the linear-algebra library and on gsplat's
    version. So there are four answers, half a turn apart. The likeliest is first.
    """
    level = rotate_up_onto(poses, np.array([0.0, -1, 0]))
    centres, forwards = poses[:, :3, 3] @ level.T, poses[:, :3, 2] @ level.T
    focus = np.median(centres - (centres * forwards).sum(axis=1, keepdims=True) * forwards, axis=0)
    levelled = similarity(level, focus, 1 / np.median(np.linalg.norm(centres - focus, axis=1)))
    points = points @ levelled[:3, :3].T + levelled[:3, 3]
    if not np.isfinite(points).all():
        return []
    axes = np.linalg.eigh(np.cov(points, rowvar=False))[1][:, ::-1]
    axes = axes * [np.sign(np.linalg.det(axes)), 1, 1]
    aligned = similarity(axes.T, np.median(points, axis=0) @ axes, 1) @ levelled
    heights = points @ axes[:, 2]
    upright = HALF_TURNS[int(np.median(heights) > heights.mean())] @ aligned
    return [turn @ upright for turn in HALF_TURNS]


TRAINER = Trainer(
    name="gsplat",
    recognises=_recognises,
    read=_read,
    configurations=_CONFIGURATIONS,
    renders_pattern="renders",
    model_pattern=r"(?:ply|ckpts)/\D*(\d+)[^/]*",
    native_models=("*.pt",),
    keeps_exports=True,
    model_name="gsplat",
    moves_world=True,
    frames=_frames,
)
