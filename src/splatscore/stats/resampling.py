"""The kinds of interval: the calibrated one, and four seeded bootstraps."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from splatscore.compute.threads import spans
from splatscore.model.arrays import Array, Doubles
from splatscore.model.errors import InputError, unknown_name
from splatscore.stats.contrasts import Contrast, SceneContrast
from splatscore.stats.intervals import half_width

INTERVALS = ("calibrated", "percentile", "block", "scenes", "nested")
MAX_RESAMPLES = 1_000_000
# Resamples are made in batches of about this many draws, which stay in the processor's cache.
_DRAWS_AT_ONCE = 1 << 15


@dataclass(frozen=True, kw_only=True)
class IntervalRule:
    kind: str = "calibrated"
    confidence: float = 0.95
    resamples: int = 10_000
    seed: int = 0
    block: int | None = None
    """Frames in a block. By default, the cube root of their number."""

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> "IntervalRule":
        """Take the rule from a command's options, in which `kind` is called `interval`."""
        given = {name: options[name] for name in ("confidence", "resamples", "seed", "block") if name in options}
        return cls(kind=options.get("interval", cls.kind), **given)

    def __post_init__(self) -> None:
        if self.kind not in INTERVALS:
            raise unknown_name("interval", self.kind, INTERVALS)
        if not 0.5 <= self.confidence < 1:
            raise InputError(f"The confidence is {self.confidence}. Give a fraction from 0.5 to under 1, such as 0.95.")
        if not 100 <= self.resamples <= MAX_RESAMPLES:
            raise InputError(f"There would be {self.resamples} resamples. Ask for 100 to {MAX_RESAMPLES:,}.")
        if self.seed < 0:
            raise InputError(f"The seed is {self.seed}. Give a whole number from 0 up.")
        if self.block is not None and (self.block < 1 or self.kind != "block"):
            raise InputError("A block length is 1 or more, and goes with --interval block.")


def find_intervals(contrasts: Sequence[Contrast], rule: IntervalRule) -> list[tuple[float, float]]:
    """Return (low, high) for each contrast."""
    if rule.kind == "calibrated":
        widths = [half_width(contrast.estimates, rule.confidence) for contrast in contrasts]
        return [(item.mean - width, item.mean + width) for item, width in zip(contrasts, widths, strict=True)]
    possible = [contrast for contrast in contrasts if contrast.estimates]
    wanted = {"scenes": {"scene"}, "nested": {"scene", "seed"}}.get(rule.kind, {"view"})
    if possible and not any(contrast.unit in wanted for contrast in possible):
        raise InputError(
            f"The {rule.kind} interval resamples {' and '.join(sorted(wanted))}s, but the unit here is the "
            f"{possible[0].unit}. Leave out --interval, or choose another."
        )
    possible = [contrast for contrast in possible if contrast.unit in wanted]
    samples = (
        [_resample_scenes_and_seeds(contrast, rule) for contrast in possible]
        if rule.kind == "nested"
        else _resample_units(possible, rule)
    )
    # Order statistics need no interpolation, which two infinite resamples would turn into NaN.
    rank = round((1 - rule.confidence) / 2 * (rule.resamples - 1))
    found = {}
    for contrast, ordered in zip(possible, map(np.sort, samples), strict=True):
        low, high = float(ordered[rank]), float(ordered[-1 - rank])
        if contrast.within_scenes:
            least = half_width(contrast.within_scenes, rule.confidence)
            low, high = min(low, contrast.mean - least), max(high, contrast.mean + least)
        found[contrast] = low, high
    return [found.get(contrast, (math.nan, math.nan)) for contrast in contrasts]


