"""Find each view's photo, in the folder that the protocol asks for."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from splatscore.formats.datasets.finder import Finder, portable
from splatscore.formats.folders import read_one_of
from splatscore.formats.images import IMAGE_SUFFIXES, image_size
from splatscore.model.arrays import Image
from splatscore.model.camera import Camera
from splatscore.model.dataset import Picture
from splatscore.model.errors import InputError
from splatscore.model.finding import Finding
from splatscore.model.wording import some
from splatscore.protocol.axes import Protocol
from splatscore.protocol.resolution import halving_factor
from splatscore.protocol.splits import natural_key

USUAL_FOLDER = "images"
_NOT_PHOTOS = "mask|depth|normal|render"


@dataclass(frozen=True)
class PhotoFolder:
    name: str
    """The path from the dataset's root, with forward slashes."""
    downscale: float = 1
    findings: list[Finding] = field(default_factory=list)


def usual_folder(finder: Finder) -> str:
    """Name the folder of photos. IDR and NeuS spell it `image`."""
    return "image" if finder.folder("image") and not finder.folder(USUAL_FOLDER) else USUAL_FOLDER


def locate_folder(finder: Finder, usual: str, name: str, size: tuple[int, int], *, masks: bool = False) -> str:
    """Find the folder that holds the file `name`. If `usual` does not, look beside the camera file and one level up.

    ScanNet++ lists bare file names, and keeps photos and masks at several sizes in neighbouring folders. `size` is the
    camera's (W, H). A camera file whose name says "undistorted" goes with a folder that says so too.
    """
    if (
        finder.pictures(usual, name)
        or (usual and finder.folder(usual))
        or _shipped_folders(finder, usual or USUAL_FOLDER)
    ):
        return usual
    wanted = "mask" if masks else "image|rgb|photo"
    found = [
        folder
        for folder in _nearby_folders_with(finder, name)
        if re.search(wanted, folder, re.IGNORECASE)
        and (masks or not re.search(_NOT_PHOTOS, folder, re.IGNORECASE))
        and ("undistort" in folder.lower()) == finder.is_undistorted
    ]
    if len(found) > 1:
        found = [folder for folder in found if image_size(finder.pictures(folder, name)[0]) == size] or found
    if len(found) > 1:
        fix = "--truth-mask FOLDER" if masks else f"--set images={found[0]}"
        raise InputError(f"{finder.root}: {name} is in {' and '.join(found)}. Choose one, as in {fix}.")
    return found[0] if found else usual


def _nearby_folders_with(finder: Finder, name: str) -> list[str]:
    """List the folders in the dataset's root, and beside it, that hold an image of this name."""
    nearby = (f"{up}{entry.name}" for up in ("", "../") for entry in sorted(finder.root.glob(f"{up}*")))
    return [folder for folder in nearby if (finder.root / folder).is_dir() and finder.pictures(folder, name)]


def choose_folder(
    finder: Finder, usual: str, protocol: Protocol, long_side: int, *, stops_halving: bool = False
) -> PhotoFolder:
    """Choose the folder to read. With `stops_halving`, as in nerfstudio, only shipped folders shrink photos."""
    if protocol.images and portable(protocol.images) != USUAL_FOLDER:
        usual = portable(protocol.images)
        if not finder.folder(usual):
            others = ", ".join(sorted(path.name for path in finder.root.glob("image*") if path.is_dir())) or "none"
            raise InputError(
                f"{finder.root / usual}: no such folder of photos (the dataset has: {others}). "
                "Choose one with --set images=FOLDER."
            )
    shipped, factor = _shipped_folders(finder, usual), protocol.downscale
    wants_shipped = protocol.downscale_from != "resize"
    if wants_shipped and factor == 1 and protocol.size_cap and protocol.cap_rule == "halve":
        factor = halving_factor(long_side, protocol.size_cap)
        if stops_halving:
            factor = next(step for step in (1 << k for k in range(17)) if step == factor or 2 * step not in shipped)
    has_originals = bool(finder.folder(usual))
    if wants_shipped and factor in shipped:
        name = shipped[factor]
        copies = finder.all_pictures(name) if protocol.downscale_from == "shipped-unless-jpg" else []
        if not (copies and copies[0].lower().endswith(".jpg")):
            return PhotoFolder(name, factor)
        if len(finder.all_pictures(f"{name}_png")) >= len(copies):
            # This is gsplat's cache, which has the same pixels that resizing would give.
            return PhotoFolder(f"{name}_png", factor)
        if has_originals:
            return PhotoFolder(usual)
    if not has_originals and (usable := [step for step in shipped if step <= factor or factor == 1]):
        step = factor if factor in usable else min(usable)
        message = f"{finder.root / usual} is absent, so the ground truth comes from {shipped[step]}."
        return PhotoFolder(shipped[step], min(step, factor), [Finding("other-photos", "warning", message)])
    if wants_shipped and factor > 1 and has_originals:
        message = (
            f"The protocol reads {usual}_{factor:g}, which is absent, so the ground truth is resized from {usual}."
        )
        return PhotoFolder(usual, 1, [Finding("other-photos", "warning", message)])
    return PhotoFolder(usual)


