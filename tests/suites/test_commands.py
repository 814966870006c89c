"""The user's own train and render commands."""

import subprocess
import sys
from dataclasses import replace

import pytest

from splatscore import suite
from splatscore.formats.images import write_png
from splatscore.model.suite import Method, SceneSet
from splatscore.suites import finishing
from tests.support.scenes import textured
from tests.support.suites import calls, did, suite_of, trained, wait_for


def test_training_keeps_its_log_and_time_and_is_done_once(project, monkeypatch):
    stated = suite_of(project, {"mine": trained("{scene}", "{seed}", "{glow}", "{{x}}", factors={"glow": True})})
    cell = suite(stated).cells[1]
    assert calls(project) == [f"s{k}-0 s{k} 0 true {{x}}" for k in range(3)]
    assert cell.stages == {"train": "ran", "score": "ran"}
    assert "training s1-0" in cell.logs["train"].read_text()
    assert cell.costs["train_seconds"] > 0

    monkeypatch.setattr(finishing, "__version__", "99.0")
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
