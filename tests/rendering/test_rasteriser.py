from dataclasses import replace

import numpy as np
import pytest
from safetensors.numpy import load_file

from splatscore.formats.splats.detect import read_splats
from splatscore.model.camera import Camera
from splatscore.model.splats import SH_C0, Splats
from splatscore.protocol.axes import Protocol
from splatscore.protocol.presets import PRESETS
from splatscore.rendering import rasteriser
from splatscore.rendering.rasteriser import rasterise
from tests.support.reference_renderer import render_reference
from tests.support.scenes import orbit_camera, random_splats

RULES = {
    name: PRESETS[name].protocol for name in ("standard", "inria-2023", "mip-splatting", "gsplat-1.4", "lichtfeld")
} | {
    "inria-antialiased": replace(PRESETS["inria-2024"].protocol, antialiasing="on"),
    "brush-mip": replace(PRESETS["brush"].protocol, antialiasing="on", dilation=0.1),
}
CAMERAS = {
    "outside": orbit_camera(0.3, width=96, height=64),
    "inside": replace(orbit_camera(1.0, width=71, height=37, distance=0.6), fy=60.0, cx=30.2, cy=21.7),
}


def decibels(a, b, peak=1):
    return 10 * np.log10(peak**2 / np.mean((a - b) ** 2))


@pytest.mark.parametrize("camera", CAMERAS.values(), ids=CAMERAS)
@pytest.mark.parametrize("protocol", RULES.values(), ids=RULES)
def test_agrees_with_the_reference(camera, protocol):
    splats = random_splats(150, degree=2)
    colour, alpha, depth, median = render_reference(splats, camera, protocol)
    assert alpha.mean() > 0.15, "two blank images would agree trivially"
    frame = rasterise(splats, camera, protocol, geometry=True)
    # In float32 a splat can land on the other side of the 1/255 cut-off, which moves the odd pixel by a level.
    for ours, theirs, scale in (frame.colour, colour, 2), (frame.alpha, alpha, 1), (frame.depth_sum, depth, 5):
        assert abs(ours - theirs).max() < scale * 1.5 / 255
        assert np.quantile(abs(ours - theirs), 0.99) < scale * 1e-5
    assert np.mean(abs(frame.median_depth - median) < 1e-4) > 0.995


@pytest.mark.parametrize("degree", range(5))
def test_every_degree_of_harmonics(degree):
    splats, camera = random_splats(30, degree=degree, size=0.3), orbit_camera(2.0, distance=2)
    expected = render_reference(splats, camera, Protocol())[0]
    assert np.quantile(abs(rasterise(splats, camera, Protocol()).colour - expected), 0.99) < 1e-5


def stacked(colours, opacity):
    """Wide splats at one point."""
    count = len(colours)
    parts = np.zeros((count, 3)), np.full((count, 3), 30), [[1, 0, 0, 0]] * count, [opacity] * count
    means, scales, quats, opacities = (np.array(part, np.float32) for part in parts)
    sh = ((np.array(colours)[:, None] - 0.5) / SH_C0).astype(np.float32)
    return Splats(means=means, scales=scales, quats=quats, opacities=opacities, sh=sh)


def test_equal_depths_keep_file_order():
    pixel = rasterise(stacked(np.eye(3), 0.5), orbit_camera(), Protocol()).colour[24, 32]
    assert pixel == pytest.approx([0.5, 0.25, 0.125], abs=1e-4)


def test_the_splat_that_would_end_a_pixel_is_left_out():
    frame = rasterise(stacked(np.eye(3), 1.0), orbit_camera(), Protocol())
    assert frame.colour[24, 32] == pytest.approx([0.99, 0, 0], abs=1e-6)
    assert frame.alpha[24, 32] == pytest.approx(0.99, abs=1e-6)


