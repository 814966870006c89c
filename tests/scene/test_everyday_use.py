"""Slips that people make with runs and datasets, none of which may cost a file or give a wrong number."""

import shutil

import numpy as np
import pytest

from splatscore import audit
from splatscore.formats.images import write_png
from splatscore.model.errors import InputError
from splatscore.scene.opening import open_scene
from tests.support import runs
from tests.support.runs import codes, names_of
from tests.support.scenes import noisy, textured, write_blender_scene, write_folder


@pytest.fixture
def white_run(tmp_path, cli):
    model = write_blender_scene(tmp_path / "lego")
    runs.write_cfg_args(run := tmp_path / "run", model.parent, white_background=True)
    (run / "point_cloud/iteration_7").mkdir(parents=True)
    shutil.copy(model, run / "point_cloud/iteration_7/point_cloud.ply")
    assert cli("inria", "render", "-m", run).status == 0
    return run


@pytest.mark.parametrize("command", [["eval"], ["audit", "--to", "2dgs"]], ids=["eval", "audit"])
def test_output_replaces_an_earlier_answer_and_no_input(tmp_path, capture, cli, command):
    run = runs.write_inria_run(tmp_path / "run", capture, rendered=[30000])
    (listing := tmp_path / "views.csv").write_text("IMG_008\n")
    (link := tmp_path / "link.json").symlink_to(run / "per_view.json")
    arguments = *command, run, "--metrics", "psnr", "--split", listing, "-o"
    for file in run / "results.json", listing, link:
        before, outcome = file.read_bytes(), cli(*arguments, file)
        assert (outcome.status, "never overwritten" in outcome.err, file.read_bytes()) == (2, True, before)
    assert [cli(*arguments, run / "scores.json").status for _ in range(2)] == [0, 0]


def test_allow_missing_leaves_out_views_without_a_photo(tmp_path, capture, score):
    dataset = shutil.copytree(capture.path, tmp_path / "garden")
    renders = {f"{index:05d}": capture.render(name) for index, name in enumerate(capture.held_out)}
    write_folder(tmp_path / "renders", renders)
    for prediction in capture.splats, tmp_path / "renders":
        whole = score(prediction, capture.path)
        (dataset / "images" / capture.held_out[0]).unlink(missing_ok=True)
        with pytest.raises(InputError, match="--allow-missing"):
            score(prediction, dataset)
        result = score(prediction, dataset, allow_missing=True)
        assert (result.views, "views:2-of-3" in result.signature) == (whole.views[1:], True)
        assert "missing-views" in codes(result)


def test_a_lost_render_of_brush_does_not_shrink_its_test_set(tmp_path, capture, score):
    names = list(capture.cameras)[::4]
    for name in names[:2] + names[3:]:
        write_png(tmp_path / f"eval_100/{name}.png", capture.render(name))
    with pytest.raises(InputError, match=r"no render for 1 of the 5 views .*IMG_008"):
        score(tmp_path, capture.path)


def test_another_trainers_preset_does_not_score_pixels_that_it_would_not_make(white_run, score):
    for protocol in "brush", "inria-log":
        assert score(white_run, protocol=protocol).mean == score(white_run, protocol=protocol, use="checkpoint").mean
    assert score(white_run, protocol="inria-2023").inputs["prediction"]["kind"] == "renders"


@pytest.mark.slow
@pytest.mark.parametrize("to", ["brush", "splat-rs"])
def test_an_audit_gives_both_protocols_the_same_prediction(white_run, to):
    found, drawn = (
        audit(white_run, from_="inria-2023", to=to, metrics="psnr", use=use) for use in (None, "checkpoint")
    )
    assert found.axes == drawn.axes
    assert abs(found.gap["psnr"]) > 0.01


def test_an_iterations_folder_stands_for_its_model(white_run, score):
    assert score(white_run / "point_cloud/iteration_7").mean == score(white_run, use="checkpoint").mean


