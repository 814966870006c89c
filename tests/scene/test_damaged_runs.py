"""A run that has lost some of its files gives the score that its trainer computed, or is refused."""

import json
import os
import shutil

import numpy as np
import PIL.Image
import pytest

from splatscore import InputError
from splatscore.formats.images import write_png
from tests.support import runs
from tests.support.runs import codes, copy_without, expected_of, names_of
from tests.support.scenes import textured, write_blender_scene

CONFIGURATIONS = ("cfg.yml", "cfg_args", "config.yml")
IMAGES = ("renders", "test", "predictions*", "output.zip")
SCORES = ("stats", "output.json", "results*.json", "per_view.json")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "lost"),
    [
        ("gsplat-can", CONFIGURATIONS),
        ("gsplat-1.5-can-antialiased", CONFIGURATIONS + IMAGES),
        ("inria-2024-can-exposure", (*CONFIGURATIONS, "cameras.json")),
        ("inria-2023-lego", (*CONFIGURATIONS, "gt")),
        ("inria-2023-lego", CONFIGURATIONS + IMAGES),
        ("splatfacto-lego-colmap-sh0", (*CONFIGURATIONS, "dataparser_transforms.json")),
        ("splatfacto-can-processed", CONFIGURATIONS + IMAGES),
        ("splatfacto-lego", ("dataparser_transforms.json",)),
        ("nerfbaselines-can", IMAGES),
    ],
)
def test_the_remaining_files_show_the_settings(tmp_path, data, score, name, lost):
    folder = data / "trainer-runs" / name
    if name.startswith("splatfacto"):
        pytest.importorskip("torch")
    preset, expected = expected_of(folder)
    run = copy_without(folder / "run", tmp_path / "moved", *lost)
    result = score(run, folder / "dataset", protocol=preset, use="checkpoint", no_diagnosis=True)
    assert result["psnr"] == pytest.approx(expected["mean"]["psnr"], abs=0.002)
    assert (result.held_out, codes(result)) == (True, set())


@pytest.mark.parametrize(
    ("name", "prediction", "emptied", "cause"),
    [
        ("nerfbaselines-can", "checkpoint-100", "checkpoint-100/nb-info.json", "cannot be read as JSON"),
        ("gsplat-can", ".", "cfg.yml", "holds no settings"),
        ("splatfacto-lego", ".", "dataparser_transforms.json", "it is empty"),
    ],
)
def test_a_file_that_a_failed_copy_left_empty_is_named(tmp_path, data, score, name, prediction, emptied, cause):
    folder = data / "trainer-runs" / name
    run = copy_without(folder / "run", tmp_path / "moved")
    (run / emptied).write_bytes(b"")
    with pytest.raises(InputError, match=f"{emptied}: .*{cause}"):
        score(run / prediction, folder / "dataset", use="checkpoint")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["gsplat-can", "inria-2024-can"])
def test_a_run_that_no_longer_shows_its_size_is_refused_until_it_is_given(tmp_path, data, score, name):
    folder = data / "trainer-runs" / name
    preset, expected = expected_of(folder)
    run = copy_without(folder / "run", tmp_path / "moved", *CONFIGURATIONS, *IMAGES, *SCORES)
    with pytest.raises(InputError, match=r"cfg.* is missing.*Pass --resolution"):
        score(run, folder / "dataset")
    result = score(run, folder / "dataset", protocol=preset, resolution=2, no_diagnosis=True)
    assert result["psnr"] == pytest.approx(expected["mean"]["psnr"], abs=0.002)


@pytest.mark.slow
def test_the_saved_images_outrank_the_configuration_of_a_later_training(tmp_path, data, score):
    folder = data / "trainer-runs/gsplat-can"
    run = copy_without(folder / "run", tmp_path / "run")
    (run / "cfg.yml").write_text((run / "cfg.yml").read_text().replace("data_factor: 2", "data_factor: 4"))
    result = score(run, folder / "dataset", protocol="gsplat", no_diagnosis=True)
    assert result["psnr"] == pytest.approx(expected_of(folder)[1]["mean"]["psnr"], abs=0.002)


def test_the_saved_images_show_an_unusual_split(tmp_path, capture, score):
    run = runs.write_gsplat_run(tmp_path, capture, test_every=5)
    (run / "cfg.yml").unlink()
    result = score(run, capture.path)
    assert (names_of(result), result.held_out) == (list(capture.cameras)[::5], True)


