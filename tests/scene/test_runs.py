"""Pointing at what each trainer leaves on disk."""

import json
import shutil

import numpy as np
import PIL.Image
import pytest

from splatscore import InputError
from splatscore.formats.images import write_png
from splatscore.formats.runs.detect import find_run
from splatscore.formats.splats.inria_ply import write_inria_ply
from splatscore.metrics.scorer import Scorer
from splatscore.reporting.answers.result_details import recorded_blocks
from splatscore.scene.opening import open_scene
from splatscore.scoring.loop import score_scene
from splatscore.scoring.recorded import recorded_extensions
from tests.support import runs
from tests.support.datasets import write_nerfstudio
from tests.support.runs import GOOD_DB, codes, names_of
from tests.support.scenes import noisy, textured, write_blender_scene

MODEL = "point_cloud/iteration_30000/point_cloud.ply"


def kind(result):
    return result.inputs["prediction"]["kind"]


def beside_recorded(*arguments, metrics=("psnr",), **options):
    scene = open_scene(*arguments, **options)
    scorer = Scorer(scene.protocol, metrics)
    return score_scene(scene, scorer, recorded_extensions(scene, scorer))


def test_inria_run_prefers_its_renders_and_use_overrides(tmp_path, capture, score):
    run = runs.write_inria_run(tmp_path, capture, rendered=[30000])
    saved, drawn = score(run), score(run, use="checkpoint")
    assert (kind(saved), saved.inputs["truth"]["prepared"], kind(drawn)) == ("renders", True, "splats")
    assert names_of(drawn) == capture.held_out
    assert drawn.mean["psnr"] == pytest.approx(saved.mean["psnr"], abs=0.1)
    assert saved.mean["psnr"] > GOOD_DB
    assert "--protocol inria-2023 reproduces" in saved.decisions["trainer"].text
    assert "--protocol" not in score(run, protocol="inria-2023").decisions["trainer"].text


def test_iterations(tmp_path, capture, score):
    run = runs.write_inria_run(tmp_path, capture, iterations=(7000, 30000), rendered=[7000], source_path="/gone")
    assert list(find_run(run).model.checkpoints) == [7000, 30000]
    assert score(run, capture.path).inputs["prediction"]["iteration"] == 30000
    fallen_back = score(run)
    assert (fallen_back.inputs["prediction"]["iteration"], "earlier-iteration" in codes(fallen_back)) == (7000, True)
    with pytest.raises(InputError, match=r"no longer at /gone\. Give the dataset"):
        score(run, iteration=30000)
    with pytest.raises(InputError, match=r"iteration 5\. It has: 7000, 30000"):
        score(run, iteration=5)
    assert score(run / "test/ours_7000/renders").mean == score(run / "test/ours_7000").mean == fallen_back.mean


def test_a_model_is_rendered_from_cameras_json_where_the_dataset_is_gone(tmp_path, capture, score):
    run = runs.write_inria_run(tmp_path, capture, rendered=[30000], source_path="/gone")
    expected = score(run, capture.path, use="checkpoint").mean["psnr"]
    assert score(run, use="checkpoint").mean["psnr"] == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("size", [(64, 48), (21, 16)])
@pytest.mark.parametrize("intrinsics", ["gsplat", "factor"])
def test_no_rule_for_intrinsics_moves_the_camera_of_saved_ground_truth(tmp_path, capture, score, size, intrinsics):
    run = runs.write_inria_run(tmp_path, capture, rendered=[30000], source_path="/gone")
    for file in run.glob("test/ours_30000/gt/*.png"):
        PIL.Image.open(file).resize(size).save(file)
    result = score(run, use="checkpoint", protocol=f"standard|downscale=3|intrinsics={intrinsics}")
    assert result.views == score(run, use="checkpoint").views


