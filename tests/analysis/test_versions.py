"""Scores of an older version are never compared silently with new ones."""

import json
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import pytest

from splatscore import InputError, breakdown, compare, evaluate, pareto, save
from splatscore.model.finding import Finding
from tests.support.results import codes, result_of

RENDERS = {"prediction": {"kind": "renders"}}
NEW = result_of("new", psnr=[30, 31, 33], inputs=RENDERS)


def as_released(result):
    return replace(result, name="old", inputs=RENDERS, signature=result.signature.rpartition("|")[0] + "|v0.1.0")


@pytest.mark.parametrize("old_suffix", [".json", ".csv"])
def test_the_sentence_and_a_warning_name_the_versions(tmp_path, old_suffix):
    old, new = tmp_path / f"old{old_suffix}", tmp_path / "new.json"
    save(as_released(result_of(psnr=[20, 21, 23])), old)
    save(NEW, new)
    answer = compare(old, new)
    assert "different versions of splatscore" in answer.summary
    (warning,) = (finding for finding in answer.findings if finding.severity == "warning")
    assert warning.message.startswith(f"splatscore 0.1 scored {old}")


@pytest.mark.parametrize("command", [compare, pareto, breakdown])
def test_there_is_no_warning_if_the_new_version_reproduces_the_scores(command):
    assert "mixed-versions" in codes(command(as_released(result_of(psnr=[20, 21, 23])), NEW))
    assert "mixed-versions" not in codes(command(as_released(NEW), NEW))


def test_a_result_that_shows_a_fix_is_refused():
    with pytest.raises(InputError, match=r"score old again.*different versions"):
        compare(
            as_released(result_of(psnr=[20, 21, 23])), replace(NEW, findings=[Finding("plain-opacity", "info", "")])
        )


@pytest.mark.parametrize(
    ("details", "is_warned"), [({}, False), ({"back_projection": {"protocol": {"principal_point": True}}}, True)]
)
def test_an_old_surface_is_doubtful_only_if_it_came_from_rendered_depth(details, is_warned):
    old = json.loads((Path(__file__).parents[1] / "stored/0.1.0/geometry.json").read_text()) | {"details": details}
    signature = old["signature"].replace("v0.1.0", NEW.signature.rpartition("|")[2])
    new = old | {"name": "new", "signature": signature, "mean": old["mean"] | {"chamfer": 0.5}}
    assert ("mixed-versions" in codes(compare(old, new))) == is_warned


def csv_of(folder, result):
    save(result, path := folder / f"{result.name}-{result['psnr']}.csv")
    return path


@pytest.mark.slow
@pytest.mark.parametrize("suffix", [".json", ".csv"])
def test_a_gate_refuses_the_csv_of_a_model_that_0_1_put_in_the_wrong_frame(data, cli, tmp_path, suffix):
    folder = data / "trainer-runs/gsplat-1.4-can"
    new = evaluate(folder / "run", folder / "dataset", use="checkpoint", metrics="psnr", no_diagnosis=True)
    save(new, tmp_path / f"new{suffix}")
    # 0.1.0 gave this checkpoint 16.37 dB.
    old = as_released(replace(new, views=[replace(view, scores={"psnr": 16.37}) for view in new.views]))
    refused = cli("compare", csv_of(tmp_path, old), tmp_path / f"new{suffix}", "--fail-if", "worse")
    assert refused.status == 2
    assert "0.2 changed" in refused.err
    assert cli("compare", csv_of(tmp_path, as_released(new)), tmp_path / f"new{suffix}").status == 0


@pytest.mark.parametrize("axes", [{"antialiasing": "on"}, {"dilation": 0.05}])
def test_an_old_csv_is_refused_if_the_new_model_is_rendered_by_other_rules(tmp_path, axes):
    old = csv_of(tmp_path, as_released(result_of(psnr=[20, 21, 23])))
    with pytest.raises(InputError, match="rendering rules"):
        compare(old, result_of("new", psnr=[30, 31, 33], axes=axes, inputs={"prediction": {"kind": "splats"}}))


@pytest.mark.parametrize(
    ("split", "names", "is_refused"),
    [
        ("test", ["a", "b", "c"], True),
        ("all", ["a", "b", "c"], False),
        ("all", ["00000", "00001", "00002"], False),
        ("all", ["00001", "00002", "00003"], True),
        ("all", ["r_0", "r_2", "r_10"], True),
    ],
)
def test_two_csv_files_of_different_versions_compare_only_if_no_fix_can_apply(tmp_path, split, names, is_refused):
    def result(psnr):
        plain = result_of("new", psnr=[psnr, psnr + 1, psnr + 3], split=split)
        return replace(plain, views=[replace(view, name=name) for view, name in zip(plain.views, names, strict=True)])

    old, other_old, new = (csv_of(tmp_path, each) for each in (*map(as_released, map(result, (20, 25))), result(30)))
    with pytest.raises(InputError, match="new result in JSON") if is_refused else nullcontext():
        compare(old, new)
    assert compare(old, other_old).comparisons[0].mean == 5
