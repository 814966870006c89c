"""Depth and normal scores of a view, over all of it and within regions."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from statistics import median

import numpy as np

from splatscore.metrics.depth import depth_terms, fit_alignment
from splatscore.metrics.normals import has_normal, in_camera_axes, normal_terms, normals_from_depth, unit_normals
from splatscore.metrics.registry import known_metrics
from splatscore.model.arrays import Array, Floats
from splatscore.model.dataset import View
from splatscore.model.errors import InputError
from splatscore.model.finding import Finding
from splatscore.model.frame import Frame
from splatscore.protocol.pair import crop
from splatscore.protocol.signature import hash_array
from splatscore.protocol.truth import Truth
from splatscore.results.details import DepthDetails, DepthOrigin
from splatscore.results.result import Result
from splatscore.scoring.depth_maps import (
    DepthFiles,
    DepthRendering,
    Geometry,
    NormalFiles,
    require_pinhole,
    typical_ratio,
)
from splatscore.scoring.loop import Addition, ScoredView

_METRICS = known_metrics("depth") | known_metrics("normal")


@dataclass(frozen=True, eq=False)
class _PixelErrors:
    """The comparison of one view's predicted and true depths, or of its normals."""

    family: str
    known: Array
    """(H, W): where the ground truth has a value."""
    valid: Array
    """(H, W): where the prediction has one too."""
    terms: Mapping[str, Array]
    """For each score, a value for each valid pixel."""

    def means(self, weights: Floats | None) -> dict[str, tuple[float, float]]:
        """Return (Σ weight × term, Σ weight) for each score that has any valid pixel."""
        shares = np.ones(np.count_nonzero(self.valid), np.float32) if weights is None else weights[self.valid]
        total = float(shares.sum(dtype=np.float64))
        known = float(np.count_nonzero(self.known) if weights is None else weights[self.known].sum(dtype=np.float64))
        sums = {f"{self.family}_coverage": (total, known)} if known else {}
        if total:
            inside = slice(None) if weights is None else np.flatnonzero(shares)
            shares = shares[inside].astype(np.float64)
            sums |= {name: (float((term[inside] * shares).sum()), total) for name, term in self.terms.items()}
        return sums

    def median(self, term: str, weights: Floats | None) -> float:
        values = self.terms[term]
        if weights is not None:
            shares = weights[self.valid]
            values, shares = values[shares > 0], shares[shares > 0]
            if shares.min() < shares.max():
                order = np.argsort(values)
                cumulative = np.cumsum(shares[order], dtype=np.float64)
                return float(values[order[np.searchsorted(cumulative, cumulative[-1] / 2)]])
        return float(np.median(values))

    def as_map(self, values: Array) -> Floats:
        full = np.full(self.valid.shape, np.nan, np.float32)
        full[self.valid] = values
        return full


@dataclass
class _ViewNotes:
    fit: tuple[float, float] | None = None
    ratio: float | None = None
    """The typical ratio of predicted to true depth, before any alignment."""
    facing_away: tuple[str, ...] = ()
    """The sides whose normal files mostly point away from the camera."""