def test_a_checkpoint_inside_a_run_picks_it_up(tmp_path, capture, score):
    run = runs.write_inria_run(tmp_path, capture, rendered=[30000], resolution=2, white_background=True)
    result = score(run / MODEL)
    assert (result.protocol["downscale"], result.protocol["render_background"]) == (2, [1, 1, 1])
    assert result.protocol["footprint"] == "inria"
    assert score(run / MODEL, resolution=1, background="black").mean["psnr"] > GOOD_DB
    copy = shutil.copy(run / MODEL, (run / MODEL).with_name("pruned.ply"))
    assert ("recorded" in result.details, "recorded" in score(copy).details) == (True, False)


@pytest.mark.parametrize("flag", [{"background": "white"}, {"resolution": 2}, {"split": "all"}, {"split": "every-2"}])
def test_a_flag_is_never_lost_on_prepared_ground_truth(tmp_path, capture, score, flag):
    run = runs.write_inria_run(tmp_path / "moved", capture, rendered=[30000], source_path="/gone")
    with pytest.raises(InputError, match=r"already split, resized and flattened.*Give the dataset"):
        score(run, **flag)


def test_a_flag_that_needs_other_pixels_renders_the_checkpoint_where_it_can(tmp_path, capture, score):
    run = runs.write_inria_run(tmp_path, capture, rendered=[30000])
    assert kind(score(run, resolution=2)) == kind(score(run, background="white")) == "splats"
    assert kind(score(run, resolution=1, background="black")) == "renders"


def test_a_result_can_be_opened_again_from_its_own_protocol(tmp_path, capture, score):
    run = runs.write_inria_run(tmp_path, capture, rendered=[30000], source_path="/gone")
    first = score(run, protocol="gsplat")
    again = score(run, protocol="gsplat", set=first.protocol)
    assert (again.signature, again.views, again.details) == (first.signature, first.views, first.details)


def test_another_runs_copy_of_the_ground_truth_is_not_resized_again(tmp_path, capture, score):
    run = runs.write_inria_run(tmp_path / "run", capture, rendered=[30000], resolution=4)
    copy = shutil.copytree(run / "test/ours_30000/gt", tmp_path / "gt")
    assert score(run / "test/ours_30000/renders", copy).mean == score(run, split="every-8").mean


def test_a_folder_of_images_is_not_replaced_by_the_runs_dataset(tmp_path, capture, score):
    run = runs.write_inria_run(tmp_path / "run", capture, rendered=[30000])
    for name in capture.held_out:
        write_png(tmp_path / "other" / name, textured(0))
    assert score(run, tmp_path / "other").mean["psnr"] < 15


def test_other_images_inside_a_run_are_not_taken_for_its_renders(tmp_path, capture, score):
    run = runs.write_inria_run(tmp_path, capture, rendered=[30000])
    for name in capture.held_out:
        write_png(run / "renders" / name, textured(0))
    assert score(run / "renders", capture.path).mean["psnr"] < 15


def test_a_model_outside_the_working_folders_run_is_bare(tmp_path, capture, score, monkeypatch):
    monkeypatch.chdir(runs.write_inria_run(tmp_path / "run", capture, resolution=2))
    shutil.copy(MODEL, "../model.ply")
    assert "run" not in score("../model.ply", capture.path).inputs["prediction"]
    with pytest.raises(InputError, match="not iteration 7000"):
        score(MODEL, iteration=7000)


def test_run_without_eval(tmp_path, capture, score):
    run = runs.write_inria_run(tmp_path, capture, eval=False)
    (run / "test/ours_30000/renders").mkdir(parents=True)
    for arguments in [run], [run / MODEL], [run, capture.path]:
        with pytest.raises(InputError, match=r"without --eval, so there are no held-out views.*--split train"):
            score(*arguments)
    result = score(run, split="train")
    assert (result.split, len(result.views), "training-views" in codes(result)) == ("train", 17, True)


def test_blender_val_is_unseen_even_without_eval(tmp_path, score):
    model = write_blender_scene(tmp_path / "lego")
    shutil.copy(model.with_name("transforms_test.json"), model.with_name("transforms_val.json"))
    runs.write_cfg_args(tmp_path / "run", model.parent, eval=False)
    inside = shutil.copy(model, tmp_path / "run")
    with pytest.raises(InputError, match="no held-out views"):
        score(inside)
    assert len(score(inside, split="train").views) == 7


