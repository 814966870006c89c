"""One model against another, and the orbit that shows them."""

import math
from dataclasses import replace

import numpy as np
import pytest

from splatscore import InputError, Protocol
from splatscore.formats.splats.inria_ply import write_inria_ply
from splatscore.formats.splats.motion import moved
from splatscore.model.arrays import as_bytes
from splatscore.protocol.presets import PRESETS
from splatscore.rendering.rasteriser import rasterise
from splatscore.reporting.answers.result_details import size_blocks
from splatscore.scene.orbit import orbit
from tests.support import runs
from tests.support.scenes import random_splats


def test_a_model_loses_nothing_against_itself(score):
    splats = random_splats()
    result = score(splats, splats, resolution=8)
    assert (result.mean["psnr"], len(result.views)) == (math.inf, 24)
    assert result.details["cameras"] == {"from": "orbit", "size": [100, 75]}


@pytest.mark.parametrize(
    "preset", [name for name, preset in PRESETS.items() if preset.draws_models and preset.protocol.holdout != "dtu"]
)
def test_a_model_loses_nothing_at_a_size_that_the_factor_does_not_divide(capture, score, preset):
    protocol = f"{preset}|downscale=3|split=every-8|mask=none"
    result = score(capture.splats, capture.splats, cameras=capture.path, protocol=protocol)
    assert result.mean["psnr"] == PRESETS[preset].protocol.psnr_at_zero


def test_loss_from_a_datasets_cameras_and_both_sizes(tmp_path, capture, cli):
    coarse = replace(capture.splats, sh=np.ascontiguousarray(capture.splats.sh[:, :1]))
    write_inria_ply(small := tmp_path / "small.ply", coarse)
    write_inria_ply(whole := tmp_path / "whole.ply", capture.splats)
    result = cli("eval", small, whole, "--cameras", capture.path, "--metrics", "psnr", "--json").json
    for view, name in zip(result["views"], capture.held_out, strict=True):
        render = as_bytes(rasterise(coarse, capture.cameras[name], Protocol()).colour)
        assert view["scores"]["psnr"] == pytest.approx(runs.psnr(render, capture.render(name)), abs=0.01)
    sizes = [result["details"]["sizes"][side]["bytes"] for side in ("prediction", "truth")]
    assert sizes == [small.stat().st_size, whole.stat().st_size]


def test_both_models_are_rendered_in_the_references_frame(tmp_path, capture, score):
    original = runs.write_gsplat_run(tmp_path, capture) / "ply/point_cloud_6999.ply"
    result = score(original, original, cameras=capture.path)
    assert (result.mean["psnr"], result.details["world_frame"]["name"]) == (math.inf, "gsplat")
    assert size_blocks(result)[0].rows[0][-1] == "100.0%"


def test_half_a_turn_between_formats_is_no_loss(capture, score):
    result = score(moved(capture.splats, np.diag([1.0, -1, -1, 1])), capture.splats, resolution=8)
    assert (result.mean["psnr"] > 60, result.decisions["half_turn"].value) == (True, "x")


def test_swapped_arguments_are_named(tmp_path, capture, score):
    write_inria_ply(tmp_path / "model.ply", capture.splats)
    with pytest.raises(InputError, match="prediction first and its dataset second"):
        score(capture.path, tmp_path / "model.ply")


def test_the_orbit_frames_the_model_and_not_its_floaters():
    splats = random_splats(1000, size=0.02)
    strayed = replace(splats, means=np.where(np.arange(1000)[:, None] < 30, splats.means * 1e4, splats.means))
    cameras = orbit(strayed, 7, (80, 60))
    assert len(cameras) == 7
    for camera in cameras:
        x, y, z = (splats.means @ camera.world_to_camera[:3, :3].T + camera.world_to_camera[:3, 3]).T
        assert (z > 0).all() and np.mean(np.hypot(x, y) / z * camera.fx < 30) > 0.9
        assert np.ptp(y / z * camera.fy) > 30, "the model fills at least half of the height"


def test_real_sog_against_its_ply(data, score):
    ply, sog = (next((data / "splats/leica").glob(f"*.{suffix}")) for suffix in ("ply", "sog"))
    result = score(sog, ply, resolution=4)
    assert 35 < result.mean["psnr"] < 70
    assert result.details["sizes"]["prediction"]["bytes"] < result.details["sizes"]["truth"]["bytes"]
