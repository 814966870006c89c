"""Score one run on one scene of a surface benchmark, as its papers do. `suite` and `table` use this."""

from pathlib import Path
from typing import Any, cast

from splatscore.formats.surfaces.dtu import scan_files, scan_folder, scan_number
from splatscore.formats.surfaces.shapes import holds_splats
from splatscore.formats.surfaces.tanks import scene_files
from splatscore.model.errors import InputError
from splatscore.model.suite import Method
from splatscore.protocol.meshing import mesh_recipe
from splatscore.protocol.surfaces import DTU
from splatscore.results.geometry import GeometryResult
from splatscore.surfaces.options import GeometryOptions


def score_benchmark_run(
    prediction: Path,
    truth: Path,
    *,
    protocol: str,
    scene: str,
    dataset: Path | None = None,
    fuse: str = Method.fuse,
    **options: Any,
) -> GeometryResult:
    """Go from a run, a checkpoint or a finished mesh to DTU's Chamfer distance or the Tanks and Temples F-score.

    `truth` is the benchmark's folder of ground truth, and `dataset` holds the scene's images and cameras. A finished
    mesh is taken to be in the dataset's frame. `options` are those of `geometry`.
    """
    from splatscore.surfaces.geometry import measure_geometry

    if protocol == DTU:
        options["scan"] = _scan_of(scene)
    else:
        truth = _tanks_folder(truth, scene)
    if holds_splats(prediction):
        options |= {"dataset": dataset, "fuse": fuse}
    else:
        if protocol == DTU and dataset:
            options["cull"] = scan_folder(dataset)
        elif dataset:
            options["trajectory"] = next(dataset.glob("*_COLMAP_SfM.log"), None)
        options["mesh_points"] = mesh_recipe(fuse, protocol, scene).mesh_points
        options.pop("iteration", None)
    return measure_geometry(prediction, truth, protocol, cast(GeometryOptions, options)).result


def benchmark_files(truth: Path, protocol: str, scene: str) -> list[Path]:
    """List the files of ground truth that one scene's score depends on."""
    if protocol == DTU:
        return scan_files(truth, _scan_of(scene))[1]
    return [file for file in scene_files(_tanks_folder(truth, scene))[1] if file.is_file()]


def _scan_of(scene: str) -> int:
    number = int(scene) if scene.isdecimal() else scan_number(scene)
    if number is None:
        raise InputError(f"The scene {scene} has no DTU scan number. Name it as in scan24.")
    return number


def _tanks_folder(root: Path, scene: str) -> Path:
    """`root` is the scene's own folder, or the folder above it."""
    folder = next((folder for folder in root.glob("*") if folder.name.lower() == scene.lower()), root)
    if not any(file.name.lower() == f"{scene}_trans.txt".lower() for file in folder.glob("*")):
        raise InputError(f"{root}: it has no ground truth of the scene {scene}. Give the benchmark's folder.")
    return folder
