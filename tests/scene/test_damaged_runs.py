"""A run that has lost some of its files gives the score that its trainer computed, or is refused."""

import json

import numpy as np
import PIL.Image
import pytest

from splatscore import InputError
from splatscore.formats.images import write_png
from tests.support import runs
from tests.support.runs import codes, copy_without, expected_of, names_of
from tests.support.scenes import textured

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


def test_an_unusual_split_that_only_the_scores_contradict_must_be_given(tmp_path, capture, score):
    run = runs.write_gsplat_run(tmp_path, capture, test_every=3, canvases=False)
    (run / "cfg.yml").unlink()
    with pytest.raises(InputError, match=r"gives its recorded scores.*--split"):
        score(run, capture.path)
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
