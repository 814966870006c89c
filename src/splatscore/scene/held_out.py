"""Choosing the views to score, and keeping out those that a run trained on."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from splatscore.formats.files import read_text
from splatscore.formats.folders import view_name
from splatscore.model.dataset import Dataset, Run, View
from splatscore.model.errors import InputError, unknown_name
from splatscore.model.finding import Finding
from splatscore.protocol.axes import Protocol
from splatscore.protocol.splits import HOLDOUT_RULE, NAMED_SPLITS, distinctly_named, select_views, view_sets
from splatscore.scene.precedence import HOLDOUT_AXES, Wishes, own_protocol

_HELD_OUT_SPLITS = {"test", "val", "val-else-test"}


@dataclass(frozen=True, kw_only=True)
class Selection:
    split: str
    views: Sequence[View]
    """In the order in which the trainer would number them."""
    training: Sequence[View] = ()
    """Views on which ways of drawing the model may be tried. None of them is scored as held out."""
    are_the_runs_own: bool = False
    """These are the views that the run itself scored."""
    findings: Sequence[Finding] = ()


def no_held_out_views(run: Run, instead: str = "pass --split train to score") -> InputError:
    is_nerfstudio = run.world_frame == "nerfstudio"
    how, again = ("on every view", "another eval_mode") if is_nerfstudio else ("without --eval", "--eval")
    return InputError(
        f"{run.path}: it was trained {how}, so there are no held-out views. Train again with {again}, "
        f"or {instead} the views that it has seen."
    )


def choose_views(dataset: Dataset, protocol: Protocol, wishes: Wishes, run: Run | None) -> Selection:
    listed = _listed_names(protocol.split)
    if run is None:
        split, views = select_views(dataset, protocol, listed)
        return Selection(split=split, views=views, training=_unscored_training(dataset, protocol, split, views))
    held_out, trained = _division(dataset, run)
    if dataset.prepared and protocol.split == own_protocol(run).holdout:
        protocol = replace(protocol, split="test")
    follows_run = not wishes.departures(run).keys() & {*HOLDOUT_AXES}
    if protocol.split == "train" and trained and follows_run:
        split, views = "train", distinctly_named(trained)
    elif protocol.split in _HELD_OUT_SPLITS and held_out and follows_run and not _has_own_split(dataset):
        split, views = "test", held_out
    else:
        split, views = select_views(dataset, protocol, listed)
    seen, findings = _among(views, trained), []
    if protocol.split in {"train", "all"}:
        if seen:
            message = f"The run trained on {len(seen)} of these {len(views)} views, so the scores flatter it."
            findings.append(Finding("training-views", "warning", message, {"count": len(seen)}))
    elif seen and run.holds_out_views is False:
        raise no_held_out_views(run)
    elif seen:
        raise InputError(
            f"{run.path}: it trained on {len(seen)} of the {len(views)} views that were chosen (first: "
            f"{seen[0].name}). "
            "Leave out --split and holdout to score its own held-out views, or pass --split train or all."
        )
    elif run.holds_out_views is None and not _has_own_split(dataset):
        message = "Nothing shows that this run held any view out, which brush does only with --eval-split-every."
        findings.append(Finding("holdout-unknown", "warning", message, fix="Put that flag in the dataset's args.txt."))
    elif run.settings.get("crop_half", protocol.crop_half) != protocol.crop_half and not dataset.prepared:
        raise InputError(f"{run.path}: it trained on the left half of each held-out view. Leave crop_half as it is.")
    are_own = len(held_out) == len(views) == len(_among(views, held_out))
    if are_own:
        # Its renders and scores are numbered in its own order, however these views were chosen.
        by_picture = {view.picture: view for view in views}
        views = [by_picture[view.picture] for view in held_out]
    return Selection(split=split, views=views, training=trained, are_the_runs_own=are_own, findings=findings)


def _listed_names(split: str) -> list[str] | None:
    if split in NAMED_SPLITS or HOLDOUT_RULE.fullmatch(split):
        return None
    if not Path(split).is_file():
        if split == "list":
            raise InputError("This signature is of views that a file listed. Give that file with --split.")
        raise unknown_name("split", split, [*NAMED_SPLITS, "every-8", "fraction-0.9", "a file of view names"])
    return [line.strip() for line in read_text(Path(split)).splitlines() if line.strip()]


def _unscored_training(dataset: Dataset, protocol: Protocol, split: str, views: Sequence[View]) -> list[View]:
    if dataset.kind == "images":
        return []
    scored = set() if split in {"train", "all"} else {view.picture for view in views}
    return [view for view in view_sets(dataset, protocol)["train"] if view.picture not in scored]


def _has_own_split(dataset: Dataset) -> bool:
    return dataset.kind == "blender" or dataset.prepared


def _among(views: Sequence[View], others: Sequence[View]) -> list[View]:
    """By picture, since a view's name changes where a set spans splits."""
    pictures = {view.picture for view in others}
    return [view for view in views if view.picture in pictures]


def _division(dataset: Dataset, run: Run) -> tuple[list[View], list[View]]:
    """The views of this dataset that the run scored, and those that it is known to have trained on."""
    views, own = list(dataset.views), own_protocol(run)
    if dataset.prepared:
        return ([], views) if views[0].split == "train" or run.holds_out_views is False else (views, [])
    if dataset.kind == "blender":
        sets = view_sets(dataset, own)
        if run.holds_out_views is False:
            return [], sets["train"] + sets["test"]
        return (sets["val"] if run.split != "test" else []) or sets["test"], sets["train"]
    trained = None if run.trained is None else _named(views, run.trained)
    if run.holds_out_views is False:
        return [], view_sets(dataset, replace(own, own_split=False), "every-1")["test"] if trained is None else trained
    if run.held_out_if_named:
        ordered = view_sets(dataset, own)["all"]
        held_out = [view for view in ordered if run.held_out_if_named in view.name.rpartition("/")[2]]
    elif len(held_out := _named(views, run.held_out or ())) < len(run.held_out or [None]):
        if dataset.kind == "images":
            return [view for view in views if view not in (trained or ())], trained or []
        sets = view_sets(dataset, own)
        return sets["test"] or sets["val"], sets["train"] if trained is None else trained
    elif trained is None:
        held_out = _with_gaps_filled(held_out, view_sets(dataset, replace(own, own_split=False), "every-1")["test"])
    scored = set(held_out)
    return held_out, [view for view in views if view not in scored] if trained is None else trained


def _with_gaps_filled(held_out: list[View], ordered: Sequence[View]) -> list[View]:
    """Where renders are the only trace of every Nth view, one that was lost must not shrink the set unnoticed."""
    positions = {view: index for index, view in enumerate(ordered)}
    period = math.gcd(*(positions[view] for view in held_out))
    return list(ordered[::period]) if period > 1 and 2 * len(held_out) > len(ordered[::period]) else held_out


def _named(views: Sequence[View], names: Sequence[str]) -> list[View]:
    """The views that a run's names stand for. Some trainers keep only the base name, up to its first dot."""
    stems: dict[str, list[View]] = {}
    for view in views:
        stems.setdefault(view.name.rpartition("/")[2].partition(".")[0], []).append(view)
    known = {stem: found[0] for stem, found in stems.items() if len(found) == 1} | {view.name: view for view in views}
    return [known[name] for name in map(view_name, names) if name in known]
