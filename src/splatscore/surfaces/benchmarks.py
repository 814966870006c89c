"""Each protocol's way from a predicted surface and its ground truth to the two point clouds that it measures."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from splatscore.compute.progress import track
from splatscore.compute.threads import stream
from splatscore.formats.masks import read_mask
from splatscore.formats.runs.frames import read_transform
from splatscore.formats.surfaces.dtu import (
    read_projections,
    read_scale,
    read_silhouettes,
    read_volume,
    scan_files,
    scan_folder,
    scan_number,
)
from splatscore.formats.surfaces.tanks import read_camera_centres, read_crop, read_sampled_frames, scene_files
from splatscore.metrics.surface import dtu, tanks
from splatscore.model.arrays import Array, Doubles
from splatscore.model.decision import Decision, DecisionSource
from splatscore.model.errors import InputError, naming
from splatscore.model.finding import Finding
from splatscore.model.similarity import scale_of
from splatscore.model.surface import Surface
from splatscore.protocol.signature import hash_array, hash_named
from splatscore.protocol.surfaces import DTU, TANKS, TANKS_THRESHOLDS, SurfaceProtocol
from splatscore.surfaces.checks import check_units
from splatscore.surfaces.options import GeometryOptions
from splatscore.surfaces.sources import OpenSurface, StepReports, as_points, is_path, open_surface

_MAX_IMAGES = 1600
"""A longer Tanks and Temples trajectory is of the whole video."""


@dataclass(frozen=True, eq=False)
class Clouds:
    prediction: Surface
    truth: Surface
    counted: tuple[Array | None, Array | None] = (None, None)
    """Masks of the points of each cloud from which distances are measured."""
    sampling_floor: float = 0.0
    """The mean distance that sampling a mesh leaves by itself, for the more coarsely sampled of the two."""


def _hash(truth: Surface, *more: Any) -> str:
    parts: list[Any] = [truth.points, [] if truth.faces is None else truth.faces.astype(np.int64), *more]
    return hash_named((str(number), hash_array(np.asarray(part))) for number, part in enumerate(parts))


class StandardBenchmark:
    """The standard protocol, which measures both surfaces whole. Named benchmarks override its steps."""

    own_options: ClassVar[tuple[str, ...]] = ()
    training_split: ClassVar[str] = "train"
    """The views that a model was trained on, if no run says."""
    scene: str | None = None

    def __init__(self, truth: Any, protocol: SurfaceProtocol, options: GeometryOptions, record: StepReports) -> None:
        self.protocol, self.options, self.record = protocol, options, record
        self.truth_hash = self._read_truth(truth)

    def _read_truth(self, truth: Any) -> str:
        """Read the ground truth, fill in the protocol's threshold, and return the hash of what was read."""
        self.truth = open_surface(truth, "truth", self.record, self.options.get("labels"))
        if not self.protocol.thresholds:
            diagonal = np.linalg.norm([np.ptp(column) for column in self.truth.surface.points.T])
            self.protocol = replace(self.protocol, thresholds=(float(f"{diagonal / 100:.2g}") or 1.0,))
        return _hash(self.truth.surface)

    def place(self, prediction: OpenSurface) -> OpenSurface:
        """Bring the prediction into the ground truth's frame, in the way that the protocol prescribes."""
        return prediction

    def clouds(self, prediction: OpenSurface) -> Clouds:
        (cloud, floor), (true_cloud, true_floor) = as_points(prediction, self.protocol), self._true_points
        if self.options.get("transform") is None and self.options.get("icp") != "similarity":
            check_units(prediction.label, cloud, true_cloud)
        return Clouds(cloud, true_cloud, sampling_floor=max(floor, true_floor))

    @cached_property
    def _true_points(self) -> tuple[Surface, float]:
        return as_points(self.truth, self.protocol)


