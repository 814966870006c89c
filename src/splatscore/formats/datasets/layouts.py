"""Recognise each kind of dataset by the names of its files. This reads no file, and loads none of the readers."""

from collections.abc import Iterable
from pathlib import Path

SPLITS = ("train", "val", "test")
CAMERA_ARRAYS = ("poses_bounds.npy", "cameras.npz", "cameras_sphere.npz")
INRIA_CAMERAS = "cameras.json"
SCANNETPP_LISTS = "train_test_lists.json"
_SCANNETPP_PLACES = (".", "nerfstudio", "dslr/nerfstudio")


def is_dataset(folder: Path) -> bool:
    """Test whether the folder holds cameras in a layout that one of the readers knows."""
    return bool(
        any((folder / name).exists() for name in ("sparse/0", *CAMERA_ARRAYS, INRIA_CAMERAS, SCANNETPP_LISTS))
        or find_model(folder)
        or find_other_model(folder)
        or find_transforms(folder)
        or find_scannetpp(folder)
        or any(test(folder) for test in (is_nerfies, is_replica, is_tum))
    )


def find_model(folder: Path, places: Iterable[str] = ("sparse/0", "sparse", "0", ".")) -> Path | None:
    """Find the folder of COLMAP's sparse model in or below `folder`."""
    return next((folder / place for place in places if model_suffix(folder / place)), None)


def find_other_model(folder: Path) -> Path | None:
    """Find a COLMAP model in the places that count only if the dataset has no other cameras."""
    others = sorted(f"sparse/{place.name}" for place in folder.glob("sparse/*"))
    return find_model(folder, ["colmap/sparse/0", "dense/sparse", *others])


def model_suffix(model: Path) -> str | None:
    """Give the suffix of a COLMAP model's files. Binary files are preferred, as in COLMAP."""
    for suffix in ".bin", ".txt":
        if (model / f"cameras{suffix}").is_file() and (model / f"images{suffix}").is_file():
            return suffix
    return None


def find_transforms(path: Path) -> dict[str | None, Path]:
    """Find the camera files of a folder, or those that go with one file, by the split that each holds."""
    folder = path.parent if path.is_file() else path
    files: dict[str | None, Path] = {
        split: file for split in SPLITS if (file := folder / f"transforms_{split}.json").is_file()
    }
    whole = folder / "transforms.json"
    if path.is_file() and path not in files.values():
        return {None: path}
    if whole.is_file() and not files.keys() - {"train"} and path not in files.values():
        return {None: whole}
    if whole.is_file() and "train" not in files:
        files = {"train": whole, **files}
    if path in (files.get("val"), files.get("test")):
        # A user who names one file of held-out views wants those views.
        return {split: file for split, file in files.items() if split == "train" or file == path}
    return files


def find_scannetpp(folder: Path) -> Path | None:
    """Find ScanNet++'s folder of camera files, or the undistorted camera file if there is no other."""
    places = [folder / place for place in _SCANNETPP_PLACES]
    undistorted = (place / "transforms_undistorted.json" for place in places)
    # ScanNet++'s benchmark scores the fisheye photos of transforms.json.
    return next(filter(find_transforms, places), None) or next(filter(Path.is_file, undistorted), None)


def is_nerfies(folder: Path) -> bool:
    return (folder / "dataset.json").is_file() and (folder / "camera").is_dir()


def is_replica(folder: Path) -> bool:
    return (folder / "traj.txt").is_file() and any(folder.glob("results/frame*.jpg"))


def is_tum(folder: Path) -> bool:
    return all((folder / name).is_file() for name in ("rgb.txt", "depth.txt", "groundtruth.txt"))