@pytest.mark.slow
def test_an_unusual_split_that_only_the_scores_contradict_must_be_given(tmp_path, capture, score):
    run = runs.write_gsplat_run(tmp_path, capture, test_every=3, canvases=False)
    (run / "cfg.yml").unlink()
    with pytest.raises(InputError, match=r"gives its recorded scores.*--split"):
        score(run, capture.path)
    with pytest.raises(InputError, match=r"gives its recorded scores\. Pass --split"):
        score(run, capture.path, resolution=1)
    result = score(run, capture.path, resolution=1, split="every-3")
    assert (names_of(result), result.held_out) == (list(capture.cameras)[::3], None)


@pytest.mark.parametrize("file", ["test_preds/color_{k:03d}.png", "eval_700/{name}.png"], ids=["multinerf", "brush"])
def test_renders_without_ground_truth_show_the_size_and_the_split(tmp_path, capture, score, file):
    names = list(capture.cameras)[::5]
    for k, name in enumerate(names):
        render = PIL.Image.fromarray(capture.render(name)).resize((32, 24))
        write_png(tmp_path / file.format(k=k, name=name), np.asarray(render))
    result = score(tmp_path, capture.path)
    assert (names_of(result), result.inputs["truth"]["width"], result["psnr"] > 30) == (names, 32, True)


def test_saved_images_of_every_view_show_that_none_was_held_out(tmp_path, capture, score):
    for index, name in enumerate(capture.cameras):
        write_png(tmp_path / f"eval_img_{index:04d}.png", np.hstack([capture.photo(name), capture.render(name)]))
    with pytest.raises(InputError, match="trained on every view"):
        score(tmp_path, capture.path)


