"""`psnr`, `ssim`, `lpips` and `Evaluator`."""

import copy
import gc
import multiprocessing
import pickle
import weakref

import numpy as np
import PIL.Image
import pytest

import splatscore
from splatscore import Evaluator, InputError
from tests.support.scenes import noisy, textured

TRUTH = np.stack([textured(seed) for seed in range(4)])
RENDER = np.stack([noisy(image, seed, 3 + 2 * seed) for seed, image in enumerate(TRUTH)])
NAMES = ["a", "b", "c", "d"]


def plain_psnr(render, truth):
    return 10 * np.log10(255**2 / np.mean((render.astype(float) - truth) ** 2))


def with_hole(images):
    """RGBA images whose left part is transparent."""
    alpha = np.full((*images.shape[:-1], 1), 255, np.uint8)
    alpha[..., :10, :] = 0
    return np.concatenate([images, alpha], axis=-1)


def test_one_call_agrees_with_scikit_image():
    metrics = pytest.importorskip("skimage.metrics")
    expected = metrics.structural_similarity(
        RENDER[0], TRUTH[0], channel_axis=2, gaussian_weights=True, use_sample_covariance=False
    )
    assert splatscore.ssim(RENDER[0], TRUTH[0]) == pytest.approx(expected, abs=1e-5)
    assert splatscore.psnr(RENDER[0], TRUTH[0]) == pytest.approx(metrics.peak_signal_noise_ratio(TRUTH[0], RENDER[0]))


def test_a_batch_gives_the_mean_over_its_images():
    value = splatscore.psnr(RENDER, TRUTH)
    assert type(value) is float and value == pytest.approx(np.mean(list(map(plain_psnr, RENDER, TRUTH))))


@pytest.mark.slow
def test_tensors_that_need_gradients_score_as_their_arrays():
    torch = pytest.importorskip("torch")
    render, truth = (torch.tensor(images).permute(0, 3, 1, 2) / 255 for images in (RENDER, TRUTH))
    assert splatscore.psnr(render.requires_grad_(), truth) == splatscore.psnr(RENDER, TRUTH)
    assert splatscore.ssim(render[0], TRUTH[0]) == splatscore.ssim(RENDER[0], TRUTH[0])


@pytest.mark.parametrize("protocol", ["standard", "inria-2023", "gsplat", "splatfacto", "brush"])
@pytest.mark.parametrize("truth", [TRUTH, with_hole(TRUTH)], ids=["rgb", "rgba"])
def test_every_way_in_gives_the_result_of_evaluate(protocol, truth):
    render = np.float32(RENDER / 255) * 1.01
    expected = splatscore.evaluate(render, truth, protocol=protocol, metrics="psnr,ssim", no_diagnosis=True)
    meter = Evaluator(protocol, "psnr,ssim")
    meter.update(render[0], truth[0])
    meter.update(render[1:], truth[1:])
    result = meter.compute()
    assert (result.mean, result.views, result.signature) == (expected.mean, expected.views, expected.signature)
    assert splatscore.psnr(render, truth, protocol) == expected["psnr"]
    assert splatscore.ssim(render, truth, protocol=protocol) == expected["ssim"]


@pytest.mark.slow
def test_lpips_follows_its_protocol(vgg_file):
    for protocol in "standard", "inria-2023":
        expected = splatscore.evaluate(RENDER[0], TRUTH[0], protocol=protocol, metrics="lpips")["lpips"]
        assert splatscore.lpips(RENDER[0], TRUTH[0], protocol) == expected > 0


def test_a_call_does_not_depend_on_the_one_before():
    truth = with_hole(TRUTH[0])
    for level in 0, 255, 0:
        render, flattened = RENDER[0].copy(), TRUTH[0].copy()
        render[:, :10] = flattened[:, :10] = level
        assert splatscore.psnr(render, truth) == pytest.approx(plain_psnr(render, flattened))


def test_a_transparent_view_after_opaque_ones_decides_the_background():
    render, flattened = RENDER[1].copy(), TRUTH[1].copy()
    render[:, :10] = flattened[:, :10] = 255
    meter = Evaluator(metrics="psnr")
    meter.update(RENDER[0], TRUTH[0])
    assert meter.update(render, with_hole(TRUTH[1]))["psnr"] == pytest.approx(plain_psnr(render, flattened))
    assert "background=white" in meter.compute().signature


