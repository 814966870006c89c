"""Resolve each axis of the protocol. A flag outranks the model's file, then the run's record, then the preset."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from splatscore.formats.files import PathLike
from splatscore.formats.protocol_file import find_protocol
from splatscore.model.dataset import Dataset
from splatscore.model.decision import DecisionSource
from splatscore.model.errors import InputError
from splatscore.model.run import Run
from splatscore.model.splats import Splats
from splatscore.protocol.axes import Protocol, axes_of
from splatscore.protocol.presets import PRESETS, Preset
from splatscore.protocol.values import parse_settings
from splatscore.scene.options import SceneOptions

HOLDOUT_AXES = tuple(axis for axis in axes_of("views") if axis != "split")
_SIZING_AXES = ("downscale_from", "size_cap", "cap_rule", "size_rounding", "resize_filter", "intrinsics")
_LARGEST_FACTOR = 64
"""The limit of `--resolution`. Some trainers take a larger number as a width, and their users may mean one."""

Layer = tuple[DecisionSource, Mapping[str, Any]]


@dataclass(frozen=True)
class RequestedSettings:
    """What the user said about the protocol, before any file is read."""

    preset: Preset
    from_protocol: Mapping[str, Any] = field(default_factory=dict)
    """The axes that a protocol file or a signature sets."""
    flagged: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, protocol: PathLike | Protocol, options: SceneOptions) -> "RequestedSettings":
        return cls(*find_protocol(protocol), flagged_axes(options))

    @cached_property
    def axes(self) -> dict[str, Any]:
        return {**self.from_protocol, **self.flagged}

    @property
    def sets_size(self) -> bool:
        return bool(self.axes.keys() & {"downscale", "size_cap", "images"})

    @property
    def sets_split(self) -> bool:
        return bool(self.axes.keys() & {"split", "holdout"})


def flagged_axes(options: SceneOptions) -> dict[str, Any]:
    """Collect the axes that the user set through any option."""
    factor = options.get("resolution")
    if isinstance(factor, int | float) and not 1 <= factor <= _LARGEST_FACTOR:
        raise InputError(
            f"--resolution cannot be {factor:g}. Give a factor from 1 to {_LARGEST_FACTOR} by which to make the ground "
            "truth smaller. For a width, pass --set size_cap=WIDTH --set cap_rule=exact-width."
        )
    flags = {"split": options.get("split"), "downscale": factor, "background": options.get("background")}
    flagged = parse_settings({axis: value for axis, value in flags.items() if value is not None})
    if flagged.get("downscale") == 1:
        # The user asked for full size, and a cap would undo that without notice.
        flagged["size_cap"] = 0
    return flagged | parse_settings(options.get("set"))


@dataclass(frozen=True)
class DraftProtocol:
    """A protocol that is being resolved. It knows the source of each axis, and some axes may still be "auto"."""

    request: RequestedSettings
    recorded: tuple[Layer, ...] = ()
    """What files record. A later layer outranks an earlier one, and the user's settings outrank them all."""
    decided: tuple[Layer, ...] = ()
    """Values that were derived from the user's settings, and so override those settings."""

    @property
    def preset(self) -> Preset:
        return self.request.preset

    @cached_property
    def current(self) -> Protocol:
        return _apply(self.preset.protocol, self._layers)

    @cached_property
    def without_flags(self) -> Protocol:
        return _apply(self.preset.protocol, self.recorded)

    @property
    def is_standard(self) -> bool:
        """No trainer's or benchmark's rules were asked for, so what the files leave open may be measured."""
        return self.preset.protocol == Protocol()

    @property
    def _layers(self) -> tuple[Layer, ...]:
        return *self.recorded, ("flag", self.request.axes), *self.decided

    def source(self, *axes: str) -> DecisionSource:
        """Name the highest-ranking source that sets any of these axes."""
        return next((source for source, values in reversed(self._layers) if values.keys() & axes), "preset")

    def departures(self, own: Protocol) -> dict[str, Any]:
        """List the axes that the user set to a value that neither the run's own protocol nor the preset has."""
        usual = self.without_flags, own
        axes = self.request.axes.items()
        return {axis: value for axis, value in axes if all(value != getattr(protocol, axis) for protocol in usual)}

    def record(self, source: DecisionSource, axes: Mapping[str, Any]) -> "DraftProtocol":
        return replace(self, recorded=(*self.recorded, (source, axes)))

    def decide(self, source: DecisionSource, **axes: Any) -> "DraftProtocol":
        return replace(self, decided=(*self.decided, (source, axes))) if axes else self

    def finish(self) -> Protocol:
        protocol = self.current
        assert "auto" not in (protocol.antialiasing, protocol.truth_background, protocol.render_background)
        return protocol


