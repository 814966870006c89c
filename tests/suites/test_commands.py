"""The user's own train and render commands."""

import json
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from splatscore import report, suite, table
from splatscore.formats.images import write_png
from splatscore.model.suite import Method, SceneSet
from splatscore.suites import progress
from tests.support.scenes import textured
from tests.support.suites import calls, did, suite_of, trained, wait_for

# Nearly every test here starts several processes.
pytestmark = pytest.mark.slow


def test_training_keeps_its_log_and_time_and_is_done_once(project, monkeypatch):
    stated = suite_of(project, {"mine": trained("{scene}", "{seed}", "{glow}", "{{x}}", factors={"glow": True})})
    cell = suite(stated).cells[1]
    assert calls(project) == [f"s{k}-0 s{k} 0 true {{x}}" for k in range(3)]
    assert cell.stages == {"train": "ran", "score": "ran"}
    assert "training s1-0" in cell.logs["train"].read_text()
    assert cell.costs["train_seconds"] > 0

    monkeypatch.setattr(progress, "__version__", "99.0")
    (project / "truth/s1/points3D.ply").write_text("a cache that some trainer left")
    again = suite(replace(stated, protocol="brush")).cells[1]
    assert (again.stages, again.costs) == ({"train": "reused", "score": "ran"}, cell.costs)
    assert len(calls(project)) == 3


def test_arguments_meet_no_shell(project):
    arguments = ["$(touch made)", "; touch made", "*", "a b"]
    suite(suite_of(project, {"mine": trained(*arguments)}), skip="render,score")
    assert calls(project)[0] == " ".join(["s0-0", *arguments])
    assert not (project / "made").exists()


def test_other_inputs_train_again_and_the_old_model_is_kept(project):
    stated = suite_of(project, {"mine": trained("--config=mine.yaml")})
    (project / "mine.yaml").write_text("steps: 1")
    suite(stated, skip="score")
    (project / "runs/s1-0/precious").write_text("of the first training")
    write_png(project / "truth/s1/v0.png", textured(77, 32, 40))
    assert did(suite(stated, skip="score"), "train") == ["mine/s1"]
    assert (project / "runs/s1-0.previous-1/precious").exists()
    assert not (project / "runs/s1-0/precious").exists()
    (project / "mine.yaml").write_text("steps: 2")
    assert len(did(suite(stated, skip="score"), "train")) == 3
    assert len(did(suite(suite_of(project, {"mine": trained("--other")}), skip="score"), "train")) == 3


def test_a_model_that_the_suite_did_not_train_is_left_alone(project):
    (project / "runs").mkdir()
    (project / "renders/worse/s0-0").rename(project / "runs/s0-0")
    (project / "runs/s1-0").mkdir()
    answer = suite(suite_of(project, {"mine": trained()}))
    assert calls(project) == ["s1-0", "s2-0"]
    assert (answer.cells[0].status, answer.cells[0].costs) == ("done", {})
    elsewhere = replace(trained(), prediction="renders/better/{scene}-{seed}")
    assert did(suite(suite_of(project, {"mine": elsewhere})), "train") == []


def test_a_failed_training_is_never_scored_and_is_tried_again(project):
    stated = suite_of(project, {"mine": trained()})
    (project / "fail-s1-0").touch()
    (failed,) = suite(stated).failed
    assert (failed.scene, failed.stages, failed.mean) == ("s1", {"train": "failed"}, {})
    assert "status 1" in failed.error
    assert "out of luck" in failed.logs["train"].read_text()
    assert "has not finished" in suite(stated, skip="train").failed[0].error
    (project / "fail-s1-0").unlink()
    again = suite(stated)
    assert (did(again, "train"), again.failed) == (["mine/s1"], [])
    assert (project / "runs/s1-0.previous-1/started").exists()


def test_a_command_that_leaves_nothing_has_failed(project):
    method = Method(prediction="runs/{scene}", train=[sys.executable, "-S", "-c", ""])
    assert "left nothing" in suite(suite_of(project, {"mine": method})).failed[0].error


