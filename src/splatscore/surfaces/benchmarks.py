"""From a prediction and its truth to the two clouds that each protocol measures."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from splatscore.compute.progress import track
from splatscore.compute.threads import stream
from splatscore.formats.files import PathLike
from splatscore.formats.masks import read_mask
from splatscore.formats.runs.frames import read_transform, scale_of
from splatscore.formats.surfaces.dtu import read_scale, read_silhouettes, read_volume, scan_files
from splatscore.formats.surfaces.tanks import (
    SceneFiles,
    read_camera_centres,
    read_crop,
    read_sampled_frames,
    scene_files,
)
from splatscore.metrics.surface import dtu, tanks
from splatscore.model.arrays import Array, Doubles
from splatscore.model.errors import InputError
from splatscore.model.finding import Finding
from splatscore.model.surface import Surface
from splatscore.protocol.signature import hash_array, hash_named
from splatscore.protocol.surfaces import TANKS_THRESHOLDS, SurfaceProtocol
from splatscore.surfaces.sources import Record, Source, as_points, naming, open_surface

_MOST_PICTURES = 1600
"""A longer Tanks and Temples trajectory is of the whole video."""
_TO_MILLIMETRES = "Check the scan. If it is in the unit sphere's frame, pass --cull or --transform cameras.npz."


@dataclass(frozen=True, eq=False)
class Clouds:
    prediction: Surface
    truth: Surface
    protocol: SurfaceProtocol
    """With its thresholds settled."""
    truth_hash: str
    counted: tuple[Array | None, Array | None] = (None, None)
    sampling_floor: float = 0.0
    """The mean distance that the coarser sampling of a mesh leaves by itself."""


def _hash(truth: Surface, *more: Any) -> str:
    parts: list[Any] = [truth.points, [] if truth.faces is None else truth.faces.astype(np.int64), *more]
    return hash_named((str(number), hash_array(np.asarray(part))) for number, part in enumerate(parts))


def standard_clouds(prediction: Source, truth: Any, labels: Any, protocol: SurfaceProtocol, record: Record) -> Clouds:
    true = open_surface(truth, "truth", record, labels)
    if not protocol.thresholds:
        diagonal = np.linalg.norm([np.ptp(column) for column in true.surface.points.T])
        protocol = replace(protocol, thresholds=(float(f"{diagonal / 100:.2g}") or 1.0,))
    (cloud, floor), (true_cloud, true_floor) = (as_points(source, protocol) for source in (prediction, true))
    return Clouds(cloud, true_cloud, protocol, _hash(true.surface), sampling_floor=max(floor, true_floor))


def dtu_clouds(
    prediction: Source, root: Path, labels: Any, protocol: SurfaceProtocol, record: Record, scan: int | None
) -> Clouds:
    scan, (points_file, mask_file, plane_file) = scan_files(root, scan)
    record.facts = {"scan": scan, **record.facts}
    volume = read_volume(record.read(mask_file), record.read(plane_file))
    truth = replace(open_surface(points_file, "truth", record, labels).surface, faces=None)
    sampled, _ = as_points(prediction, protocol)
    thinned = dtu.thinned(sampled, protocol.seed)
    boxed = thinned.select(dtu.in_box(thinned.points, volume))
    observed, above = dtu.observed(boxed.points, volume), dtu.above_table(truth.points, volume)
    if not observed.any():
        raise InputError(f"{prediction.label}: none of it lies where scan {scan} was observed. {_TO_MILLIMETRES}")
    if not above.any():
        raise InputError(f"{plane_file}: no point of {points_file} lies above this plane. Copy both again.")
    record.details["dtu"] = {
        "sampled": len(sampled),
        "thinned": len(thinned),
        "in_box": len(boxed),
        "observed": int(observed.sum()),
        "unobserved_share": 1 - int(observed.sum()) / len(thinned),
        "truth_below_table_share": 1 - float(above.mean()),
    }
    truth_hash = _hash(truth, volume.observed, volume.box, volume.cell, volume.plane)
    return Clouds(boxed, truth, protocol, truth_hash, (observed, above))


def culled(prediction: Source, folder: Path, record: Record) -> Source:
    """What every mask of a DTU scan accepts of a prediction in the unit sphere's frame, in millimetres."""
    surface, views = prediction.surface, read_silhouettes(folder)
    removed = np.zeros(len(surface), np.bool_)
    verdicts = stream(lambda view: dtu.off_mask(surface.points, view[0], read_mask(view[1])), views, at_once=8)
    for off in track(verdicts, len(views), "Culling"):
        removed |= off
    if removed.all():
        raise InputError(
            f"{prediction.label}: the masks of {folder} reject all of it. "
            "Check that it is this scan, in the unit sphere's frame."
        )
    record.facts["culled"] = "masks"
    record.details["culled_share"] = float(removed.mean())
    to_millimetres = read_scale(record.read(folder / "cameras.npz"))
    return replace(prediction, surface=surface.without(removed).moved(to_millimetres))


