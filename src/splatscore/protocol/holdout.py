"""Rules that divide an ordered list of views into training views and test views, by position alone."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from splatscore.model.errors import InputError

DIETNERF_TRAINING_VIEWS = (2, 16, 26, 55, 73, 76, 86, 93)
USUAL_RULES = (*(f"every-{n}" for n in range(1, 101)), *(f"fraction-{share / 100}" for share in range(99, 0, -1)))
_DTU_VIEWS = 49
_DTU_TRAINING = (25, 22, 28, 40, 44, 48, 0, 8, 13)
_DTU_UNUSED = (*range(3, 8), *range(16, 22), *range(36, 40))
_DTU_TEST = tuple(k for k in range(_DTU_VIEWS) if k not in _DTU_TRAINING and k not in _DTU_UNUSED)


@dataclass(frozen=True)
class HoldoutRule:
    choose: Callable[[int, str], list[int]]
    """Gives the positions of the test views, from the number of views and the N of a name such as every-N."""
    fixed_test: tuple[int, ...] = ()
    """The positions of the test views, if they are the same in every scene."""
    fixed_training: tuple[int, ...] = ()
    """The positions of the training views in the order in which they are taken, if they are not spread evenly."""
    trains_on_test_views: bool = False
    needs_keyframes: bool = False
    """Some of the chosen frames are training views, and only the run's list of keyframes says which."""


def _outside_fraction(count: int, fraction: str) -> list[int]:
    trained = set(np.linspace(0, count - 1, math.ceil(count * float(fraction)), dtype=int).tolist())
    return [k for k in range(count) if k not in trained]


def _dtu_test_views(count: int, _: str) -> list[int]:
    # Some scans have 64 views, of which the benchmark uses the first 49.
    if count not in {_DTU_VIEWS, 64}:
        raise InputError(
            f"The dtu split counts the {_DTU_VIEWS} views of a DTU scan, and this dataset has {count}. "
            "Give the whole scan under one lighting, or choose other views with --split."
        )
    return list(_DTU_TEST)


_RULES = {
    "every": HoldoutRule(lambda count, n: list(range(0, count, int(n)))),
    "fraction": HoldoutRule(_outside_fraction),
    "dtu": HoldoutRule(_dtu_test_views, fixed_test=_DTU_TEST, fixed_training=_DTU_TRAINING),
    "monogs": HoldoutRule(lambda count, n: list(range(0, count - 1, int(n))), needs_keyframes=True),
    "splatam": HoldoutRule(lambda count, n: sorted({0, *range(int(n) - 1, count, int(n))}), trains_on_test_views=True),
}


def rule_named(name: str) -> HoldoutRule | None:
    return _RULES.get(name.partition("-")[0])


def divide(count: int, name: str, train_views: int = 0) -> tuple[list[int], list[int]]:
    """Give the positions of the training views and of the test views among `count` views.

    `train_views` limits the training views, as in the sparse-view benchmarks.
    """
    kind, _, number = name.partition("-")
    rule = _RULES[kind]
    test = rule.choose(count, number)
    if rule.fixed_training:
        if train_views > len(rule.fixed_training):
            most = len(rule.fixed_training)
            raise InputError(f"The {name} split has at most {most} training views. Lower train_views.")
        return sorted(rule.fixed_training[: train_views or None]), test
    others = list(range(count)) if rule.trains_on_test_views else sorted({*range(count)} - {*test})
    return [others[k] for k in spread_evenly(len(others), train_views)], test


def spread_evenly(count: int, wanted: int) -> list[int]:
    """Choose `wanted` evenly spaced positions among `count`, with ties rounded to even. 0 chooses all."""
    if not 0 < wanted < count:
        return list(range(count))
    return [round(position) for position in np.linspace(0, count - 1, wanted).tolist()]
