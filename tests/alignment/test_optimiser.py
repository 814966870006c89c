from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from splatscore.alignment import optimiser, polish
from splatscore.alignment.optimiser import fit_cameras
from splatscore.alignment.pyramids import truth_pyramid
from splatscore.alignment.target import Target, move_camera
from splatscore.model.arrays import as_bytes, as_floats
from splatscore.protocol.axes import BLACK, Protocol
from splatscore.rendering.rasteriser import rasterise
from splatscore.scoring.pose_fit import camera_distance
from tests.support.poses import REAL_SCENES, detailed_splats, displaced, displaced_fits, photo_of, similarity
from tests.support.scenes import noisy, orbit_camera, random_splats, textured


def target_of(splats, camera, photo, weights=None):
    render = partial(rasterise, splats, protocol=Protocol())
    return Target(camera, render, truth_pyramid(photo, weights), BLACK, "round")


def psnr(splats, camera, photo):
    render = as_floats(as_bytes(rasterise(splats, camera, Protocol()).colour))
    return -10 * np.log10(np.square(render - as_floats(photo)).mean())


def with_floaters(splats):
    floaters = random_splats(25, seed=5, size=0.1, degree=0)
    floaters = replace(floaters, means=floaters.means * np.float32(2.5))
    parts = "means", "scales", "quats", "opacities", "sh"
    return replace(splats, **{p: np.concatenate([getattr(splats, p), getattr(floaters, p)]) for p in parts})


def occluded(photo):
    photo = photo.copy()
    photo[30:60, 40:65] = textured(3, 30, 25)
    return photo


CONDITIONS = {
    "plain": (3, None, None),
    "surfels": (2, None, None),
    "exposure": (3, None, lambda photo: as_bytes(as_floats(photo) * np.float32([0.6, 0.7, 0.8]))),
    "occluder": (3, None, occluded),
    "floaters": (3, with_floaters, None),
}


def fits_under(condition, views):
    """For cameras that start 5° and 5% off, return the PSNR relative to the true camera's, and the degrees left."""
    axes, change_model, change_photo = CONDITIONS[condition]
    scene, random, outcomes = detailed_splats(axes), np.random.default_rng(0), []
    model = change_model(scene) if change_model else scene
    for index in range(views):
        true = orbit_camera(index, width=128, height=96)
        photo = photo_of(scene, true, index)
        if condition == "surfels":
            # A sensor adds noise before it rounds. In the other order, only the true camera repeats the ground truth's
            # rounding, and for these sharp surfels an offset of 0.005 pixels then costs up to 0.02 dB.
            photo = noisy(255 * rasterise(scene, true, Protocol()).colour.clip(0, 1), index, 3)
        photo = change_photo(photo) if change_photo else photo
        start = displaced(true, random, 5, 0.2)
        found = move_camera(start, fit_cameras([target_of(model, start, photo)]).similarity)
        outcomes.append((psnr(model, found, photo) - psnr(model, true, photo), camera_distance(true, found)[0]))
    return np.array(outcomes).T


@pytest.mark.parametrize("condition", CONDITIONS)
@pytest.mark.parametrize("views", [2, pytest.param(50, marks=pytest.mark.slow)])
def test_98_percent_of_cameras_reach_the_true_score(condition, views):
    differences, degrees = fits_under(condition, views)
    assert np.mean(differences > -0.02) >= 0.98 and np.median(degrees) < 1
    assert differences.min() > -0.5


def test_a_fit_that_stops_on_a_slope_says_so(monkeypatch):
    splats, true = detailed_splats(), orbit_camera(width=96, height=72)
    photo = noisy(photo_of(splats, true), 1, levels=12)
    start = move_camera(true, similarity((2, 2, 0)))
    assert fit_cameras([target_of(splats, start, photo)]).converged
    monkeypatch.setattr(optimiser, "search", lambda start: (start, 1.0, 0))
    monkeypatch.setattr(polish, "_MOST_STEPS", 1)
    assert not fit_cameras([target_of(splats, start, photo)]).converged


