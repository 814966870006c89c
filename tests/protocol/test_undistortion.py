from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from splatscore.formats.datasets.detect import read_dataset
from splatscore.model.camera import LENS_TERMS, Camera, Lens
from splatscore.model.dataset import Dataset
from splatscore.model.errors import InputError
from splatscore.protocol import lenses
from splatscore.protocol.axes import BLACK, Protocol
from splatscore.protocol.sampling import sample_bilinear, sample_nearest
from splatscore.protocol.truth import prepare_truth
from splatscore.protocol.undistortion import WIDEST_RAY, warp_for
from tests.support.scenes import textured

SIZE = (161, 120)
PHOTO = textured(0, 120, 161)
PERSPECTIVE = [(0.1, -0.05, 0.002, 0.001), (-0.25, 0.06, 0, 0), (0.01, 0, 0, 0)]
FISHEYE = [(0.05, 0.01, -0.003, 0.001), (-0.05, 0, 0, 0)]


@pytest.fixture(scope="module")
def cv2():
    return pytest.importorskip("cv2")


@pytest.fixture(scope="module")
def exact_cv2():
    """OpenCV 4.11's `remap` rounds its coordinates to 1/32 of a pixel, so it cannot serve as the reference."""
    return pytest.importorskip("cv2", minversion="5")


def camera_with(model, coefficients, focal=150.0):
    lens = Lens(model, coefficients)
    return Camera(width=161, height=120, fx=focal, fy=focal * 1.02, cx=83, cy=58, world_to_camera=np.eye(4), lens=lens)


def prepared(camera, rule, photo=PHOTO, **axes):
    protocol = Protocol(undistort=rule, truth_background=BLACK, **axes)
    return prepare_truth(photo, camera, Dataset(kind="colmap", views=[]), protocol)


def matrix_of(camera, shift=0.0):
    return np.array([[camera.fx, 0, camera.cx + shift], [0, camera.fy, camera.cy + shift], [0, 0, 1]])


def assert_same_pixels(ours, theirs):
    # Places differ by a rounding error, which tips the odd value that lies half-way between two levels.
    error = np.abs(ours.astype(int) - theirs)
    assert error.max() <= 1
    assert error.mean() < 0.01


@pytest.mark.parametrize("coefficients", PERSPECTIVE)
def test_gsplats_rule_equals_opencv(exact_cv2, coefficients):
    camera = camera_with("OPENCV", coefficients)
    old, terms = matrix_of(camera), np.array(coefficients, float)
    new, (x, y, width, height) = exact_cv2.getOptimalNewCameraMatrix(old, terms, SIZE, 0)
    maps = exact_cv2.initUndistortRectifyMap(old, terms, None, new, SIZE, exact_cv2.CV_32FC1)
    truth = prepared(camera, "gsplat")
    np.testing.assert_allclose(matrix_of(truth.camera), new, atol=1e-6)
    assert_same_pixels(
        truth.image, exact_cv2.remap(PHOTO, *maps, exact_cv2.INTER_LINEAR)[y : y + height, x : x + width]
    )


@pytest.mark.parametrize("coefficients", PERSPECTIVE)
def test_nerfstudios_rule_equals_opencv(cv2, coefficients):
    camera = camera_with("FULL_OPENCV", (*coefficients, 0.01, 0, 0, 0))
    old, terms = matrix_of(camera, -0.5), np.array(camera.lens.coefficients, float)
    new, (x, y, width, height) = cv2.getOptimalNewCameraMatrix(old, terms, SIZE, 0)
    truth = prepared(camera, "nerfstudio")
    np.testing.assert_allclose(matrix_of(truth.camera, -0.5), new, atol=1e-6)
    assert_same_pixels(truth.image, cv2.undistort(PHOTO, old, terms, None, new)[y : y + height, x : x + width])


@pytest.mark.parametrize("coefficients", FISHEYE)
def test_nerfstudios_fisheye_rule_equals_opencv(exact_cv2, coefficients):
    camera = camera_with("OPENCV_FISHEYE", coefficients, focal=90.0)
    old, terms = matrix_of(camera, -0.5), np.array(coefficients, float)
    new = exact_cv2.fisheye.estimateNewCameraMatrixForUndistortRectify(old, terms, SIZE, np.eye(3), balance=0)
    maps = exact_cv2.fisheye.initUndistortRectifyMap(old, terms, np.eye(3), new, SIZE, exact_cv2.CV_32FC1)
    truth = prepared(camera, "nerfstudio")
    np.testing.assert_allclose(matrix_of(truth.camera, -0.5), new, atol=1e-5)
    assert_same_pixels(truth.image, exact_cv2.remap(PHOTO, *maps, exact_cv2.INTER_LINEAR))


