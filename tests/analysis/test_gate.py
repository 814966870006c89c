import csv
import json
import math
from itertools import combinations

import numpy as np
import pytest

from splatscore import InputError, compare, save
from splatscore.analysis.gate import DEFAULT_MARGINS
from tests.support.results import result_of

BASE = np.random.default_rng(0).normal(28, 2, 35)


def gate(base, candidate, metric="psnr", **options):
    sides = result_of("base", **{metric: base}), result_of("new", **{metric: candidate})
    return compare(*sides, fail_if="worse", **options)


@pytest.mark.parametrize("margin", [None, "psnr=0.1"])
def test_five_black_frames_fail_although_the_verdict_is_inconclusive(margin):
    answer = gate(BASE, np.where(np.arange(35) < 5, 6, BASE), margin=margin)
    assert answer.comparisons[0].verdict == "inconclusive"
    assert (answer.gate.passed, answer.exit_status) == (False, 1)
    assert "new is worse in PSNR by" in answer.gate.failures[0]


@pytest.mark.slow
def test_a_real_run_that_loses_on_every_view_fails(data):
    *baseline, candidate = (data / f"runs/kitchen-corgs/kitchen_{number}" for number in (10, 15, 7))
    answer = compare(baseline, candidate, metrics="psnr", fail_if="worse", margin="psnr=0.1")
    (found,) = answer.comparisons
    assert (found.mean, found.wins, found.verdict) == (pytest.approx(-5.915, abs=1e-3), 0, "inconclusive")
    assert not answer.gate.passed


@pytest.mark.parametrize(
    ("metric", "base", "loss"), [("psnr", 27.3, 0.5), ("ssim", 0.9, 0.005), ("lpips", 0.2, -0.005)]
)
def test_the_default_margins_apply_to_a_single_score(metric, base, loss):
    assert gate([base], [base - loss], metric).gate.passed
    assert not gate([base], [base - 1.01 * loss], metric).gate.passed
    assert gate([base], [base + 5 * loss], metric).gate.passed


def test_the_default_margins_cover_the_noise_between_seeds(data):
    seeds = {}
    for row in csv.DictReader((data / "metrics/five-methods-runs.csv").read_text().splitlines()):
        seeds.setdefault((row["method"], row["scene"]), []).append(row)
    for metric, margin in DEFAULT_MARGINS.items():
        gaps = [abs(float(a[metric]) - float(b[metric])) for own in seeds.values() for a, b in combinations(own, 2)]
        assert np.mean(np.array(gaps) <= margin) >= 0.95


def test_a_small_significant_loss_fails_unless_a_margin_allows_it():
    assert not gate(BASE, BASE - 0.05).gate.passed
    assert gate(BASE, BASE - 0.05, margin=0.1).gate.passed


def test_a_margin_for_one_metric_leaves_the_others_guarded():
    sides = result_of("a", psnr=[30], ssim=[0.9]), result_of("b", psnr=[29], ssim=[0.8])
    (failure,) = compare(*sides, fail_if="worse", margin="psnr=2").gate.failures
    assert "SSIM" in failure


@pytest.mark.parametrize(("margin", "status"), [("0", 1), ("0.2", 1), ("psnr=0.9", 0), ("0,9", 2), ("-1", 2)])
def test_the_exit_status(tmp_path, cli, margin, status):
    a, b = tmp_path / "a.json", tmp_path / "b.json"
    save(result_of("a", psnr=BASE), a)
    save(result_of("b", psnr=BASE - 0.5), b)
    assert cli("compare", a, b, "--fail-if", "worse", f"--margin={margin}").status == status
    assert cli("compare", b, a, "--fail-if", "worse").status == 0


def test_a_lost_perfect_score_fails_although_the_mean_leaves_it_out():
    assert not gate([math.inf] * 3, [40, 41, 42]).gate.passed
    assert not gate([math.inf, 30, 31], [5, 30, 31], margin=1).gate.passed
    assert gate([math.inf] * 3, [math.inf] * 3).gate.passed


def test_a_metric_that_one_side_never_computed_is_an_error():
    sides = result_of("a", psnr=BASE, lpips=BASE / 100), result_of("b", psnr=BASE)
    for order in sides, sides[::-1]:
        with pytest.raises(InputError, match="b has no lpips"):
            compare(*order, fail_if="worse")
    assert compare(*sides, fail_if="worse", metrics="psnr").gate.passed
    assert [finding.severity for finding in compare(*sides).findings if "lpips" in finding.message] == ["warning"]


@pytest.mark.parametrize("flags", [[], ["--fail-if", "worse"]])
def test_a_nan_is_an_error(tmp_path, cases, cli, flags):
    outcome = cli("compare", cases / "impossible-tables/nan_lpips.csv", *flags)
    assert outcome.status == 2 and "b has no lpips" in outcome.err
    for name, last in ("a", 25), ("b", math.nan):
        scores = {"ours_7000": {"PSNR": {"0.png": 20, "1.png": 21, "2.png": last}}}
        (tmp_path / f"{name}.json").write_text(json.dumps(scores))
    outcome = cli("compare", tmp_path / "a.json", tmp_path / "b.json", *flags)
    assert outcome.status == 2 and "b.json: psnr is missing or NaN" in outcome.err


def test_a_nan_in_a_result_is_an_error():
    with pytest.raises(InputError, match="new has no psnr"):
        gate([20, 21, 22], [20, 21, math.nan])


def test_a_gate_that_could_never_fail_is_refused():
    rows = [{"method": "a", "chamfer": 0.5}, {"method": "b", "chamfer": 0.9}]
    with pytest.raises(InputError, match="could never fail on chamfer"):
        compare(rows, fail_if="worse")
    assert not compare(rows, fail_if="worse", margin=0.1).gate.passed