def test_a_checkpoint_that_does_not_give_the_saved_renders_is_not_rendered(tmp_path, capture, score):
    run = runs.write_gsplat_run(tmp_path, capture)
    (run / "cfg.yml").unlink()
    for index, name in enumerate(capture.held_out):
        canvas = np.hstack([capture.photo(name), capture.render(name) // 2 + textured(index) // 2])
        write_png(run / f"renders/val_step6999_{index:04d}.png", canvas)
    assert score(run, capture.path).inputs["prediction"]["kind"] == "renders"
    with pytest.raises(InputError, match="no usual setting gives the renders"):
        score(run, capture.path, use="checkpoint")


def test_a_model_that_was_published_without_its_run_is_scored_at_an_assumed_size(tmp_path, capture, score):
    run = runs.write_inria_run(tmp_path, capture)
    (run / "cfg_args").unlink()
    assert score(run, capture.path).decisions["resolution"].source == "assumed"


def test_cameras_json_shows_a_run_without_eval_although_test_views_were_rendered(tmp_path, capture, score):
    run = runs.write_inria_run(tmp_path, capture, rendered=[30000])
    cameras = json.loads((run / "cameras.json").read_text())
    (run / "cameras.json").write_text(json.dumps(sorted(cameras, key=lambda camera: camera["img_name"])))
    (run / "cfg_args").unlink()
    with pytest.raises(InputError, match="trained on every view"):
        score(run, capture.path)


def test_a_checkpoint_is_not_rendered_without_its_learned_exposures(tmp_path, capture, score):
    with pytest.raises(InputError, match=r"exposure\.json is missing"):
        score(runs.write_inria_run(tmp_path, capture, train_test_exp=True))


@pytest.mark.parametrize("with_dataset", [False, True])
@pytest.mark.parametrize("trainer", ["inria", "gsplat"])
def test_a_deleted_view_does_not_shrink_the_test_set_unless_that_is_allowed(
    tmp_path, capture, score, trainer, with_dataset
):
    if trainer == "inria":
        run = runs.write_inria_run(tmp_path, capture, rendered=[30000], source_path="/gone")
    else:
        run = runs.write_gsplat_run(tmp_path, capture, data_dir="/gone")
    for file in list(run.rglob("*0001.png")):
        file.unlink()
    arguments = run, capture.path if with_dataset else None
    with pytest.raises(InputError, match=r"no render for 1 of the 3 views.*--allow-missing"):
        score(*arguments, use="renders")
    result = score(*arguments, use="renders", allow_missing=True)
    expected = np.mean([runs.psnr(capture.render(name), capture.photo(name)) for name in capture.held_out[::2]])
    assert (result["psnr"], "views:2-of-3" in result.signature) == (pytest.approx(expected), True)


def test_copies_beside_numbered_renders_are_left_out(tmp_path, capture, score):
    run = runs.write_inria_run(tmp_path, capture, rendered=[30000])
    for file in list(run.rglob("00000.png")):
        file.with_name("00000 (1).png").write_bytes(file.read_bytes())
    assert (names_of(result := score(run)), codes(result)) == (capture.held_out, {"stale-renders"})


@pytest.mark.slow
@pytest.mark.parametrize("name", ["splatfacto-can-processed", "gsplat-1.4-can"])
def test_resized_images_do_not_stand_in_for_the_folder_that_a_run_was_scored_on(tmp_path, data, score, name):
    folder = data / "trainer-runs" / name
    preset, expected = expected_of(folder)
    run = copy_without(folder / "run", tmp_path / "outputs/run")
    dataset = copy_without(folder / "dataset", tmp_path / "dataset", "images_*")
    assert score(run, protocol=preset)["psnr"] == pytest.approx(expected["mean"]["psnr"], abs=0.005)
    with pytest.raises(InputError, match=r"images_\d, which is absent.*--resolution"):
        score(run, use="checkpoint")
    with pytest.raises(InputError, match=r"is missing.*gives its saved images"):
        score(copy_without(run, tmp_path / "moved", *CONFIGURATIONS), dataset)


@pytest.mark.slow
def test_the_recorded_psnr_shows_that_nerfstudio_had_halved_the_images(tmp_path, data, score):
    pytest.importorskip("torch")
    folder = data / "trainer-runs/splatfacto-fox-auto"
    run = copy_without(folder / "run", tmp_path / "run", "renders")
    scores = json.loads((run / "output.json").read_text())
    # This model is so poor that its PSNR hardly depends on the size.
    scores["results"]["psnr"] += 0.5
    (run / "output.json").write_text(json.dumps(scores))
    with pytest.raises(InputError, match="such as images_2 may have been deleted"):
        score(run, copy_without(folder / "dataset", tmp_path / "dataset", "images_2"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "lost", "cause"),
    [
        ("gsplat-can", ["val_step299_0002.png", "stats"], "no render for 1 of the 3 views"),
        ("gsplat-can", ["*_0002.png"], "last renders may have been deleted"),
        ("splatfacto-can-colmap", ["*_0002.png"], "last renders may have been deleted"),
    ],
)
def test_the_loss_of_the_last_render_is_noticed_without_the_dataset(tmp_path, data, score, name, lost, cause):
    run = copy_without(data / "trainer-runs" / name / "run", tmp_path / "run", *lost)
    with pytest.raises(InputError, match=rf"{cause}.*--allow-missing"):
        score(run)
    assert len(score(run, allow_missing=True).views) == 2


def test_the_depth_images_of_ns_eval_show_how_many_views_there_were(tmp_path, score):
    write_png(tmp_path / "eval_img_0000.png", np.hstack([textured(0), textured(1)]))
    write_png(tmp_path / "eval_depth_0001.png", textured(2))
    with pytest.raises(InputError, match="no render for 1 of the 2 views"):
        score(tmp_path)


@pytest.mark.parametrize("bias", [-1, 0, 1])
@pytest.mark.parametrize("levels", [4, 20])
def test_cutting_renders_to_8_bits_is_not_taken_for_a_deleted_render(tmp_path, score, levels, bias):
    truth = textured(0)
    floats = np.clip(truth + np.random.default_rng(0).normal(bias, levels, truth.shape), 0, 255)
    write_png(tmp_path / "renders/val_step9_0000.png", np.hstack([truth, floats.astype(np.uint8)]))
    (tmp_path / "stats").mkdir()
    (tmp_path / "stats/val_step9.json").write_text(json.dumps({"psnr": runs.psnr(floats, truth)}))
    assert score(tmp_path)["psnr"] == pytest.approx(runs.psnr(floats.astype(np.uint8), truth))


@pytest.mark.parametrize("order", [("train", "test"), ("test", "train")], ids=["without-eval", "with-eval"])
def test_cameras_json_shows_whether_a_blender_run_had_eval(tmp_path, score, order):
    model, run, cameras = write_blender_scene(tmp_path / "data"), tmp_path / "run", []
    for split in order:
        for frame in json.loads((tmp_path / f"data/transforms_{split}.json").read_text())["frames"]:
            pose = np.array(frame["transform_matrix"]) @ np.diag([1, -1, -1, 1])
            entry = {
                "img_name": frame["file_path"].rpartition("/")[2],
                "width": 64,
                "height": 48,
                "fx": 76.8,
                "fy": 76.8,
            }
            cameras.append(entry | {"position": pose[:3, 3].tolist(), "rotation": pose[:3, :3].tolist()})
    (run / "point_cloud/iteration_7").mkdir(parents=True)
    shutil.copy(model, run / "point_cloud/iteration_7/point_cloud.ply")
    (run / "cameras.json").write_text(json.dumps(cameras))
    if order[0] == "test":
        assert score(run, tmp_path / "data").held_out is True
        return
    with pytest.raises(InputError, match="trained on every view"):
        score(run, tmp_path / "data")
    # `render.py --eval` saves the test views of any run.
    for index in range(4):
        for side in "renders", "gt":
            write_png(run / f"test/ours_7/{side}/{index:05d}.png", textured(index))
    with pytest.raises(InputError, match="trained on every view"):
        score(run)


@pytest.mark.slow
def test_blurry_renders_keep_the_usual_split_although_other_views_resemble_them(tmp_path, data, score):
    folder = data / "trainer-runs/inria-2024-can"
    preset, expected = expected_of(folder)
    run = tmp_path / "run"
    shutil.copytree(folder / "run/test/ours_200/renders", run / "test/ours_200/renders")
    assert score(run, folder / "dataset", protocol=preset)["psnr"] == pytest.approx(expected["mean"]["psnr"], abs=0.002)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "lost"), [("gsplat-can", ("tb", "videos")), ("inria-2023-lego", ())])
