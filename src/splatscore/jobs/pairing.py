"""Finding each view's render by name."""

from collections.abc import Mapping, Sequence

from splatscore.model.dataset import Picture, View
from splatscore.model.errors import InputError
from splatscore.protocol.splits import qualified_name


def pair_renders(renders: Mapping[str, Picture], views: Sequence[View], source: object) -> dict[str, Picture]:
    """The renders by view name, without the views that have none. `views` are in the protocol's order."""
    by_base: dict[str, list[str]] = {}
    for name in renders:
        by_base.setdefault(name.rpartition("/")[2], []).append(name)
    bases = [view.name.rpartition("/")[2] for view in views]
    bases_are_distinct = len(set(bases)) == len(bases)
    if _is_numbered_by_position(renders, views):
        if len(renders) != len(views):
            raise InputError(
                f"{source}: {len(renders)} renders are numbered by position, and the truth has {len(views)} views. "
                "Render them all, or choose the views that they show with --split or the trainer's --protocol."
            )
        return {view.name: renders[f"{index:05d}"] for index, view in enumerate(views)}
    paired = {}
    for view, base in zip(views, bases, strict=True):
        exact = [name for name in (view.name, qualified_name(view)) if name in renders]
        names = exact[:1] or (by_base.get(base, []) if bases_are_distinct else [])
        if len(names) > 1:
            candidates = " and ".join(str(renders[name]) for name in names[:2])
            raise InputError(
                f"{candidates} could each be the view {view.name}. Give the one folder that holds the renders."
            )
        if names:
            paired[view.name] = renders[names[0]]
    return paired


def _is_numbered_by_position(renders: Mapping[str, Picture], views: Sequence[View]) -> bool:
    """Whether the renders are Inria's 00000.png and onward, and not named after the views."""
    numbered = bool(renders) and renders.keys() == {f"{index:05d}" for index in range(len(renders))}
    if not numbered or all(view.name in renders for view in views):
        return False
    # Photos may be called 00000 as well. Then their renders are named, unless some are no view's.
    return not renders.keys() <= {view.name for view in views} or len(renders) == 1 == len(views)
