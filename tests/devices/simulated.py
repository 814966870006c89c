"""The CUDA renderer against the CPU's. test_cuda_renderer.py runs these under Numba's simulator."""

import sys
from dataclasses import replace

import numpy as np
import pytest
import torch

import splatscore
from splatscore.devices import accelerator, cuda_renderer
from splatscore.devices.cuda_kernels import THREADS
from splatscore.devices.gpus import CudaDevice
from splatscore.model.splats import SH_C0, Splats
from splatscore.protocol.axes import Protocol
from splatscore.protocol.presets import PRESETS
from splatscore.rendering.rasteriser import rasterise
from tests.devices.traffic import watch_traffic
from tests.support.scenes import orbit_camera, random_splats, write_blender_scene

# The simulator waits at a barrier by spinning, which holds up the threads that it is waiting for.
sys.setswitchinterval(1e-4)

DEVICE = CudaDevice(torch.device("cpu"), "simulator")
MAPS = "colour", "alpha", "depth_sum", "inverse_depth", "median_depth", "overdraw", "normal_sum"
OUTSIDE = orbit_camera(0.3, width=27, height=19, distance=2.5)
INSIDE = replace(orbit_camera(1.0, width=35, height=13, distance=0.6), fy=30.0, cx=15.2, cy=7.7)


def assert_same_frame(splats, camera, protocol, *, geometry=False):
    ours, theirs = (draw(splats, camera, protocol, geometry=geometry) for draw in (DEVICE.rasterise, rasterise))
    assert theirs.alpha.mean() > 0.1, "two blank images would agree trivially"
    for name in MAPS:
        if getattr(theirs, name) is None:
            assert getattr(ours, name) is None
        else:
            np.testing.assert_allclose(
                getattr(ours, name), getattr(theirs, name), 2e-5, 2e-5, err_msg=name, strict=True
            )


@pytest.mark.parametrize(
    ("preset", "antialiasing", "degree", "camera"),
    [
        ("standard", "off", 4, OUTSIDE),
        ("inria-2024", "on", 3, INSIDE),
        ("mip-splatting", "on", 0, OUTSIDE),
        ("gsplat-1.4", "off", 1, INSIDE),
    ],
)
def test_gaussians(preset, antialiasing, degree, camera):
    protocol = replace(PRESETS[preset].protocol, antialiasing=antialiasing)
    assert_same_frame(random_splats(24, degree=degree, size=0.3), camera, protocol, geometry=degree > 2)


@pytest.mark.parametrize(("camera", "geometry"), [(OUTSIDE, True), (INSIDE, False)])
def test_surfels(camera, geometry):
    splats = random_splats(20, axes=2, degree=2, size=0.4)
    assert_same_frame(splats, camera, PRESETS["inria-2024"].protocol, geometry=geometry)


@pytest.mark.parametrize("opacity", [0.01, 0.9], ids=["to-the-end", "ending-early"])
def test_a_long_list_of_equal_depths_keeps_file_order(opacity):
    count = THREADS + 30
    parts = np.zeros((count, 3)), np.full((count, 3), 30), [[1, 0, 0, 0]] * count, [opacity] * count
    means, scales, quats, opacities = (np.array(part, np.float32) for part in parts)
    sh = (np.random.default_rng(0).random((count, 1, 3), np.float32) - 0.5) / SH_C0
    splats = Splats(means=means, scales=scales, quats=quats, opacities=opacities, sh=sh)
    assert_same_frame(splats, orbit_camera(width=3, height=2), Protocol(), geometry=True)


def test_pieces_and_halved_regions_leave_no_seams(monkeypatch):
    monkeypatch.setattr(accelerator, "PIECE", (32, 32))
    monkeypatch.setattr(cuda_renderer, "_ENTRIES_AT_ONCE", 4)
    assert_same_frame(
        random_splats(8, size=0.4), orbit_camera(width=37, height=34, distance=2), Protocol(), geometry=True
    )


def test_no_splats_and_splats_behind_the_camera_draw_nothing():
    behind = replace(random_splats(5), means=np.tile(np.float32([9, 0, 4.4]), (5, 1)))
    for splats in random_splats(0), behind:
        assert not DEVICE.rasterise(splats, orbit_camera(), Protocol()).alpha.any()


def test_a_drawn_frame_is_scored_where_it_is(tmp_path, monkeypatch):
    model = write_blender_scene(tmp_path, test_views=1, train_views=1, width=14, height=11)
    options = {"metrics": "psnr,ssim", "background": "white", "set": {"antialiasing": "off"}, "no_diagnosis": True}
    on_cpu = splatscore.evaluate(model, tmp_path, device="cpu", **options)
    traffic = watch_traffic(monkeypatch, 14 * 11)
    # The simulator reads a tensor's memory through NumPy, where a card would have it lent.
    monkeypatch.setattr(cuda_renderer, "_shared_with_numba", traffic.unwatched(cuda_renderer._shared_with_numba))
    simulated = splatscore.evaluate(model, tmp_path, device=DEVICE, **options)
    assert not traffic.down and traffic.up.count(14 * 11 * 3) == 1
    assert simulated.mean == pytest.approx(on_cpu.mean, abs=1e-4)


def test_a_whole_evaluation(tmp_path):
    model = write_blender_scene(tmp_path, test_views=1, train_views=1, width=12, height=11)
    options = {"metrics": "psnr,ssim", "set": {"antialiasing": "off", "quantiser": "none"}}
    on_cpu = splatscore.evaluate(model, tmp_path, device="cpu", **options)
    simulated = splatscore.evaluate(model, tmp_path, device=DEVICE, **options)
    assert simulated.provenance["device"] == "simulator" and simulated.signature == on_cpu.signature
    assert simulated.mean == pytest.approx(on_cpu.mean, abs=1e-4)
