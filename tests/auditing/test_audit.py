import contextlib
import csv
import itertools
import json
import math
import random
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

import splatscore
from splatscore.auditing import gap, shapley, sides
from splatscore.auditing.candidates import open_presets, vary_presets
from splatscore.auditing.match import _needed, _Search
from splatscore.auditing.workbench import score_or_explain
from splatscore.formats import images
from splatscore.formats.images import read_image
from splatscore.formats.splats.inria_ply import write_inria_ply
from splatscore.metrics.operations import Operations
from splatscore.model.errors import InputError
from splatscore.protocol.axes import axes_of
from splatscore.protocol.presets import PRESETS
from splatscore.scene.predictions import SplatModel
from tests.support.runs import codes, write_capture, write_cfg_args, write_gsplat_run, write_inria_run
from tests.support.scenes import noisy, random_splats, textured, write_blender_scene, write_folder

CHANGES = {"truth_background": "black", "quantiser": "floor", "ssim_border": "zero", "dilation": "1"}
SEARCHED = {"standard", "inria-2024", "gsplat", "multinerf"}
START = "standard|background=white|antialiasing=off"
END = "|".join([START, *(f"{axis}={value}" for axis, value in CHANGES.items())])


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    model = write_blender_scene(tmp_path_factory.mktemp("scene"), test_views=6)
    return model, model.parent


@pytest.fixture(scope="module")
def capture(tmp_path_factory):
    return write_capture(tmp_path_factory.mktemp("capture"))


def mean(scene, protocol, metric="psnr", **options):
    return splatscore.evaluate(*scene, protocol=protocol, metrics=metric, **options).mean[metric]


@pytest.mark.parametrize("metric", ["psnr", "ssim"])
@pytest.mark.slow
def test_shares_equal_the_mean_over_every_order_of_plain_evaluations(scene, metric):
    subsets = [frozenset(axes) for count in range(5) for axes in itertools.combinations(CHANGES, count)]
    value = {axes: mean(scene, START, metric, set={axis: CHANGES[axis] for axis in axes}) for axes in subsets}
    audit = splatscore.audit(*scene, from_=START, to=END)
    assert {effect.axis for effect in audit.axes} == set(CHANGES)
    for effect in audit.axes:
        befores = [frozenset(order[: order.index(effect.axis)]) for order in itertools.permutations(CHANGES)]
        expected = np.mean([value[before | {effect.axis}] - value[before] for before in befores])
        assert effect.share[metric] == pytest.approx(expected, abs=1e-7)
        assert effect.alone[metric] == pytest.approx(value[frozenset([effect.axis])] - value[frozenset()], abs=1e-7)
    assert math.fsum(effect.share[metric] for effect in audit.axes) == pytest.approx(audit.gap[metric], abs=1e-13)
    assert audit.to.signature == splatscore.evaluate(*scene, protocol=END, metrics="psnr").signature


def test_each_view_is_rendered_once_for_each_rasteriser(scene, monkeypatch):
    calls, render = [], SplatModel.frame
    monkeypatch.setattr(SplatModel, "frame", lambda *a, **k: calls.append(a[1].split) or render(*a, **k))
    monkeypatch.setattr(gap, "painted_background", lambda scene: [])
    splatscore.audit(*scene, from_=START, to=END)
    assert calls.count("test") == 2 * 6


def test_sampled_shares_add_up_and_lie_near_the_exact_ones(scene, monkeypatch):
    end = f"{END}|render_background=black|truth_alpha=drop|alpha_cap=0.9|psnr_pooling=per-channel"
    whole = splatscore.audit(*scene, from_=START, to=end)
    exact = {effect.axis: effect.share["psnr"] for effect in whole.axes}
    monkeypatch.setattr(gap, "_MOST_EXACT_CHANGES", 2)
    sampled = splatscore.audit(*scene, from_=START, to=end)
    assert not whole.orders_sampled
    assert sampled.orders_sampled and sampled == splatscore.audit(*scene, from_=START, to=end)
    assert sum(effect.share["psnr"] for effect in sampled.axes) == pytest.approx(sampled.gap["psnr"], abs=1e-12)
    assert all(abs(e.share["psnr"] - exact[e.axis]) <= 4 * e.error["psnr"] + 1e-9 for e in sampled.axes)


