"""`split`: is the test set leaking, or too easy?"""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

from splatscore.analysis.checks import some
from splatscore.analysis.roster import Roster
from splatscore.analysis.saving import file_writer
from splatscore.analysis.sources import ScoreReader
from splatscore.api.page_option import page_writer
from splatscore.formats.datasets.detect import read_dataset
from splatscore.formats.files import PathLike, check_is_no_input, check_writable, write_atomically
from splatscore.formats.protocol_file import find_protocol
from splatscore.model.dataset import Dataset, View
from splatscore.model.errors import InputError
from splatscore.model.finding import Finding
from splatscore.protocol.axes import Protocol
from splatscore.protocol.splits import NAMED_SPLITS, in_capture_order, qualified_name, view_sets
from splatscore.protocol.values import Settings, parse_settings
from splatscore.results.analysis import Gap, HarderSplit, Overlap, PlacedView, SplitCheck
from splatscore.scene.held_out import choose_views
from splatscore.scene.precedence import Wishes
from splatscore.stats.columns import resolve_column
from splatscore.stats.viewpoints import gap_trend, harder_test_set


def split(
    dataset: PathLike | Dataset,
    *,
    result: Any = None,
    metric: str | None = None,
    split: str | None = None,
    protocol: PathLike | Protocol = "standard",
    set: Settings | None = None,
    harder: PathLike | None = None,
    test_views: int | None = None,
    output: PathLike | None = None,
    format: str | None = None,
    report: PathLike | None = None,
) -> SplitCheck:
    """Look for overlap between a dataset's splits, and measure how far its test views are from training.

    Args:
        dataset: Any dataset that `evaluate` reads.
        result: A `Result`, its file or a per_view.json, whose scores are set against the gaps.
        metric: Of that result. By default PSNR, or else its first.
        split: The test views, as `evaluate` takes them. With a rule or a file, all others count as training views.
        protocol: Decides which views are held out where the dataset does not say.
        set: Axes of the protocol to change.
        harder: Where to write the test views of a harder split. Its training views go beside it, in NAME.train.txt.
        test_views: How many the harder split has. By default, as many as now.
        output: Where to save the answer.
        format: Of that file: json, csv, markdown or latex. By default its extension says.
        report: Where to write the answer as an HTML page.

    Raises:
        InputError: With the file, the cause and the fix.
    """
    save, write_page = file_writer(output, format), page_writer(report)
    if (test_views is not None and not harder) or (metric and result is None):
        raise InputError("--test-views goes with --harder FILE, and --metric with --result FILE.")
    wishes = Wishes(*find_protocol(protocol), parse_settings({"split": split} if split else None) | parse_settings(set))
    settled = wishes.protocol()
    opened = dataset if isinstance(dataset, Dataset) else read_dataset(dataset, settled)
    reader = ScoreReader(inputs=[str(path) for path in (opened.path, settled.split) if path and Path(path).exists()])
    tested, sets = _divide(opened, settled, wishes)
    roster = Roster(sets)
    findings = list(opened.findings)
    overlaps = [
        Overlap(kind=kind, splits=pair, views=(roster.names[twin], roster.names[index]))
        for pair in combinations(roster.members, 2)
        for index, twin, kind in roster.twins(roster.members[pair[1]], roster.members[pair[0]])
    ]
    findings += _note_overlaps(overlaps, roster)
    gaps = roster.gaps(roster.members[tested], roster.members["train"])
    trend = None
    if result is not None:
        metric, scores = _scores_of(reader, result, metric, tested, sets[tested], findings)
        by_name = {roster.names[index]: scores.get(roster.views[index], math.nan) for index in roster.members[tested]}
        gaps = [replace(gap, score=by_name[gap.name]) for gap in gaps]
        trend = gap_trend(gaps, metric)
    written = None
    if harder:
        count = len(sets[tested]) if test_views is None else test_views
        written = _write_harder(opened, roster, count, _median(gaps, "distance"), Path(harder), reader.inputs, findings)
    poses = roster.poses
    answer = SplitCheck(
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
                roster.names, roster.splits, poses.positions.tolist(), poses.directions.tolist(), strict=True
            )
        ],
        trend=trend,
        harder=written,
        findings=findings + reader.findings,
        inputs=reader.inputs,
    )
    save(answer)
    write_page(answer)
    return answer


def _divide(dataset: Dataset, protocol: Protocol, wishes: Wishes) -> tuple[str, dict[str, list[View]]]:
    """The name of the set that is tested on, and every set that has views, in the order train, val, test."""
    if not all(view.camera for view in dataset.views):
        raise InputError(f"{dataset}: there are no cameras here, and so no split to check. Give the dataset's folder.")
    if protocol.split in {"train", "all"}:
        raise InputError(f"The {protocol.split} views are not held out. Give test, val, a rule or a file as --split.")
    sets = view_sets(dataset, protocol)
    selection = choose_views(dataset, protocol, wishes, None)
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


