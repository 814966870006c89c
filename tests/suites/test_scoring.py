"""Cells are scored as `eval` scores them, with the ground truth shared, and only once."""

import json
import os
import shutil
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from filelock import FileLock

from splatscore import evaluate, load_result, render, suite
from splatscore.formats import images
from splatscore.formats.images import write_png
from splatscore.model.suite import Method, SceneSet
from splatscore.suites import contents, progress, steps
from tests.support.scenes import textured, write_blender_scene, write_folder
from tests.support.suites import did, saved, suite_of


@pytest.fixture
def checkpoints(tmp_path):
    write_blender_scene(tmp_path / "data/toy")
    methods = {
        "plain": Method(prediction="data/{scene}/model.ply"),
        "blurred": Method(prediction="data/{scene}/model.ply", set={"dilation": 2}),
    }
    return suite_of(tmp_path, methods, datasets={"own": SceneSet(truth="data/{scene}")})


@pytest.fixture
def groups(monkeypatch):
    """The size of each group that is scored against one decoded truth."""
    sizes, score = [], steps.score_scenes
    monkeypatch.setattr(steps, "score_scenes", lambda scenes, *rest: sizes.append(len(scenes)) or score(scenes, *rest))
    return sizes


def test_each_cell_is_what_eval_gives(project, groups):
    answer = suite(suite_of(project, protocol="inria-2024", set={"crop_border": 2}, regions=["edges"]))
    assert groups == [3, 3, 3]
    for cell in answer.cells:
        renders, truth = project / f"renders/{cell.method}/{cell.scene}-0", project / "truth" / cell.scene
        alone = evaluate(
            renders, truth, protocol="inria-2024", set="crop_border=2", metrics="psnr,ssim", regions="edges"
        )
        assert (cell.status, cell.mean, cell.signature) == ("done", alone.mean, alone.signature)
        assert load_result(cell.result).views == alone.views
        assert load_result(cell.result).findings == alone.findings
        assert "edges/psnr" in cell.mean


def test_more_methods_do_not_decode_the_truth_more_for_scoring(project, monkeypatch):
    decoded, decode = Counter(), images.decode
    monkeypatch.setattr(images, "decode", lambda data, source: decoded.update([source]) or decode(data, source))
    suite(suite_of(project))
    # Opening a cell looks at its first view, to tell the background.
    assert [decoded[project / f"truth/s0/v{view}.png"] for view in (1, 2)] == [1, 1]


@pytest.mark.slow
def test_shared_lpips_features_give_the_separate_scores(project, vgg_file):
    answer = suite(suite_of(project, metrics=["lpips"], datasets={"toy": SceneSet(truth="truth/s1")}))
    for cell in answer.cells:
        alone = evaluate(project / f"renders/{cell.method}/s1-0", project / "truth/s1", metrics="lpips")
        assert cell.mean["lpips"] == pytest.approx(alone.mean["lpips"], abs=1e-7)


@pytest.mark.slow
def test_a_rerun_does_only_what_changed(project, monkeypatch):
    stated = suite_of(project)
    first = suite(stated)
    os.utime(project / "renders/base/s0-0/v0.png", (1, 1))
    again = suite(stated)
    assert did(again, "score") == []
    assert again.to_dict()["datasets"] == first.to_dict()["datasets"]

    write_png(project / "renders/worse/s1-0/v2.png", textured(99, 32, 40))
    assert did(suite(stated), "score") == ["worse/s1"]
    write_png(project / "truth/s2/v0.png", textured(98, 32, 40))
    assert did(suite(stated), "score") == ["base/s2", "better/s2", "worse/s2"]
    first.cells[0].result.write_text("{")
    first.cells[1].result.with_name("score.record.json").write_text("[")
    assert did(suite(stated), "score") == ["base/s0", "better/s0"]
    for change in {"protocol": "inria-2023"}, {"set": {"ssim_border": "zero"}}, {"metrics": "psnr"}:
        stated = replace(stated, **change)
        assert len(did(suite(stated), "score")) == 9
    monkeypatch.setattr(progress, "__version__", "99.0")
    assert len(did(suite(stated), "score")) == 9


