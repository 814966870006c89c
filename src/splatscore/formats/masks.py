"""Read masks, and bring a view's mask to the pixels of its ground truth."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from splatscore.formats.files import reading
from splatscore.formats.images import decode
from splatscore.formats.maps import MapSource, StoredMap, find_maps, grey_plane, map_at
from splatscore.model.arrays import Floats, Image, as_bytes, as_floats
from splatscore.model.camera import have_same_aspect
from splatscore.model.dataset import Picture, View
from splatscore.model.errors import InputError
from splatscore.protocol.axes import Protocol
from splatscore.protocol.holdout import rule_named
from splatscore.protocol.pair import requires_mask
from splatscore.protocol.resolution import resize
from splatscore.protocol.truth import Truth


def read_mask(path: Path) -> Floats:
    """Read (H, W) weights in [0, 1], whether the file holds 0/1, 0/255, or black and one colour of a palette."""
    with reading(path, "a mask"):
        samples = np.atleast_3d(decode(path.read_bytes(), path))
    # A cut-out that is wholly transparent is an empty mask, whatever colours it has kept.
    last = samples[..., -1]
    has_alpha = samples.shape[2] in (2, 4) and (last.min() < last.max() or last.max() == 0)
    plane = last if has_alpha else samples[..., : 1 if samples.shape[2] < 3 else 3].max(axis=2)
    peak = plane.max()
    if not (plane.min() >= 0 and np.isfinite(peak)):
        raise InputError(f"{path}: a mask cannot hold negative, NaN or infinite values. Save it as 0 and 255.")
    if peak <= 1:
        return plane.astype(np.float32)
    if plane.min() == 0 and ((plane == 0) | (plane == peak)).all():
        return (plane > 0).astype(np.float32)
    if peak <= 255:
        return as_floats(plane.astype(np.float32) / 255)
    if plane.dtype != np.uint16:
        raise InputError(f"{path}: its values go up to {peak:.0f}, which is no weight. Save it as 0 and 255.")
    return as_floats(plane)


def read_weights(stored: StoredMap) -> Floats:
    """Read (H, W) weights in [0, 1] from an image file, a .npy file or an array."""
    if stored.path and stored.path.suffix.lower() != ".npy":
        weights = read_mask(stored.path)
    else:
        plane = _plane_of(stored)
        weights = as_floats(plane) if plane.max() > 1 else plane.astype(np.float32)
    if not (weights.min() >= 0 and weights.max() <= 1):
        raise InputError(
            f"{stored}: its values run from {weights.min():g} to {weights.max():g}, and weights lie in [0, 1]. "
            "Divide by the largest, or give a label map with --labels."
        )
    return weights


def _plane_of(stored: StoredMap) -> Floats:
    if (plane := grey_plane(stored.read())) is None:
        raise InputError(f"{stored}: a mask has one value for each pixel. Give an array of shape (H, W).")
    return plane


def stored_mask(mask: Path | Picture) -> StoredMap:
    return map_at(mask, "mask") if isinstance(mask, Path) else StoredMap(mask.read, "A mask in memory")


def with_truth_masks(
    views: Sequence[View],
    source: MapSource,
    renders: Mapping[str, Path] | None = None,
    protocol: Protocol | None = None,
) -> list[View]:
    """Give each view its mask from `source`. The files may be named after the views or after their `renders`."""
    if protocol and (paths := _numbered_by_position(source, protocol)) and len(paths) == len(views):
        return [replace(view, mask=path) for view, path in zip(views, paths, strict=True)]
    found = find_maps(source, "mask", views, renders)
    return [replace(view, mask=found[view.name].path or Picture(found[view.name].read)) for view in views]


def _numbered_by_position(source: MapSource, protocol: Protocol) -> list[Path]:
    """Find the masks of a fixed list of test views, in a folder that numbers them among all views, as DTU's do."""
    rule = rule_named(protocol.holdout if protocol.split == "test" else protocol.split)
    if not (rule and rule.fixed_test and isinstance(source, str | os.PathLike)):
        return []
    folder = Path(source, "mask") if Path(source, "mask").is_dir() else Path(source)
    files = {int(file.stem): file for file in folder.glob("*.png") if file.stem.isdecimal()}
    # A folder of all views that has no file 0 counts from 1, or is incomplete.
    counts_from_zero = files.keys() == {*rule.fixed_test} or files.keys() >= {0, *rule.fixed_test}
    return [files[position] for position in rule.fixed_test] if counts_from_zero else []


def truth_mask(view: View, truth: Truth, protocol: Protocol) -> Floats | None:
    """Read the view's mask, if it has one and the protocol uses it.

    It is on the pixels of the ground truth, unless `mask_downscale` gives it a size of its own.
    """
    if protocol.mask == "none":
        return None
    source = view.mask or (view.depth if protocol.mask_from_depth else None)
    if source is None:
        _check_needs_no_mask(view, truth, protocol)
        return None
    stored = stored_mask(source)
    weights = (_plane_of(stored) > 0).astype(np.float32) if protocol.mask_from_depth else read_weights(stored)
    height, width = weights.shape
    if (factor := protocol.mask_downscale) > 1:
        _check_shape(stored, weights, view, truth.image)
        size = max(1, width // factor), max(1, height // factor)
        return as_floats(resize(as_bytes(weights)[..., None], size, "bicubic"))[..., 0]
    if weights.shape == truth.image.shape[:2] != truth.stored.shape[:2]:
        return weights
    _check_shape(stored, weights, view, truth.stored)
    return truth.conform(weights[..., None], "nearest")[..., 0]


def _check_needs_no_mask(view: View, truth: Truth, protocol: Protocol) -> None:
    uses_alpha = protocol.mask_from_alpha and truth.stored.shape[2] == 4
    if requires_mask(protocol) and not (view.needs_no_mask or uses_alpha):
        kind = "depth map" if protocol.mask_from_depth else "mask"
        raise InputError(
            f"{view.picture.path or f'View {view.name}'}: the protocol scores each image with its {kind}, and this one "
            f"has none. Give the dataset with its {kind}s, or pass --truth-mask PATH. To score whole images, which is "
            "not the benchmark's number, pass --set mask=none."
        )


def _check_shape(stored: StoredMap, weights: Floats, view: View, image: Image) -> None:
    if not have_same_aspect(weights.shape, image.shape[:2]):
        raise InputError(
            f"{stored}: the mask is {weights.shape[1]}×{weights.shape[0]}, and its image ({view.picture}) has "
            f"another shape, {image.shape[1]}×{image.shape[0]}. Give the masks that were made for these images."
        )
