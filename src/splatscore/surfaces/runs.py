"""Score one run on one scene of a surface benchmark, as its papers do. `suite` and `table` use this."""

from pathlib import Path
from typing import Any

from splatscore.formats.files import PathLike
from splatscore.formats.surfaces.dtu import scan_files, scan_folder, scan_number
from splatscore.formats.surfaces.shapes import holds_splats
from splatscore.formats.surfaces.tanks import scene_files
from splatscore.model.errors import InputError
from splatscore.protocol.meshing import mesh_recipe
from splatscore.protocol.surfaces import DTU, TANKS
from splatscore.results.geometry import GeometryResult


def score_benchmark_run(
    prediction: Any,
    truth: PathLike,
    *,
    protocol: str,
    scene: str | int,
    dataset: PathLike | None = None,
    fuse: str = "2dgs",
    **options: Any,
) -> GeometryResult:
    """Go from a run, a checkpoint or a finished mesh to DTU's Chamfer distance or the Tanks and Temples F-score.

    `truth` is the benchmark's folder of ground truth, and `dataset` holds the scene's images and cameras. A finished
    mesh is taken to be in the dataset's frame. `options` are those of `geometry`.
    """
    from splatscore.surfaces.geometry import geometry

    is_mesh = isinstance(prediction, str | Path) and not holds_splats(Path(prediction))
    if protocol == DTU:
        options["scan"] = _scan_of(scene)
    elif protocol == TANKS:
        truth = _tanks_folder(Path(truth), scene)
    if not is_mesh:
        return geometry(prediction, truth, protocol=protocol, dataset=dataset, fuse=fuse, **options)
    if protocol == DTU and dataset and (folder := scan_folder(Path(dataset))):
        options.setdefault("cull", folder)
    if protocol == TANKS and dataset:
        options.setdefault("trajectory", next(Path(dataset).glob("*_COLMAP_SfM.log"), None))
    options.setdefault("mesh_points", mesh_recipe(fuse, protocol, str(scene)).mesh_points)
    options.pop("iteration", None)
    return geometry(prediction, truth, protocol=protocol, **options)


def benchmark_files(truth: PathLike, protocol: str, scene: str | int) -> list[Path]:
    """List the files of ground truth that one scene's score depends on."""
    if protocol == DTU:
        return scan_files(Path(truth), _scan_of(scene))[1]
    files = scene_files(_tanks_folder(Path(truth), scene))[1] if protocol == TANKS else [Path(truth)]
    return [file for file in files if file.is_file()]


def _scan_of(scene: str | int) -> int:
    number = int(scene) if str(scene).isdecimal() else scan_number(str(scene))
    if number is None:
        raise InputError(f"The scene {scene} has no DTU scan number. Name it as in scan24.")
    return number


def _tanks_folder(root: Path, scene: str | int) -> Path:
    """`root` is the scene's own folder, or the folder above it."""
    folder = next((folder for folder in root.glob("*") if folder.name.lower() == str(scene).lower()), root)
    if not any(file.name.lower() == f"{scene}_trans.txt".lower() for file in folder.glob("*")):
        raise InputError(f"{root}: it has no ground truth of the scene {scene}. Give the benchmark's folder.")
    return folder
