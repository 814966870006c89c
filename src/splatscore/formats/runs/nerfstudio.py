"""Run folders of nerfstudio, and the pictures and scores that ns-eval writes."""

import contextlib
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from splatscore.formats.files import read_json, reading
from splatscore.formats.runs.frames import read_transform
from splatscore.formats.runs.layout import locate, mentions, numbered, numbers_in, pick_iteration, split_canvases
from splatscore.model.dataset import Run
from splatscore.model.errors import InputError
from splatscore.protocol.presets import SLATE_BLUE

_CANVASES = "eval_img_*.png"


def is_nerfstudio_run(folder: Path) -> bool:
    return (
        (folder / "dataparser_transforms.json").is_file()
        or any(folder.glob(_CANVASES))
        or mentions(folder / "config.yml", b"python/object:nerfstudio")
    )


def read_nerfstudio_run(folder: Path, iteration: int | None) -> Run:
    from splatscore.formats.runs.tagged_yaml import CLASS, read_tagged_yaml

    file, saved_transform = folder / "config.yml", folder / "dataparser_transforms.json"
    config = read_tagged_yaml(file) if file.is_file() else {}
    with reading(file, "nerfstudio's configuration"):
        pipeline = config.get("pipeline", {})
        manager, model = pipeline.get("datamanager", {}), pipeline.get("model", {})
        parser = manager.get("dataparser", {})
        is_splats = "rasterize_mode" in model or "splat" in f"{config.get('method_name')}{model.get(CLASS)}".lower()
        kind = parser.get(CLASS, "").removesuffix("DataParserConfig").lower()
        settings = _view_settings(parser, kind) | _truth_settings(manager, parser)
        settings |= _drawing_settings(model, is_splats, kind)
        dataset = locate(config.get("data") or manager.get("data") or parser.get("data"), folder)
    checkpoints = numbered(folder.glob("nerfstudio_models/*.ckpt"), r"step-(\d+)\.ckpt")
    scored_at, scores = _read_scores(folder)
    last = max(checkpoints, default=scored_at or 0)
    # ns-eval and ns-export write wherever they are told to, so only what was put inside the run can be found.
    if exported := next((ply for pattern in ("splat.ply", "*/splat.ply") for ply in folder.glob(pattern)), None):
        checkpoints.setdefault(last, exported)
    pictures = next((path.parent for pattern in (_CANVASES, f"*/{_CANVASES}") for path in folder.glob(pattern)), None)
    canvases = numbered(pictures.glob(_CANVASES), r"eval_img_(\d+)\.png") if pictures else {}
    rendered = [last if scored_at is None else scored_at] if canvases else []
    iteration = pick_iteration(folder, iteration, {*checkpoints, *rendered})
    renders, truth = split_canvases(canvases if iteration in rendered else {})
    is_nerf = not is_splats if config else bool(pictures and any(pictures.glob("eval_accumulation_*")))
    return Run(
        path=folder,
        trainer="nerfacto" if is_nerf else "splatfacto",
        iteration=iteration,
        settings=settings if config else {},
        dataset=dataset,
        checkpoint=checkpoints.get(-1 if iteration is None else iteration),
        checkpoints=checkpoints,
        undrawable="it is a NeRF, which only nerfstudio can draw (ns-eval --render-output-path)" if is_nerf else None,
        world_frame="nerfstudio",
        transform=read_transform(saved_transform) if saved_transform.is_file() else None,
        rendered=rendered,
        renders=renders,
        saved_truth=truth,
        holds_out_views=parser.get("eval_mode") != "all" and not _trains_on_all(parser),
        held_out_if_named="eval" if parser.get("eval_mode") == "filename" else None,
        recorded_mean=scores if scored_at in {None, iteration} else {},
    )


def _trains_on_all(parser: Mapping[str, Any]) -> bool:
    return parser.get("eval_mode", "fraction") == "fraction" and parser.get("train_split_fraction") == 1


def _view_settings(parser: Mapping[str, Any], kind: str) -> dict[str, object]:
    settings: dict[str, object] = {"holdout_order": "id"} if kind == "colmap" else {}
    if parser.get("eval_mode") == "interval":
        settings["holdout"] = f"every-{parser.get('eval_interval', 8)}"
    elif 0 < (fraction := parser.get("train_split_fraction", 0.9)) < 1:
        # Under its own name, the default also chooses transforms.json over a COLMAP model beside it.
        settings["holdout"] = "nerfstudio" if fraction == 0.9 and kind != "colmap" else f"fraction-{fraction}"
    return settings


def _truth_settings(manager: Mapping[str, Any], parser: Mapping[str, Any]) -> dict[str, object]:
    settings: dict[str, object] = {}
    if factor := parser.get("downscale_factor"):
        settings = {"downscale": factor, "size_cap": 0}
    elif "downscale_factor" not in parser:
        settings = {"size_cap": 0}
    if (scale := manager.get("camera_res_scale_factor", 1)) < 1:
        settings |= {"downscale": (factor or 1) / scale, **({} if factor else {"downscale_from": "resize"})}
    if rounding := parser.get("downscale_rounding_mode"):
        settings["size_rounding"] = "half-up" if rounding == "round" else rounding
    if (images := parser.get("images_path")) and images != "images":
        settings["images"] = images
    return settings


def _drawing_settings(model: Mapping[str, Any], is_splats: bool, kind: str) -> dict[str, object]:
    behind = model.get("background_color")
    settings: dict[str, object] = {}
    if behind in {"black", "white"}:
        settings["background"] = behind
    elif kind != "blender":
        settings["background"] = SLATE_BLUE if is_splats else "black"
    if kind == "blender":
        settings["truth_background"] = "white"
    if is_splats:
        settings["antialiasing"] = model.get("rasterize_mode") == "antialiased"
    return settings


def _read_scores(folder: Path) -> tuple[int | None, dict[str, float]]:
    """The step and the means in the latest of ns-eval's files, which may have any name."""
    found: dict[int | None, dict[str, float]] = {}
    for path in sorted(folder.glob("*.json")):
        with contextlib.suppress(InputError), reading(path, "ns-eval's scores"):
            document = read_json(path)
            step = re.search(r"step-(\d+)", document["checkpoint"])
            found[int(step[1]) if step else None] = numbers_in(document["results"])
    return max(found.items(), key=lambda item: item[0] or 0, default=(None, {}))
