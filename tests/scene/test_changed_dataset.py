"""A run keeps its own test views, or is refused, when its dataset has gained or lost images since the training."""

import shutil

import numpy as np
import pytest

from splatscore import InputError
from splatscore.formats.images import write_png
from tests.support import runs
from tests.support.runs import codes, names_of


def drop_images(dataset, *numbers):
    """Remove images from a COLMAP text model, as a user does who deletes blurry photos."""
    file = dataset / "sparse/0/images.txt"
    gone = tuple(f"IMG_{number:03d}.png" for number in numbers)
    file.write_text("".join(f"{line}\n\n" for line in file.read_text().split("\n") if line and not line.endswith(gone)))


def expected_psnr(capture, names):
    return pytest.approx(np.mean([runs.psnr(capture.photo(name), capture.render(name)) for name in names]), abs=0.05)


@pytest.fixture
def capture(tmp_path):
    return runs.write_capture(tmp_path / "garden", count=19)


@pytest.mark.parametrize("dropped", [(3,), (12,), (1, 2, 3, 12)])
def test_gsplat_is_scored_on_the_renders_of_the_views_that_it_held_out(tmp_path, capture, score, dropped):
    run = runs.write_gsplat_run(tmp_path / "run", capture)
    drop_images(capture.path, *dropped)
    result = score(run)
    assert (names_of(result), result.held_out, codes(result)) == (capture.held_out, True, {"dataset-changed"})
    assert result["psnr"] == expected_psnr(capture, capture.held_out)
    with pytest.raises(InputError, match="world frame came from the cameras"):
        score(run, use="checkpoint")


def test_a_checkpoint_with_a_recorded_frame_is_still_rendered(tmp_path, capture, score):
    options = {"parser": "Colmap", "colmap_path": "sparse/0", "eval_mode": "interval", "eval_interval": 8}
    run = runs.write_nerfstudio_run(tmp_path / "run", capture, capture.path, **options)
    # nerfstudio counts by image id, and the ids of this capture run against its names.
    tested = list(capture.cameras)[::-8]
    for index, name in enumerate(tested):
        write_png(run / f"eval_img_{index:04d}.png", np.hstack([capture.photo(name), capture.render(name)]))
    drop_images(capture.path, 14)
    result = score(run, use="checkpoint")
    assert (sorted(names_of(result)), codes(result)) == (sorted(tested), {"dataset-changed"})
    assert result["psnr"] == expected_psnr(capture, tested)


@pytest.mark.parametrize("dropped", [0, 8, 16])
def test_a_dataset_that_lost_a_test_image_is_refused(tmp_path, capture, score, dropped):
    gsplat, inria = runs.write_gsplat_run(tmp_path / "a", capture), runs.write_inria_run(tmp_path / "b", capture)
    drop_images(capture.path, dropped)
    with pytest.raises(InputError, match=rf"no longer has the test image in .*_{dropped // 8:04d}\.png"):
        score(gsplat)
    with pytest.raises(InputError, match=f"no camera for IMG_{dropped:03d}"):
        score(inria)


def test_a_changed_dataset_is_refused_if_a_saved_image_is_gone_too(tmp_path, capture, score):
    run = runs.write_gsplat_run(tmp_path / "run", capture)
    drop_images(capture.path, 3)
    (run / "renders/val_step6999_0001.png").unlink()
    with pytest.raises(InputError, match="too few of the run's saved images"):
        score(run)


def test_a_dataset_with_other_pixels_for_the_same_views_is_scored(tmp_path, capture, score):
    run, darker = runs.write_gsplat_run(tmp_path / "run", capture), shutil.copytree(capture.path, tmp_path / "darker")
    for name in capture.cameras:
        write_png(darker / "images" / name, capture.photo(name) // 2)
    result = score(run, darker, use="renders")
    assert names_of(result) == capture.held_out
    assert "dataset-changed" not in codes(result)


def test_the_other_listed_test_views_stay_held_out_when_one_has_lost_its_camera(tmp_path, capture, score):
    pairs = {name: (capture.render(name), capture.photo(name)) for name in capture.held_out}
    run = runs.write_nerfbaselines_run(tmp_path / "run", pairs)
    drop_images(capture.path, 0)
    with pytest.raises(InputError, match="no camera for IMG_000"):
        score(run, capture.path, split="test")
    others = tmp_path / "others.txt"
    others.write_text("\n".join(capture.held_out[1:]))
    result = score(run, capture.path, split=str(others))
    assert (names_of(result), result.held_out, codes(result)) == (capture.held_out[1:], True, set())
    assert result["psnr"] == expected_psnr(capture, capture.held_out[1:])


def test_copies_in_a_random_order_do_not_show_a_change(tmp_path, capture, score):
    run = runs.write_lichtfeld_run(tmp_path / "run", capture.splats, capture.path, enable_eval=True)
    tested = list(capture.cameras)[::-6]
    for index, name in enumerate([*tested[1:], tested[0]]):
        # These copies are a little darker than the images, so they do not match at once.
        parts = np.maximum(capture.photo(name), 3) - 3, np.full((48, 4, 3), 255, np.uint8), capture.render(name)
        write_png(run / f"eval_step_7000/{index}.png", np.hstack(parts))
    result = score(run, capture.path, use="renders")
    assert (sorted(names_of(result)), codes(result)) == (sorted(tested), set())
