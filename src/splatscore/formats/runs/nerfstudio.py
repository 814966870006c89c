"""Run folders of nerfstudio, and the images and scores that ns-eval writes."""

import contextlib
import re
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from splatscore.formats.files import read_json, reading
from splatscore.formats.runs.frames import (
    camera_poses,
    centre_in_unit_cube,
    read_transform,
    rotate_up_onto,
    to_colmap_world,
)
from splatscore.formats.runs.layout import (
    BLENDER_CAMERAS,
    find_cameras,
    holds_any,
    is_single_pool,
    locate_dataset,
    numbered,
    numbers_in,
    pick_iteration,
    read_side_by_side,
    start_of,
)
from splatscore.formats.runs.tagged_yaml import CLASS, read_tagged_yaml
from splatscore.formats.runs.trainer import Trainer
from splatscore.model.arrays import Doubles
from splatscore.model.dataset import Dataset, View
from splatscore.model.errors import InputError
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
from splatscore.protocol.presets import SLATE_BLUE

_EVAL_IMAGES = "eval_img_*.png"
_SAVED_TRANSFORM = "dataparser_transforms.json"
_TRAINING_FILES = ("events.out.*", "wandb")
"""They tell the trainer's own folder from a model that was copied out of it."""
_CAMERA_FILES = {"nerfstudio": "transforms.json", "instantngp": "transforms.json", "blender": BLENDER_CAMERAS}
"""By dataparser. The `colmap` parser records the place of its model instead."""
_COLOURS = {"red": (1, 0, 0), "green": (0, 1, 0), "blue": (0, 0, 1)}
_SPLAT_MODEL, _NERF_MODEL = "SplatfactoModelConfig", "NerfactoModelConfig"
_FROM_COLMAP = np.diag([1.0, 1, -1, 1]) @ np.eye(4)[[[0, 2, 1, 3], [1, 0, 2, 3]]]
"""How its importer changes COLMAP's axes: now to (x, z, −y), and formerly to (y, x, −z)."""


def _recognises(folder: Path) -> bool:
    files = _SAVED_TRANSFORM, _EVAL_IMAGES, f"renders/{_EVAL_IMAGES}", "nerfstudio_models/*.ckpt"
    return holds_any(folder, *files) or b"object:nerfstudio" in start_of(folder / "config.yml")


def _read(folder: Path, iteration: int | None, dataset: Path | None) -> Run:
    file = folder / "config.yml"
    config = read_tagged_yaml(file) if file.is_file() else {}
    # ns-eval and ns-export write wherever they are told to, so only what was put inside the run can be found.
    images = next((path.parent for name in (_EVAL_IMAGES, f"*/{_EVAL_IMAGES}") for path in folder.glob(name)), None)
    exported = next((ply for name in ("splat.ply", "*/splat.ply") for ply in folder.glob(name)), None)
    with reading(file, "nerfstudio's configuration"):
        pipeline = config.get("pipeline", {})
        manager, model = pipeline.get("datamanager", {}), pipeline.get("model", {})
        parser = manager.get("dataparser", {})
        is_splats = "rasterize_mode" in model or "splat" in f"{config.get('method_name')}{model.get(CLASS)}".lower()
        kind = parser.get(CLASS, "").removesuffix("DataParserConfig").lower()
        settings = _view_settings(parser, kind) | _truth_settings(manager, parser)
        settings |= _render_settings(model, parser, kind, is_splats=is_splats)
        recorded_dataset = locate_dataset(config.get("data") or manager.get("data") or parser.get("data"), folder)
        place = parser.get("colmap_path", "colmap/sparse/0") if kind == "colmap" else _CAMERA_FILES.get(kind)
        cameras = find_cameras(dataset or recorded_dataset, place) if place else None
        split = _split(parser, kind, cameras, was_tested=bool(images))
    checkpoints = numbered(folder.glob("nerfstudio_models/*.ckpt"), r"step-(\d+)\.ckpt")
    scored_at, scores = _read_scores(folder)
    last = max(checkpoints, default=scored_at or 0)
    if exported:
        checkpoints.setdefault(last, exported)
    files = numbered(images.glob(_EVAL_IMAGES), r"eval_img_(\d+)\.png") if images else {}
    # ns-eval saves other images of each view too, such as its depth.
    count = max(numbered(images.glob("eval_*.png"), r"eval_\w+_(\d+)\.png"), default=-1) + 1 if images else 0
    rendered = [last if scored_at is None else scored_at] if files else []
    iteration = pick_iteration(folder, iteration, {*checkpoints, *rendered})
    is_nerf = not is_splats if config else bool(images and holds_any(images, "eval_accumulation_*"))
    transform = read_transform(folder / _SAVED_TRANSFORM) if (folder / _SAVED_TRANSFORM).is_file() else None
    return Run(
        path=folder,
        trainer="nerfacto" if is_nerf else "splatfacto",
        is_unknown_fork=not config or model.get(CLASS, _SPLAT_MODEL) not in {_SPLAT_MODEL, _NERF_MODEL},
        iteration=iteration,
        settings=settings if config else {},
        lost_configuration=None if config else LostConfiguration(file.name, holds_any(folder, *_TRAINING_FILES)),
        dataset=recorded_dataset,
        camera_file=cameras,
        split=split,
        model=RunModel(
            path=checkpoints.get(-1 if iteration is None else iteration),
            checkpoints=checkpoints,
            unsupported=_unsupported(model, is_nerf=is_nerf),
            frames=None if transform is None else partial(_saved_frames, transform),
        ),
        images=RunImages(
            test=read_side_by_side(files if iteration in rendered else {}, count=count), iterations=rendered
        ),
        recorded=RecordedScores(mean=scores if scored_at in {None, iteration} else {}),
    )


