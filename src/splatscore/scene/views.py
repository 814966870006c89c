"""Select the views to score, and refuse those that the model was trained on."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from splatscore.formats.files import read_text
from splatscore.formats.folders import view_name
from splatscore.formats.runs.detect import trainer_of_model
from splatscore.model.dataset import Dataset, View
from splatscore.model.errors import InputError, unknown_name
from splatscore.model.finding import Finding
from splatscore.model.run import Run
from splatscore.protocol.axes import HOLDOUT_RULE, NAMED_SPLITS, Protocol
from splatscore.protocol.presets import PRESETS
from splatscore.protocol.splits import distinctly_named, select_views, view_sets
from splatscore.scene.resolve import HOLDOUT_AXES, DraftProtocol

_HELD_OUT_SPLITS = {"test", "val", "val-else-test"}
_SPLITS_WITH_TRAINING_VIEWS = {"train", "all"}


@dataclass(frozen=True, kw_only=True)
class Selection:
    split: str
    views: Sequence[View]
    """In the order in which the trainer would number them."""
    held_out: bool | None
    """Whether the model was trained without these views. It is None where nothing shows it."""
    training: Sequence[View] = ()
    """The views on which ways of rendering the model may be tried."""
    test: Sequence[View] = ()
    """The views that a run tested on, in its order."""
    are_the_runs_own: bool = False
    """These are the views that the run itself scored."""
    findings: Sequence[Finding] = ()


def no_held_out_views(run: Run, instead: str = "pass --split train to score") -> InputError:
    advice = run.split.advice
    how = f", without {advice}" if advice.startswith("--") else ""
    return InputError(
        f"{run.path}: it was trained on every view{how}, so there are no held-out views. Train again with {advice}, "
        f"or {instead} the views that it has seen."
    )


def select_without_run(dataset: Dataset, protocol: Protocol, model_trainer: str | None = None) -> Selection:
    """Select by the protocol alone. `model_trainer` is the trainer that a model's file names."""
    split, views = select_views(dataset, protocol, _listed_names(protocol.split))
    scored = set() if split in _SPLITS_WITH_TRAINING_VIEWS else {view.picture for view in views}
    training = view_sets(dataset, protocol)["train"] if dataset.has_cameras else []
    held_out = False if split == "train" else _held_out_by_dataset(dataset, protocol, views)
    findings = []
    if held_out is None and dataset.has_cameras and split != "all":
        findings = _doubts_about_trainer(model_trainer, protocol)
    elif held_out is False and split not in _SPLITS_WITH_TRAINING_VIEWS:
        count = sum(view.split == "train" for view in views)
        message = f"The dataset lists {count} of these {len(views)} views as training views."
        fix = "Leave out --split to score the dataset's own test views."
        findings = [Finding("training-views", "warning", message, {"count": count}, fix=fix)]
    return Selection(
        split=split,
        views=views,
        held_out=held_out,
        training=[view for view in training if view.picture not in scored],
        findings=findings,
    )


def _held_out_by_dataset(dataset: Dataset, protocol: Protocol, views: Sequence[View]) -> bool | None:
    """A dataset that names its own test views is evidence. A rule such as every 8th view is only a convention."""
    splits = {view.split for view in views}
    if not (dataset.can_be_split and protocol.own_split):
        return None
    return False if "train" in splits else splits <= {"test", "val"} or None


def _doubts_about_trainer(name: str | None, protocol: Protocol) -> list[Finding]:
    if not (name and (trainer := trainer_of_model(name))):
        return []
    if not trainer.holds_out_by_default:
        message = f"{trainer.name} wrote this model, and by default it trains on every photo."
        fix = "Check that it was trained without these views, or give its run."
    elif protocol.split == "test" and protocol.holdout == Protocol().holdout != PRESETS[name].protocol.holdout:
        message = f"{trainer.name} wrote this model, and by default it trains on most of these views."
        fix = f"Give its run, or --set holdout={PRESETS[name].protocol.holdout}."
    else:
        return []
    return [Finding("holdout-unknown", "warning", message, fix=fix)]


