"""`eval --fit-poses`: refine each scored camera with the model frozen, and score the view again."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from splatscore.alignment.optimiser import fit_cameras
from splatscore.alignment.pyramids import truth_pyramid
from splatscore.alignment.target import Target, move_camera
from splatscore.metrics.scorer import Scorer
from splatscore.model.arrays import Floats
from splatscore.model.camera import Camera
from splatscore.model.dataset import View
from splatscore.model.errors import InputError
from splatscore.model.finding import Finding
from splatscore.model.similarity import rotation_angles
from splatscore.model.wording import some
from splatscore.protocol.axes import BLACK
from splatscore.protocol.pair import Pair, crop, mask_in_use
from splatscore.protocol.resolution import resize
from splatscore.protocol.truth import Truth
from splatscore.results.answer import plain
from splatscore.results.details import CameraMoveDetails, Details
from splatscore.results.result import Result
from splatscore.scene.scene import Scene
from splatscore.scoring.loop import Addition, Extension, ScoredView

_FAR_DEGREES = 10


def pose_fit_extension(scene: Scene) -> Extension:
    if scene.prediction.model is None:
        raise InputError(
            f"{scene.prediction.path or 'The prediction'}: --fit-poses renders each view again from a moved camera, so "
            "it needs a splat model. Give the checkpoint and its dataset. For a run, pass --use checkpoint."
        )
    return PoseFit(scene)


def fit_target(scene: Scene, view: View, truth: Truth) -> Target:
    """Describe one view of a model to the optimiser."""
    assert truth.camera
    protocol = scene.protocol
    render = partial(scene.prediction.frame, view, protocol=protocol)
    background = BLACK if isinstance(protocol.render_background, str) else protocol.render_background
    pixels = truth_pyramid(truth.image, _fitted_pixels(scene, view, truth))
    return Target(truth.camera, render, pixels, background, protocol.quantiser)


def _fitted_pixels(scene: Scene, view: View, truth: Truth) -> Floats:
    height, width = truth.image.shape[:2]
    weights = np.zeros((height, width), np.float32)
    is_left = scene.protocol.fit_poses == "left-half"
    (weights[:, : width // 2] if is_left else crop(weights, scene.protocol))[:] = 1
    for mask in truth.valid, mask_in_use(truth, scene.protocol, scene.mask(view, truth)):
        if mask is not None:
            weights *= (
                mask if mask.shape == weights.shape else resize(mask[..., None], (width, height), "nearest")[..., 0]
            )
    return weights


class PoseFit(Extension):
    """Adds a `fit/` form of each image score."""

    def __init__(self, scene: Scene) -> None:
        # The fitted camera must not depend on whether PSNR is among the chosen metrics.
        self._psnr_scorer = Scorer(scene.protocol, ["psnr"])

    def observe(self, item: ScoredView) -> Addition:
        scene, view, truth = item.scene, item.view, item.truth
        target = fit_target(scene, view, truth)
        fit = fit_cameras([target])
        camera, scored, pixels = target.camera, item.scored, 0.0
        if fit.gain_db > 0:
            moved = move_camera(camera, fit.similarity)
            pair = scene.pair(view, truth, scene.frame(view, replace(truth, camera=moved)))
            # The protocol's PSNR can differ from the optimiser's, so it decides whether the camera moves. After a fit
            # on the left half it must not, because that would choose the camera by the scored pixels.
            if scene.protocol.fit_poses == "left-half" or self._psnr(pair) >= self._psnr(item.pair):
                camera, scored, pixels = moved, item.scorer.score(pair), fit.pixels
        degrees, distance = camera_distance(target.camera, camera)
        move = CameraMoveDetails(
            rotation_degrees=degrees,
            translation=distance,
            pixels=pixels,
            renders=fit.renders,
            failure=fit.failure,
            world_to_camera=camera.world_to_camera.tolist(),
        )
        return Addition(
            {f"fit/{name}": value for name, value in scored.scores.items() if "/" not in name},
            {f"fit/{name}": pool for name, pool in scored.pools.items() if "/" not in name},
            note=(move, fit.converged),
        )

    def _psnr(self, pair: Pair) -> float:
        return self._psnr_scorer.score(pair).scores["psnr"]

    def finish(self, result: Result, notes: Sequence[Any]) -> Result:
        by_name: dict[str, tuple[CameraMoveDetails, bool]] = dict(
            zip((view.name for view in result.views), notes, strict=True)
        )
        moves = {name: move for name, (move, _) in by_name.items()}
        findings = list(result.findings)
        if failed := [name for name, move in moves.items() if move["failure"]]:
            message = (
                f"The pose fit failed for {len(failed)} of {len(moves)} views, which keep their camera and their raw "
                f"scores: {some(failed)}. For {failed[0]}, {moves[failed[0]]['failure']}."
            )
            fix = "Check the background and the world frame. For more than a few degrees, pass --transform CAMERAS."
            findings.append(Finding("pose-fit-failed", "warning", message, {"views": failed}, fix=fix))
        if unfinished := [name for name, (_, converged) in by_name.items() if not converged]:
            message = (
                f"The pose fit did not converge for {len(unfinished)} of {len(moves)} views, so their fitted scores "
                f"may be too low: {some(unfinished)}. Floaters or a very blurry model can cause this."
            )
            findings.append(Finding("pose-fit-not-converged", "warning", message, {"views": unfinished}))
        if far := [name for name, move in moves.items() if move["rotation_degrees"] > _FAR_DEGREES]:
            message = (
                f"The fit rotated {len(far)} of {len(moves)} cameras by over {_FAR_DEGREES}°: {some(far)}. "
                "It may have found a view that hides the model's errors, and not the true camera."
            )
            findings.append(Finding("pose-fit-far", "warning", message, {"views": far}))
        details: Details = {**result.details, "pose_fit": {"views": plain(moves)}}
        return replace(result, findings=findings, details=details)


def camera_distance(a: Camera, b: Camera) -> tuple[float, float]:
    """Return the angle between two cameras in degrees, and the distance between their positions."""
    degrees = rotation_angles((b.world_to_camera @ a.camera_to_world)[:3, :3])
    return float(degrees), float(np.linalg.norm(a.position - b.position))
