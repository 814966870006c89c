"""The scores that a run recorded, and the protocol that should reproduce them."""

import contextlib
from collections.abc import Mapping
from dataclasses import replace

from splatscore.model.errors import InputError
from splatscore.model.finding import Finding
from splatscore.protocol.axes import Protocol, axes_of, differing_axes
from splatscore.scene.held_out import Selection
from splatscore.scene.pairing import pair_renders
from splatscore.scene.precedence import own_protocol
from splatscore.scene.predictions import DrawnModel
from splatscore.scene.scene import Scene

_CHOOSING_PHOTOS = {"images", "downscale", "downscale_from"}


def with_record(scene: Scene, selection: Selection) -> Scene:
    """The scene with what its run, or its model's file, says about the trainer's own number."""
    run, model = scene.run, scene.prediction.splats if isinstance(scene.prediction, DrawnModel) else None
    if run is None:
        is_other = model is not None and model.trainer not in {None, scene.preset.name}
        return replace(scene, findings=[*scene.findings, _own_preset(model.trainer)]) if model and is_other else scene
    own = _own_protocol(scene)
    findings = [*scene.findings, *([] if own == scene.protocol else [_own_preset(run.trainer)])]
    if not (selection.are_the_runs_own and (run.recorded_mean or run.recorded_views)):
        return replace(scene, findings=findings)
    views: dict[str, Mapping[str, float]] = {}
    with contextlib.suppress(InputError):
        views = pair_renders(run.recorded_views, selection.views, run.path)
    if scene.dataset.prepared and (absent := [name for name in run.recorded_views if name not in views]):
        message = (
            f"The run recorded {len(run.recorded_views)} views, and the pictures of {len(absent)} are missing: "
            f"{', '.join(absent[:5])}{', …' if len(absent) > 5 else '.'} The means are of the others."
        )
        findings.append(Finding("missing-images", "warning", message, {"images": absent}))
    recorded = {
        "preset": run.trainer,
        "iteration": run.iteration,
        "mean": run.recorded_mean,
        "count": len(run.recorded_views) or None,
        "views": {view.name: views[view.name] for view in scene.views if view.name in views},
    }
    # Another protocol may have opened another folder of photos, from which the trainer's truth cannot be made.
    shares_photos = scene.dataset.prepared or not {*differing_axes(own, scene.protocol)} & _CHOOSING_PHOTOS
    details = {**scene.details, "recorded": recorded}
    return replace(scene, findings=findings, details=details, own_protocol=own if shares_photos else None)


def _own_preset(trainer: str | None) -> Finding:
    message = f"--protocol {trainer} reproduces the numbers of this model's own trainer."
    return Finding("own-preset", "info", message, {"preset": trainer})


def _own_protocol(scene: Scene) -> Protocol:
    """The trainer's protocol, with the scene's values on every axis that cannot move a score here."""
    assert scene.run
    drawn = scene.prediction if isinstance(scene.prediction, DrawnModel) else None
    own = own_protocol(scene.run, drawn.splats if drawn else None)
    idle = axes_of("views") + axes_of("truth") * scene.dataset.prepared + axes_of("rasteriser") * (drawn is None)
    idle += [axis for axis in differing_axes(own, scene.protocol) if getattr(own, axis) == "auto"]
    idle += ["crop_half"] * (scene.run.renders_are_halves and scene.dataset.prepared)
    return replace(own, **{axis: getattr(scene.protocol, axis) for axis in idle})
