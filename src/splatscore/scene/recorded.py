"""Attach the scores that a run recorded, and the protocol that should reproduce them."""

from dataclasses import replace

from splatscore.model.finding import Finding
from splatscore.model.run import Run
from splatscore.model.wording import some
from splatscore.protocol.axes import Protocol, differing_axes
from splatscore.protocol.truth import scored_size
from splatscore.results.details import Details, RecordedDetails
from splatscore.scene.irrelevant import fixed_axes
from splatscore.scene.pairing import match_recorded
from splatscore.scene.scene import Scene
from splatscore.scene.views import Selection

_CHOOSING_PHOTOS = {"images", "downscale", "downscale_from"}


def with_recorded_scores(scene: Scene, selection: Selection, own: Protocol, *, allow_missing: bool) -> Scene:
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
    details: Details = {**scene.details, "recorded": recorded}
    doubt = _deleted_files(scene, run, own, allow_missing=allow_missing)
    return replace(scene, findings=findings, details=details, if_recorded_differs=doubt)


def _deleted_files(scene: Scene, run: Run, own: Protocol, *, allow_missing: bool) -> str | None:
    """Name the files that may have been deleted without leaving a trace, and say what the user can do."""
    view, dataset = scene.views[0], scene.dataset
    # A saved view is named after its image only if the dataset has confirmed the number of views.
    if dataset.prepared and not (allow_missing or run.recorded.views or run.images.are_exact or view.saved_as):
        return "Its last renders may have been deleted. Give the dataset after the run, or pass --allow-missing."
    # nerfstudio halves large images only as far as the dataset's folders go, and does not record how far that was.
    is_halved = own.size_cap and own.cap_rule == "halve" and scene.protocol.size_cap and dataset.holds_photos
    if (
        is_halved
        and view.camera
        and max(scored_size(view.camera.width, view.camera.height, dataset, own)) > own.size_cap
    ):
        return "A folder such as images_2 may have been deleted from its dataset. Restore it, or pass --resolution."
    return None


def _for_scene(own: Protocol, scene: Scene) -> Protocol:
    """Take the scene's value for every axis that the trainer leaves open, or that cannot move a score here."""
    axes = [*fixed_axes(scene), *(axis for axis, value in vars(own).items() if value == "auto")]
    return replace(own, **{axis: getattr(scene.protocol, axis) for axis in axes})
