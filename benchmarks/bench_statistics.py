"""The speed of the bootstrap, and how often each interval covers the truth.

`python -m benchmarks.bench_statistics` prints the tables of coverage.
"""

from itertools import chain

import numpy as np
import scipy.stats

from benchmarks.harness import Row, race
from splatscore import compare
from splatscore.results.result import ViewScores
from splatscore.stats.contrasts import Contrast
from splatscore.stats.pairing import pair_by_scene
from splatscore.stats.resampling import IntervalRule, find_intervals
from splatscore.stats.run_scores import RunScores
from tests.support.results import drifting, feed_forward_result, result_of

CASES = [(5, 0), (9, 0), (25, 0), (60, 0), (200, 0), (40, 0.5), (200, 0.8)]
SIMULATIONS = 4000


def rows():
    random = np.random.default_rng(0)
    metrics = ("psnr", "ssim", "lpips")
    scores = random.normal(size=(11, 3, 200))
    results = [result_of(f"m{k}", **dict(zip(metrics, own, strict=True))) for k, own in enumerate(scores)]
    deltas = (scores[1:] - scores[0]).reshape(30, 200)

    def peer(values, **options):
        return scipy.stats.bootstrap((values,), np.mean, n_resamples=10_000, method="percentile", rng=0, **options)

    ours, *theirs = race(
        lambda: compare(*results, interval="percentile", resamples=10_000),
        lambda: peer(deltas, axis=-1),
        lambda: peer(deltas, axis=-1, batch=100),
        lambda: [peer(values) for values in deltas],
        rounds=7,
    )
    work = "`compare`: 10,000 resamples × 200 views × 3 metrics × 10 candidates"
    yield Row(work, ours, "scipy.stats.bootstrap, the fastest of three ways to call it", min(theirs), "2x")

    scenes = random.uniform(0.5, 0.9, (2, 6474, 3))
    sides = [feed_forward_result(name, own, metrics) for name, own in zip("ab", scenes, strict=True)]
    (ours,) = race(lambda: compare(*sides), rounds=3)
    yield Row("`compare`: 19,422 views of 6,474 scenes × 3 metrics", ours)

    table = [
        {"method": name, "scene": scene, **dict(zip(metrics, row, strict=True))}
        for name, own in zip("ab", scenes.round(4), strict=True)
        for scene, row in enumerate(own)
    ]
    (ours,) = race(lambda: compare(table), rounds=1, warm=False)
    yield Row("`compare`: a table of 6,474 scenes × 2 methods × 3 metrics", ours)


def _contrast(deltas):
    sides = [
        {
            "": [
                RunScores(
                    source="", mean={"psnr": 0}, views=[ViewScores(str(k), {"psnr": v}) for k, v in enumerate(values)]
                )
            ]
        }
        for values in (np.zeros(len(deltas)), deltas)
    ]
    return Contrast(pair_by_scene("psnr", sides), (-1, 1))


def _covered(ends):
    return f"{np.mean((ends[:, 0] <= 0) & (ends[:, 1] >= 0)):.1%}"


def coverage():
    yield "| Views | ρ | Calibrated | Width over t | Calibrated, skewed | Percentile | Block |"
    yield "| ---: " * 7 + "|"
    for count, rho in CASES:
        random = np.random.default_rng(count)
        gaussian, skewed = ([drifting(random, count, rho, skewed=s) for _ in range(SIMULATIONS)] for s in (False, True))
        contrasts = list(map(_contrast, gaussian))
        calibrated, percentile, block = (
            np.array(find_intervals(contrasts, IntervalRule(kind=kind, resamples=1000)))
            for kind in ("calibrated", "percentile", "block")
        )
        of_skewed = np.array(find_intervals(list(map(_contrast, skewed)), IntervalRule()))
        plain_width = 2 * scipy.stats.t.ppf(0.975, count - 1) * scipy.stats.sem(gaussian, axis=1).mean()
        width = f"{np.diff(calibrated).mean() / plain_width:.2f}"
        cells = [count, rho, _covered(calibrated), width, *map(_covered, (of_skewed, percentile, block))]
        yield f"| {' | '.join(map(str, cells))} |"


def coverage_over_scenes():
    """Each scene has 10 views with unit noise. With no spread between scenes, their means often agree by luck."""
    yield "| Scenes | SD between scenes | Calibrated | Too narrow | Too narrow, plain t interval |"
    yield "| ---: " * 5 + "|"
    for count, between in [(2, 0), (2, 1), (3, 0), (3, 1), (9, 0), (9, 1)]:
        random = np.random.default_rng(count)
        deltas = random.normal(0, between, (SIMULATIONS, count, 1)) + random.normal(size=(SIMULATIONS, count, 10))
        contrasts = [Contrast([_contrast(own).scenes[0].paired for own in scenes], (-1, 1)) for scenes in deltas]
        ends = np.array(find_intervals(contrasts, IntervalRule()))
        least = 2 * 1.96 * np.linalg.norm(scipy.stats.sem(deltas, axis=2), axis=1) / count
        plain = 2 * scipy.stats.t.ppf(0.975, count - 1) * scipy.stats.sem(deltas.mean(axis=2), axis=1)
        narrower = (f"{np.mean(widths < least):.1%}" for widths in (np.diff(ends)[:, 0], plain))
        yield f"| {count} | {between} | {_covered(ends)} | {' | '.join(narrower)} |"


if __name__ == "__main__":
    for line in chain(coverage(), [""], coverage_over_scenes()):
        print(line, flush=True)
