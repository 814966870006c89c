"""Find the saved renders of the selected views, and measure what they show about their own size and lens."""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from splatscore.formats.arrays import pictures_in_memory, shape_of
from splatscore.formats.folders import list_pictures, picture_at, view_name
from splatscore.formats.images import image_size
from splatscore.formats.splats.detect import is_checkpoint
from splatscore.model.arrays import as_floats
from splatscore.model.dataset import Dataset, Picture, View
from splatscore.model.decision import Decision, DecisionSource
from splatscore.model.errors import InputError
from splatscore.protocol.axes import Protocol
from splatscore.protocol.pair import finish_render
from splatscore.protocol.splits import view_sets
from splatscore.protocol.truth import prepare_truth, scored_size
from splatscore.protocol.values import choices_of
from splatscore.scene.pairing import (
    Pairing,
    match_recorded,
    pair_by_saved_truth,
    pair_in_order,
    pair_renders,
    split_of,
)
from splatscore.scene.predictions import SavedRenders, frame_of
from splatscore.scene.resolve import DraftProtocol
from splatscore.scene.source import Source
from splatscore.scene.truth_copies import without_copies_of_truth
from splatscore.scene.views import Selection, select_without_run

_OTHER_ORDERS = ("file", "natural")


@dataclass(frozen=True, eq=False)
class PairedRenders:
    renders: SavedRenders
    decision: Decision
    selection: Selection
    draft: DraftProtocol
    """Numbered renders may show that the views are counted in another order, which changes these two."""
    advice: str
    """What the user can do if some views have no render."""


def find_renders(given: Any, source: Source, selection: Selection, draft: DraftProtocol) -> PairedRenders:
    dataset, views, place = source.dataset, selection.views, source.path or "The prediction"
    renders, have_names = _read_renders(given, source, views)
    copies = source.saved.truth if source.saved else None
    if source.run and source.run.images.are_shuffled and copies and copies is not dataset:
        pairing = pair_by_saved_truth(copies.views, views, place)
    elif copies and selection.are_the_runs_own and len(renders) < len(copies.views) == len(views):
        # Some renders were deleted, and the run's ground truth still shows which view each of the others has.
        names_of_views = match_recorded([view.name for view in copies.views], views)
        pairing = Pairing("name", {view: name for view, name in names_of_views.items() if name in renders})
    elif have_names:
        renders = without_copies_of_truth(renders, views)
        others = _in_other_orders(dataset, draft, views) if not source.run else {}
        splits = [views, *(other.views for other in others.values())]
        pairing = pair_renders(renders, splits, views_in_order(dataset, draft.current), place)
        if (shown := split_of(pairing, splits)) is not views:
            order = next(order for order, other in others.items() if other.views is shown)
            selection, draft = others[order], draft.decide("measured", holdout_order=order)
    else:
        pairing = pair_in_order(renders, views)
    if source.run:
        saved_as = {view: name for view, name in pairing.names.items() if name != view}
        views = [replace(view, saved_as=saved_as.get(view.name, view.saved_as)) for view in selection.views]
        selection = replace(selection, views=views)
    paired = SavedRenders({view: renders[name] for view, name in pairing.names.items()}, source.path)
    advice = _advice(pairing, source)
    return PairedRenders(paired, _describe(pairing, source, have_names=have_names), selection, draft, advice)


def _read_renders(given: Any, source: Source, views: Sequence[View]) -> tuple[Mapping[str, Picture], bool]:
    """List the renders, and say whether their names mean anything."""
    path = source.path
    if source.saved:
        return source.saved.renders, True
    if path and path.is_dir():
        return _renders_in(path), True
    if path:
        return {view_name(path.name): picture_at(path)}, len(views) > 1
    renders = pictures_in_memory(given, "prediction")
    if not isinstance(given, Mapping):
        return renders, False
    # A trainer's keys are often the file names of its photos.
    names = {view.name for view in views}
    named = {key if key in names else view_name(key): render for key, render in renders.items()}
    return named if len(named) == len(renders) else renders, True


def _renders_in(folder: Path) -> dict[str, Picture]:
    if renders := list_pictures(folder):
        return renders
    model = next((path for path in sorted(folder.iterdir()) if is_checkpoint(path)), None)
    fix = f"To score the model in it, give {model}." if model else "Give a folder of renders, a model or a run."
    raise InputError(f"{folder}: there is no render in it, and it is not a trainer's run. {fix}")


