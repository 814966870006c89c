"""Shapley values: each player's effect, averaged over the orders in which the players could join.

A coalition is an integer with a bit for each player.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np

from splatscore.model.arrays import Array, Doubles

_MOST_STRONG = 5
_WEAK = 0.01
"""A player is weak if it moves a value by less than this fraction of the largest move."""


def sample_orders(players: int, count: int, seed: int) -> Array:
    """(count, players). Each order is followed by its reverse, which cancels every pairwise interaction."""
    random = np.random.default_rng(seed)
    forward = np.array([random.permutation(players) for _ in range(count // 2)])
    return np.stack([forward, forward[:, ::-1]], axis=1).reshape(-1, players)


def coalitions_among(players: Iterable[int]) -> list[int]:
    """Every subset of the players."""
    coalitions = [0]
    for player in players:
        coalitions += [coalition | 1 << player for coalition in coalitions]
    return coalitions


def coalitions_along(orders: Array) -> list[int]:
    """Give the coalitions that form as the players join in these orders, and each player alone."""
    return sorted({0, *(1 << orders[0]).tolist(), *np.cumsum(1 << orders, axis=1).ravel().tolist()})


def strongest_players(values: Iterable[Mapping[int, float]], orders: Array) -> list[int]:
    """Give the few players that move any of the values most when they join."""
    strength = np.zeros(orders.shape[1])
    for value in values:
        alone = [value[1 << player] - value[0] for player in range(len(strength))]
        moves = abs(np.vstack([alone, _gains(value.__getitem__, orders)])).max(axis=0)
        strength = np.fmax(strength, moves / (moves.max() or 1))
    return [int(player) for player in np.argsort(-strength, kind="stable")[:_MOST_STRONG] if strength[player] > _WEAK]


def shapley_values(
    value: Mapping[int, float], players: int, strong: Sequence[int], orders: Array | None
) -> tuple[Doubles, Doubles]:
    """The shares and their standard errors. The shares add up to the grand coalition's gain over the empty one.

    The game among the `strong` players is solved exactly, and only what the others add to it is sampled. Interactions
    of three axes can be worth 20 dB, which no affordable number of orders would average out.
    """
    shares, errors, among = np.zeros(players), np.zeros(players), coalitions_among(strong)
    for player in strong:
        shares[player] = math.fsum(
            (value[others | 1 << player] - value[others]) / math.comb(len(strong) - 1, others.bit_count())
            for others in among
            if not others >> player & 1
        ) / len(strong)
    if orders is not None:
        gains = _gains(lambda coalition: value[coalition] - value[coalition & among[-1]], orders)
        # An order and its reverse count as one sample. A few such samples often agree by chance, so the larger
        # spread of the single orders is used.
        shares, errors = shares + gains.mean(axis=0), gains.std(axis=0, ddof=1) / math.sqrt(len(orders) // 2)
    if players:
        shares[np.argmax(abs(shares))] += value[(1 << players) - 1] - value[0] - math.fsum(shares)
    return shares, errors


def _gains(value_of: Callable[[int], float], orders: Array) -> Doubles:
    """(orders, players): what each player adds on joining."""
    gains = np.empty(orders.shape)
    for row, order in zip(gains, orders, strict=True):
        row[order] = np.diff([value_of(0), *map(value_of, np.cumsum(1 << order).tolist())])
    return gains
