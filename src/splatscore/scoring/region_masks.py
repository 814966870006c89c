"""Find each view's regions, in files or in its ground truth. The prediction is never used."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, cast

import numpy as np

from splatscore.formats.labels import LabelTable, read_label_table, read_labels
from splatscore.formats.maps import MapSource, StoredMap, find_maps
from splatscore.formats.masks import read_weights, stored_mask
from splatscore.metrics.regions import TEXTURE_REGIONS, texture_masks
from splatscore.metrics.registry import VARIANTS
from splatscore.model.arrays import Array, Floats
from splatscore.model.dataset import View
from splatscore.model.errors import InputError, unknown_name
from splatscore.protocol.axes import Protocol
from splatscore.protocol.pair import crop
from splatscore.protocol.truth import Truth
from splatscore.scene.scene import Scene
from splatscore.scoring.extra_options import RegionOptions

DERIVED_REGIONS = ("foreground", *TEXTURE_REGIONS)


@dataclass(frozen=True)
class Region:
    name: str
    source: Literal["derived", "mask", "labels"]
    boxed: bool = False
    """Whether it is scored on its bounding box, as a component."""


@dataclass(frozen=True, eq=False)
class Regions:
    listed: Sequence[Region]
    protocol: Protocol
    mask_files: Mapping[str, Mapping[str, StoredMap]]
    """The mask files by region, and then by view."""
    label_files: Mapping[str, StoredMap]
    table: LabelTable | None

    def masks(self, view: View, truth: Truth) -> dict[str, Floats]:
        """Give each region's (H, W) weights in [0, 1] on the pixels that the protocol scores."""
        found: dict[str, Array] = {}
        if derived := [region.name for region in self.listed if region.source == "derived"]:
            alpha = truth.alpha
            if "foreground" in derived:
                found["foreground"] = _foreground(view, truth, alpha) >= 0.5
            if textures := [name for name in derived if name in TEXTURE_REGIONS]:
                found |= texture_masks(textures, truth.image, alpha)
        for name, files in self.mask_files.items():
            found[name] = onto_truth(read_weights(files[view.name]), files[view.name], view, truth)
        if self.table:
            stored = self.label_files[view.name]
            codes = onto_truth(read_labels(stored, self.table), stored, view, truth)
            for name, wanted in self.table.parts.items():
                found[name] = np.logical_or.reduce([codes == code for code in wanted])
        return {region.name: np.asarray(crop(found[region.name], self.protocol), np.float32) for region in self.listed}


def open_regions(scene: Scene, options: RegionOptions) -> Regions:
    """Find the regions' files. `options` must have been checked."""
    boxed, masks = options.get("components", False), cast(Mapping[str, MapSource], options.get("masks", {}))
    if ("labels" in options) != ("label_names" in options):
        raise InputError(
            "--labels and --label-names go together: the maps, and a table such as "
            '{"wheel": 3, "door": [4, 5]} that says what their values mean.'
        )
    if boxed and not masks and "labels" not in options:
        raise InputError("--components needs parts to score. Give --labels with --label-names, or --mask NAME=PATH.")
    names = options.get("label_names")
    table = None if names is None else read_label_table(names)
    listed = [Region(name, "derived") for name in options.get("regions") or ()]
    for region in listed:
        if region.name not in DERIVED_REGIONS:
            raise unknown_name("region", region.name, DERIVED_REGIONS)
    listed += [Region(name, "mask", boxed) for name in masks]
    listed += [Region(name, "labels", boxed) for name in (table.parts if table else ())]
    _check_names([region.name for region in listed])
    return Regions(
        listed,
        scene.protocol,
        {name: find_maps(source, "mask", scene.views) for name, source in masks.items()},
        find_maps(options["labels"], "labels", scene.views) if table else {},
        table,
    )


def _check_names(names: Sequence[str]) -> None:
    seen = set()
    for name in names:
        if name in seen:
            raise InputError(f"Two regions are called {name!r}. Rename one.")
        if name in {"", *VARIANTS}:
            raise InputError(
                f"A region cannot be called {name!r}, because its scores would look like others. Rename it."
            )
        seen.add(name)


def onto_truth(values: Floats, source: object, view: View, truth: Truth) -> Floats:
    """Bring a map to the scored pixels. It must have the size of the view's photo or of those pixels."""
    size, scored, stored = values.shape[:2], truth.image.shape[:2], truth.stored.shape[:2]
    if size == stored or (size != scored and view.camera and size == (view.camera.height, view.camera.width)):
        # Any other filter would invent labels, and depths between a surface and what lies behind it.
        moved = truth.conform(np.atleast_3d(values), "nearest")
        return moved if values.ndim == 3 else moved[..., 0]
    if size != scored:
        resized = f", which is scored at {scored[1]}×{scored[0]}" if scored != stored else ""
        raise InputError(
            f"{source}: it is {size[1]}×{size[0]}, and its view ({view.picture}) is {stored[1]}×{stored[0]}{resized}. "
            "Give maps of the view's size."
        )
    return values


def _foreground(view: View, truth: Truth, alpha: Floats | None) -> Floats:
    if alpha is not None and not (view.mask and alpha.min() == 1):
        return alpha
    if view.mask is None:
        raise InputError(
            f"{view.picture}: this ground truth has no alpha channel and no mask, so its foreground is unknown. "
            "Give the RGBA dataset, or pass --mask foreground=PATH in place of --regions foreground."
        )
    return onto_truth(read_weights(stored_mask(view.mask)), view.mask, view, truth)