def test_views_that_a_run_trained_on_are_refused(tmp_path, capture, score):
    run = runs.write_inria_run(tmp_path / "run", capture)
    (listed := tmp_path / "views.txt").write_text("IMG_008.png\nIMG_003.png\n")
    for options in {"split": str(listed)}, {"split": "every-4"}, {"set": "holdout=fraction-0.5"}:
        with pytest.raises(InputError, match=r"it trained on \d+ of the \d+ views"):
            score(run, **options)
    listed.write_text("IMG_008.png\n")
    assert names_of(score(run, split=str(listed))) == ["IMG_008.png"]
    assert names_of(score(run, split="every-16")) == ["IMG_000.png", "IMG_016.png"]
    assert names_of(score(run, split="train")) == capture.trained
    assert score(run, split="all").split == "all"


@pytest.mark.parametrize("protocol", ["standard", "splatfacto", "lichtfeld", "brush"])
def test_a_forks_own_split_is_read_from_cameras_json(tmp_path, capture, score, protocol):
    held_out = ["IMG_003.png", "IMG_011.png"]
    run = runs.write_inria_run(tmp_path, capture, rendered=[30000], held_out=held_out)
    assert names_of(score(run, protocol=protocol, use="checkpoint")) == held_out
    assert score(run, capture.path).mean["psnr"] > GOOD_DB


def test_ground_truth_that_lost_its_alpha_is_taken_from_the_dataset(tmp_path, score, cli):
    model = write_blender_scene(tmp_path / "lego")
    runs.write_cfg_args(run := tmp_path / "run", model.parent, depths="", white_background=True)
    (run / MODEL).parent.mkdir(parents=True)
    shutil.copy(model, run / MODEL)
    assert cli("inria", "render", "-m", run).status == 0
    assert score(run, protocol="inria-2024").mean["psnr"] < 10 < 30 < score(run).mean["psnr"]


def test_recorded_scores_stand_beside_ours_under_the_trainers_preset(tmp_path, capture):
    run = runs.write_inria_run(tmp_path, capture, rendered=[30000])
    result = beside_recorded(run, capture.path, set="psnr_peak=2")
    recorded = result.details["recorded"]
    assert [f"{name}.png" for name in recorded["views"]] == capture.held_out
    assert recorded["ours"]["mean"]["psnr"] == pytest.approx(recorded["mean"]["psnr"], abs=1e-4)
    assert result.mean["psnr"] == pytest.approx(recorded["mean"]["psnr"] + 6.0206, abs=1e-3)
    assert [row[0] for row in recorded_blocks(result)[0].rows] == [
        "Recorded, mean of 3",
        "Ours",
        "Largest gap in a view",
    ]
    assert "recorded-differs" not in codes(result) | codes(beside_recorded(run, use="checkpoint"))
    write_png(run / "test/ours_30000/renders/00001.png", noisy(capture.render("IMG_008.png"), 0, 1))
    assert "recorded-differs" in codes(beside_recorded(run))
    assert "recorded" not in beside_recorded(run, split="train").details


def test_half_written_scores_do_not_stop_scoring(tmp_path, capture, score):
    run = runs.write_inria_run(tmp_path, capture, rendered=[30000])
    (run / "per_view.json").write_text('{"ours_30000": {')
    assert "recorded-unread" in codes(score(run))


def test_gsplat_run_prefers_its_checkpoint(tmp_path, capture, score):
    run = runs.write_gsplat_run(tmp_path, capture, test_every=5)
    drawn, saved = beside_recorded(run, iteration=7000), score(run, use="renders")
    assert (kind(drawn), kind(saved), names_of(drawn)) == ("splats", "renders", list(capture.cameras)[::5])
    assert saved.mean["psnr"] == pytest.approx(drawn.details["recorded"]["mean"]["psnr"], abs=1e-4)
    assert drawn.mean["psnr"] == pytest.approx(saved.mean["psnr"], abs=0.02)
    assert score(run, capture.path, use="renders").truth_hash == drawn.truth_hash