def test_gsplats_fisheye_rule_crops_to_what_the_polynomial_covers(exact_cv2):
    camera = camera_with("OPENCV_FISHEYE", (0.2, 0.01, 0, 0), focal=90.0)
    about_middle = matrix_of(replace(camera, cx=80, cy=60))
    terms = np.array([0.2, 0.01, 0, 0])
    xs, ys = exact_cv2.initUndistortRectifyMap(about_middle, terms, None, matrix_of(camera), SIZE, exact_cv2.CV_32FC1)
    covered = (xs > 0) & (ys > 0) & (xs < 160) & (ys < 119)
    x, y, width, height = exact_cv2.boundingRect(covered.astype(np.uint8))
    truth, kept = prepared(camera, "gsplat"), np.s_[y : y + height, x : x + width]
    assert (truth.camera.cx, truth.camera.cy, truth.camera.fx) == (83 - x, 58 - y, 90)
    np.testing.assert_array_equal(truth.valid, covered[kept])
    assert_same_pixels(truth.image, exact_cv2.remap(PHOTO, xs, ys, exact_cv2.INTER_LINEAR)[kept])


def pattern(rays):
    return 0.5 + 0.4 * np.sin(rays @ np.array([[5, 2, -3], [1, -6, 4]]))


def pixel_centres(camera):
    return np.stack(np.meshgrid(np.arange(camera.width), np.arange(camera.height)), axis=-1).reshape(-1, 2) + 0.5


@pytest.mark.parametrize("model", [name for name in LENS_TERMS if not name.endswith(("PINHOLE", "ANGULAR", "BROWN"))])
def test_an_undistorted_photo_is_what_its_new_camera_sees(model):
    pycolmap = pytest.importorskip("pycolmap")
    theirs = pycolmap.Camera.create_from_model_name(1, model, 150.0, *SIZE)
    extra, parameters = theirs.extra_params_idxs(), theirs.params.copy()
    parameters[extra] = [0.3, *np.random.default_rng(0).uniform(0.01, 0.03, 11)][: len(extra)]
    theirs.params = parameters
    camera = replace(camera_with(model, tuple(parameters[extra])), fy=150.0, cx=80.5, cy=60.0)
    photo = pattern(theirs.cam_from_img(pixel_centres(camera))).reshape(120, 161, 3).astype(np.float32)
    truth = prepared(camera, "crop", photo, quantiser="none")
    new = truth.camera
    expected = pattern((pixel_centres(new) - [new.cx, new.cy]) / [new.fx, new.fy]).reshape(truth.image.shape)
    # Half a pixel's shift would show as 1e-2, and one unfilled pixel as 0.1.
    assert np.abs(truth.image - expected).max() < 1e-3
    assert new.lens is None


@given(
    st.sampled_from(["OPENCV", "OPENCV_FISHEYE"]),
    st.tuples(st.floats(-0.4, 0.4), st.floats(-0.3, 0.3), st.floats(-0.01, 0.01), st.floats(-0.01, 0.01)),
    st.floats(30, 300),
)
def test_cropping_shows_only_the_photo_and_no_part_twice(model, coefficients, focal):
    warp = warp_for(camera_with(model, coefficients, focal), "crop")
    assert (warp.apply(np.full((120, 161, 3), 255, np.uint8)) == 255).all()
    (x_down, x_across), (y_down, y_across) = np.gradient(warp.xs), np.gradient(warp.ys)
    assert (x_across * y_down > x_down * y_across).all()


@pytest.mark.parametrize("coefficients", PERSPECTIVE)
def test_cropping_keeps_all_but_the_last_row_and_column(coefficients):
    warp = warp_for(camera_with("OPENCV", coefficients), "crop")
    assert (warp.xs.min(), warp.xs.max(), warp.ys.min(), warp.ys.max()) == pytest.approx((0, 159, 0, 118), abs=0.15)


