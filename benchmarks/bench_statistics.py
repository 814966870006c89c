"""The speed of the bootstrap, and how often each interval covers the truth.

`python -m benchmarks.bench_statistics` prints the table of coverage.
"""

import numpy as np
import scipy.stats

from benchmarks.harness import Row, race
from splatscore import compare
from splatscore.results.result import ViewScores
from splatscore.stats.contrasts import Contrast
from splatscore.stats.pairing import pair_by_scene
from splatscore.stats.resampling import IntervalRule, find_intervals
from splatscore.stats.run_scores import RunScores
from tests.support.results import drifting, result_of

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


if __name__ == "__main__":
    for line in coverage():
        print(line, flush=True)
