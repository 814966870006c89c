import json
from dataclasses import replace

import numpy as np
import pytest

import splatscore
from splatscore.formats.datasets.detect import read_dataset
from splatscore.formats.images import read_image, write_png
from splatscore.model.errors import InputError
from tests.support.poses import detailed_splats, displaced, write_posed_scene
from tests.support.scenes import textured

SPLATS = detailed_splats()


def evaluate(folder, **options):
    return splatscore.evaluate(SPLATS, folder, **{"metrics": "psnr,ssim", "background": "black", **options})


@pytest.fixture
def drifted(tmp_path):
    random = np.random.default_rng(0)
    write_posed_scene(tmp_path / "true", SPLATS)
    write_posed_scene(tmp_path / "drifted", SPLATS, wrong=lambda camera: displaced(camera, random, 2, 0.1))
    return tmp_path / "drifted"


def test_fitted_scores_stand_beside_unchanged_raw_scores(drifted):
    raw, fitted, true = evaluate(drifted), evaluate(drifted, fit_poses=True), evaluate(drifted.parent / "true")
    assert {name: fitted.mean[name] for name in raw.mean} == raw.mean
    assert raw["psnr"] < 25 and fitted["fit/psnr"] == pytest.approx(true["psnr"], abs=0.02)
    assert fitted["fit/ssim"] == pytest.approx(true["ssim"], abs=1e-3)
    assert "fit_poses=whole" in fitted.signature and "fit" not in raw.signature
    for move in fitted.details["pose_fit"]["views"].values():
        assert (move["rotation_degrees"], move["translation"]) == pytest.approx((2, 0.1), rel=0.1)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["lego-gsplat/lego.ply", "re10k-globalsplat/322261824c4a3003/model.ply"])
def test_cameras_five_degrees_off_need_no_other_option(data, name):
    """The world frame and the dilation are inferred before the fit, from the same wrong cameras."""
    model, random = data / "checkpoints" / name, np.random.default_rng(1)
    dataset = read_dataset(model.parent)
    moved = replace(
        dataset, views=[replace(view, camera=displaced(view.camera, random, 5, 0.1)) for view in dataset.views]
    )
    options = {"metrics": "psnr", "split": "test" if "lego" in name else "all"}
    true, fitted = (
        splatscore.evaluate(model, dataset, **options),
        splatscore.evaluate(model, moved, fit_poses=True, **options),
    )
    assert fitted["psnr"] < 15 and fitted["fit/psnr"] > true["psnr"] - 0.02


@pytest.mark.slow
def test_the_signature_repeats_the_fit(drifted):
    fitted = evaluate(drifted, fit_left_half=True)
    assert splatscore.evaluate(SPLATS, drifted, protocol=fitted.signature, metrics="psnr,ssim").mean == fitted.mean


@pytest.mark.parametrize(
    "axes",
    [
        {"psnr_pooling": "per-channel"},
        {"colour_space": "linear"},
        {"mask": "white"},
        {"mask": "zeroed", "crop_border": 9},
    ],
)
@pytest.mark.slow
def test_no_view_ends_below_its_raw_psnr(tmp_path, axes):
    write_posed_scene(tmp_path, SPLATS, counts=(2, 1))
    for file in tmp_path.glob("test/*.png"):
        write_png(tmp_path / "masks" / file.name, textured(0, 72, 96)[..., :1].repeat(3, 2) // 128 * np.uint8(255))
    masks = {"truth_mask": tmp_path / "masks"} if "mask" in axes else {}
    for view in evaluate(tmp_path, fit_poses=True, set=axes, **masks).views:
        assert view.scores["fit/psnr"] >= view.scores["psnr"]


@pytest.mark.slow
def test_pixels_outside_a_mask_from_alpha_do_not_move_the_camera(drifted):
    def fit_with(outside):
        for file in drifted.glob("test/*.png"):
            pixels = np.dstack([read_image(file)[..., :3], np.full((72, 96), 255, np.uint8)])
            pixels[:, 60:] = *outside, 0
            write_png(file, pixels)
        return evaluate(drifted, fit_poses=True, set={"mask": "weighted", "truth_alpha": "drop"})

    dark, bright = fit_with((0, 0, 0)), fit_with((255, 0, 255))
    assert dark["fit/psnr"] > 38 and dark.details["pose_fit"] == bright.details["pose_fit"]


@pytest.mark.slow
def test_the_left_half_fit_uses_no_scored_pixel(drifted):
    before = evaluate(drifted, fit_left_half=True)
    true = evaluate(drifted.parent / "true", set={"crop_half": "right"})
    assert before["fit/psnr"] == pytest.approx(true["psnr"], abs=0.5)
    for file in drifted.glob("test/*.png"):
        write_png(file, np.hstack([read_image(file)[:, :48], textured(0, 72, 48)]))
    assert evaluate(drifted, fit_left_half=True).details["pose_fit"] == before.details["pose_fit"]


def test_a_failed_fit_is_reported_and_keeps_the_raw_scores(drifted):
    write_png(drifted / "test/r_1.png", textured(0, 72, 96))
    result = evaluate(drifted, fit_poses=True)
    assert [f.evidence["views"] for f in result.findings if f.code == "pose-fit-failed"] == [["r_1"]]
    assert result.views[1].scores["fit/psnr"] == result.views[1].scores["psnr"]


def test_saved_renders_cannot_be_fitted(drifted):
    with pytest.raises(InputError, match="needs a splat model"):
        splatscore.evaluate(drifted / "test", drifted, metrics="psnr", fit_poses=True)


@pytest.mark.slow
def test_fitted_scores_are_compared_only_with_the_same_fit(drifted):
    raw, whole = evaluate(drifted, name="raw"), evaluate(drifted, fit_poses=True, name="whole")
    assert {row.metric for row in splatscore.compare(raw, whole).comparisons} == {"psnr", "ssim"}
    with pytest.raises(InputError, match="fit"):
        splatscore.compare(raw, whole, metrics="fit/psnr")
    right = evaluate(drifted, fit_poses=True, set={"crop_half": "right"}, name="right")
    with pytest.raises(InputError, match="fit_poses"):
        splatscore.compare(right, evaluate(drifted, fit_left_half=True), metrics="fit/psnr")


def test_the_command_line_reaches_the_aligned_score(cli, cases, tmp_path):
    case = cases / "pose-drift"
    shown = cli("eval", case / "model.ply", case / "data", "--metrics=psnr", "--fit-poses", "-o", tmp_path / "r.json")
    mean = json.loads((tmp_path / "r.json").read_text())["mean"]
    assert mean["psnr"] == pytest.approx(29.729, abs=1e-3) and 39.123 - 0.02 < mean["fit/psnr"] < 39.3
    assert "Camera moved by" in shown.out
