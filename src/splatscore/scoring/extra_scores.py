"""The extension that adds region, depth and normal scores to a result, and the maps that lie behind them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from splatscore.model.arrays import Floats
from splatscore.model.dataset import View
from splatscore.model.frame import Frame
from splatscore.protocol.truth import Truth
from splatscore.results.details import Details
from splatscore.results.result import Result
from splatscore.scene.scene import Scene
from splatscore.scoring.depth_maps import open_geometry
from splatscore.scoring.depth_scores import GeometryErrors, finish_geometry, score_geometry
from splatscore.scoring.extra_options import ExtraOptions, as_recorded, checked
from splatscore.scoring.loop import Addition, Extension, ScoredView
from splatscore.scoring.region_masks import open_regions
from splatscore.scoring.region_scores import finish_regions, score_regions


class ExtraScores(Extension):
    def __init__(self, scene: Scene, options: ExtraOptions) -> None:
        self.regions = open_regions(scene, options)
        self.geometry = open_geometry(scene, options)
        if self.geometry:
            self.geometry.check_units()
        self.needs_maps = any(not region.boxed for region in self.regions.listed)
        self.needs_geometry = bool(self.geometry and self.geometry.is_rendered)
        self.details: Details = {}
        if self.regions.listed or self.geometry:
            self.details["extra_options"] = dict(as_recorded(options))
        if self.regions.table:
            self.details["extra_options"]["label_names"] = self.regions.table.as_written()

    def observe(self, item: ScoredView) -> Addition:
        in_regions, masks = score_regions(item, self.regions)
        in_depth = score_geometry(item, self.geometry, masks) if self.geometry else Addition()
        return Addition(
            in_regions.scores | in_depth.scores,
            in_regions.pools | in_depth.pools,
            in_regions.truth_digest + in_depth.truth_digest,
            (in_regions.note, in_depth.note),
        )

    def finish(self, result: Result, notes: Sequence[Any]) -> Result:
        result = replace(result, details=result.details | self.details)
        if self.regions.listed:
            result = finish_regions(result, self.regions, [note for note, _ in notes])
        return finish_geometry(result, self.geometry, [note for _, note in notes]) if self.geometry else result


@dataclass(frozen=True)
class ViewMaps:
    """(H, W) maps on the pixels that were scored, which is after the protocol's crop."""

    masks: dict[str, Floats]
    depth_error: Floats | None
    """Aligned prediction minus truth, and NaN where either is unknown."""
    normal_error: Floats | None
    """In degrees, and NaN likewise."""


class RecordedMaps:
    """Rebuilds what lay behind a saved result's region, depth and normal scores, from the scene opened again.

    Maps that were given as arrays cannot be rebuilt, and are left out. A file that has gone is an `InputError`.
    """

    def __init__(self, result: Result, scene: Scene) -> None:
        options = dict(result.details.get("extra_options", {}))
        options["masks"] = {name: source for name, source in options.get("masks", {}).items() if source}
        if options.get("labels") is None:
            options.pop("label_names", None)
        if not options["masks"] and not options.get("labels"):
            options.pop("components", None)
        whole = not any(value is None for name, value in options.items() if name != "labels")
        self.scene = scene
        self.regions = open_regions(scene, checked(options))
        self.geometry = open_geometry(scene, checked(options)) if whole else None

    def of(self, view: View, truth: Truth | None = None, frame: Frame | None = None) -> ViewMaps:
        """Pass the view's `truth` and `frame` if they are at hand."""
        scene, geometry = self.scene, self.geometry
        truth = truth or scene.truth(view)
        masks = self.regions.masks(view, truth)
        if geometry is None:
            return ViewMaps(masks, None, None)
        if frame is None or (geometry.is_rendered and frame.depth_sum is None and frame.depth is None):
            frame = scene.frame(view, truth, geometry=geometry.is_rendered)
        weights = scene.pair(view, truth, frame).weights
        errors = GeometryErrors(geometry, view, truth, frame, weights)
        return ViewMaps(masks, errors.depth_error_map(), errors.normal_error_map())
