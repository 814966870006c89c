"""Correct a run's split for the dataset that it is scored on, where that is divided in another way."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace

from splatscore.formats.datasets.detect import read_dataset
from splatscore.model.dataset import Dataset, View
from splatscore.model.errors import InputError
from splatscore.model.run import Run
from splatscore.protocol.axes import Protocol
from splatscore.scene.resemblance import fits_clearly_better
from splatscore.scene.thumbnails import Thumbnails
from splatscore.scene.views import divide_as_trained, views_named


def with_trainers_split(run: Run, dataset: Dataset, own: Protocol, *, is_split_given: bool) -> Run:
    """Give the same run if nothing needs correcting. `own` is the protocol of its trainer."""
    split = run.split
    if not (dataset.can_be_split and dataset.path):
        return run
    if dataset.holds_photos and split.test_names and split.training_names:
        names = [*split.test_names, *split.training_names]
        # Photos that were only renamed are still as many.
        if len(names) != len(dataset.views) and not views_named(dataset.views, names):
            raise InputError(
                f"{dataset}: it has none of the {len(names)} views that {run.path} lists, such as {names[0]}. "
                "Give the dataset that the run was trained on."
            )
    has_lists = any(view.split for view in dataset.views)
    if split.undivided_names and dataset.holds_photos:
        listed = views_named(dataset.views, split.undivided_names)
        usual = divide_as_trained(dataset, run, replace(own, own_split=False))[0]
        if not {*listed}.isdisjoint(usual):
            return _with_inferred_split(run, listed, usual, is_split_given=is_split_given or has_lists)
    if not run.camera_file:
        return run
    is_other_file = dataset.path.is_file() and not dataset.path.samefile(run.camera_file)
    if is_other_file and dataset.holds_photos and split.test_names is None and split.training_names is None:
        return with_listed_split(run, *divide_as_trained(read_dataset(run.camera_file, own), run, own))
    if split.ignores_dataset_lists and own.own_split and has_lists:
        return replace(run, settings={**run.settings, "own_split": False})
    return run


def _with_inferred_split(run: Run, listed: Sequence[View], usual: Sequence[View], *, is_split_given: bool) -> Run:
    """Find out from a run's renders whether it tested on the views that it lists first, or on the usual ones."""
    renders = list(run.images.test.renders.values()) if run.images.test else []
    count, thumbnails = min(len(renders), len(usual), len(listed)), Thumbnails()
    if all(view.has_image for view in (*listed[:count], *usual[:count])):
        if fits_clearly_better(thumbnails, renders[:count], listed[:count], usual[:count]):
            return with_listed_split(run, listed[: len(renders)], listed[len(renders) :])
        if fits_clearly_better(thumbnails, renders[:count], usual[:count], listed[:count]):
            return replace(run, split=replace(run.split, undivided_names=()))
    if not is_split_given:
        raise InputError(
            f"{run.path}: the order of its cameras suggests that it did not hold out the usual views, and nothing "
            "shows which it did. Pass --split with a file of their names, or with the rule that it used."
        )
    unknown = replace(run.split, undivided_names=(), held_out=None, is_unknown=True, ignores_dataset_lists=False)
    return replace(run, split=unknown)


def with_listed_split(run: Run, test: Sequence[View], training: Sequence[View]) -> Run:
    """Give the run with these test views and training views, in place of its trainer's rule."""
    names = [view.name for view in test], [view.name for view in training]
    split = replace(run.split, test_names=names[0], training_names=names[1], divide=None, undivided_names=())
    return replace(run, split=split)


def photos_of_test_views(run: Run, own: Protocol) -> Sequence[str] | None:
    """Name the photos of the test views, from the run or else from its dataset."""
    if run.split.test_names is None and run.camera_file:
        # The saved images can be scored without names, so a damaged dataset is no error here.
        with contextlib.suppress(InputError):
            dataset = read_dataset(run.camera_file, own)
            run = with_trainers_split(run, dataset, own, is_split_given=False) if run.split.undivided_names else run
            if not (run.split.ignores_dataset_lists and any(view.split for view in dataset.views)):
                return [view.name for view in divide_as_trained(dataset, run, own)[0]]
    return run.split.test_names
