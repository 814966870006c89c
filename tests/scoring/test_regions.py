import json

import numpy as np
import pytest

from splatscore import InputError, evaluate, load_result
from splatscore.protocol.signature import incomparable
from splatscore.scene.opening import open_scene
from splatscore.scoring.extra_scores import RecordedMaps
from tests.support.geometry import rectangle
from tests.support.scenes import noisy, textured, write_folder

TRUTH = {name: textured(seed) for seed, name in enumerate("abc")}
RENDERS = {name: noisy(image, 0, levels=3 + 5 * k) for k, (name, image) in enumerate(TRUTH.items())}
MASKS = {"a": rectangle(0, 30, 5, 40), "b": rectangle(10, 20, 30, 40), "c": rectangle(0, 0, 0, 0)}


def score(renders=RENDERS, truth=TRUTH, metrics="psnr,ssim", **options):
    return evaluate(renders, truth, metrics=metrics, **options)


@pytest.mark.parametrize("soft", [False, True])
def test_region_error_pools_over_views(soft):
    weights = {name: mask / 255 * (TRUTH[name][..., 0] / 255 if soft else 1) for name, mask in MASKS.items()}
    result = score(masks={"glass": weights}, metrics="psnr,mse")
    errors = {
        name: (weights[name] * ((RENDERS[name] / 255 - TRUTH[name] / 255) ** 2).sum(axis=2)).sum() for name in TRUTH
    }
    total = sum(weight.sum() for weight in weights.values())
    mse = sum(errors.values()) / (3 * total)
    assert result.mean["glass/mse"] == pytest.approx(mse, rel=1e-6)
    assert result.mean["glass/psnr"] == pytest.approx(-10 * np.log10(mse), abs=1e-5)
    assert result.views[1].scores["glass/mse"] == pytest.approx(errors["b"] / (3 * weights["b"].sum()), rel=1e-6)
    assert "glass/psnr" not in result.views[2].scores
    facts = result.details["regions"]["glass"]
    assert (facts["share"], facts["scored"], facts["hidden"]) == (pytest.approx(total / (3 * 48 * 64)), 2, 1)


def test_region_ssim_is_the_weighted_mean_of_scikit_images_map():
    peer = pytest.importorskip("skimage.metrics").structural_similarity
    form = {"channel_axis": 2, "gaussian_weights": True, "use_sample_covariance": False, "full": True}
    similarity = peer(RENDERS["a"], TRUTH["a"], **form)[1].mean(axis=2)
    expected = np.average(similarity[5:-5, 5:-5], weights=MASKS["a"][5:-5, 5:-5] / 255)
    assert score(masks={"glass": MASKS}).views[0].scores["glass/ssim"] == pytest.approx(expected, abs=2e-5)


def test_a_mask_in_ssims_border_still_has_a_psnr():
    scores = score(masks={"rim": dict.fromkeys(TRUTH, rectangle(0, 4, 0, 64))}).mean
    assert "rim/psnr" in scores and "rim/ssim" not in scores


@pytest.mark.slow
def test_lpips_within_masks_and_boxes(vgg_file):
    truth = TRUTH["a"]
    render = np.concatenate([noisy(truth, 0, levels=40)[:, :24], truth[:, 24:]], axis=1)
    masks = {"all": rectangle(0, 48, 0, 64), "spoilt": rectangle(0, 48, 0, 24), "clean": rectangle(0, 48, 44, 64)}
    mean = score(render, truth, "lpips", masks=masks).mean
    assert mean["all/lpips"] == pytest.approx(mean["lpips"], rel=1e-6)
    assert mean["clean/lpips"] < mean["lpips"] < mean["spoilt/lpips"]
    boxed = score(render, truth, "lpips", masks=masks, components=True).mean
    assert boxed["spoilt/lpips"] == score(render[:, :24], truth[:, :24], "lpips").mean["lpips"]
    assert boxed["clean/lpips"] == 0


def test_a_failing_part_shows_while_the_whole_image_barely_moves():
    truth = textured(0, 400, 400)
    good, part = noisy(truth, 0), np.zeros((400, 400), bool)
    part[100:116, 200:216] = True
    bad = np.where(part[..., None], noisy(truth, 1, levels=30), good)
    before, after = (score(render, truth, masks={"mirror": part}, components=True).mean for render in (good, bad))
    assert before["psnr"] - after["psnr"] < 0.2
    assert before["mirror/psnr"] - after["mirror/psnr"] > 12


def test_components_are_scored_on_their_boxes_and_skips_are_counted():
    two_wheels = rectangle(4, 8, 6, 10, 3) | rectangle(30, 34, 40, 44, 4)
    labels = {"a": two_wheels, "b": rectangle(0, 15, 0, 64, 3), "c": rectangle(0, 48, 0, 64, 9)}
    result = score(labels=labels, label_names={"wheels": [3, 4], "hoods/trunks": 7}, components=True)
    cropped = score(RENDERS["a"][4:34, 6:44], TRUTH["a"][4:34, 6:44]).mean
    assert {name: result.mean[f"wheels/{name}"] for name in cropped} == cropped
    facts = result.details["regions"]["wheels"]
    assert [facts[count] for count in ("scored", "too_small", "hidden")] == [1, 1, 1]
    assert [f.evidence["region"] for f in result.findings if f.code == "empty-region"] == ["hoods/trunks"]


