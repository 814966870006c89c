"""Chamfer distances beside SciPy, and the DTU protocol beside the usual recipe on scikit-learn.

Run as `python -m benchmarks.bench_surfaces ROOT SCAN MESH`, this file is that recipe.
"""

import multiprocessing
import sys
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks.harness import SHARED, Row, race, run_process, run_splatscore


def bumpy_sphere(count, noise, seed):
    random = np.random.default_rng(seed)
    points = random.normal(size=(count, 3))
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    points *= 1 + 0.1 * np.sin(5 * points[:, :1]) * np.cos(7 * points[:, 1:2])
    return points + random.normal(0, noise, points.shape)


def chamfer_row(count, rounds):
    from scipy.spatial import cKDTree

    from splatscore import geometry
    from splatscore.compute.threads import thread_count

    a, b, values = bumpy_sphere(count, 0.002, 0), bumpy_sphere(count, 0, 1), []

    def ours():
        values.append(geometry(a, b).mean["chamfer"])

    def scipy():
        values.append(sum(cKDTree(q).query(p, workers=thread_count())[0].mean() for p, q in ((a, b), (b, a))))

    geometry(a[:1000], b[:1000])
    seconds = race(ours, scipy, rounds=rounds, warm=False)
    np.testing.assert_allclose(values, values[0], rtol=1e-12)
    size = f"{count // 10**6}M"
    return Row(f"Chamfer and all other scores, {size} × {size}", seconds[0], "SciPy cKDTree", seconds[1], "2.5x")


def triangle_grid(corners):
    first, second = corners[1:] - corners[0]
    lengths, doubled_area = np.linalg.norm([first, second], axis=1), np.linalg.norm(np.cross(first, second))
    steps = np.floor(lengths / (0.2 * np.sqrt(lengths.prod() / doubled_area))) if doubled_area else (0, 0)
    a, b = np.meshgrid(*((np.arange(count) + 0.5) / max(count, 1) for count in steps))
    return corners[0] + a[a + b < 1, None] * first + b[a + b < 1, None] * second


def dtu_by_scikit_learn(root, scan, mesh_file):
    """Sampling in a pool of processes, thinning by radius neighbours, and two k-d tree searches, on all cores."""
    import trimesh
    from scipy.io import loadmat
    from sklearn.neighbors import NearestNeighbors

    def index(points):
        return NearestNeighbors(n_neighbors=1, radius=0.2, algorithm="kd_tree", n_jobs=-1).fit(points)

    mesh = trimesh.load(mesh_file, process=False)
    with multiprocessing.Pool() as pool:
        points = np.vstack([mesh.vertices, *pool.map(triangle_grid, np.asarray(mesh.triangles), chunksize=1024)])
    np.random.default_rng(0).shuffle(points)
    stays = np.ones(len(points), bool)
    for point, neighbours in enumerate(index(points).radius_neighbors(points, return_distance=False)):
        if stays[point]:
            stays[neighbours] = False
            stays[point] = True
    volume = loadmat(root / f"ObsMask/ObsMask{scan}_10.mat")
    low, high = volume["BB"].astype(np.float32)
    points = points[stays & ((points >= low - 60) & (points < high + 120)).all(axis=1)]
    cells = np.rint((points - low) / volume["Res"]).astype(int)
    inside = ((cells >= 0) & (cells < volume["ObsMask"].shape)).all(axis=1)
    observed = points[inside][volume["ObsMask"][tuple(cells[inside].T)] != 0]
    truth = np.asarray(trimesh.load(root / f"Points/stl/stl{scan:03}_total.ply").vertices)
    plane = loadmat(root / f"ObsMask/Plane{scan}.mat")["P"].ravel()
    pairs = (observed, truth), (truth[truth @ plane[:3] + plane[3] > 0], points)
    distances = [index(targets).kneighbors(queries)[0] for queries, targets in pairs]
    return np.mean([side[side < 20].mean() for side in distances])


def dtu_rows(root):
    arguments = "geometry", root / "mesh.ply", root, "--protocol", "dtu", "--scan", 1
    run_splatscore(*arguments)
    ours, theirs = [], []
    for _ in range(3):
        ours.append(run_splatscore(*arguments))
        theirs.append(run_process(sys.executable, "-m", "benchmarks.bench_surfaces", root, 1, root / "mesh.ply"))
    (seconds, peak), (peer_seconds, peer_peak) = (map(median, zip(*runs, strict=True)) for runs in (ours, theirs))
    yield Row("DTU protocol on the bunny, whole process", seconds, "scikit-learn recipe", peer_seconds, "5x")
    yield Row("DTU protocol on the bunny, peak memory", peak, "scikit-learn recipe", peer_peak, unit="MB")


def rows():
    yield chamfer_row(10**6, rounds=3)
    if (root := SHARED / "golden/dtu-bunny").is_dir():
        yield from dtu_rows(root)
    yield chamfer_row(10**7, rounds=1)


if __name__ == "__main__":
    print(dtu_by_scikit_learn(Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3]))