class GeometryErrors:
    """One view's errors, pixel by pixel. `weights` are those of the protocol's own mask."""

    def __init__(self, geometry: Geometry, view: View, truth: Truth, frame: Frame, weights: Floats | None) -> None:
        self.view, self.truth, self.protocol = view, truth, geometry.scene.protocol
        self.note, self.digest = _ViewNotes(), "|".join(choices(geometry)).encode()
        self.depths: _PixelErrors | None = None
        self.normals: _PixelErrors | None = None
        predicted = geometry.predict_depth(view, truth, frame)
        true = geometry.truth_depth.read(view, truth) if geometry.truth_depth else None
        if true is not None:
            self.digest += hash_array(true)
            if predicted is not None:
                predicted = self._compare_depths(predicted, true, geometry, weights)
        true_normals = self._normals(geometry.truth_normals, true)
        if geometry.rendering and geometry.rendering.normals == "surfels" and not geometry.predicted_normals:
            normals: Floats | None = crop(geometry.rendering.surfel_normals(frame), self.protocol)
        else:
            normals = self._normals(geometry.predicted_normals, predicted)
        if normals is not None and true_normals is not None:
            known = has_normal(true_normals)
            valid = known & has_normal(normals)
            self.normals = _PixelErrors("normal", known, valid, normal_terms(normals[valid], true_normals[valid]))
        elif self.depths is None:
            require_pinhole(view, truth, "Normals from depth")

    def _compare_depths(self, predicted: Floats, true: Floats, geometry: Geometry, weights: Floats | None) -> Floats:
        """Return the aligned prediction. Pixels that a shift takes below zero still count as errors."""
        scored, true = crop(predicted, self.protocol), crop(true, self.protocol)
        known = true > 0 if weights is None else (true > 0) & (weights > 0)
        valid = known & (scored > 0)
        values, true_values = scored[valid].astype(np.float64), true[valid]
        if len(values):
            self.note.ratio = typical_ratio(values, true_values)
            if geometry.alignment != "none":
                scale, shift = self.note.fit = fit_alignment(values, true_values, geometry.alignment)
                values = values * scale + shift
                predicted = np.where(predicted > 0, predicted.astype(np.float64) * scale + shift, 0)
                predicted = predicted.astype(np.float32)
        self.depths = _PixelErrors("depth", known, valid, depth_terms(values, true_values))
        self.signed_gaps = values - true_values
        return predicted

    def _normals(self, files: NormalFiles | None, depth: Floats | None) -> Floats | None:
        camera = self.truth.camera
        if files is None:
            if depth is None or camera is None or camera.lens:
                return None
            return crop(normals_from_depth(depth, camera), self.protocol)
        stored = crop(files.read(self.view, self.truth), self.protocol)
        if files.side == "truth":
            # Hashed before any sum of products, whose last bit could differ between machines.
            self.digest += files.axes.encode() + hash_array(stored)
        if files.axes == "world":
            camera = require_pinhole(self.view, self.truth, "Normals in world axes")
        normals = in_camera_axes(unit_normals(stored), files.axes, camera)
        if np.count_nonzero(normals[..., 2] > 0) > np.count_nonzero(normals[..., 2] < 0):
            self.note.facing_away += (files.side,)
        return normals

    def depth_error_map(self) -> Floats | None:
        return self.depths.as_map(self.signed_gaps) if self.depths else None

    def normal_error_map(self) -> Floats | None:
        return self.normals.as_map(self.normals.terms["normal_mean"]) if self.normals else None


def choices(geometry: Geometry) -> list[str]:
    """List the settings that differ from the defaults. They enter the hash, so results that differ are not compared."""
    rendering, usual = geometry.rendering or DepthRendering(), DepthRendering()
    departures = {
        f"align-{geometry.alignment}": geometry.alignment != "none",
        rendering.kind: rendering.kind != usual.kind,
        f"opacity-{rendering.opacity_threshold!r}": rendering.opacity_threshold != usual.opacity_threshold,
        "surfel-normals": rendering.normals != usual.normals,
    }
    return [name for name, departs in departures.items() if departs]


def score_geometry(item: ScoredView, geometry: Geometry, masks: Mapping[str, Floats]) -> Addition:
    errors = GeometryErrors(geometry, item.view, item.truth, item.frame, item.pair.weights)
    added = Addition(truth_digest=errors.digest, note=errors.note)
    for prefix, weights in {"": item.pair.weights, **{f"{name}/": mask for name, mask in masks.items()}}.items():
        sums: dict[str, tuple[float, float]] = {}
        for compared in filter(None, (errors.depths, errors.normals)):
            sums |= compared.means(weights)
        found = {name: _METRICS[name].from_pooled(error / weight) for name, (error, weight) in sums.items()}
        if errors.normals and "normal_mean" in found:
            found["normal_median"] = errors.normals.median("normal_mean", weights)
        added.scores.update({prefix + name: found[name] for name in _METRICS if name in found})
        added.pools.update({prefix + name: pool for name, pool in sums.items()})
    return added


