"""Result folders of gsplat's example trainers."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from splatscore.formats.files import read_json, reading
from splatscore.formats.runs.layout import (
    locate,
    mentions,
    numbered,
    numbers_in,
    pick_iteration,
    read_if_sound,
    split_canvases,
)
from splatscore.model.dataset import Run
from splatscore.model.finding import Finding

_OTHER_RENDERERS = {
    "app_opt": "its colours come from a network (app_opt)",
    "with_ut": "it was drawn by the unscented transform (with_ut)",
    "with_eval3d": "its splats were evaluated in 3D (with_eval3d)",
    "normal_loss": "gsplat's 2DGS trainer has a surfel renderer of its own",
}
_ADDED_IN_1_5 = {"save_ply", "ply_steps", "with_ut", "use_fused_bilagrid"}
_ADDED_SINCE = {"post_processing", "color_correct_method", "data_type"}
"""The configuration names no version, so the options that it knows of stand in for one."""


def is_gsplat_run(folder: Path) -> bool:
    patterns = "ckpts/ckpt_*.pt", "stats/val_step*.json", "renders/val_step*.png"
    return any(any(folder.glob(pattern)) for pattern in patterns) or mentions(folder / "cfg.yml", b"data_factor")


def _read_config(folder: Path) -> dict[str, Any]:
    from splatscore.formats.runs.tagged_yaml import read_tagged_yaml

    return read_tagged_yaml(folder / "cfg.yml") if (folder / "cfg.yml").is_file() else {}


def read_gsplat_run(folder: Path, iteration: int | None) -> Run:
    config = _read_config(folder)
    # The PLY needs no torch. Reading the first rank's file reads the others too.
    checkpoints = numbered(folder.glob("ckpts/*.pt"), r"ckpt_(\d+)(?:_rank0)?\.pt")
    checkpoints |= numbered(folder.glob("ply/*.ply"), r"point_cloud_(\d+)\.ply")
    scores = numbered(folder.glob("stats/*.json"), r"val_step(\d+)\.json")
    files = list(folder.glob("renders/val_*.png"))
    canvases = {step: numbered(files, rf"val_step{step}_(\d+)\.png") for step in numbered(files, r"val_step(\d+)_.*")}
    if not canvases and (overwritten := numbered(files, r"val_(\d+)\.png")):
        canvases = {max(scores or checkpoints, default=0): overwritten}
    iteration = pick_iteration(folder, iteration, {*checkpoints, *canvases})
    at = -1 if iteration is None else iteration
    renders, truth = split_canvases(canvases.get(at, {}))
    findings = []
    if later := [step for step in scores if step > max([*checkpoints, *canvases], default=step)]:
        message = f"The run recorded scores at step {later[-1]}, but kept no checkpoint or render of it. This is {at}."
        findings.append(Finding("earlier-iteration", "info", message, {"iteration": at, "last": later[-1]}))
    with reading(folder / "cfg.yml", "gsplat's configuration"):
        settings = _settings(config)
    return Run(
        path=folder,
        trainer=_trainer(config),
        iteration=iteration,
        settings=settings,
        dataset=locate(config.get("data_dir"), folder),
        checkpoint=checkpoints.get(at),
        checkpoints=dict(sorted(checkpoints.items())),
        undrawable=_undrawable(config),
        world_frame="gsplat" if config.get("normalize_world_space", True) else "dataset",
        rendered=list(canvases),
        renders=renders,
        saved_truth=truth,
        recorded_mean=read_if_sound(_read_scores, scores[at], findings) if at in scores else {},
        findings=findings,
    )


def _trainer(config: Mapping[str, Any]) -> str:
    if "strategy" not in config or config.keys() & _ADDED_SINCE:
        return "gsplat"
    return "gsplat-1.5" if config.keys() & _ADDED_IN_1_5 else "gsplat-1.4"


def _settings(config: Mapping[str, Any]) -> dict[str, object]:
    axes = {"data_factor": "downscale", "antialiased": "antialiasing", "near_plane": "near", "lpips_net": "lpips_net"}
    settings: dict[str, object] = {axis: config[key] for key, axis in axes.items() if config.get(key) is not None}
    settings |= {"background": "black", "holdout": f"every-{config.get('test_every', 8)}"}
    if config.get("lpips_net") == "vgg":
        settings["lpips_input"] = "unit"
    return settings


def _undrawable(config: Mapping[str, Any]) -> str | None:
    if (model := config.get("camera_model", "pinhole")) != "pinhole":
        return f"it was drawn through a {model} camera"
    # Only the 2DGS trainer has normal_loss at all, whether or not it was on.
    used = [key for key in _OTHER_RENDERERS if config.get(key) or (key == "normal_loss" and key in config)]
    return _OTHER_RENDERERS[used[0]] if used else None


def _read_scores(path: Path) -> dict[str, float]:
    with reading(path, "gsplat's scores"):
        return numbers_in(read_json(path))