def test_a_model_that_needs_another_renderer_is_not_rendered(tmp_path, capture, score):
    run = runs.write_gsplat_run(tmp_path, capture, with_ut=True)
    assert kind(score(run)) == "renders"
    with pytest.raises(InputError, match="unscented transform"):
        score(run, use="checkpoint")


@pytest.mark.parametrize(
    ("options", "held_out"),
    [
        ({}, None),
        ({"train_split_fraction": 0.8}, None),
        ({"eval_mode": "interval", "eval_interval": 6}, [0, 6, 12]),
        ({"parser": "Colmap", "eval_mode": "interval", "eval_interval": 6}, [4, 10, 16]),
    ],
)
def test_nerfstudio_splits(tmp_path, capture, score, options, held_out):
    dataset = capture.path if "parser" in options else runs.write_transforms(capture, tmp_path / "data")
    result = score(runs.write_nerfstudio_run(tmp_path / "run", capture, dataset, **options) / "config.yml")
    if held_out is None:
        trained = np.linspace(0, 16, int(np.ceil(17 * options.get("train_split_fraction", 0.9))), dtype=int)
        held_out = sorted({*range(17)} - {*trained.tolist()})
    assert names_of(result) == [f"IMG_{index:03d}.png" for index in held_out]
    assert result.mean["psnr"] > GOOD_DB


def test_views_held_out_by_file_name_are_numbered_in_sorted_order(tmp_path, capture, score):
    dataset = write_nerfstudio(tmp_path / "data", ["eval_b.png", "train_a.png", "eval_a.png"])
    run = runs.write_nerfstudio_run(tmp_path / "run", capture, dataset, method="nerfacto", eval_mode="filename")
    for index, truth in enumerate([textured(2), textured(0)]):
        write_png(run / f"eval_img_{index:04d}.png", np.hstack([truth, noisy(truth, 0, 2)]))
    assert score(run, dataset).mean["psnr"] > GOOD_DB


def test_nerfstudio_run_on_every_view(tmp_path, capture, score):
    with pytest.raises(InputError, match="trained on every view"):
        score(runs.write_nerfstudio_run(tmp_path, capture, capture.path, parser="Colmap", eval_mode="all"))


def test_nerf_run_is_scored_from_what_ns_eval_wrote(tmp_path, capture, score):
    run = runs.write_nerfstudio_run(tmp_path, capture, capture.path, method="nerfacto")
    with pytest.raises(InputError, match=r"NeRF.*ns-eval --render-output-path"):
        score(run)
    truth, render = textured(0), noisy(textured(0), 0)
    write_png(run / "pictures/eval_img_0000.png", np.hstack([truth, render]))
    recorded = {"checkpoint": "outputs\\step-000000000.ckpt", "results": {"psnr": 32.9}}
    (run / "output.json").write_text(json.dumps(recorded))
    result = score(run)
    assert result.mean["psnr"] == pytest.approx(runs.psnr(truth, render), abs=1e-4)
    assert (result.details["recorded"]["preset"], result.details["recorded"]["mean"]) == ("nerfacto", {"psnr": 32.9})


def test_brush_exports(tmp_path, capture, score):
    dataset, run = shutil.copytree(capture.path, tmp_path / "garden"), tmp_path / "garden_exports"
    write_inria_ply(run / "export_05000.ply", capture.splats)
    assert "holdout-unknown" in codes(score(run))
    (dataset / "args.txt").write_text("--total-steps 30000\n--eval-split-every 7\n")
    assert names_of(result := score(run / "export_05000.ply")) == list(capture.cameras)[::7]
    assert "holdout-unknown" not in codes(result)
    (dataset / "args.txt").unlink()
    for name in list(capture.cameras)[::5]:
        write_png(run / f"eval_6000/{name}.png", capture.render(name))
    drawn, saved = score(run, use="checkpoint"), score(run / "eval_6000")
    assert (kind(saved), names_of(drawn), names_of(saved)) == ("renders", *[list(capture.cameras)[::5]] * 2)


