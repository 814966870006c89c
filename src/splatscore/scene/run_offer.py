"""What a run offers to be scored: its renders or its checkpoint, against its saved truth or its dataset."""

import contextlib
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from splatscore.formats.arrays import pictures_in_memory
from splatscore.formats.datasets.detect import read_dataset
from splatscore.formats.folders import dataset_of
from splatscore.formats.runs.detect import find_run
from splatscore.formats.runs.inria import posed_truth
from splatscore.formats.runs.layout import is_there
from splatscore.model.dataset import Dataset, Picture, Run
from splatscore.model.errors import InputError, UnavailableError
from splatscore.model.finding import Finding
from splatscore.model.splats import Splats
from splatscore.protocol.axes import Protocol, axes_of
from splatscore.protocol.presets import BACKGROUNDS
from splatscore.protocol.splits import HOLDOUT_RULE
from splatscore.protocol.truth import scored_size
from splatscore.protocol.values import format_value
from splatscore.scene.held_out import no_held_out_views
from splatscore.scene.precedence import Wishes, own_protocol

ReadModel = Callable[[Path], Splats]

_FIXED_IN_SAVED_TRUTH = {"truth_background", "downscale", "size_cap", "images", "holdout"}
_TRUTH_AXES = {*axes_of("views", "truth")}
_DRAWING_AXES = {*axes_of("rasteriser"), "render_background"}


@dataclass(frozen=True, kw_only=True, eq=False)
class Source:
    dataset: Dataset
    path: Path | None = None
    run: Run | None = None
    splats: Splats | None = None
    renders: Mapping[str, Picture] | None = None
    """A run's saved ones, by their own names."""
    findings: Sequence[Finding] = ()


def open_truth(truth: Any, protocol: Protocol) -> Dataset:
    if isinstance(truth, Dataset):
        return truth
    if isinstance(truth, str | os.PathLike):
        return read_dataset(truth, protocol)
    return dataset_of(pictures_in_memory(truth, "truth"), None)


def choose_source(offer: "Offer", iteration: int | None, use: str | None) -> Source:
    """Saved renders where they are what the trainer scored, and otherwise the checkpoint, if it can be drawn."""
    last = offer.run
    if use == "checkpoint":
        return offer.at(iteration, list(last.checkpoints)).checkpoint()
    if use == "renders":
        return offer.at(iteration, last.rendered).renders()
    suit = last.renders_are_exact and offer.saved[0] and not offer.needs_other_pixels
    if not suit and last.checkpoint and offer.can_draw():
        try:
            return offer.checkpoint()
        except UnavailableError as error:
            if not offer.saved[0]:
                raise
            source = offer.renders()
            note = Finding("checkpoint-unread", "warning", f"The saved renders are scored instead. {error}")
            return replace(source, findings=[*source.findings, note])
    earlier = offer.at(iteration, last.rendered)
    return earlier.renders() if earlier.saved[0] or not last.checkpoints else offer.checkpoint()