def _apply(protocol: Protocol, layers: tuple[Layer, ...]) -> Protocol:
    return replace(protocol, **{axis: value for _, values in layers for axis, value in values.items()})


def resolve_run(request: RequestedSettings, run: Run | None) -> DraftProtocol:
    """Start a protocol from the preset, the run's record and the user's settings. This is enough to open a dataset."""
    if run is None:
        return DraftProtocol(request)
    # A trainer's defaults count as recorded where a configuration shows that they were kept.
    defaults = [*HOLDOUT_AXES, *(_SIZING_AXES if run.settings.keys() - {"antialiasing"} else ())]
    recorded = _trainers_values(run.trainer, defaults) | parse_settings(run.settings)
    return DraftProtocol(request).record("run", _left_to_files(request.preset, run, recorded))


def resolve_inputs(
    draft: DraftProtocol, run: Run | None, dataset: Dataset | None, splats: Splats | None
) -> DraftProtocol:
    """Add what depends on the kind of dataset, and what the model's file says about how to render it."""
    preset = draft.preset
    if dataset and dataset.holds_photos:
        draft = replace(draft, request=replace(draft.request, preset=preset.for_photos()))
    if run and run.undistort and dataset and any(view.camera and view.camera.lens for view in dataset.views):
        # The standard protocol scores a run's checkpoint on the pixels that its saved renders show.
        lens = {"undistort": run.undistort}
        draft = draft.record("run", lens if draft.is_standard else _left_to_files(preset, run, lens))
    if splats is None:
        return draft
    rules: dict[str, Any] = {}
    if preset.from_run >= {*axes_of("rasteriser")} and (trainer := run.trainer if run else splats.trainer):
        unrecorded = [axis for axis in axes_of("rasteriser") if not (run and axis in run.settings)]
        rules = _trainers_values(trainer, unrecorded)
    if run:
        rules |= _left_to_files(preset, run, parse_settings(run.model.settings))
    draft = draft.record("run" if run else "model", rules)
    return draft.record("model", _left_to_files(preset, run, parse_settings(splats.drawing)))


def recorded_protocol(run: Run, dataset: Dataset | None = None, splats: Splats | None = None) -> Protocol:
    """Give the protocol under which the run's trainer computed its own scores."""
    draft = resolve_run(RequestedSettings(PRESETS.get(run.trainer, PRESETS["standard"])), run)
    return resolve_inputs(draft, run, dataset, splats).current


def _trainers_values(trainer: str, axes: list[str]) -> dict[str, Any]:
    """Read axes from a trainer's preset, apart from those whose value depends on the kind of dataset."""
    preset = PRESETS.get(trainer)
    return {axis: getattr(preset.protocol, axis) for axis in axes if axis not in preset.on_photos} if preset else {}


def _left_to_files(preset: Preset, run: Run | None, recorded: dict[str, Any]) -> dict[str, Any]:
    """Keep the axes that the preset lets a file decide. A trainer's own preset follows its run in everything."""
    if run and preset.name == (run.trainer if run.trainer in PRESETS else "standard"):
        return recorded
    # The run trained on the other half of each test view, so no preset may score that half.
    return {axis: value for axis, value in recorded.items() if axis in preset.from_run or axis == "crop_half"}
