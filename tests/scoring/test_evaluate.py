import csv
import json
import re
import shutil

import numpy as np
import pytest

import splatscore
from splatscore.protocol.axes import Protocol
from splatscore.rendering.rasteriser import rasterise
from tests.support.scenes import noisy, textured, write_blender_scene, write_folder

QUICK = ["--metrics", "psnr,ssim"]


def psnr(render, truth):
    return -10 * np.log10(np.mean((render / 255 - truth / 255) ** 2))


@pytest.fixture
def folders(tmp_path):
    truths = {f"r_{number}": textured(number) for number in (10, 2, 1)}
    renders = {name: noisy(image, 0, 2 + len(name) * k) for k, (name, image) in enumerate(truths.items())}
    return write_folder(tmp_path / "renders", renders), write_folder(tmp_path / "truth", truths), renders, truths


def test_folders_pair_by_name_and_strays_are_passed_over(cli, folders):
    renders_at, truth_at, renders, truths = folders
    (renders_at / ".DS_Store").write_bytes(b"\0")
    write_folder(renders_at, {"r_1_depth": textured(5, 9, 9), "a_first_by_name": textured(6)})
    result = cli("eval", renders_at, truth_at, *QUICK, "--json").json
    assert [view["name"] for view in result["views"]] == ["r_1", "r_2", "r_10"]
    expected = [psnr(renders[view["name"]], truths[view["name"]]) for view in result["views"]]
    assert [view["scores"]["psnr"] for view in result["views"]] == pytest.approx(expected, abs=1e-9)
    assert result["mean"]["psnr"] == pytest.approx(np.mean(expected))
    assert result == splatscore.evaluate(renders_at, truth_at, metrics="psnr,ssim").to_dict()
    assert splatscore.evaluate(renders, truths, metrics="psnr,ssim").signature == result["signature"]


def test_a_saved_result_opens_whole(cli, folders, tmp_path):
    renders_at, truth_at, _, truths = folders
    write_folder(renders_at, {"r_2": truths["r_2"]})
    for name in "out.json", "out.csv":
        outcome = cli("eval", renders_at, truth_at, *QUICK, "--json", "-o", tmp_path / name)
    assert outcome.json["mean"]["psnr"] == "Infinity"
    assert [f["evidence"]["views"] for f in outcome.json["findings"] if f["code"] == "identical"] == [["r_2"]]
    loaded = splatscore.load_result(tmp_path / "out.json")
    assert loaded.mean["psnr"] == np.inf
    assert loaded.to_dict() == outcome.json
    rows = list(csv.DictReader((tmp_path / "out.csv").read_text().splitlines()))
    assert [float(row["ssim"]) for row in rows] == [view.scores["ssim"] for view in loaded.views]


DAMAGE = {
    "missing": (lambda renders, truth: (renders / "r_2.png").unlink(), "no render for 1 of the 3 views"),
    "no views": (lambda renders, truth: [file.unlink() for file in truth.iterdir()], "there are no views"),
    "size": (
        lambda renders, truth: write_folder(renders, {"r_2": textured(0, 24, 32)}),
        "r_2.png: the render is 32×24",
    ),
    "truncated": (
        lambda renders, truth: (renders / "r_10.png").write_bytes((renders / "r_10.png").read_bytes()[:900]),
        "r_10.png: ",
    ),
    "no folder": (lambda renders, truth: shutil.rmtree(truth), "no such file or folder"),
}


@pytest.mark.parametrize(("damage", "message"), DAMAGE.values(), ids=DAMAGE)
def test_bad_input_gives_one_message_and_no_result(cli, folders, tmp_path, damage, message):
    damage(*folders[:2])
    outcome = cli("eval", *folders[:2], *QUICK, "-o", tmp_path / "out.json")
    assert (outcome.status, outcome.out) == (2, "")
    assert message in outcome.err and outcome.err.count("error:") == 1
    assert not (tmp_path / "out.json").exists()


def test_allowing_missing_renders_shows_in_the_signature(cli, folders):
    (folders[0] / "r_2.png").unlink()
    assert "|views:2-of-3|" in cli("eval", *folders[:2], *QUICK, "--allow-missing", "--json").json["signature"]


def test_a_checkpoint_its_saved_renders_and_a_function_score_alike(tmp_path, monkeypatch):
    model = write_blender_scene(tmp_path / "scene")
    drawn = splatscore.evaluate(model, model.parent, metrics="psnr,ssim")
    assert drawn.mean["psnr"] > 35
    splatscore.render(model, model.parent, output=tmp_path / "renders")
    splats = splatscore.read_splats(model)

    def draw(camera):
        frame = rasterise(splats, camera, Protocol())
        return frame.colour + (1 - frame.alpha[..., None])

    monkeypatch.setenv("SPLATSCORE_THREADS", "1")
    for prediction in tmp_path / "renders", draw, splats:
        other = splatscore.evaluate(prediction, model.parent, metrics="psnr,ssim")
        assert (other.views, other.truth_hash) == (drawn.views, drawn.truth_hash)