def test_a_size_cap_leaves_a_matching_pair_alone():
    truth = np.tile(TRUTH[0], (1, 40, 1))
    assert truth.shape[1] > 1600
    assert splatscore.psnr(truth ^ 1, truth, "inria-2023") == pytest.approx(20 * np.log10(255))


def test_one_stray_pixel_does_not_stop_a_training_run():
    render = np.float32(RENDER[0] / 255)
    render[3, 4] = 20
    clamped = RENDER[0].copy()
    clamped[3, 4] = 255
    assert splatscore.psnr(render, TRUTH[0]) == pytest.approx(plain_psnr(clamped, TRUTH[0]))


def test_it_keeps_no_image_and_starts_again():
    meter, render = Evaluator(metrics="psnr"), RENDER[0].copy()
    reference = weakref.ref(render)
    meter.update(render, TRUTH[0], name="a")
    del render
    gc.collect()
    assert reference() is None
    meter.reset()
    with pytest.raises(InputError, match="No view has been scored"):
        meter.compute()
    meter.update(RENDER[1], TRUTH[1], name="a")
    assert meter.compute()["psnr"] == pytest.approx(plain_psnr(RENDER[1], TRUTH[1]))


@pytest.mark.parametrize("is_named", [True, False])
def test_merged_processes_give_the_result_of_one(is_named):
    def scored(*indices):
        meter = Evaluator("gsplat", "psnr,ssim")
        meter.update(RENDER[[*indices]], TRUTH[[*indices]], name=[NAMES[i] for i in indices] if is_named else None)
        return meter

    # A distributed sampler gives the first view to the last process too.
    parts = [scored(0, 1), scored(2, 3, *([0] if is_named else []))]
    merged = Evaluator("gsplat", "psnr,ssim").merge(pickle.loads(pickle.dumps(parts)))
    assert merged.compute().to_dict() == scored(0, 1, 2, 3).compute().to_dict()


def largest_error(render, truth):
    return abs(render - truth).max()


def scored_in_worker(meter, index):
    meter(RENDER[index], TRUTH[index], name=NAMES[index])
    return meter.compute() if index % 2 else meter


@pytest.mark.slow
def test_workers_update_a_pickled_evaluator_and_their_results_merge():
    metrics = ["psnr", splatscore.Metric("largest", largest_error, higher_is_better=False)]
    meter = Evaluator("gsplat", metrics)
    with multiprocessing.get_context("spawn").Pool(2) as pool:
        parts = pool.starmap(scored_in_worker, [(meter, index) for index in range(4)])
    meter.update(RENDER, TRUTH, name=NAMES)
    assert Evaluator().merge(parts).compute().to_dict() == meter.compute().to_dict()


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda meter: pickle.loads(pickle.dumps(meter))])
def test_a_copy_goes_on_alone_and_shared_views_count_once(duplicate):
    meter = Evaluator(metrics="psnr")
    meter.update(RENDER[0], TRUTH[0])
    twin = duplicate(meter)
    twin.update(RENDER[1:], TRUTH[1:])
    assert meter.compute()["psnr"] == pytest.approx(plain_psnr(RENDER[0], TRUTH[0]))
    merged = meter.merge([duplicate(meter), twin.compute()]).compute()
    assert merged["psnr"] == pytest.approx(np.mean(list(map(plain_psnr, RENDER, TRUTH))))


def test_a_lambda_survives_a_copy_and_its_scores_survive_a_pickle():
    meter = Evaluator(metrics=splatscore.Metric("red", lambda x, y: x[0, 0, 0], higher_is_better=False))
    assert copy.deepcopy(meter).update(RENDER[0], TRUTH[0]) == meter.update(RENDER[0], TRUTH[0])
    received = pickle.loads(pickle.dumps(meter))
    assert received.compute()["red"] == pytest.approx(RENDER[0, 0, 0, 0] / 255)
    with pytest.raises(InputError, match="could not be pickled"):
        received.update(RENDER[1], TRUTH[1])


def test_reset_forgets_a_measured_background():
    meter = Evaluator(metrics="psnr")
    for level in 255, 0:
        render, flattened = RENDER[0].copy(), TRUTH[0].copy()
        render[:, :10] = flattened[:, :10] = level
        meter.reset()
        assert meter.update(render, with_hole(TRUTH[0]))["psnr"] == pytest.approx(plain_psnr(render, flattened))


