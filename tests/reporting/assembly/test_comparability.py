from dataclasses import replace

import pytest

from splatscore.reporting.assembly.comparability import group_titles, not_comparable
from splatscore.reporting.assembly.grouping import Group
from tests.support.results import result_of


def group_of(run, *, file="result.json", **options):
    """One result named "ours", which was scored against the ground truth that its trainer saved."""
    inputs = {"prediction": {"run": run}, "truth": {"path": f"{run}/test/ours_30000/gt", "prepared": True}}
    return Group([result_of("ours", truth=run, inputs=inputs, psnr=[20, 21], **options)], [None], [file])


@pytest.mark.parametrize("pattern", ["/out/ours/{}", "/out/{}/ours", "/out/{}/run/seed0"])
def test_results_of_one_name_are_told_apart_by_their_scene(pattern):
    groups = [group_of(pattern.format(scene)) for scene in ("lego", "chair")]
    (finding,) = not_comparable(groups, group_titles(groups))
    assert finding.message.startswith("The scores of ours on lego are not comparable with those of ours on chair.")
    assert (finding.severity, finding.fix) == ("info", None)


def test_results_of_one_run_are_told_apart_by_their_file():
    groups = [group_of("/out/lego", file=f"{border}.json", axes={"crop_border": border}) for border in (0, 4)]
    titles = group_titles(groups)
    assert list(titles.values()) == ["ours (0.json)", "ours (4.json)"]
    assert "crop_border (0 against 4)" in not_comparable(groups, titles)[0].message


def test_another_size_or_preset_of_the_same_views_is_a_warning():
    first, smaller, other = group_of("/a"), group_of("/b", axes={"downscale": 2}), group_of("/c")
    other.results = [replace(other.results[0], preset="gsplat")]
    for groups in [first, smaller], [first, other]:
        assert [finding.severity for finding in not_comparable(groups, group_titles(groups))] == ["warning"]
