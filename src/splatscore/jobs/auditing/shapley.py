"""Shapley values: each player's effect, averaged over the orders in which the players could join.

A coalition is an integer with a bit for each player.
"""

import math
from collections.abc import Mapping

import numpy as np

from splatscore.model.arrays import Array, Doubles


def sample_orders(players: int, count: int, seed: int) -> Array:
    """(count, players). Each order is followed by its reverse, which cancels every pairwise interaction."""
    random = np.random.default_rng(seed)
    forward = np.array([random.permutation(players) for _ in range(count // 2)])
    return np.stack([forward, forward[:, ::-1]], axis=1).reshape(-1, players)


def coalitions_needed(players: int, orders: Array | None) -> list[int]:
    """Those that the shares, and each player's effect alone, depend on. Without `orders`, all."""
    if orders is None:
        return list(range(1 << players))
    return sorted({0, *(1 << player for player in range(players)), *np.cumsum(1 << orders, axis=1).ravel().tolist()})


def shapley_values(value: Mapping[int, float], players: int, orders: Array | None) -> tuple[Doubles, Doubles]:
    """The shares and their standard errors. The shares add up to the grand coalition's gain over the empty one."""
    if orders is None:
        shares, errors = np.zeros(players), np.zeros(players)
        for player in range(players):
            shares[player] = math.fsum(
                (value[others | 1 << player] - value[others]) / (players * math.comb(players - 1, others.bit_count()))
                for others in range(1 << players)
                if not others >> player & 1
            )
    else:
        gains = np.empty(orders.shape)
        for row, order in zip(gains, orders, strict=True):
            row[order] = np.diff([value[0], *(value[joined] for joined in np.cumsum(1 << order).tolist())])
        paired = gains.reshape(-1, 2, players).mean(axis=1)
        shares, errors = paired.mean(axis=0), paired.std(axis=0, ddof=1) / math.sqrt(len(paired))
    if players:
        shares[np.argmax(abs(shares))] += value[(1 << players) - 1] - value[0] - math.fsum(shares)
    return shares, errors
