"""The cameras, the split and the renderer come from the trainer, whatever else lies in the folder."""

import json
import shutil

import numpy as np
import pytest

from splatscore import InputError
from splatscore.formats.images import write_png
from splatscore.formats.splats.inria_ply import write_inria_ply
from splatscore.formats.splats.motion import moved
from tests.support import runs
from tests.support.runs import GOOD_DB, TO_NERFSTUDIO, codes, names_of
from tests.support.scenes import noisy, textured, write_blender_scene, write_folder


def shuffled_transforms(capture, root):
    """Write a transforms.json that is not sorted, and give its order."""
    document = json.loads((file := runs.write_transforms(capture, root) / "transforms.json").read_text())
    frames = [document["frames"][5 * index % 17] for index in range(3, 20)]
    file.write_text(json.dumps(document | {"frames": frames}))
    return [frame["file_path"].removeprefix("images/") for frame in frames]


@pytest.fixture
def processed(tmp_path, capture):
    """A folder with both camera files, as ns-process-data leaves it."""
    shuffled_transforms(capture, tmp_path / "garden")
    shutil.copytree(capture.path / "sparse", tmp_path / "garden/colmap/sparse")
    return tmp_path / "garden"


def assert_scores_well(result, names):
    assert (names_of(result), result.held_out) == (sorted(names), True)
    assert min(view.scores["psnr"] for view in result.views) > GOOD_DB


@pytest.mark.parametrize("given", [None, ".", "transforms.json"])
def test_nerfstudios_colmap_parser_counts_by_id(tmp_path, capture, score, processed, given):
    options = {"parser": "Colmap", "eval_mode": "interval", "eval_interval": 6}
    run = runs.write_nerfstudio_run(tmp_path / "run", capture, processed, **options)
    assert_scores_well(score(run, given and processed / given), list(capture.cameras)[::-6])


def test_nerfstudios_own_parser_reads_transforms_beside_a_colmap_model(tmp_path, capture, score, processed):
    shutil.move(processed / "colmap/sparse", processed)
    result = score(runs.write_nerfstudio_run(tmp_path / "run", capture, processed, eval_mode="interval"))
    assert_scores_well(result, capture.held_out)
    assert result.decisions["cameras"].value == "transforms.json"


def test_the_instant_ngp_parser_counts_in_file_order(tmp_path, capture, score):
    order = shuffled_transforms(capture, tmp_path / "data")
    run = runs.write_nerfstudio_run(
        tmp_path / "run", capture, tmp_path / "data", parser="InstantNGP", eval_mode="interval"
    )
    assert_scores_well(score(run), order[::8])


def test_brush_prefers_any_colmap_model_and_else_counts_in_file_order(tmp_path, capture, score, processed):
    (processed / "args.txt").write_text("--eval-split-every 7")
    write_inria_ply(model := tmp_path / "garden_exports/export_100.ply", capture.splats)
    assert_scores_well(score(model.parent), list(capture.cameras)[::7])
    (processed / "args.txt").write_text("--eval-split-every 3 --subsample-frames 2 --max-frames 6")
    assert_scores_well(score(model.parent), ["IMG_000.png", "IMG_006.png"])
    shutil.rmtree(processed)
    order = shuffled_transforms(capture, tmp_path / "moved")
    (tmp_path / "moved/args.txt").write_text("--eval-split-every 7")
    write_inria_ply(model, moved(capture.splats, TO_NERFSTUDIO))
    assert_scores_well(score(model.parent, tmp_path / "moved"), order[::7])


def test_a_trainer_that_ignores_the_datasets_list_trained_on_its_views(tmp_path, capture, score):
    dataset = shutil.copytree(capture.path, tmp_path / "garden")
    rows = [f"{name}\t{k}\t{'test' if k in {3, 4} else 'train'}\tgarden" for k, name in enumerate(capture.cameras)]
    (dataset / "garden.tsv").write_text("\n".join(["filename\tid\tsplit\tdataset", *rows]))
    assert names_of(score(capture.splats, dataset)) == ["IMG_003.png", "IMG_004.png"]
    run = runs.write_gsplat_run(tmp_path / "run", capture, data_dir=str(dataset))
    assert_scores_well(score(run), capture.held_out)


