"""Choose between a run's saved renders and its checkpoint, and between its saved ground truth and the dataset."""

import contextlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

from splatscore.devices.base import Device
from splatscore.formats.arrays import shape_of
from splatscore.formats.runs.detect import find_run
from splatscore.formats.runs.layout import holds_any, is_there
from splatscore.formats.splats.detect import is_checkpoint
from splatscore.model.dataset import Dataset, Picture
from splatscore.model.errors import InputError, UnavailableError
from splatscore.model.finding import Finding
from splatscore.model.run import Run, SavedImages
from splatscore.model.splats import Splats
from splatscore.protocol.axes import HOLDOUT_RULE, Protocol, axes_of
from splatscore.protocol.truth import alpha_rule, scored_size
from splatscore.protocol.values import format_value
from splatscore.scene.changed_dataset import with_saved_split
from splatscore.scene.identify import Inputs, as_path, dataset_folder
from splatscore.scene.irrelevant import PREPARED_AXES
from splatscore.scene.predictions import SplatModel
from splatscore.scene.resolve import DraftProtocol, RequestedSettings, recorded_protocol, resolve_run
from splatscore.scene.run_split import photos_of_test_views, with_trainers_split
from splatscore.scene.saved_names import named_after_photos
from splatscore.scene.source import ReadModel, Source, open_run_dataset, open_truth
from splatscore.scene.stale_configuration import is_out_of_date
from splatscore.scene.stale_renders import without_stale_renders
from splatscore.scene.views import no_held_out_views

_BACKGROUNDS = ("truth_background", "render_background")
_FIXED_IN_SAVED_TRUTH = {"truth_background", "downscale", "size_cap", "images", "holdout"}
_RENDERING_AXES = {*axes_of("rasteriser"), "render_background"}


def open_source(inputs: Inputs, request: RequestedSettings, read_model: ReadModel, device: Device) -> Source:
    if inputs.run:
        return _open_run(RunContents(inputs.run, inputs, request, cache(read_model)), device)
    path, draft = inputs.path, resolve_run(request, None)
    given = inputs.prediction if isinstance(inputs.prediction, Splats) else None
    splats = read_model(path) if path and is_checkpoint(path) else given
    return Source(dataset=open_truth(inputs.truth, draft.current), draft=draft, path=path, splats=splats)


def _open_run(contents: "RunContents", device: Device) -> Source:
    source = _choose(contents)
    findings = [finding for finding in source.findings if finding.code == "earlier-iteration"]
    if source.run and (current := without_stale_renders(source.run, source.dataset)) is not source.run:
        source = _choose(replace(contents, run=current, findings=findings))
    assert source.run
    current, dataset = with_saved_split(source.run, source.dataset)
    source = replace(source, dataset=dataset)
    if current is not source.run:
        source = _choose(replace(contents, run=current, findings=findings))
    run, request = source.run, contents.request
    if not (run and (run.lost_configuration or is_out_of_date(run, source.dataset, request))):
        return source
    from splatscore.scene.lost_configuration import with_inferred_settings

    model = None if source.splats is None else SplatModel(source.splats, device, source.path, None, run.model.exposures)
    run = with_inferred_settings(run, source.dataset, model, contents.inputs.transform, request)
    return _choose(replace(contents, run=run, findings=findings))


def _choose(contents: "RunContents") -> Source:
    """Prefer saved renders if the trainer scored those very pixels. Otherwise prefer the checkpoint."""
    run, use = contents.run, contents.inputs.use
    if use == "checkpoint":
        return contents.at_last_of(run.model.checkpoints).checkpoint()
    if use == "renders":
        return contents.at_last_of(run.images.iterations).renders()
    if not contents.renders_suffice and contents.can_render:
        try:
            return contents.checkpoint()
        except UnavailableError as error:
            if not contents.saved:
                raise
            source = contents.renders()
            finding = Finding("checkpoint-unread", "warning", f"The saved renders are scored instead. {error}")
            return replace(source, findings=[*source.findings, finding])
    earlier = contents.at_last_of(run.images.iterations)
    return earlier.renders() if earlier.saved or not run.model.checkpoints else contents.checkpoint()


