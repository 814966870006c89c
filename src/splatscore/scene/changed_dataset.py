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
from splatscore.protocol.axes import Protocol
from splatscore.protocol.holdout import USUAL_RULES, divide
from splatscore.protocol.pair import crop
from splatscore.protocol.resolution import resize
from splatscore.protocol.truth import prepare_truth
from splatscore.scene.antialiasing import psnr_between
from splatscore.scene.resemblance import PROBED_VIEWS, spread_over
from splatscore.scene.resolve import recorded_protocol
from splatscore.scene.run_split import with_listed_split
from splatscore.scene.views import divide_as_trained, in_trainers_order

_SIZE = (64, 64)
_SAME_IMAGE_DB = 45
"""At this small size, a copy agrees with its image to about 60 dB, and with the next frame of a capture to 25 dB."""
_LEAST_DB, _CLEAR_LEAD_DB = 30, 6
"""An image from a folder of another size is cropped differently when it is undistorted. It then agrees to 35 dB."""


class _CopyMatcher:
    """Compares a run's copies of the ground truth with what its trainer would make of the dataset's images."""

    def __init__(self, run: Run, dataset: Dataset, own: Protocol) -> None:
        self.run, self.dataset, self.own, self.copies = run, dataset, own, _copies_of(run)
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

        return all(spread(fits, _probed(self.copies, test)))

    def view_of(self, copy: View) -> View | None:
        """Find the view that this copy shows, if one fits clearly."""
        small, views = _shrink(copy.picture.read()), [view for view in self.dataset.views if view.has_image]
        psnrs = [psnr_between(small, truth) for truth in spread(self._small_truth, views)]
        *_, second, best = sorted([0, 0, *psnrs])
        is_clear = best > _SAME_IMAGE_DB or best > max(_LEAST_DB, second + _CLEAR_LEAD_DB)
        return views[psnrs.index(best)] if is_clear else None

    def _prepare(self, view: View) -> Floats:
        truth = prepare_truth(view.picture.read(), view.camera, self.dataset, self.own).image
        return _shrink(crop(truth, self.own) if self.run.images.are_halves else truth)


def _copies_of(run: Run) -> dict[int, View]:
    """List the run's copies of the ground truth by their numbers."""
    truth = run.images.test.truth if run.images.test else None
    return {int(copy.name): copy for copy in (truth.views if truth else ()) if copy.name.isdecimal() and copy.has_image}


def _probed(copies: Mapping[int, View], test: Sequence[View]) -> list[int]:
    """Choose a few numbers, starting from the last, because an added or removed image moves all the later views."""
    return spread_over(sorted((number for number in copies if number < len(test)), reverse=True), PROBED_VIEWS)


def _shrink(image: Image) -> Floats:
    return as_floats(resize(image[..., :3], _SIZE, "box"))


def shows_test_views(run: Run, dataset: Dataset, test: Sequence[View]) -> bool:
    """Say whether the run's copies of the ground truth show these views. It is true if the run has none."""
    return _CopyMatcher(run, dataset, recorded_protocol(run, dataset)).shows(test)


def with_saved_split(run: Run, dataset: Dataset) -> tuple[Run, Dataset]:
    """Give the run with the test views that it saved. It is the same run if its rule still chooses those.

    The dataset that is returned keeps the images that were compared, so that scoring does not decode them again.
    """
    if not (run.held_out and dataset.can_be_split) or run.split.test_names or run.lost_configuration:
        return run, dataset
    own = recorded_protocol(run, dataset)
    test = divide_as_trained(dataset, run, own)[0]
    kept = {test[number].picture: test[number].picture.kept() for number in _probed(_copies_of(run), test)}

    def keeping(views: Sequence[View]) -> list[View]:
        return [replace(view, picture=kept[view.picture]) if view.picture in kept else view for view in views]

    dataset, test = replace(dataset, views=keeping(dataset.views)), keeping(test)
    matcher = _CopyMatcher(run, dataset, own)
    return run if matcher.shows(test) else _corrected(matcher, test), dataset


def _corrected(matcher: _CopyMatcher, test: Sequence[View]) -> Run:
    """Look for each copy among all the images. `test` holds the views that the trainer's rule gives now."""
    run, dataset = matcher.run, matcher.dataset
    shown = {number: view for number, copy in sorted(matcher.copies.items()) if (view := matcher.view_of(copy))}
    # If no copy is found, the dataset has other pixels. If a view repeats, two runs saved the copies.
    if not shown or len({*shown.values()}) < len(shown):
        return run
    changed = f"{dataset}: it has changed since {run.path} was trained"
    fix = "Give the dataset that the run was trained on."
    if lost := [copy.picture for number, copy in matcher.copies.items() if number not in shown]:
        raise InputError(f"{changed}, and no longer has the test image in {lost[0]}. {fix}")
    assert run.images.test
    count, ordered = run.images.test.count, in_trainers_order(dataset, matcher.own)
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
        reason = f"its world frame came from the cameras of {dataset}, and those have changed since the training"
        model = replace(model, unsupported=reason)
    finding = Finding("dataset-changed", "warning", f"{message} The run's saved images show which views it held out.")
    return replace(with_listed_split(run, test, training), model=model, findings=[*run.findings, finding])


def _frame_depends_on_views(run: Run, dataset: Dataset) -> bool:
    if not run.model.frames:
        return True
    fewer = replace(dataset, views=dataset.views[1:])
    frames = zip(run.model.frames(dataset), run.model.frames(fewer), strict=False)
    return any(not np.array_equal(a.matrix, b.matrix) for a, b in frames)  # type: ignore[arg-type]
