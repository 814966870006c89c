"""Choose the views that a protocol scores."""

import difflib
import posixpath
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import PurePosixPath

from natsort import natsort_keygen

from splatscore.model.dataset import Dataset, View
from splatscore.model.errors import InputError, unknown_name
from splatscore.protocol.axes import HOLDOUT_RULE as HOLDOUT_RULE
from splatscore.protocol.axes import NAMED_SPLITS as NAMED_SPLITS
from splatscore.protocol.axes import Protocol
from splatscore.protocol.holdout import DIETNERF_TRAINING_VIEWS, divide, spread_evenly

KEYFRAME = "keyframe"
"""The split of a view that a SLAM run trained on."""

natural_key = natsort_keygen()
_ORDERS = {
    "name": lambda view: view.listed_as or view.name,
    "stem": lambda view: PurePosixPath(view.listed_as or view.name).name.partition(".")[0],
    "natural": lambda view: natural_key(view.name),
    "id": lambda view: view.number,
    "file": lambda view: 0,
}


def select_views(dataset: Dataset, protocol: Protocol, listed: Collection[str] | None = None) -> tuple[str, list[View]]:
    """Give the name of the chosen split, and its views in the order in which the trainer would number them.

    `listed` holds the names in the file that `protocol.split` points to, if it does.
    """
    if listed is not None:
        if not (views := _find_listed(_once_each(dataset.views), listed, dataset)):
            raise InputError(f"{protocol.split}: it names no views. Put one name on each line.")
        return "list", distinctly_named(views)
    split = protocol.split
    if HOLDOUT_RULE.fullmatch(split):
        pool = _once_each(dataset.views) if protocol.own_split else _trainable(dataset.views)
        held_out = _divide(pool, dataset, protocol, split)["test"]
        if not held_out:
            raise InputError(f"{dataset}: {split} holds out none of its {len(pool)} views. Choose another --split.")
        return "test", distinctly_named(held_out)
    if not dataset.can_be_split:
        own = dataset.views[0].split or "all"
        if split not in {own, "all", "test", "val-else-test"} and (split != "val" or own == "train"):
            raise InputError(f"{dataset}: these images have no {split} split. Give the dataset, or leave out --split.")
        return own, list(dataset.views)
    sets = view_sets(dataset, protocol)
    # Trainers call their one held-out set either val or test. Only the Blender format has both.
    if split == "val-else-test" or (split == "val" and not dataset.has_split_files):
        split = "val" if sets["val"] else "test"
    elif split == "test" and not sets["test"] and sets["val"]:
        split = "val"
    if not sets[split]:
        others = ", ".join(name for name, views in sets.items() if views)
        raise InputError(f"{dataset}: there are no {split} views. Choose with --split among: {others}.")
    return split, distinctly_named(sets[split])


def view_sets(dataset: Dataset, protocol: Protocol, rule: str | None = None) -> dict[str, list[View]]:
    """Give the dataset's train, val, test and all views. If it lists no split, the held-out views are "test"."""
    sets = {name: [view for view in dataset.views if view.split == name] for name in ("train", "val", "test")}
    everything = _once_each(dataset.views)
    if not dataset.has_split_files and not any(sets.values()):
        # The order of such a file is arbitrary, and no trainer numbers its renders by it.
        everything.sort(key=_ORDERS[holdout_of(dataset.kind, protocol, rule)[1]])
    if not (protocol.own_split and (sets["val"] or sets["test"])):
        # A trainer that ignores a list of names divides all views. In the Blender format it reads only the train file.
        pool = _trainable(dataset.views) if dataset.has_split_files else everything
        sets = {"val": [], **_divide(pool, dataset, protocol, rule)}
    elif dataset.has_split_files and protocol.blender_views != "all":
        chosen = DIETNERF_TRAINING_VIEWS if protocol.blender_views == "dietnerf" else range(8)
        sets |= {"train": [view for k, view in enumerate(sets["train"]) if k in chosen], "test": sets["test"][::8]}
    else:
        train = sets["train"] or [view for view in dataset.views if view.split is None]
        sets["train"] = [train[k] for k in spread_evenly(len(train), protocol.train_views)]
    return {**sets, "all": everything}


def holdout_of(kind: str, protocol: Protocol, rule: str | None = None) -> tuple[str, str]:
    """Give the holdout rule and order for this kind of dataset. nerfstudio and brush have a parser for each kind."""
    rule, order = rule or protocol.holdout, str(protocol.holdout_order)
    if order == "name-if-colmap":
        order = "name" if kind == "colmap" else "file"
    if rule != "nerfstudio":
        return rule, order
    return ("every-8", "id") if kind == "colmap" else ("fraction-0.9", order)


