"""Who decides each axis: a flag outranks a run's record and a model's file, which outrank the preset."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from splatscore.model.dataset import Run
from splatscore.model.splats import Splats
from splatscore.protocol.axes import Protocol, axes_of
from splatscore.protocol.presets import Preset, preset_named
from splatscore.protocol.values import parse_settings

HOLDOUT_AXES = tuple(axis for axis in axes_of("views") if axis != "split")
_SIZING_AXES = ("downscale_from", "size_cap", "cap_rule", "size_rounding", "resize_filter", "intrinsics")


@dataclass(frozen=True)
class Wishes:
    """What the user said about the protocol."""

    preset: Preset
    from_file: Mapping[str, Any]
    flagged: Mapping[str, Any]

    @property
    def axes(self) -> dict[str, Any]:
        return {**self.from_file, **self.flagged}

    def protocol(self, run: Run | None = None, splats: Splats | None = None) -> Protocol:
        """Some of its axes may still be "auto"."""
        return replace(self.preset.protocol, **(recorded_axes(self.preset, run, splats) | self.axes))

    def departures(self, run: Run) -> dict[str, Any]:
        """The axes that the user set to something other than the run, and the preset too, would have them."""
        usual = Wishes(self.preset, {}, {}).protocol(run), own_protocol(run)
        return {
            axis: value
            for axis, value in self.axes.items()
            if all(value != getattr(protocol, axis) for protocol in usual)
        }


def own_protocol(run: Run, splats: Splats | None = None) -> Protocol:
    """How the run's trainer scored it."""
    return replace(preset_named(run.trainer).protocol, **_record(run, splats))


def recorded_axes(preset: Preset, run: Run | None, splats: Splats | None) -> dict[str, Any]:
    """What the model's trainer, its run and its file say, as far as the preset leaves those axes to them."""
    habits: list[str] = []
    if run:
        # A trainer's defaults are part of its record, where there is a configuration to show that they were kept.
        habits += [*HOLDOUT_AXES, *(_SIZING_AXES if run.settings.keys() - {"antialiasing"} else ())]
    if splats is not None and preset.from_run >= {*axes_of("rasteriser")}:
        habits += axes_of("rasteriser")
    trainer = run.trainer if run else None if splats is None else splats.trainer
    recorded = {axis: getattr(preset_named(trainer).protocol, axis) for axis in habits} if trainer else {}
    recorded |= _record(run, splats)
    # The run trained on the other half of each held-out view, so no preset may score it.
    return {axis: value for axis, value in recorded.items() if axis in preset.from_run or axis == "crop_half"}


def _record(run: Run | None, splats: Splats | None) -> dict[str, Any]:
    return parse_settings(run.settings if run else None) | parse_settings(None if splats is None else splats.drawing)
