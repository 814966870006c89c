"""Find each view's render. Where the names can be read in several ways, the pixels decide."""

import contextlib
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from splatscore.model.dataset import Picture, View
from splatscore.model.errors import InputError
from splatscore.protocol.splits import natural_key, qualified_name
from splatscore.scene.resemblance import PROBED_VIEWS, fits_clearly_better, overrules, spread_over, wins_most
from splatscore.scene.thumbnails import Thumbnails

_NUMBERED = re.compile(r"([^/]*?)(\d+)([^/\d]*)")
_COLOUR_WORDS = {"", "color", "colour", "rgb", "render", "rendered", "renders", "pred", "img", "image"}
_SORT_KEYS: tuple[Callable[[View], Any], ...] = (
    lambda view: view.number,
    lambda view: view.name,
    lambda view: natural_key(view.name),
)
_MOST_PERIODS = 5


@dataclass(frozen=True)
class Pairing:
    rule: str
    """"name", "number", "order", "order-of-all" or "pixels"."""
    names: Mapping[str, str]
    """The render's name for each view that has one."""
    was_measured: bool = False
    period: int = 1
    """It is N if the renders show only every Nth view."""

    @property
    def words(self) -> str:
        return {
            "name": "by name",
            "number": "by the number in their names",
            "order": "in the order of the scored views",
            "order-of-all": "in the order of all the dataset's views",
            "pixels": "by the ground truth that was saved beside each render",
        }[self.rule]


def pair_renders(
    renders: Mapping[str, Picture], splits: Sequence[Sequence[View]], all_views: Sequence[View], source: object
) -> Pairing:
    """Pair renders with the views of the first split, unless the pixels show that they count those of another.

    Every list of views is in the protocol's order.
    """
    pairing = _usual_pairing(renders, splits, all_views, source)
    if pairing.rule != "name" or pairing.was_measured:
        return pairing
    return _with_names_checked(pairing, renders, splits, all_views, source)


def _usual_pairing(
    renders: Mapping[str, Picture], splits: Sequence[Sequence[View]], all_views: Sequence[View], source: object
) -> Pairing:
    """Pair by name, or else by the numbers in the names."""
    views = splits[0]
    by_name = Pairing("name", match_names(renders, views))
    if len(by_name.names) == len(views) == len(renders):
        return by_name
    named_after_views = {*match_names(renders, all_views).values()}
    if len(by_name.names) == len(views) and len(named_after_views) == len(renders):
        return by_name
    numbers = _numbers_of(renders)
    # Bare numbers may be positions although photos have such names. Longer names usually mean the photos.
    if not by_name.names.keys() >= {view.name for view in views} and not all(map(str.isdecimal, named_after_views)):
        return by_name
    candidates = [by_name] if len(by_name.names) >= min(len(views), max(2, len(views) - 1)) else []
    for pairing in _numbered_pairings(numbers, views, all_views):
        if all(pairing.names != other.names for other in candidates):
            candidates.append(pairing)
    if len(candidates) > 1:
        return _in_best_order(_choose_by_pixels(candidates, renders, views, source), renders, splits)
    if not candidates and not by_name.names and numbers and (partial := _partial_pairing(numbers, views, source)):
        candidates = [partial]
    if not candidates or candidates[0] is by_name:
        return by_name
    # Bare numbers in order are what trainers write. Any other reading of the numbers has to be confirmed.
    pairing = _in_best_order(candidates[0], renders, splits)
    is_usual = pairing.rule == "order" and all(map(str.isdecimal, numbers.values()))
    return pairing if is_usual else _confirmed(pairing, renders, split_of(pairing, splits), source)


def split_of(pairing: Pairing, splits: Sequence[Sequence[View]]) -> Sequence[View]:
    """Find the first split that has all the paired views."""
    return next((views for views in splits if pairing.names.keys() <= {view.name for view in views}), splits[0])


def _usual_orders(views: Sequence[View]) -> list[list[View]]:
    """A script may take the views in the order of their file, or sort them with r_10 before or after r_2."""
    orders = [tuple(views), *(tuple(sorted(views, key=key)) for key in _SORT_KEYS)]
    return [list(order) for order in dict.fromkeys(orders)]


