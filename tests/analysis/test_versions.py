"""Scores of an older version are never compared silently with new ones."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from splatscore import InputError, breakdown, compare, pareto, save
from splatscore.model.finding import Finding
from tests.support.results import codes, result_of

NEW = result_of("new", psnr=[30, 31, 33])


def as_released(result):
    return replace(result, name="old", signature=result.signature.rpartition("|")[0] + "|v0.1.0")


@pytest.mark.parametrize("old_suffix", [".json", ".csv"])
@pytest.mark.parametrize("new_suffix", [".json", ".csv"])
def test_the_sentence_and_a_warning_name_the_versions(tmp_path, old_suffix, new_suffix):
    old, new = tmp_path / f"old{old_suffix}", tmp_path / f"new{new_suffix}"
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
        compare(as_released(NEW), replace(NEW, findings=[Finding("plain-opacity", "info", "")]))


@pytest.mark.parametrize(
    ("details", "is_warned"), [({}, False), ({"back_projection": {"protocol": {"principal_point": True}}}, True)]
)
def test_an_old_surface_is_doubtful_only_if_it_came_from_rendered_depth(details, is_warned):
    old = json.loads((Path(__file__).parents[1] / "stored/0.1.0/geometry.json").read_text()) | {"details": details}
    signature = old["signature"].replace("v0.1.0", NEW.signature.rpartition("|")[2])
    new = old | {"name": "new", "signature": signature, "mean": old["mean"] | {"chamfer": 0.5}}
    assert ("mixed-versions" in codes(compare(old, new))) == is_warned
