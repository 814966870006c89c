"""Measure what no flag, file or preset has decided. What cannot be measured is recorded as assumed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from splatscore.devices.base import Device
from splatscore.model.dataset import Dataset, Picture, View
from splatscore.model.decision import Decision
from splatscore.model.errors import InputError
from splatscore.model.finding import Finding
from splatscore.model.run import Run
from splatscore.model.splats import Splats
from splatscore.protocol.axes import Protocol, axes_of
from splatscore.results.details import Details
from splatscore.scene.antialiasing import (
    DILATIONS_WITH_3D_FILTER,
    MODES,
    infer_dilation,
    infer_filter,
    match_saved_render,
)
from splatscore.scene.background import infer_background
from splatscore.scene.predictions import Prediction, SavedRenders, SplatModel
from splatscore.scene.renders import exceed_size_cap, infer_undistortion
from splatscore.scene.resolve import DraftProtocol
from splatscore.scene.saved_names import saved_for_views
from splatscore.scene.source import Source
from splatscore.scene.trial_views import TrialViews
from splatscore.scene.views import Selection
from splatscore.scene.world_frames import place_model


@dataclass(frozen=True, eq=False)
class Measured:
    """A prediction that is ready to score, and a protocol with no "auto" left in it."""

    prediction: Prediction
    draft: DraftProtocol
    decisions: dict[str, Decision] = field(default_factory=dict)
    findings: Sequence[Finding] = ()
    details: Details = field(default_factory=Details)


def measure_model(
    source: Source, selection: Selection, draft: DraftProtocol, own: Protocol | None, device: Device, transform: Any
) -> Measured:
    """Find a splat model's world frame, its filter and its background. `own` is the protocol of its run's trainer."""
    splats, run, dataset = source.splats, source.run, source.dataset
    assert splats is not None
    if not draft.preset.draws_models:
        raise InputError(
            f"{source.path or 'The model'}: the {draft.preset.name} preset scores saved renders only, as its models "
            "need another renderer. Give its renders folder."
        )
    trials = TrialViews(dataset, selection.training, draft.current)
    model = SplatModel(splats, device, source.path, exposures=run.model.exposures if run else {})
    saved = {}
    if run and run.images.test and not run.images.are_shuffled:
        saved = saved_for_views(run.images.test.renders, selection.test)
    scored = TrialViews(dataset, selection.views, draft.current, "scored view")
    references = trials
    if not any(view.has_image for view in selection.training):
        references = _as_trials(saved, draft) if saved else scored
    placed = place_model(model, dataset, run, transform, references, selection.training)
    decisions = {"world_frame": placed.decision} if placed.decision else {}

    def from_saved_render(axis: str, values: Sequence[Any]) -> dict[str, Decision] | None:
        if not (own and saved and run and run.images.are_exact) or splats.are_surfels:
            return None
        return match_saved_render(placed.model, *next(iter(saved.items())), dataset, own, axis, values)

    found: dict[str, Decision] = {}
    if _lacks_dilation_for_3d_filter(splats, run, draft):
        found = from_saved_render("dilation", DILATIONS_WITH_3D_FILTER) or infer_dilation(placed.model, trials, scored)
    elif draft.current.antialiasing == "auto":
        found = from_saved_render("antialiasing", MODES) or infer_filter(
            placed.model,
            dataset,
            trials,
            scored,
            shrunk_by=(shrunk_by := draft.current.downscale / draft.without_flags.downscale),
            may_be_trained_size=shrunk_by <= 1 or not run or bool(run.lost_configuration),
            is_dilation_open=not run and _is_dilation_open(draft),
        )
    for axis, decision in found.items():
        draft, decisions[axis] = draft.decide(decision.source, **{axis: decision.value}), decision
    draft, background = _measure_background(draft, selection.views, placed.model, trials)
    findings = [*model_findings(splats, source.path), *placed.findings]
    return Measured(placed.model, draft, decisions | background, findings, placed.details)


def _as_trials(renders: Mapping[View, Picture], draft: DraftProtocol) -> TrialViews:
    """Use the trainer's own renders in place of training photos. They show the frame, and are no ground truth."""
    views = [
        replace(view, picture=render, camera=view.camera and replace(view.camera, lens=None))
        for view, render in renders.items()
    ]
    return TrialViews(Dataset(kind="cameras", views=views, prepared=True), views, draft.current, "saved render")


def _is_dilation_open(draft: DraftProtocol) -> bool:
    """A model's file or a trainer's preset may name a rasteriser, and then its dilation is known."""
    return draft.preset.from_run >= {*axes_of("rasteriser")} and draft.source("dilation") == "preset"


def _lacks_dilation_for_3d_filter(splats: Splats, run: Run | None, draft: DraftProtocol) -> bool:
    """Several trainers write a 3D filter, each with its own dilation, and the model's file does not say which did."""
    given = {*draft.request.axes, *splats.drawing, *((*run.settings, *run.model.settings) if run else ())}
    has_3d_filter = splats.drawing.get("compensation") == "mip-splatting" and draft.current.antialiasing == "on"
    return has_3d_filter and "dilation" not in given and draft.preset.from_run >= {*axes_of("rasteriser")}


def measure_images(prediction: Prediction, dataset: Dataset, views: Sequence[View], draft: DraftProtocol) -> Measured:
    """Find the background of saved renders or of a function, and the size and the lens of saved renders."""
    if draft.current.antialiasing == "auto":
        draft = draft.decide("assumed", antialiasing="off")
    draft, decisions = _measure_background(draft, views, prediction, None)
    if not prediction.saved:
        return Measured(prediction, draft, decisions)
    renders = SavedRenders(prediction.saved)
    if "size_cap" not in draft.request.flagged and exceed_size_cap(draft.current, dataset, views, renders):
        draft = draft.decide("measured", size_cap=0)
    # A trainer's preset states its own rule for lenses.
    is_lens_open = draft.is_standard and draft.source("undistort") != "flag"
    if is_lens_open and (rule := infer_undistortion(draft.current, dataset, views, renders)):
        draft = draft.decide("measured", undistort=rule)
    return Measured(prediction, draft, decisions)


def _measure_background(
    draft: DraftProtocol, views: Sequence[View], prediction: Prediction, trials: TrialViews | None
) -> tuple[DraftProtocol, dict[str, Decision]]:
    """A background that is "auto" follows the other one. If neither is a colour, it is inferred."""
    behind = {axis: getattr(draft.current, axis) for axis in ("truth_background", "render_background")}
    open_axes = [axis for axis, colour in behind.items() if colour == "auto"]
    if given := next((axis for axis, colour in behind.items() if not isinstance(colour, str)), None):
        return draft.decide(draft.source(given), **dict.fromkeys(open_axes, behind[given])), {}
    colour, decision = infer_background(views, prediction, trials)
    return draft.decide("assumed", **dict.fromkeys(open_axes, colour)), {"background": decision} if decision else {}


def model_findings(splats: Splats, source: object) -> list[Finding]:
    findings = list(splats.findings)
    if splats.dropped:
        total = len(splats) + splats.dropped
        message = (
            f"{splats.dropped} of the {total} splats of {source or 'the model'} were dropped, as they hold NaN or "
            "infinity or have no rotation."
        )
        findings.append(Finding("dropped-splats", "warning", message, {"dropped": splats.dropped, "total": total}))
    return findings