def _in_best_order(pairing: Pairing, renders: Mapping[str, Picture], splits: Sequence[Sequence[View]]) -> Pairing:
    """Keep a pairing in order, unless the pixels show that the renders count the views in another usual order."""
    views = splits[0]
    if pairing.rule != "order" or len(pairing.names) < len(views):
        return pairing
    paired = best = sorted(views, key=lambda view: natural_key(pairing.names[view.name]))
    names, thumbnails = [pairing.names[view.name] for view in paired], Thumbnails()
    for other in (order for split in splits if len(split) == len(views) for order in _usual_orders(split)):
        # An image that is missing or damaged stops the scoring later, if its view is scored.
        with contextlib.suppress(InputError):
            if fits_clearly_better(thumbnails, [renders[name] for name in names], other, best):
                best = other
    return pairing if best is paired else replace(pair_in_order(names, best), was_measured=True)


def _with_names_checked(
    by_name: Pairing,
    renders: Mapping[str, Picture],
    splits: Sequence[Sequence[View]],
    all_views: Sequence[View],
    source: object,
) -> Pairing:
    """Keep the pairing by name, unless the pixels show that the numbers in the names are positions."""
    numbers, views, thumbnails = _numbers_of(renders), splits[0], Thumbnails()
    readings = list(_positional_readings(numbers, splits, all_views))
    if not readings:
        return by_name
    named = _images_shown(Pairing("name", match_names(renders, all_views)), all_views) | _images_shown(by_name, views)
    best, shown = by_name, named
    for reading, counted in readings:
        other = _images_shown(reading, counted)
        with contextlib.suppress(InputError):
            if overrules(thumbnails, renders, other, named) and (
                best is by_name or overrules(thumbnails, renders, other, shown, ratio=1)
            ):
                best, shown = replace(reading, was_measured=True), other
    # A series that starts before the views or ends after them is no likelier to hold names than positions.
    is_offset = not named.keys() >= {numbers[min(numbers)], numbers[max(numbers)]}
    usual = readings[0][0]
    disagree = any(usual.names.get(view, name) != name for view, name in by_name.names.items())
    if best is by_name and is_offset and disagree and len(by_name.names) < len(views):
        return _choose_by_pixels([by_name, usual], renders, views, source)
    return best


def _positional_readings(
    numbers: Mapping[int, str], splits: Sequence[Sequence[View]], all_views: Sequence[View]
) -> Iterator[tuple[Pairing, Sequence[View]]]:
    """List the ways in which the numbers can count views from 0 or from 1, each with the views that it counts."""
    views = splits[0]
    if len(numbers) < 2:
        return
    scored = {view.picture: view for view in views}
    for first in (1, 0) if min(numbers) == 1 else (0,):
        count = max(numbers) + 1 - first
        pools = [(split, 1) for split in splits if count <= len(split)]
        pools += [(views, period) for period in _periods(count, len(views))[:_MOST_PERIODS]]
        for pool, period in pools:
            for order in _usual_orders(pool):
                names = {order[(number - first) * period].name: name for number, name in numbers.items()}
                yield Pairing("order", names, period=period), pool
        for order in _usual_orders(all_views) if len(views) < count == len(all_views) else ():
            places = {view.picture: place for place, view in enumerate(order, first)}
            names = {v.name: numbers[places[image]] for image, v in scored.items() if places.get(image) in numbers}
            yield Pairing("order-of-all", names), views


def _periods(count: int, total: int) -> list[int]:
    """List each N above 1 for which every Nth of `total` views gives `count` views."""
    return [period for period in range(2, total) if len(range(0, total, period)) == count > 1]


def _images_shown(pairing: Pairing, views: Sequence[View]) -> dict[str, Picture]:
    """Give the ground truth of each paired render, by the render's name."""
    return {pairing.names[view.name]: view.picture for view in views if view.name in pairing.names}