def test_a_render_command_follows_its_model(project):
    command = [sys.executable, "-S", "train.py", "{model}", "{prediction}"]
    method = replace(trained(), model="runs/{scene}-{seed}", prediction="drawn/{scene}", render=command)
    stated = suite_of(project, {"nerf": method})
    assert suite(stated).cells[0].stages == {"train": "ran", "render": "ran", "score": "ran"}
    write_png(project / "runs/s2-0/v0.png", textured(5, 32, 40))
    again = suite(stated)
    assert (did(again, "train"), did(again, "render"), did(again, "score")) == ([], ["nerf/s2"], ["nerf/s2"])


def test_a_scene_of_two_datasets_is_trained_once(project):
    datasets = {"all": SceneSet(truth="truth/{scene}"), "some": SceneSet(truth="truth/{scene}", scenes=["s2"])}
    answer = suite(suite_of(project, {"mine": trained()}, datasets=datasets))
    assert len(calls(project)) == 3
    assert answer.cells[3].costs == answer.cells[2].costs


@pytest.mark.skipif(sys.platform == "win32", reason="a command inherits no lock there")
def test_a_kill_loses_only_the_cell_in_flight(project):
    command = trained().train
    file = project / "paper.toml"
    file.write_text(
        f'metrics = "psnr"\n[datasets.toy]\ntruth = "truth/{{scene}}"\n'
        f'[methods.mine]\nprediction = "runs/{{scene}}-{{seed}}"\ntrain = {command!r}\n'
    )
    hold = project / "hold-s1-0"
    hold.touch()
    start = [sys.executable, "-m", "splatscore", "suite", file, "--skip"]
    with subprocess.Popen([*start, "render"], stderr=subprocess.DEVNULL) as first:
        wait_for(project / "runs/s1-0/started")
        first.kill()
    # Its trainer lives on, and a second one must not write into the same folder meanwhile.
    with subprocess.Popen(
        [*start, "render,score"], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as second:
        assert any("Waiting for the command" in line for line in second.stderr)
        assert calls(project) == ["s0-0", "s1-0"]
        hold.unlink()
        assert second.wait() == 0
    assert calls(project) == ["s0-0", "s1-0", "s1-0", "s2-0"]
    assert did(suite(file), "score", "reused") == ["mine/s0"]


posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs a shell script")
ONE_SCENE = {"toy": SceneSet(truth="truth/s0")}


@posix_only
def test_editing_the_program_trains_again(project):
    script = project / "train.sh"
    script.write_text('#!/bin/sh\ncp -R renders/base/s0-0 "$1"\n')
    script.chmod(0o755)
    stated = suite_of(project, {"m": Method(prediction="runs/s0", train=["./train.sh", "{model}"])}, datasets=ONE_SCENE)
    before = suite(stated).cells[0].mean["psnr"]
    assert did(suite(stated), "train") == []
    script.write_text(script.read_text().replace("base", "better"))
    assert suite(stated).cells[0].mean["psnr"] > before + 3


@pytest.mark.parametrize(
    ("argument", "changed"),
    [
        ("lr=0.01.txt", "lr=0.01.txt"),
        ("--config=lr=0.01.txt", "lr=0.01.txt"),
        ("python helper.py --fast", "helper.py"),
        ("configs", "configs/inner/a.yaml"),
        ("--configs=configs", "configs/inner/added.yaml"),
        ("configs", "configs/new/added.yaml"),
        ("@lr=0.01.txt", "lr=0.01.txt"),
        ("true&&./helper.py", "helper.py"),
        ("files=[lr=0.01.txt,configs]", "configs/inner/a.yaml"),
        ("configs/inner/*.yaml", "configs/inner/a.yaml"),
        (".", "helper.py"),
        ("--unrelated", "truth/s0/added.png"),
    ],
)
def test_a_change_in_what_the_command_names_trains_again(project, argument, changed):
    (project / "configs/inner").mkdir(parents=True)
    for name in "lr=0.01.txt", "helper.py", "configs/inner/a.yaml":
        (project / name).write_text("first")
    stated = suite_of(project, {"mine": trained(argument)}, datasets=ONE_SCENE)
    suite(stated, skip="render,score")
    assert did(suite(stated, skip="render,score"), "train") == []
    (project / changed).parent.mkdir(exist_ok=True)
    (project / changed).write_text("second")
    assert did(suite(stated, skip="render,score"), "train") == ["mine/s0"]


def test_removing_a_photo_trains_again_but_a_cache_of_photos_does_not(project):
    stated = suite_of(project, {"mine": trained()}, datasets=ONE_SCENE)
    write_png(project / "truth/s0/images_2_png/v0.png", textured(1, 8, 8))
    suite(stated, skip="render,score")
    (project / "truth/s0/images_2_png").rename(project / "truth/s0/images_4_png")
    assert did(suite(stated, skip="render,score"), "train") == []
    (project / "truth/s0/v2.png").unlink()
    assert did(suite(stated, skip="render,score"), "train") == ["mine/s0"]


@pytest.mark.parametrize("truth", ["truth/s0", "data/s0/test"])
def test_training_photos_outside_the_ground_truth_are_watched(project, truth):
    for split in "train", "test":
        shutil.copytree(project / "truth/s0", project / "data/s0" / split)
    script = project / "train.py"
    script.write_text(script.read_text() + 'pathlib.Path("data/s0/points3D.ply").write_text(str(time.time()))\n')
    stated = suite_of(project, {"mine": trained("data/s0")}, datasets={"toy": SceneSet(truth=truth, scenes=["s0"])})
    suite(stated, skip="render,score")
    assert did(suite(stated, skip="render,score"), "train") == []
    (project / "data/s0/train/v1.png").unlink()
    assert did(suite(stated, skip="render,score"), "train") == ["mine/s0"]


def test_a_new_folder_of_training_photos_trains_again(project):
    write_png(project / "photos/images/v0.png", textured(1, 8, 8))
    stated = suite_of(project, {"mine": trained("photos")}, datasets=ONE_SCENE)
    suite(stated, skip="render,score")
    write_png(project / "photos/images/camera2/v0.png", textured(2, 8, 8))
    assert did(suite(stated, skip="render,score"), "train") == ["mine/s0"]


def test_what_other_cells_write_is_no_reason_to_train_again(project):
    script = project / "train.py"
    script.write_text(script.read_text() + 'pathlib.Path("notes", name).write_text(str(time.time()))\n')
    (project / "notes").mkdir()
    (project / "runs").mkdir()
    stated = suite_of(project, {"mine": trained("--notes", "notes", "--out", "runs", "--all", "calls.txt", "truth")})
    suite(stated, skip="render,score")
    write_png(project / "truth/s0/v0.png", textured(7, 32, 40))
    assert did(suite(stated, skip="render,score"), "train") == ["mine/s0"]
    assert did(suite(stated, skip="render,score"), "train") == []


@pytest.mark.parametrize("prediction", ["drawn/{scene}", "runs/{scene}/test", "runs/{scene}"])
def test_old_and_new_renders_are_never_scored_together(project, prediction):
    def stated(source):
        train = [sys.executable, "-S", "train.py", "empty", "{model}"]
        render = [sys.executable, "-S", "train.py", source, "{prediction}"]
        method = Method(model="runs/{scene}", prediction=prediction, train=train, render=render)
        return suite_of(project, {"nerf": method}, datasets=ONE_SCENE)

    (project / "empty").mkdir()
    write_png(project / "partial/v0.png", textured(0, 32, 40))
    assert not suite(stated("renders/base/s0-0")).failed
    (failed,) = suite(stated("partial")).failed
    assert (failed.stages["train"], failed.mean) == ("reused", {})
    assert "2 of the 3" in failed.error
    assert len(list(project.glob("*/*.previous-1/v1.png"))) == 1


def test_a_failed_render_command_does_not_cost_the_model(project):
    render = [sys.executable, "-S", "-c", "import os, sys; sys.exit(os.path.exists('fail'))"]
    stated = suite_of(project, {"mine": replace(trained(), render=render)}, datasets=ONE_SCENE)
    (project / "fail").touch()
    assert suite(stated).cells[0].stages == {"train": "ran", "render": "failed"}
    (project / "fail").unlink()
    assert suite(stated).cells[0].stages == {"train": "reused", "render": "ran", "score": "ran"}


def test_an_unfinished_model_is_known_outside_the_output_folder(project):
    script = project / "train.py"
    script.write_text(script.read_text() + 'sys.exit(137 if os.path.exists("killed") else 0)\n')
    (project / "killed").touch()
    stated = suite_of(project, {"mine": trained()}, datasets=ONE_SCENE)
    assert "status 137" in suite(stated).failed[0].error
    assert (project / "runs/s0-0/v2.png").exists()
    without_command = replace(stated, methods={"mine": Method(prediction="runs/{scene}-0")}, name="copy")
    (project / "link").symlink_to("runs/s0-0")
    through_link = replace(without_command, methods={"mine": Method(prediction="link")})
    for answer in suite(stated, output=project / "other", skip="train"), suite(without_command), suite(through_link):
        assert "has not finished" in answer.failed[0].error
    with pytest.raises(ValueError, match="has not finished"):
        table(project / "runs", truth=project / "truth", metrics="psnr", cache=project / "cache")
    (project / "killed").unlink()
    assert suite(stated, output=project / "other").cells[0].stages == {"train": "ran", "score": "ran"}
    again = suite(stated).cells[0]
    assert (again.stages["train"], again.trained_by_suite) == ("reused", True)


def test_every_output_names_the_models_that_the_suite_did_not_train(project, page):
    (project / "runs").mkdir()
    (project / "renders/worse/s0-0").rename(project / "runs/s0-0")
    answer = suite(suite_of(project, {"mine": trained()}))
    assert [cell.trained_by_suite for cell in answer.cells] == [False, True, True]
    for kind in "json", "markdown", "latex", "report":
        assert "did not train these models" in answer.files[kind].read_text()
        assert "runs/s0-0" in answer.files[kind].read_text()
    assert [line.rpartition(",")[2] for line in answer.files["csv"].read_text().split()[:3]] == [
        "trained_by_suite",
        "False",
        "True",
    ]


@pytest.fixture
def stored(tmp_path):
    """A project that version 0.1.0 trained, rendered and scored."""
    folder = shutil.copytree(Path(__file__).with_name("stored-0.1.0"), tmp_path / "paper")
    (folder / "train.sh").chmod(0o755)
    return folder


@posix_only
def test_a_folder_of_the_first_release_keeps_its_models_and_scores(stored):
    before = json.loads((stored / "paper-results/suite.json").read_text())["cells"]
    cells = suite(stored / "paper.toml").cells
    assert [(cell.stages["train"], cell.stages["render"]) for cell in cells] == [("reused", "reused")] * 2
    assert [(cell.mean, cell.costs) for cell in cells] == [(cell["mean"], cell["costs"]) for cell in before]
    assert not (stored / "calls.txt").exists()
    (stored / "train.sh").write_text((stored / "train.sh").read_text() + "# edited\n")
    assert did(suite(stored / "paper.toml"), "train") == ["mine/a", "mine/b"]
    assert (stored / "runs/a.previous-1/v0.png").exists()


@posix_only
def test_a_photo_removed_before_the_upgrade_is_noticed(stored):
    (stored / "truth/b/v1.png").unlink()
    assert did(suite(stored / "paper.toml", skip="render,score"), "train") == ["mine/b"]


def test_a_suite_json_of_the_first_release_makes_a_report(stored):
    report(stored / "paper-results/suite.json", output=stored / "page.html")
    assert "33.94" in (stored / "page.html").read_text()