def _note_overlaps(overlaps: Sequence[Overlap], roster: Roster) -> list[Finding]:
    findings = []
    for pair in dict.fromkeys(overlap.splits for overlap in overlaps):
        own = [overlap for overlap in overlaps if overlap.splits == pair]
        names = list(dict.fromkeys(overlap.views[1] for overlap in own))
        kinds = " or ".join(dict.fromkeys(overlap.kind for overlap in own))
        message = f"{len(names)} of the {pair[1]} views have the {kinds} of a {pair[0]} view: {some(names)}."
        findings.append(
            Finding("leakage", "warning", message, {"views": names}, fix="Write a clean split with --harder FILE.")
        )
    if absent := [name for name, digest in zip(roster.names, roster.keys["pixels"], strict=True) if not digest]:
        message = f"{len(absent)} pictures are missing, so their pixels were not checked: {some(absent)}."
        findings.append(Finding("unchecked-pictures", "warning", message))
    return findings


def _scores_of(
    reader: ScoreReader, result: Any, metric: str | None, tested: str, views: Sequence[View], findings: list[Finding]
) -> tuple[str, dict[View, float]]:
    trial, *others = reader.read(result)
    if others or not trial.views:
        raise InputError(f"{trial.source}: this is not one run's per-view scores. Give a result or a per_view.json.")
    if trial.split in {"train", "val", "test"} and trial.split != tested and (trial.result or trial.split == "train"):
        raise InputError(
            f"{trial.source}: it scores {trial.split} views, and the gaps are those of the {tested} views."
        )
    metric = resolve_column(
        metric or ("psnr" if "psnr" in trial.mean else next(iter(trial.mean), "psnr")), list(trial.mean)
    )
    known = {name: view for view in views for name in (view.name, qualified_name(view))}
    if len(trial.views) == len(views) and not any(view.name in known for view in trial.views):
        # Inria's and gsplat's renders are numbered by their place among the held-out views.
        known = {f"{index:05d}": view for index, view in enumerate(views)}
    if strangers := [view.name for view in trial.views if view.name not in known]:
        raise InputError(
            f"{trial.source}: {some(strangers, 3)} are not among the dataset's {len(views)} {tested} views. "
            "Give the --split and --protocol that it was scored with."
        )
    scores = {known[view.name]: view.scores[metric] for view in trial.views if metric in view.scores}
    if unscored := len(views) - sum(map(math.isfinite, scores.values())):
        findings.append(
            Finding("unscored-views", "info", f"{unscored} test views have no finite {metric}, and are in no trend.")
        )
    return metric, scores


def _write_harder(
    dataset: Dataset, roster: Roster, count: int, gap: float, path: Path, inputs: Sequence[str], findings: list[Finding]
) -> HarderSplit:
    files = {"test": path, "train": path.with_name(f"{path.stem}.train.txt")}
    for file in files.values():
        check_writable(file)
        check_is_no_input(file, inputs)
    if not 0 < count < len(roster.views):
        raise InputError(
            f"{count} test views cannot be taken from {len(roster.views)}. Give 1 to {len(roster.views) - 1}."
        )
    held = harder_test_set(roster.poses, count, gap)
    test, rest = np.flatnonzero(held), np.flatnonzero(~held)
    # A copy of a test view would leak, so it is in neither list.
    train = np.setdiff1d(rest, [index for index, _, _ in roster.twins(rest, test)]).astype(int)
    if not len(train):
        raise InputError(f"{dataset}: every other view copies a test view, which leaves none to train on.")
    gaps = roster.gaps(test, train)
    if _median(gaps, "distance") <= gap:
        message = "The new split's median gap is no wider than the present one's."
        findings.append(Finding("no-harder-split", "warning", message, fix="Hold out more, with --test-views."))
    name_of = dict(zip(roster.views, roster.names, strict=True))
    lists = {
        part: list(
            dict.fromkeys(name_of[view] for view in in_capture_order(dataset, [roster.views[i] for i in indices]))
        )
        for part, indices in (("test", test), ("train", train))
    }
    for part, names in lists.items():
        write_atomically(files[part], "".join(f"{name}\n" for name in names))
    return HarderSplit(
        test_file=str(files["test"]),
        train_file=str(files["train"]),
        test=lists["test"],
        train=lists["train"],
        median_distance=_median(gaps, "distance"),
        median_angle=_median(gaps, "angle"),
    )