def views_in_order(dataset: Dataset, protocol: Protocol) -> Sequence[View]:
    """List all the dataset's views in the protocol's order."""
    return view_sets(dataset, protocol)["all"] if dataset.can_be_split else dataset.views


def _in_other_orders(dataset: Dataset, draft: DraftProtocol, views: Sequence[View]) -> dict[str, Selection]:
    """Select the views in each other order that numbered renders may follow, unless the order is fixed.

    An order that gives `views` again is left out.
    """
    selections = {}
    for order in _OTHER_ORDERS if draft.is_standard and draft.source("holdout_order") == "preset" else ():
        with contextlib.suppress(InputError):
            selections[order] = select_without_run(dataset, replace(draft.current, holdout_order=order))  # type: ignore[arg-type]
    names = [view.name for view in views]
    return {order: other for order, other in selections.items() if [view.name for view in other.views] != names}


def _advice(pairing: Pairing, source: Source) -> str:
    """Say what the user can do if some views have no render."""
    if not pairing.names:
        return (
            "Name each render after its view, number them from 00000, or pass --split if these are from another split."
        )
    if pairing.period == 1:
        return "Render them, pass --split if these are from another split, or pass --allow-missing."
    how = f" ({source.run.images.advice})" if source.run and source.run.images.advice else ""
    return (
        f"The renders show one view in every {pairing.period}. Pass --allow-missing to score those views, or render "
        f"all of them{how}."
    )


def _describe(pairing: Pairing, source: Source, *, have_names: bool) -> Decision:
    origin: DecisionSource = "dataset" if pairing.rule in {"name", "number"} else "assumed"
    origin = "measured" if pairing.was_measured else "run" if source.run else origin if have_names else "flag"
    evidence = {"measured": ", as their pixels show", "assumed": ", assumed"}.get(origin, "")
    return Decision(pairing.rule, origin, f"{pairing.words}{evidence if pairing.rule != 'pixels' else ''}")


def rendered_views(
    views: Sequence[View], paired: PairedRenders, dataset: Dataset, *, allow_missing: bool
) -> list[View]:
    """Keep the views that have a render. A missing one is an error unless the user allowed it."""
    renders = paired.renders
    found = [view for view in views if view.name in renders.pictures]
    if len(found) == len(views) or (found and allow_missing):
        return found
    first = next(view.name for view in views if view.name not in renders.pictures)
    raise InputError(
        f"{renders.path or 'The prediction'}: no render for {len(views) - len(found)} of the {len(views)} views of "
        f"{dataset} (first: {first}). {paired.advice}"
    )


def exceed_size_cap(protocol: Protocol, dataset: Dataset, views: Sequence[View], renders: SavedRenders) -> bool:
    """Say whether the renders have the full size of ground truth that the protocol's cap would shrink."""
    if not protocol.size_cap or protocol.downscale != 1 or dataset.prepared:
        return False
    for view in views[:1] if dataset.has_cameras else views:
        path = view.picture.path
        size = image_size(path) if path and path.is_file() else shape_of(view.picture)[1::-1]
        if scored_size(size[0], size[1], dataset, protocol) != size:
            return shape_of(renders.pictures[view.name])[1::-1] == size
    return False


def infer_undistortion(
    protocol: Protocol, dataset: Dataset, views: Sequence[View], renders: SavedRenders
) -> str | None:
    """Find the rule for lenses that fits the renders, if it is not the protocol's.

    A NeRF's renders keep the photos' distortion, and each splat trainer removes it in a way of its own.
    """
    view = next((view for view in views if view.camera and view.camera.lens), None)
    if view is None or dataset.prepared:
        return None
    stored = view.picture.read()
    render = as_floats(finish_render(frame_of(renders.pictures[view.name].read()), protocol))
    errors: dict[Any, float] = {}
    # For saved renders, "ignore" gives the same pixels as "none".
    for rule in dict.fromkeys(rule for rule in (protocol.undistort, *choices_of("undistort")) if rule != "ignore"):
        with contextlib.suppress(InputError):
            truth = prepare_truth(stored, view.camera, dataset, replace(protocol, undistort=rule)).image
            if truth.shape == render.shape:
                errors[rule] = float(np.square(as_floats(truth) - render).mean())
    best = min(errors, key=errors.__getitem__, default=protocol.undistort)
    # If a lens is so mild that the rules nearly agree, the protocol's own rule keeps results comparable.
    return None if best == protocol.undistort or errors[best] > 0.98 * errors.get(protocol.undistort, np.inf) else best
