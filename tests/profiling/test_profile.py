"""`profile`, on a clock that the test winds."""

import json
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from splatscore import InputError, evaluate, pareto, profile
from splatscore.devices.base import Device
from splatscore.formats.images import read_image
from splatscore.profiling import costs
from splatscore.protocol.axes import Protocol
from splatscore.rendering.rasteriser import rasterise
from tests.support.scenes import orbit_camera, random_splats, textured, write_blender_scene, write_folder


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return write_blender_scene(tmp_path_factory.mktemp("scene"))


@pytest.fixture
def stopwatch(monkeypatch):
    """Each plain frame takes the next of `seconds`, or else 1 ms, and nothing else takes any time."""
    watch = SimpleNamespace(now=0.0, seconds=[], cameras=[])
    draw = Device.rasterise

    def timed(self, splats, camera, protocol, *, geometry=False):
        if not geometry:
            watch.cameras.append(camera)
        watch.now += 1000 if geometry else watch.seconds.pop(0) if watch.seconds else 0.001
        return draw(self, splats, camera, protocol, geometry=geometry)

    monkeypatch.setattr(Device, "rasterise", timed)
    monkeypatch.setattr(costs, "time", SimpleNamespace(perf_counter=lambda: watch.now))
    return watch


def test_fps_is_frames_over_total_time_after_warming_up(stopwatch):
    stopwatch.seconds = [9, 9, 0.01, 0.02, 0.03, 0.01, 0.02, 0.21]
    answer = profile(random_splats(), views=3, repeats=2, warm_up=2, size=(32, 24), device="cpu")
    assert (answer.frames, answer.warm_up, answer.bytes_on_disk) == (6, 2, None)
    assert (answer.frame_ms.median, answer.frame_ms.mean, answer.frame_ms.max) == pytest.approx((20, 50, 210))
    assert answer.fps == pytest.approx(6 / 0.3)
    assert [view.frame_ms for view in answer.views] == pytest.approx([10, 20, 120])


@pytest.mark.parametrize(("seconds", "frames"), [(0.001, 105), (1.0, 14)])
def test_passes_are_whole_and_end_at_enough_frames_or_seconds(stopwatch, seconds, frames):
    stopwatch.seconds = [seconds] * 200
    assert profile(random_splats(), views=7, size=(32, 24), device="cpu").frames == frames


def test_counts_are_those_of_the_datasets_views(model):
    answer = profile(model, model.parent, repeats=1, set="antialiasing=off")
    splats = random_splats()
    maps = np.array(
        [rasterise(splats, orbit_camera(k * np.pi / 2), Protocol(), geometry=True).overdraw for k in range(4)]
    )
    assert (answer.width, answer.height, answer.splats, answer.sh_degree) == (64, 48, 200, 1)
    assert (answer.bytes_on_disk, answer.bytes_in_memory) == (model.stat().st_size, 200 * 4 * (11 + 12))
    # The file holds logarithms and logits, whose rounding can move a splat across a pixel's threshold.
    assert [view.overdraw for view in answer.views] == pytest.approx(maps.mean(axis=(1, 2)), rel=1e-3)
    assert (answer.overdraw.mean, answer.overdraw.max) == pytest.approx((maps.mean(), maps.max()), rel=1e-3)
    assert answer.overdraw.p95 == np.sort(maps.ravel())[int(np.ceil(0.95 * maps.size)) - 1]
    busiest = maps.mean(axis=(1, 2)).argmax()
    assert answer.overdraw_view == f"r_{busiest}"
    assert np.abs(np.array(answer.overdraw_map) - maps[busiest]).mean() < 0.01
    assert sum(answer.opacity_histogram.counts) == 200
    assert answer.opacity_histogram.counts[-1] == (splats.opacities >= 0.95).sum()
    assert sum(answer.footprint_histogram.counts) == sum(view.visible for view in answer.views)
    assert answer.tiles_per_splat * sum(answer.tiles_histogram.counts) == pytest.approx(4 * answer.tile_instances.mean)


