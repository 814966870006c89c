"""Attach the scores that a run recorded, and the protocol that should reproduce them."""

from dataclasses import replace

from splatscore.model.finding import Finding
from splatscore.model.wording import some
from splatscore.protocol.axes import Protocol, differing_axes
from splatscore.results.details import RecordedDetails
from splatscore.scene.irrelevant import fixed_axes
from splatscore.scene.pairing import match_recorded
from splatscore.scene.scene import Scene
from splatscore.scene.views import Selection

_CHOOSING_PHOTOS = {"images", "downscale", "downscale_from"}


def with_recorded_scores(scene: Scene, selection: Selection, own: Protocol) -> Scene:
    """`own` is the protocol of the run's trainer. Nothing is attached unless the run scored the same views."""
    run = scene.run
    if not (run and selection.are_the_runs_own):
        return scene
    own = _for_scene(own, scene)
    # Another protocol may have opened another folder of photos, from which the trainer's ground truth cannot be made.
    if scene.dataset.prepared or not {*differing_axes(own, scene.protocol)} & _CHOOSING_PHOTOS:
        scene = replace(scene, own_protocol=own)
    if not (run.recorded.mean or run.recorded.views):
        return scene
    scores, findings = run.recorded.views, list(scene.findings)
    names = match_recorded(scores, selection.views)
    if scene.dataset.prepared and (absent := sorted(scores.keys() - names.values(), key=list(scores).index)):
        message = (
            f"The run recorded {len(scores)} views, and the images of {len(absent)} are missing: {some(absent)}. "
            "The means are of the others."
        )
        findings.append(Finding("missing-images", "warning", message, {"images": absent}))
    recorded: RecordedDetails = {
        "preset": run.trainer,
        "iteration": run.iteration,
        "mean": dict(run.recorded.mean),
        "count": len(scores) or None,
        "views": {view.name: dict(scores[names[view.name]]) for view in scene.views if view.name in names},
    }
    return replace(scene, findings=findings, details={**scene.details, "recorded": recorded})


def _for_scene(own: Protocol, scene: Scene) -> Protocol:
    """Take the scene's value for every axis that the trainer leaves open, or that cannot move a score here."""
    axes = [*fixed_axes(scene), *(axis for axis, value in vars(own).items() if value == "auto")]
    return replace(own, **{axis: getattr(scene.protocol, axis) for axis in axes})