def test_an_interaction_of_three_strong_players_is_shared_exactly_under_sampling():
    slopes = np.linspace(0.001, 0.01, 10)
    value = {c: 21.0 * (c & 7 == 7) + sum(slopes[p] for p in range(10) if c >> p & 1) for c in range(1024)}
    for seed in range(5):
        orders = shapley.sample_orders(10, 6, seed)
        strong = shapley.strongest_players([value], orders)
        shares, _ = shapley.shapley_values(value, 10, strong, orders)
        assert shares == pytest.approx(slopes + 7 * (np.arange(10) < 3))


@pytest.mark.parametrize(
    ("first", "last"),
    [("inria-2024", "splatfacto"), ("lichtfeld", "multinerf"), ("instant-ngp", "standard|downscale=2|split=train")],
)
def test_the_ends_are_what_eval_gives(scene, first, last):
    audit = splatscore.audit(*scene, from_=first, to=last)
    for metric in "psnr", "ssim":
        assert audit.from_.mean[metric] == pytest.approx(mean(scene, first, metric), abs=1e-7)
        assert audit.to.mean[metric] == pytest.approx(mean(scene, last, metric), abs=1e-7)
        assert sum(effect.share[metric] for effect in audit.axes) == pytest.approx(audit.gap[metric], abs=1e-12)


def test_axes_that_cannot_apply_are_named():
    truth = textured(0)
    audit = splatscore.audit(noisy(truth, 0), truth, from_="splat-rs", to="inria-2023")
    reasons = {each.axis: each.reason for each in audit.not_applicable}
    assert reasons["truth_background"] == "the ground truth has no alpha"
    assert reasons["footprint"] == "splatscore does not render the views"
    assert [effect.axis for effect in audit.axes if effect.share["ssim"]] == ["ssim_border"]


def test_an_axis_that_is_irrelevant_only_in_the_first_view_still_gets_its_share():
    truths = [textured(0), textured(1, channels=4)]
    audit = splatscore.audit(
        [noisy(truth[..., :3], 0) for truth in truths], truths, from_=START, to="standard|background=black"
    )
    assert "truth_background" in audit.axes[0].axes
    assert audit.axes[0].share["psnr"] == pytest.approx(audit.gap["psnr"]) != 0


def test_a_claimed_gap_is_split(cli, scene):
    answer = cli("audit", *scene, "--from", "splat-rs", "--to", "brush", "--claimed", "24.88", "37.40", "--json").json
    assert answer["claimed"]["explained"] == answer["to"]["mean"]["psnr"] - answer["from"]["mean"]["psnr"]
    assert answer["claimed"]["explained"] + answer["claimed"]["remaining"] == pytest.approx(12.52)
    assert "split" in [each["axis"] for each in answer["not_applicable"]]


def test_a_painted_background_is_blamed_on_training(scene):
    splats = random_splats()
    splats.scales[0], splats.opacities[0] = 50, 0.9
    assert "background-mismatch" in codes(splatscore.audit(splats, scene[1], from_="standard", to="brush"))
    assert "background-mismatch" not in codes(splatscore.audit(*scene, from_="standard", to="brush"))


