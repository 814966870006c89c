"""Infer the settings of a run whose configuration is gone or out of date, from the images and the scores that it saved.

Each guess at the settings is tried under the trainer's own protocol. The right guess gives the run's copy of the
ground truth, its saved renders, or else its recorded scores.
"""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain, islice, product
from pathlib import Path
from statistics import fmean
from typing import Any

from splatscore.formats.arrays import shape_of
from splatscore.formats.datasets.colmap import find_largest_model
from splatscore.metrics.scorer import Scorer
from splatscore.model.arrays import Image
from splatscore.model.dataset import Dataset, Picture, View
from splatscore.model.errors import InputError
from splatscore.model.run import Run
from splatscore.protocol.axes import Protocol
from splatscore.protocol.holdout import USUAL_RULES, divide
from splatscore.protocol.pair import crop, make_pair
from splatscore.protocol.presets import PRESETS
from splatscore.protocol.truth import Truth, prepare_truth, scored_size
from splatscore.scene.antialiasing import SAME_MODEL_DB, psnr_between, render_as_saved
from splatscore.scene.changed_dataset import shows_test_views
from splatscore.scene.predictions import SplatModel
from splatscore.scene.resolve import RequestedSettings, recorded_protocol
from splatscore.scene.run_split import with_trainers_split
from splatscore.scene.saved_names import saved_for_views
from splatscore.scene.source import open_run_dataset
from splatscore.scene.thumbnails import Thumbnails
from splatscore.scene.trial_views import TrialViews
from splatscore.scene.views import divide_as_trained
from splatscore.scene.world_frames import place_model

_SAME_IMAGE_DB, _EXACT_DB = 50, 60
"""Another version of an image library gives the ground truth to about 59 dB, and another way of resizing to 45 dB."""
_RECORDED_TOLERANCES = {"psnr": 0.02, "ssim": 0.002}
"""gsplat saves its checkpoint one step before it scores, which moves PSNR by up to 0.01 dB."""
_CLEAR_RATIO = 2
_USUAL_FACTORS = (8, 4, 2, 1)
"""The small sizes come first, because they are the fastest to score."""
_BACKGROUNDS = ({"background": "black"}, {"background": "white"}, {"render_background": "black"})
_SIZE_OPTION = "--resolution with the factor that it was trained at (1 for the full size)"
_SPLIT_OPTION = "--split with the views that it held out (such as every-8, or a file of their names)"


class _Guess:
    """A run with guessed settings, and the ground truth that its trainer would make with them."""

    def __init__(self, run: Run, dataset: Dataset) -> None:
        self.run = with_trainers_split(run, dataset, recorded_protocol(run, dataset), is_split_given=True)
        self.dataset, self.protocol = dataset, recorded_protocol(self.run, dataset)
        self.test, self.training = divide_as_trained(dataset, self.run, self.protocol)

    def with_settings(self, settings: Mapping[str, object]) -> "_Guess":
        return _Guess(_with_settings(self.run, settings), self.dataset)

    def reopened(self, run: Run) -> "_Guess":
        """Read the dataset again, because other settings may choose other cameras or another folder of images."""
        return _Guess(run, open_run_dataset(run, self.dataset.path, recorded_protocol(run)))

    @cached_property
    def saved(self) -> list[tuple[View, Picture]]:
        """The test views, each with the run's copy of its ground truth, or else with its render."""
        views = [view for view in self.test if view.has_image]
        images = _saved_images(self.run)
        if not (self.run.images.are_shuffled and views):
            return [pair for pair in saved_for_views(images, self.test).items() if pair[0].has_image]
        thumbnails, copies = Thumbnails(), list(images.values())
        return [(views[-1], min(copies, key=lambda copy: thumbnails.error([(copy, views[-1].picture)])))]

    def truth(self, view: View) -> Truth:
        return prepare_truth(view.picture.read(), view.camera, self.dataset, self.protocol)