def test_a_moved_project_keeps_its_work(project):
    suite(suite_of(project))
    moved = project.rename(project.with_name("moved"))
    assert len(did(suite(suite_of(moved)), "score", "reused")) == 9


def test_files_that_the_suite_names_are_watched(project):
    mask = np.zeros((32, 40, 3), np.uint8)
    mask[4:24, 4:30] = 255
    write_folder(project / "masks/s0", {f"part_v{view}": mask for view in range(3)})
    (project / "mine.toml").write_text('quantiser = "floor"')
    datasets = {"toy": SceneSet(truth="truth/s0", masks={"part": "masks/{scene}/part_{name}.png"})}
    stated = suite_of(project, {"base": saved()}, datasets=datasets, protocol="mine.toml")
    before = suite(stated).cells[0].mean["part/psnr"]
    write_png(project / "masks/s0/part_v1.png", mask[::-1].copy())
    assert suite(stated).cells[0].mean["part/psnr"] != before
    (project / "mine.toml").write_text("crop_border = 1")
    assert "crop_border=1" in suite(stated).cells[0].signature


def test_photos_outside_the_dataset_are_watched(checkpoints, tmp_path):
    file = tmp_path / "data/toy/transforms_test.json"
    file.write_text(file.read_text().replace("./test/", "../../elsewhere/"))
    shutil.move(tmp_path / "data/toy/test", tmp_path / "elsewhere")
    before = suite(checkpoints).cells[0].mean["psnr"]
    shutil.copy(tmp_path / "elsewhere/r_0.png", tmp_path / "elsewhere/r_2.png")
    assert suite(checkpoints).cells[0].mean["psnr"] < before - 1


def test_a_file_is_read_again_only_when_it_is_touched(tmp_path, monkeypatch):
    monkeypatch.setattr(contents, "_COARSEST_CLOCK_NS", -1)
    read, hash_file = [], contents.hash_file
    monkeypatch.setattr(contents, "hash_file", lambda path: read.append(path.name) or hash_file(path))
    folder = tmp_path / "scene"
    folder.mkdir()
    for name in "ab":
        (folder / name).write_text("one")

    def digest():
        return contents.Contents(tmp_path / "out").digest(folder)

    first, times = digest(), (folder / "b").stat()
    assert (digest(), sorted(read)) == (first, ["a", "b"])
    # As a copy that keeps times does: the same size and the same time of modification.
    (folder / "new").write_text("two")
    os.utime(folder / "new", ns=(times.st_atime_ns, times.st_mtime_ns))
    (folder / "new").replace(folder / "b")
    assert digest() != first
    assert read[2:] == ["b"]


def test_one_bad_cell_fails_alone(project):
    stated = suite_of(project)
    file = project / "renders/better/s1-0/v1.png"
    whole = file.read_bytes()
    file.write_bytes(whole[:200])
    shutil.rmtree(project / "renders/worse/s2-0")
    answer = suite(stated)
    assert did(answer, "score", "failed") == ["better/s1", "worse/s2"]
    assert [str(file) in answer.failed[0].error, "no such file" in answer.failed[1].error] == [True, True]
    assert len(did(answer, "score")) == 7
    file.write_bytes(whole)
    assert did(suite(stated), "score") == ["better/s1"]


def test_a_star_must_match_one_thing(project):
    answer = suite(
        suite_of(
            project,
            {"one": Method(prediction="renders/w*/{scene}-0"), "two": Method(prediction="renders/b*/{scene}-0")},
        )
    )
    assert did(answer, "score") == ["one/s0", "one/s1", "one/s2"]
    assert "Narrow the pattern" in answer.failed[0].error


