"""Pareto dominance: a point dominates another if it is no worse on any objective, and better on one."""

from collections.abc import Mapping

import numpy as np

from splatscore.results.analysis import ParetoPoint


def rank_points(values: Mapping[str, Mapping[str, float]], directions: Mapping[str, int]) -> list[ParetoPoint]:
    """A point that lacks an objective neither dominates nor is dominated, since the value could be anything."""
    names = np.array(list(values), dtype=object)
    goodness = np.array(
        [[sign * point.get(column, np.nan) for column, sign in directions.items()] for point in values.values()]
    )
    points = []
    for name, own in zip(names, goodness, strict=True):
        missing = [column for column, value in zip(directions, own, strict=True) if np.isnan(value)]
        above = names[(goodness >= own).all(axis=1) & (goodness > own).any(axis=1)].tolist()
        below = names[(goodness <= own).all(axis=1) & (goodness < own).any(axis=1)].tolist()
        points.append(
            ParetoPoint(
                name=name,
                values={column: values[name][column] for column in directions if column not in missing},
                missing=missing,
                on_front=None if missing else not above,
                dominates=below,
                dominated_by=above,
            )
        )
    return points
