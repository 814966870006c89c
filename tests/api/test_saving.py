"""The one way of saving, and the files that it never replaces."""

import json
import shutil

import pytest

import splatscore
from splatscore import InputError
from tests.support.scenes import write_blender_scene


@pytest.fixture
def model(tmp_path, monkeypatch):
    monkeypatch.setattr("splatscore.formats.protection._record_file", lambda: tmp_path / "cache/outputs.txt")
    return shutil.move(write_blender_scene(tmp_path / "scene"), tmp_path / "model.ply")


def evaluate(model, truth="scene", **options):
    return splatscore.evaluate(model, model.parent / truth, metrics="psnr", **options)


@pytest.mark.parametrize(
    ("suffix", "start"), [("json", "{"), ("csv", "view,psnr"), ("md", "|"), ("tex", "\\begin"), ("html", "<!doctype")]
)
def test_the_suffix_chooses_the_format(model, tmp_path, suffix, start):
    result = evaluate(model, output=tmp_path / f"a.{suffix}")
    text = (tmp_path / f"a.{suffix}").read_text(encoding="utf-8")
    assert any(line.lower().startswith(start) for line in text.splitlines())
    assert (result.signature.rpartition("truth:")[2][:8] in text) and (suffix == "json") == text.startswith("{")


def test_an_unknown_suffix_is_refused_before_the_work(tmp_path):
    with pytest.raises(InputError, match="does not say which format"):
        splatscore.evaluate(tmp_path / "absent", output=tmp_path / "a.xlsx")


def test_a_command_that_writes_a_folder_refuses_the_name_of_a_file(model, tmp_path):
    with pytest.raises(InputError, match="writes a folder"):
        splatscore.render(model, tmp_path / "scene", output=tmp_path / "a.json")
    with pytest.raises(InputError, match="writes a folder"):
        splatscore.suite(tmp_path / "paper.toml", output=tmp_path / "a.tex")


@pytest.mark.parametrize("suffix", ["md", "tex"])
def test_a_document_separates_each_decision_from_its_label(model, tmp_path, suffix):
    evaluate(model, output=tmp_path / f"a.{suffix}")
    assert "Views: 4 test views" in (tmp_path / f"a.{suffix}").read_text(encoding="utf-8")


def test_what_cannot_be_saved_is_named(tmp_path):
    with pytest.raises(InputError, match=r"compute\(\)"):
        splatscore.save(splatscore.Evaluator(), tmp_path / "a.json")
    with pytest.raises(InputError, match="no HTML page"):
        splatscore.protocols(output=tmp_path / "a.html")


def test_an_answer_can_be_saved_later(model, tmp_path):
    result = evaluate(model)
    splatscore.save(result, tmp_path / "a.json")
    assert splatscore.load_result(tmp_path / "a.json").to_dict() == result.to_dict()


@pytest.mark.parametrize("truth", ["scene", "scene/transforms_test.json", "link/transforms_test.json"])
@pytest.mark.parametrize("target", ["scene/transforms_train.json", "link/parts.csv", "scene/README.md", "scene/a.md"])
def test_no_file_of_a_dataset_is_replaced_however_it_is_named(model, tmp_path, truth, target):
    (tmp_path / "link").symlink_to(tmp_path / "scene")
    (tmp_path / "scene/parts.csv").write_text("id,name\n1,wheel\n")
    (tmp_path / "scene/README.md").write_text("The scene.")
    (tmp_path / "scene/a.md").write_text("How the scene was captured.")
    before = (tmp_path / target).read_bytes()
    with pytest.raises(InputError, match="never overwritten"):
        evaluate(model, truth, output=tmp_path / target)
    assert (tmp_path / target).read_bytes() == before


def test_a_run_that_is_no_input_is_protected_too(model, tmp_path):
    (tmp_path / "run").mkdir()
    (tmp_path / "run/cfg_args").write_text("Namespace()")
    (tmp_path / "run/results.json").write_text('{"ours_30000": {}}')
    with pytest.raises(InputError, match="belongs to"):
        evaluate(model, output=tmp_path / "run/results.json")


@pytest.mark.parametrize("name", ["a.json", "a.csv", "a.tex"])
def test_a_rerun_replaces_its_own_output_in_a_dataset(model, tmp_path, name):
    results = [evaluate(model, name=f"run{number}", set=f"dilation=0.{number}") for number in (1, 2, 3)]
    for candidate in results[1:]:
        splatscore.compare(results[0], candidate, output=tmp_path / "scene" / name)
    assert "run3" in (tmp_path / "scene" / name).read_text(encoding="utf-8")


@pytest.mark.parametrize("marker", ["traj.txt", "groundtruth.txt", "train_test_lists.json", "ObsMask"])
def test_the_datasets_of_benchmarks_are_protected(model, tmp_path, marker):
    (tmp_path / "data").mkdir()
    for name in marker, "scores.csv":
        (tmp_path / "data" / name).write_text("1")
    with pytest.raises(InputError, match="belongs to"):
        splatscore.protocols(output=tmp_path / "data/scores.csv")


def test_a_new_file_does_not_hide_a_datasets_cameras(model, tmp_path):
    with pytest.raises(InputError, match="read as the dataset's cameras"):
        evaluate(model, output=tmp_path / "scene/transforms.json")


def test_an_unrelated_file_is_replaced(model, tmp_path):
    (tmp_path / "old.json").write_text("{}")
    result = evaluate(model, output=tmp_path / "old.json")
    assert json.loads((tmp_path / "old.json").read_text())["mean"] == result.mean