def select_for_run(dataset: Dataset, draft: DraftProtocol, run: Run, own: Protocol) -> Selection:
    """Select views, and check them against the run's split. `own` is the protocol of the run's trainer."""
    protocol = draft.current
    test, training = divide_as_trained(dataset, run, own)
    if dataset.prepared and protocol.split == own.holdout:
        protocol = replace(protocol, split="test")
    follows_run = not draft.departures(own).keys() & {*HOLDOUT_AXES}
    views: Sequence[View]
    if protocol.split == "train" and training and follows_run:
        split, views = "train", distinctly_named(training)
    elif protocol.split in _HELD_OUT_SPLITS and test and follows_run and dataset.holds_photos and not dataset.prepared:
        _require_listed_views(dataset, run)
        split, views = "test", test
    else:
        split, views = select_views(dataset, protocol, _listed_names(protocol.split))
    held_out, findings = _check_held_out(dataset, protocol, run, views, training)
    lacks_a_camera = dataset.can_be_split and len(test) < len(run.split.test_names or ())
    if are_own := not lacks_a_camera and len(test) == len(views) == len(_among(views, test)):
        # Its renders and scores are numbered in its own order, however these views were chosen.
        by_image = {view.picture: view for view in views}
        views = [by_image[view.picture] for view in test]
    return Selection(
        split=split,
        views=views,
        held_out=held_out,
        training=training,
        test=test,
        are_the_runs_own=are_own,
        findings=findings,
    )


def _require_listed_views(dataset: Dataset, run: Run) -> None:
    """Refuse a dataset that has only some of the run's test views. If it has none, its images were renamed."""
    listed = run.split.test_names or ()
    if 0 < len(views_named(dataset.views, listed)) < len(listed):
        lost = next(name for name in listed if not views_named(dataset.views, [name]))
        raise InputError(
            f"{dataset}: it has no camera for {lost}, which {run.path} tested on. Give the dataset that the run was "
            "trained on, or choose the other test views with --split and a file of their names."
        )


def _check_held_out(
    dataset: Dataset, protocol: Protocol, run: Run, views: Sequence[View], training: Sequence[View]
) -> tuple[bool | None, list[Finding]]:
    split = run.split
    seen = [] if split.is_unknown and protocol.split not in _SPLITS_WITH_TRAINING_VIEWS else _among(views, training)
    if seen and protocol.split in _SPLITS_WITH_TRAINING_VIEWS:
        message = f"The run trained on {len(seen)} of these {len(views)} views, so the scores are too high."
        return False, [Finding("training-views", "warning", message, {"count": len(seen)})]
    is_the_unlisted_one = split.may_hold_out_one and len(seen) == 1
    if seen and not is_the_unlisted_one:
        if split.held_out is False:
            raise no_held_out_views(run)
        remedy = "Leave out --split and holdout" if dataset.has_cameras else "Give the dataset with its cameras"
        raise InputError(
            f"{run.path}: it trained on {len(seen)} of the {len(views)} views that were chosen (first: "
            f"{seen[0].name}). {remedy} to score its own test views, or pass --split train or all."
        )
    crops_otherwise = run.settings.get("crop_half", protocol.crop_half) != protocol.crop_half
    if crops_otherwise and not dataset.prepared and protocol.split not in _SPLITS_WITH_TRAINING_VIEWS:
        raise InputError(f"{run.path}: it trained on the left half of each test view. Leave crop_half as it is.")
    is_listed = bool(split.training_names and training and not seen)
    if split.held_out or is_listed or _held_out_by_dataset(dataset, protocol, views):
        return True, []
    message = "Nothing shows that this run held these views out of training."
    fix = f"Check that it was trained with {split.advice}." if split.advice else None
    return None, [Finding("holdout-unknown", "warning", message, fix=fix)]


def check_count_of_renders(selection: Selection, dataset: Dataset, run: Run) -> Selection:
    """Check a split that was rebuilt from the trainer's rule against the number of test renders that the run saved."""
    is_rebuilt = run.split.test_names is None and dataset.can_be_split and not any(v.split for v in dataset.views)
    if not (is_rebuilt and selection.are_the_runs_own and run.images.test):
        return selection
    saved, expected = max(run.images.test.count, len(run.recorded.views)), len(selection.views)
    conflict = f"it saved {saved} test renders, but its trainer's rule gives {expected} test views of {dataset}"
    if saved > expected:
        raise InputError(
            f"{run.path}: {conflict}, so its split is not known. Give the dataset that it was trained on, or pass "
            "--use renders without a dataset."
        )
    if saved == expected:
        return selection
    finding = Finding("holdout-unknown", "warning", f"The run may have used another split: {conflict}.")
    return replace(selection, held_out=None, findings=[*selection.findings, finding])