@pytest.mark.parametrize("later", [4, 8])
def test_the_saved_images_outrank_the_split_of_a_later_training(tmp_path, capture, score, later):
    run = runs.write_gsplat_run(tmp_path, capture, test_every=5)
    config = (run / "cfg.yml").read_text()
    (run / "cfg.yml").write_text(config.replace("test_every: 5", f"test_every: {later}"))
    assert_scores_well(score(run), list(capture.cameras)[::5])


def test_the_number_of_recorded_views_checks_a_rebuilt_split(tmp_path, capture, score):
    run = runs.write_inria_run(tmp_path, capture, rendered=[30000], held_out=list(capture.cameras)[::5])
    (run / "cameras.json").unlink()
    shutil.rmtree(run / "test/ours_30000/gt")
    with pytest.raises(InputError, match=r"saved 4 test renders.* 3 test views"):
        score(run, use="checkpoint")


def test_numbered_renders_of_an_earlier_run_are_left_out(tmp_path, capture, score):
    run = runs.write_inria_run(tmp_path, capture, rendered=[30000])
    for side in "renders", "gt":
        write_png(run / f"test/ours_30000/{side}/00003.png", textured(len(side)))
    assert_scores_well(result := score(run), capture.held_out)
    assert codes(result) == {"stale-renders"}


@pytest.mark.parametrize(
    ("options", "file", "reason"),
    [
        ({"is_6dof": False}, "input.txt", "move with time"),
        ({}, "deform/iteration_30000/deform.pth", "move with time"),
        ({}, "point_cloud/iteration_30000/color_mlp.pt", "depend on a network"),
    ],
)
def test_a_fork_that_needs_a_network_is_scored_from_its_renders(tmp_path, capture, score, options, file, reason):
    run = runs.write_inria_run(tmp_path, capture, rendered=[30000], **options)
    (run / file).parent.mkdir(parents=True, exist_ok=True)
    (run / file).touch()
    assert score(run, protocol="inria-log").inputs["prediction"]["kind"] == "renders"
    with pytest.raises(InputError, match=reason):
        score(run, use="checkpoint")


def test_dngaussian_is_scored_on_its_eval_folder(tmp_path, capture, score):
    run = runs.write_inria_run(tmp_path, capture, rendered=[30000], n_sparse=3)
    shutil.copytree(run / "test", run / "eval")
    write_png(run / "test/ours_30000/renders/00000.png", textured(0))
    assert_scores_well(score(run), capture.held_out)


@pytest.mark.parametrize(
    ("options", "reason"), [({"normal_loss": False}, "2DGS"), ({"post_processing": "ppisp"}, "ppisp")]
)
def test_gsplats_json_configuration_is_read(tmp_path, capture, score, options, reason):
    run = runs.write_gsplat_run(tmp_path, capture, test_every=5)
    (run / "cfg.yml").unlink()
    config = {"data_dir": str(capture.path), "data_factor": 1, "test_every": 5, "grow_grad2d": 2e-4}
    (run / "cfg.json").write_text(json.dumps(config))
    assert_scores_well(result := score(run), list(capture.cameras)[::5])
    assert (result.inputs["prediction"]["kind"], result.inputs["prediction"]["trainer"]) == ("splats", "gsplat-1.4")
    (run / "cfg.json").write_text(json.dumps(config | options))
    assert score(run).inputs["prediction"]["kind"] == "renders"
    with pytest.raises(InputError, match=reason):
        score(run, use="checkpoint")


@pytest.mark.parametrize("colour", ["black", None])
def test_nerfstudios_alpha_colour_is_behind_the_ground_truth(tmp_path, capture, score, colour):
    model = write_blender_scene(tmp_path / "lego")
    run = runs.write_nerfstudio_run(tmp_path / "run", capture, model.parent, parser="Blender", alpha_color=colour)
    shutil.copy(model, run / "exports/splat.ply")
    (run / "dataparser_transforms.json").write_text(json.dumps({"transform": np.eye(4)[:3].tolist(), "scale": 1}))
    for protocol in "standard", "splatfacto":
        result = score(run, protocol=protocol)
        assert (result.protocol["truth_background"], result.mean["psnr"] > GOOD_DB) == ([0, 0, 0], True)


