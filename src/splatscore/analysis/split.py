"""`split`: is the test set leaking, or too easy?"""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

from splatscore.analysis.sources import ScoreReader
from splatscore.analysis.split_views import SplitViews
from splatscore.formats.datasets.detect import read_dataset
from splatscore.formats.files import PathLike
from splatscore.formats.runs.layout import position_name
from splatscore.model.dataset import Dataset, View
from splatscore.model.errors import InputError
from splatscore.model.finding import Finding
from splatscore.model.wording import some
from splatscore.protocol.axes import Protocol
from splatscore.protocol.splits import NAMED_SPLITS, in_capture_order, qualified_name, view_sets
from splatscore.protocol.values import Settings
from splatscore.results.analysis import Gap, HarderSplit, Overlap, PlacedView, SplitCheck
from splatscore.scene.resolve import RequestedSettings, resolve_run
from splatscore.scene.views import select_without_run
from splatscore.stats.columns import resolve_column
from splatscore.stats.run_scores import grouped
from splatscore.stats.viewpoints import gap_trend, harder_test_set


def check_split(
    dataset: PathLike | Dataset,
    protocol: PathLike | Protocol,
    settings: Settings | None,
    *,
    split: str | None,
    result: Any,
    metric: str | None,
    harder: PathLike | None,
    test_views: int | None,
) -> SplitCheck:
    """Look for overlap between a dataset's splits, and measure how far its test views are from its training views.

    With `harder`, the answer also holds a harder split and the names of its two files, for the caller to write.
    """
    resolved = resolve_run(RequestedSettings.of(protocol, {"split": split or None, "set": settings}), None).current
    opened = dataset if isinstance(dataset, Dataset) else read_dataset(dataset, resolved)
    reader = ScoreReader()
    reader.inputs += [str(path) for path in (opened.path, resolved.split) if path and Path(path).exists()]
    tested, sets = _view_sets(opened, resolved)
    all_views = SplitViews(sets)
    findings = list(opened.findings)
    overlaps = [
        Overlap(kind=kind, splits=pair, views=(all_views.names[duplicate], all_views.names[index]))
        for pair in combinations(all_views.members, 2)
        for index, duplicate, kind in all_views.duplicates(all_views.members[pair[1]], all_views.members[pair[0]])
    ]
    findings += _note_overlaps(overlaps, all_views)
    gaps = all_views.gaps(all_views.members[tested], all_views.members["train"])
    trend = None
    if result is not None:
        metric, scores = _scores_of(reader, result, metric, tested, sets[tested], findings)
        by_name = {
            all_views.names[index]: scores.get(all_views.views[index], math.nan) for index in all_views.members[tested]
        }
        gaps = [replace(gap, score=by_name[gap.name]) for gap in gaps]
        trend = gap_trend(gaps, metric)
    new_split = None
    if harder:
        count = len(sets[tested]) if test_views is None else test_views
        new_split = _harder_split(opened, all_views, count, _median(gaps, "distance"), Path(harder), findings)
    poses = all_views.poses
    return SplitCheck(
        dataset=str(opened),
        counts={name: len(views) for name, views in sets.items()},
        overlaps=overlaps,
        radius=poses.radius,
        median_distance=_median(gaps, "distance"),
        median_angle=_median(gaps, "angle"),
        gaps=gaps,
        cameras=[
            PlacedView(name=name, split=part, position=tuple(position), direction=tuple(direction))
            for name, part, position, direction in zip(
                all_views.names, all_views.splits, poses.positions.tolist(), poses.directions.tolist(), strict=True
            )
        ],
        trend=trend,
        harder=new_split,
        findings=findings + reader.findings,
        inputs=reader.inputs,
    )


def _view_sets(dataset: Dataset, protocol: Protocol) -> tuple[str, dict[str, list[View]]]:
    """The name of the set that is tested on, and every set that has views, in the order train, val, test."""
    if not all(view.camera for view in dataset.views):
        raise InputError(f"{dataset}: there are no cameras here, and so no split to check. Give the dataset's folder.")
    if protocol.split in {"train", "all"}:
        raise InputError(f"The {protocol.split} views are not held out. Give test, val, a rule or a file as --split.")
    sets = view_sets(dataset, protocol)
    selection = select_without_run(dataset, protocol)
    if protocol.split not in NAMED_SPLITS:
        held = {view.picture for view in selection.views}
        sets = {
            "train": [view for view in sets["all"] if view.picture not in held],
            "test": [view for view in sets["all"] if view.picture in held],
        }
    if not sets["train"]:
        raise InputError(
            f"{dataset}: there are no training views to set the test views against. Give the whole dataset."
        )
    tested = "val" if selection.split == "val" else "test"
    return tested, {name: list(sets[name]) for name in ("train", "val", "test") if sets.get(name)}


