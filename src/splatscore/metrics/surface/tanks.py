"""The steps by which the Tanks and Temples benchmark aligns and chooses its points. Like it, they use Open3D."""

from contextlib import AbstractContextManager
from types import ModuleType
from typing import Any

import numpy as np

from splatscore.metrics.surface.tree import PointTree
from splatscore.model.arrays import Doubles
from splatscore.model.errors import InputError, import_extra
from splatscore.model.surface import CropVolume, Surface

_CAMERA_INLIER_DISTANCE = 0.2
_CAMERAS_PER_TRIAL = 6
_MAX_ICP_POINTS = 4e6


def load_open3d() -> ModuleType:
    return import_extra("open3d", extra="open3d", purpose="The tanks-and-temples protocol")


def _quietly() -> AbstractContextManager[Any]:
    """Open3D writes its warnings to standard output, where they would spoil JSON."""
    utility = load_open3d().utility
    return utility.VerbosityContextManager(utility.VerbosityLevel.Error)  # type: ignore[no-any-return]


def _cloud(points: Doubles) -> Any:
    open3d = load_open3d()
    return open3d.geometry.PointCloud(open3d.utility.Vector3dVector(np.require(points, np.float64, ["C", "W"])))


def _cropped(cloud: Any, crop: CropVolume, role: str) -> Any:
    open3d = load_open3d()
    volume = open3d.visualization.SelectionPolygonVolume()
    volume.orthogonal_axis, volume.axis_min, volume.axis_max = crop.orthogonal_axis, crop.axis_min, crop.axis_max
    volume.bounding_polygon = open3d.utility.Vector3dVector(np.array(crop.bounding_polygon))
    inside = volume.crop_point_cloud(cloud)
    if inside.is_empty():
        raise InputError(
            f"no point of the {role} lies in the scene's crop volume. "
            "Check that it is this scene, and give a prediction's own cameras with --trajectory."
        )
    return inside


def align_cameras(centres: Doubles, true_centres: Doubles, seed: int) -> tuple[Doubles, int]:
    """Find the similarity that takes most camera centres to the true ones. Also return how many of them it fits."""
    open3d = load_open3d()
    registration, source, target = open3d.pipelines.registration, _cloud(centres), _cloud(true_centres)
    similarity = registration.TransformationEstimationPointToPoint(with_scaling=True)

    def pairs(chosen: Any) -> Any:
        return open3d.utility.Vector2iVector(np.column_stack([chosen, chosen]).astype(np.int32))

    open3d.utility.random.seed(seed)
    with _quietly():
        matrix = registration.registration_ransac_based_on_correspondence(
            source, target, pairs(range(len(centres))), _CAMERA_INLIER_DISTANCE, similarity, _CAMERAS_PER_TRIAL
        ).transformation
    # Which trial wins depends on the threads' timing. A fit to all the inliers does not.
    for _ in range(5):
        gaps = np.linalg.norm(Surface(centres).moved(matrix).points - true_centres, axis=1)
        inliers = np.flatnonzero(gaps < _CAMERA_INLIER_DISTANCE)
        if len(inliers) < _CAMERAS_PER_TRIAL:
            raise InputError(
                f"no similarity takes {_CAMERAS_PER_TRIAL} of the prediction's {len(centres)} cameras to the scene's. "
                "They must be this scene's, in the order of their images' names."
            )
        matrix = similarity.compute_transformation(source, target, pairs(inliers))
    return np.array(matrix), len(inliers)


def refine(points: Doubles, truth: Doubles, crop: CropVolume, start: Doubles, tau: float) -> Doubles:
    """Refine the similarity from the prediction's frame to the ground truth's by three rounds of ICP."""
    registration = load_open3d().pipelines.registration
    # The benchmark passes its limit of 20 iterations where Open3D takes a tolerance, so the default limit holds.
    stopping = registration.ICPConvergenceCriteria(relative_fitness=1e-6, relative_rmse=20, max_iteration=30)
    similarity = registration.TransformationEstimationPointToPoint(with_scaling=True)
    matrix, target = start, _cropped(_cloud(truth), crop, "ground truth")
    for voxel, reach in (tau, 80 * tau), (tau / 2, 20 * tau), (None, 2 * tau):
        clouds = [
            cloud.voxel_down_sample(voxel)
            if voxel
            else cloud.uniform_down_sample(max(1, round(len(cloud.points) / _MAX_ICP_POINTS)))
            for cloud in (_cropped(_cloud(points).transform(matrix), crop, "prediction"), target)
        ]
        with _quietly():
            step = registration.registration_icp(*clouds, reach, np.eye(4), similarity, stopping).transformation
        # One or two matched points fix no similarity, and Open3D then gives NaN or a collapse.
        if np.isfinite(step).all() and np.linalg.det(step) > 1e-9:
            matrix = step @ matrix
    return matrix


def crop_and_merge(surface: Surface, crop: CropVolume, voxel: float, role: str) -> Surface:
    """Return the centroid of each voxel's points within the crop volume."""
    cloud = _cloud(surface.points)
    if surface.normals is not None:
        cloud.normals = _cloud(surface.normals).points
    merged = _cropped(cloud, crop, role).voxel_down_sample(voxel)
    points, labels = np.array(merged.points), surface.labels
    if labels is not None:
        labels = labels[PointTree(surface.points).nearest(PointTree(points))[1]]
    return Surface(points, normals=np.array(merged.normals) if merged.has_normals() else None, labels=labels)
