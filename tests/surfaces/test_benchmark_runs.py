"""From a run to the figure of DTU or Tanks and Temples."""

import json
import shutil

import numpy as np
import pytest

from splatscore import InputError, geometry
from splatscore.surfaces.runs import benchmark_files, score_benchmark_run
from tests.support.meshing import (
    RADIUS,
    ball_cameras,
    ball_splats,
    write_ball_dataset,
    write_ball_run,
    write_dtu_benchmark,
)
from tests.support.surfaces import similarity, sphere, write_dtu_scan, write_ply, write_tanks_scene

pytestmark = pytest.mark.slow


def test_a_run_gets_dtus_chamfer_distance_in_millimetres(cli, tmp_path):
    files = write_dtu_benchmark(tmp_path, error_mm=-1)
    flags = "--protocol", "dtu", "--scan", 24, "--fuse", "2dgs", "--save-mesh", tmp_path / "mesh.ply", "--json"
    result = cli("geometry", files.run, files.truth, *flags).json
    # A voxel is 0.16 mm.
    assert result["mean"]["chamfer"] == pytest.approx(1, abs=0.04)
    assert result["signature"].startswith(
        "dtu|scan:24|fuse:2dgs|recipe:voxel=0.004,truncation=0.016,max_depth=3,depth=median,components=1"
    )
    assert "culled:masks" in result["signature"] and result["details"]["fusion"]["views"] == 14
    assert "--protocol" not in json.dumps(result["findings"])
    for prediction in files.run, tmp_path / "mesh.ply":
        same = score_benchmark_run(prediction, files.truth, protocol="dtu", scene="dtu_scan24", dataset=files.dataset)
        assert same.mean == pytest.approx(result["mean"])
    assert [file.name for file in benchmark_files(files.truth, "dtu", "24")] == [
        "stl024_total.ply",
        "ObsMask24_10.mat",
        "Plane24.mat",
    ]


def test_a_dtu_figure_is_refused_where_it_would_be_wrong(tmp_path):
    files, options = write_dtu_benchmark(tmp_path), {"protocol": "dtu", "fuse": "2dgs", "voxel": 0.02}
    write_dtu_scan(files.truth, sphere(8) + 20, np.ones((41, 41, 41), bool), scan=37)
    with pytest.raises(InputError, match="this is scan 24, and the ground truth is scan 37"):
        geometry(files.run, files.truth, scan=37, **options)
    stored = dict(np.load(files.dataset / "cameras.npz"))
    turn = similarity(1, [0, 0, 1], [0, 0, 0])
    np.savez(files.dataset / "cameras.npz", **{k: v @ turn if "scale" in k else v for k, v in stored.items()})
    with pytest.raises(InputError, match="another world frame"):
        geometry(files.run, files.truth, scan=24, **options)
    shutil.rmtree(files.dataset / "mask")
    with pytest.raises(InputError, match="no mask folder"):
        geometry(files.run, files.truth, scan=24, **options)


@pytest.mark.parametrize(
    ("fuse", "scene", "voxel", "points"),
    [
        ("2dgs", "Barn", 0.004, "vertices+centroids"),
        ("2dgs", "Meetingroom", 0.006, "vertices+centroids"),
        ("pgsr", "Barn", 0.005, "vertices"),
    ],
)
def test_a_run_gets_the_tanks_and_temples_f_score(tmp_path, fuse, scene, voxel, points):
    pytest.importorskip("open3d", exc_type=ImportError)
    dataset = write_ball_dataset(tmp_path / "data", alpha=False)
    if fuse == "pgsr":
        (dataset / "transforms.json").write_text(json.dumps({"aabb_range": [[-5.12, 5.12], [-1, 1], [-1, 0.1]]}))
    run = write_ball_run(tmp_path / "run", dataset, ball_splats(surfels=fuse == "2dgs"))
    centres, to_truth = (
        3 * np.array([camera.position for camera in ball_cameras()]),
        similarity(0.5, [0, 1, 0], [1, 0, 0]),
    )
    square = [(0, -1), (2, -1), (2, 1), (0, 1)]
    write_tanks_scene(
        tmp_path / "gt" / scene,
        scene,
        sphere(1.5 * RADIUS, 30_000) + to_truth[:3, 3],
        centres,
        to_truth,
        square,
        (-1, 1),
    )
    result = score_benchmark_run(run, tmp_path / "gt", protocol="tanks-and-temples", scene=scene.lower(), fuse=fuse)
    assert (result.details["fusion"]["recipe"]["voxel"], result.protocol["mesh_points"]) == (
        pytest.approx(voxel),
        points,
    )
    assert result.details["alignment"]["scale"] == pytest.approx(1.5, rel=0.01) and result.mean["precision"] > 0.98
    # PGSR's box ends halfway to the top of the ball, and so cuts off a quarter of its area.
    assert result.mean["recall"] == pytest.approx(0.76 if fuse == "pgsr" else 1, abs=0.03)


def test_geometry_gives_no_advice_that_it_would_reject(cli, tmp_path):
    run = write_ball_run(tmp_path / "run", write_ball_dataset(tmp_path / "data"))
    truth = write_ply(tmp_path / "truth.ply", sphere(RADIUS))
    shown = cli("geometry", run, truth)
    assert shown.status == 0 and "--protocol" not in shown.out + shown.err
    assert "Pass --fuse 2dgs" in cli("geometry", run, truth, "--protocol", "2dgs").err