@dataclass(frozen=True, eq=False)
class Offer:
    """What one iteration of a run has for a user with these wishes."""

    run: Run
    given_truth: Any
    wishes: Wishes
    read_model: ReadModel

    def at(self, asked: int | None, available: Sequence[int]) -> "Offer":
        """Unless the user chose the iteration, fall back to the last that has what is needed."""
        if asked is not None or not available or self.run.iteration in available:
            return self
        run = find_run(self.run.path, max(available))
        assert run
        message = f"Iteration {run.iteration} is scored, as the run's last, {self.run.iteration}, cannot be."
        note = Finding(
            "earlier-iteration", "warning", message, {"iteration": run.iteration, "last": self.run.iteration}
        )
        return replace(self, run=replace(run, findings=[*run.findings, note]))

    @cached_property
    def departures(self) -> dict[str, Any]:
        departures = self.wishes.departures(self.run)
        own, saved = own_protocol(self.run), self.saved[1]
        if self._wants_training_views or departures.get("split") in {"test", self.run.split, own.holdout}:
            departures.pop("split", None)
        is_uncapped = departures.get("size_cap") == 0 and own.cap_rule == "width"
        if is_uncapped and saved and _size(saved.views[0].picture)[0] < own.size_cap - 1:
            del departures["size_cap"]
        return departures

    @property
    def needs_other_pixels(self) -> bool:
        """Whether a flag, or another trainer's preset, asks for what flattened 8-bit renders no longer have."""
        wanted, own = self.wishes.protocol(self.run), own_protocol(self.run)
        backgrounds = [(getattr(wanted, axis), getattr(own, axis)) for axis in BACKGROUNDS]
        return (
            bool(self.departures.keys() & (_TRUTH_AXES | _DRAWING_AXES))
            or any("auto" not in pair and pair[0] != pair[1] for pair in backgrounds)
            or wanted.quantiser == "none" != own.quantiser
        )

    @property
    def _wants_training_views(self) -> bool:
        split = self.wishes.axes.get("split")
        return split == "train" or (split == "all" and self.run.holds_out_views is False)

    @property
    def saved(self) -> tuple[Mapping[str, Picture] | None, Dataset | None]:
        run = self.run
        if self._wants_training_views and (run.train_renders or run.holds_out_views is not False):
            return run.train_renders, run.train_truth
        return run.renders, run.saved_truth

    @cached_property
    def dataset(self) -> Dataset | None:
        """The truth that the user gave, or else the run's dataset, if it is still there."""
        run, truth, saved = self.run, self.given_truth, self.saved[1]
        if (
            isinstance(truth, str | os.PathLike)
            and saved
            and saved.path
            and Path(truth).resolve() == saved.path.resolve()
        ):
            return saved
        if truth is None and not (run.dataset and is_there(run.dataset)):
            return None
        return open_truth(run.dataset if truth is None else truth, self.wishes.protocol(run))

    def can_draw(self) -> bool:
        return not self.run.undrawable and bool((dataset := self._posed_truth) and dataset.views[0].camera)

    @cached_property
    def _posed_truth(self) -> Dataset | None:
        return self.dataset or (None if self._wants_training_views else posed_truth(self.run))

    def checkpoint(self) -> Source:
        run = self.run
        if run.undrawable:
            raise InputError(
                f"{run.path}: its model cannot be drawn here, as {run.undrawable}. Score its saved renders."
            )
        if not run.checkpoint:
            others = f"Choose --iteration among {', '.join(map(str, run.checkpoints))}" if run.checkpoints else None
            raise InputError(
                f"{run.path}: there is no checkpoint{f' of iteration {run.iteration}' * bool(others)} to draw. "
                f"{others or 'Copy it back into the run'}, or score saved renders."
            )
        if not (dataset := self._posed_truth):
            raise self._no_dataset("its model needs cameras")
        findings = self._check_prepared(dataset)
        splats = self.read_model(run.checkpoint)
        # A fork's folder may look like any other's, where its model does not.
        if run.trainer.startswith("inria") and splats.trainer and not splats.trainer.startswith("inria"):
            run = replace(run, trainer=splats.trainer) if splats.trainer in {"2dgs", "mip-splatting"} else run
        return Source(dataset=dataset, path=run.checkpoint, run=run, splats=splats, findings=findings)

    def renders(self) -> Source:
        run, (renders, saved_truth) = self.run, self.saved
        if run.holds_out_views is False and not self._wants_training_views:
            raise no_held_out_views(run)
        if not renders:
            views = "training views" if self._wants_training_views else "held-out views"
            recorded = ", only the scores that it recorded" if run.recorded_mean and not run.checkpoints else ""
            fix = "Pass --use checkpoint" if run.checkpoints else "Copy its checkpoint or its renders back into it"
            raise InputError(f"{run.path}: there are no saved renders of its {views}{recorded}. {fix}.")
        wants_dataset = self.given_truth is not None or self.departures.keys() & _TRUTH_AXES or self._lost_alpha()
        dataset = (self.dataset if wants_dataset or not saved_truth else None) or saved_truth
        if not dataset:
            raise self._no_dataset("it saved no truth")
        if dataset.kind == "images" and self._is_already_sized(dataset, next(iter(renders.values()))):
            dataset = replace(dataset, prepared=True)
        if run.renders_are_halves and not dataset.prepared:
            raise InputError(
                f"{run.path}: its saved renders are right halves (--train_test_exp), which fit only its own gt folder. "
                "Leave out the dataset, or pass --use checkpoint."
            )
        findings = self._check_prepared(dataset)
        if not run.renders_are_exact:
            message = "These pictures were cut to 8 bits after the trainer scored them, so its scores differ a little."
            findings.append(Finding("inexact-renders", "info", message))
        return Source(dataset=dataset, path=run.path, run=run, renders=renders, findings=findings)

    def _is_already_sized(self, pictures: Dataset, render: Picture) -> bool:
        """Whether these are some run's copy of the truth, to which this run's resolution or crop has been applied."""
        if pictures.prepared:
            return True
        size = _size(pictures.views[0].picture)
        would_change = (
            self.run.renders_are_halves or scored_size(*size, pictures, self.wishes.protocol(self.run)) != size
        )
        return would_change and size == _size(render)

    def _lost_alpha(self) -> bool:
        """Whether the saved truth shows what lay under transparent pixels, which no other protocol could undo."""
        if self.run.renders_are_halves or own_protocol(self.run).truth_alpha != "drop":
            return False
        with contextlib.suppress(InputError):
            return bool(self.dataset and self.dataset.views[0].picture.read().shape[2] == 4)
        return False

    def _no_dataset(self, need: str) -> InputError:
        run = self.run
        if run.holds_out_views is False and not self._wants_training_views:
            return no_held_out_views(run)
        lack = f"its dataset is no longer at {run.dataset}" if run.dataset else "the run does not name its dataset"
        return InputError(f"{run.path}: {need}, and {lack}. Give the dataset after the run.")

    def _check_prepared(self, dataset: Dataset) -> list[Finding]:
        """A flag that cannot act on truth that is already prepared is refused, and never ignored."""
        if not dataset.prepared:
            return []
        idle = {axis: value for axis, value in self.departures.items() if axis in _TRUTH_AXES}
        if "truth_background" in idle and dataset.views[0].picture.read().shape[2] == 4:
            del idle["truth_background"]
        settings = ", ".join(f"{axis}={format_value(value)}" for axis, value in idle.items())
        split = idle.get("split", "")
        needs_all_views = HOLDOUT_RULE.fullmatch(split) or (split == "all" and self.given_truth is None)
        if needs_all_views or idle.keys() & self.wishes.flagged.keys() & _FIXED_IN_SAVED_TRUTH:
            raise InputError(
                f"{dataset}: the trainer has already split, resized and flattened this truth, so {settings} cannot "
                "apply. Give the dataset after the run, or leave that out."
            )
        message = f"The truth is {dataset}, as the trainer split, resized and flattened it."
        findings = [Finding("prepared-truth", "info", message, fix="To apply this protocol's rules, give the dataset.")]
        if idle.keys() - {"split"}:
            findings.append(Finding("idle-settings", "warning", f"{settings} cannot act on prepared truth.", idle))
        return findings


def _size(picture: Picture) -> tuple[int, int]:
    height, width = picture.read().shape[:2]
    return width, height