@pytest.mark.parametrize("skip", [(), "score"])
def test_renders_are_those_of_the_render_command(checkpoints, tmp_path, skip):
    suite(checkpoints, skip=skip)
    expected = render(tmp_path / "data/toy/model.ply", tmp_path / "data/toy", output=tmp_path / "expected").files
    folder = tmp_path / "suite-results/cells/own/toy/plain/seed-0/renders"
    assert {file.name: file.read_bytes() for file in folder.iterdir()} == {
        file.name: file.read_bytes() for file in expected
    }
    (folder / "r_1.png").unlink()
    again = suite(checkpoints, skip=skip)
    assert (did(again, "render"), did(again, "score")) == (["plain/toy"], [])


def test_models_drawn_by_their_own_rules_share_a_truth(checkpoints, tmp_path, groups):
    plain, blurred = suite(replace(checkpoints, profile=True), skip="render").cells
    assert groups == [2]
    assert not list(tmp_path.glob("suite-results/**/*.png"))
    alone = evaluate(tmp_path / "data/toy/model.ply", tmp_path / "data/toy", set="dilation=2", metrics="psnr,ssim")
    assert blurred.mean == alone.mean != plain.mean
    assert load_result(blurred.result).findings == alone.findings
    timed = json.loads(plain.result.with_name("profile.json").read_text())
    assert plain.costs == {
        "fps": timed["fps"],
        "splats": 200,
        "bytes": (tmp_path / "data/toy/model.ply").stat().st_size,
    }


def test_large_models_are_not_all_open_at_once(checkpoints, groups, monkeypatch):
    monkeypatch.setattr(steps, "_SPLATS_AT_ONCE", 100)
    assert len(did(suite(checkpoints), "score")) == 2
    assert groups == [1, 1]


def test_a_cell_that_fails_beside_a_current_score_gives_no_mean(checkpoints, monkeypatch):
    suite(checkpoints, skip="render")

    def full_disk(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr(steps, "write_png", full_disk)
    answer = suite(checkpoints)
    assert len(answer.failed) == 2
    assert [method.mean for method in answer.datasets[0].methods] == [{}, {}]


@pytest.mark.parametrize("method", ["plain", "another"])
def test_the_renders_that_a_suite_saved_can_be_its_prediction(checkpoints, tmp_path, method):
    first = suite(checkpoints).cells[0]
    folder = first.result.with_name("renders")
    saved_files = sorted(folder.iterdir())
    methods = {"plain": Method(prediction="data/{scene}/test"), method: Method(prediction=str(folder))}
    answer = suite(replace(checkpoints, methods=methods))
    assert sorted(folder.iterdir()) == saved_files
    assert answer.cells[-1].mean["psnr"] == pytest.approx(first.mean["psnr"])


def test_a_cell_waits_for_the_renders_of_another(checkpoints, tmp_path):
    renders = Method(prediction="suite-results/cells/own/{scene}/plain/seed-0/renders")
    saved_first, plain = suite(
        replace(checkpoints, methods={"saved": renders, "plain": checkpoints.methods["plain"]})
    ).cells
    assert saved_first.mean["psnr"] == pytest.approx(plain.mean["psnr"])


def test_a_second_run_in_the_same_folder_waits(project, caplog):
    output = project / "suite-results"
    output.mkdir()
    with ThreadPoolExecutor(1) as pool:
        with FileLock(output / ".lock"):
            running = pool.submit(suite, suite_of(project))
            while "Waiting for the other run" not in caplog.text and not running.done():
                time.sleep(0.01)
            assert not (output / "cells").exists()
        assert len(did(running.result(), "score")) == 9


def test_each_scene_may_have_its_own_path(project):
    (project / "renders/base/s1-0").rename(project / "7dc68038")
    (project / "truth/s2").rename(project / "elsewhere")
    method = Method(prediction={"s1": "7dc68038", "*": "renders/base/{scene}-0"})
    datasets = {"toy": SceneSet(truth={"s0": "truth/s0", "s1": "truth/s1", "s2": "elsewhere"})}
    _, moved, other = suite(suite_of(project, {"base": method}, datasets=datasets)).cells
    assert moved.mean == evaluate(project / "7dc68038", project / "truth/s1", metrics="psnr,ssim").mean
    assert other.status == "done"