class Dtu(StandardBenchmark):
    own_options = "scan", "cull"
    training_split = "all"

    def _read_truth(self, truth: Any) -> str:
        self.scan, (points_file, mask_file, plane_file) = scan_files(Path(truth), self.options.get("scan"))
        self.record.facts["scan"] = self.scan
        self.volume = volume = read_volume(mask_file, plane_file)
        read = open_surface(points_file, "truth", self.record, self.options.get("labels"))
        self.true_cloud = replace(read.surface, faces=None)
        self.above_table = dtu.above_table(self.true_cloud.points, volume)
        if not self.above_table.any():
            raise InputError(f"{plane_file}: no point of {points_file} lies above this plane. Copy both again.")
        return _hash(self.true_cloud, volume.observed, volume.box, volume.cell, volume.plane)

    def place(self, prediction: OpenSurface) -> OpenSurface:
        if cull := self.options.get("cull"):
            return self._cull(prediction, Path(cull), "flag")
        if not self.options.get("fuse") or self.options.get("transform") is not None:
            return prediction
        if not (folder := prediction.dataset and scan_folder(prediction.dataset)):
            text = "none, and millimetres are assumed, because the dataset has no cameras.npz (use --cull)"
            self.record.decisions["culling"] = Decision(None, "assumed", text)
            return prediction
        if not (folder / "mask").is_dir():
            raise InputError(
                f"{folder}: it has no mask folder, and papers cull the mesh by DTU's masks. Give a folder that has "
                f"them with --cull, or score the whole mesh with --transform {folder / 'cameras.npz'}."
            )
        return self._cull(prediction, folder, "dataset")

    def _cull(self, prediction: OpenSurface, folder: Path, given_by: DecisionSource) -> OpenSurface:
        """Keep what every mask accepts of a prediction in the unit sphere's frame, and scale it to millimetres."""
        if (number := scan_number(folder.resolve().name)) not in (None, self.scan):
            raise InputError(
                f"{folder}: this is scan {number}, and the ground truth is scan {self.scan}. Check --scan."
            )
        if prediction.camera_centres is not None and dtu.is_other_frame(
            prediction.camera_centres, read_projections(folder)
        ):
            raise InputError(
                f"{folder / 'cameras.npz'}: its cameras are in another world frame than those that the model was "
                "rendered from. Give the transform from the dataset's frame to millimetres with --transform."
            )
        surface, views = prediction.surface, read_silhouettes(folder)
        removed = np.zeros(len(surface), np.bool_)
        rejected = stream(lambda view: dtu.off_mask(surface.points, view[0], read_mask(view[1])), views, at_once=8)
        for off in track(rejected, len(views), "Culling"):
            removed |= off
        if removed.all():
            raise InputError(
                f"{prediction.label}: the masks of {folder} reject all of it. "
                "Check that it is this scan, in the unit sphere's frame."
            )
        self.record.facts["culled"] = "masks"
        self.record.details["culled_share"] = float(removed.mean())
        text = f"by the {len(views)} masks of {folder}, which removed {removed.mean():.1%} of the vertices"
        self.record.decisions["culling"] = Decision("masks", given_by, text)
        return replace(prediction, surface=surface.without(removed).moved(read_scale(folder / "cameras.npz")))

    def clouds(self, prediction: OpenSurface) -> Clouds:
        sampled, _ = as_points(prediction, self.protocol)
        thinned = dtu.thinned(sampled, self.protocol.seed)
        boxed = thinned.select(dtu.in_box(thinned.points, self.volume))
        observed = dtu.observed(boxed.points, self.volume)
        if not observed.any():
            raise InputError(
                f"{prediction.label}: none of it lies where scan {self.scan} was observed. Check the scan. If it is "
                "in the unit sphere's frame, pass --fuse 2dgs for a model, and --cull SCAN_FOLDER for a mesh."
            )
        self.record.details["dtu"] = {
            "sampled": len(sampled),
            "thinned": len(thinned),
            "in_box": len(boxed),
            "observed": int(observed.sum()),
            "unobserved_share": 1 - int(observed.sum()) / len(thinned),
            "truth_below_table_share": 1 - float(self.above_table.mean()),
        }
        return Clouds(boxed, self.true_cloud, (observed, self.above_table))


