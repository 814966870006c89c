import math

import numpy as np
import pytest
import scipy.stats
from scipy.signal import lfilter

from splatscore import compare
from splatscore.stats.contrasts import Contrast
from splatscore.stats.intervals import half_width, holm, of_independent, of_sequence
from splatscore.stats.pairing import PairedScores
from splatscore.stats.resampling import resampled_sums
from splatscore.stats.viewpoints import rank_correlation
from tests.support.results import feed_forward_result, result_of


def simulate(count, rho, trials=3000):
    """The coverage of the default interval over views, and its width over that of the t interval."""
    shocks = np.random.default_rng(count).normal(size=(trials, count + 50))
    series = lfilter([1], [1, -rho], shocks)[:, 50:]
    widths = np.array([half_width([of_sequence(row), of_independent(row)], 0.95) for row in series])
    plain = scipy.stats.t.ppf(0.975, count - 1) * scipy.stats.sem(series, axis=1)
    return np.mean(np.abs(series.mean(axis=1)) <= widths), np.mean(widths / plain)


@pytest.mark.parametrize("count", [5, 9, 25, 80, 200])
def test_independent_views_are_covered_without_much_waste(count):
    coverage, width = simulate(count, 0)
    assert coverage >= 0.93
    assert width <= 1.3


@pytest.mark.parametrize(("count", "rho"), [(40, 0.5), (200, 0.8)])
def test_a_trajectory_is_covered(count, rho):
    assert simulate(count, rho)[0] >= 0.90


def test_compare_uses_the_interval_that_is_simulated():
    deltas = lfilter([1], [1, -0.8], np.random.default_rng(0).normal(size=100))
    (found,) = compare(result_of("a", psnr=np.zeros(100)), result_of("b", psnr=deltas)).comparisons
    assert found.high - found.mean == pytest.approx(half_width([of_sequence(deltas)], 0.95))
    assert found.high - found.mean > 2 * half_width([of_independent(deltas)], 0.95)


@pytest.mark.slow
@pytest.mark.parametrize(("scenes", "seeds"), [(1, (3, 3)), (1, (1, 4)), (5, (2, 2))])
def test_training_noise_is_covered(scenes, seeds):
    random = np.random.default_rng(1)

    def is_covered():
        methods = np.repeat([0, 1], seeds)
        scores = random.normal(size=(scenes, len(methods), 1)) + random.normal(0, 0.2, (scenes, len(methods), 6))
        contrast = Contrast([PairedScores("", list("abcdef"), methods, own, None, float) for own in scores], (-1, 1))
        return abs(contrast.mean) <= half_width(contrast.estimates, 0.95)

    assert np.mean([is_covered() for _ in range(2000)]) >= 0.93


@pytest.mark.slow
@pytest.mark.parametrize("scenes", [2, 3, 9])
@pytest.mark.parametrize("between", [0, 1])
def test_an_interval_over_scenes_covers_and_is_never_narrower_than_the_noise_within_them(scenes, between):
    random, covered = np.random.default_rng(scenes), []
    for _ in range(500):
        deltas = random.normal(0, between, (scenes, 1)) + random.normal(size=(scenes, 6))
        paired = [PairedScores("", list("abcdef"), np.arange(2), np.stack([0 * own, own])) for own in deltas]
        contrast = Contrast(paired, (-1, 1))
        width = half_width(contrast.estimates, 0.95)
        assert width >= 1.96 * np.linalg.norm(scipy.stats.sem(deltas, axis=1)) / scenes
        covered.append(abs(contrast.mean) <= width)
    assert np.mean(covered) >= 0.93


def test_holm_steps_down_and_never_reorders():
    corrected = holm([0.04, 0.01, math.nan, 0.03, 0.005])
    assert corrected == pytest.approx([0.06, 0.03, math.nan, 0.06, 0.02], nan_ok=True)


def test_blocks_are_consecutive_and_wrap_round():
    counts = resampled_sums(np.eye(12), block=6, resamples=400, seed=0).T
    windows = [np.roll(np.arange(12) < 6, start).astype(int) for start in range(12)]
    assert {tuple(row) for row in counts} <= {tuple(a + b) for a in windows for b in windows}
    assert counts.mean(axis=0) == pytest.approx(1, abs=0.12)


def test_rank_correlation_is_spearmans():
    a, b = np.random.default_rng(0).integers(6, size=(2, 40)).astype(float)
    assert rank_correlation(a, b) == pytest.approx(scipy.stats.spearmanr(a, b).statistic)


@pytest.mark.parametrize("interval", ["calibrated", "scenes", "nested"])
@pytest.mark.parametrize("is_feed_forward", [False, True])
def test_two_scenes_that_agree_by_luck_give_no_narrow_interval(interval, is_feed_forward):
    noise = np.array([-1.2, 0.9, 0.1, 1.3, -0.4, -0.7])
    deltas = {"x": 0.2 + noise, "y": 0.201 - noise}
    if is_feed_forward:
        sides = [feed_forward_result(name, [gain * own for own in deltas.values()]) for gain, name in enumerate("ab")]
    else:
        sides = [{scene: result_of(psnr=gain * own) for scene, own in deltas.items()} for gain in (0, 1)]
    (found,) = compare(*sides, interval=interval, resamples=200).comparisons
    width = scipy.stats.t.ppf(0.975, 10) * scipy.stats.sem(noise) / math.sqrt(2)
    assert (found.low, found.high) == pytest.approx((0.2005 - width, 0.2005 + width))