def test_a_stated_size_keeps_the_view_across_and_square_pixels(model, stopwatch):
    answer = profile(model, model.parent, size="128 × 40", views=2, repeats=1, device="cpu")
    camera = stopwatch.cameras[-1]
    assert (answer.width, answer.height) == (camera.width, camera.height) == (128, 40)
    assert (camera.fx, camera.fy, camera.cx, camera.cy) == pytest.approx((1.2 * 128, 1.2 * 128, 64, 20))
    assert [view.name for view in answer.views] == ["r_0", "r_2"]


def test_views_that_show_nothing_are_flagged(model):
    splats = random_splats()
    answer = profile(replace(splats, opacities=splats.opacities * 0), model.parent, repeats=1)
    assert "empty-views" in [finding.code for finding in answer.findings]
    assert (answer.visible.max, answer.footprint_px, answer.overdraw.max) == (0, 0, 0)


@pytest.mark.slow
def test_the_command_prints_and_saves_one_answer(cli, model, tmp_path):
    saved, picture = tmp_path / "profile.json", tmp_path / "overdraw.png"
    printed = cli(
        "profile", model, "--size", "200x100", "--repeats", 1, "-o", saved, "--heat-map", picture, "--json"
    ).json
    assert printed == json.loads(saved.read_text())
    assert printed["format"] == "splatscore-profile/1"
    assert printed["frame_ms"]["median"] > 0
    assert (printed["cameras"], printed["frames"]) == ("an orbit of the model", 24)
    assert np.shape(printed["overdraw_map"]) == (32, 64)
    assert read_image(picture).std() > 0
    assert "FPS at 64×48" in cli("profile", model, model.parent, "--repeats", 1).out


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"size": "1080p"}, "such as 1920x1080"),
        ({"size": "0x10"}, "outside the limits"),
        ({"size": (100_000, 10)}, "outside the limits"),
        ({"views": 0}, "--views is 0"),
        ({"warm_up": -1}, "warm-up"),
        ({"heat_map": "map.gif"}, ".png or .pdf"),
        ({"orbit": True}, "Leave one of them out"),
    ],
)
def test_bad_options_are_refused(model, options, cause):
    with pytest.raises(InputError, match=cause):
        profile(model, model.parent, **options)


def test_images_are_neither_a_model_nor_cameras(model, tmp_path):
    pictures = write_folder(tmp_path, {"a": textured(0)})
    with pytest.raises(InputError, match="no splat model"):
        profile(pictures)
    with pytest.raises(InputError, match="camera"):
        profile(model, pictures)


def test_a_heat_map_never_replaces_a_photo(model):
    photo = model.parent / "train/r_0.png"
    before = photo.read_bytes()
    with pytest.raises(InputError, match="never overwritten"):
        profile(model, model.parent, heat_map=photo)
    assert photo.read_bytes() == before


def test_a_model_in_another_frame_is_counted_where_it_is_seen(model):
    splats, moved = random_splats(), np.diag([3.0, 3, 3, 1])
    moved[:3, 3] = 5, -2, 1
    elsewhere = replace(splats, means=(3 * splats.means + moved[:3, 3]).astype(np.float32), scales=3 * splats.scales)
    here, there = profile(splats, model.parent, repeats=1), profile(elsewhere, model.parent, repeats=1, transform=moved)
    assert there.tile_instances.mean == pytest.approx(here.tile_instances.mean, rel=1e-3)
    assert there.overdraw.mean == pytest.approx(here.overdraw.mean, rel=1e-3)


def test_pareto_joins_a_profile_to_its_result(model):
    timed = profile(model, model.parent, repeats=1)
    scored = evaluate(model, model.parent, metrics="psnr", name="mine")
    other = evaluate(random_splats(seed=1), model.parent, metrics="psnr", name="other")
    values = {point.name: point.values for point in pareto(scored, timed, other, metrics="psnr,fps").points}
    assert values["mine"] == {"psnr": scored.mean["psnr"], "fps": timed.fps}


def test_cameras_under_another_name_are_not_passed_over(model):
    with pytest.raises(InputError, match="Unknown option 'cameras'"):
        profile(model, cameras=model.parent)
