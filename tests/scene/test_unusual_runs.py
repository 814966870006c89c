"""Runs and renders that depart from their trainer's usual layout get the right score, or a refusal."""

import json
import shutil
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


def list_cameras(run, names):
    cameras = {camera["img_name"]: camera for camera in json.loads((run / "cameras.json").read_text())}
    (run / "cameras.json").write_text(json.dumps([cameras[name.removesuffix(".png")] for name in names]))


@pytest.mark.parametrize("rendered", [[], [30000]])
def test_a_fork_that_sorts_its_images_by_number_is_scored_on_its_own_test_views(tmp_path, score, rendered):
    capture = runs.write_capture(tmp_path / "garden")
    listing = capture.path / "sparse/0/images.txt"
    for number, name in enumerate(list(capture.cameras), 1):
        (capture.path / "images" / name).rename(capture.path / f"images/{number}.png")
        listing.write_text(listing.read_text().replace(name, f"{number}.png"))
        capture.cameras[f"{number}.png"] = capture.cameras.pop(name)
    result = score(runs.write_inria_run(tmp_path / "run", capture, rendered=rendered), capture.path)
    assert (runs.names_of(result), result["psnr"]) == (capture.held_out, psnr_of(capture, capture.held_out))


def test_training_views_that_are_listed_first_do_not_pass_as_test_views(tmp_path, capture, score):
    run = runs.write_inria_run(tmp_path / "run", capture, rendered=[30000])
    list_cameras(run, [*capture.trained, *capture.held_out])
    shutil.rmtree(run / "test")
    assert score(run)["psnr"] == psnr_of(capture, capture.held_out), "its recorded scores show the number of views"
    (run / "per_view.json").unlink()
    with pytest.raises(InputError, match="Pass --split"):
        score(run)
    assert score(run, split="every-8")["psnr"] == psnr_of(capture, capture.held_out)


def test_a_recorded_llffhold_gives_the_split(tmp_path, capture, score):
    run = runs.write_inria_run(tmp_path / "run", capture, llffhold=5)
    (run / "cameras.json").unlink()
    assert runs.names_of(score(run)) == list(capture.cameras)[::5]


def test_a_link_or_a_deep_export_still_belongs_to_its_run(tmp_path, capture, score):
    run = runs.write_inria_run(tmp_path / "run", capture, eval=False)
    model, link, export = run / "point_cloud/iteration_30000/point_cloud.ply", tmp_path / "best.ply", run / "a/b/c.ply"
    link.symlink_to(model)
    export.parent.mkdir(parents=True)
    shutil.copyfile(model, export)
    for path in link, export:
        with pytest.raises(InputError, match="trained on every view"):
            score(path, capture.path)


@pytest.mark.parametrize("folder", ["test", "test/ours_30000/test_preds_1", "../link"])
def test_stale_renders_are_left_out_however_the_folder_is_named(tmp_path, capture, score, folder):
    run = runs.write_inria_run(tmp_path / "run", capture, rendered=[30000])
    for old, new in ("renders", "test_preds_1"), ("gt", "gt_1"):
        images = (run / "test/ours_30000" / old).rename(run / "test/ours_30000" / new)
        shutil.copyfile(images / "00000.png", images / "00003.png")
    (tmp_path / "link").symlink_to(run / "test/ours_30000/test_preds_1")
    result = score(run / folder, images)
    assert (result["psnr"], runs.codes(result)) == (psnr_of(capture, capture.held_out), {"stale-renders"})


def test_a_blender_run_is_scored_against_its_folder_of_test_images(data, score):
    folder = data / "trainer-runs/inria-2023-lego"
    preset, expected = runs.expected_of(folder)
    result = score(folder / "run", folder / "dataset/test", protocol=preset)
    assert result["psnr"] == pytest.approx(expected["mean"]["psnr"], abs=0.002)
    with pytest.raises(InputError, match="it trained on"):
        score(folder / "run", folder / "dataset/train", protocol=preset)