def with_inferred_settings(
    run: Run, dataset: Dataset, model: SplatModel | None, transform: Any, request: RequestedSettings
) -> Run:
    """Give the run with the settings that its files show. `model` is None if its saved renders are scored."""
    start, lost = _Guess(run, dataset), run.lost_configuration
    has_images, has_scores = bool(_saved_images(run)), bool(model and "psnr" in run.recorded.mean)
    if not (dataset.can_be_split and dataset.path):
        return _with_rendering(start, model, transform) if model and has_images else run
    if run.held_out is False:
        return run
    found = None
    if has_images:
        found = _from_images(start, model, transform)
    elif model and has_scores:
        found = _from_scores(start, model, transform, request.axes.get("downscale"))
    if found and (lost or not found.model.unsupported):
        # ns-eval also saves images of a run that was trained on every view.
        held_out = len(_saved_images(run)) < len(dataset.views)
        return replace(found, lost_configuration=None, split=replace(found.split, held_out=held_out))
    if found:
        return run
    is_contradicted, is_split_listed = has_images or has_scores, run.split.test_names or dataset.has_split_files
    is_split_open = lost or (run.images.test and run.images.test.count != len(start.test))
    needs = {
        _SIZE_OPTION: not request.sets_size
        and (is_contradicted or (lost and lost.needs_size and not dataset.has_split_files)),
        _SPLIT_OPTION: is_contradicted and is_split_open and not (is_split_listed or request.sets_split),
    }
    if options := [option for option, is_needed in needs.items() if is_needed]:
        state = f"its {lost.name} is missing" if lost else "its saved images do not fit its configuration"
        cause = "nothing else in it shows the size at which it was scored"
        if is_contradicted:
            cause = (
                f"no usual size and split of {dataset} gives its {'saved images' if has_images else 'recorded scores'}"
            )
        raise InputError(f"{run.path}: {state}, and {cause}. Pass {', and '.join(options)}.")
    is_known = is_split_listed or (run.held_out and not has_images)
    return run if is_known else replace(run, split=replace(run.split, held_out=None, is_unknown=True))


def _from_images(start: _Guess, model: SplatModel | None, transform: Any) -> Run | None:
    guesses = [guess for split in _likeliest_splits(start) if (guess := _with_size(split))]
    guesses = [guess for guess in guesses if shows_test_views(guess.run, guess.dataset, guess.test)]
    # A few saved images fit several splits, since some may have been deleted.
    is_ambiguous = len(guesses) > 1 and "psnr" in start.run.recorded.mean
    if model and is_ambiguous and (found := _best_by_scores(guesses, model, transform)):
        return found
    if not guesses:
        return None
    return _with_rendering(guesses[0], model, transform) if model else guesses[0].run


def _from_scores(start: _Guess, model: SplatModel, transform: Any, given_factor: float | None) -> Run | None:
    given = [int(given_factor)] if given_factor else []
    for factor in dict.fromkeys([*given, *_USUAL_FACTORS]):
        guesses = [guess for base in _camera_files(start) for guess in _sizes(base, [factor])]
        if found := _best_by_scores(guesses, model, transform):
            return found
    return None


def _with_settings(run: Run, settings: Mapping[str, object]) -> Run:
    return replace(run, settings={**run.settings, **settings})


def _saved_images(run: Run) -> Mapping[str, Picture]:
    if not (saved := run.images.test):
        return {}
    return {view.name: view.picture for view in saved.truth.views if view.has_image} if saved.truth else saved.renders


def _camera_files(start: _Guess) -> list[_Guess]:
    """A trainer that has several readers may have read the dataset's transforms.json or its COLMAP model."""
    folder = start.dataset.path
    usual = start.reopened(start.run)
    if start.run.camera_file or usual.dataset.is_colmap_model or not (folder and folder.is_dir()):
        return [usual]
    model = find_largest_model(folder)
    return [usual, start.reopened(replace(start.run, camera_file=model))] if model else [usual]