@pytest.mark.parametrize("axes", [3, 2], ids=["gaussians", "surfels"])
def test_threads_and_bands_change_no_bit(monkeypatch, axes):
    splats, camera = random_splats(40_000, axes=axes, size=0.02), orbit_camera(width=150, height=110)
    monkeypatch.setenv("SPLATSCORE_THREADS", "1")
    alone = rasterise(splats, camera, Protocol())
    monkeypatch.setenv("SPLATSCORE_THREADS", "5")
    monkeypatch.setattr(rasteriser, "_ENTRIES_AT_ONCE", 1000)
    shared = rasterise(splats, camera, Protocol())
    assert alone.alpha.mean() > 0.1
    assert np.array_equal(alone.colour, shared.colour)
    assert np.array_equal(alone.alpha, shared.alpha)


def test_no_splats_and_splats_behind_the_camera_render_nothing():
    behind = replace(random_splats(20), means=np.tile(np.float32([9, 0, 4.4]), (20, 1)))
    for splats in random_splats(0), behind:
        assert not rasterise(splats, orbit_camera(), Protocol()).alpha.any()


@pytest.mark.parametrize("axes", [3, 2])
def test_extreme_splats_leave_the_image_finite(axes):
    splats = random_splats(64, axes=axes)
    extremes = np.float32([0, 1e-30, 1e-8, 1e6, 1e18, 3e38])
    scales = np.random.default_rng(0).choice(extremes, splats.scales.shape)
    frame = rasterise(replace(splats, scales=scales), orbit_camera(distance=1), Protocol(), geometry=True)
    assert np.isfinite(frame.colour).all() and np.isfinite(frame.depth_sum).all()
    assert 0 <= frame.alpha.min() < frame.alpha.max() <= 1


@pytest.mark.parametrize("place", ["orbit", "inside"])
@pytest.mark.parametrize("kind", ["inria", "inria-antialiased", "2dgs"])
def test_agrees_with_the_trainers_own_kernels(data, golden, kind, place):
    theirs = np.load(golden / f"renders/{kind}-{place}.npz")
    model = golden / "renders/lego-surfels.ply" if kind == "2dgs" else data / "checkpoints/lego-gsplat/lego.ply"
    (width, height), (fx, fy) = theirs["size"].tolist(), theirs["focal"].tolist()
    pose = theirs["world_to_camera"].astype(float)
    camera = Camera(width=width, height=height, fx=fx, fy=fy, cx=width / 2, cy=height / 2, world_to_camera=pose)
    protocol = replace(PRESETS["inria-2024"].protocol, antialiasing="on" if "antialiased" in kind else "off")
    frame = rasterise(read_splats(model), camera, protocol, geometry=True)
    least = 70 if kind == "2dgs" else 80
    assert decibels(frame.colour + (1 - frame.alpha[..., None]) * theirs["background"], theirs["rgb"]) > least
    for name in ["alpha", "depth_sum", "median_depth", "normal_sum"] if kind == "2dgs" else ["alpha", "inverse_depth"]:
        # Depths are not bounded by 1, so their PSNR is taken from their own peak.
        peak = theirs[name].max() if name in {"depth_sum", "median_depth"} else 1
        assert decibels(getattr(frame, name), theirs[name], peak) > least, name


@pytest.mark.parametrize("case", ["tiny_case", "basic_case"])
def test_agrees_with_gsplat_on_cuda(data, case):
    stored = load_file(data / f"renderer-reference/brush-gsplat/{case}.safetensors")
    splats = Splats(
        means=stored["means"],
        scales=np.exp(stored["scales"]),
        quats=stored["quats"] / np.linalg.norm(stored["quats"], axis=1, keepdims=True),
        opacities=1 / (1 + np.exp(-stored["opacities"])),
        sh=stored["coeffs"],
    )
    pose = np.eye(4)
    pose[:3, 3] = -0.123, -0.456, 8
    camera = Camera(width=123, height=82, fx=61.5, fy=61.5, cx=61.5, cy=41, world_to_camera=pose)
    frame = rasterise(splats, camera, PRESETS["gsplat-1.5"].protocol)
    assert abs(np.dstack([frame.colour, frame.alpha]) - stored["out_img"]).max() < 1e-5
