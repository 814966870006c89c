"""Each benchmark's preset against the values from the benchmark's own code."""

import itertools
import json

import numpy as np
import PIL.Image
import pytest

import splatscore
from splatscore.model.errors import InputError
from splatscore.protocol.benchmark_presets import BENCHMARK_PRESETS
from splatscore.protocol.signature import incomparable
from splatscore.scene.opening import open_scene
from tests.support.datasets import frames_for, numbered, write_colmap_text
from tests.support.scenes import noisy, random_splats, textured, write_folder

TOLERANCES = {"psnr": 1e-4, "ssim": 5e-5, "ssim_sk": 5e-5, "lpips": 2e-5}
COLUMNS = {"lpips-vgg": "lpips", "ms-ssim": "ms_ssim", "d-ssim": "dssim_ms"}
PRESET_OF_KEY = {
    "dycheck": "dycheck",
    "dycheck_masked": "dycheck",
    "scannetpp": "scannetpp",
    "scannetpp_masked": "scannetpp",
    "dngaussian": "dngaussian",
    "dngaussian_dtu": "dngaussian-dtu",
    "dngaussian_dtu_shrunk": "dngaussian-dtu",
    "corgs": "fsgs",
    "4dgaussians": "4dgaussians",
    "pixelsplat": "pixelsplat",
    "monogs": "monogs",
    "splatam": "splatam",
}
TRUTH = {f"v{seed}": textured(seed) for seed in range(2)}
RENDERS = {name: noisy(image, 0) for name, image in TRUTH.items()}
MASK = np.pad(np.ones((30, 40), np.float32), [(9, 9), (4, 20)])


def codes(result):
    return [finding.code for finding in result.findings]


def scored(**options):
    return splatscore.evaluate(RENDERS, TRUTH, **{"metrics": "psnr,ssim", "no_diagnosis": True, **options})


@pytest.mark.slow
@pytest.mark.parametrize(("key", "preset"), PRESET_OF_KEY.items())
def test_a_preset_gives_the_benchmarks_own_values(golden, data, vgg_file, monkeypatch, tmp_path, key, preset):
    monkeypatch.setenv("SPLATSCORE_WEIGHTS_ALEX", str(data / "weights/alexnet.safetensors"))
    recorded = json.loads((golden / "benchmarks/benchmark-metrics.json").read_text())
    pairs, case = recorded["pairs"], recorded["pictures"][key]
    folders = [golden.parent / pairs[side] for side in ("renders", "truth")]
    options = {"protocol": preset, "truth_mask": case["masks"] and golden.parent / case["masks"], "no_diagnosis": True}
    options["set"] = ["mask=none"] if preset in {"dycheck", "scannetpp"} and not case["masks"] else []
    for position, (file, columns) in enumerate(case["views"].items()):
        expected = {COLUMNS.get(name.lower(), name.lower()): value for name, value in columns.items()}
        # LPIPS is slow, so only one view has it, along with the metrics that are computed from it.
        left_out = ("seeded", "lpips-alex", *(("lpips", "avge") if position else ()))
        metrics = [name for name in expected if not any(word in name for word in left_out)]
        (tmp_path / "views.txt").write_text(file)
        mean = splatscore.evaluate(*folders, metrics=metrics, split=str(tmp_path / "views.txt"), **options).mean
        assert mean == {name: pytest.approx(expected[name], abs=TOLERANCES.get(name, 1e-4)) for name in metrics}
        if "lpips-alex" in expected:
            options_for_alexnet = {**options, "split": str(tmp_path / "views.txt"), "set": "lpips_net=alex"}
            mean = splatscore.evaluate(*folders, metrics="lpips", **options_for_alexnet).mean
            assert mean["lpips"] == pytest.approx(expected["lpips-alex"], abs=TOLERANCES["lpips"])


