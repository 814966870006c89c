"""Measuring pose drift, once the diagnosis has seen motion between some renders and their ground truth."""

import functools
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from splatscore.alignment.optimiser import fit_cameras, gain_of
from splatscore.alignment.target import Target, move_camera
from splatscore.diagnosis.motion import Motion, is_drift, measure_motion
from splatscore.diagnosis.sample import evenly_spaced
from splatscore.model.dataset import View
from splatscore.model.finding import Finding
from splatscore.model.wording import counted
from splatscore.protocol.pair import Pair
from splatscore.scene.scene import Scene
from splatscore.scoring.loop import over_views
from splatscore.scoring.pose_fit import camera_distance, fit_target

_MOST_VIEWS = 6
_RENDER_MARGIN_DB = 1
"""Warping a saved render also undoes some of a weak model's errors of geometry, which are not drift."""
_WARNING_DB = 1


def drift_of_model(scene: Scene, suspect: View, shift: Finding | None) -> Iterator[Finding]:
    """`suspect` is a view that showed motion. `shift` is the finding of a shift common to all views, if any."""
    if not (shift and _is_principal_point_offset(scene, suspect, shift)):
        yield from _fitted_drift(scene, suspect)


def _is_principal_point_offset(scene: Scene, view: View, shift: Finding) -> bool:
    """A trainer that ignores the principal point shifts every view by its offset, and that finding names the fix."""
    camera = scene.truth(view).camera
    assert camera
    offset = np.abs([camera.cx - camera.width / 2, camera.cy - camera.height / 2])
    return bool(
        offset.any() and np.allclose(offset, np.abs([shift.evidence["right"], shift.evidence["down"]]), atol=0.3)
    )


def _fitted_drift(scene: Scene, suspect: View) -> Iterator[Finding]:
    def target_of(view: View) -> Target:
        return fit_target(scene, view, scene.truth(view))

    @functools.cache
    def measure(view: View) -> tuple[float, ...]:
        target = target_of(view)
        fit = fit_cameras([target])
        distances = camera_distance(target.camera, move_camera(target.camera, fit.similarity))
        return fit.gain_db, fit.shift, fit.pixels, *distances

    # One view rules out most false alarms, before the others are fitted.
    if not is_drift(*measure(suspect)[:3]):
        return
    views = evenly_spaced(scene.views, _MOST_VIEWS)
    measured = list(over_views(replace(scene, views=views), measure, "Measuring pose drift", heavy=True))
    gain, shift, pixels, degrees, distance = np.mean(measured, axis=0).tolist()
    if not is_drift(gain, shift, pixels):
        return
    together = 0.0
    if len(views) > 1:
        similarity = fit_cameras([target_of(view).reduced() for view in views]).similarity
        together = float(np.mean([gain_of(target_of(view), similarity) for view in views]))
    fix = "Pass --fit-poses, which reports the scores at refined cameras beside the raw ones."
    if together > 0.7 * gain:
        fix += (
            f" One similarity for the whole model gains {together:.1f} dB. --transform fit finds it on training "
            "views, without using a test image."
        )
    yield _finding(
        f"The model has drifted from the cameras, by about {degrees:.2f}° and {distance:.3g} units ({pixels:.1f} px).",
        gain,
        len(views),
        fix,
        {"rotation_degrees": degrees, "translation": distance, "pixels": pixels, "similarity_gain_db": together},
    )


def drift_of_renders(scene: Scene, pairs: Mapping[View, Pair | None], shift: Finding | None) -> Iterator[Finding]:
    """Measure the motion in some views. A view whose pair is no longer in memory is read again."""

    def motion_of(view: View) -> Motion:
        pair = pairs[view] or scene.pair(view)
        return measure_motion(pair.render[..., :3], pair.truth[..., :3])

    motions = list(over_views(replace(scene, views=list(pairs)), motion_of, "Measuring pose drift"))
    measured = [(m.gain_db, np.hypot(*m.shift), m.pixels) if m.gain_db > 0 else (0, 0, 0) for m in motions]
    gain, mean_shift, pixels = np.mean(measured, axis=0).tolist()
    if not is_drift(gain - _RENDER_MARGIN_DB, mean_shift, pixels):
        return
    if shift and (shift.recoverable_db or 0) > 0.8 * gain:
        return
    yield _finding(
        f"The renders are about {pixels:.1f} px out of alignment, as when the model has drifted from the cameras.",
        gain,
        len(motions),
        "Score the checkpoint with --fit-poses, or with --transform fit if the trainer refined its cameras.",
        {"pixels": pixels},
    )


def _finding(cause: str, gain: float, views: int, fix: str, evidence: dict[str, float]) -> Finding:
    return Finding(
        "pose-drift",
        "warning" if gain >= _WARNING_DB else "info",
        f"{cause} That costs {gain:.2f} dB, measured on {counted(views, 'view')}.",
        {**evidence, "views_measured": views},
        gain,
        fix,
    )