def test_checkpoints_alone_and_blender_runs_are_scored_at_an_assumed_size(tmp_path, data, score, name, lost):
    folder = data / "trainer-runs" / name
    run = copy_without(folder / "run", tmp_path / "run", *CONFIGURATIONS, *IMAGES, *SCORES, *lost)
    assert score(run, folder / "dataset", no_diagnosis=True).decisions["resolution"].source == "assumed"


def write_run_over_an_earlier_one(folder, capture, stale_views, **options):
    """The last renders are those of an earlier and worse run that had more test views."""
    run = runs.write_gsplat_run(folder, capture, **options)
    for index, view in enumerate(stale_views, len(capture.held_out)):
        name = list(capture.cameras)[view]
        canvas = np.hstack([capture.photo(name), capture.render(name) // 2])
        write_png(run / f"renders/val_step6999_{index:04d}.png", canvas)
    return run


@pytest.mark.parametrize("use", ["renders", "checkpoint"])
def test_the_dataset_shows_which_renders_are_stale(tmp_path, capture, score, use):
    expected = score(runs.write_gsplat_run(tmp_path / "clean", capture), use=use)
    result = score(write_run_over_an_earlier_one(tmp_path / "run", capture, [12, 16]), use=use)
    assert (result.mean, names_of(result), result.held_out) == (expected.mean, capture.held_out, True)
    assert codes(result) == {"stale-renders"}


@pytest.mark.slow
def test_stale_renders_of_nerfstudio_are_left_out(tmp_path, data, score):
    folder = data / "trainer-runs/nerfacto-can"
    run = copy_without(folder / "run", tmp_path / "run")
    for kind in "img", "depth":
        shutil.copy(run / f"renders/eval_{kind}_0001.png", run / f"renders/eval_{kind}_0003.png")
    assert score(run, folder / "dataset").mean == score(folder / "run", folder / "dataset").mean


def test_renders_are_not_stale_if_a_later_training_changed_the_split(tmp_path, capture, score):
    run = runs.write_gsplat_run(tmp_path, capture, test_every=4)
    (run / "cfg.yml").write_text((run / "cfg.yml").read_text().replace("test_every: 4", "test_every: 8"))
    shutil.rmtree(run / "stats")
    assert names_of(score(run, capture.path)) == list(capture.cameras)[::4]


@pytest.mark.parametrize("allow_missing", [False, True])
@pytest.mark.parametrize("sign", ["repeated", "older"])
def test_stale_renders_are_named_without_the_dataset(tmp_path, capture, score, sign, allow_missing):
    run = write_run_over_an_earlier_one(tmp_path, capture, [12, 16 if sign == "repeated" else 15], data_dir="/gone")
    for file in run.glob("renders/*_000[34].png") if sign == "older" else ():
        os.utime(file, (0, 0))
    with pytest.raises(InputError, match=r"only 3 of its 5 .*val_step6999_0003\.png .*earlier run"):
        score(run, allow_missing=allow_missing)


def test_stale_renders_are_suspected_if_only_the_recorded_psnr_shows_them(tmp_path, capture, score):
    with pytest.raises(InputError, match=r"val_step6999_0003\.png .*may be left over.*may have been deleted"):
        score(write_run_over_an_earlier_one(tmp_path, capture, [12, 15], data_dir="/gone"))


def test_the_scores_of_each_view_show_which_renders_are_stale(tmp_path, capture, score):
    run = runs.write_inria_run(tmp_path, capture, rendered=[30000], source_path="/gone")
    (run / "cameras.json").unlink()
    expected = score(run).mean
    for file in list(run.rglob("00001.png")):
        shutil.copy(file, file.with_name("00003.png"))
    assert ((result := score(run)).mean, codes(result)) == (expected, {"stale-renders"})