@pytest.mark.parametrize("count", [2, 3, 4])
def test_numbers_name_views_and_show_that_a_batch_is_grey(count):
    render, truth = RENDER[:count, ..., 0], TRUTH[:count, ..., 0]
    meter = Evaluator(metrics="psnr")
    meter.update(render, truth, name=np.arange(5, 5 + count)[:, None])
    scores = {view.name: view.scores["psnr"] for view in meter.compute().views}
    assert scores == pytest.approx({str(5 + i): plain_psnr(render[i], truth[i]) for i in range(count)})


@pytest.mark.parametrize("views", [0, slice(0, 1), slice(0, 3)], ids=["image", "batch-of-1", "batch-of-3"])
def test_a_mask_chooses_the_pixels(views):
    masks = np.random.default_rng(0).random(TRUTH.shape[:3]) > 0.5
    each = np.array([plain_psnr(x[mask], y[mask]) for x, y, mask in zip(RENDER, TRUTH, masks, strict=True)])
    value = splatscore.psnr(RENDER[views], TRUTH[views], set="mask=weighted", truth_mask=masks[views])
    assert value == pytest.approx(each[views].mean())


def test_two_files_are_scored(tmp_path):
    for name, image in ("render", RENDER[0]), ("truth", TRUTH[0]):
        PIL.Image.fromarray(image).save(tmp_path / f"{name}.png")
    value = splatscore.psnr(tmp_path / "render.png", str(tmp_path / "truth.png"))
    assert value == pytest.approx(plain_psnr(RENDER[0], TRUTH[0]))


def test_unlike_evaluators_are_not_merged():
    meters = [Evaluator(protocol, "psnr") for protocol in ("standard", "gsplat", "standard")]
    for meter, index in zip(meters, (0, 0, 1), strict=True):
        meter.update(RENDER[index], TRUTH[index], name="a")
    with pytest.raises(InputError, match="quantiser"):
        meters[0].merge(meters[1])
    with pytest.raises(InputError, match="Two different ground-truth images"):
        meters[0].merge(meters[2])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: splatscore.psnr(RENDER[:2], TRUTH), "2 renders and 4 ground-truth"),
        (lambda: splatscore.psnr(RENDER[0, :20], TRUTH[0]), "×20"),
        (lambda: splatscore.psnr(np.float32(RENDER[0]), TRUTH[0]), "255"),
        (lambda: splatscore.psnr(RENDER[0], TRUTH[0], "gsplt"), "Did you mean gsplat"),
        (lambda: Evaluator(metric="psnr"), r"Did you mean metrics\?"),
        (lambda: Evaluator(background="pale"), "pale"),
        (lambda: Evaluator(["psnr"]), "metrics="),
        (lambda: Evaluator(quantiser="none"), "set="),
        (lambda: Evaluator().merge(splatscore.evaluate(RENDER, TRUTH, metrics="psnr")), "Result cannot be merged"),
        (lambda: splatscore.psnr(RENDER, TRUTH, data_range=255), "range of integers"),
        (lambda: splatscore.psnr(RENDER, TRUTH, truth_mask=TRUTH[..., 0] > 9), "uses no mask"),
        (lambda: splatscore.evaluate(RENDER, TRUTH, metric="psnr"), "Did you mean metrics"),
        (lambda: Evaluator(metrics="psnr").update(RENDER, TRUTH, name="a"), "4 images and 1 different names"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_a_view_is_not_counted_twice():
    meter = Evaluator(metrics="psnr")
    meter.update(RENDER[0], TRUTH[0], name="a")
    with pytest.raises(InputError, match="reset"):
        meter.update(RENDER[0], TRUTH[0], name="a")


def test_a_result_reads_like_a_table():
    meter = Evaluator(metrics="psnr,ssim")
    meter.update(RENDER, TRUTH, name=NAMES)
    result = meter.compute()
    frame = result.to_pandas()
    assert list(frame.index) == NAMES and list(frame.columns) == ["psnr", "ssim"]
    assert frame["psnr"].tolist() == pytest.approx(list(map(plain_psnr, RENDER, TRUTH)))
    assert len(str(result).splitlines()) < 15 and f"{result['psnr']:.3f}" in str(result)
    with pytest.raises(KeyError, match="psnr, ssim"):
        result["lpips"]
