"""Exact nearest neighbours in three dimensions, in float64.

The tree is a balanced k-d tree whose nodes keep tight boxes, so no spread of points makes it deep, and a query far
from the surface prunes well. Node 1 is the root, and node k has the children 2k and 2k + 1. Queries arrive in the
order of their own tree. Each starts in the leaf that answered the one before and climbs, which touches little memory.
"""

import functools

import numpy as np

from splatscore.compute.kernels import inline, kernel
from splatscore.compute.threads import spans, spread
from splatscore.model.arrays import Array, Doubles

_LEAF_POINTS = 24
_TASK_LEVELS = 10
"""A thread takes a subtree this deep at once, which fits in its cache."""
_TASK_QUERIES = 1 << 14
"""Fixed, so that the choice among equally near points does not depend on the number of threads."""
_UNDECIDED, _STAYS, _REMOVED = range(3)


class PointTree:
    """An index of one or more (N, 3) finite points."""

    def __init__(self, points: Doubles) -> None:
        self.depth = ((len(points) - 1) // _LEAF_POINTS).bit_length()
        self.rows = np.empty((len(points), 4))
        """x, y, z and the point's number, in the order of the leaves."""
        self.rows[:, :3], self.rows[:, 3] = points, np.arange(len(points))
        self.boxes = np.empty((2 << self.depth, 6))
        shared = max(0, self.depth - _TASK_LEVELS)
        for level in range(shared + 1):
            last = self.depth if level == shared else level
            grow = functools.partial(_grow, self.rows, self.boxes, self.depth, level, last)
            spread(grow, range(1 << level, 2 << level))

    def nearest(self, queries: "PointTree", wanted: Array | None = None) -> tuple[Doubles, Array]:
        """Return each query's distance to the nearest of these points, and that point's number.

        With the mask `wanted`, only those queries are answered.
        """
        count = len(queries.rows)
        distances, numbers = np.empty(count), np.empty(count, np.int64)
        asked = np.ones(count, np.bool_) if wanted is None else wanted

        def answer(span: tuple[int, int]) -> None:
            _search(self.rows, self.boxes, self.depth, queries.rows[slice(*span)], asked, distances, numbers)

        spread(answer, spans(count, _TASK_QUERIES))
        return (distances, numbers) if wanted is None else (distances[wanted], numbers[wanted])

    def thin(self, radius: float, turns: Array) -> Array:
        """Thin the points, and return the numbers of those that stay.

        In the order of `turns`, each point that is still there removes all others within `radius`.
        """
        numbers = self.rows[:, 3].astype(np.int64)
        states = np.full(len(numbers), _UNDECIDED, np.uint8)
        decide = functools.partial(_thin, self.rows, self.boxes, self.depth, turns[numbers], radius * radius, states)
        spread(lambda span: decide(*span), spans(len(numbers), _TASK_QUERIES))
        return np.compress(states == _STAYS, numbers)


@inline
def _start(node: int, level: int, count: int) -> int:
    """Return the first row of a node. The node ends where the next one starts."""
    return ((node - (1 << level)) * count) >> level


@inline
def _to_box(boxes: Doubles, node: int, x: float, y: float, z: float) -> float:
    k = np.uint64(node)  # An unsigned index skips the test for negative indices.
    dx = x - min(max(x, boxes[k, 0]), boxes[k, 3])
    dy = y - min(max(y, boxes[k, 1]), boxes[k, 4])
    dz = z - min(max(z, boxes[k, 2]), boxes[k, 5])
    return float(dx * dx + dy * dy + dz * dz)


@inline
def _to_row(rows: Doubles, row: int, x: float, y: float, z: float) -> float:
    k = np.uint64(row)
    dx, dy, dz = x - rows[k, 0], y - rows[k, 1], z - rows[k, 2]
    return float(dx * dx + dy * dy + dz * dz)


@inline
def _partition(rows: Doubles, start: int, stop: int, axis: int, pivot: float, or_equal: bool) -> int:
    """Move the rows below the pivot to the front, without a branch to mispredict. Returns where the rest begin."""
    front, column = np.uint64(start), np.uint64(axis)
    for row in range(start, stop):
        k = np.uint64(row)
        below = rows[k, column] <= pivot if or_equal else rows[k, column] < pivot
        x, y, z, number = rows[k, 0], rows[k, 1], rows[k, 2], rows[k, 3]
        rows[k, 0], rows[k, 1], rows[k, 2], rows[k, 3] = rows[front, 0], rows[front, 1], rows[front, 2], rows[front, 3]
        rows[front, 0], rows[front, 1], rows[front, 2], rows[front, 3] = x, y, z, number
        front += np.uint64(below)
    return int(np.int64(front))


@kernel
def _select(rows: Doubles, start: int, stop: int, middle: int, axis: int) -> None:
    """Order the rows so that none before `middle` exceeds any from it on."""
    state = start + stop
    while start < middle < stop:
        # Scanners and grids write points in patterns that would defeat pivots from fixed places.
        state = (state * 1103515245 + 12345) & 0x7FFFFFFF
        third = (stop - start) // 3
        first = start + ((state * max(third, 1)) >> 31)
        a, b, c = rows[first, axis], rows[first + third, axis], rows[first + 2 * third, axis]
        pivot = max(min(a, b), min(max(a, b), c))
        cut = _partition(rows, start, stop, axis, pivot, False)
        if cut == start:
            # The pivot is the least value. All its copies are set aside at once, however many there are.
            start = _partition(rows, start, stop, axis, pivot, True)
        elif cut <= middle:
            start = cut
        else:
            stop = cut


@kernel
def _grow(rows: Doubles, boxes: Doubles, depth: int, first_level: int, last_level: int, root: int) -> None:
    """Compute the box of each node under `root`, down to `last_level`, and split it across its longest side."""
    count = len(rows)
    for level in range(first_level, last_level + 1):
        for node in range(root << (level - first_level), (root + 1) << (level - first_level)):
            start, stop = _start(node, level, count), _start(node + 1, level, count)
            x0 = y0 = z0 = np.inf
            x1 = y1 = z1 = -np.inf
            for row in range(start, stop):
                k = np.uint64(row)
                x0, y0, z0 = min(x0, rows[k, 0]), min(y0, rows[k, 1]), min(z0, rows[k, 2])
                x1, y1, z1 = max(x1, rows[k, 0]), max(y1, rows[k, 1]), max(z1, rows[k, 2])
            boxes[node, 0], boxes[node, 1], boxes[node, 2] = x0, y0, z0
            boxes[node, 3], boxes[node, 4], boxes[node, 5] = x1, y1, z1
            if level < depth:
                axis = 0 if x1 - x0 >= max(y1 - y0, z1 - z0) else 1 if y1 - y0 >= z1 - z0 else 2
                _select(rows, start, stop, _start(2 * node + 1, level + 1, count), axis)


@kernel
def _search(
    rows: Doubles, boxes: Doubles, depth: int, queries: Doubles, wanted: Array, distances: Doubles, numbers: Array
) -> None:
    count, first_leaf = len(rows), 1 << depth
    pending, gaps = np.empty(depth + 1, np.int64), np.empty(depth + 1)
    best_leaf, best_row = 1, 0
    for query in range(len(queries)):
        x, y, z, number = queries[query, 0], queries[query, 1], queries[query, 2], int(queries[query, 3])
        if not wanted[number]:
            continue
        best, node, ancestor, waiting = np.inf, best_leaf, best_leaf, 0
        while node:
            if node < first_leaf:
                left, right = _to_box(boxes, 2 * node, x, y, z), _to_box(boxes, 2 * node + 1, x, y, z)
                nearer = 2 * node + (right < left)
                pending[waiting], gaps[waiting] = nearer ^ 1, max(left, right)
                waiting += max(left, right) < best
                if min(left, right) < best:
                    node = nearer
                    continue
            else:
                before = best
                for row in range(_start(node, depth, count), _start(node + 1, depth, count)):
                    squared = _to_row(rows, row, x, y, z)
                    best_row = row if squared < best else best_row
                    best = min(best, squared)
                best_leaf = node if best < before else best_leaf
            node = 0
            while waiting and not node:
                waiting -= 1
                node = pending[waiting] if gaps[waiting] < best else 0
            while ancestor > 1 and not node:
                node = ancestor ^ 1 if _to_box(boxes, ancestor ^ 1, x, y, z) < best else 0
                ancestor >>= 1
        distances[number], numbers[number] = np.sqrt(best), int(rows[best_row, 3])


@kernel
def _thin(
    rows: Doubles, boxes: Doubles, depth: int, turns: Array, squared_radius: float, states: Array, start: int, stop: int
) -> None:
    """A point stays if none of its earlier neighbours does. That can be decided in any order, so memory order is used.

    Threads share `states` without a lock, since two that decide the same point decide it alike.
    """
    count, first_leaf = len(rows), 1 << depth
    pending, neighbours, asked = np.empty(2 * depth + 2, np.int64), [start], [start]
    for first in range(start, stop):
        asked.append(first)
        while asked:
            point = asked.pop()
            if states[point] != _UNDECIDED:
                continue
            x, y, z = rows[point, 0], rows[point, 1], rows[point, 2]
            ancestor = first_leaf + (((point + 1) << depth) - 1) // count
            pending[0], waiting = ancestor, 1
            while ancestor > 1:
                pending[waiting] = ancestor ^ 1
                waiting += _to_box(boxes, ancestor ^ 1, x, y, z) <= squared_radius
                ancestor >>= 1
            neighbours.clear()
            while waiting:
                waiting -= 1
                node = pending[waiting]
                if node < first_leaf:
                    for child in range(2 * node, 2 * node + 2):
                        pending[waiting] = child
                        waiting += _to_box(boxes, child, x, y, z) <= squared_radius
                else:
                    for row in range(_start(node, depth, count), _start(node + 1, depth, count)):
                        if _to_row(rows, row, x, y, z) <= squared_radius and row != point:
                            neighbours.append(row)
            earliest = point
            for row in neighbours:
                earliest = row if states[row] != _REMOVED and turns[row] < turns[earliest] else earliest
            if earliest == point:
                for row in neighbours:
                    states[row] = _REMOVED
                states[point] = _STAYS
            elif states[earliest] == _STAYS:
                states[point] = _REMOVED
            else:
                asked.append(point)
                asked.append(earliest)