@pytest.mark.slow
def test_match_finds_a_changed_preset_and_everything_listed_fits(scene):
    hidden = "2dgs|background=white|aggregation=pooled"
    target = f"{mean(scene, hidden):.3f}"
    found = splatscore.audit(*scene, match=f"psnr={target}")
    assert found.tolerances == {"psnr": 0.0005}
    assert hidden in [match.protocol for match in found.matches]
    for match in found.matches[:: len(found.matches) // 5 + 1]:
        assert mean(scene, match.protocol) == pytest.approx(float(target), abs=0.0005)


@pytest.mark.slow
def test_match_says_when_nothing_fits(cli, scene):
    outcome = cli("audit", *scene, "--match", "psnr=77.7", "--match", "ssim=0.5", "--changes", "1")
    assert outcome.status == 0 and "None of" in outcome.out and "--changes 2" in outcome.out
    near = splatscore.audit(*scene, match=f"psnr={mean(scene, 'inria-log') + 0.004:.4f}", changes=0)
    assert (near.matches, near.nearest[0].protocol) == ([], "inria-log")
    assert near.nearest[0].mean["psnr"] == pytest.approx(mean(scene, "inria-log"))
    other_ssim = splatscore.audit(*scene, match={"psnr": f"{mean(scene, 'inria-log'):.3f}", "ssim": "0.123"}, changes=0)
    assert other_ssim.nearest[0].protocol == "inria-log"
    assert other_ssim.next_step.startswith("PSNR fits, but SSIM does not.")
    with pytest.raises(InputError, match="METRIC=VALUE"):
        splatscore.audit(*scene, match="psnr=high")


def test_cross_evaluation_flags_a_flipped_ranking(cli, scene, tmp_path):
    splats = random_splats()
    backed = replace(splats, scales=splats.scales.copy(), opacities=splats.opacities.copy(), sh=splats.sh.copy())
    backed.scales[0], backed.opacities[0], backed.sh[0] = 50, 0.5, 0
    write_inria_ply(tmp_path / "foggy.ply", backed)
    answer = cli("audit", scene[0], tmp_path / "foggy.ply", scene[1], "--across", "brush,splat-rs", "--json").json
    assert answer["scores"]["model.ply"]["brush"]["mean"]["psnr"] == pytest.approx(mean(scene, "brush"))
    flip = answer["flips"][0]
    assert (flip["first"], flip["first_wins_under"], flip["second_wins_under"]) == (
        "model.ply",
        ["brush"],
        ["splat-rs"],
    )


@pytest.mark.slow
def test_lego_puts_the_gap_on_the_background(data):
    lego = data / "checkpoints/lego-gsplat"
    audit = splatscore.audit(lego / "lego.ply", lego, from_="splat-rs", to="brush", metrics="psnr")
    assert (audit.from_.mean["psnr"], audit.to.mean["psnr"]) == pytest.approx((1.54, 27.51), abs=0.01)
    assert audit.axes[0].axis == "truth_background"
    assert audit.axes[0].share["psnr"] > 0.99 * audit.gap["psnr"]
    found = splatscore.audit(lego / "lego.ply", lego, match="psnr=27.64", changes=0)
    assert [match.protocol for match in found.matches] == ["inria-log"]


@pytest.mark.slow
def test_both_backgrounds_are_one_line_on_lego(cli, data):
    lego = data / "checkpoints/lego-gsplat"
    out = cli("audit", lego / "lego.ply", lego, "--from", "standard", "--to", "inria-2023", "--metrics", "psnr").out
    assert "Background white → black: +0.604 dB" in out
    assert "truth_background" not in out


@pytest.mark.slow
def test_a_match_on_lego_leads_with_the_black_background(data):
    lego = data / "checkpoints/lego-gsplat"
    found = splatscore.audit(lego / "lego.ply", lego, match="psnr=27.51")
    assert found.shared == {"background": "black"}
    assert str(found).startswith("lego.ply scores PSNR 27.51 with a black background.")
    assert {"inria-2023", "brush", "standard|background=black", "gsplat|truth_alpha=float"} <= {
        match.protocol for match in found.matches
    }


@pytest.mark.parametrize(
    ("end", "name", "axes"),
    [
        ("background=black", "background", {"truth_background", "render_background"}),
        ("render_background=black|truth_alpha=drop", "background", {"render_background", "truth_alpha"}),
        ("antialiasing=on|compensation=plain", "antialiasing", {"antialiasing", "compensation"}),
        ("mask=binary|ssim_mask=eroded", "mask", {"mask", "ssim_mask"}),
    ],
)
def test_axes_that_only_make_sense_together_are_one_change(scene, end, name, axes):
    audit = splatscore.audit(*scene, from_=START, to=f"{START}|{end}")
    (effect,) = audit.axes
    assert (effect.axis, {*effect.axes}) == (name, axes)
    expected = mean(scene, f"{START}|{end}") - mean(scene, START)
    assert (effect.share["psnr"], effect.alone["psnr"]) == pytest.approx((expected, expected))


@pytest.mark.slow
def test_every_preset_scores_in_an_audit_as_it_does_in_eval(scene):
    metrics, expected = "psnr,ssim,ssim_sk,dssim_ssim", {}
    for name in PRESETS:
        with contextlib.suppress(InputError):
            expected[name] = splatscore.evaluate(*scene, protocol=name, metrics=metrics, no_diagnosis=True).mean
    assert {"fsgs", "monogs", "nerfw", "gsplat"} <= expected.keys()
    (row,) = splatscore.audit(*scene, across=list(expected), metrics=metrics).scores.values()
    for name, side in row.items():
        assert side.mean == pytest.approx({metric: expected[name][metric] for metric in side.mean}, abs=1e-6), name
    for name in "fsgs", "monogs", "nerfw":
        assert "unexplained-gap" not in codes(splatscore.audit(*scene, to=name)), name


@pytest.mark.slow
@pytest.mark.parametrize("metric", ["psnr", "ssim"])
def test_screening_drops_no_protocol_that_fits(tmp_path, metric):
    """Every candidate is scored on every view here, and each of a few is then searched for by its score."""
    model = write_blender_scene(tmp_path, test_views=9)
    splats = splatscore.read_splats(model)
    worse = replace(splats, means=splats.means + np.float32(0.02), opacities=0.9 * splats.opacities)
    subject = sides.Subject(worse, tmp_path, {})
    presets = [each for each in open_presets(subject, [metric], None)[0] if each.scene.preset.name in SEARCHED]
    listed = [each for rare in (False, True) for each in vary_presets(subject, presets, [metric], 2, rare=rare)]
    exact = score_or_explain(presets[0].scene, [each.protocol for each in listed], [metric])
    means = {each: scores.mean[metric] for each, scores in zip(listed, exact, strict=True)}
    tolerances = [1e-4, 5e-3, 5e-2] * 4 if metric == "psnr" else [1e-4, 5e-4] * 2
    for hidden, tolerance in zip(random.Random(0).sample(listed, len(tolerances)), tolerances, strict=True):
        found = _Search({metric: (means[hidden], tolerance)}, None).extend(listed)
        fitting = [each for each in listed if abs(means[each] - means[hidden]) <= tolerance]
        assert {*found} == {*_needed(fitting, fitting)}, hidden.changes


@pytest.mark.parametrize("options", [{"to": "brush"}, {"match": "psnr=30", "changes": 0}, {"across": "2dgs,brush"}])
def test_every_audit_is_saved_as_a_table_and_never_over_an_input(scene, tmp_path, options):
    splatscore.audit(*scene, output=tmp_path / "audit.csv", **options)
    headings, *rows = csv.reader((tmp_path / "audit.csv").read_text().splitlines())
    assert rows and all(len(row) == len(headings) for row in rows)
    with pytest.raises(InputError):
        splatscore.audit(*scene, output=scene[1] / "transforms_test.json", **options)


def test_a_model_is_read_once_however_many_protocols_are_tried(scene, monkeypatch):
    reads = []
    monkeypatch.setattr(sides, "read_splats", lambda path: reads.append(path) or splatscore.read_splats(path))
    splatscore.audit(*scene, match="psnr=30", changes=0)
    splatscore.audit(*scene, across="standard,brush,gsplat")
    assert reads == [scene[0]] * 2


def test_axes_that_move_nothing_share_one_line(scene, cli):
    out = cli("audit", *scene, "--from", START, "--to", f"{END}|psnr_at_zero=100|ssim_clamp=on").out
    assert "the last digit shown: psnr_at_zero, ssim_clamp." in out
    assert (out.count("psnr_at_zero"), out.count("→")) == (2, len(CHANGES) + 1)


@pytest.mark.slow
def test_flags_are_never_overruled(scene):
    with pytest.raises(InputError, match="no val views"):
        splatscore.audit(*scene, to="brush", split="val")
    on_white = f"psnr={mean(scene, 'standard', background='white'):.4f}"
    assert splatscore.audit(*scene, match=on_white, changes=1).matches
    assert not splatscore.audit(*scene, match=on_white, changes=1, background="black").matches


def test_a_colour_does_not_divide_the_protocols(scene):
    slate = "standard|background=0.1,0.2,0.3"
    assert splatscore.audit(*scene, across=f"{slate},2dgs, brush,brush").protocols == [slate, "2dgs", "brush"]


def test_a_learned_exposure_acts_on_each_protocols_own_background(capture, tmp_path):
    run = write_inria_run(tmp_path, capture, train_test_exp=True)
    (run / "exposure.json").write_text(json.dumps(dict.fromkeys(capture.cameras, (0.7 * np.eye(3, 4)).tolist())))
    on_white = "standard|render_background=white"
    assert splatscore.audit(run, to=on_white).to.mean["psnr"] == pytest.approx(mean([run], on_white))


@pytest.mark.parametrize("in_memory", [False, True])
def test_numbered_renders_are_paired_as_in_eval_under_each_order(capture, tmp_path, in_memory):
    renders = {f"{index:05d}": capture.render(name) for index, name in enumerate(capture.held_out)}
    given = renders if in_memory else write_folder(tmp_path, renders), capture.path
    expected = mean(given, "lichtfeld")
    audit = splatscore.audit(*given, to="lichtfeld")
    assert audit.to.mean["psnr"] == pytest.approx(expected)
    assert audit.from_.mean["psnr"] == pytest.approx(mean(given, "standard"))
    assert "unexplained-gap" not in codes(audit)
    (row,) = splatscore.audit(*given, across="standard,lichtfeld").scores.values()
    assert row["lichtfeld"].mean["psnr"] == pytest.approx(expected)


def test_a_runs_dataset_serves_both_protocols_if_one_cannot_use_its_saved_truth(scene, tmp_path):
    write_cfg_args(tmp_path, scene[1], white_background=True)
    files = splatscore.render(*scene, output=tmp_path / "rendered", background="white").files
    renders = {f"{index:05d}": read_image(file) for index, file in enumerate(files)}
    write_folder(tmp_path / "test/ours_30000/renders", renders)
    write_folder(tmp_path / "test/ours_30000/gt", {name: noisy(render, 0) for name, render in renders.items()})
    audit = splatscore.audit(tmp_path, to="standard|truth_background=black|psnr_at_zero=100")
    shares = {effect.axis: effect.share["psnr"] for effect in audit.axes}
    assert shares == pytest.approx({"truth_background": audit.gap["psnr"], "psnr_at_zero": 0})
    assert audit.from_.mean["psnr"] == pytest.approx(mean([tmp_path, scene[1]], "standard"))


def test_a_model_as_the_truth_is_rendered_under_each_protocol(scene):
    splats = random_splats()
    given, options = (replace(splats, opacities=0.9 * splats.opacities), splats), {"cameras": scene[1]}
    changes = {"dilation": "1", "render_background": "black"}
    end = f"{START}|dilation=1|render_background=black"
    start, expected = mean(given, START, **options), mean(given, end, **options)
    audit = splatscore.audit(*given, from_=START, to=end, **options)
    assert audit.to.mean["psnr"] == pytest.approx(expected)
    assert {effect.axis: start + effect.alone["psnr"] for effect in audit.axes} == pytest.approx(
        {axis: mean(given, START, set={axis: value}, **options) for axis, value in changes.items()}
    )
    (row,) = splatscore.audit(*given, across=[START, end], **options).scores.values()
    assert row[end].mean["psnr"] == pytest.approx(expected)
    with pytest.raises(InputError, match="model as the ground truth"):
        splatscore.audit(*given, match="psnr=30")


@pytest.mark.slow
def test_a_match_on_two_backgrounds_names_both(scene):
    target = mean(scene, "standard|truth_background=white|render_background=black")
    found = splatscore.audit(*scene, match=f"psnr={target:.3f}", changes=1).matches
    assert "standard" in {match.preset for match in found}
    for match in found:
        assert mean(scene, match.protocol) == pytest.approx(match.mean["psnr"])


@pytest.mark.slow
def test_a_downscaled_match_reads_the_folder_that_its_preset_reads(tmp_path):
    capture = write_capture(tmp_path / "capture")
    write_folder(capture.path / "images_2", {name[:-4]: capture.photo(name)[::2, ::2] for name in capture.cameras})
    given, hidden = (capture.splats, capture.path), "gsplat-1.4|downscale=2"
    found = splatscore.audit(*given, match=f"psnr={mean(given, hidden):.3f}", changes=1).matches
    assert hidden in [match.protocol for match in found]


def test_a_resize_in_floats_counts_for_truth_without_alpha(capture):
    given, start = (capture.splats, capture.path), "multinerf|downscale=2|alpha_order=before-resize"
    audit = splatscore.audit(*given, from_=start, to="multinerf|downscale=2")
    assert audit.gap["psnr"] == pytest.approx(mean(given, "multinerf|downscale=2") - mean(given, start))
    assert [effect.axis for effect in audit.axes] == ["alpha_order"]


def test_gsplats_cameras_follow_the_factor_and_not_only_the_size(tmp_path):
    given = write_blender_scene(tmp_path, test_views=2, width=65, height=49), tmp_path
    protocols = ["gsplat|size_cap=32|antialiasing=off", "gsplat|downscale=2|antialiasing=off"]
    (row,) = splatscore.audit(*given, across=protocols).scores.values()
    assert [side.mean["psnr"] for side in row.values()] == pytest.approx([mean(given, name) for name in protocols])


def test_a_match_gives_the_named_weights_to_vgg_alone(monkeypatch):
    asked, network = set(), SimpleNamespace(distance_maps=lambda truth, renders, form: [np.ones((len(renders), 1, 1))])
    monkeypatch.setattr(Operations, "lpips_network", lambda _, net, file: asked.add((net, file)) or network)
    splatscore.audit(noisy(textured(0), 0), textured(0), match="lpips=0.1", changes=0, weights="vgg.pth", device="cpu")
    assert asked == {("vgg", "vgg.pth"), ("alex", None)}


def test_protocols_that_find_the_model_in_different_frames_keep_their_own(capture, tmp_path, monkeypatch):
    def open_in_another_frame(prediction, truth, protocol, *rest, **options):
        frame = {"transform": "none"} if protocol == lost else {}
        return open_scene(prediction, truth, protocol, *rest, **options | frame)

    run, lost, open_scene = write_gsplat_run(tmp_path, capture), "standard|quantiser=floor", sides.open_scene
    monkeypatch.setattr(sides, "open_scene", open_in_another_frame)
    audit = splatscore.audit(run, from_=lost, to="standard")
    assert audit.from_.mean["psnr"] == pytest.approx(mean([run], lost, transform="none"))
    assert audit.to.mean["psnr"] == pytest.approx(mean([run], "standard"))
    assert "unexplained-gap" in codes(audit)
    assert "unexplained-gap" not in codes(splatscore.audit(run, to="brush"))


@pytest.mark.slow
def test_presets_that_keep_lens_distortion_borrow_another_rule_for_a_model(data):
    given = [data / "trainer-runs/gsplat-can" / name for name in ("run", "dataset")]
    found = splatscore.audit(*given, match=f"psnr={mean(given, 'gsplat', use='checkpoint'):.3f}", changes=1)
    assert "gsplat" in [match.protocol for match in found.matches]
    assert [finding.message.partition(" ")[0] for finding in found.findings] == ["3dgrut"]
    gap = splatscore.audit(*given, from_="gsplat", to="2dgs", metrics="psnr")
    assert "undistort" in [each.axis for each in gap.not_applicable]


@pytest.mark.slow
def test_a_match_decodes_each_image_once_and_seldom_repeats_a_render(scene, monkeypatch):
    def counted_render(model, view, camera, protocol, **options):
        if view.split == "test":
            renders.append((view.name, camera.width, *(getattr(protocol, axis) for axis in axes_of("rasteriser"))))
        return render(model, view, camera, protocol, **options)

    target, renders, decoded = f"psnr={mean(scene, 'inria-2023'):.2f}", [], []
    render, decode = SplatModel.frame, images.decode
    monkeypatch.setattr(SplatModel, "frame", counted_render)
    monkeypatch.setattr(images, "decode", lambda data, path: decoded.append(path) or decode(data, path))
    found = splatscore.audit(*scene, match=target).matches
    assert len(decoded) == len(set(decoded)) >= 6
    assert len(renders) < 1.5 * len(set(renders))
    assert "standard|truth_background=black|render_background=black" not in [match.protocol for match in found]
