"""Choosing the views that a protocol scores."""

import math
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import PurePosixPath

import numpy as np
from natsort import natsort_keygen

from splatscore.model.dataset import Dataset, View
from splatscore.model.errors import InputError, unknown_name
from splatscore.protocol.axes import Protocol

NAMED_SPLITS = ("test", "val", "val-else-test", "train", "all")
HOLDOUT_RULE = re.compile(r"every-([1-9]\d*)|fraction-(0?\.\d+)")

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
        return "list", _listed_views(dataset, listed)
    split, rule = protocol.split, protocol.holdout
    if HOLDOUT_RULE.fullmatch(split):
        pool = (
            [view for view in dataset.views if view.split in {None, "train"}]
            if not protocol.own_split
            else dataset.views
        )
        return "test", _distinctly_named(_divide(pool, split, protocol)["test"])
    if dataset.prepared or dataset.kind == "images":
        own = dataset.views[0].split or "all"
        if split not in {own, "all", "test", "val-else-test"} and (split, own) != ("val", "test"):
            raise InputError(
                f"{dataset}: these pictures have no {split} split. Give the dataset, or leave out --split."
            )
        return own, list(dataset.views)
    sets = view_sets(dataset, protocol, rule)
    if split == "val-else-test":
        split = "val" if sets["val"] else "test"
    if not sets[split]:
        others = ", ".join(name for name, views in sets.items() if views)
        raise InputError(f"{dataset}: there are no {split} views. Choose with --split among: {others}.")
    return split, _distinctly_named(sets[split])


def view_sets(dataset: Dataset, protocol: Protocol, rule: str | None = None) -> dict[str, list[View]]:
    """The dataset's train, val, test and all views. Where it names no split, the held-out views are "test"."""
    sets = {name: [view for view in dataset.views if view.split == name] for name in ("train", "val", "test")}
    if not (protocol.own_split and (sets["val"] or sets["test"])):
        sets = {"val": [], **_divide(sets["train"] or dataset.views, rule or protocol.holdout, protocol)}
    return {**sets, "all": list(dataset.views)}


def _divide(views: Sequence[View], rule: str, protocol: Protocol) -> dict[str, list[View]]:
    match = HOLDOUT_RULE.fullmatch(rule)
    assert match
    ordered = sorted(views, key=_ORDERS[protocol.holdout_order])
    if match[1]:
        trained = {index for index in range(len(ordered)) if index % int(match[1])}
    else:
        trained = set(np.linspace(0, len(ordered) - 1, math.ceil(len(ordered) * float(match[2])), dtype=int).tolist())
    return {
        "train": [view for index, view in enumerate(ordered) if index in trained],
        "test": [view for index, view in enumerate(ordered) if index not in trained],
    }


def _distinctly_named(views: Sequence[View]) -> list[View]:
    """Blender has an r_0 in every split, so a set that spans splits prefixes them."""
    if max(Counter(view.name for view in views).values(), default=1) == 1:
        return list(views)
    return [replace(view, name=qualified_name(view)) for view in views]


def qualified_name(view: View) -> str:
    return f"{view.split}/{view.name}" if view.split else view.name


def _listed_views(dataset: Dataset, listed: Collection[str]) -> list[View]:
    known: dict[str, list[View]] = {}
    for view in dataset.views:
        for alias in {
            view.name,
            view.listed_as,
            qualified_name(view),
            view.picture.path.name if view.picture.path else "",
        } - {""}:
            known.setdefault(alias, []).append(view)
    chosen = []
    for name in listed:
        if name not in known:
            raise unknown_name(f"view of {dataset}", name, list(known)[:12] if len(known) > 200 else known)
        if len(known[name]) > 1:
            raise InputError(
                f"{dataset}: {name!r} could be {' or '.join(map(qualified_name, known[name]))}. List one of those."
            )
        chosen.append(known[name][0])
    return _distinctly_named(list(dict.fromkeys(chosen)))


def in_capture_order(dataset: Dataset, views: Sequence[View]) -> list[View]:
    """Blender's files follow the camera's path. Elsewhere the order of a file is arbitrary, and names do."""
    if dataset.kind == "blender" or dataset.prepared:
        return sorted(views, key=lambda view: (view.split or "", view.number))
    return sorted(views, key=_ORDERS["natural"])
