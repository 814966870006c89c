"""Finding each view's render by name."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TypeVar

from splatscore.formats.runs.layout import position_name
from splatscore.model.dataset import View
from splatscore.model.errors import InputError
from splatscore.protocol.splits import qualified_name

Render = TypeVar("Render")


def pair_renders(renders: Mapping[str, Render], views: Sequence[View], source: object) -> dict[str, Render]:
    """The renders by view name, without the views that have none. `views` are in the protocol's order."""
    if _is_numbered_by_position(renders, views):
        if sorted(map(int, renders)) != list(range(len(views))):
            raise InputError(
                f"{source}: {len(renders)} renders are numbered by position, up to {max(renders)}, and the truth has "
                f"{len(views)} views. Render them all, or choose the views that they show with --split or the "
                "trainer's --protocol."
            )
        return {view.name: renders[name] for view, name in zip(views, sorted(renders), strict=True)}
    by_base: dict[str, list[str]] = {}
    for name in sorted(renders.keys() - {view.name for view in views}):
        by_base.setdefault(name.rpartition("/")[2], []).append(name)
    bases = [view.name.rpartition("/")[2] for view in views]
    sharing = Counter(bases)
    paired = {}
    for view, base in zip(views, bases, strict=True):
        names = [name for name in dict.fromkeys([view.name, qualified_name(view)]) if name in renders]
        if not names and sharing[base] == 1:
            names = [name for name in by_base.get(base, []) if not _is_of_another_split(name, view)]
        if len(names) > 1:
            candidates = " and ".join(str(renders[name]) for name in names[:2])
            raise InputError(
                f"{candidates} could each be the view {view.name}. Give the one folder that holds the renders."
            )
        if names:
            paired[view.name] = renders[names[0]]
    return paired


def pair_in_order(renders: Mapping[str, Render], views: Sequence[View]) -> dict[str, Render]:
    """Arrays without names can only go by position."""
    if len(renders) != len(views):
        raise InputError(
            f"The prediction has {len(renders)} images and the truth {len(views)}. Give one for each view."
        )
    return {view.name: render for view, render in zip(views, renders.values(), strict=True)}


def _is_of_another_split(name: str, view: View) -> bool:
    """Blender has an r_0 in every split, and train/r_0 is no render of the test view."""
    named = {"train", "val", "test"} & {*name.split("/")[:-1]}
    return bool(named) and view.split in view.listed_as.split("/") and view.split not in named


def _is_numbered_by_position(renders: Mapping[str, object], views: Sequence[View]) -> bool:
    """Whether the renders are Inria's 00000.png and onward, or a NeRF's 000.png, and not named after the views."""
    digits = {len(name) for name in renders}
    if len(digits) != 1 or min(digits) < 3 or not all(name.isdecimal() for name in renders):
        return False
    # Photos may be called 00000 as well. Their renders go by name, unless some are no view's.
    names = {view.name for view in views}
    if names <= renders.keys() or renders.keys() <= names:
        return False
    # Among numbered photos, only Inria's five digits can be told from the photos' own numbers, padded otherwise.
    return not any(name.isdecimal() for name in names) or max(renders) == position_name(len(renders) - 1)
