"""Open the files that a saved result scored."""

import contextlib
import math
from collections.abc import Iterator
from pathlib import Path
from typing import SupportsFloat

import numpy as np

from splatscore.formats.files import reading
from splatscore.model.arrays import Floats
from splatscore.model.dataset import View
from splatscore.model.errors import InputError
from splatscore.protocol.pair import Pair
from splatscore.results.result import Result
from splatscore.scene.opening import SceneOptions, open_scene
from splatscore.scene.scene import Scene
from splatscore.scoring.extra_scores import RecordedMaps


class AbsentError(InputError):
    """Its arguments are the reason and the details. The reason names no path, so that a page can show it."""


@contextlib.contextmanager
def _still_readable(result: Result) -> Iterator[None]:
    try:
        with reading(result.name, "a result"):
            yield
    except AbsentError:
        raise
    except InputError as error:
        raise AbsentError("the files can no longer be read as they were", str(error)) from error


def reopen(result: Result, device: str) -> Scene:
    with _still_readable(result):
        prediction, truth = result.inputs.get("prediction", {}), result.inputs.get("truth", {})
        run, is_model = prediction.get("run"), prediction.get("kind") == "splats"
        source, truth_path = prediction.get("path") if is_model or not run else run, truth.get("path")
        if not source or not truth_path:
            raise AbsentError("they were scored in memory, and not from files", "")
        for kind, path in ("prediction", source), ("ground truth", truth_path):
            if not Path(path).exists():
                raise AbsentError(f"the {kind} is no longer where it was", f"Looked for {path}.")
        options = SceneOptions(set=result.protocol, allow_missing=True, device=device)
        if is_model:
            options["transform"] = result.details.get("world_frame", {}).get("matrix", "none")
        elif run:
            options["iteration"], options["use"] = prediction.get("iteration"), "renders"
        if (cameras := result.details.get("cameras", {}).get("from")) != "orbit":
            options["cameras"] = cameras
        options["truth_mask"] = result.details.get("truth_mask")
        options["index"] = result.details.get("index", {}).get("path")
        # Only its run knows the cameras of the ground truth that a trainer saved.
        dataset = None if is_model and run and truth.get("prepared") else truth_path
        return open_scene(source, dataset, result.preset, **options)


def pair_again(result: Result, scene: Scene, name: str) -> tuple[View, Pair]:
    # Version 0.1.0 named a run's saved views as their files are named.
    is_old = {view.name for view in result.views} <= {view.saved_as for view in scene.views}
    view = next((view for view in scene.views if name == (view.saved_as if is_old else view.name)), None)
    if view is None:
        raise AbsentError("the render or its ground truth is gone", "")
    with _still_readable(result):
        return view, scene.pair(view)


def matching_maps(
    result: Result, scene: Scene, view: View, weights: Floats | None, scores: dict[str, float]
) -> tuple[dict[str, Floats], dict[str, Floats]]:
    """Rebuild the masks and the depth and normal errors, and keep those that still give the result's figures."""
    masks: dict[str, Floats] = {}
    errors: dict[str, Floats] = {}
    with _still_readable(result):
        maps = RecordedMaps(result, scene).of(view)
        for region, mask in maps.masks.items():
            facts = result.details["regions"][region]
            counted = mask >= 0.5 if facts["scored_on"] == "box" else mask
            if _close(np.mean(counted if weights is None else counted * weights), facts["view_shares"][view.name]):
                masks[region] = mask
    for score, values in ("depth_rmse", maps.depth_error), ("normal_rmse", maps.normal_error):
        if values is not None and score in scores and (known := np.isfinite(values)).any():
            square = np.average(values[known] ** 2, weights=None if weights is None else weights[known])
            errors |= {score: np.abs(values)} if _close(math.sqrt(square), scores[score]) else {}
    return masks, errors


def _close(now: SupportsFloat, then: float) -> bool:
    return math.isclose(now, then, rel_tol=1e-3, abs_tol=1e-7)
