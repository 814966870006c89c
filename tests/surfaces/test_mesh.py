"""The mesh command: parity with 2DGS's code, each kind of input, and the guards."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest
import trimesh
from scipy.spatial import KDTree

import splatscore
from splatscore import InputError
from splatscore.formats.images import write_png
from splatscore.formats.splats.assembly import joined
from splatscore.formats.splats.motion import moved
from splatscore.surfaces import fusion, lengths
from tests.support.geometry import rays, write_posed_pictures
from tests.support.meshing import (
    COLOUR,
    RADIUS,
    ball_cameras,
    ball_depth,
    ball_splats,
    write_ball_dataset,
    write_ball_run,
)
from tests.support.runs import codes
from tests.support.surfaces import similarity


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    return write_ball_dataset(tmp_path_factory.mktemp("ball"))


@pytest.fixture
def mesh(dataset, tmp_path):
    """Fuse something, and return the answer with the saved mesh."""

    def run(model, data=dataset, **options):
        result = splatscore.mesh(model, data, output=tmp_path / "mesh.ply", **options)
        return result, trimesh.load(tmp_path / "mesh.ply", process=False)

    return run


def radial_error(saved):
    return np.abs(np.linalg.norm(saved.vertices, axis=1) - RADIUS).mean()


def write_depths(folder, change=lambda depth, camera: depth, suffix=".npy"):
    folder.mkdir()
    for index, camera in enumerate(ball_cameras()):
        (np.save if suffix == ".npy" else write_png)(folder / f"{index:04}{suffix}", change(ball_depth(camera), camera))
    return folder


@pytest.mark.slow
def test_lego_matches_the_mesh_that_2dgs_made_with_open3d(data, golden, cli, tmp_path):
    expected, folder = json.loads((golden / "lego-tsdf/mesh.json").read_text()), data / "checkpoints/lego-gsplat"
    flags = "-p", "2dgs", "--voxel", 0.017, "--truncation", 0.068, "--max-depth", 8, "--split", "test", "-r", 2
    result = cli("mesh", folder / "lego.ply", folder, "-o", tmp_path / "lego.ply", *flags, "--json").json
    for name in "vertices", "faces", "area":
        assert result[name] == pytest.approx(expected["mesh"][name], rel=1e-3)
    for name in "vertices", "faces":
        assert result["before_filtering"][name] == pytest.approx(expected["before_post_processing"][name], rel=1e-3)
    ours, theirs = (
        trimesh.load(file, process=False) for file in (tmp_path / "lego.ply", golden / "lego-tsdf/mesh.ply")
    )
    assert (len(ours.vertices), len(ours.faces)) == (result["vertices"], result["faces"])
    # A face is compared as its three vertices in order, because DTU's sampling depends on that order.
    for points in (ours.vertices, theirs.vertices), (ours.triangles.reshape(-1, 9), theirs.triangles.reshape(-1, 9)):
        distances = KDTree(points[0]).query(points[1])[0]
        assert np.mean(distances < 0.017 / 100) > 0.999


@pytest.mark.slow
def test_without_a_preset_the_voxel_comes_from_the_scene_and_the_output_says_so(dataset, cli, tmp_path):
    run = write_ball_run(tmp_path / "run", dataset)
    shown = cli("mesh", run, "-o", run / "mesh.ply")
    assert shown.status == 0 and "chosen from the scene" in shown.out and "--protocol" not in shown.err
    result = cli("mesh", run, "-o", run / "mesh.ply", "--json").json
    assert result["views"] == 14, "a run without --eval trained on every image"
    assert result["decisions"]["voxel"]["source"] == "measured"
    assert result["recipe"]["voxel"] == pytest.approx(2 * 0.85 / 200, rel=0.1)
    saved = trimesh.load(run / "mesh.ply", process=False)
    assert radial_error(saved) < 0.002 and result["area"] == pytest.approx(saved.area)
    assert np.abs(saved.visual.vertex_colors[:, :3].astype(int) - COLOUR).max() <= 1


@pytest.mark.slow
@pytest.mark.parametrize(("protocol", "surfels"), [("2dgs", True), ("pgsr", False)])
def test_the_presets_recover_a_ball(mesh, protocol, surfels):
    # Plane depth blends in the far side of the ball wherever any light gets through, so its discs overlap more.
    model = ball_splats(surfels=True) if surfels else ball_splats(count=30_000, surfels=False, overlap=4)
    result, saved = mesh(model, protocol=protocol, set="antialiasing=off")
    assert result.views == 12, "a bare model is taken to have held out every 8th image"
    assert (result.recipe["opacity_threshold"], result.components) == (0, 1)
    assert not [finding for finding in result.findings if finding.severity == "warning"]
    assert radial_error(saved) < 0.001 and saved.area == pytest.approx(4 * np.pi * RADIUS**2, rel=0.2)


def test_masks_and_components_remove_a_floater(mesh, tmp_path):
    model = joined([ball_splats(), ball_splats(0.03, 200, centre=(0.21, 0.21, 0))])

    def reach(**options):
        return np.linalg.norm(mesh(model, voxel=0.01, **options)[1].vertices, axis=1).max()

    assert reach(masks="none") > 0.3
    assert reach(masks="none", components=1) < 0.22
    masked, unmasked = (mesh(model, voxel=0.01, masks=rule)[0] for rule in ("photos", "none"))
    assert masked.faces < unmasked.faces and "masks=none" in unmasked.signature


@pytest.mark.parametrize(
    ("options", "mask_size", "is_applied"),
    [
        ({}, (192, 256), True),
        ({}, (102, 132), False),
        ({"protocol": "2dgs"}, (96, 128), False),
        ({"protocol": "2dgs", "masks": "all"}, (96, 128), True),
    ],
    ids=["standard", "uncropped-masks", "2dgs-reads-only-alpha", "2dgs-on-request"],
)
def test_which_mask_files_remove_depth(mesh, tmp_path, options, mask_size, is_applied):
    data, mask = write_ball_dataset(tmp_path / "data", 3), np.zeros(mask_size, np.uint8)
    mask[:, : mask_size[1] // 2] = 255
    depths = {f"{index:04}": ball_depth(camera) for index, camera in enumerate(ball_cameras(3))}
    whole, _ = mesh(depths, data, voxel=0.02, components=0, **options)
    for name in depths:
        write_png(data / f"mask/{name}.png", mask)
    result, _ = mesh(depths, data, voxel=0.02, components=0, **options)
    assert result.area < 0.8 * whole.area if is_applied else result.area == whole.area
    assert ("the dataset's masks" in result.decisions["masks"].text) == is_applied


@pytest.mark.parametrize("depth", ["median", "plane"])
def test_a_model_in_another_frame_gives_a_mesh_in_the_datasets(mesh, depth):
    matrix = similarity(2.5, [0.3, -1, 0.5], [1, 2, 3])
    model = moved(ball_splats(surfels=False), matrix)
    _, saved = mesh(model, voxel=0.01, depth=depth, world_frame=matrix)
    assert radial_error(saved) < 0.003


@pytest.mark.parametrize(
    ("change", "suffix", "options"),
    [
        (lambda depth, camera: depth, ".npy", {}),
        (lambda depth, camera: np.rint(depth * 1e4).astype(np.uint16), ".png", {"depth_scale": 1e-4}),
        (lambda depth, camera: depth * np.linalg.norm(rays(camera), axis=2), ".npy", {"depth_kind": "ray"}),
        (lambda depth, camera: depth * np.linalg.norm(rays(camera), axis=2), ".npy", {}),
        (lambda depth, camera: ball_depth(camera.resized(192, 144)), ".npy", {}),
    ],
    ids=["floats", "integers", "ray-lengths", "ray-lengths-inferred", "larger"],
)
def test_saved_depth_maps_are_fused(mesh, tmp_path, change, suffix, options):
    result, saved = mesh(write_depths(tmp_path / "depth", change, suffix), voxel=0.01, **options)
    assert result.views == 14 and radial_error(saved) < 0.002 and not result.findings
    assert result.decisions["depth_kind"].source == ("flag" if "depth_kind" in options else "measured")
    assert (saved.visual.vertex_colors[:, :3] == COLOUR).mean() > 0.9


@pytest.mark.parametrize(("split", "views"), [("all", range(14)), ("train", [k for k in range(14) if k % 8])])
def test_depth_maps_numbered_as_2dgs_saves_them_are_paired_by_order(mesh, tmp_path, split, views):
    (folder := tmp_path / "vis").mkdir()
    for number, view in enumerate(views):
        np.save(folder / f"depth_{number:05}.npy", ball_depth(ball_cameras()[view].resized(64, 48)) + 0.001 * view)
        write_png(folder / f"depth_normal_{number:05}.png", np.zeros((48, 64, 3), np.uint8))
    result, saved = mesh(folder, voxel=0.02, depth_kind="z")
    assert (result.decisions["split"].value, result.decisions["pairing"].value) == (split, "order")
    named = {f"{view:04}": np.load(folder / f"depth_{number:05}.npy") for number, view in enumerate(views)}
    np.testing.assert_array_equal(saved.vertices, mesh(named, voxel=0.02, depth_kind="z")[1].vertices)
    (folder / "depth_00003.npy").unlink()
    with pytest.raises(InputError, match="no depth for"):
        mesh(folder)


def test_depth_may_come_from_memory_or_from_a_render_function(mesh):
    depths = {f"{index:04}": ball_depth(camera) for index, camera in enumerate(ball_cameras())}
    _, from_memory = mesh(depths, voxel=0.01)
    _, from_function = mesh(lambda camera: (np.zeros((96, 128, 3)), ball_depth(camera)), voxel=0.01, split="all")
    assert radial_error(from_memory) < 0.002 and from_function.area == pytest.approx(from_memory.area, rel=1e-4)


def test_depth_maps_on_the_wrong_scale_get_a_warning(mesh, tmp_path):
    result, _ = mesh(write_depths(tmp_path / "depth", lambda depth, camera: depth * 0.6), voxel=0.01)
    assert "depths-disagree" in codes(result)


def test_depth_maps_are_matched_to_the_split_that_has_exactly_their_views(mesh, tmp_path):
    _, blender = write_posed_pictures(tmp_path, views=4, train_views=3)
    (folder := tmp_path / "depth").mkdir()
    for index in range(4):
        np.save(folder / f"r_{index}_depth.npy", np.full((48, 64), 4, np.float32))
    assert mesh(folder, blender)[0].decisions["split"].value == "test"
    (blender / "transforms_val.json").write_text(
        (blender / "transforms_test.json").read_text().replace("/test", "/val")
    )
    for index in range(4):
        write_png(blender / f"val/r_{index}.png", np.zeros((48, 64, 3), np.uint8))
    with pytest.raises(InputError, match=r"fit both the test and val views.*--split"):
        mesh(folder, blender)


@pytest.mark.parametrize("options", [{"voxel": 1e-3}, {"voxel": 1e-7}, {"voxel": 1e-5, "truncation": 0.04}])
def test_a_volume_that_would_exhaust_memory_is_refused_with_a_size_that_fits(mesh, monkeypatch, tmp_path, options):
    monkeypatch.setattr(lengths, "free_memory", lambda: 60e6)
    with monkeypatch.context() as patched:
        patched.setattr(fusion, "TsdfVolume", lambda *_, **__: pytest.fail("the work has started"))
        with pytest.raises(InputError, match=r"memory.*This size fits: --voxel") as refusal:
            mesh(ball_splats(), **options)
    assert not (tmp_path / "mesh.ply").exists()
    assert radial_error(mesh(ball_splats(), voxel=float(re.search(r"--voxel (\S+)", str(refusal.value))[1]))[1]) < 0.003


def test_a_volume_that_outgrows_its_estimate_is_stopped(mesh, monkeypatch):
    monkeypatch.setattr(lengths, "free_memory", lambda: 1e6)
    monkeypatch.setattr(lengths.VolumeSize, "estimate", lambda *_: 0)
    with pytest.raises(InputError, match=r"filled the memory after 0 of 12 views\. Try --voxel"):
        mesh(ball_splats(), voxel=0.01)


@pytest.mark.parametrize(
    ("model", "options", "cause"),
    [
        (ball_splats(), {"max_depth": 0.5}, r"empty, because 100% of the depth lies beyond the limit of 0\.5"),
        (ball_splats(), {"voxel": 1.0}, r"empty, because.*A voxel of 1 covers"),
        (ball_splats(centre=(50, 0, 90)), {"world_frame": "none"}, "empty, because no pixel"),
        (replace(ball_splats(), opacities=np.full(4000, 0.01, np.float32)), {}, r"reaches an opacity of 0\.5"),
        (ball_splats(), {"voxel": 0.01, "truncation": 0.001}, "less than the voxel size"),
        (ball_splats(), {"voxel": 0}, "--voxel is 0"),
        (ball_splats(), {"voxel": float("nan")}, "--voxel is nan"),
        (ball_splats(), {"protocol": "2dg"}, "Did you mean 2dgs"),
        (ball_splats(), {"depth_scale": 2}, "for saved depth maps"),
        (ball_splats(), {"data": None}, "needs cameras"),
        ({f"{k:04}": np.ones((96, 128), np.uint16) for k in range(14)}, {}, "--depth-scale"),
        ({f"{k:04}": np.ones((96, 96)) for k in range(14)}, {}, "same field of view"),
    ],
    ids=range(12),
)
def test_errors_name_their_cause(mesh, tmp_path, model, options, cause):
    with pytest.raises(InputError, match=cause):
        mesh(model, **options)
    assert not (tmp_path / "mesh.ply").exists()


def test_a_limit_that_cuts_off_most_of_the_scene_gets_a_warning(mesh):
    assert "depth-limit" in codes(mesh(ball_splats(), voxel=0.01, max_depth=0.82)[0])


def test_only_ply_is_written_and_never_over_the_model(dataset, tmp_path):
    run = write_ball_run(tmp_path / "run", dataset)
    with pytest.raises(InputError, match=r"End its name in \.ply"):
        splatscore.mesh(run, output=tmp_path / "mesh.obj")
    with pytest.raises(InputError, match="never overwritten"):
        splatscore.mesh(run, output=run / "point_cloud/iteration_30000/point_cloud.ply")