def test_renders_numbered_as_a_nerf_does_and_a_single_one(tmp_path, capture, score):
    write_folder(tmp_path / "nerf", {f"{k:03d}": capture.render(name) for k, name in enumerate(capture.held_out)})
    result = score(tmp_path / "nerf", capture.path)
    assert names_of(result) == capture.held_out
    assert result.views[1].scores["psnr"] > 30
    one = shutil.copy(tmp_path / "nerf/001.png", tmp_path / capture.held_out[1])
    assert score(one, capture.path, allow_missing=True).views == result.views[1:2]


def test_numbered_renders_of_all_views_go_by_name_whatever_colmaps_order(tmp_path, capture, score):
    write_folder(tmp_path, {f"{k:05d}": capture.render(name) for k, name in enumerate(capture.cameras)})
    assert min(view.scores["psnr"] for view in score(tmp_path, capture.path, split="all").views) > runs.GOOD_DB


def test_the_order_of_a_list_does_not_renumber_a_runs_renders(tmp_path, capture, score):
    run = runs.write_inria_run(tmp_path / "run", capture, rendered=[30000])
    (listing := tmp_path / "views.txt").write_text("\n".join(capture.held_out[::-1]))
    assert score(run, split=str(listing), use="renders").views == score(run, capture.path).views


def test_a_signature_gives_back_its_views_or_asks_for_them(tmp_path, capture, score):
    everything = score(capture.splats, capture.path, split="all")
    assert score(capture.splats, capture.path, protocol=everything.signature).signature == everything.signature
    (listing := tmp_path / "views.txt").write_text("IMG_008\n")
    listed = score(capture.splats, capture.path, split=str(listing))
    with pytest.raises(InputError, match="Give that file with --split"):
        score(capture.splats, capture.path, protocol=listed.signature)
    assert score(capture.splats, capture.path, protocol=listed.signature, split=str(listing)).mean == listed.mean


@pytest.mark.parametrize("preset", ["standard", "inria-2023"])
@pytest.mark.parametrize("flag", [{}, {"resolution": 1}, {"background": "black"}])
def test_a_run_does_not_change_what_a_signature_leaves_at_its_preset(tmp_path, capture, score, preset, flag):
    run = runs.write_inria_run(tmp_path, capture, resolution=2, white_background=True)
    first = score(run, protocol=preset, **flag)
    again = score(run, protocol=first.signature)
    assert (again.signature, again.views) == (first.signature, first.views)


@pytest.mark.slow
def test_a_signature_keeps_the_undistortion_that_it_leaves_unsaid(tmp_path, score):
    bent = runs.write_capture(tmp_path / "bent", 9, lens="SIMPLE_RADIAL 64 48 76.8 32 24 0.1")
    scene = open_scene(bent.splats, bent.path, set="undistort=gsplat")
    renders = {view.name: noisy(scene.truth(view).image, 0, 1) for view in scene.views}
    first = score(renders, bent.path, set="undistort=crop")
    assert score(renders, bent.path, protocol=first.signature).signature == first.signature


def test_an_empty_protocol_file_is_not_taken_for_standard(tmp_path, capture, score):
    (tmp_path / "mine.toml").touch()
    with pytest.raises(InputError, match="names no preset"):
        score(capture.splats, capture.path, protocol=tmp_path / "mine.toml")


