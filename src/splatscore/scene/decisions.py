"""Describe the decisions that a flag, a file or the preset made. A step that measures describes its own."""

import os
from collections.abc import Iterator
from pathlib import Path

from splatscore.model.dataset import Dataset
from splatscore.model.decision import Decision, DecisionSource
from splatscore.model.wording import counted
from splatscore.protocol.axes import HOLDOUT_RULE, Protocol
from splatscore.protocol.presets import PRESETS
from splatscore.protocol.splits import holdout_of
from splatscore.protocol.truth import scored_size
from splatscore.protocol.values import format_value
from splatscore.scene.measure import Measured
from splatscore.scene.resolve import HOLDOUT_AXES, DraftProtocol, RequestedSettings, resolve_run
from splatscore.scene.source import Source
from splatscore.scene.views import Selection

_ORDER = (
    *("trainer", "prediction", "ground_truth", "cameras", "split", "pairing", "resolution", "undistortion"),
    *("background", "world_frame", "antialiasing", "dilation"),
)
_CAP_WORDS = {
    "width": "at most {} pixels wide",
    "exact-width": "{} pixels wide",
    "long-side": "at most {} pixels on the long side",
    "halve": "halved until the long side is at most {} pixels",
}
_SPLIT_WORDS = {"test": "test ", "val": "validation ", "train": "training "}


def describe(source: Source, selection: Selection, measured: Measured, count: int) -> dict[str, Decision]:
    """Collect every decision that applies to this scene, in the order in which they were made."""
    draft = measured.draft
    found = {
        **dict(_of_inputs(source, draft)),
        "split": _split(source, selection, draft, count),
        **dict(_of_images(source, selection, draft, measured)),
        **measured.decisions,
    }
    return {name: found[name] for name in _ORDER if name in found}


def _origin(draft: DraftProtocol, source: DecisionSource) -> str:
    return {
        "flag": "as you asked",
        "run": "from the run",
        "model": "from the model's file",
        "dataset": "from the dataset",
        "preset": f"from the {draft.preset.name} preset",
        "measured": "measured on the renders",
        "assumed": "assumed",
    }[source]


def _by_axes(draft: DraftProtocol, value: object, words: str, *axes: str) -> Decision:
    source = draft.source(*axes)
    return Decision(value, source, f"{words}, {_origin(draft, source)}")


def _of_inputs(source: Source, draft: DraftProtocol) -> Iterator[tuple[str, Decision]]:
    run, dataset = source.run, source.dataset
    if trainer := _trainer(source, draft):
        yield "trainer", trainer
    if run:
        part = "saved renders" if source.saved else "checkpoint"
        step = "" if run.iteration is None else f" of iteration {run.iteration}"
        rounding = " (cut to 8 bits after the trainer scored them)" if source.saved and not run.images.are_exact else ""
        yield "prediction", Decision(part.split()[-1], "run", f"the run's {part}{step}{rounding}")
    if run and dataset.prepared:
        text = f"the copy that the trainer resized and saved in {_short(dataset.path, run.path)}"
        yield "ground_truth", Decision("saved", "run", text)
    if dataset.path and dataset.views[0].camera and (source.splats is not None or dataset.can_be_split):
        if run and dataset.prepared:
            yield "cameras", Decision("saved", "run", "those that the run saved")
        elif run and run.camera_file and dataset.path in run.camera_file.parents:
            place = _short(run.camera_file, dataset.path)
            yield "cameras", Decision(place, "run", f"{place}, which this trainer reads")
        elif dataset.path.is_file():
            yield "cameras", Decision(dataset.path.name, "flag", f"{dataset.path.name}, as you asked")
        else:
            yield "cameras", Decision(dataset.kind, "dataset", f"the dataset's, in the {dataset.kind} format")


def _trainer(source: Source, draft: DraftProtocol) -> Decision | None:
    """Name the trainer. Only its recorded scores can show that a preset reproduces it, and scoring checks those."""
    run, splats = source.run, source.splats
    if not (name := run.trainer if run else None if splats is None else splats.trainer):
        return None
    if (run and run.is_unknown_fork) or (splats is not None and splats.findings):
        return Decision(name, "assumed", f"unknown; its files resemble those of {name}")
    origin: DecisionSource = "run" if run else "model"
    hint = f" (--protocol {name} applies its scoring rules)" if name in PRESETS and name != draft.preset.name else ""
    return Decision(name, origin, f"{name}, {_origin(draft, origin)}{hint}")


