"""The stand-ins for Inria's scripts."""

import json
import math
import shutil
import textwrap

import numpy as np
import PIL.Image
import pytest

from splatscore import InputError, inria
from splatscore.formats.images import write_png
from splatscore.formats.runs.inria_scores import read_per_view
from tests.support import runs
from tests.support.runs import GOOD_DB


def pictures(folder):
    return [np.asarray(PIL.Image.open(path)) for path in sorted(folder.iterdir())]


def test_render_writes_inrias_folders_in_inrias_order(tmp_path, capture, cli):
    run = runs.write_inria_run(tmp_path, capture, iterations=(7000, 30000), source_path="/gone")
    assert "Give it with --source_path" in cli("inria", "render", "-m", run).err
    outcome = cli("inria", "render", "-m", run, "-s", capture.path, "--data_device", "cuda", "--quiet")
    assert (outcome.status, outcome.out, outcome.err) == (0, "", "")
    for split, names in ("test", capture.held_out), ("train", capture.trained):
        folder = run / split / "ours_30000"
        assert sorted(path.name for path in (folder / "gt").iterdir()) == [f"{k:05d}.png" for k in range(len(names))]
        for name, truth, render in zip(names, pictures(folder / "gt"), pictures(folder / "renders"), strict=True):
            assert np.array_equal(truth, capture.photo(name)) and runs.psnr(render, truth) > GOOD_DB


@pytest.mark.parametrize(("flag", "size"), [(2, (32, 24)), (40, (40, 30))])
def test_flags_outrank_cfg_args(tmp_path, capture, cli, flag, size):
    run = runs.write_inria_run(tmp_path, capture, iterations=(7000, 30000), resolution=4)
    assert cli("inria", "render", "--model", run, "-r", flag, "-w", "--iter", 7000, "--skip_train").status == 0
    expected = PIL.Image.fromarray(capture.photo("IMG_000.png")).resize(size)
    assert np.array_equal(pictures(run / "test/ours_7000/gt")[0], expected)
    assert pictures(run / "test/ours_7000/renders")[0][0, 0].tolist() == [255] * 3
    assert not (run / "train").exists()


def test_eval_is_refused_for_a_run_that_trained_on_everything(tmp_path, capture, cli):
    run = runs.write_inria_run(tmp_path, capture, eval=False)
    refused = cli("inria", "render", "-m", run, "--eval")
    assert (refused.status, "no held-out views" in refused.err, (run / "test").exists()) == (2, True, False)
    assert inria("render", model_path=run).rendered == {run / "train/ours_30000": 17}
    assert cli("inria", "metrics", "-m", run).status == 2


def test_leftovers_of_another_split_are_neither_scored_nor_deleted(tmp_path, capture):
    run = runs.write_inria_run(tmp_path, capture)
    write_png(left := run / "test/ours_30000/renders/00003.png", capture.photo("IMG_001.png"))
    with pytest.raises(InputError, match=r"00003\.png: this is none of the 3 views"):
        inria("render", model_path=run)
    assert left.exists()


def test_exposures_and_right_halves(tmp_path, capture, score):
    run = runs.write_inria_run(tmp_path, capture, train_test_exp=True)
    exposure = np.array([[0.5, 0.2, 0, 0.1], [0, 0.7, 0, 0], [0, 0, 0.4, 0.2]])
    (run / "exposure.json").write_text(json.dumps({name: exposure.tolist() for name in capture.cameras}))
    assert list(inria("render", model_path=run).rendered.values()) == [17, 3]
    expected = (capture.render("IMG_008.png") @ exposure[:, :3] + 255 * exposure[:, 3])[:, 32:]
    assert runs.psnr(pictures(run / "test/ours_30000/renders")[1], expected) > 40
    assert score(run, use="checkpoint").mean == pytest.approx(score(run).mean, abs=1e-3)
    with pytest.raises(InputError, match="trained on the left half"):
        score(run, use="checkpoint", set="crop_half=none")