def test_every_encoding_of_a_mask_gives_one_result(tmp_path):
    write_folder(tmp_path / "white", MASKS)
    write_folder(tmp_path / "ones", {f"{name}_mask": mask // 255 for name, mask in MASKS.items()})
    write_folder(tmp_path / "ids", {name: (mask > 0) * np.uint16(300) for name, mask in MASKS.items()})
    write_folder(tmp_path / "green", {name: np.dstack([0 * mask, mask, 0 * mask]) for name, mask in MASKS.items()})
    results = [
        score(masks={"glass": {name: mask > 0 for name, mask in MASKS.items()}}),
        score(masks=[f"glass={tmp_path}/white"]),
        score(masks={"glass": tmp_path / "ones"}),
        score(labels=tmp_path / "ids", label_names={"glass": 300}),
        score(labels=tmp_path / "green", label_names={"glass": "#00ff00"}),
    ]
    assert all((result.mean, result.signature) == (results[0].mean, results[0].signature) for result in results)
    assert "white/psnr" in score(masks=tmp_path / "white" / "{name}.png").mean


def test_masks_and_not_predictions_enter_the_signature():
    options = {"masks": {"glass": MASKS}, "regions": "edges"}
    first, other_method = (
        score(**options),
        score({name: noisy(image, 7, 30) for name, image in TRUTH.items()}, **options),
    )
    assert not incomparable(first, other_method)
    assert first.details["regions"] == other_method.details["regions"]
    assert incomparable(first, score(masks={"glass": MASKS | {"b": rectangle(10, 21, 30, 40)}}, regions="edges"))
    assert incomparable(first, score(**options, components=True))


def test_masks_follow_the_ground_truth_through_a_resize_and_a_crop():
    halved = {name: image[::2, ::2] for name, image in RENDERS.items()}
    options = {"resolution": 2, "set": {"crop_half": "left"}, "metrics": "psnr"}
    full, small = (
        score(halved, masks={"glass": dict.fromkeys(TRUTH, rectangle(0, 24, 16, 48)[::step, ::step])}, **options)
        for step in (1, 2)
    )
    assert full.mean == small.mean
    assert full.details["regions"]["glass"]["share"] == 0.25


def test_the_foreground_is_the_ground_truths_alpha():
    truth = np.dstack([TRUTH["a"], MASKS["a"]])
    derived = score(RENDERS["a"], truth, regions="foreground")
    assert derived.mean == score(RENDERS["a"], truth, masks={"foreground": MASKS["a"]}).mean


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"masks": {"m": dict.fromkeys(TRUTH, np.ones((24, 32)))}}, "32×24.*64×48"),
        ({"masks": {"m": dict.fromkeys(TRUTH, MASKS["c"])}}, "No pixel of any view lies in m"),
        ({"masks": {"m": dict.fromkeys(TRUTH, rectangle(0, 9, 0, 9, 5))}}, "look like label maps"),
        ({"masks": {"m": dict.fromkeys(TRUTH, np.full((48, 64), np.nan))}}, "weights lie in"),
        ({"masks": {"m": {"a": MASKS["a"]}}}, "no mask for 2 of the 3"),
        ({"masks": {"cc": MASKS}}, "cannot be called"),
        ({"masks": {"edges": MASKS}, "regions": "edges"}, "Two regions"),
        ({"regions": "edge"}, "Did you mean edges"),
        ({"regions": "foreground"}, "no alpha channel"),
        ({"labels": MASKS}, "go together"),
        ({"components": True}, "needs parts"),
        ({"mask": MASKS}, "Did you mean masks"),
    ],
)
def test_bad_regions_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        score(**options)


def test_the_command_line_saves_enough_to_rebuild_the_masks(cli, tmp_path, monkeypatch):
    renders, truth = write_folder(tmp_path / "renders", RENDERS), write_folder(tmp_path / "truth", TRUTH)
    write_folder(tmp_path / "parts", MASKS)
    (tmp_path / "names.json").write_text(json.dumps({"door": 255}))
    monkeypatch.chdir(tmp_path)
    command = ["eval", renders, truth, "--metrics", "psnr", "--labels", "parts", "--label-names", "names.json"]
    outcome = cli(*command, "--components", "-o", "result.json")
    result = load_result("result.json")
    expected = ["door", "(box)", "12.48%", "1", "1", "1", f"{result.mean['door/psnr']:.3f}"]
    assert expected in [line.split() for line in outcome.out.splitlines()]
    assert "never overwritten" in cli(*command, "-o", "names.json").err

    (tmp_path / "names.json").unlink()
    monkeypatch.chdir(renders)
    scene = open_scene(renders, truth)
    assert np.array_equal(RecordedMaps(result, scene).of(scene.views[0]).masks["door"], MASKS["a"] > 0)
