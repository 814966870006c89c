"""Renders and ground truth as people really name and save them."""

import shutil
import unicodedata

import numpy as np
import PIL.Image
import PIL.ImageOps
import pytest
from scipy.ndimage import gaussian_filter, shift

from splatscore import InputError
from splatscore.formats.images import write_png
from splatscore.formats.orientation import read_orientation, upright
from splatscore.scene.opening import open_scene
from tests.support import runs
from tests.support.datasets import numbered, write_colmap_text
from tests.support.runs import GOOD_DB, names_of
from tests.support.scenes import noisy, textured, write_blender_scene, write_folder


def save(path, image, orientation=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    exif = PIL.Image.Exif()
    exif.update({0x0112: orientation} if orientation else {})
    PIL.Image.fromarray(image).save(path, exif=exif, quality=98, subsampling=0)
    return path


def test_names_pair_by_stem_in_natural_order(tmp_path, score):
    decomposed = unicodedata.normalize("NFD", "café 1.png")
    files = [("a.JPG", "a.png"), ("café 1.png", decomposed), ("r_2.png", "r_2.PNG"), ("r_10.png", "deep/r_10.png")]
    files += [("x/v.png", "x/v.png"), ("y/v.png", "y/v.png")]
    for seed, (truth, render) in enumerate(files):
        save(tmp_path / "truth" / truth, textured(seed))
        save(tmp_path / "renders" / render, noisy(textured(seed), seed, 2))
    save(tmp_path / "truth/r_2_depth_0001.png", textured(99))
    result = score(tmp_path / "renders", tmp_path / "truth")
    assert [view.name for view in result.views] == ["a", "café 1", "r_2", "r_10", "x/v", "y/v"]
    assert min(view.scores["psnr"] for view in result.views) > GOOD_DB


@pytest.mark.parametrize("names", [("a.png", "a.jpg"), ("7000/a.png", "30000/a.png")])
def test_two_candidates_are_both_named(tmp_path, score, names):
    for path in tmp_path / "truth/a.png", *(tmp_path / "renders" / name for name in names):
        save(path, textured(0))
    with pytest.raises(InputError, match="could each be the view a") as error:
        score(tmp_path / "renders", tmp_path / "truth")
    assert all(str(tmp_path / "renders" / name) in str(error.value) for name in names)


def test_renders_of_another_split_are_not_taken_for_test_views(tmp_path, score):
    dataset = write_blender_scene(tmp_path / "lego", test_views=3).parent
    shutil.copytree(dataset / "train", tmp_path / "renders/train")
    with pytest.raises(InputError, match="no render for 3 of the 3"):
        score(tmp_path / "renders", dataset)


def test_numbered_renders_follow_the_protocols_order(tmp_path, capture, score):
    write_folder(tmp_path, {f"{k:05d}": capture.render(name) for k, name in enumerate(capture.held_out)})
    result = score(tmp_path, capture.path)
    assert names_of(result) == capture.held_out and result.mean["psnr"] > GOOD_DB
    # This order holds out the same views backwards, and the pixels show that the renders do not follow it.
    backwards = score(tmp_path, capture.path, set="holdout_order=id")
    assert (backwards.mean, backwards.decisions["pairing"].source) == (result.mean, "measured")
    (tmp_path / "00001.png").unlink()
    with pytest.raises(InputError, match=r"2 renders are numbered by position.* 3 views"):
        score(tmp_path, capture.path, allow_missing=True)


def test_photos_that_are_themselves_numbered(tmp_path, score):
    truth = write_folder(tmp_path / "truth", {f"{k:05d}": textured(k) for k in range(9)})
    named = write_folder(tmp_path / "named", {f"{k:05d}": noisy(textured(k), k, 2) for k in (0, 4, 8)})
    counted = write_folder(tmp_path / "counted", {f"{k // 4:05d}": noisy(textured(k), k, 2) for k in (0, 4, 8)})
    assert score(named, truth, split="every-4").mean == score(counted, truth, split="every-4").mean


def test_one_pixel_off_names_both_sizes_and_the_rule(tmp_path, score):
    truth = write_folder(tmp_path / "truth", {"a": textured(0, 48, 62)})
    renders = write_folder(tmp_path / "renders", {"a": textured(0, 12, 15)})
    with pytest.raises(InputError, match=r"is 15×12.* is 16×12.*--set size_rounding=floor"):
        score(renders, truth, resolution=4)
    assert score(renders, truth, resolution=4, set="size_rounding=floor").views
    with pytest.raises(InputError, match=r"is 15×12.* is 16×12.*floor"):
        score(renders, write_folder(tmp_path / "small", {"a": textured(0, 12, 16)}))


@pytest.mark.parametrize("shape", [(48, 64), (48, 48)])
@pytest.mark.parametrize("orientation", range(2, 9))
def test_a_tag_on_one_side_only(tmp_path, score, shape, orientation):
    stored = textured(0, *shape)
    tagged = save(tmp_path / "tagged/a.jpg", stored, orientation)
    shown = np.asarray(PIL.ImageOps.exif_transpose(PIL.Image.open(tagged)))
    assert np.array_equal(upright(np.asarray(PIL.Image.open(tagged)), read_orientation(tagged)), shown)
    turned = save(tmp_path / "turned/a.png", noisy(shown, 0))
    for pair in (turned.parent, tagged.parent), (tagged.parent, turned.parent):
        with pytest.raises(InputError, match=f"a.jpg: it has EXIF orientation {orientation}"):
            score(*pair)
    assert score(save(tmp_path / "stored/a.png", stored).parent, tagged.parent).mean["psnr"] > GOOD_DB


@pytest.mark.parametrize("behind", [(255, 255, 255), (0, 0, 0), (38, 42, 55)])
def test_the_background_of_flattened_renders_is_read_from_their_pixels(tmp_path, score, behind):
    rgba = np.dstack([textured(0), np.where(textured(1)[..., 0] > 128, 255, 0).astype(np.uint8)])
    flat = np.where(rgba[..., 3:], noisy(rgba[..., :3], 0, 3), behind).astype(np.uint8)
    transparent, flattened = write_folder(tmp_path / "a", {"v": rgba}), write_folder(tmp_path / "b", {"v": flat})
    assert min(score(flattened, transparent).mean["psnr"], score(transparent, flattened).mean["psnr"]) > GOOD_DB


@pytest.mark.parametrize("rule", ["none", "crop", "gsplat"])
def test_renders_of_distorted_photos_are_scored_through_their_own_lens(tmp_path, score, rule):
    capture = runs.write_capture(tmp_path / "data", 9, lens="SIMPLE_RADIAL 64 48 76.8 32 24 0.3")
    scene = open_scene(capture.splats, capture.path, set={"undistort": rule}, transform="none")
    write_folder(tmp_path / "renders", {view.name: noisy(scene.truth(view).image, 0, 1) for view in scene.views})
    result = score(tmp_path / "renders", capture.path)
    assert result.protocol["undistort"] == result.decisions["undistortion"].value == rule
    assert result.decisions["undistortion"].source == ("preset" if rule == "crop" else "measured")
    assert result.mean["psnr"] > 45
    write_png(tmp_path / "renders/IMG_000.png", textured(0, 20, 20))
    with pytest.raises(InputError, match="the render is 20×20"):
        score(tmp_path / "renders", capture.path)


def test_two_readings_that_the_pixels_cannot_tell_apart_are_refused(tmp_path, score):
    truth = write_folder(tmp_path / "truth", {f"{k + 1:05d}": noisy(textured(0), k) for k in range(6)})
    renders = write_folder(tmp_path / "renders", {f"{k:05d}": textured(0) for k in range(6)})
    with pytest.raises(InputError, match=r"by name or in the order of the scored views.* 00001 or 00000"):
        score(renders, truth)


@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize("pattern", ["{}", "render_{:03d}", "{:04d}_rgb"])
def test_any_series_of_numbers_pairs_in_order(tmp_path, capture, score, pattern, first):
    for count, names in ("test", capture.held_out), ("all", capture.cameras):
        folder = write_folder(
            tmp_path / count, {pattern.format(k): capture.render(n) for k, n in enumerate(names, first)}
        )
        result = score(folder, capture.path)
        assert names_of(result) == capture.held_out
        assert min(view.scores["psnr"] for view in result.views) > GOOD_DB


def test_renders_in_a_colour_folder_of_each_scene(tmp_path, score):
    images = {f"{scene}/000012": textured(seed) for seed, scene in enumerate("ab")}
    renders = {name.replace("/", "/color/"): noisy(image, 0, 2) for name, image in images.items()}
    assert score(write_folder(tmp_path / "out", renders), write_folder(tmp_path / "gt", images)).mean["psnr"] > GOOD_DB


@pytest.mark.parametrize("preset", ["inria-2023", "splatfacto"])
def test_a_size_cap_does_not_refuse_two_matching_folders(tmp_path, score, preset):
    truth = textured(0, 16, 1920)
    folders = write_folder(tmp_path / "renders", {"a": noisy(truth, 0)}), write_folder(tmp_path / "gt", {"a": truth})
    result = score(*folders, protocol=preset)
    assert result.mean["psnr"] == pytest.approx(runs.psnr(noisy(truth, 0), truth), abs=1e-4)
    assert ("size_cap=0" in result.signature, result.decisions["resolution"].source) == (True, "measured")
    with pytest.raises(InputError, match="the render is 1920×16"):
        score(*folders, protocol=preset, set="size_cap=1000")


def test_renders_of_other_views_are_not_paired_by_their_numbers(tmp_path, capture, score):
    first = list(capture.cameras)[:3]
    named = write_folder(tmp_path / "named", {name[:-4]: capture.render(name) for name in first})
    with pytest.raises(InputError, match="no render for 2 of the 3"):
        score(named, capture.path)
    unrelated = write_folder(tmp_path / "unrelated", {f"shot_{k}": textured(k) for k in range(3)})
    with pytest.raises(InputError, match="pixels do not confirm"):
        score(unrelated, capture.path)


def video(count):
    """Frames that move by one pixel each."""
    wide = textured(0, 48, 64 + count)
    return [wide[:, k : k + 64] for k in range(count)]


def write_series(folder, pattern, images, first=0):
    return write_folder(folder, {pattern.format(k): image for k, image in enumerate(images, first)})


def mean_psnr(renders, frames):
    return pytest.approx(np.mean([runs.psnr(*pair) for pair in zip(renders, frames, strict=True)]), abs=1e-4)


@pytest.mark.parametrize("count", [20, 8])
@pytest.mark.parametrize(("first_render", "first_frame"), [(0, 1), (1, 0)])
def test_names_that_count_from_another_number(tmp_path, score, first_render, first_frame, count):
    frames = video(20)
    renders = [noisy(frame, k) for k, frame in enumerate(frames[:count])]
    truth = write_series(tmp_path / "gt", "frame_{:05d}", frames, first_frame)
    result = score(
        write_series(tmp_path / "out", "frame_{:05d}", renders, first_render), truth, allow_missing=count < 20
    )
    assert (result["psnr"], result.decisions["pairing"].source) == (mean_psnr(renders, frames[:count]), "measured")


def test_names_that_may_count_from_another_number_are_refused_if_the_pixels_do_not_show_it(tmp_path, score):
    truth = write_series(tmp_path / "gt", "frame_{}", [noisy(textured(0), k) for k in range(6)], 1)
    with pytest.raises(InputError, match=r"by name or in the order.* frame_1 or frame_0"):
        score(write_series(tmp_path / "out", "frame_{}", [textured(0)] * 6), truth, allow_missing=True)


def test_names_that_count_the_views_in_string_order(tmp_path, score):
    frames = video(20)
    shown = [frames[k] for k in sorted(range(20), key=str)]
    renders = [noisy(frame, k) for k, frame in enumerate(shown)]
    result = score(write_series(tmp_path / "out", "r_{}", renders), write_series(tmp_path / "gt", "r_{}", frames))
    assert result["psnr"] == mean_psnr(renders, shown)


@pytest.mark.parametrize("pattern", ["r_{}", "{:05d}"])
def test_names_that_count_every_eighth_view(tmp_path, score, pattern):
    frames = [textured(k) for k in range(40)]
    renders = [noisy(frame, k) for k, frame in enumerate(frames[::8])]
    folders = write_series(tmp_path / "out", pattern, renders), write_series(tmp_path / "gt", pattern, frames)
    with pytest.raises(InputError, match=r"one view in every 8\. Pass --allow-missing"):
        score(*folders)
    for options in {"allow_missing": True}, {"split": "every-8"}:
        assert score(*folders, **options)["psnr"] == mean_psnr(renders, frames[::8])


@pytest.mark.parametrize("count", [3, 5, 19, 20])
@pytest.mark.parametrize("fault", ["blurry", "grey", "shifted", "one-bad-view"])
@pytest.mark.parametrize("scene", ["video", "still", "photos"])
def test_the_right_names_of_weak_renders_are_kept(tmp_path, score, scene, fault, count):
    still = [noisy(textured(0), k) for k in range(20)]
    frames = {"video": video(20), "still": still, "photos": [textured(k) // (1 + k % 3) for k in range(20)]}[scene]
    renders = {
        "blurry": [gaussian_filter(frame, (8, 8, 0)) for frame in frames],
        "grey": [np.full_like(frame, 60) for frame in frames],
        "shifted": [np.roll(frame, 2, axis=0) for frame in frames],
        "one-bad-view": [noisy(frames[10 if k == 2 else k], k) for k in range(20)],
    }[fault][:count]
    folders = write_series(tmp_path / "out", "r_{}", renders), write_series(tmp_path / "gt", "r_{}", frames)
    result = score(*folders, allow_missing=True, no_diagnosis=True)
    assert (result["psnr"], result.decisions["pairing"].value) == (mean_psnr(renders, frames[:count]), "name")


@pytest.mark.parametrize("pattern", ["{}_pred", "render-{}", "{}.Rendered"])
@pytest.mark.parametrize("names", [["r_0", "r_1", "r_2"], ["door", "window"]])
def test_copies_of_the_ground_truth_beside_the_renders_are_not_scored(tmp_path, score, pattern, names):
    photos = {name: textured(seed) for seed, name in enumerate(names)}
    renders = {pattern.format(name): noisy(photo, 0) for name, photo in photos.items()}
    folders = write_folder(tmp_path / "out", photos | renders), write_folder(tmp_path / "gt", photos)
    assert score(*folders)["psnr"] == mean_psnr(renders.values(), photos.values())
    write_folder(tmp_path / "out", {name: noisy(photo, 1, 3) for name, photo in photos.items()})
    with pytest.raises(InputError, match=rf"{names[0]}\.png and .* could each be the view {names[0]}"):
        score(*folders)


def test_a_view_may_have_a_name_that_looks_like_a_renders(tmp_path, score):
    photos = {"wall": textured(0), "wall_render": textured(1)}
    renders = {name: noisy(photo, 0) for name, photo in photos.items()}
    result = score(write_folder(tmp_path / "out", renders), write_folder(tmp_path / "gt", photos))
    assert result["psnr"] == mean_psnr(renders.values(), photos.values())


@pytest.fixture
def slow_video(tmp_path):
    """A dataset of 40 frames that move by a tenth of a pixel each."""
    frames = [shift(textured(0), (0, k / 10, 0), mode="nearest") for k in range(40)]
    write_colmap_text(tmp_path / "video", numbered(40))
    write_series(tmp_path / "video/images", "{:03d}", frames)
    return frames


@pytest.mark.parametrize("first", [1, 2, 4, 7])
def test_numbered_renders_that_start_at_another_frame_are_refused(tmp_path, score, slow_video, first):
    renders = write_series(tmp_path / "out", "{:05d}", [noisy(frame, 0, 1) for frame in slow_video[first::8]])
    with pytest.raises(InputError, match=f"render of 032, but it looks like {32 + first:03d}"):
        score(renders, tmp_path / "video")


@pytest.mark.parametrize("fault", ["noisy", "blurry", "dark", "last-view-drifted"])
def test_weak_numbered_renders_of_the_right_frames_are_scored(tmp_path, score, slow_video, fault):
    shown = slow_video[::8]
    renders = {
        "noisy": [noisy(frame, k) for k, frame in enumerate(shown)],
        "blurry": [gaussian_filter(frame, (1, 1, 0)) for frame in shown],
        "dark": [frame - frame // 30 for frame in shown],
        "last-view-drifted": [*(noisy(frame, 0) for frame in shown[:-1]), noisy(slow_video[35], 0, 1)],
    }[fault]
    assert score(write_series(tmp_path / "out", "{:05d}", renders), tmp_path / "video")["psnr"] == mean_psnr(
        renders, shown
    )