@dataclass(frozen=True, eq=False)
class RunContents:
    """The parts of one iteration of a run that can be scored under the user's settings."""

    run: Run
    inputs: Inputs
    request: RequestedSettings
    read_model: ReadModel
    findings: Sequence[Finding] = ()

    @cached_property
    def draft(self) -> DraftProtocol:
        return resolve_run(self.request, self.run)

    @cached_property
    def own_protocol(self) -> Protocol:
        return recorded_protocol(self.run)

    def at_last_of(self, available: Collection[int]) -> "RunContents":
        """Fall back to the last of these iterations, unless the user chose the iteration."""
        if self.inputs.is_iteration_fixed or not available or self.run.iteration in available:
            return self
        run = find_run(self.run.path, max(available), dataset_folder(self.inputs.truth))
        assert run
        last = self.run.iteration
        message = f"Iteration {run.iteration} is scored, because the run's last iteration, {last}, cannot be."
        finding = Finding("earlier-iteration", "warning", message, {"iteration": run.iteration, "last": last})
        return replace(self, run=run, findings=[finding])

    @property
    def _wants_training_views(self) -> bool:
        split = self.request.axes.get("split")
        return split == "train" or (split == "all" and self.run.held_out is False)

    @property
    def saved(self) -> SavedImages | None:
        images = self.run.images
        # A run that held nothing out may have saved training views as its test set.
        is_train = self._wants_training_views and (images.train or self.run.held_out is not False)
        return images.train if is_train else images.test

    @property
    def _saved_truth(self) -> Dataset | None:
        return self.saved.truth if self.saved else None

    @cached_property
    def _departures(self) -> dict[str, Any]:
        """The user's settings that the saved images were not made with."""
        own, saved = self.own_protocol, self._saved_truth
        departures = self.draft.departures(own)
        if self._wants_training_views or departures.get("split") in {"test", self.run.split.name, own.holdout}:
            departures.pop("split", None)
        is_uncapped = departures.get("size_cap") == 0 and own.cap_rule == "width"
        if is_uncapped and saved and _size(saved.views[0].picture)[0] < own.size_cap - 1:
            del departures["size_cap"]
        return departures

    @property
    def renders_suffice(self) -> bool:
        """Whether the saved renders are exact, and no setting needs what flattened 8-bit pixels have lost."""
        images, wanted, own = self.run.images, self.draft.current, self.own_protocol
        backgrounds = [(getattr(wanted, axis), getattr(own, axis)) for axis in _BACKGROUNDS]
        return bool(images.are_exact and self.saved) and not (
            self._departures.keys() & (PREPARED_AXES | _RENDERING_AXES)
            or any("auto" not in pair and pair[0] != pair[1] for pair in backgrounds)
            or wanted.quantiser == "none" != own.quantiser
            or (images.are_halves and self.inputs.truth is not None and self._dataset and self._dataset.can_be_split)
        )

    @property
    def can_render(self) -> bool:
        model = self.run.model
        return bool(model.path and not model.unsupported and self._has_cameras() and not self._other_images)

    def _has_cameras(self) -> bool:
        return bool(self._dataset.views[0].camera if self._dataset else self._saved_cameras())

    @cached_property
    def _dataset(self) -> Dataset | None:
        """The ground truth that the user gave, or else the run's dataset if it is still there."""
        run, truth, saved = self.run, self.inputs.truth, self._saved_truth
        if truth is None and not (run.dataset and is_there(run.dataset)):
            return None
        truth = run.dataset if truth is None else truth
        if saved and saved.path and (path := as_path(truth)) and path.resolve() == saved.path.resolve():
            return saved
        return open_run_dataset(run, truth, self.draft.current)

    def _with_trainers_split(self, dataset: Dataset) -> "RunContents":
        run = with_trainers_split(self.run, dataset, self.own_protocol, is_split_given=self.request.sets_split)
        return self if run is self.run else replace(self, run=run)

    def _saved_cameras(self) -> tuple[Run, Dataset] | None:
        """Give the saved ground truth the cameras that the run saved, so that no dataset is needed."""
        images = self.run.images
        if not (images.test_cameras and self._saved_truth) or images.are_halves or self._wants_training_views:
            return None
        run, cameras = named_after_photos(self.run, self.run.split.test_names), images.test_cameras()
        truth = run.images.test.truth if run.images.test else None
        if not (truth and all(view.name in cameras for view in truth.views)):
            return None
        return run, replace(truth, views=[replace(view, camera=cameras[view.name]) for view in truth.views])

    def checkpoint(self) -> Source:
        run = self.run
        if reason := run.model.unsupported:
            raise InputError(
                f"{run.path}: splatscore cannot render its model, as {reason}. Save its renders with the trainer's "
                "own code, and score those."
            )
        if not (path := run.checkpoint):
            iterations = ", ".join(map(str, sorted(run.model.checkpoints)))
            lack = f" of iteration {run.iteration}" if iterations else ""
            fix = f"Choose --iteration among {iterations}" if iterations else "Copy it back into the run"
            raise InputError(f"{run.path}: there is no checkpoint{lack} to render. {fix}, or score saved renders.")
        if self._dataset is None or self._dataset is self._saved_truth:
            if not (posed := self._saved_cameras()):
                raise self._no_dataset("its model needs cameras")
            run, dataset = posed
        elif (corrected := self._with_trainers_split(dataset := self._dataset)) is not self:
            return corrected.checkpoint()
        self._require_own_images(dataset)
        findings = [*self.findings, *self._check_prepared(dataset)]
        splats = self.read_model(path)
        return Source(dataset=dataset, draft=self.draft, path=path, run=run, splats=splats, findings=findings)

    def renders(self) -> Source:
        run, saved = self.run, self.saved
        if run.held_out is False and not self._wants_training_views:
            raise no_held_out_views(run)
        if not (saved and saved.renders):
            views = "training views" if self._wants_training_views else "test views"
            recorded = ", only the scores that it recorded" if run.recorded.mean and not run.model.checkpoints else ""
            fix = "Pass --use checkpoint" if run.model.checkpoints else "Copy its checkpoint or renders back into it"
            raise InputError(f"{run.path}: there are no saved renders of its {views}{recorded}. {fix}.")
        dataset = (self._dataset if not saved.truth or self._prefers_dataset() else None) or saved.truth
        if not dataset:
            raise self._no_dataset("it saved no ground truth")
        self._require_own_images(dataset)
        if (corrected := self._with_trainers_split(dataset)) is not self:
            return corrected.renders()
        if dataset is saved.truth and saved is run.images.test:
            run = named_after_photos(run, photos_of_test_views(run, self.own_protocol))
            assert run.images.test and run.images.test.truth
            saved, dataset = run.images.test, run.images.test.truth
        elif not dataset.has_cameras and self._is_already_sized(dataset, next(iter(saved.renders.values()))):
            dataset = replace(dataset, prepared=True)
        if run.images.are_halves and not dataset.prepared:
            raise InputError(
                f"{run.path}: its saved renders are the right halves of the views, which fit only its own ground "
                "truth. Leave out the dataset, or pass --use checkpoint."
            )
        draft = self.draft.record("run", {"split": run.split.name})
        return Source(
            dataset=dataset,
            draft=draft.decide("run", crop_half="none") if run.images.are_halves else draft,
            path=run.path,
            run=run,
            saved=saved,
            findings=[*self.findings, *self._check_prepared(dataset)],
        )

    def _prefers_dataset(self) -> bool:
        """Say whether saved renders are scored against the dataset, although the run saved its ground truth."""
        run = self.run
        # Such a run's checkpoint is scored by default, and its renders should be comparable with that result.
        has_checkpoint = not run.images.are_exact and run.checkpoint and not run.model.unsupported
        is_asked_for = self.inputs.truth is not None or self._departures.keys() & PREPARED_AXES
        return bool(is_asked_for or ((has_checkpoint or self._lost_alpha()) and not self._other_images))

    @cached_property
    def _other_images(self) -> Finding | None:
        """The dataset's finding, if it has lost the folder of images that the run was scored on."""
        dataset, draft = self._dataset, self.draft
        if not dataset or self.run.lost_configuration or draft.source("downscale", "size_cap", "images") != "run":
            return None
        rule, path = draft.current.downscale_from, dataset.views[0].picture.path
        # gsplat does not read small JPEG images. It resizes the large ones, as we do.
        is_jpeg = path and path.suffix.lower() == ".jpg" and dataset.stored_downscale == 1
        if rule != self.own_protocol.downscale_from or (rule == "shipped-unless-jpg" and is_jpeg):
            return None
        return next((finding for finding in dataset.findings if finding.code == "other-photos"), None)

    def _require_own_images(self, dataset: Dataset) -> None:
        if dataset is self._dataset and self._other_images:
            raise InputError(
                f"{self.run.path}: the images that it was scored on are gone, and others give another score. "
                f"{self._other_images.message} Restore the folder, or pass --resolution with the run's factor."
            )

    def _is_already_sized(self, images: Dataset, render: Picture) -> bool:
        """Say whether these images are a run's copy of the ground truth, which is already resized or cropped."""
        if images.prepared:
            return True
        size = _size(images.views[0].picture)
        would_change = self.run.images.are_halves or scored_size(*size, images, self.draft.current) != size
        return would_change and size == _size(render)

    def _lost_alpha(self) -> bool:
        """Say whether the saved ground truth shows the colours under transparent pixels, which cannot be undone."""
        run, own = self.run, self.own_protocol
        if run.images.are_halves or "drop" not in (own.truth_alpha, own.photo_alpha):
            return False
        # Reading the dataset takes time, and most hold JPEG files, which have no alpha.
        if not (run.dataset and is_there(run.dataset) and holds_any(run.dataset, "*/*.[pP][nN][gG]")):
            return False
        with contextlib.suppress(InputError):
            if (dataset := self._dataset) and alpha_rule(own, dataset) == "drop":
                return shape_of(dataset.views[0].picture)[2] == 4
        return False

    def _no_dataset(self, need: str) -> InputError:
        run = self.run
        if run.held_out is False and not self._wants_training_views:
            return no_held_out_views(run)
        lack = f"its dataset is no longer at {run.dataset}" if run.dataset else "the run does not name its dataset"
        return InputError(f"{run.path}: {need}, and {lack}. Give the dataset after the run.")

    def _check_prepared(self, dataset: Dataset) -> list[Finding]:
        """Refuse a flag that cannot act on ground truth that the trainer has already prepared."""
        ignored = {axis: value for axis, value in self._departures.items() if axis in PREPARED_AXES}
        if not (dataset.prepared and ignored):
            return []
        if "truth_background" in ignored and shape_of(dataset.views[0].picture)[2] == 4:
            del ignored["truth_background"]
        settings = ", ".join(f"{axis}={format_value(value)}" for axis, value in ignored.items())
        split = ignored.get("split", "")
        needs_all_views = HOLDOUT_RULE.fullmatch(split) or (split == "all" and self.inputs.truth is None)
        if needs_all_views or ignored.keys() & self.request.flagged.keys() & _FIXED_IN_SAVED_TRUTH:
            raise InputError(
                f"{dataset}: the trainer has already split, resized and flattened this ground truth, so {settings} "
                "cannot apply. Give the dataset after the run, or leave that out."
            )
        message = f"{settings} cannot act on ground truth that the trainer has already prepared."
        finding = Finding("idle-settings", "warning", message, ignored, fix="Give the dataset after the run.")
        return [finding] if ignored.keys() - {"split"} else []


def _size(picture: Picture) -> tuple[int, int]:
    height, width = shape_of(picture)[:2]
    return width, height