def _likeliest_splits(start: _Guess) -> list[_Guess]:
    """List the splits whose test views look most like the saved images. The trainer's usual split comes first."""
    if start.run.split.test_names or start.dataset.has_split_files:
        return [start]
    assert start.run.images.test
    count, by_views = start.run.images.test.count, dict[tuple[str, ...], _Guess]()
    for base in (usual := _camera_files(start)):
        total = len(base.dataset.views)
        rules = [rule for rule in USUAL_RULES if len(divide(total, rule)[1]) == count]
        orders = dict.fromkeys([base.protocol.holdout_order, "name", "id" if base.dataset.is_colmap_model else "file"])
        others = (base.with_settings({"holdout": rule, "holdout_order": by}) for by, rule in product(orders, rules))
        for guess in base, *others:
            if len(guess.test) >= count and guess.saved:
                by_views.setdefault(tuple(view.name for view in guess.test), guess)
    thumbnails = Thumbnails()
    errors = {
        guess: thumbnails.error((view.picture, copy) for view, copy in (guess.saved[0], guess.saved[-1]))
        for guess in by_views.values()
    }
    least = min(errors.values(), default=0)
    # A blurry render can resemble a neighbouring view, so an unusual split must fit clearly better than the usual one.
    return [guess for guess, error in errors.items() if error <= (_CLEAR_RATIO * least if guess in usual else least)]


