"""The last channel of an array is read as alpha only if it can be alpha."""

import numpy as np
import PIL.Image
import pytest
from scipy.ndimage import gaussian_filter

import splatscore
from splatscore import InputError
from splatscore.formats.arrays import pictures_in_memory
from splatscore.scene.opening import open_scene

Y, X = np.mgrid[-1:1:48j, -1:1:64j]
RADIUS = np.hypot(X, Y)
ALPHAS = {
    "disc": np.clip(20 * (0.7 - RADIUS), 0, 1),
    "ramp": (X + 1) / 2,
    "smoke": 0.9 * np.exp(-4 * RADIUS**2),
    "radial": 1 - RADIUS / 1.5,
    "vignette": 1 - 0.3 * RADIUS**2,
    "constant": np.full(X.shape, 0.5),
    "noise": np.random.default_rng(0).random(X.shape),
}
DEPTH = 4 + Y - (RADIUS < 0.4)


def grey(seed):
    smooth = gaussian_filter(np.random.default_rng(seed).random(X.shape), 1)
    return 0.15 + 0.7 * (smooth - smooth.min()) / np.ptp(smooth)


PHOTO = np.dstack([0.8 * grey(0) + 0.2 * grey(channel) for channel in (1, 2, 3)])


def psnr(render, truth):
    return splatscore.evaluate(render, truth, metrics="psnr", background="black")["psnr"]


@pytest.mark.parametrize("count", [2, 4])
@pytest.mark.parametrize("background", [0, 1])
def test_grey_images_are_refused_even_if_the_last_shows_a_smaller_object(count, background):
    radii = [0.9] * (count - 1) + [0.4]
    greys = np.stack([np.where(radius > RADIUS, grey(seed), background) for seed, radius in enumerate(radii)])
    with pytest.raises(InputError, match=rf"grey images or one.*\({count}, 1, H, W\)"):
        pictures_in_memory(greys, "prediction")


@pytest.mark.parametrize(
    "rgba",
    [*(np.dstack([PHOTO, alpha]) for alpha in ALPHAS.values()), ALPHAS["disc"][..., None] * [1, 0, 0, 1]],
    ids=[*ALPHAS, "red-disc"],
)
def test_rgba_is_one_image_with_its_channels_first_too(rgba):
    render = rgba * [0.9, 0.9, 0.9, 1]
    truth = rgba[..., :3] * rgba[..., 3:]
    expected = -10 * np.log10(np.mean((0.1 * truth) ** 2))
    # The protocol rounds both images to 8 bits.
    assert psnr(render.transpose(2, 0, 1), rgba.transpose(2, 0, 1)) == pytest.approx(expected, abs=0.2)
    assert psnr(render, truth) == pytest.approx(expected, abs=0.2)


def test_an_rgb_render_shows_that_a_channel_with_the_shape_of_depth_is_alpha():
    alpha = DEPTH[..., None] / 5
    assert psnr(PHOTO * alpha + 0.02, np.dstack([PHOTO, alpha])) == pytest.approx(-20 * np.log10(0.02), abs=0.2)


def test_a_smooth_mask_over_random_colours_is_one_image_with_channels_first():
    rgba = np.dstack([np.random.default_rng(0).random(PHOTO.shape), ALPHAS["radial"]])
    assert len(pictures_in_memory(rgba.transpose(2, 0, 1), "prediction")) == 1


@pytest.mark.parametrize("depth", [DEPTH / 5, DEPTH / 100, (DEPTH - DEPTH.min()) / np.ptp(DEPTH)], ids=range(3))
def test_a_render_with_depth_below_1_is_refused(depth):
    with pytest.raises(InputError, match=r"better without its fourth channel.*depth"):
        psnr(np.dstack([PHOTO + 0.02, depth]), PHOTO)


def stretched(values):
    return (values - values.min()) / np.ptp(values)


def in_bytes(image):
    return np.rint(np.clip(image, 0, 1) * 255).astype(np.uint8)


@pytest.mark.parametrize("convert", [np.asarray, in_bytes])
@pytest.mark.parametrize(
    "depth",
    [DEPTH / 5, DEPTH * (RADIUS < 0.8) / 5, stretched(DEPTH), stretched(np.where(RADIUS < 0.8, DEPTH, 6))],
    ids=["below-1", "empty-background", "stretched", "far-background"],
)
def test_ground_truth_with_depth_below_1_is_refused(depth, convert):
    truth = convert(np.dstack([PHOTO, depth]))
    for render in np.dstack([PHOTO + 0.02, depth]), PHOTO + 0.02:
        with pytest.raises(InputError, match="more like depth than alpha"):
            psnr(convert(render), truth)


@pytest.mark.slow
@pytest.mark.parametrize("convert", [np.asarray, in_bytes])
@pytest.mark.parametrize(
    ("model", "options"),
    [("lego-gsplat/lego.ply", {"resolution": 4}), ("re10k-globalsplat/322261824c4a3003/model.ply", {"split": "all"})],
)
def test_a_real_models_depth_is_refused_and_its_alpha_is_scored(data, model, options, convert):
    path = data / "checkpoints" / model
    scene = open_scene(path, path.parent, "standard", set="antialiasing=off", **options)
    truth = scene.truth(scene.views[0])
    frame = scene.frame(scene.views[0], truth, geometry=True)

    def score(fourth):
        return psnr(*(convert(np.dstack([colour.clip(0, 1), fourth])) for colour in (frame.colour, truth.image / 255)))

    for depth in frame.depth_sum, frame.median_depth, frame.inverse_depth:
        with pytest.raises(InputError, match="more like depth than alpha"):
            score(stretched(depth))
    for alpha in frame.alpha, gaussian_filter(frame.alpha, 3), gaussian_filter(frame.alpha, 12):
        errors = (frame.colour.clip(0, 1) - truth.image / 255) * alpha[..., None]
        assert score(alpha) == pytest.approx(-10 * np.log10(np.mean(errors**2)), abs=0.05)


def test_saturated_colours_under_a_soft_mask_are_one_image_with_channels_first(data):
    rgba = np.asarray(PIL.Image.open(data / "datasets/small/hotdog/test/r_0.png").resize((256, 256))) / 255
    soft = np.dstack([rgba[..., :3], gaussian_filter(rgba[..., 3], 8)])
    assert len(pictures_in_memory(soft.transpose(2, 0, 1), "prediction")) == 1


@pytest.mark.slow
def test_tensors_are_checked_in_the_same_way():
    torch = pytest.importorskip("torch")
    rgbd, rgba = (torch.tensor(np.dstack([PHOTO, last])).permute(2, 0, 1) for last in (DEPTH / 5, ALPHAS["disc"]))
    with pytest.raises(InputError, match="better without its fourth channel"):
        splatscore.psnr(rgbd[None].requires_grad_(), rgbd[None, :3])
    with pytest.raises(InputError, match="four grey images"):
        splatscore.psnr(*[torch.tensor(np.stack([grey(seed) for seed in range(4)])).half()] * 2)
    with pytest.raises(InputError, match="int64"):
        splatscore.psnr(*[(255 * rgba).long()] * 2)
    assert splatscore.psnr(rgba, rgba.permute(1, 2, 0)) == np.inf