def assign_splits(views: Sequence[View], lists: Mapping[str, Iterable[str]], order: str, source: object) -> list[View]:
    """Give each view the split of the list that names it. A view that is in two lists appears twice.

    The order of a list has no meaning, so the views come in `order`, by which the trainer numbers its renders.
    """
    if not lists:
        return list(views)
    members = {split: set(_find_listed(views, names, source)) for split, names in lists.items()}
    if members.keys() == {"train"}:
        members["test"] = set(views) - members["train"]
    if members.get("val") == members.get("test"):
        members.pop("val", None)
    return [
        labelled
        for view in sorted(views, key=_ORDERS[order])
        for labelled in [replace(view, split=split) for split in members if view in members[split]] or [view]
    ]


def _trainable(views: Sequence[View]) -> list[View]:
    return [view for view in views if view.split in {None, "train", KEYFRAME}] or list(views)


def _once_each(views: Sequence[View]) -> list[View]:
    return list({(view.picture, view.camera, view.name): view for view in views}.values())


def _divide(views: Sequence[View], dataset: Dataset, protocol: Protocol, rule: str | None) -> dict[str, list[View]]:
    rule, order = holdout_of(dataset.kind, protocol, rule)
    ordered = sorted(views, key=_ORDERS[order])
    train, test = ([ordered[k] for k in part] for part in divide(len(ordered), rule, protocol.train_views))
    if keyframes := [view for view in ordered if view.split == KEYFRAME]:
        train, test = keyframes, [view for view in test if view.split != KEYFRAME]
    return {"train": train, "test": test}


def with_keyframes(dataset: Dataset, keyframes: Iterable[int], protocol: Protocol) -> Dataset:
    """Mark the frames at these positions as a SLAM run's keyframes, so that no holdout rule chooses them."""
    ordered = sorted(_once_each(dataset.views), key=_ORDERS[holdout_of(dataset.kind, protocol)[1]])
    positions = set(keyframes)
    if outside := positions - {*range(len(ordered))}:
        raise InputError(
            f"{protocol.keyframes}: it lists frame {max(outside)}, and {dataset} has the frames 0 to "
            f"{len(ordered) - 1}. Give the whole sequence that the run used."
        )
    views = [replace(view, split=KEYFRAME if k in positions else None) for k, view in enumerate(ordered)]
    return replace(dataset, views=views)


def distinctly_named(views: Sequence[View]) -> list[View]:
    """Put the split before each name if names repeat. The Blender format has an r_0 in every split."""
    if max(Counter(view.name for view in views).values(), default=1) == 1:
        return list(views)
    named: dict[str, View] = {}
    for view in views:
        if (name := qualified_name(view)) in named:
            raise InputError(
                f"{named[name].picture} and {view.picture} are both the view {view.name}. Rename one, or list it once."
            )
        named[name] = replace(view, name=name)
    return list(named.values())


def qualified_name(view: View) -> str:
    return f"{view.split}/{view.name}" if view.split else view.name


def _as_typed(name: str) -> str:
    return posixpath.normpath(unicodedata.normalize("NFC", name.strip().replace("\\", "/")))


def _find_listed(views: Sequence[View], listed: Iterable[str], source: object) -> list[View]:
    """Find views by name, listed path or file name. Letter case is ignored if only one view matches."""
    known: dict[str, list[View]] = {}
    folded: dict[str, list[View]] = {}
    for view in views:
        path, qualified = view.picture.path, qualified_name(view)
        aliases = {view.name, qualified, view.listed_as, *((path.name, qualified + path.suffix) if path else ())} - {""}
        for alias in set(map(_as_typed, aliases)):
            known.setdefault(alias, []).append(view)
            folded.setdefault(alias.casefold(), []).append(view)
    chosen = []
    for name in map(_as_typed, filter(str.strip, listed)):
        found = list(dict.fromkeys(known.get(name) or folded.get(name.casefold(), [])))
        if not found:
            nearest = difflib.get_close_matches(name, known, n=5, cutoff=0)
            raise unknown_name(f"view of {source}", name, nearest)
        if len(found) > 1:
            candidates = " or ".join(view.listed_as or qualified_name(view) for view in found)
            raise InputError(f"{source}: {name!r} could be {candidates}. List one of those.")
        chosen.append(found[0])
    return list(dict.fromkeys(chosen))


def in_capture_order(dataset: Dataset, views: Sequence[View]) -> list[View]:
    """Sort views along the camera's path: by position in a Blender file, and otherwise by name."""
    if dataset.has_split_files or dataset.prepared:
        return sorted(views, key=lambda view: (view.split or "", view.number))
    return sorted(views, key=_ORDERS["natural"])
