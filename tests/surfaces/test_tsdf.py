"""The volume, marching cubes and components, against brute force, laws of meshes, and libraries."""

from itertools import product

import numpy as np
import pytest
import trimesh
from scipy.spatial import KDTree

from splatscore.model.surface import Surface
from splatscore.surfaces.components import keep_components
from splatscore.surfaces.marching_cubes import extract_mesh
from splatscore.surfaces.tsdf import DISTANCE, WEIGHT, DepthView, TsdfVolume, block_keys
from tests.support.meshing import RADIUS, ball_cameras, ball_depth

VOXEL = 0.01


def fused(views, voxel=VOXEL, truncation=4 * VOXEL):
    volume = TsdfVolume(voxel, truncation, views[0].camera.position, coloured=views[0].colour is not None)
    for view in views:
        volume.integrate(view)
    return volume


def ball_views(count=14):
    return [DepthView(camera, ball_depth(camera)) for camera in ball_cameras(count)]


@pytest.mark.parametrize("truncation", [0.05, 0.5, 1.7])
def test_blocks_are_those_that_meet_a_points_cube(truncation):
    points = np.random.default_rng(0).uniform(-4, 4, (40, 3))
    volume = TsdfVolume(1 / 16, truncation, np.array([7.0, -3, 2]), coloured=False)
    volume.keys = block_keys(points, 1.0, truncation, volume.origin)
    found = np.floor(volume.first_centres(np.arange(len(volume.keys)))).astype(int).tolist()
    ranges = (
        zip(np.floor(p - truncation).astype(int), np.floor(p + truncation).astype(int), strict=True) for p in points
    )
    expected = {block for sides in ranges for block in product(*(range(low, high + 1) for low, high in sides))}
    assert sorted(map(tuple, found)) == sorted(expected)


def test_one_view_gives_each_voxel_its_truncated_distance_along_the_ray():
    view = ball_views()[3]
    volume, camera = fused([view]), view.camera
    offsets = VOXEL * np.array(list(product(range(16), repeat=3)))
    centres = volume.first_centres(np.arange(len(volume.keys)))[:, None] + offsets
    x, y, z = np.moveaxis(centres @ camera.world_to_camera[:3, :3].T + camera.world_to_camera[:3, 3], -1, 0)
    u, v = np.floor(x / z * camera.fx + camera.cx).astype(int), np.floor(y / z * camera.fy + camera.cy).astype(int)
    inside = (u >= 0) & (u < camera.width) & (v >= 0) & (v < camera.height)
    depth = view.depth[v * inside, u * inside] * inside
    distance = (depth - z) * np.sqrt(
        1 + ((u + 0.5 - camera.cx) / camera.fx) ** 2 + ((v + 0.5 - camera.cy) / camera.fy) ** 2
    )
    seen = (depth > 0) & (distance > -4 * VOXEL)
    assert seen.sum() > 5000
    # In float32, a voxel on the border between two pixels may read the other one.
    assert np.mean(volume.blocks[:, WEIGHT] != seen) < 1e-4
    assert np.mean(np.abs(volume.blocks[:, DISTANCE] - seen * np.minimum(distance / (4 * VOXEL), 1)) > 1e-4) < 1e-4


def test_a_ball_seen_from_all_sides_is_closed_and_faces_outwards():
    mesh = extract_mesh(fused(ball_views(30)))
    solid = trimesh.Trimesh(mesh.points, mesh.faces, process=False)
    assert solid.is_watertight and solid.is_winding_consistent and solid.euler_number == 2
    # Voxels just outside the silhouette are updated from behind the surface only, which swells a fused shape a little.
    assert np.abs(np.linalg.norm(mesh.points, axis=1) - RADIUS).max() < VOXEL / 2
    assert solid.volume == pytest.approx(4 / 3 * np.pi * RADIUS**3, rel=0.04)


def test_colour_is_the_mean_over_the_views():
    camera = ball_cameras()[0]
    images = (np.full((camera.height, camera.width, 3), colour, np.uint8) for colour in ((255, 0, 101), (55, 254, 255)))
    mesh = extract_mesh(fused([DepthView(camera, ball_depth(camera), image) for image in images]))
    assert np.unique(mesh.colours, axis=0).tolist() == [[155, 127, 178]]


def volume_of(field, seen=True):
    """Put a 32³ field into eight blocks."""
    volume, seen = TsdfVolume(1.0, 0.6, np.zeros(3), coloured=False), np.broadcast_to(seen, field.shape)
    volume._allocate(block_keys(np.full((1, 3), 16.0), 16.0, 0.6, volume.origin))
    for block, (x, y, z) in zip(volume.blocks, volume.first_centres(np.arange(8)).astype(int), strict=True):
        part = np.s_[x : x + 16, y : y + 16, z : z + 16]
        block[WEIGHT], block[DISTANCE] = seen[part].ravel(), (field * seen)[part].ravel()
    return volume


def test_blocks_are_joined_without_cracks():
    mesh = extract_mesh(volume_of(np.pad(np.random.default_rng(0).normal(size=(30, 30, 30)), 1, constant_values=1)))
    solid = trimesh.Trimesh(mesh.points, mesh.faces, process=False)
    assert solid.is_watertight and solid.is_winding_consistent and solid.volume > 0


def test_vertices_are_the_zero_crossings_of_the_cubes_whose_corners_were_all_seen():
    random = np.random.default_rng(0)
    field, seen = random.normal(size=(32, 32, 32)), random.random((32, 32, 32)) < 0.6
    corners = np.array(list(product((0, 1), repeat=3)))
    cubes = np.argwhere(np.lib.stride_tricks.sliding_window_view(seen, (2, 2, 2)).all(axis=(3, 4, 5)))
    expected = []
    for step in np.eye(3, dtype=int):
        starts = np.unique((cubes[:, None] + corners[corners @ step == 0]).reshape(-1, 3), axis=0)
        a, b = field[tuple(starts.T)], field[tuple((starts + step).T)]
        expected.extend((starts + 0.5 + (a / (a - b))[:, None] * step)[a * b < 0])
    mesh = extract_mesh(volume_of(field, seen))
    assert len(mesh) == len(expected) > 1000
    assert KDTree(mesh.points).query(expected)[0].max() < 1e-5


def test_the_mesh_does_not_depend_on_the_number_of_threads(monkeypatch):
    meshes = []
    for threads in "1", "3":
        monkeypatch.setenv("SPLATSCORE_THREADS", threads)
        meshes.append(extract_mesh(fused(ball_views(4), 0.004, 0.016)))
    np.testing.assert_array_equal(meshes[0].points, meshes[1].points)
    np.testing.assert_array_equal(meshes[0].faces, meshes[1].faces)


@pytest.mark.parametrize(("count", "min_faces", "faces"), [(1, 0, 3), (2, 0, 7), (0, 2, 7), (0, 0, 8), (9, 0, 8)])
def test_components_share_edges_and_ties_stay(count, min_faces, faces):
    # The pieces have 3, 2, 2 and 1 faces. The last touches the first only at a vertex.
    pieces = [[0, 1, 2], [2, 1, 3], [2, 3, 4], [5, 6, 7], [7, 6, 8], [9, 10, 11], [11, 10, 12], [4, 13, 14]]
    mesh = Surface(np.random.default_rng(0).normal(size=(15, 3)), np.array(pieces))
    kept, sizes, _ = keep_components(mesh, count, min_faces)
    assert sizes.tolist() == [3, 2, 2, 1]
    np.testing.assert_array_equal(kept.points[kept.faces], mesh.points[mesh.faces[:faces]])
    assert len(kept) == len(np.unique(pieces[:faces]))