class TanksAndTemples(StandardBenchmark):
    own_options = ("trajectory",)
    training_split = "all"

    def _read_truth(self, truth: Any) -> str:
        tanks.load_open3d()
        self.folder = Path(truth)
        self.scene, self.files = scene_files(self.folder)
        self.record.facts["scene"] = self.scene
        if not self.protocol.thresholds:
            if self.scene.lower() not in TANKS_THRESHOLDS:
                raise InputError(f"{truth}: the benchmark has no threshold for a scene {self.scene}. Give --threshold.")
            self.protocol = replace(self.protocol, thresholds=(TANKS_THRESHOLDS[self.scene.lower()],))
        self.tau, self.crop = self.protocol.thresholds[0], read_crop(self.files.crop)
        self.true_cloud = open_surface(self.files.points, "truth", self.record, self.options.get("labels")).surface
        crop = self.crop
        return _hash(
            self.true_cloud, crop.bounding_polygon, [crop.axis_min, crop.axis_max, ord(crop.orthogonal_axis.upper())]
        )

    def place(self, prediction: OpenSurface) -> OpenSurface:
        start = self._first_alignment(prediction) if self.options.get("transform") is None else np.eye(4)
        cloud, _ = as_points(prediction, self.protocol)
        is_read_as_vertices = prediction.surface.faces is not None and self.protocol.mesh_points == "vertices"
        # A fused mesh has small faces all over.
        if is_read_as_vertices and not self.options.get("fuse"):
            message = "The benchmark reads a mesh as its vertices only, so large faces lower its recall."
            fix = "Pass --mesh-points area, or vertices+centroids as 2DGS does."
            self.record.findings.append(Finding("vertices-only", "info", message, fix=fix))
        with naming(f"{prediction.label} against {self.folder}"):
            matrix = tanks.refine(cloud.points, self.true_cloud.points, self.crop, start, self.tau)
        self.record.details["alignment"] = {"matrix": matrix.tolist(), "scale": scale_of(matrix)}
        return replace(prediction, surface=prediction.surface.moved(matrix))

    def clouds(self, prediction: OpenSurface) -> Clouds:
        cloud, _ = as_points(prediction, self.protocol)
        with naming(f"{prediction.label} against {self.folder}"):
            return Clouds(tanks.crop_and_merge(cloud, self.crop, self.tau / 2, "prediction"), self._merged_truth)

    @cached_property
    def _merged_truth(self) -> Surface:
        return tanks.crop_and_merge(self.true_cloud, self.crop, self.tau / 2, "truth")

    def _first_alignment(self, prediction: OpenSurface) -> Doubles:
        files, trajectory = self.files, self.options.get("trajectory")
        to_truth = read_transform(files.transform)
        centres = read_camera_centres(Path(trajectory)) if trajectory else prediction.camera_centres
        if centres is None:
            message = f"Without cameras, the prediction is taken to be in the frame of {files.trajectory.name}."
            fix = "If its cameras were estimated anew, give them with --trajectory."
            self.record.findings.append(Finding("reference-frame", "info", message, fix=fix))
            return to_truth
        reference = Surface(read_camera_centres(files.trajectory)).moved(to_truth).points
        if len(centres) > _MAX_IMAGES and len(centres) != len(reference):
            centres = centres[read_sampled_frames(files.mapping, len(centres))]
        with naming(trajectory or prediction.label):
            if len(centres) != len(reference):
                raise InputError(
                    f"it has {len(centres)} cameras, and {files.trajectory} has {len(reference)}. Cameras are paired "
                    "in order, so give a --trajectory with one for each image, and the identity for an unsolved one."
                )
            matrix, fitted = tanks.align_cameras(centres, reference, self.protocol.seed)
        self.record.details["cameras"] = {"given": len(centres), "fitted": fitted}
        return matrix


_BENCHMARKS = {DTU: Dtu, TANKS: TanksAndTemples}


def open_benchmark(
    truth: Any, protocol: SurfaceProtocol, options: GeometryOptions, record: StepReports
) -> StandardBenchmark:
    for name, benchmark in _BENCHMARKS.items():
        for option in (option for option in benchmark.own_options if options.get(option) is not None):
            if name != protocol.name:
                raise InputError(f"--{option} belongs to the {name} protocol. Pass --protocol {name}.")
            if option != "scan" and options.get("transform") is not None:
                raise InputError(
                    f"--{option} and --transform each bring the prediction to the ground truth's frame. Give one."
                )
    if protocol.name in _BENCHMARKS and not (is_path(truth) and Path(truth).is_dir()):
        raise InputError(
            f"{truth if is_path(truth) else 'The ground truth'}: it is not a folder. The {protocol.name} protocol "
            "takes the benchmark's folder as the ground truth."
        )
    return _BENCHMARKS.get(protocol.name, StandardBenchmark)(truth, protocol, options, record)