def test_a_fisheye_past_180_degrees_is_cut_to_120():
    new = prepared(camera_with("FISHEYE", (), focal=30.0), "crop").camera
    assert new.width / 2 / new.fx == pytest.approx(WIDEST_RAY)


def test_a_lens_that_leaves_nothing_is_refused():
    with pytest.raises(InputError, match="No pinhole view fits"):
        prepared(camera_with("SIMPLE_RADIAL", (-1e9,)), "crop")


def test_nerfstudios_fourth_radial_term():
    terms = lenses.terms_of(Lens("BROWN", (0, 0, 0, 2, 0, 0)))
    assert lenses.distort(np.array([[0.5, 0]]), terms).tolist() == [[0.5 * (1 + 2 / 256), 0]]


@pytest.mark.parametrize(("rule", "model", "terms"), [("none", "RADIAL", (0.1, 0)), ("crop", "EQUIRECTANGULAR", ())])
def test_photos_that_stay_as_they_are(rule, model, terms):
    truth = prepared(camera_with(model, terms), rule)
    np.testing.assert_array_equal(truth.image, PHOTO)
    assert truth.camera.lens.model == model


def test_views_of_one_camera_share_their_maps():
    camera = camera_with("OPENCV", PERSPECTIVE[0])
    assert warp_for(camera, "crop") is warp_for(replace(camera, world_to_camera=2 * np.eye(4)), "crop")


@pytest.mark.parametrize("dtype", [np.uint8, np.int64, np.float32])
def test_labels_follow_the_photo_without_blending(dtype):
    labels = (np.indices((240, 322)) // 40).sum(axis=0)[..., None] % 2 * 100 + 50
    photo = np.repeat(labels, 3, axis=2).astype(np.uint8)
    truth = prepared(camera_with("OPENCV", PERSPECTIVE[1]), "crop", photo, downscale=2, resize_filter="box")
    moved = truth.conform(labels.astype(dtype), "nearest")
    assert (moved.dtype, set(np.unique(moved))) == (dtype, {50, 150})
    unblended = np.isin(truth.image[..., 0], [50, 150])
    assert 0.8 < unblended.mean() < 1
    np.testing.assert_array_equal(moved[unblended, 0], truth.image[unblended, 0])
    np.testing.assert_array_equal(truth.conform(photo, "box"), truth.image)


def test_sampling_equals_scipy_in_and_around_the_image():
    from scipy.ndimage import map_coordinates

    random = np.random.default_rng(0)
    image, places = random.random((5, 7, 1), np.float32), random.uniform(-2, 8, (2, 30, 40)).astype(np.float32)
    for order, sample in enumerate([sample_nearest, sample_bilinear]):
        expected = map_coordinates(image[..., 0], places[::-1], order=order, mode="grid-constant")
        np.testing.assert_allclose(sample(image, *places)[..., 0], expected, atol=1e-6)
    photo = random.integers(0, 256, (5, 7, 3), np.uint8)
    planes = [map_coordinates(plane, places[::-1], float, 1, "grid-constant") for plane in np.moveaxis(photo, 2, 0)]
    np.testing.assert_allclose(sample_bilinear(photo, *places), np.dstack(planes), atol=0.501)


def test_real_keypoints_land_where_the_undistorted_camera_projects_their_points(data):
    pycolmap = pytest.importorskip("pycolmap")
    folder = data / "datasets/can-llff-colmap"
    view, model = read_dataset(folder).views[0], pycolmap.Reconstruction(folder / "sparse/0")
    seen = [point for point in model.images[view.number].points2D if point.has_point3D()]
    warp = warp_for(view.camera, "crop")
    new = warp.camera(view.camera)
    x, y, z, _ = new.world_to_camera @ np.array([[*model.points3D[point.point3D_id].xyz, 1] for point in seen]).T
    places = [np.float32([place - 0.5]) for place in (new.fx * x / z + new.cx, new.fy * y / z + new.cy)]
    errors = sample_bilinear(np.dstack([warp.xs, warp.ys]), *places)[0] + 0.5 - [point.xy for point in seen]
    # COLMAP's own residuals are about a pixel, and unbiased.
    assert np.median(np.linalg.norm(errors, axis=1)) < 1
    assert np.abs(np.median(errors, axis=0)).max() < 0.15
