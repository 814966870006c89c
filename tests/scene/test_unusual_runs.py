"""Runs and renders that depart from their trainer's usual layout get the right score, or a refusal."""

import json
from functools import partial

import numpy as np
import pytest

from splatscore import InputError
from splatscore.formats.runs.detect import find_run
from tests.support import runs
from tests.support.scenes import noisy, textured, write_folder


def psnr_of(capture, names):
    return pytest.approx(np.mean([runs.psnr(capture.render(name), capture.photo(name)) for name in names]), abs=0.01)


def test_saved_renders_show_test_views_that_sort_before_the_training_views(tmp_path, capture, score):
    first = list(capture.cameras)[:3]
    run = runs.write_inria_run(tmp_path / "run", capture, held_out=first, rendered=[30000])
    for result in score(run), score(run, capture.path), score(run, use="checkpoint"):
        assert (runs.names_of(result), result["psnr"], result.held_out) == (first, psnr_of(capture, first), True)


def test_an_unusual_split_that_nothing_shows_is_refused(tmp_path, capture, score):
    first = list(capture.cameras)[:3]
    run = runs.write_inria_run(tmp_path / "run", capture, held_out=first)
    with pytest.raises(InputError, match="did not hold out the usual views"):
        score(run)
    (tmp_path / "test.txt").write_text("\n".join(first))
    result = score(run, split=str(tmp_path / "test.txt"))
    assert (result["psnr"], result.held_out) == (psnr_of(capture, first), None)


def test_saved_renders_confirm_the_usual_split_of_a_fork_that_sorts_its_cameras(tmp_path, capture, score):
    run = runs.write_inria_run(tmp_path / "run", capture, rendered=[30000])
    cameras = json.loads((run / "cameras.json").read_text())
    (run / "cameras.json").write_text(json.dumps(sorted(cameras, key=lambda camera: camera["img_name"])))
    assert score(run, use="checkpoint")["psnr"] == psnr_of(capture, capture.held_out)


@pytest.mark.parametrize("file", ["deform.pth", "deform/model.pth", "point_cloud/iteration_30000/motion.npz"])
def test_a_deformation_is_noticed_wherever_the_fork_saves_it(tmp_path, capture, score, file):
    run = runs.write_inria_run(tmp_path / "run", capture)
    (run / file).parent.mkdir(exist_ok=True)
    (run / file).touch()
    with pytest.raises(InputError, match="move with time"):
        score(run)


@pytest.mark.parametrize("shown", [slice(1, None, 7), slice(0, None, 7), slice(0, 3), slice(-4, -1)])
def test_numbered_renders_of_another_split_of_the_same_size_are_refused(tmp_path, capture, score, shown):
    names = list(capture.cameras)[shown]
    renders = write_folder(tmp_path / "renders", {f"{k:05d}": capture.render(name) for k, name in enumerate(names)})
    with pytest.raises(InputError, match=r"renders are of another split.*--split"):
        score(renders, capture.path)
    (tmp_path / "test.txt").write_text("\n".join(names))
    assert score(renders, capture.path, split=str(tmp_path / "test.txt"))["psnr"] == psnr_of(capture, names)


def test_an_fsgs_run_is_recognised_by_its_options(tmp_path, capture, score):
    run = runs.write_inria_run(tmp_path / "run", capture, n_views=3)
    assert (find_run(run).trainer, find_run(run).settings["train_views"]) == ("fsgs", 3)
    result = score(run)
    assert result["psnr"] == psnr_of(capture, capture.held_out)
    # Other forks have this option too, so without recorded scores the trainer is only assumed.
    assert (result.decisions["trainer"].value, result.decisions["trainer"].source) == ("fsgs", "assumed")


@pytest.mark.parametrize(("photo", "render"), [("r_{}", "{:05d}"), ("r_{}", "color_{:03d}"), ("{}", "{}")])
@pytest.mark.parametrize("key", [int, str])
def test_the_pixels_show_how_a_script_sorted_the_views(tmp_path, score, photo, render, key):
    images = [textured(number) for number in range(12)]
    truth = write_folder(tmp_path / "truth", {photo.format(k): image for k, image in enumerate(images)})
    renders = {render.format(place): noisy(images[k], k) for place, k in enumerate(sorted(range(12), key=key))}
    expected = np.mean([runs.psnr(noisy(image, k), image) for k, image in enumerate(images)])
    assert score(write_folder(tmp_path / "renders", renders), truth)["psnr"] == pytest.approx(expected)


@pytest.mark.parametrize("write_run", [partial(runs.write_inria_run, rendered=[30000]), runs.write_gsplat_run])
def test_masks_may_be_named_after_the_photos_or_after_the_saved_renders(tmp_path, capture, score, write_run):
    run, widths = write_run(tmp_path / "run", capture), dict(zip(capture.held_out, (20, 35, 50), strict=True))
    masks = [np.full((48, 64, 3), 255, np.uint8) * (np.arange(64) < width)[:, None] for width in widths.values()]
    expected = [runs.psnr(capture.render(name)[:, :w], capture.photo(name)[:, :w]) for name, w in widths.items()]
    for names in ["IMG_000", "IMG_008", "IMG_016"], ["00000", "00001", "00002"]:
        folder = write_folder(tmp_path / names[0], dict(zip(names, masks, strict=True)))
        result = score(run, use="renders", masks={"left": folder})
        assert [view.scores["left/psnr"] for view in result.views] == pytest.approx(expected)


def test_a_dataset_without_the_runs_views_is_refused(tmp_path, capture, score):
    run, other = runs.write_inria_run(tmp_path / "run", capture), runs.write_capture(tmp_path / "other", 9)
    cameras = run / "cameras.json"
    cameras.write_text(cameras.read_text().replace("IMG_", "DSC_"))
    assert score(run)["psnr"] == psnr_of(capture, capture.held_out), "renamed photos are still the same"
    with pytest.raises(InputError, match="none of the 17 views"):
        score(run, other.path)