def _sizes(base: _Guess, factors: Sequence[int], *caps: Mapping[str, object]) -> Iterator[_Guess]:
    """List the distinct ways in which a trainer can make the images smaller by these factors."""
    folder = base.dataset.path or Path()
    choices: list[Mapping[str, object]] = [{"size_cap": base.protocol.size_cap}] if caps or 1 in factors else []
    for factor in factors:
        shrunk = {"downscale": factor, "size_cap": 0}
        choices += [shrunk, shrunk | {"downscale_from": "resize"}, shrunk | {"downscale_from": "shipped"}]
        shipped = [step for step in range(2, factor) if factor % step == 0 and (folder / f"images_{step}").is_dir()]
        choices += [{"images": f"images_{step}", "downscale": factor // step, "size_cap": 0} for step in shipped]
    seen = set()
    # The dataset has a finding if a guess asks for a folder of images that is absent.
    guesses = (base.reopened(_with_settings(base.run, settings)) for settings in (*choices, *caps))
    for guess in sorted(guesses, key=lambda guess: len(guess.dataset.findings)):
        view = guess.dataset.views[0]
        size = view.camera and scored_size(view.camera.width, view.camera.height, guess.dataset, guess.protocol)
        if (view.picture.path, size) not in seen:
            seen.add((view.picture.path, size))
            yield guess


def _with_size(base: _Guess) -> _Guess | None:
    """Find the size and the background that give the run's copy of the ground truth, or the size of its renders."""
    if not base.saved:
        return None
    view, saved = base.saved[-1]
    image, has_copy = saved.read(), bool(base.run.images.test and base.run.images.test.truth)
    height, width = image.shape[:2]
    stored_height, _, channels = shape_of(view.picture)
    heights = stored_height * base.dataset.stored_downscale, view.camera.height if view.camera else stored_height
    factors = list(dict.fromkeys(max(1, round(full / height)) for full in heights))
    full_width = width if base.protocol.crop_half == "none" else 2 * width
    caps = {"size_cap": max(full_width, height), "cap_rule": "long-side"}, {"size_cap": full_width, "cap_rule": "width"}
    colours = [{"truth_background": colour} for colour in ("black", "white") if channels == 4]

    def truth_of(guess: _Guess) -> Image:
        return crop(guess.truth(guess.saved[-1][0]).image, guess.protocol)

    usual = [] if has_copy else [base.with_settings({"size_cap": base.protocol.size_cap})]
    fitting = (
        size for size in chain(usual, _sizes(base, factors, *caps)) if truth_of(size).shape[:2] == (height, width)
    )
    # A render does not show how its ground truth was resized, so the first way that gives its size is taken.
    sizes = fitting if has_copy else islice(fitting, 1)
    guesses = [size.with_settings(colour) for size in sizes for colour in ({}, *colours)]
    psnrs = {guess: min(psnr_between(truth_of(guess), image[..., :3]), _EXACT_DB) for guess in guesses}
    best = max(psnrs, key=psnrs.__getitem__, default=None)
    return best if best and (psnrs[best] > _SAME_IMAGE_DB or not has_copy) else None


def _renderings(guess: _Guess, model: SplatModel) -> list[Run]:
    """List the run under each background and each mode of antialiasing that its trainer leaves to the user."""
    run, own = guess.run, guess.protocol
    has_choice = PRESETS[run.trainer].protocol.antialiasing == "auto" and not model.splats.are_surfels
    modes = [{"antialiasing": mode} for mode in (["off", "on"] if has_choice else [str(own.antialiasing)])]
    usual = {"background": own.render_background} if own.truth_background == own.render_background else {}
    backgrounds: list[Mapping[str, object]] = [{}] if "background" in run.settings else [usual, *_BACKGROUNDS]
    return [replace(run, settings={**colour, **run.settings, **mode}) for mode, colour in product(modes, backgrounds)]


def _placed(guess: _Guess, model: SplatModel, transform: Any) -> SplatModel:
    views = guess.training if any(view.has_image for view in guess.training) else guess.test
    trials = TrialViews(guess.dataset, views, guess.protocol)
    return place_model(model, guess.dataset, guess.run, transform, trials, guess.training).model


def _with_rendering(guess: _Guess, model: SplatModel, transform: Any) -> Run:
    """Find the background and the antialiasing that give the run's saved render."""
    run = guess.run
    renders = saved_for_views(run.images.test.renders, guess.test) if run.images.test else {}
    view = next((view for view in renders if view.has_image), None)
    if view is None or run.images.are_shuffled:
        return run
    model, saved, camera = _placed(guess, model, transform), renders[view].read(), guess.truth(view).camera
    psnrs = {
        each: psnr_between(render_as_saved(model, view, camera, recorded_protocol(each, guess.dataset)), saved)
        for each in _renderings(guess, model)
    }
    best = max(psnrs, key=psnrs.__getitem__)
    if psnrs[best] > SAME_MODEL_DB:
        return best
    if not run.is_own_checkpoint(model.path):
        return best if psnrs[best] else run
    if not (run.images.are_exact or (run.images.test and run.images.test.truth)):
        return run
    reason = f"no usual setting gives the renders that it saved (they agree to {psnrs[best]:.0f} dB)"
    return replace(run, model=replace(run.model, unsupported=reason))


def _best_by_scores(guesses: Sequence[_Guess], model: SplatModel, transform: Any) -> Run | None:
    """Find the settings under which the checkpoint gets the run's recorded scores."""
    gaps: dict[Run, float] = {}
    for guess in (guess for guess in guesses if guess.test):
        recorded, placed = guess.run.recorded.mean, _placed(guess, model, transform)
        metrics = [metric for metric in _RECORDED_TOLERANCES if metric in recorded]
        protocols = {run: recorded_protocol(run, guess.dataset) for run in _renderings(guess, model)}
        # A size may be too small for SSIM, and an image may be missing.
        with contextlib.suppress(InputError):
            rows = [_scores(guess, placed, view, [*protocols.values()], metrics) for view in guess.test]
            for run, scores in zip(protocols, zip(*rows, strict=True), strict=True):
                gaps[run] = max(
                    abs(fmean(each[metric] for each in scores) - recorded[metric]) / _RECORDED_TOLERANCES[metric]
                    for metric in metrics
                )
    best = min(gaps, key=gaps.__getitem__, default=None)
    return best if best and gaps[best] < 1 else None


def _scores(
    guess: _Guess, model: SplatModel, view: View, protocols: Sequence[Protocol], metrics: Sequence[str]
) -> list[dict[str, float]]:
    """Score one view under protocols that differ only in their backgrounds and their antialiasing."""
    stored = view.picture.read()
    backgrounds = {protocol.truth_background: protocol for protocol in protocols}
    truths = {key: prepare_truth(stored, view.camera, guess.dataset, each) for key, each in backgrounds.items()}
    camera = truths[protocols[0].truth_background].camera
    modes = {protocol.antialiasing: protocol for protocol in protocols}
    frames = {mode: model.frame(view, camera, protocol) for mode, protocol in modes.items()}
    return [
        Scorer(each, metrics).score(make_pair(frames[each.antialiasing], truths[each.truth_background], each)).scores
        for each in protocols
    ]
