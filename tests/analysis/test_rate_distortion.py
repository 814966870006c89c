import csv
import json
import math
from dataclasses import replace

import pytest

from splatscore import InputError, pareto
from tests.support.results import codes, result_of

SIZES, PSNR = [2e6, 5e6, 9e6, 30e6], [25.0, 26.2, 26.7, 27.1]


def rows_of(method, sizes=SIZES, psnr=PSNR, **labels):
    return [
        {"method": method, "setting": f"q{k}", "bytes": size, "psnr": value, "lpips": 3 - value / 10, **labels}
        for k, (size, value) in enumerate(zip(sizes, psnr, strict=True))
    ]


def compressed(path, size, psnr, name=None):
    inputs = {"prediction": {"path": path, "bytes": size}, "truth": {"path": "/original.ply"}}
    result = result_of(name or path.rpartition("/")[2], psnr=[psnr], inputs=inputs, split="all")
    return replace(result, details={"sizes": {}})


def test_the_survey_matches_the_bjontegaard_package(data, golden, cli):
    for pair in json.loads((golden / "bd-rate.json").read_text())["pairs"].values():
        table = data / "papers/compression-survey" / pair["table"].removeprefix("results/")
        answer = cli("pareto", table, "--baseline", pair["anchor"]["method"], "--json").json
        (found,) = (bd for bd in answer["bd"] if (bd["candidate"], bd["metric"]) == (pair["test"]["method"], "psnr"))
        assert [found[key] for key in ("rate_percent", "gain", "quality_overlap", "rate_overlap")] == pytest.approx(
            [pair["bd_rate_percent"]["pchip"], pair["bd_psnr_db"]["pchip"], *pair["overlap"].values()], abs=1e-6
        )


@pytest.mark.parametrize("name", ["MipNeRF360", "DeepBlending", "TanksAndTemples", "SyntheticNeRF"])
def test_every_row_of_the_survey_is_a_point(data, name):
    table = data / f"papers/compression-survey/{name}.csv"
    rows = list(csv.DictReader(table.read_text(encoding="utf-8").splitlines()))
    assert [p.values.get("psnr", "") for p in pareto(table).points] == [r["PSNR"] and float(r["PSNR"]) for r in rows]


def test_half_the_size_is_minus_fifty_percent_and_a_shift_is_its_gain():
    rows = rows_of("base") + rows_of("half", [s / 2 for s in SIZES]) + rows_of("up", psnr=[p + 0.3 for p in PSNR])
    found = {(bd.candidate, bd.metric): bd for bd in pareto(rows[::-1], baseline="base").bd}
    assert (found["half", "psnr"].rate_percent, found["half", "lpips"].rate_percent) == pytest.approx((-50, -50))
    assert (found["up", "psnr"].gain, found["up", "lpips"].gain) == pytest.approx((0.3, 0.03))


def test_curves_that_do_not_overlap_say_so(tmp_path):
    rows = rows_of("base") + rows_of("far", psnr=[p + 2.5 for p in PSNR])
    answer = pareto(rows, baseline="base", metrics="psnr,bytes", output=tmp_path / "out.md")
    (bd,) = answer.bd
    assert math.isnan(bd.rate_percent) and bd.gain == pytest.approx(2.5) and "no-overlap" in codes(answer)
    assert "do not overlap in quality" in (tmp_path / "out.md").read_text(encoding="utf-8")


def test_a_setting_that_a_smaller_one_beats_is_named_and_left_out():
    rows = rows_of("base") + rows_of("ours", [*SIZES, 12e6], [*PSNR, 26.0])
    answer = pareto(rows, baseline="base", metrics="psnr,bytes")
    assert answer.bd[0].rate_percent == pytest.approx(0) and len(answer.curves[1].points) == 5
    assert any("ours q4" in finding.message for finding in answer.findings)


def test_settings_are_averaged_over_scenes_and_need_no_names():
    rows = [
        {key: value for key, value in row.items() if key != "setting"}
        for scene, shift in (("x", -1), ("y", 1))
        for method, share in (("base", 1), ("ours", 0.8))
        for row in rows_of(method, [s * share for s in SIZES], [p + shift for p in PSNR], scene=scene)[::shift]
    ]
    answer = pareto(rows, baseline="base", metrics="psnr,bytes")
    assert (answer.curves[0].values, answer.bd[0].rate_percent) == (pytest.approx(PSNR), pytest.approx(-20))


def test_a_table_for_each_method(tmp_path):
    for name, share in ("base", 1), ("ours", 0.5):
        lines = [f"q{k},{size * share},{psnr}\n" for k, (size, psnr) in enumerate(zip(SIZES, PSNR, strict=True))]
        (tmp_path / f"{name}.csv").write_text("Submethod,Size [Bytes],PSNR\n" + "".join(lines))
    (bd,) = pareto(tmp_path / "base.csv", tmp_path / "ours.csv", baseline="base").bd
    assert (bd.candidate, bd.rate_percent) == ("ours", pytest.approx(-50))


def test_a_baseline_needs_a_curve():
    with pytest.raises(InputError, match=r"one has no rate-distortion curve.*Choose among: base"):
        pareto(rows_of("base") + rows_of("one", SIZES[:1], PSNR[:1]), baseline="one")


@pytest.mark.parametrize(
    ("pattern", "named"),
    [
        ("/m/q{k}.{method}", False),
        ("/m/{method}/{k}.ply", False),
        ("/m/{method}_q{k}.ply", False),
        ("/m/{k}{method}.ply", True),
    ],
)
def test_results_against_one_original_become_curves(pattern, named):
    results = [
        compressed(pattern.format(method=method, k=k), size * share, psnr, method if named else None)
        for method, share in (("spz", 1), ("sog", 0.75))
        for k, (size, psnr) in enumerate(zip(SIZES, PSNR, strict=True))
    ]
    for answer in pareto(*results, baseline="spz"), pareto(results[:4], results[4:], names="spz,sog", baseline="spz"):
        assert [(bd.candidate, bd.rate_percent) for bd in answer.bd] == [("sog", pytest.approx(-25))]
        assert len(answer.points) == 8 and answer.held_out is None


def test_seeds_of_different_sizes_are_not_settings():
    seeds = [replace(compressed(f"/m/seed{k}/a.ply", 100 + k, 27 + k), details={}, split="test") for k in range(3)]
    answer = pareto(seeds, names=["ours"])
    assert (answer.points[0].values, answer.curves) == ({"psnr": 28, "bytes": 101}, [])
