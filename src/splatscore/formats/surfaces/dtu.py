"""Read the DTU benchmark's files."""

import re
from pathlib import Path

import numpy as np

from splatscore.formats.datasets.dtu_cameras import read_dtu_projections
from splatscore.formats.files import reading
from splatscore.formats.folders import list_files
from splatscore.formats.runs.frames import as_transform
from splatscore.model.arrays import Doubles
from splatscore.model.errors import InputError
from splatscore.model.surface import DtuVolume


def scan_files(root: Path, scan: int | None) -> tuple[int, list[Path]]:
    """Return the scan's number and its files of points, observation mask and table plane. One scan needs no number."""
    found = (re.fullmatch(r"stl(\d+)_total\.ply", path.name) for path in (root / "Points" / "stl").glob("*"))
    scans = sorted(int(match[1]) for match in found if match)
    if not scans:
        raise InputError(
            f"{root}: it has no Points/stl/stlNNN_total.ply. Give the DTU folder that holds Points and ObsMask."
        )
    if scan is None and len(scans) == 1:
        scan = scans[0]
    if scan is None or scan not in scans:
        problem = "it holds several scans" if scan is None else f"it has no scan {scan!r}"
        raise InputError(f"{root}: {problem}. Choose with --scan among: {', '.join(map(str, scans))}.")
    names = f"Points/stl/stl{scan:03}_total.ply", f"ObsMask/ObsMask{scan}_10.mat", f"ObsMask/Plane{scan}.mat"
    return scan, [root / name for name in names]


def scan_number(name: str) -> int | None:
    """Return the number in a name such as `scan24` or `dtu_scan24`."""
    return int(match[1]) if (match := re.search(r"scan[_-]?(\d+)", name, re.IGNORECASE)) else None


def scan_folder(dataset: Path) -> Path | None:
    """Find the folder with `cameras.npz`. A dataset may be given by its folder, camera file or sparse model."""
    folder = dataset if dataset.is_dir() else dataset.parent
    folder = next((place.parent for place in (folder, folder.parent) if place.name == "sparse"), folder)
    return folder if (folder / "cameras.npz").is_file() else None


def read_volume(mask_file: Path, plane_file: Path) -> DtuVolume:
    from scipy.io import loadmat

    with reading(plane_file, "a DTU plane"), plane_file.open("rb") as file:
        plane = np.asarray(loadmat(file)["P"], np.float64).reshape(4)
    with reading(mask_file, "a DTU observation mask"), mask_file.open("rb") as file:
        stored = loadmat(file)
        grid, box, cell = stored["ObsMask"], stored["BB"].astype(np.float32).reshape(2, 3), stored["Res"].item()
        if grid.ndim != 3 or not cell > 0 or not np.isfinite(box).all():
            raise ValueError("it holds no three-dimensional grid with a box and a positive cell size")
        return DtuVolume(observed=grid != 0, box=box, cell=float(cell), plane=plane)


def read_scale(cameras: Path) -> Doubles:
    """Read the transform in a `cameras.npz` that takes the unit sphere's frame to millimetres."""
    with reading(cameras, "DTU cameras"), np.load(cameras, allow_pickle=False) as stored:
        return as_transform(stored["scale_mat_0"], cameras)


def read_projections(folder: Path) -> Doubles:
    return read_dtu_projections(folder / "cameras.npz")


def read_silhouettes(folder: Path) -> list[tuple[Doubles, Path]]:
    """Pair each view's projection with the file of its mask."""
    projections, masks = read_projections(folder), list_files(folder / "mask")
    if len(masks) != len(projections) or not masks:
        raise InputError(
            f"{folder / 'mask'}: it has {len(masks)} masks for {len(projections)} cameras. Give one for each."
        )
    return list(zip(projections, masks, strict=True))
