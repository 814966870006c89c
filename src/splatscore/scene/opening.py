"""Turn what the user pointed at into a `Scene`, by calling each step of this package once."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from typing_extensions import Unpack

from splatscore.devices.base import Device
from splatscore.devices.choose import choose_device
from splatscore.formats.files import PathLike
from splatscore.formats.splats.detect import read_splats
from splatscore.model.dataset import View
from splatscore.model.errors import InputError, unknown_name
from splatscore.model.finding import Finding
from splatscore.model.run import SavedImages
from splatscore.protocol.axes import Protocol
from splatscore.protocol.splits import in_capture_order
from splatscore.scene.contents import open_source
from splatscore.scene.decisions import describe
from splatscore.scene.identify import as_path, identify, is_model
from splatscore.scene.measure import measure_images, measure_model
from splatscore.scene.options import SceneOptions as SceneOptions
from splatscore.scene.other_split import check_split_of_renders
from splatscore.scene.predictions import RenderFunction
from splatscore.scene.recorded import with_recorded_scores
from splatscore.scene.renders import find_renders, rendered_views, views_in_order
from splatscore.scene.resolve import RequestedSettings, recorded_protocol, resolve_inputs
from splatscore.scene.scene import Scene
from splatscore.scene.source import ReadModel, Source
from splatscore.scene.views import check_count_of_renders, select_for_run, select_without_run


def open_scene(
    prediction: Any,
    truth: Any = None,
    protocol: PathLike | Protocol = "standard",
    read_model: ReadModel = read_splats,
    **options: Unpack[SceneOptions],
) -> Scene:
    """Load the inputs and resolve the protocol. `read_model` may be a cached reader."""
    if unknown := options.keys() - SceneOptions.__annotations__.keys():
        raise unknown_name("option", min(unknown), SceneOptions.__annotations__)
    request, path = RequestedSettings.of(protocol, options), as_path(prediction)
    device = choose_device(options.get("device", "auto"))
    if is_model(truth):
        from splatscore.scene.reference_model import open_against_model

        scene = open_against_model(prediction, truth, request, options, device, read_model)
    elif options.get("cameras") is not None:
        raise InputError("--cameras is for scoring one model against another. Give the dataset as the ground truth.")
    elif (index := options.get("index")) is not None:
        from splatscore.scene.feed_forward import open_index

        indexed = open_index(prediction, truth, index, request.axes, options.get("allow_missing", False))
        inputs = identify(prediction, indexed.dataset, options)
        source = open_source(inputs, request, read_model, device)
        saved = None if indexed.renders is None else SavedImages(indexed.renders)
        source = replace(source, draft=source.draft.decide("dataset", **indexed.axes), saved=saved)
        scene = _open(prediction, source, options, device)
        scene = replace(scene, details={**scene.details, "index": indexed.details["index"]})
    else:
        inputs = identify(prediction, truth, options)
        scene = _open(prediction, open_source(inputs, request, read_model, device), options, device)
    masks = options.get("truth_mask")
    if masks is not None or (scene.run and scene.run.images.masks and scene.split == "test"):
        scene = _with_masks(scene, masks)
    return replace(scene, name=options.get("name") or (path.resolve().name if path else scene.name))


def inputs_of(scene: Scene) -> list[object]:
    """List the paths that a scene reads. A run or a protocol file may have named some of them."""
    return [scene.dataset.path, scene.prediction.path, scene.run and scene.run.path, scene.protocol.split]


def _open(given: Any, source: Source, options: SceneOptions, device: Device) -> Scene:
    run, dataset, splats = source.run, source.dataset, source.splats
    allow_missing, transform = options.get("allow_missing", False), options.get("transform")

    draft = resolve_inputs(source.draft, run, dataset, splats)
    own = recorded_protocol(run, dataset, splats) if run else None

    if run and own:
        selection = select_for_run(dataset, draft, run, own)
        selection = selection if splats is None else check_count_of_renders(selection, dataset, run)
    else:
        selection = select_without_run(dataset, draft.current, None if splats is None else splats.trainer)

    if splats is None and transform is not None:
        raise InputError("--transform moves the cameras of a splat model, and none is rendered. Pass --use checkpoint.")
    paired = find_renders(given, source, selection, draft) if splats is None and not callable(given) else None
    if paired:
        selection, draft = paired.selection, paired.draft
    views = _with_images(selection.views) if allow_missing else selection.views

    if paired:
        views = rendered_views(views, paired, dataset, allow_missing=allow_missing)
    # The steps below look at the first and the last view, and scoring should not decode their images again.
    kept = {view: replace(view, picture=view.picture.kept()) for view in (views[0], views[-1])}
    views = [kept.get(view, view) for view in views]
    selection = replace(selection, test=[kept.get(view, view) for view in selection.test])

    if paired:
        pictures = paired.renders.pictures
        renders = replace(paired.renders, pictures={**pictures, **{v.name: pictures[v.name].kept() for v in kept}})
        if paired.decision.value == "order" and selection.held_out is None and dataset.can_be_split and dataset.path:
            check_split_of_renders(renders.pictures, views, views_in_order(dataset, draft.current))
        measured = measure_images(renders, dataset, views, draft)
        measured.decisions["pairing"] = paired.decision
    elif splats is None:
        measured = measure_images(RenderFunction(given), dataset, views, draft)
    else:
        measured = measure_model(source, replace(selection, views=views), draft, own, device, transform)

    findings = [*dataset.findings, *(run.findings if run else ()), *source.findings, *selection.findings]
    findings += measured.findings
    scored = {view.name for view in views}
    if missing := [view.name for view in selection.views if view.name not in scored]:
        message = f"{len(missing)} of the views have no render or no ground truth, and the means leave them out."
        findings.append(Finding("missing-views", "warning", message, {"views": missing}))
    details = measured.details
    if saved_names := {view.name: view.saved_as for view in views if view.saved_as}:
        details = {**details, "saved_names": saved_names}
    scene = Scene(
        name=run.path.resolve().name if run else "prediction",
        preset=measured.draft.preset,
        protocol=measured.draft.finish(),
        dataset=dataset,
        split=selection.split,
        views=in_capture_order(dataset, views),
        prediction=measured.prediction,
        device=device,
        run=run,
        missing=missing,
        training_views=selection.training,
        held_out=selection.held_out,
        decisions=describe(source, selection, measured, len(views)),
        findings=findings,
        details=details,
    )
    return with_recorded_scores(scene, selection, own, allow_missing=allow_missing) if own else scene


def _with_images(views: Sequence[View]) -> Sequence[View]:
    """Drop views without an image. If none is left, keep all, so that loading reports the error."""
    return [view for view in views if view.has_image] or views


def _with_masks(scene: Scene, masks: Any) -> Scene:
    """Give the views the user's masks, or else those that the run scored with."""
    from splatscore.formats.masks import with_truth_masks

    renders = {name: render.path for name, render in scene.prediction.saved.items() if render.path}
    if masks is None and scene.run:
        return replace(scene, views=with_truth_masks(scene.views, scene.run.images.masks, renders))
    place = str(Path(masks).absolute()) if isinstance(masks, str | os.PathLike) else None
    views = with_truth_masks(scene.views, masks, renders, scene.protocol)
    return replace(scene, views=views, details={**scene.details, "truth_mask": place})
