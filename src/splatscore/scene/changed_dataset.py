"""Keep a run's own test views when its dataset has gained or lost images since the training.

A rule such as every 8th view then gives other views, on which the run has trained. Its copies of the ground truth show
which views it held out.
"""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from splatscore.compute.threads import spread
from splatscore.model.arrays import Floats, Image, as_floats
from splatscore.model.dataset import Dataset, View
from splatscore.model.errors import InputError
from splatscore.model.finding import Finding
from splatscore.model.run import Run
from splatscore.protocol.holdout import USUAL_RULES, divide
from splatscore.protocol.pair import crop
from splatscore.protocol.resolution import resize
from splatscore.protocol.truth import prepare_truth
from splatscore.scene.antialiasing import psnr_between
from splatscore.scene.resemblance import PROBED_VIEWS, spread_over
from splatscore.scene.resolve import recorded_protocol
from splatscore.scene.run_split import with_views
from splatscore.scene.views import divide_as_trained, in_trainers_order

_SIZE = (64, 64)
_SAME_IMAGE_DB = 45
"""At this small size, a copy agrees with its image to about 60 dB, and with the next frame of a capture to 25 dB."""
_LEAST_DB, _CLEAR_LEAD_DB = 30, 6
"""An image from a folder of another size is cropped differently when it is undistorted. It then agrees to 35 dB."""


class _SavedTruth:
    """Compares a run's copies of the ground truth with what its trainer would make of the dataset's images."""

    def __init__(self, run: Run, dataset: Dataset) -> None:
        self.run, self.dataset, self.own = run, dataset, recorded_protocol(run, dataset)
        truth = run.images.test.truth if run.images.test else None
        copies = truth.views if truth else ()
        self.copies = {int(copy.name): copy for copy in copies if copy.name.isdecimal() and copy.has_image}
        self._small_truth = cache(self._prepare)

    def shows(self, test: Sequence[View]) -> bool:
        """Say whether some evenly spaced copies, and the last one, show these test views."""

        def fits(number: int) -> bool:
            # An image that is missing or damaged stops the scoring later, if it is needed.
            with contextlib.suppress(InputError):
                copy = _shrink(self.copies[number].picture.read())
                views = test if self.run.images.are_shuffled else [test[number]]
                return any(psnr_between(copy, self._small_truth(view)) > _SAME_IMAGE_DB for view in views)
            return True

        return all(spread(fits, self.probed_among(test)))

    def probed_among(self, test: Sequence[View]) -> list[int]:
        return spread_over(sorted((number for number in self.copies if number < len(test)), reverse=True), PROBED_VIEWS)

    def view_of(self, copy: View) -> View | None:
        small, views = _shrink(copy.picture.read()), [view for view in self.dataset.views if view.has_image]
        psnrs = [psnr_between(small, truth) for truth in spread(self._small_truth, views)]
        *_, second, best = sorted([0, 0, *psnrs])
        is_clear = best > _SAME_IMAGE_DB or best > max(_LEAST_DB, second + _CLEAR_LEAD_DB)
        return views[psnrs.index(best)] if is_clear else None

    def _prepare(self, view: View) -> Floats:
        truth = prepare_truth(view.picture.read(), view.camera, self.dataset, self.own).image
        return _shrink(crop(truth, self.own) if self.run.images.are_halves else truth)


def _shrink(image: Image) -> Floats:
    return as_floats(resize(image[..., :3], _SIZE, "box"))


def shows_test_views(run: Run, dataset: Dataset, test: Sequence[View]) -> bool:
    """Say whether the run's copies of the ground truth show these views. It is true if the run has none."""
    return _SavedTruth(run, dataset).shows(test)


def _has_rebuilt_split(run: Run, dataset: Dataset) -> bool:
    return bool(run.held_out and dataset.can_be_split and not (run.split.test_names or run.lost_configuration))


def with_probed_images_kept(run: Run, dataset: Dataset) -> Dataset:
    """Keep the few images that are compared with the run's copies, so that scoring does not decode them again."""
    if not _has_rebuilt_split(run, dataset):
        return dataset
    saved = _SavedTruth(run, dataset)
    test = divide_as_trained(dataset, run, saved.own)[0]
    kept = {test[number].picture for number in saved.probed_among(test)}
    return replace(dataset, views=[v.with_image_kept() if v.picture in kept else v for v in dataset.views])


def with_saved_split(run: Run, dataset: Dataset) -> Run:
    """Give the run with the test views that it saved. Give the same run if its rule still chooses those."""
    if not _has_rebuilt_split(run, dataset):
        return run
    saved = _SavedTruth(run, dataset)
    test = divide_as_trained(dataset, run, saved.own)[0]
    if saved.shows(test):
        return run
    shown = {number: view for number, copy in sorted(saved.copies.items()) if (view := saved.view_of(copy))}
    # If no copy is found, the dataset has other pixels. If a view repeats, two runs saved the copies.
    if not shown or len({*shown.values()}) < len(shown):
        return run
    changed = f"{dataset}: it has changed since {run.path} was trained"
    fix = "Give the dataset that the run was trained on."
    if lost := [copy.picture for number, copy in saved.copies.items() if number not in shown]:
        raise InputError(f"{changed}, and no longer has the test image in {lost[0]}. {fix}")
    assert run.images.test
    count, ordered = run.images.test.count, in_trainers_order(dataset, saved.own)
    if run.images.are_shuffled:
        shown = dict(enumerate(sorted(shown.values(), key=ordered.index)))
    if _agree(shown, test):
        return run
    others = ([ordered[k] for k in divide(len(ordered), rule)[1]] for rule in USUAL_RULES)
    if count != len(test) and any(len(other) == count and _agree(shown, other) for other in others):
        # Another rule gives these views, so it is the configuration that has changed, and not the dataset.
        return run
    if count > len(shown):
        raise InputError(f"{changed}, and too few of the run's saved images are left to show its test views. {fix}")
    found = list(shown.values())
    return _with_test_views(run, dataset, found, [view for view in ordered if view not in found])


def _agree(shown: Mapping[int, View], test: Sequence[View]) -> bool:
    return all(view.picture is test[number].picture for number, view in shown.items() if number < len(test))


def _with_test_views(run: Run, dataset: Dataset, test: Sequence[View], training: Sequence[View]) -> Run:
    model, message = run.model, f"{dataset} has gained or lost images since the run was trained."
    if not model.unsupported and _frame_depends_on_views(run, dataset):
        reason = f"its world frame came from the cameras of {dataset}, which has gained or lost images since"
        model = replace(model, unsupported=reason)
    finding = Finding("dataset-changed", "warning", f"{message} The run's saved images show which views it held out.")
    return replace(with_views(run, test, training), model=model, findings=[*run.findings, finding])


def _frame_depends_on_views(run: Run, dataset: Dataset) -> bool:
    if not run.model.frames:
        return True
    fewer = replace(dataset, views=dataset.views[1:])
    frames = zip(run.model.frames(dataset), run.model.frames(fewer), strict=False)
    return any(not np.array_equal(a.matrix, b.matrix) for a, b in frames)  # type: ignore[arg-type]