def _split(source: Source, selection: Selection, draft: DraftProtocol, count: int) -> Decision:
    dataset, protocol = source.dataset, draft.current
    views = counted(count, f"{_SPLIT_WORDS.get(selection.split, '')}view")
    origin = draft.source("split", *HOLDOUT_AXES)
    is_own_split = protocol.own_split and all(view.split for view in selection.views)
    if selection.split in {"list", "train"} or HOLDOUT_RULE.fullmatch(protocol.split):
        rule = f" ({protocol.split})" if HOLDOUT_RULE.fullmatch(protocol.split) else ""
        origin = draft.source("split")
        return Decision(selection.split, origin, f"{views}{rule}, {_origin(draft, origin)}")
    if source.run and selection.are_the_runs_own and not (dataset.can_be_split and is_own_split):
        evidence = "the run's own" if selection.held_out else "assumed from the trainer's usual rule"
        return Decision(selection.split, "run" if selection.held_out else "assumed", f"{views}, {evidence}")
    if not dataset.has_cameras:
        return Decision(selection.split, "dataset", f"{views}, every image of the ground truth")
    if selection.split != "all" and is_own_split:
        origin = "flag" if draft.source("split") == "flag" else "dataset"
        return Decision(selection.split, origin, f"{views}, from the dataset's own split")
    rule = "" if selection.split == "all" else f" ({holdout_of(dataset.kind, protocol)[0]})"
    return Decision(selection.split, origin, f"{views}{rule}, {_origin(draft, origin)}")


def _of_images(
    source: Source, selection: Selection, draft: DraftProtocol, measured: Measured
) -> Iterator[tuple[str, Decision]]:
    run, dataset, protocol, camera = source.run, source.dataset, draft.current, selection.views[0].camera
    # The size of prepared ground truth is known only if the run's configuration records it.
    if not dataset.prepared or (run and run.settings.keys() & {"downscale", "size_cap"}):
        sized_by = resolve_run(RequestedSettings(PRESETS["standard"]), run) if dataset.prepared else draft
        yield "resolution", _resolution(dataset, selection, sized_by, is_assumed=bool(run and run.lost_configuration))
    if camera and camera.lens and not dataset.prepared:
        keeps = protocol.undistort in {"none", "ignore"}
        words = "none" if keeps else f"the {protocol.undistort} rule"
        yield "undistortion", _by_axes(draft, protocol.undistort, words, "undistort")
    axes = "truth_background", "render_background"
    if draft.source(*axes) != "assumed" and (measured.prediction.uses_cameras or not dataset.prepared):
        truth, render = (format_value(getattr(protocol, axis)) for axis in axes)
        words = truth if truth == render else f"{truth} behind the ground truth and {render} behind the render"
        yield "background", _by_axes(draft, truth, words, *axes)
    if measured.prediction.model:
        yield "antialiasing", _by_axes(draft, protocol.antialiasing, protocol.antialiasing, "antialiasing")
        if protocol.dilation != Protocol().dilation:
            yield "dilation", _by_axes(draft, protocol.dilation, f"{protocol.dilation:g} square pixels", "dilation")


def _resolution(dataset: Dataset, selection: Selection, draft: DraftProtocol, *, is_assumed: bool) -> Decision:
    protocol, camera = draft.current, selection.views[0].camera
    factor = max(protocol.downscale, dataset.stored_downscale)
    if protocol.crop_to:
        return _by_axes(draft, factor, f"cropped to {protocol.crop_to}", "crop_to")
    if factor != 1:
        axes = ["downscale"] if protocol.downscale != 1 else ["size_cap"]
        return _by_axes(draft, factor, f"1/{factor:g} of the full size", *axes)
    size = camera and (camera.width, camera.height)
    if protocol.size_cap and (not size or dataset.prepared or scored_size(*size, dataset, protocol) != size):
        return _by_axes(draft, factor, _CAP_WORDS[protocol.cap_rule].format(protocol.size_cap), "size_cap")
    source = draft.source("downscale", "size_cap")
    source = "assumed" if is_assumed and source != "flag" else "dataset" if source == "preset" else source
    return Decision(factor, source, f"the full size, {_origin(draft, source)}")


def _short(path: Path | None, base: Path) -> str:
    return "memory" if path is None else Path(os.path.relpath(path, base)).as_posix() if path != base else path.name