def resampled_sums(series: Doubles, *, block: int, resamples: int, seed: int) -> Doubles:
    """(K, resamples) sums of (K, N) series, over the same circular blocks of `block` consecutive units.

    A resample is only a count of each unit, so all the series take one matrix product, and nothing is gathered.
    """
    count = series.shape[1]
    random = np.random.default_rng(seed)
    sums = np.empty((len(series), resamples))
    for start, stop in spans(resamples, max(1, _DRAWS_AT_ONCE // count)):
        rows = stop - start
        drawn = _draw(random, count, rows * -(-count // block)).reshape(rows, -1)
        if block > 1:
            drawn = (drawn[:, :, None] + np.arange(block)).reshape(rows, -1)[:, :count] % count
        drawn += np.arange(rows)[:, None] * count
        counts = np.bincount(drawn.ravel(), minlength=rows * count).reshape(rows, count)
        sums[:, start:stop] = series @ counts.astype(np.float64).T
    return sums


def _draw(random: np.random.Generator, count: int, size: int) -> Array:
    """Whole numbers below `count`, scaled from raw bits. That is biased by 2⁻³², and much faster than `integers`."""
    bits = np.asarray(random.bit_generator.random_raw((size + 1) // 2)).view(np.uint32)[:size]
    drawn = np.multiply(bits, count, dtype=np.int64)
    drawn >>= 32
    return np.asarray(drawn)


def _series(contrast: Contrast) -> Doubles:
    """(K, N): what is summed over the resampled units."""
    if len(contrast.counted) > 1:
        return np.array([[scene.mean for scene in contrast.counted]])
    scene = contrast.counted[0]
    pools = None if scene.paired.groups else scene.paired.pools
    return scene.units[None] if pools is None else pools.reshape(-1, pools.shape[2])


def _resample_units(contrasts: Sequence[Contrast], rule: IntervalRule) -> list[Doubles]:
    series = [_series(contrast) for contrast in contrasts]
    samples: dict[int, Doubles] = {}
    for count in {rows.shape[1] for rows in series}:
        block = (rule.block or round(count ** (1 / 3))) if rule.kind == "block" else 1
        if block > count / 2:
            raise InputError(f"Blocks of {block} leave nothing to resample in {count} views. Use at most {count // 2}.")
        alike = [index for index, rows in enumerate(series) if rows.shape[1] == count]
        stacked = np.concatenate([series[index] for index in alike])
        sums = resampled_sums(stacked, block=block, resamples=rule.resamples, seed=rule.seed)
        ends = np.cumsum([len(series[index]) for index in alike])
        for index, part in zip(alike, np.split(sums, ends[:-1]), strict=True):
            scene = contrasts[index].counted[0]
            sample = part[0] / count if len(part) == 1 else scene.apply(scene.paired.score_of(*np.split(part, 2)))
            if len(contrasts[index].counted) == 1 and scene.seed_noise:
                sample = (
                    sample + _resample_seeds(scene, rule.resamples, np.random.default_rng([rule.seed, 1])) - scene.mean
                )
            samples[index] = sample
    return [samples[index] for index in range(len(contrasts))]


def _resample_seeds(scene: SceneContrast, count: int, random: np.random.Generator) -> Doubles:
    total = np.zeros(count)
    for weight, scores in zip(scene.weights, scene.paired.by_method(scene.paired.run_means), strict=True):
        total += weight * random.choice(scores, (count, len(scores))).mean(axis=1)
    return total


def _resample_scenes_and_seeds(contrast: Contrast, rule: IntervalRule) -> Doubles:
    """Scenes are drawn, and then each method's seeds within each drawn scene."""
    random = np.random.default_rng(rule.seed)
    scenes = contrast.counted
    if len(scenes) == 1 and scenes[0].paired.groups:
        # One feed-forward model renders every scene, so its seeds are drawn once for all of them.
        return _resample_units([contrast], rule)[0]
    total = np.zeros(rule.resamples)
    drawn = random.multinomial(len(scenes), np.full(len(scenes), 1 / len(scenes)), rule.resamples)
    for scene, counts in zip(scenes, drawn.T, strict=True):
        owners = np.repeat(np.arange(rule.resamples), counts)
        total += np.bincount(owners, _resample_seeds(scene, len(owners), random), rule.resamples)
    return total / len(scenes)