def test_lichtfeld_counts_in_file_order_and_saves_its_images_in_a_random_one(tmp_path, capture, score):
    run, test = (
        runs.write_lichtfeld_run(tmp_path, capture.splats, capture.path, enable_eval=True),
        [*capture.cameras][::-6],
    )
    for index, name in enumerate([test[1], test[2], test[0]]):
        parts = capture.photo(name), np.full((48, 4, 3), 255, np.uint8), capture.render(name)
        write_png(run / f"eval_step_7000/{index}.png", np.hstack(parts))
    for result in score(run), score(run / "splat_7000.ply"), score(run / "eval_step_7000", capture.path):
        assert_scores_well(result, test)
    runs.write_lichtfeld_run(run, capture.splats, capture.path, enable_eval=False)
    with pytest.raises(InputError, match="without --eval"):
        score(run)


def test_lichtfeld_turns_the_world_of_a_transforms_file(tmp_path, capture, score):
    order = shuffled_transforms(capture, tmp_path / "data")
    splats = moved(capture.splats, np.diag([-1.0, 1, -1, 1]) @ TO_NERFSTUDIO)
    assert_scores_well(
        score(runs.write_lichtfeld_run(tmp_path / "run", splats, tmp_path / "data", enable_eval=True)), order[::6]
    )


def test_multinerf(tmp_path, capture, score):
    test, saved = list(capture.cameras)[::4], tmp_path / "test_preds"
    for index, name in enumerate(test):
        write_folder(saved, {f"color_{index:03d}": capture.render(name), f"color_cc_{index:03d}": textured(index)})
    values = [runs.psnr(capture.render(name), capture.photo(name)) for name in test]
    (saved / "metric_psnr_250000.txt").write_text(" ".join(map(str, values)))
    options = f"Config.data_dir = \\\n    '{capture.path}'\nConfig.factor = 0\nConfig.llffhold = 4\n"
    (tmp_path / "config.gin").write_text(options)
    loose = shutil.copytree(saved, tmp_path / "elsewhere/images")
    for result in score(tmp_path), score(saved, capture.path):
        assert_scores_well(result, test)
        assert "--protocol multinerf reproduces" in result.decisions["trainer"].text
    assert score(loose, capture.path, split="every-4").mean["psnr"] == pytest.approx(np.mean(values), abs=1e-4)
    for index in 1, 3:
        (saved / f"color_{index:03d}.png").unlink()
    with pytest.raises(InputError, match=r"one view in every 2\. Pass --allow-missing.*eval_render_interval = 1"):
        score(tmp_path)
    assert_scores_well(score(tmp_path, allow_missing=True), test[::2])
    later = shutil.copytree(loose, tmp_path / "render/test_preds_step_300000")
    assert_scores_well(score(saved, allow_missing=True), test[::2])
    shutil.rmtree(later)
    # render.py saves every view.
    shutil.copytree(loose, tmp_path / "render/test_preds_step_250000")
    assert score(tmp_path).mean["psnr"] == pytest.approx(np.mean(values), abs=1e-4)
    shutil.rmtree(saved)
    for path in tmp_path, tmp_path / "render/test_preds_step_250000":
        assert_scores_well(score(path), test)


def test_3dgrut(tmp_path, capture, score):
    test = list(capture.cameras)[::5]
    write_folder(tmp_path / "ours_30000/renders", {f"{k:05d}": capture.render(name) for k, name in enumerate(test)})
    mean = np.mean([runs.psnr(capture.render(name), capture.photo(name)) for name in test])
    (tmp_path / "metrics.json").write_text(json.dumps({"mean_psnr": mean, "mean_cc_psnr": mean}))
    (tmp_path / "parsed.yaml").write_text(f"path: {capture.path}\ndataset:\n  type: colmap\n  test_split_interval: 5\n")
    assert_scores_well(result := score(tmp_path), test)
    assert "--protocol 3dgrut reproduces" in result.decisions["trainer"].text
    write_inria_ply(tmp_path / "export_last.ply", capture.splats)
    with pytest.raises(InputError, match="ray tracer"):
        score(tmp_path / "export_last.ply")


def test_nerfbaselines_predictions_of_the_validation_split(tmp_path, score):
    run = runs.write_nerfbaselines_run(tmp_path / "run", {"a": (noisy(textured(0), 0), textured(0))})
    expected = score(run).mean
    for name, renamed in (
        ("predictions-30000.tar.gz", "predictions-30000-val.tar.gz"),
        ("results-30000.json", "results-30000-val.json"),
    ):
        (run / name).rename(run / renamed)
    assert (score(run).mean, "recorded" in score(run).details) == (expected, True)
