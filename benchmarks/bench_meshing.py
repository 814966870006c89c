"""Fusing, extracting and filtering a mesh at DTU's scale, beside Open3D's scalable TSDF volume.

Open3D 0.20.0 returns an empty mesh, so the peer must be 0.18 or 0.19. To use one that is installed apart, set
OPEN3D_PEER to the folder of `pip install --target FOLDER open3d-cpu==0.19.0`.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks.harness import Row

VIEWS, WIDTH, HEIGHT, FOCAL = 49, 800, 600, 1446.0
VOXEL, TRUNCATION, MAX_DEPTH = 0.002, 0.008, 5.0


def write_views(folder):
    """Save the depth of a bumpy ball, from cameras on the upper part of a sphere as DTU's are."""
    from splatscore.model.camera import look_at

    v, u = np.mgrid[:HEIGHT, :WIDTH] + 0.5
    rays = np.dstack([(u - WIDTH / 2) / FOCAL, (v - HEIGHT / 2) / FOCAL, np.ones(u.shape)]).astype(np.float32)
    squares, poses = (rays**2).sum(axis=2), []
    for index in range(VIEWS):
        height, turn = 0.95 - 0.9 * index / VIEWS, 2.4 * index
        position = 2.3 * np.array([*np.sqrt(1 - height**2) * np.array([np.cos(turn), np.sin(turn)]), height])
        poses.append(look_at(position, np.zeros(3), np.array([0.0, 0, 1])))
        radius = np.float32(0.425)
        for _ in range(2):
            discriminant = 2.3**2 - squares * (2.3**2 - radius**2)
            depth = np.where(discriminant > 0, (2.3 - np.sqrt(np.abs(discriminant))) / squares, 0)
            x, y, z = np.moveaxis(
                (rays * depth[..., None]) @ np.float32(poses[-1][:3, :3]) + np.float32(position), 2, 0
            )
            radius = np.float32(0.425) + np.float32(0.004) * np.sin(30 * x) * np.cos(25 * y + 20 * z)
        np.save(folder / f"depth_{index}.npy", depth.astype(np.float32))
        np.save(folder / f"colour_{index}.npy", (np.clip(np.dstack([x, y, z]) + 0.5, 0, 1) * 255).astype(np.uint8))
    np.save(folder / "poses.npy", poses)


def read_views(folder):
    for index, pose in enumerate(np.load(folder / "poses.npy")):
        yield pose, np.load(folder / f"depth_{index}.npy"), np.load(folder / f"colour_{index}.npy")


def splatscore_mesher():
    from splatscore.model.camera import Camera
    from splatscore.surfaces.components import keep_components
    from splatscore.surfaces.marching_cubes import extract_mesh
    from splatscore.surfaces.tsdf import DepthView, TsdfVolume

    def run(views, voxel):
        volume = TsdfVolume(voxel, TRUNCATION * voxel / VOXEL, np.zeros(3), coloured=True)
        for pose, depth, colour in views:
            intrinsics = {"fx": FOCAL, "fy": FOCAL, "cx": WIDTH / 2, "cy": HEIGHT / 2}
            camera = Camera(width=WIDTH, height=HEIGHT, **intrinsics, world_to_camera=pose)
            volume.integrate(DepthView(camera, np.where(depth < MAX_DEPTH, depth, np.float32(0)), colour))
        whole = extract_mesh(volume)
        del volume
        return len(keep_components(whole, 1, 50)[0])

    return run


def open3d_mesher():
    sys.path[:0] = filter(None, [os.environ.get("OPEN3D_PEER")])
    import open3d

    integration, geometry = open3d.pipelines.integration, open3d.geometry
    intrinsics = open3d.camera.PinholeCameraIntrinsic(WIDTH, HEIGHT, FOCAL, FOCAL, (WIDTH - 1) / 2, (HEIGHT - 1) / 2)

    def run(views, voxel):
        volume = integration.ScalableTSDFVolume(voxel, TRUNCATION * voxel / VOXEL, integration.TSDFVolumeColorType.RGB8)
        for pose, depth, colour in views:
            images = geometry.Image(colour), geometry.Image(depth)
            volume.integrate(
                geometry.RGBDImage.create_from_color_and_depth(*images, 1.0, MAX_DEPTH, False), intrinsics, pose
            )
        mesh = volume.extract_triangle_mesh()
        del volume
        labels, sizes, _ = map(np.asarray, mesh.cluster_connected_triangles())
        if len(sizes):
            mesh.remove_triangles_by_mask(sizes[labels] < sizes.max())
            mesh.remove_unreferenced_vertices()
        return len(mesh.vertices)

    return run


def measure(name, folder):
    """Run in a process of its own. Imports and a small first run are not timed, on either side."""
    import psutil

    run = {"splatscore": splatscore_mesher, "open3d": open3d_mesher}[name]()
    if not run([next(read_views(folder))], 10 * VOXEL):
        return None
    before, start, cpu_start = psutil.Process().memory_info().rss, time.perf_counter(), time.process_time()
    vertices = run(read_views(folder), VOXEL)
    seconds, cpu = time.perf_counter() - start, time.process_time() - cpu_start
    peak = next(int(line.split()[1]) for line in Path("/proc/self/status").read_text().splitlines() if "VmHWM" in line)
    return {"seconds": seconds, "cpu": cpu, "megabytes": (peak - before / 1024) / 1024, "vertices": vertices}


def rows():
    def run(name):
        command = [sys.executable, "-m", "benchmarks.bench_meshing", name, folder]
        return json.loads(subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines()[-1])

    with tempfile.TemporaryDirectory() as folder:
        write_views(Path(folder))
        first, peer, *others = run("splatscore"), run("open3d"), run("splatscore"), run("splatscore")
    ours = {key: median(each[key] for each in (first, *others)) for key in first}
    if peer:
        np.testing.assert_allclose(ours["vertices"], peer["vertices"], rtol=1e-3)
    work = f"TSDF mesh of {ours['vertices'] // 1000}k vertices from {VIEWS} views"
    for key, label, target, unit in (
        ("seconds", work, "3x", "s"),
        ("cpu", "The same, CPU time", "3x", "s"),
        ("megabytes", "The same, added memory", "1x", "MB"),
    ):
        yield Row(label, ours[key], "Open3D", peer and peer[key], target, unit)


if __name__ == "__main__":
    print(json.dumps(measure(sys.argv[1], Path(sys.argv[2]))))
