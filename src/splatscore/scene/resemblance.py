"""Decide from the pixels which of two sets of images some renders show."""

from collections.abc import Mapping, Sequence
from typing import TypeVar

from splatscore.model.dataset import Picture, View
from splatscore.protocol.splits import natural_key
from splatscore.scene.thumbnails import Thumbnails

Item = TypeVar("Item")
_Pair = tuple[Picture, Picture]

PROBED_VIEWS = 5
_CLEAR_RATIO = 1.5
"""One pairing wins only if every other has at least this many times its squared error."""


def fits_clearly_better(thumbnails: Thumbnails, renders: Sequence[Picture], *choices: Sequence[View]) -> bool:
    """Say whether the renders, in order, show the first list of views rather than the second."""
    differing = [k for k, (a, b) in enumerate(zip(*choices, strict=True)) if a.picture is not b.picture]
    probed = spread_over(differing, 2)
    first, second = (thumbnails.error((renders[k], views[k].picture) for k in probed) for views in choices)
    return _CLEAR_RATIO * first < second


def overrules(
    thumbnails: Thumbnails,
    renders: Mapping[str, Picture],
    proposed: Mapping[str, Picture],
    current: Mapping[str, Picture],
    ratio: float = _CLEAR_RATIO,
) -> bool:
    """Say whether the renders fit the proposed ground truth clearly better than the current one.

    Both mappings give the ground truth of each render, by the render's name.
    """
    shared = sorted(proposed.keys() & current.keys(), key=natural_key)
    differing = [name for name in shared if proposed[name] is not current[name]]
    probed = spread_over(differing, PROBED_VIEWS)
    contests = [((renders[name], proposed[name]), (renders[name], current[name])) for name in probed]
    if len(probed) < 2 or not wins_most(thumbnails, contests, ratio):
        return False
    # A weak render has a small error against any dull image, so the renders must also vary as the proposed images do.
    names = {*probed, shared[0]}
    mismatches = [
        1 - thumbnails.correlation([(renders[n], images[n]) for n in names]) for images in (proposed, current)
    ]
    # Few views agree more easily by chance, so they need a larger lead.
    return bool(ratio ** (PROBED_VIEWS / len(probed)) * mismatches[0] < mismatches[1])


def wins_most(thumbnails: Thumbnails, contests: Sequence[tuple[_Pair, _Pair]], ratio: float = _CLEAR_RATIO) -> bool:
    """Say whether the first pair fits clearly better in most contests. Votes keep one bad render from deciding."""
    losses, fewest_needed = 0, contests[: (len(contests) + 1) // 2]
    thumbnails.read_together(picture for contest in fewest_needed for pair in contest for picture in pair)
    for first, second in contests:
        losses += ratio * thumbnails.error([first]) >= thumbnails.error([second])
        if 2 * losses >= len(contests):
            return False
    return True


def spread_over(items: list[Item], count: int) -> list[Item]:
    return items[:: max(1, len(items) // count)][:count]
