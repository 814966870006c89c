import numpy as np
import pytest

from splatscore import InputError, evaluate, geometry, pareto, profile
from splatscore.formats.files import json_text
from tests.support.results import codes, result_of
from tests.support.scenes import write_blender_scene


def profiled(name, fps, width=800, processor="one"):
    sizes = {"width": width, "height": 600, "bytes_on_disk": None, "splats": 1000}
    return {"format": "splatscore-profile/1", "name": name, "fps": fps, "provenance": {"processor": processor}, **sizes}


def test_dominance_agrees_with_its_definition():
    values = np.random.default_rng(0).integers(4, size=(30, 4)) / 4
    rows = [
        dict(zip(["PSNR", "LPIPS", "Train time (s)", "FPS"], row, strict=True), method=f"m{k}")
        for k, row in enumerate(values)
    ]
    good = values * [1, -1, -1, 1]
    answer = pareto(rows)
    for own, point in zip(good, answer.points, strict=True):
        above = [f"m{k}" for k, other in enumerate(good) if all(other >= own) and any(other > own)]
        assert (point.dominated_by, point.name in answer.front) == (above, not above)
        assert point.dominates == [other.name for other in answer.points if point.name in other.dominated_by]
    assert 1 < len(answer.front) < 30


def test_a_missing_value_is_never_zero(tmp_path, cli):
    (tmp_path / "t.csv").write_text("method,psnr,size_mb\na,30,\nb,29,100\nc,28,200\n")
    answer = cli("pareto", tmp_path / "t.csv", "--json").json
    assert [(p["on_front"], p["dominated_by"]) for p in answer["points"]] == [(None, []), (True, []), (False, ["b"])]
    assert "a,30.0,,unknown," in cli("pareto", tmp_path / "t.csv", "--format", "csv").out


def test_an_unknown_column_needs_a_direction():
    rows = [{"method": "a", "psnr": 30, "energy": 5}, {"method": "b", "psnr": 29, "energy": 3}]
    with pytest.raises(InputError, match="energy:max or energy:min"):
        pareto(rows, metrics="psnr,energy")
    assert pareto(rows, metrics="psnr,energy:min").front == ["a", "b"]
    assert pareto(rows, metrics={"psnr": "max", "energy": "max"}).front == ["a"]


@pytest.mark.parametrize(
    ("change", "flags"),
    [({}, set()), ({"width": 400}, {"unlike-resolution"}), ({"processor": "x"}, {"unlike-hardware"})],
)
def test_results_and_profiles_join_by_name_and_unlike_timings_are_flagged(change, flags):
    results = [result_of("a", psnr=[30]), result_of("b", psnr=[29])]
    answer = pareto(*results, profiled("a", 10), profiled("b", 50, **change))
    assert [point.values for point in answer.points] == [
        {"psnr": 30, "fps": 10, "splats": 1000},
        {"psnr": 29, "fps": 50, "splats": 1000},
    ]
    assert codes(answer) == flags


@pytest.mark.slow
def test_models_that_share_a_file_name_stay_apart(tmp_path):
    files = []
    for folder in "one", "two":
        model = write_blender_scene(tmp_path / folder, test_views=1, train_views=1)
        for kind, answer in (
            ("eval", evaluate(model, tmp_path / "one", metrics="psnr")),
            ("cost", profile(model, tmp_path / "one")),
        ):
            files.append(tmp_path / f"{folder}-{kind}.json")
            files[-1].write_text(json_text(answer.to_dict()))
    answer = pareto(*files)
    assert [sorted(point.values) for point in answer.points] == [["bytes", "fps", "psnr", "splats"]] * 2


def test_results_must_be_comparable():
    with pytest.raises(InputError, match="not comparable"):
        pareto(result_of("a", psnr=[30]), result_of("b", psnr=[29], truth="f" * 16))


def test_published_f_score(data):
    assert pareto(data / "papers/2dgs_tandt_fscore.csv").points[0].values == {"fscore": pytest.approx(0.32)}


def test_geometric_error_joins_by_name():
    truth = np.random.default_rng(0).uniform(size=(200, 3))
    surfaces = [geometry(truth + shift, truth) for shift in (0.01, 0.001)]
    answer = pareto(result_of(psnr=[30]), result_of(psnr=[29]), *surfaces, names=["a", "b", "a", "b"])
    assert [point.values["chamfer"] for point in answer.points] == [surface.mean["chamfer"] for surface in surfaces]
    assert (answer.front, answer.directions["chamfer"]) == (["a", "b"], -1)


def test_a_front_without_a_cost_says_so():
    rows = [{"method": "a", "psnr": 30}, {"method": "b", "psnr": 29}]
    assert "no-cost" in codes(pareto(rows))
    assert "no-cost" not in codes(pareto([row | {"fps": 60} for row in rows]))


def test_more_rays_a_second_are_better(tmp_path):
    for name, fps in ("fast", 2.0), ("slow", 1.0):
        scores = {"psnr": 21.3, "num_rays_per_sec": fps * 518_400, "fps": fps}
        (tmp_path / f"{name}.json").write_text(json_text({"method_name": "nerfacto", "results": scores}))
    answer = pareto(tmp_path / "fast.json", tmp_path / "slow.json")
    assert (answer.front, answer.directions["num_rays_per_sec"]) == (["fast"], 1)


@pytest.mark.parametrize(
    "column", ["psnr_min", "psnr_per_mb", "ssim_equal_time", "size_reduction", "completeness_ratio"]
)
def test_a_figure_derived_from_a_score_or_a_cost_is_not_minimised(column):
    rows = [{"method": "a", "psnr": 30, column: 9}, {"method": "b", "psnr": 29, column: 3}]
    answer = pareto(rows)
    assert (answer.directions, answer.front) == ({"psnr": 1}, ["a"])