def finish_geometry(result: Result, geometry: Geometry, notes: Sequence[_ViewNotes]) -> Result:
    needed, maps = ("depth_rmse", "depth") if geometry.scores_depth else ("normal_rmse", "normal")
    if needed not in result.mean:
        cause = (
            "prediction has none where the ground truth has one"
            if f"{maps}_coverage" in result.mean
            else "ground truth has none"
        )
        fix = "Check the files" + (", the cameras and --opacity-threshold." if geometry.rendering else ".")
        raise InputError(f"No pixel of any view has both a true and a predicted {maps}: the {cause}. {fix}")
    fits = {view.name: note.fit for view, note in zip(result.views, notes, strict=True) if note.fit}
    rendering = geometry.rendering
    details: DepthDetails = {
        "choices": choices(geometry),
        "truth": _describe(geometry.truth_depth, geometry.truth_normals),
        "predicted": _describe(geometry.predicted_depth, geometry.predicted_normals),
        "rendered": asdict(rendering) if rendering else None,
        "alignment": {
            "kind": geometry.alignment,
            "scope": "view",
            "space": "depth",
            "fits": {name: {"scale": scale, "shift": shift} for name, (scale, shift) in fits.items()},
        },
    }
    signature = result.signature
    if details["choices"]:
        start, mark, end = signature.rpartition("|truth:")
        signature = f"{start}|depth:{','.join(choices(geometry))}{mark}{end}"
    findings = [*result.findings, *_findings(result, geometry, notes)]
    return replace(result, signature=signature, details=result.details | {"depth": details}, findings=findings)


def _describe(depth: DepthFiles | None, normals: NormalFiles | None) -> DepthOrigin:
    axes = normals.axes if normals else None
    return {"kind": depth.kind, "scale": depth.scale, "normal_axes": axes} if depth else {"normal_axes": axes}


def _findings(result: Result, geometry: Geometry, notes: Sequence[_ViewNotes]) -> Iterator[Finding]:
    ratios = [note.ratio for note in notes if note.ratio]
    if geometry.alignment == "none" and ratios and not 0.5 < (ratio := median(ratios)) < 2:
        message = f"The predicted depth is typically {ratio:.3g} times the true depth, so their units may differ."
        fix = "Check --truth-depth-scale and --predicted-depth-scale, or pass --align-depth median."
        yield Finding("depth-scale", "warning", message, {"ratio": ratio}, fix=fix)
    scales = [note.fit[0] for note in notes if note.fit]
    if scales and median(scales) < 0:
        message = (
            "The fitted scale is negative, so one side grows toward the camera, "
            "as disparity and most visualisations of depth do. "
            "The errors are in the ground truth's stored values, and normals derived from those mean nothing."
        )
        yield Finding("depth-reversed", "warning", message, {"scale": median(scales)})
    if (coverage := result.mean.get("depth_coverage", 1)) < 0.9:
        message = f"The prediction has a depth at only {coverage:.1%} of the true pixels, and D-RMSE omits the rest."
        yield Finding("depth-coverage", "warning", message, {"coverage": coverage})
    if "normal_rmse" not in result.mean:
        message = "Normals are not scored. They need pinhole cameras, and pixels whose four neighbours have a depth."
        yield Finding("no-normals", "info", message)
    for side in "truth", "predicted":
        if 2 * sum(side in note.facing_away for note in notes) > len(notes):
            message = f"Most {side} normals point away from the camera, but a visible surface faces the camera."
            yield Finding("normal-axes", "warning", message, {"side": side}, fix=f"Check --{side}-normal-axes.")
