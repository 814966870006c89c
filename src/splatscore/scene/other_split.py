"""Refuse numbered renders that show other views. Another split can have as many views as the chosen one."""

import contextlib
import math
from collections.abc import Callable, Mapping, Sequence

from splatscore.model.dataset import Picture, View
from splatscore.model.errors import InputError
from splatscore.scene.resemblance import overrules
from splatscore.scene.thumbnails import Thumbnails

_GOOD_ERROR_SHARE = 0.1
"""A render whose thumbnail has less than this share of a flat image's error shows its view, or a frame near it."""
_NEARBY_VIEWS = 8
_DECISIVE_RATIO = 3
"""One poor render is enough evidence if its error against its own view is this many times that against another."""


def check_split_of_renders(renders: Mapping[str, Picture], views: Sequence[View], ordered: Sequence[View]) -> None:
    """Refuse the renders if they fit other views of the dataset clearly better than `views`.

    `renders` are given by the name of their view, and `ordered` holds all the dataset's views.
    """
    # Neighbouring frames of a video can differ less in their content than a render differs in its brightness.
    thumbnails, render = Thumbnails(ignore_exposure=True), renders[views[-1].name]
    places = {view.picture.path: place for place, view in enumerate(ordered)}
    last = places.get(views[-1].picture.path, 0)
    own_error = thumbnails.error([(render, views[-1].picture)])

    def error_at(place: int) -> float:
        if place == last:
            return own_error
        # An image that is not being scored should not stop the scoring.
        with contextlib.suppress(InputError):
            if 0 <= place < len(ordered) and ordered[place].has_image and ordered[place].name not in renders:
                return thumbnails.error([(render, ordered[place].picture)])
        return math.inf

    def all_fit_better_at(offset: int) -> bool:
        moved = {view.name: places.get(view.picture.path, 0) + offset for view in views}
        others = {name: ordered[place].picture for name, place in moved.items() if 0 <= place < len(ordered)}
        with contextlib.suppress(InputError):
            return overrules(thumbnails, renders, others, {view.name: view.picture for view in views})
        return False

    is_poor = own_error >= _GOOD_ERROR_SHARE * thumbnails.variance(views[-1].picture)
    # The last view of a split of this size lies near ours, unless that split is the first views of the dataset.
    nearby = last, *range(last - _NEARBY_VIEWS, last + _NEARBY_VIEWS + 1), len(views) - 1
    best = min(nearby, key=error_at) if is_poor else _nearest_minimum(last, error_at)
    if best != last and ((is_poor and _DECISIVE_RATIO * error_at(best) < own_error) or all_fit_better_at(best - last)):
        raise InputError(
            f"{render}: by its number this is the render of {views[-1].name}, but it looks like {ordered[best].name}, "
            "so the renders are of another split. Name each render after its view, or choose their views with --split."
        )


def _nearest_minimum(start: int, error_at: Callable[[int], float]) -> int:
    """Follow the frames for as long as the error falls. Most renders then cost only their two neighbours."""
    place = start
    for _ in range(_NEARBY_VIEWS):
        place = min(place, place - 1, place + 1, key=error_at)
    return place