def match_names(renders: Collection[str], views: Sequence[View]) -> dict[str, str]:
    """Pair by path, or else by base name. Views without a render are left out."""
    unclaimed: dict[str, list[str]] = {}
    for name in sorted({*renders} - {view.name for view in views}):
        *folders, base = name.split("/")
        # Feed-forward methods save SCENE/color/000012.png for the view SCENE/000012.
        for alias in {base, "/".join([*(part for part in folders if part.lower() not in _COLOUR_WORDS), base])}:
            unclaimed.setdefault(alias, []).append(name)
    aliases = {view: _aliases(view) for view in views}
    sharing = Counter(alias for each in aliases.values() for alias in each)
    paired = {}
    for view in views:
        names = [name for name in dict.fromkeys([view.name, qualified_name(view)]) if name in renders]
        for alias in aliases[view]:
            if not names and sharing[alias] == 1:
                names = [name for name in unclaimed.get(alias, []) if not _is_of_another_split(name, view)]
        if len(names) > 1:
            files = [str(renders[name]) if isinstance(renders, Mapping) else name for name in names[:2]]
            raise InputError(
                f"{' and '.join(files)} could each be the view {view.name}. Give the one folder that holds the renders."
            )
        if names:
            paired[view.name] = names[0]
    return paired


def match_recorded(names: Collection[str], views: Sequence[View]) -> dict[str, str]:
    """Pair the names in a run's scores with the run's own test views."""
    with contextlib.suppress(InputError):
        by_name = match_names(names, views)
        numbers = _numbers_of(names)
        if len(by_name) < len(views) and sorted(numbers) == list(range(len(views))):
            return {view.name: numbers[index] for index, view in enumerate(views)}
        return by_name
    return {}


def pair_in_order(renders: Collection[str], views: Sequence[View]) -> Pairing:
    """Pair images that have no names, such as a list of arrays."""
    if len(renders) != len(views):
        raise InputError(
            f"The prediction has {len(renders)} images and the ground truth {len(views)}. Give one for each view."
        )
    return Pairing("order", {view.name: name for view, name in zip(views, renders, strict=True)})


def pair_by_saved_truth(saved: Sequence[View], views: Sequence[View], source: object) -> Pairing:
    """Pair renders that are in a random order, by finding the view whose image was saved beside each."""
    thumbnails = Thumbnails()
    names = {
        min(views, key=lambda view: thumbnails.error([(copy.picture, view.picture)])).name: copy.name for copy in saved
    }
    if not len(names) == len(saved) == len(views):
        raise InputError(
            f"{source}: its {len(saved)} saved images are not the {len(views)} views that were chosen. Leave out the "
            "dataset to score them against the ground truth that is saved beside them."
        )
    return Pairing("pixels", names, was_measured=True)


def _aliases(view: View) -> list[str]:
    base = view.name.rpartition("/")[2]
    return list(dict.fromkeys([view.name, base, base.partition(".")[0]]))


def _is_of_another_split(name: str, view: View) -> bool:
    """The Blender format has an r_0 in every split, and train/r_0 is not a render of the test view."""
    named = {"train", "val", "test"} & {*name.split("/")[:-1]}
    return bool(named) and view.split in view.listed_as.split("/") and view.split not in named


def _numbers_of(renders: Collection[str]) -> dict[int, str]:
    """Index renders such as 00003 or color_003 by number. Of several such series, only the colour images count."""
    series: dict[tuple[str, str], dict[int, str]] = {}
    for name in renders:
        if match := _NUMBERED.fullmatch(name):
            numbers = series.setdefault((match[1], match[3]), {})
            if numbers.setdefault(int(match[2]), name) != name:
                return {}
    if len(series) > 1:
        series = {ends: each for ends, each in series.items() if "".join(ends).strip("_-. ").lower() in _COLOUR_WORDS}
    return next(iter(series.values())) if len(series) == 1 else {}


def _numbered_pairings(
    numbers: Mapping[int, str], views: Sequence[View], all_views: Sequence[View]
) -> Iterator[Pairing]:
    """List the readings of the renders' numbers that give every view a render."""
    ordered = [numbers[number] for number in sorted(numbers)]
    counts_up = bool(numbers) and min(numbers) <= 1 and max(numbers) - min(numbers) == len(numbers) - 1
    if counts_up and len(numbers) == len(views):
        yield Pairing("order", {view.name: name for view, name in zip(views, ordered, strict=True)})
    positions = {view.picture: index for index, view in enumerate(all_views)}
    places = [positions.get(view.picture, -1) for view in views]
    if counts_up and len(numbers) == len(all_views) and -1 not in places:
        yield Pairing("order-of-all", {view.name: ordered[k] for view, k in zip(views, places, strict=True)})
    elif sorted(places) == sorted(numbers):
        yield Pairing("order-of-all", {view.name: numbers[k] for view, k in zip(views, places, strict=True)})
    # A few photos' numbers may lie among the positions of many renders, which proves nothing.
    own = _own_numbers(views)
    if own and {*own} <= numbers.keys() and (not counts_up or len(numbers) in {len(views), len(all_views)}):
        yield Pairing("number", {view.name: numbers[number] for view, number in zip(views, own, strict=True)})


