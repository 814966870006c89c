"""`demo`: write the scene as an ordinary dataset with a few models, and put them through the ordinary commands."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from splatscore import ablate, audit, compare, evaluate, report
from splatscore.compute.progress import track
from splatscore.compute.threads import stream
from splatscore.formats.files import PathLike, json_text, write_atomically
from splatscore.formats.images import write_png
from splatscore.formats.splats.inria_ply import write_inria_ply
from splatscore.metrics.operations import Operations
from splatscore.model.camera import Camera, look_at
from splatscore.model.errors import InputError, UnavailableError
from splatscore.model.finding import Finding
from splatscore.results.analysis import Ablation, Comparisons
from splatscore.results.answer import Answer
from splatscore.results.audit import Audit
from splatscore.results.result import Result
from splatscore.showcase.models import make_model
from splatscore.showcase.still_life import PARTS, trace

_WIDTH, _HEIGHT, _ANGLE = 360, 270, 0.73
_SPLITS = {"test": (10, 0.0), "train": (4, 0.5)}
"""How many views each has, and where on the circle it starts."""
_DEPTH_STEP = 1e-4
_MARKER = ".splatscore-demo"
_CELLS = {"baseline": (0, 0), "dense": (1, 0), "harmonic": (0, 1), "full": (1, 1)}
"""Whether each model has more splats, and whether it has view-dependent colour."""


@dataclass(frozen=True, kw_only=True)
class Demo(Answer):
    folder: Path
    results: dict[str, Result]
    comparison: Comparisons
    ablation: Ablation
    audit: Audit
    report: Path
    findings: list[Finding]


def demo(output: PathLike = "splatscore-demo", *, weights: PathLike | None = None, no_lpips: bool = False) -> Demo:
    """Generate a scene in the folder `output`, score five models of it, and write a report there."""
    folder = Path(output)
    if folder.exists() and not (folder / _MARKER).exists() and (folder.is_file() or any(folder.iterdir())):
        raise InputError(
            f"{folder}: this holds other files, which the demo might overwrite. Choose a new folder with -o."
        )
    metrics, findings = (["psnr", "ssim"], []) if no_lpips else _available_metrics(weights)
    write_atomically(folder / _MARKER, "")
    dataset = folder / "scene"
    _write_dataset(dataset)
    models = {
        name: make_model(dense=bool(dense), harmonic=bool(harmonic)) for name, (dense, harmonic) in _CELLS.items()
    }
    models["pruned"] = make_model(dense=True, harmonic=True, without=["wire"])
    results = {}
    for name, splats in models.items():
        write_inria_ply(folder / f"{name}.ply", splats)
        results[name] = evaluate(
            folder / f"{name}.ply",
            dataset,
            name=name,
            metrics=metrics,
            weights=weights,
            labels=dataset / "parts",
            label_names=dataset / "parts.json",
            depth=True,
            output=folder / f"{name}.json",
        )
    shown = [results[name] for name in ("baseline", "full", "pruned")]
    ablation = ablate({cell: results[name] for name, cell in _CELLS.items()}, factors="dense,harmonic", metrics=metrics)
    gap = audit(folder / "full.ply", dataset, from_="splat-rs", to="brush", name="full")
    page = report(*shown, ablation, gap, output=folder / "report.html", title="splatscore demo", weights=weights)
    return Demo(
        folder=folder,
        results=results,
        comparison=compare(*shown[:2], metrics=metrics),
        ablation=ablation,
        audit=gap,
        report=page.path,
        findings=findings,
    )


def _available_metrics(weights: PathLike | None) -> tuple[list[str], list[Finding]]:
    try:
        Operations().lpips_network("vgg", weights)
    except UnavailableError:
        message = "The demo leaves LPIPS out, as its weights could not be downloaded."
        return ["psnr", "ssim"], [Finding("no-lpips", "warning", message, fix="--weights FILE")]
    return ["psnr", "ssim", "lpips"], []


def _write_dataset(folder: Path) -> None:
    """In Blender's layout, with depth and part labels for the test views."""
    cameras = {
        (split, index): _camera(2 * math.pi * (index + start) / count)
        for split, (count, start) in _SPLITS.items()
        for index in range(count)
    }

    def write(key: tuple[str, int]) -> None:
        (split, index), (rgba, depth, labels) = key, trace(cameras[key])
        write_png(folder / split / f"r_{index}.png", rgba)
        if split == "test":
            write_png(folder / "depth" / f"r_{index}.png", np.rint(depth / _DEPTH_STEP).astype(np.uint16))
            write_png(folder / "parts" / f"r_{index}.png", labels)

    list(track(stream(write, cameras, at_once=len(cameras)), len(cameras), "Ray tracing"))
    for split in _SPLITS:
        frames = [
            {
                "file_path": f"./{split}/r_{index}",
                "transform_matrix": (camera.camera_to_world * [1, -1, -1, 1]).tolist(),
                **({"depth_path": f"./depth/r_{index}.png"} if split == "test" else {}),
            }
            for (own, index), camera in cameras.items()
            if own == split
        ]
        listing = {"camera_angle_x": _ANGLE, "integer_depth_scale": _DEPTH_STEP, "frames": frames}
        write_atomically(folder / f"transforms_{split}.json", json_text(listing))
    write_atomically(folder / "parts.json", json_text({part.name: label for label, part in enumerate(PARTS, 1)}))


def _camera(turn: float) -> Camera:
    position = np.array([3.4 * math.sin(turn), -3.4 * math.cos(turn), 2.1 + 0.35 * math.sin(2 * turn)])
    focal = _WIDTH / 2 / math.tan(_ANGLE / 2)
    pose = look_at(position, np.array([0, 0, 0.02]), np.array([0.0, 0, 1]))
    return Camera(width=_WIDTH, height=_HEIGHT, fx=focal, fy=focal, cx=_WIDTH / 2, cy=_HEIGHT / 2, world_to_camera=pose)