@pytest.mark.parametrize("unit", [1e-2, 1e3])
def test_the_units_of_the_world_do_not_matter(unit):
    splats, true = detailed_splats(), orbit_camera(width=96, height=72, distance=4 * unit)
    splats = replace(splats, means=splats.means * np.float32(unit), scales=splats.scales * np.float32(unit))
    start = displaced(true, np.random.default_rng(0), 3, 0.1 * unit)
    fit = fit_cameras([target_of(splats, start, photo_of(splats, true))])
    degrees, distance = camera_distance(true, move_camera(start, fit.similarity))
    assert degrees < 0.1 and distance < 0.01 * unit


def test_pixels_without_weight_have_no_effect():
    splats, true = detailed_splats(), orbit_camera(width=97, height=72)
    photo, start = photo_of(splats, true), displaced(true, np.random.default_rng(0), 2, 0.1)
    weights = np.zeros(photo.shape[:2], np.float32)
    weights[:, :48] = 1
    other = np.where(weights[..., None] > 0, photo, textured(0, 72, 97))
    fits = [fit_cameras([target_of(splats, start, each, weights)]) for each in (photo, other)]
    assert fits[0].gain_db > 10
    assert np.array_equal(fits[0].similarity, fits[1].similarity)


def test_several_views_give_the_similarity_with_its_scale():
    splats, drift = detailed_splats(), similarity((1, -2, 1.5), (0.05, 0.02, -0.08), 1.04)
    cameras = [orbit_camera(angle, width=96, height=72) for angle in (0, 2, 4)]
    targets = [target_of(splats, move_camera(c, np.linalg.inv(drift)), photo_of(splats, c)) for c in cameras]
    assert fit_cameras(targets).similarity == pytest.approx(drift, abs=2e-3)


@pytest.mark.slow
def test_a_reduced_view_gives_the_same_camera():
    splats, true = random_splats(), orbit_camera(width=1283, height=961)
    start = displaced(true, np.random.default_rng(0), 2, 0.1)
    target = target_of(splats, start, photo_of(splats, true)).reduced()
    assert (target.camera.width, target.camera.height) == (641, 480)
    assert camera_distance(true, move_camera(start, fit_cameras([target]).similarity))[0] < 0.02


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("problem", ["other image", "flat image", "looks away", "no weight"])
def test_a_fit_that_cannot_work_fails_and_keeps_the_camera(problem):
    splats, camera = detailed_splats(), orbit_camera(width=96, height=72)
    photo = {"other image": textured(0, 72, 96), "flat image": np.zeros((72, 96, 3), np.uint8)}.get(problem)
    photo = photo_of(splats, camera) if photo is None else photo
    if problem == "looks away":
        camera = replace(camera, world_to_camera=similarity((0, 180, 0)) @ camera.world_to_camera)
    weights = np.zeros((72, 96), np.float32) if problem == "no weight" else None
    fit = fit_cameras([target_of(splats, camera, photo, weights)])
    assert fit.failure and np.array_equal(fit.similarity, np.eye(4))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("size", [(1, 1), (3, 2), (200, 5)])
def test_tiny_images_never_get_worse(size):
    splats, camera = detailed_splats(), orbit_camera(width=size[0], height=size[1])
    assert fit_cameras([target_of(splats, camera, photo_of(splats, camera))]).gain_db >= 0


@pytest.mark.slow
@pytest.mark.parametrize("name", REAL_SCENES)
def test_real_models_reach_their_score_at_the_true_cameras(data, name):
    trials = displaced_fits(REAL_SCENES[name](data), count=4)
    assert all(trial.raw < trial.true - 3 and trial.fitted > trial.true - 0.02 for trial in trials)


@pytest.mark.slow
def test_the_fit_is_as_good_as_an_adam_loop():
    pytest.importorskip("torch")
    from tests.support.adam_pose_loop import adam_fit

    splats, true = random_splats(80, degree=0), orbit_camera(width=48, height=36)
    photo, start = photo_of(splats, true), displaced(true, np.random.default_rng(0), 2, 0.1)
    ours = psnr(splats, move_camera(start, fit_cameras([target_of(splats, start, photo)]).similarity), photo)
    theirs = psnr(splats, adam_fit(splats, start, photo, steps=100), photo)
    assert theirs > psnr(splats, start, photo) + 5, "the loop must work for the comparison to mean anything"
    assert ours > theirs - 0.02