def divide_as_trained(dataset: Dataset, run: Run, own: Protocol) -> tuple[Sequence[View], Sequence[View]]:
    """Give the views of this dataset that the run tested on, and those that it is known to have trained on."""
    views, split = list(dataset.views), run.split
    if dataset.prepared:
        return ([], views) if views[0].split == "train" or split.held_out is False else (views, [])
    if dataset.has_split_files:
        sets = view_sets(dataset, own)
        if split.held_out is False:
            return [], sets["train"] + sets["test"]
        return (sets["val"] if split.name != "test" else []) or sets["test"], sets["train"]
    training = None if split.training_names is None else views_named(views, split.training_names)
    if split.held_out is False:
        return [], in_trainers_order(dataset, own) if training is None else training
    if split.divide:
        return split.divide(in_trainers_order(dataset, own))
    test = views_named(views, split.test_names or ())
    is_complete = bool(test) and len(test) == len(split.test_names or ())
    if not (is_complete or dataset.has_cameras):
        return [view for view in views if view not in (training or ())], training or []
    if not test:
        sets = view_sets(dataset, own)
        return sets["test"] or sets["val"], sets["train"] if training is None else training
    if training is not None:
        # Blender's splits repeat the same names, so only the folder shows which split its images belong to.
        tested = set() if dataset.path and dataset.path.name in {"train", "val"} else set(test)
        return test, [view for view in training if view not in tested]
    if is_complete and len(run.recorded.views) != len(test):
        test = _with_gaps_filled(test, in_trainers_order(dataset, own))
    scored = set(test)
    return test, [view for view in views if view not in scored]


def in_trainers_order(dataset: Dataset, own: Protocol) -> list[View]:
    """List all the dataset's views in the order in which the trainer counts them."""
    return view_sets(dataset, replace(own, own_split=False), "every-1")["test"]


def shortfall_in_size(view: View, dataset: Dataset) -> float:
    """Say how many times larger than this view the dataset's largest view is."""
    sides = {each: max(each.camera.width, each.camera.height) for each in (view, *dataset.views) if each.camera}
    # A reader may have guessed the size of a view whose image is absent.
    largest = next(each for each in sorted(sides, key=sides.__getitem__, reverse=True) if each.has_image)
    return sides[largest] / sides[view]


def _listed_names(split: str) -> list[str] | None:
    if split in NAMED_SPLITS or HOLDOUT_RULE.fullmatch(split):
        return None
    if not Path(split).is_file():
        if split == "list":
            raise InputError("This signature is of views that a file listed. Give that file with --split.")
        raise unknown_name("split", split, [*NAMED_SPLITS, "every-8", "fraction-0.9", "a file of view names"])
    return [line.strip() for line in read_text(Path(split)).splitlines() if line.strip()]


def _among(views: Sequence[View], others: Sequence[View]) -> list[View]:
    """Compare by image, because a view's name changes when a selection spans several splits."""
    images = {view.picture for view in others}
    return [view for view in views if view.picture in images]


def _with_gaps_filled(test: list[View], ordered: Sequence[View]) -> list[View]:
    """Restore every Nth view where only saved renders show the split, so that a lost render is noticed."""
    positions = {view: index for index, view in enumerate(ordered)}
    period = math.gcd(*(positions.get(view, 1) for view in test))
    return list(ordered[::period]) if period > 1 and 2 * len(test) > len(ordered[::period]) else test


def views_named(views: Sequence[View], names: Sequence[str]) -> list[View]:
    """Find the views that a run lists. Some trainers keep only the base name, up to its first dot."""
    stems: dict[str, list[View]] = {}
    for view in views:
        base = view.name.rpartition("/")[2]
        for stem in {base, base.partition(".")[0]}:
            stems.setdefault(stem, []).append(view)
    known = {stem: found[0] for stem, found in stems.items() if len(found) == 1} | {view.name: view for view in views}
    return [known[name] for name in map(view_name, names) if name in known]
