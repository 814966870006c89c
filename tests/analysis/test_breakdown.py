from dataclasses import replace

import pytest

from splatscore import InputError, breakdown, evaluate
from splatscore.reporting.answers.breakdown import breakdown_blocks, breakdown_rows
from tests.support.geometry import rectangle, write_posed_pictures
from tests.support.scenes import noisy, textured


def run(car, views, name="ours", **options):
    truth, masks = textured(car), {"door": rectangle(4, 30, 4, 30)}
    options |= {"metrics": "psnr", "masks": masks, "components": True, "name": name, "training_views": views}
    return evaluate(noisy(truth, car, levels=400 / (views or 10)), truth, **options)


def test_the_number_of_training_views_is_recorded(tmp_path):
    scene = write_posed_pictures(tmp_path, train_views=5)
    assert evaluate(*scene, metrics="psnr").details["training_views"] == 5
    assert evaluate(*scene, metrics="psnr", training_views=3).details["training_views"] == 3
    assert "training_views" not in run(0, None).details


def test_rows_average_scenes_for_each_number_of_training_views():
    results = {(car, views): run(car, views) for views in (100, 40) for car in (0, 1)}
    answer = breakdown(*results.values())
    assert [(row.training_views, row.runs) for row in answer.rows] == [(40, 2), (100, 2)]
    expected = (results[0, 40].mean["door/psnr"] + results[1, 40].mean["door/psnr"]) / 2
    assert breakdown_rows(answer)[2] == ["ours", 40, 2, "door", pytest.approx(expected)]
    by_count, by_component = breakdown_blocks(answer)
    assert [row[:3] for row in by_count.rows] == [["ours", "40", "2"], ["ours", "100", "2"]]
    assert by_component.rows[0] == ["door", "ours", "40", f"{expected:.3f}"]


def test_a_scene_with_more_seeds_counts_once():
    first, second = run(0, 40), run(1, 40)
    answer = breakdown(
        replace(first, mean={"psnr": 10}), replace(first, mean={"psnr": 20}), replace(second, mean={"psnr": 35})
    )
    assert answer.rows[0].mean == {"psnr": 25}
    assert [finding.code for finding in answer.findings] == ["repeated-runs"]


@pytest.mark.parametrize(
    ("car", "options", "message"), [(1, {}, "different scenes"), (0, {"set": {"psnr_peak": 2}}, "psnr_peak")]
)
def test_unlike_results_are_tabulated_only_by_force(car, options, message):
    results = run(0, 40), run(car, 40, "theirs", **options)
    with pytest.raises(InputError, match=message):
        breakdown(*results)
    assert breakdown(*results, force=True).findings[0].code == "incomparable"


def test_a_score_of_only_some_scenes_has_no_mean():
    first = replace(run(0, 40), mean={"psnr": 10, "lpips": 0.5, "door/psnr": 5})
    answer = breakdown(first, replace(run(1, 40), mean={"psnr": 20}))
    assert answer.rows[0].mean == {"psnr": 15, "door/psnr": 5}
    assert [finding.code for finding in answer.findings] == ["missing-value"]


def test_a_folder_gives_its_results_or_says_how_to_make_them(tmp_path, cli):
    outcome = cli("breakdown", tmp_path)
    assert outcome.status == 2 and "splatscore eval" in outcome.err
    for car in 0, 1:
        run(car, 40, output=tmp_path / f"car{car}" / "result.json")
    assert [row["runs"] for row in cli("breakdown", tmp_path, "--json").json["rows"]] == [2]