def test_an_alpha_channel_that_is_full_hides_no_background(score):
    colour, full = textured(0), np.full((48, 64, 1), 255, np.uint8)
    alpha = full * (np.arange(64) < 30)[:, None].astype(np.uint8)
    clear, on_black = np.dstack([colour, alpha]), noisy(colour, 0) * (alpha // 255)
    expected = runs.psnr(on_black, colour * (alpha // 255))
    assert score(np.dstack([on_black, full]), clear).mean["psnr"] == pytest.approx(expected)
    assert score(clear, np.dstack([on_black, full])).mean["psnr"] == pytest.approx(expected)
    after_a_close_up = score([noisy(colour, 1), on_black], [np.dstack([colour, full]), clear])
    assert after_a_close_up.views[1].scores["psnr"] == pytest.approx(expected)


def test_a_trainers_own_keys_and_background(capture, score):
    result = score({name: capture.render(name) for name in capture.held_out}, capture.path, background=np.ones(3))
    assert (names_of(result), result.protocol["render_background"]) == (capture.held_out, [1, 1, 1])


def test_a_folder_that_holds_only_a_model_points_to_it(tmp_path, capture, score):
    (tmp_path / "garden.ply").touch()
    with pytest.raises(InputError, match=r"To score the model in it, give .*garden\.ply"):
        score(tmp_path, capture.path)


def test_runs_of_two_sizes_are_not_ranked(tmp_path, capture):
    both = [runs.write_inria_run(tmp_path / str(factor), capture, resolution=factor) for factor in (1, 2)]
    with pytest.raises(InputError, match=r"different ground truth under standard \(see downscale"):
        audit(both, across="standard,brush")
    assert len(audit(both, across="standard,brush", resolution=2).scores) == 2


def test_a_result_saved_as_results_json_is_not_the_runs_record(white_run, score):
    assert codes(score(white_run, output=white_run / "results.json")) == codes(score(white_run))


def test_a_width_is_no_resolution(capture, score):
    with pytest.raises(InputError, match="size_cap=WIDTH"):
        score(capture.splats, capture.path, resolution=800)


@pytest.mark.parametrize(("preset", "behind"), [("splatfacto", (0.1490, 0.1647, 0.2157)), ("nerfacto", (0, 0, 0))])
def test_nerfstudio_puts_transparent_photos_on_its_render_background(tmp_path, capture, score, preset, behind):
    dataset = shutil.copytree(capture.path, tmp_path / "garden")
    rgba = np.dstack([capture.photo("IMG_000.png"), np.tile(np.arange(64, dtype=np.uint8) * 4, (48, 1))])
    write_png(dataset / "images/IMG_000.png", rgba)
    flat = (rgba[..., :3] / 255 - behind) * (rgba[..., 3:] / 255) + behind
    render = noisy(np.rint(255 * flat).astype(np.uint8), 0)
    result = score({"IMG_000": render}, dataset, protocol=preset, split="all", allow_missing=True)
    assert result.mean["psnr"] == pytest.approx(runs.psnr(render, 255 * flat), abs=1e-4)


@pytest.mark.slow
def test_a_match_names_what_had_to_change_for_its_preset_to_fit(tmp_path, score):
    bent = runs.write_capture(tmp_path / "bent", 9, lens="SIMPLE_RADIAL 64 48 76.8 32 24 0.1")
    write_folder(tmp_path / "renders", {name[:-4]: bent.render(name) for name in bent.held_out})
    target = score(tmp_path / "renders", bent.path).mean["psnr"]
    matches = audit(tmp_path / "renders", bent.path, match=f"psnr={target:.3f}", changes=0).matches
    assert "gsplat|undistort=none" in [match.protocol for match in matches]
    for match in matches:
        again = score(tmp_path / "renders", bent.path, protocol=match.protocol)
        assert again.mean["psnr"] == pytest.approx(match.mean["psnr"])


def test_allow_missing_is_not_offered_where_it_would_leave_nothing(tmp_path, capture, score):
    dataset = shutil.copytree(capture.path, tmp_path / "garden")
    shutil.rmtree(dataset / "images")
    with pytest.raises(InputError, match="are missing") as error:
        score(capture.splats, dataset, allow_missing=True)
    assert "--allow-missing" not in str(error.value)


def test_a_folder_of_models_as_the_ground_truth_names_its_last(tmp_path, capture, score):
    for iteration in 7000, 30000:
        (folder := tmp_path / "models" / "point_cloud" / f"iteration_{iteration}").mkdir(parents=True)
        (folder / "point_cloud.ply").touch()
    with pytest.raises(InputError, match=r"holds a model and no views.*iteration_30000"):
        score(capture.splats, tmp_path / "models")
