"""Effects in a two-level factorial design."""

import math
from collections.abc import Mapping, Sequence
from itertools import combinations, permutations
from typing import TypeAlias

from splatscore.results.analysis import Effect
from splatscore.stats.contrasts import Contrast
from splatscore.stats.intervals import p_value
from splatscore.stats.pairing import PairedScores
from splatscore.stats.resampling import IntervalRule, find_intervals

Levels: TypeAlias = tuple[bool, ...]
"""Whether each factor is on."""


def effect_weights(design: Sequence[Levels], varied: Sequence[int], held: Mapping[int, bool]) -> list[float]:
    """The weights of on minus off in each varied factor. Held factors are fixed, and the others are averaged."""
    rest = len(design[0]) - len(varied) - len(held)
    return [
        math.prod(1 if levels[index] else -1 for index in varied) / 2**rest
        if all(levels[index] == level for index, level in held.items())
        else 0.0
        for levels in design
    ]


def find_effects(
    factors: Sequence[str],
    design: Sequence[Levels],
    metric: str,
    sign: int,
    scenes: Sequence[PairedScores],
    rule: IntervalRule,
) -> list[Effect]:
    """Main effects, interactions of every order, and each factor's effect with each other off and on."""
    indices = range(len(factors))
    terms: list[tuple[Sequence[int], dict[int, bool]]] = [
        (varied, {}) for order in indices for varied in combinations(indices, order + 1)
    ]
    terms += [([one], {other: level}) for one, other in permutations(indices, 2) for level in (False, True)]
    contrasts = [Contrast(scenes, [sign * weight for weight in effect_weights(design, *term)]) for term in terms]
    effects = []
    for (varied, held), contrast, (low, high) in zip(terms, contrasts, find_intervals(contrasts, rule), strict=True):
        p = p_value(contrast.mean, contrast.estimates)
        words = ("hurts", "inconclusive", "helps") if len(varied) == 1 else ("overlapping", "additive", "synergistic")
        # With no interval there is only the sign to go by, and a finding says so.
        unclear = p >= 1 - rule.confidence or contrast.mean == 0
        effects.append(
            Effect(
                factors=[factors[index] for index in varied],
                metric=metric,
                value=contrast.mean,
                low=low,
                high=high,
                p_value=p,
                reading=words[1 if unclear else 2 if contrast.mean > 0 else 0],
                given={factors[index]: level for index, level in held.items()},
            )
        )
    return effects