@pytest.mark.slow
def test_metrics_writes_inrias_files_and_goes_on_after_a_failure(tmp_path, capture, cli, vgg_file):
    good, bad = (runs.write_inria_run(tmp_path / name, capture, rendered=[7000, 30000]) for name in ("good", "bad"))
    expected, before = read_per_view(good / "per_view.json"), (bad / "results.json").read_bytes()
    (bad / "test/ours_7000/renders/00001.png").unlink()
    shutil.copy(good / "test/ours_7000/gt/00002.png", good / "test/ours_7000/renders")
    outcome = cli("inria", "metrics", "-m", bad, good)
    assert (outcome.status, "no render for 1 of the 3" in outcome.err) == (2, True)
    assert (bad / "results.json").read_bytes() == before
    means, views = (
        json.loads((good / name).read_text(), parse_constant=pytest.fail) for name in ("results.json", "per_view.json")
    )
    assert list(means["ours_30000"]) == list(views["ours_30000"]) == ["SSIM", "PSNR", "LPIPS"]
    assert views["ours_7000"]["PSNR"]["00002.png"] == means["ours_7000"]["PSNR"] == math.inf
    assert views["ours_30000"]["PSNR"]["00001.png"] == pytest.approx(expected["ours_30000"]["00001"]["psnr"], abs=1e-4)
    assert f"Method: ours_30000\n  SSIM : {means['ours_30000']['SSIM']:>12.7f}\n  PSNR : " in outcome.out


@pytest.mark.slow
def test_metrics_matches_a_real_gpu_run(tmp_path, data, vgg_file):
    source = data / "runs/kitchen-corgs/kitchen_7"
    for side in "renders", "gt":
        (tmp_path / "test/ours_30000" / side).mkdir(parents=True)
        for path in (source / "test/ours_30000" / side).glob("DSCF0656*"):
            shutil.copyfile(path, tmp_path / "test/ours_30000" / side / path.name)
    ours = inria("metrics", model_paths=tmp_path).results[tmp_path]["ours_30000"]
    theirs = read_per_view(source / "per_view.json")["ours_30000"]["DSCF0656"]
    for metric, tolerance in ("PSNR", 1e-4), ("SSIM", 5e-5), ("LPIPS", 2e-5):
        assert ours[metric] == pytest.approx(theirs[metric.lower()], abs=tolerance)


@pytest.mark.slow
@pytest.mark.parametrize(("preset", "options"), [("inria-2023", {}), ("inria-2024", {"depths": ""})])
def test_render_matches_inrias_own_code(tmp_path, data, golden, score, preset, options):
    lego = data / "checkpoints/lego-gsplat"
    runs.write_cfg_args(tmp_path, lego, **options)
    (tmp_path / "point_cloud/iteration_1").mkdir(parents=True)
    shutil.copyfile(lego / "lego.ply", tmp_path / "point_cloud/iteration_1/point_cloud.ply")
    inria("render", model_path=tmp_path, skip_train=True)
    (tmp_path / "cfg_args").unlink()
    expected = json.loads((golden / "lego-scores.json").read_text())[preset]["views"]
    for view, theirs in zip(score(tmp_path, no_diagnosis=True).views, expected.values(), strict=True):
        assert view.scores["psnr"] == pytest.approx(theirs["psnr"], abs=1e-3)


@pytest.mark.slow
def test_full_eval_trains_with_the_users_script(tmp_path, capture, cli, monkeypatch, vgg_file):
    monkeypatch.chdir(tmp_path)
    runs.write_inria_run(tmp_path / "template", capture, iterations=(7000, 30000), depths="")
    for scene in "truck", "train":
        shutil.copytree(capture.path, tmp_path / "t{a}t" / scene)
    arguments = "inria", "full_eval", "-tat", "t{a}t", "--output_path", "my runs", "--aa"
    assert "There is no train.py" in cli(*arguments).err
    script = """
        import pathlib, shutil, sys
        model = sys.argv[sys.argv.index("-m") + 1]
        if model.endswith("train"):
            sys.exit(3)
        shutil.copytree("template", model)
        pathlib.Path(model, "flags").write_text(" ".join(sys.argv[3:5] + sys.argv[7:]))
    """
    (tmp_path / "train.py").write_text(textwrap.dedent(script))
    outcome, truck = cli(*arguments), tmp_path / "my runs/truck"
    assert (outcome.status, "ended with status 3" in outcome.err) == (2, True)
    assert (truck / "flags").read_text() == "-i images --quiet --eval --test_iterations -1 --antialiasing"
    assert json.loads((truck / "results.json").read_text()).keys() == {"ours_7000", "ours_30000"}
    assert (tmp_path / "my runs/timing.txt").read_text().startswith("tandt: ")
    shutil.copytree(truck, tmp_path / "my runs/train", dirs_exist_ok=True)
    assert len(cli(*arguments, "--skip_training", "--skip_metrics", "--json").json["rendered"]) == 4


def test_mistakes_in_python_are_named():
    with pytest.raises(InputError, match="Did you mean render"):
        inria("render.py")
    with pytest.raises(InputError, match="Did you mean model_paths"):
        inria("metrics", model_path="x")
    with pytest.raises(InputError, match="Give model_path"):
        inria("render")
