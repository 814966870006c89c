"""Settling how a splat model is drawn: its frame, its antialiasing and the colour behind it."""

from dataclasses import dataclass, replace
from typing import Any

from splatscore.devices.base import Device
from splatscore.model.errors import InputError
from splatscore.model.finding import Finding
from splatscore.model.splats import Splats
from splatscore.protocol.axes import Protocol
from splatscore.scene.held_out import Selection
from splatscore.scene.precedence import Wishes
from splatscore.scene.predictions import DrawnModel
from splatscore.scene.run_offer import Source
from splatscore.scene.settling import with_backgrounds
from splatscore.scene.trials import Trials, try_antialiasing
from splatscore.scene.world_frames import place_model


@dataclass(frozen=True)
class Drawing:
    model: DrawnModel
    protocol: Protocol
    details: dict[str, Any]
    findings: list[Finding]


def settle_drawing(
    source: Source, selection: Selection, protocol: Protocol, wishes: Wishes, device: Device, transform: Any
) -> Drawing:
    splats, run = source.splats, source.run
    assert splats is not None
    if not wishes.preset.draws_models:
        raise InputError(
            f"{source.path or 'The model'}: the {wishes.preset.name} preset scores saved renders only, as its models "
            "need another renderer. Give its renders folder."
        )
    # A softer filter, dark fringes or a camera that is slightly off would favour antialiasing for any model.
    sharp = replace(protocol, resize_filter="bicubic", intrinsics="true-ratio", alpha_order="before-resize")
    trials = Trials(source.dataset, selection.training, sharp)
    model = DrawnModel(splats, device, source.path, exposures=run.exposures if run else {})
    placed = place_model(model, source.dataset, run, transform, trials)
    findings = [*model_findings(splats, source.path), *placed.findings]
    if protocol.antialiasing == "auto":
        shrunk_by = protocol.downscale / Wishes(wishes.preset, {}, {}).protocol(run).downscale
        is_on, found = try_antialiasing(trials, placed.model, source.dataset, shrunk_by)
        protocol, findings = replace(protocol, antialiasing="on" if is_on else "off"), findings + found
    if run is None and splats.trainer == "splatfacto" and _is_held_out_by_default(source, protocol):
        message = "nerfstudio wrote this model, and by default it trains on most of these views."
        findings.append(
            Finding("holdout-unknown", "warning", message, fix="Give its run, or --set holdout=nerfstudio.")
        )
    protocol = with_backgrounds(protocol, selection.views, placed.model, trials)
    return Drawing(placed.model, protocol, placed.details, findings)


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


def _is_held_out_by_default(source: Source, protocol: Protocol) -> bool:
    has_own_split = any(view.split for view in source.dataset.views)
    return not has_own_split and (protocol.split, protocol.holdout) == (Protocol().split, Protocol().holdout)
