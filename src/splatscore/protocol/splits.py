"""Choosing the views that a protocol scores."""

import difflib
import math
import posixpath
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import PurePosixPath

import numpy as np
from natsort import natsort_keygen

from splatscore.model.dataset import Dataset, View
from splatscore.model.errors import InputError, unknown_name
from splatscore.protocol.axes import Protocol

NAMED_SPLITS = ("test", "val", "val-else-test", "train", "all")
HOLDOUT_RULE = re.compile(r"every-([1-9]\d*)|fraction-(0?\.\d+)|nerfstudio")

natural_key = natsort_keygen()
_ORDERS = {
    "name": lambda view: view.listed_as or view.name,
    "stem": lambda view: PurePosixPath(view.listed_as or view.name).name.partition(".")[0],
    "natural": lambda view: natural_key(view.name),
    "id": lambda view: view.number,
    "file": lambda view: 0,
}


def select_views(dataset: Dataset, protocol: Protocol, listed: Collection[str] | None = None) -> tuple[str, list[View]]:
    """The name of the chosen set, and its views in the order in which the trainer would number them.

    `listed` holds the names in the file that `protocol.split` points to, if it does.
    """
    if listed is not None:
        if not (views := _find_listed(_once_each(dataset.views), listed, dataset)):
            raise InputError(f"{protocol.split}: it names no views. Put one name on each line.")
        return "list", distinctly_named(views)
    split = protocol.split
    if HOLDOUT_RULE.fullmatch(split):
        pool = _once_each(dataset.views) if protocol.own_split else _trainable(dataset.views)
        held_out = _divide(pool, *holdout_of(dataset.kind, protocol, split))["test"]
        if not held_out:
            raise InputError(f"{dataset}: {split} holds out none of its {len(pool)} views. Choose another --split.")
        return "test", distinctly_named(held_out)
    if dataset.prepared or dataset.kind == "images":
        own = dataset.views[0].split or "all"
        if split not in {own, "all", "test", "val-else-test"} and (split != "val" or own == "train"):
            raise InputError(
                f"{dataset}: these pictures have no {split} split. Give the dataset, or leave out --split."
            )
        return own, list(dataset.views)
    sets = view_sets(dataset, protocol)
    # Trainers give one held-out set either name. Only Blender's val is a set of its own, for which none stands in.
    if split == "val-else-test" or (split == "val" and dataset.kind != "blender"):
        split = "val" if sets["val"] else "test"
    elif split == "test" and not sets["test"] and sets["val"]:
        split = "val"
    if not sets[split]:
        others = ", ".join(name for name, views in sets.items() if views)
        raise InputError(f"{dataset}: there are no {split} views. Choose with --split among: {others}.")
    return split, distinctly_named(sets[split])


def view_sets(dataset: Dataset, protocol: Protocol, rule: str | None = None) -> dict[str, list[View]]:
    """The dataset's train, val, test and all views. Where it names no split, the held-out views are "test"."""
    sets = {name: [view for view in dataset.views if view.split == name] for name in ("train", "val", "test")}
    everything = _once_each(dataset.views)
    if dataset.kind != "blender" and not any(sets.values()):
        # The order of such a file is arbitrary, and no trainer numbers its renders by it.
        everything.sort(key=_ORDERS[holdout_of(dataset.kind, protocol, rule)[1]])
    if not (protocol.own_split and (sets["val"] or sets["test"])):
        # Blender's files are apart, whereas a list of names divides one pool, which a trainer may divide otherwise.
        pool = _trainable(dataset.views) if dataset.kind == "blender" else everything
        sets = {"val": [], **_divide(pool, *holdout_of(dataset.kind, protocol, rule))}
    elif not sets["train"]:
        sets["train"] = [view for view in dataset.views if view.split is None]
    return {**sets, "all": everything}


def holdout_of(kind: str, protocol: Protocol, rule: str | None = None) -> tuple[str, str]:
    """The rule and the order that hold out views of this kind of dataset. nerfstudio has a parser for each kind."""
    rule = rule or protocol.holdout
    if rule != "nerfstudio":
        return rule, protocol.holdout_order
    return ("every-8", "id") if kind == "colmap" else ("fraction-0.9", protocol.holdout_order)


def assign_splits(views: Sequence[View], lists: Mapping[str, Iterable[str]], order: str, source: object) -> list[View]:
    """The views with the splits that a dataset's lists of names give them. One in two lists appears in both.

    The lists only choose, so the views come in `order`, by which the trainer numbers its renders.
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
    return [view for view in views if view.split in {None, "train"}] or list(views)


def _once_each(views: Sequence[View]) -> list[View]:
    return list({(view.picture, view.camera, view.name): view for view in views}.values())


def _divide(views: Sequence[View], rule: str, order: str) -> dict[str, list[View]]:
    match = HOLDOUT_RULE.fullmatch(rule)
    assert match
    ordered = sorted(views, key=_ORDERS[order])
    if match[1]:
        trained = {index for index in range(len(ordered)) if index % int(match[1])}
    else:
        trained = set(np.linspace(0, len(ordered) - 1, math.ceil(len(ordered) * float(match[2])), dtype=int).tolist())
    return {
        "train": [view for index, view in enumerate(ordered) if index in trained],
        "test": [view for index, view in enumerate(ordered) if index not in trained],
    }


def distinctly_named(views: Sequence[View]) -> list[View]:
    """Blender has an r_0 in every split, so a set that spans splits prefixes them."""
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
    """By a view's name, listed path or file name, and in any case where that leaves no doubt."""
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
    """Blender's files follow the camera's path. Elsewhere the order of a file is arbitrary, and names do."""
    if dataset.kind == "blender" or dataset.prepared:
        return sorted(views, key=lambda view: (view.split or "", view.number))
    return sorted(views, key=_ORDERS["natural"])