def test_pair_axes_against_numpy():
    truth, render = textured(0, channels=4), noisy(textured(0, channels=4), 1)
    alpha, render_alpha = truth[..., 3:] / 255, render[..., 3:] / 255
    flat_truth, flat_render = truth[..., :3] / 255 * alpha, render[..., :3] / 255 * render_alpha
    errors = (flat_render - flat_truth) ** 2

    def linear(x):
        return np.where(x <= 0.04045, x / 12.92, ((x + 0.055) / 1.055) ** 2.4)

    expected = {
        "crop_border=5": errors[5:-5, 5:-5].mean(),
        "crop_half=right": errors[:, 32:].mean(),
        "mask=weighted": (errors * alpha).sum() / (3 * alpha.sum()),
        "mask=zeroed": (errors * alpha**2).mean(),
        "alpha_channel=on": (3 * errors.mean() + ((alpha - render_alpha) ** 2).mean()) / 4,
        "colour_space=linear": ((linear(flat_render) - linear(flat_truth)) ** 2).mean(),
        "render_background=white": ((flat_render + 1 - render_alpha - flat_truth) ** 2).mean(),
        "truth_alpha=drop": ((flat_render - truth[..., :3] / 255) ** 2).mean(),
    }
    for setting, mse in expected.items():
        result = splatscore.evaluate(render, truth, metrics="mse", background="black", set=["quantiser=none", setting])
        assert result.mean["mse"] == pytest.approx(mse, rel=1e-5), setting


def test_pooled_psnr_and_corrected_scores(folders):
    _, _, renders, truths = folders
    pooled = splatscore.evaluate(renders, truths, metrics="psnr", set="aggregation=pooled")
    assert pooled.mean["psnr"] == pytest.approx(psnr(np.array([*renders.values()]), np.array([*truths.values()])))
    dim = {name: image / 255 * 0.7 for name, image in truths.items()}
    for fit in "affine", "quadratic":
        result = splatscore.evaluate(dim, truths, metrics="psnr", set=f"colour_correction={fit}")
        assert result.mean["psnr"] == splatscore.evaluate(dim, truths, metrics="psnr").mean["psnr"] < 20
        assert result.mean["cc/psnr"] > 60


def test_a_trainer_whose_models_cannot_be_drawn_says_so(cli, tmp_path):
    model = write_blender_scene(tmp_path)
    outcome = cli("eval", model, tmp_path, "--protocol", "3dgrut", *QUICK)
    assert outcome.status == 2 and "saved renders only" in outcome.err


@pytest.mark.slow
@pytest.mark.parametrize("key", ["inria-2023", "inria-2023-white", "inria-2024", "inria-log", "brush", "splat-rs"])
def test_lego_scores_as_under_the_trainers_own_code(data, golden, request, key):
    expected = json.loads((golden / "lego-scores.json").read_text())[key]
    if "lpips" in expected["mean"]:
        request.getfixturevalue("vgg_file")
    lego = data / "checkpoints/lego-gsplat"
    options = {"protocol": key.removesuffix("-white"), "background": "white" if key.endswith("white") else None}
    result = splatscore.evaluate(lego / "lego.ply", lego, metrics=expected["mean"], split="test", **options)
    assert [view.name for view in result.views] == list(expected["views"])
    for metric in expected["mean"]:
        tolerance = 1e-4 if metric != "psnr" else 0.001 if key.startswith("inria") else 0.03
        theirs = [scores[metric] for scores in expected["views"].values()]
        assert [view.scores[metric] for view in result.views] == pytest.approx(theirs, abs=tolerance)


@pytest.mark.slow
@pytest.mark.parametrize("run", ["chair-3dgs", *(f"kitchen-corgs/kitchen_{count}" for count in (7, 10, 15))])
def test_real_runs_score_as_they_did_on_their_gpus(data, vgg_file, run):
    recorded = json.loads((data / "runs" / run / "per_view.json").read_text())["ours_30000"]
    result = splatscore.evaluate(data / "runs" / run, protocol="inria-2024")
    assert len(result.views) >= 4
    files = [f"{result.details.get('saved_names', {}).get(view.name, view.name)}.png" for view in result.views]
    for metric, tolerance in ("psnr", 1e-4), ("ssim", 5e-5), ("lpips", 2e-5):
        theirs = [recorded[metric.upper()][file] for file in files]
        assert [view.scores[metric] for view in result.views] == pytest.approx(theirs, abs=tolerance)


@pytest.mark.slow
def test_a_checkpoint_gets_no_advice_on_saving_renders(data):
    folder = data / "trainer-runs/2dgs-lego-colmap"
    result = splatscore.evaluate(folder / "run", folder / "dataset", use="checkpoint", protocol="2dgs", metrics="psnr")
    assert not [finding for finding in result.findings if re.search("sav|encod", f"{finding.message} {finding.fix}")]


@pytest.mark.slow
def test_a_preset_is_said_to_match_a_runs_lpips_only_if_it_does(data, vgg_file, cli, tmp_path, monkeypatch):
    run = shutil.copytree(data / "trainer-runs/2dgs-lego-colmap/run", tmp_path / "run")
    assert "probably because 2dgs" in " ".join(cli("eval", run, "--no-diagnosis").out.split())
    monkeypatch.setattr("splatscore.scoring.recorded._LEAST_VIEWS_FOR_LPIPS", 1)
    assert "--protocol 2dgs matches the run" in " ".join(cli("eval", run, "--no-diagnosis").out.split())
    # A fork that takes LPIPS on another network writes the same files, with other numbers.
    for file in run / "per_view.json", run / "results.json":
        file.write_text(file.read_text().replace("0.2102219", "0.1502219"))
    printed = " ".join(cli("eval", run, "--no-diagnosis").out.split())
    assert "The 2dgs preset does not reproduce it" in printed
    assert "matches the run" not in printed


@pytest.mark.slow
def test_a_network_that_was_not_tried_is_not_said_to_match(data, vgg_file, cli):
    printed = " ".join(cli("eval", data / "trainer-runs/nerfbaselines-can/run", "--no-diagnosis").out.split())
    assert "probably because nerfbaselines uses AlexNet, not VGG. --protocol nerfbaselines computes" in printed