@pytest.mark.slow
def test_fsgs_truncates_blender_images_after_it_has_resized_them(tmp_path):
    image = textured(0, channels=4)
    image[:24, :, 3] = 255
    write_folder(tmp_path / "test", {"r_0": image})
    (tmp_path / "transforms_test.json").write_text(
        json.dumps({"camera_angle_x": 0.7, "frames": frames_for(["./test/r_0"])})
    )
    # These are exact integers, so only a mean that is a whole level depends on the rounding of float64.
    sums = (image[..., :3] * image[..., 3:].astype(int)).reshape(24, 2, 32, 2, 3).sum(axis=(1, 3))
    levels, remainders = np.divmod(sums, 4 * 255)
    scene = open_scene([levels.astype(np.uint8)], tmp_path, "fsgs", resolution=2)
    truth = scene.truth(scene.views[0]).image
    assert np.array_equal(truth[remainders > 0], levels[remainders > 0])
    assert np.isin(levels - truth, (0, 1)).all()


@pytest.mark.slow
@pytest.mark.parametrize("preset", ["fsgs", "dngaussian"])
def test_the_sparse_view_presets_treat_llffs_distorted_camera_as_a_pinhole(tmp_path, preset):
    cameras = {"radial": "SIMPLE_RADIAL 64 48 70 32 24 0.05", "pinhole": "SIMPLE_PINHOLE 64 48 70 32 24"}
    for name, camera in cameras.items():
        write_colmap_text(tmp_path / name, numbered(9), camera=camera)
    options = {"protocol": preset, "metrics": "psnr", "transform": "none", "no_diagnosis": True}
    radial, pinhole = (splatscore.evaluate(random_splats(), tmp_path / name, **options) for name in cameras)
    assert radial.mean == pinhole.mean


@pytest.mark.slow
def test_the_scikit_image_forms_and_the_dssim_forms():
    from skimage.metrics import structural_similarity

    render, truth = RENDERS["v0"] / 255, TRUTH["v0"] / 255
    one, two = (structural_similarity(render, truth, channel_axis=2, data_range=span) for span in (1, 2))
    scores = scored(protocol="fsgs", metrics="ssim,ssim_sk,ssim_sk2,dssim_ssim,dssim_sk2").views[0].scores
    assert (scores["ssim_sk"], scores["ssim_sk2"]) == pytest.approx((one, two), abs=1e-5)
    assert (scores["dssim_ssim"], scores["dssim_sk2"]) == pytest.approx(
        ((1 - scores["ssim"]) / 2, (1 - two) / 2), abs=1e-5
    )
    with pytest.raises(InputError, match="three quantities"):
        scored(metrics="dssim")


def test_a_derived_metric_is_comparable_only_where_its_parts_are():
    plain, padded = (scored(metrics="dssim_ssim,ssim_sk", set={"ssim_border": name}) for name in ("valid", "zero"))
    assert incomparable(plain, padded, ["dssim_ssim"]) == ["ssim_border (valid against zero)"]
    assert not incomparable(plain, padded, ["ssim_sk"])


def test_a_smaller_mask_raises_dychecks_ssim_and_the_result_says_so():
    large, small = (scored(protocol="dycheck", truth_mask=dict.fromkeys(TRUTH, mask)) for mask in (MASK * 0 + 1, MASK))
    assert small.mean["ssim"] > large.mean["ssim"] == pytest.approx(scored().mean["ssim"], abs=1e-5)
    assert any("a smaller mask raises it" in finding.message for finding in small.findings)
    assert incomparable(large, small)


def test_a_mask_that_is_unused_is_reported():
    assert "mask-unused" in codes(scored(truth_mask=dict.fromkeys(TRUTH, MASK)))
    assert "mask-unused" not in codes(scored(protocol="scannetpp", truth_mask=dict.fromkeys(TRUTH, MASK)))