def _shipped_folders(finder: Finder, usual: str) -> dict[float, str]:
    """Find the folders of smaller copies, such as images_4, by their factor."""
    folders: dict[float, str] = {}
    for stem in dict.fromkeys([USUAL_FOLDER, usual] if not re.search(r"_\d+$", usual) else [usual]):
        parent, _, name = stem.rpartition("/")
        pattern, path = re.compile(rf"{re.escape(name)}_([1-9]\d{{0,3}})", re.IGNORECASE), finder.folder(parent)
        for entry in path.iterdir() if path else ():
            if (match := pattern.fullmatch(entry.name)) and finder.folder(found := posixpath.join(parent, entry.name)):
                folders[int(match[1])] = found
    return folders


def find_photos(
    finder: Finder, folder: PhotoFolder, originals: str, listed: Sequence[str], cameras: Sequence[Camera]
) -> tuple[list[Picture], list[Finding]]:
    """Find the photo for each listed name. A missing photo is an error only when it is read."""
    found = finder.counterparts(folder.name, listed, originals)
    missing = sorted((name for name, paths in zip(listed, found, strict=True) if not paths), key=natural_key)
    place = finder.folder(folder.name) or finder.root / folder.name
    summary = f"{len(missing)} of the {len(listed)} photos listed for {place} are missing: {some(missing)}."
    fix = "Add them, or pass --allow-missing to leave those views out."
    if listed and not any(found):
        others = [name for name in _nearby_folders_with(finder, listed[0]) if not re.search(_NOT_PHOTOS, name.lower())]
        fix = f"Add them, or name their folder, as in --set images={others[0] if others else 'FOLDER'}."
    pictures = []
    for name, paths, camera in zip(listed, found, cameras, strict=True):
        if paths:
            pictures.append(Picture(partial(_read_photo, name, paths, camera), paths[0]))
        else:
            path = place / (name if name.lower().endswith(IMAGE_SUFFIXES) else f"{name}.png")
            pictures.append(Picture(partial(_refuse_missing, path, f"{summary} {fix}"), path))
    findings = [Finding("missing-images", "info", summary, {"images": missing})] if missing else []
    return pictures, [*folder.findings, *findings]


def find_masks(finder: Finder, folder: PhotoFolder, originals: str, listed: Sequence[str]) -> list[Path | None]:
    """Find masks in a `masks` or `mask` folder, under the photo's name with or without its extension."""
    for name in f"masks_{folder.downscale:g}", "masks", "mask":
        if finder.folder(name):
            return [paths[0] if paths else None for paths in finder.counterparts(name, listed, originals)]
    return [None] * len(listed)


def _refuse_missing(path: Path, advice: str) -> Image:
    raise InputError(f"{path}: no such file. {advice}")


def _read_photo(name: str, paths: Sequence[Path], camera: Camera) -> Image:
    image = read_one_of(name, paths)
    height, width = image.shape[:2]
    if camera.fits(width, height):
        return image
    cause = (
        "It is turned by 90°. Pixels are read in their stored order, as COLMAP reads them, whatever an EXIF tag says. "
        "Give the photos as they were when the cameras were estimated."
        if camera.fits(height, width)
        else "It was cropped or undistorted, or belongs to other cameras. Choose their photos with --set images=FOLDER."
    )
    raise InputError(
        f"{paths[0]}: the photo is {width}×{height}, and its camera has another shape, "
        f"{camera.width}×{camera.height}. {cause}"
    )