def _own_numbers(views: Sequence[View]) -> list[int]:
    """Read the number in each view's name, if they all have one and no two are equal."""
    matches = [_NUMBERED.fullmatch(view.name.rpartition("/")[2]) for view in views]
    numbers = [int(match[2]) for match in matches if match]
    return numbers if len({*numbers}) == len(views) else []


def _partial_pairing(numbers: Mapping[int, str], views: Sequence[View], source: object) -> Pairing | None:
    """Pair numbered renders that cover only some views, where that is unambiguous. Refuse a wrong count."""
    ordered = sorted(numbers)
    if len(ordered) > 2 and ordered[1] > 1 and ordered == list(range(0, len(views), ordered[1])):
        # Some trainers save only every Nth test render, under its position.
        return Pairing("order", {views[number].name: numbers[number] for number in ordered}, period=ordered[1])
    own = dict(zip(_own_numbers(views), views, strict=False))
    if ordered[-1] >= 2 * len(ordered) and numbers.keys() <= own.keys():
        return Pairing("number", {own[number].name: name for number, name in numbers.items()})
    if ordered[0] > 1:
        return None
    periods = _periods(len(numbers), len(views))
    period = f" (every-{8 if 8 in periods else periods[0]} would give {len(numbers)})" if periods else ""
    raise InputError(
        f"{source}: {len(numbers)} renders are numbered by position, up to {numbers[ordered[-1]]}, and the ground "
        f"truth has {len(views)} views. Render them all, or choose the views that they show with --split{period} or "
        "the trainer's --protocol."
    )


def _choose_by_pixels(
    candidates: Sequence[Pairing], renders: Mapping[str, Picture], views: Sequence[View], source: object
) -> Pairing:
    thumbnails = Thumbnails()

    def beats(a: Pairing, b: Pairing) -> bool:
        shared = [view for view in views if view.name in a.names and view.name in b.names and view.has_image]
        probed = spread_over([view for view in shared if a.names[view.name] != b.names[view.name]], PROBED_VIEWS)
        contests = [((renders[a.names[v.name]], v.picture), (renders[b.names[v.name]], v.picture)) for v in probed]
        return wins_most(thumbnails, contests) if probed else len(a.names) > len(b.names)

    for candidate in candidates:
        if all(beats(candidate, other) for other in candidates if other is not candidate):
            return replace(candidate, was_measured=True)
    first, second = candidates[:2]
    view = next((name for name in first.names if first.names[name] != second.names.get(name)), views[0].name)
    raise InputError(
        f"{source}: the renders can be paired {first.words} or {second.words}, and the pixels do not show which is "
        f"right. The view {view} would get {first.names.get(view)} or {second.names.get(view)}. Name each render "
        "after its view, and remove the others."
    )


def _confirmed(pairing: Pairing, renders: Mapping[str, Picture], views: Sequence[View], source: object) -> Pairing:
    """Check that the renders fit their views clearly better than they fit the views that are furthest away."""
    paired = [view for view in views if view.name in pairing.names and view.has_image]
    if len(paired) < 2:
        return pairing
    others = [*paired[len(paired) // 2 :], *paired[: len(paired) // 2]]
    if fits_clearly_better(Thumbnails(), [renders[pairing.names[view.name]] for view in paired], paired, others):
        return replace(pairing, was_measured=True)
    raise InputError(
        f"{source}: the renders are not named after the views, and their pixels do not confirm that they pair "
        f"{pairing.words}, such as {pairing.names[paired[0].name]} with {paired[0].name}. Name each render after its "
        "view, or number them from 00000."
    )