@pytest.mark.parametrize("protocol", ["dngaussian-dtu", "dycheck", "scannetpp", "splatam"])
def test_a_masked_benchmark_scores_whole_images_only_on_request(protocol):
    with pytest.raises(InputError, match=r"has none.*--truth-mask.*--set mask=none"):
        scored(protocol=protocol, metrics="psnr")
    with pytest.raises(InputError, match="has none"):
        splatscore.psnr(RENDERS["v0"], TRUTH["v0"], protocol=protocol)
    whole = scored(protocol=protocol, metrics="mse", set="mask=none")
    assert whole["mse"] == pytest.approx(np.mean([(RENDERS[name] / 255 - TRUTH[name] / 255) ** 2 for name in TRUTH]))
    assert "mask=none" in whole.signature


def test_truth_masks_come_in_the_forms_of_mask(cli, tmp_path):
    folders = write_folder(tmp_path / "renders", RENDERS), write_folder(tmp_path / "truth", TRUTH)
    masks = write_folder(tmp_path / "masks", {f"{name}_mask": (MASK * 255).astype(np.uint8) for name in TRUTH})
    np.save(tmp_path / "all.npy", MASK > 0)
    expected = np.mean([np.mean((RENDERS[name] / 255 - TRUTH[name] / 255)[MASK > 0] ** 2) for name in TRUTH])
    for source in masks, masks / "{name}_mask.png", masks / "v0_mask.png", tmp_path / "all.npy":
        outcome = cli("eval", *folders, "--set", "mask=weighted", "--metrics", "mse", "--truth-mask", source, "--json")
        assert outcome.json["mean"]["mse"] == pytest.approx(expected)


@pytest.mark.parametrize(("mask", "cause"), [(MASK.T, "another shape"), (MASK * 0, "no pixel to score")])
def test_a_mask_that_cannot_be_right_is_refused(mask, cause):
    with pytest.raises(InputError, match=cause):
        scored(protocol="dycheck", truth_mask=dict.fromkeys(TRUTH, mask))


def test_splatam_takes_depth_maps_as_masks():
    depths = dict.fromkeys(TRUTH, MASK * np.linspace(0.001, 9, 64, dtype=np.float32))
    from_depth, from_mask = (
        scored(protocol="splatam", metrics="psnr", truth_mask=masks) for masks in (depths, dict.fromkeys(TRUTH, MASK))
    )
    assert (from_depth.mean, from_depth.signature) == (from_mask.mean, from_mask.signature)


def test_scannetpp_resizes_a_render_of_another_size_and_says_so(tmp_path):
    small = {name: np.asarray(PIL.Image.fromarray(image).resize((32, 24))) for name, image in RENDERS.items()}
    large = {name: np.asarray(PIL.Image.fromarray(image).resize((64, 48))) for name, image in small.items()}
    options = {"protocol": "scannetpp", "metrics": "psnr", "set": "mask=none"}
    result = splatscore.evaluate(write_folder(tmp_path, small), TRUTH, **options)
    assert result.mean == splatscore.evaluate(large, TRUTH, **options).mean
    assert any("2 of the 2 renders have another size" in finding.message for finding in result.findings)


@pytest.mark.slow
def test_audit_explains_the_gap_between_any_two_benchmarks():
    render, truth = {"v": noisy(textured(0), 0)}, {"v": textured(0)}
    render["v"][:6] //= 2
    truth["v"][20:24] = 0
    options = {"metrics": "psnr,ssim", "truth_mask": {"v": np.pad(np.ones((150, 230)), [(30, 12), (20, 6)])}}
    names = ["standard", *(preset.name for preset in BENCHMARK_PRESETS)]
    means = {
        name: splatscore.evaluate(render, truth, protocol=name, no_diagnosis=True, **options).mean for name in names
    }
    for first, last in itertools.combinations(names, 2):
        audit = splatscore.audit(render, truth, from_=first, to=last, **options)
        assert "unexplained-gap" not in codes(audit), (first, last)
        for metric in "psnr", "ssim":
            gap = means[last][metric] - means[first][metric]
            assert sum(axis.share[metric] for axis in audit.axes) == pytest.approx(gap, abs=1e-5), (first, last)