def _median(gaps: Sequence[Gap], figure: str) -> float:
    return float(np.median([getattr(gap, figure) for gap in gaps]))


def _note_overlaps(overlaps: Sequence[Overlap], all_views: SplitViews) -> list[Finding]:
    findings = []
    for pair, own in grouped(overlaps, lambda overlap: overlap.splits).items():
        names = list(dict.fromkeys(overlap.views[1] for overlap in own))
        kinds = " or ".join(dict.fromkeys(overlap.kind for overlap in own))
        message = f"{len(names)} of the {pair[1]} views have the {kinds} of a {pair[0]} view: {some(names)}."
        findings.append(
            Finding("leakage", "warning", message, {"views": names}, fix="Write a clean split with --harder FILE.")
        )
    if absent := [name for name, digest in zip(all_views.names, all_views.keys["pixels"], strict=True) if not digest]:
        message = f"{len(absent)} images are missing, so their pixels were not checked: {some(absent)}."
        findings.append(Finding("unchecked-pictures", "warning", message))
    return findings


def _scores_of(
    reader: ScoreReader, result: Any, metric: str | None, tested: str, views: Sequence[View], findings: list[Finding]
) -> tuple[str, dict[View, float]]:
    run, *others = reader.read(result)
    if others or not run.views:
        raise InputError(f"{run.source}: this is not one run's per-view scores. Give a result or a per_view.json.")
    if run.split in {"train", "val", "test"} and run.split != tested and (run.result or run.split == "train"):
        raise InputError(f"{run.source}: it scores {run.split} views, and the gaps are those of the {tested} views.")
    metric = resolve_column(metric or ("psnr" if "psnr" in run.mean else next(iter(run.mean), "psnr")), list(run.mean))
    known = {name: view for view in views for name in (view.name, qualified_name(view))}
    if len(run.views) == len(views) and not any(view.name in known for view in run.views):
        # Inria's and gsplat's renders are numbered by their place among the held-out views.
        known = {position_name(index): view for index, view in enumerate(views)}
    if unknown := [view.name for view in run.views if view.name not in known]:
        raise InputError(
            f"{run.source}: {some(unknown, 3)} are not among the dataset's {len(views)} {tested} views. "
            "Give the --split and --protocol that it was scored with."
        )
    scores = {known[view.name]: view.scores[metric] for view in run.views if metric in view.scores}
    if unscored := len(views) - sum(map(math.isfinite, scores.values())):
        findings.append(
            Finding("unscored-views", "info", f"{unscored} test views have no finite {metric}, and are in no trend.")
        )
    return metric, scores


def _harder_split(
    dataset: Dataset, all_views: SplitViews, count: int, gap: float, path: Path, findings: list[Finding]
) -> HarderSplit:
    files = {"test": path, "train": path.with_name(f"{path.stem}.train.txt")}
    if not 0 < count < len(all_views.views):
        raise InputError(
            f"{count} test views cannot be taken from {len(all_views.views)}. Give 1 to {len(all_views.views) - 1}."
        )
    held = harder_test_set(all_views.poses, count, gap)
    test, rest = np.flatnonzero(held), np.flatnonzero(~held)
    # A copy of a test view would leak, so it is in neither list.
    train = np.setdiff1d(rest, [index for index, _, _ in all_views.duplicates(rest, test)]).astype(int)
    if not len(train):
        raise InputError(f"{dataset}: every other view copies a test view, which leaves none to train on.")
    gaps = all_views.gaps(test, train)
    if _median(gaps, "distance") <= gap:
        message = "The new split's median gap is no wider than the present one's."
        findings.append(Finding("no-harder-split", "warning", message, fix="Hold out more, with --test-views."))
    name_of = dict(zip(all_views.views, all_views.names, strict=True))
    lists = {
        part: list(
            dict.fromkeys(name_of[view] for view in in_capture_order(dataset, [all_views.views[i] for i in indices]))
        )
        for part, indices in (("test", test), ("train", train))
    }
    return HarderSplit(
        test_file=str(files["test"]),
        train_file=str(files["train"]),
        test=lists["test"],
        train=lists["train"],
        median_distance=_median(gaps, "distance"),
        median_angle=_median(gaps, "angle"),
    )