def tanks_clouds(
    prediction: Source,
    folder: Path,
    labels: Any,
    protocol: SurfaceProtocol,
    record: Record,
    trajectory: PathLike | None,
    *,
    is_placed: bool,
) -> Clouds:
    """`is_placed` says that the user's transform has already taken the prediction near the truth."""
    scene, files = scene_files(folder)
    record.facts = {"scene": scene, **record.facts}
    record.files += files
    if not protocol.thresholds:
        if scene.lower() not in TANKS_THRESHOLDS:
            raise InputError(f"{folder}: the benchmark has no scene {scene}, so no threshold for it. Give --threshold.")
        protocol = replace(protocol, thresholds=(TANKS_THRESHOLDS[scene.lower()],))
    tau, crop = protocol.thresholds[0], read_crop(files.crop)
    start = np.eye(4) if is_placed else _first_alignment(prediction, trajectory, files, protocol.seed, record)
    truth = open_surface(files.points, "truth", record, labels).surface
    cloud, _ = as_points(prediction, protocol)
    if prediction.surface.faces is not None and protocol.mesh_points == "vertices":
        message = "The benchmark reads a mesh as its vertices only, so large faces lower its recall."
        fix = "Pass --mesh-points area, or vertices+centroids as 2DGS does."
        record.findings.append(Finding("vertices-only", "info", message, fix=fix))
    with naming(f"{prediction.label} against {folder}"):
        matrix = tanks.refine(cloud.points, truth.points, crop, start, tau)
        merged = tanks.crop_and_merge(cloud.moved(matrix), crop, tau / 2, "prediction")
        true_merged = tanks.crop_and_merge(truth, crop, tau / 2, "truth")
    record.details["alignment"] = {"matrix": matrix.tolist(), "scale": scale_of(matrix)}
    prism = crop.bounding_polygon, [crop.axis_min, crop.axis_max, ord(crop.orthogonal_axis.upper())]
    return Clouds(merged, true_merged, protocol, _hash(truth, *prism))


def _first_alignment(
    prediction: Source, trajectory: PathLike | None, files: SceneFiles, seed: int, record: Record
) -> Doubles:
    to_truth = read_transform(files.transform)
    centres = read_camera_centres(record.read(trajectory)) if trajectory else prediction.camera_centres
    if centres is None:
        message = f"Without cameras, the prediction is taken to be in the frame of {files.trajectory.name}."
        fix = "If its cameras were solved afresh, give them with --trajectory."
        record.findings.append(Finding("reference-frame", "info", message, fix=fix))
        return to_truth
    reference = Surface(read_camera_centres(files.trajectory)).moved(to_truth).points
    if len(centres) > _MOST_PICTURES and len(centres) != len(reference):
        centres = centres[read_sampled_frames(files.mapping, len(centres))]
    with naming(trajectory or prediction.label):
        if len(centres) != len(reference):
            raise InputError(
                f"it has {len(centres)} cameras, and {files.trajectory} has {len(reference)}. Cameras pair by "
                "position, so give a --trajectory with one for each picture, and the identity where none was solved."
            )
        matrix, fitted = tanks.align_cameras(centres, reference, seed)
    record.details["cameras"] = {"given": len(centres), "fitted": fitted}
    return matrix