def _unsupported(model: Mapping[str, Any], *, is_nerf: bool) -> str | None:
    if is_nerf:
        return "it is a NeRF, which only nerfstudio can render (ns-eval --render-output-path)"
    # Splatfacto-W takes its colours and its background from networks.
    return "its colours come from a network" if "appearance_embed_dim" in model else None


def _split(parser: Mapping[str, Any], kind: str, cameras: Path | None, *, was_tested: bool) -> RunSplit:
    mode = parser.get("eval_mode", "fraction")
    trains_on_all = mode == "all" or (mode == "fraction" and parser.get("train_split_fraction") == 1)
    has_known_rule = kind in {"colmap", *_CAMERA_FILES}
    # The parsers read only their own form of list, and those lists outrank eval_mode.
    if cameras and cameras.is_file():
        has_lists = kind == "nerfstudio" and b'_filenames"' in start_of(cameras, -1)
    else:
        has_lists = cameras is not None and any(holds_any(folder, "*_list.txt") for folder in cameras.parents[:3])
    return RunSplit(
        held_out=False if trains_on_all and not has_lists else (has_known_rule or was_tested or None),
        advice="an eval_mode that holds views out",
        divide=_divide_by_file_name if mode == "filename" and not has_lists else None,
        ignores_dataset_lists=is_single_pool(cameras) and not has_lists,
    )


def _divide_by_file_name(views: Sequence[View]) -> tuple[list[View], list[View]]:
    is_test = {view: "eval" in view.name.rpartition("/")[2] for view in views}
    return [view for view in views if is_test[view]], [view for view in views if not is_test[view]]


def _view_settings(parser: Mapping[str, Any], kind: str) -> dict[str, object]:
    order = {"colmap": "id", "instantngp": "file"}.get(kind)
    settings: dict[str, object] = {"holdout_order": order} if order else {}
    if parser.get("eval_mode") == "interval":
        settings["holdout"] = f"every-{parser.get('eval_interval', 8)}"
    elif 0 < (fraction := parser.get("train_split_fraction", 0.9)) < 1:
        # The rule called nerfstudio is this fraction for a transforms.json, but every 8th view for a COLMAP model.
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


def _render_settings(
    model: Mapping[str, Any], parser: Mapping[str, Any], kind: str, *, is_splats: bool
) -> dict[str, object]:
    # Only the Blender parser flattens images itself. Otherwise the model puts them on its own background.
    behind_truth = parser.get("alpha_color", "white") if kind == "blender" else None
    settings: dict[str, object] = {}
    if (behind := model.get("background_color")) in {"black", "white"}:
        settings["background"] = behind
    elif behind_truth is None:
        settings["background"] = SLATE_BLUE if is_splats else "black"
    if behind_truth is not None:
        settings["truth_background"] = _COLOURS.get(str(behind_truth).lower(), behind_truth)
    elif kind == "blender":
        settings["truth_alpha"] = "float"
    if is_splats:
        settings["antialiasing"] = model.get("rasterize_mode") == "antialiased"
    return settings


def _read_scores(folder: Path) -> tuple[int | None, dict[str, float]]:
    """Read the step and the means from the latest of ns-eval's files, which may have any name."""
    found: dict[int | None, dict[str, float]] = {}
    for path in sorted(folder.glob("*.json")):
        with contextlib.suppress(InputError), reading(path, "ns-eval's scores"):
            document = read_json(path)
            step = re.search(r"step-(\d+)", document["checkpoint"])
            found[int(step[1]) if step else None] = numbers_in(document["results"])
    return max(found.items(), key=lambda item: item[0] or 0, default=(None, {}))


def _saved_frames(transform: Doubles, dataset: Dataset) -> list[WorldFrame]:
    """The saved transform starts from COLMAP's world. In early versions it starts from that of transforms.json."""
    back = to_colmap_world(dataset)
    if np.allclose(back, np.eye(4)):
        return [DATASET_FRAME if np.allclose(transform, np.eye(4)) else WorldFrame("nerfstudio", transform)]
    return [WorldFrame("nerfstudio", transform @ back), WorldFrame("nerfstudio", transform)]


def _frames_in_file(path: Path, dataset: Dataset) -> list[WorldFrame]:
    is_own = path.suffix.lower() == ".json" and "transform" in read_json(path)
    return _saved_frames(read_transform(path), dataset) if is_own else []


def _default_frames(dataset: Dataset) -> list[WorldFrame]:
    """By default z is up, and the cameras are centred and fill the unit cube."""
    poses = camera_poses(dataset)
    turns = [*(_FROM_COLMAP if dataset.is_colmap_model else ()), np.eye(4)]
    return [
        WorldFrame("nerfstudio", centre_in_unit_cube(turned, rotate_up_onto(turned, np.array([0.0, 0, 1]))) @ turn)
        for turn, turned in zip(turns, (turn @ poses for turn in turns), strict=True)
    ]


def _frames(dataset: Dataset) -> list[WorldFrame]:
    """Its importer leaves a COLMAP model and a transforms.json in different frames, and a model may be in either."""
    if dataset.is_colmap_model:
        return [*_default_frames(dataset), WorldFrame("transforms.json", _FROM_COLMAP[0])]
    return [WorldFrame("COLMAP", to_colmap_world(dataset)), *_default_frames(dataset)]


TRAINER = Trainer(
    name="nerfstudio",
    recognises=_recognises,
    read=_read,
    configurations=("config.yml",),
    renders_pattern="renders",
    model_pattern=r"nerfstudio_models/\D*(\d+)[^/]*",
    native_models=("*.ckpt", "splat.ply"),
    keeps_exports=True,
    model_name="splatfacto",
    moves_world=True,
    frames=_frames,
    frames_in_file=_frames_in_file,
)
