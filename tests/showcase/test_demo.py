import numpy as np
import pytest

import splatscore
from splatscore.metrics.operations import Operations
from splatscore.model.errors import UnavailableError
from splatscore.showcase.still_life import PARTS, trace
from tests.support.scenes import orbit_camera


def test_traced_depth_lies_on_the_solids():
    camera = orbit_camera(4.0, width=120, height=90)
    rgba, depth, labels = trace(camera)
    rows, columns = np.nonzero(labels == 2)
    local = np.array([(columns + 0.5 - camera.cx) / camera.fx, (rows + 0.5 - camera.cy) / camera.fy, 0 * rows + 1])
    points = (camera.camera_to_world[:3, :3] @ (local * depth[rows, columns])).T + camera.position
    globe = PARTS[1].shape
    assert len(points) > 100
    assert np.linalg.norm(points - globe.centre, axis=1) == pytest.approx(globe.radius)
    assert (rgba[labels > 0, 3] > 0).all() and rgba[0, 0, 3] == 0


@pytest.mark.slow
def test_the_demo_offline(cli, tmp_path, monkeypatch):
    def offline(*_):
        raise UnavailableError("no network")

    monkeypatch.setattr(Operations, "lpips_network", offline)
    outcome = cli("demo", "-o", tmp_path / "demo")
    assert outcome.status == 0 and "leaves LPIPS out" in outcome.err
    assert all(step in outcome.out for step in ("1. eval", "2. compare", "3. ablate", "4. audit", "5. report"))
    # Release 0.1.0 gave these scores, and the manual shows them.
    released = {"baseline": 25.022, "dense": 26.149, "harmonic": 27.051, "full": 29.023, "pruned": 28.449}
    means = {name: splatscore.load_result(tmp_path / f"demo/{name}.json").mean for name in released}
    assert {name: mean["psnr"] for name, mean in means.items()} == pytest.approx(released, abs=0.002)
    full, pruned = means["full"], means["pruned"]
    assert abs(pruned["psnr"] - full["psnr"]) < 1 and pruned["wire/psnr"] < full["wire/psnr"] - 5
    assert (tmp_path / "demo/report.html").stat().st_size > 50_000


def test_the_demo_keeps_out_of_a_used_folder(cli, tmp_path):
    (tmp_path / "report.html").write_text("mine")
    assert cli("demo", "-o", tmp_path).status == 2
    assert (tmp_path / "report.html").read_text() == "mine"