def test_brush_renders_of_blender_are_of_val(tmp_path, score):
    dataset = write_blender_scene(tmp_path / "lego").parent
    shutil.copytree(dataset / "train", dataset / "val")
    (dataset / "transforms_val.json").write_text(
        (dataset / "transforms_train.json").read_text().replace("train", "val")
    )
    for index in range(3):
        rgba = np.asarray(PIL.Image.open(dataset / f"val/r_{index}.png")).astype(float)
        flat = np.rint(rgba[..., :3] * rgba[..., 3:] / 255).astype(np.uint8)
        write_png(tmp_path / f"lego_exports/eval_1000/r_{index}.png.png", noisy(flat, index, 2))
    result = score(tmp_path / "lego_exports")
    assert (result.split, result.mean["psnr"] > GOOD_DB) == ("val", True)


def test_nerfbaselines_archive(tmp_path):
    pairs = {f"test/r_{k}": (noisy(textured(k), k, 2 + k), textured(k)) for k in (1, 2, 10)}
    run = runs.write_nerfbaselines_run(tmp_path / "run", pairs, background_color=[255, 255, 255])
    for path in run, run / "predictions-30000.tar.gz":
        result = beside_recorded(path)
        recorded = result.details["recorded"]
        assert (recorded["preset"], recorded["mean"]["lpips"]) == ("nerfbaselines-nerf", 0.2)
        assert [view.name for view in result.views] == ["r_1", "r_2", "r_10"]
        for view in result.views:
            assert view.scores["psnr"] == pytest.approx(recorded["views"][view.name]["psnr"], abs=1e-4)
    unpacked = open_scene(run).views[0].picture.path
    assert not unpacked.exists(), "what was unpacked goes with the scene"


def test_a_folder_of_runs_names_one(tmp_path, capture, score):
    runs.write_gsplat_run(tmp_path / "garden/seed0", capture)
    with pytest.raises(InputError, match=r"holds some, such as .*seed0"):
        score(tmp_path)


@pytest.mark.parametrize("run", ["chair-3dgs", *(f"kitchen-corgs/kitchen_{views}" for views in (7, 10, 15))])
def test_real_inria_runs_reproduce_their_scores_view_by_view(data, run):
    result = beside_recorded(data / "runs" / run, metrics=("psnr", "ssim"))
    recorded = result.details["recorded"]
    assert recorded["views"].keys() == recorded["ours"]["views"].keys() == {view.name for view in result.views}
    for name, ours in recorded["ours"]["views"].items():
        assert ours["psnr"] == pytest.approx(recorded["views"][name]["psnr"], abs=1e-4)
        assert ours["ssim"] == pytest.approx(recorded["views"][name]["ssim"], abs=5e-5)
    missing = [found.evidence["images"] for found in result.findings if found.code == "missing-images"]
    assert [len(names) for names in missing] == ([31] if "kitchen" in run else [])


@pytest.mark.slow
def test_real_gsplat_side_by_side_images(data):
    result = beside_recorded(data / "runs/book-gsplat")
    assert result.mean["psnr"] == pytest.approx(24.634, abs=5e-4)
    assert result.details["recorded"]["mean"]["psnr"] == pytest.approx(24.630, abs=5e-4)
    assert "earlier-iteration" in codes(result)


@pytest.mark.parametrize(
    ("folder", "reason"),
    [
        ("splats/small-inria", "does not name its dataset"),
        ("metrics/bicycle-mip-splatting", "only the scores that it recorded"),
        ("metrics/fern-tensorboard", "no saved renders"),
    ],
)
def test_real_runs_that_cannot_be_scored_say_why(data, score, folder, reason):
    with pytest.raises(InputError, match=reason):
        score(data / folder)
