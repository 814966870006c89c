"""Rules that divide an ordered list of views into training views and test views, by position alone."""

import math

import numpy as np

from splatscore.model.errors import InputError

DIETNERF_TRAINING_VIEWS = (2, 16, 26, 55, 73, 76, 86, 93)
_DTU_VIEWS = 49
_DTU_TRAINING = (25, 22, 28, 40, 44, 48, 0, 8, 13)
_DTU_UNUSED = (*range(3, 8), *range(16, 22), *range(36, 40))


def divide(count: int, rule: str, train_views: int = 0) -> tuple[list[int], list[int]]:
    """Give the positions of the training views and of the test views among `count` views.

    `train_views` limits the training views, as in the sparse-view benchmarks.
    """
    if rule == "dtu":
        return _divide_dtu(count, train_views)
    name, _, number = rule.partition("-")
    if name == "splatam":
        # SplaTAM maps every frame, so its test views are training views too.
        return list(range(count)), [k for k in range(count) if k == 0 or (k + 1) % int(number) == 0]
    if name == "fraction":
        trained = set(np.linspace(0, count - 1, math.ceil(count * float(number)), dtype=int).tolist())
        test = [k for k in range(count) if k not in trained]
    else:
        # MonoGS stops before the last frame.
        test = list(range(0, count - 1 if name == "monogs" else count, int(number)))
    others = sorted({*range(count)} - {*test})
    return [others[k] for k in spread_evenly(len(others), train_views)], test


def spread_evenly(count: int, wanted: int) -> list[int]:
    """Choose `wanted` evenly spaced positions among `count`, with ties rounded to even. 0 chooses all."""
    if not 0 < wanted < count:
        return list(range(count))
    return [round(position) for position in np.linspace(0, count - 1, wanted).tolist()]


def _divide_dtu(count: int, train_views: int) -> tuple[list[int], list[int]]:
    # Some scans have 64 views, of which the benchmark uses the first 49.
    if count not in {_DTU_VIEWS, 64}:
        raise InputError(
            f"The dtu split counts the {_DTU_VIEWS} views of a DTU scan, and this dataset has {count}. "
            "Give the whole scan under one lighting, or choose other views with --split."
        )
    if train_views > len(_DTU_TRAINING):
        raise InputError(f"The dtu split has at most {len(_DTU_TRAINING)} training views. Lower train_views.")
    test = [k for k in range(_DTU_VIEWS) if k not in _DTU_TRAINING and k not in _DTU_UNUSED]
    return sorted(_DTU_TRAINING[: train_views or None]), test
