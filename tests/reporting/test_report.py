import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

from splatscore import InputError, Metric, compare, evaluate, report
from splatscore.formats.images import read_image, write_png
from splatscore.metrics.operations import Operations
from splatscore.metrics.registry import learn_metrics
from splatscore.model.decision import Decision
from splatscore.model.errors import UnavailableError
from splatscore.model.metric import MetricDescription
from splatscore.reporting.answers.result_chapter import results_chapter
from splatscore.scene.opening import open_scene
from tests.support.chunks import write_benchmark
from tests.support.reports import layer_of, many_scenes, page_text, pixels, scored_methods, viewed
from tests.support.results import result_of
from tests.support.scenes import noisy, textured, write_blender_scene, write_folder


@pytest.fixture
def page(tmp_path):
    return tmp_path / "page.html"


def labels(layer):
    return [panel["label"] for panel in layer["panels"]]


def test_one_result_shows_its_worst_median_and_best_views_exactly(tmp_path, page):
    (result,) = scored_methods(tmp_path, {"ours": 3}, views=9)
    made = report(tmp_path / "0.json", output=page)
    assert made.headline.startswith(f"ours scores {result.mean['psnr']:.3f} dB PSNR")
    assert made.bytes == page.stat().st_size
    views = viewed(page)
    assert [(view["name"], view["reason"]) for view in views[:3]] == [
        ("v8", "Worst PSNR"),
        ("v0", "Best"),
        ("v4", "Median"),
    ]
    for panel, folder in zip(layer_of(views[0], "Render")["panels"], ["truth", "renders0"], strict=True):
        assert np.array_equal(pixels(panel), read_image(tmp_path / folder / "v8.png"))


@pytest.mark.parametrize("count", [1, 2, 3])
def test_few_views_are_each_shown_once(tmp_path, page, count):
    made = report(*scored_methods(tmp_path, {"ours": 3}, views=count), output=page)
    assert sorted(made.pictured) == [f"v{k}" for k in range(count)]
    assert [view["reason"] for view in viewed(page)] == ["Worst PSNR", "Best", "Median"][:count]


def test_comparable_results_show_the_views_that_compare_names(tmp_path, page):
    results = scored_methods(tmp_path, {"A": 12, "B": 4}, views=11)
    fixed = compare(*results).comparisons[0]
    made = report(results, output=page)
    assert made.headline.startswith(f"B is better than A by {fixed.mean:.3f} dB PSNR over 11 views")
    reasons = {view["name"]: view["reason"] for view in viewed(page)}
    assert "Typical gain for B" in reasons[fixed.typical.name]
    assert "Gain for B" in reasons[fixed.gain.name]
    assert "loss" not in str(reasons), "B wins on every view"


@pytest.mark.slow
def test_a_saved_comparison_finds_its_results_and_keeps_its_baseline(tmp_path, page):
    results = scored_methods(tmp_path, {"A": 12, "B": 4})
    comparison = compare(tmp_path / "1.json", tmp_path / "0.json", names=["new", "old"], confidence=0.9)
    for items in [comparison], [*results, comparison]:
        assert report(*items, output=page).headline.startswith("old is worse than new")
        assert labels(layer_of(viewed(page)[0], "Render")) == ["Ground truth", "new", "old"]
        assert page.read_text(encoding="utf-8").count("<article") == 1
        assert "90% interval" in page.read_text(encoding="utf-8")
    (tmp_path / "0.json").unlink()
    assert report(comparison, output=page).headline.startswith("old is worse than new")
    assert "The named views have no images" in page.read_text(encoding="utf-8")


def test_results_of_different_protocols_are_never_set_side_by_side(tmp_path, page):
    (first,) = scored_methods(tmp_path, {"A": 4})
    other = evaluate(tmp_path / "renders0", tmp_path / "truth", metrics="psnr,ssim", set={"ssim_border": "zero"})
    (finding,) = report(first, other, output=page).findings
    assert (finding.code, finding.severity) == ("not-comparable", "warning")
    assert "ssim_border" in finding.message
    assert {len(layer_of(view, "Render")["panels"]) for view in viewed(page)} == {2}


def test_results_of_one_name_are_told_apart(tmp_path, page):
    first, second = scored_methods(tmp_path, {"A": 12, "B": 4})
    twin = evaluate(tmp_path / "renders1", tmp_path / "truth", metrics="psnr,ssim", name="A")
    report(first, twin, second, output=page)
    assert labels(layer_of(viewed(page)[0], "Render")) == ["Ground truth", "renders0", "renders1", "B"]


@pytest.mark.slow
def test_moved_renders_leave_the_numbers_and_no_paths(tmp_path, page):
    results = scored_methods(tmp_path, {"A": 12, "B": 4})
    before = report(*results, output=page)
    shutil.move(tmp_path / "renders0", tmp_path / "elsewhere")
    after = report(*results, output=page)
    text = page.read_text(encoding="utf-8")
    assert after.headline == before.headline
    assert f"{results[0].views[0].scores['psnr']:.3f}" in text
    assert [(absent.result, absent.view) for absent in after.missing] == [("A", name) for name in before.pictured]
    assert "The images of A are missing" in text
    assert tmp_path.name in after.findings[0].message
    assert tmp_path.name not in text
    assert [layer["label"] for layer in viewed(page)[0]["layers"]] == ["Render", "Error", "SSIM"]


@pytest.mark.parametrize("damage", ["changed", "deleted", "truncated", "resized"])
@pytest.mark.parametrize("folder", ["renders0", "truth"])
def test_an_image_that_is_not_the_one_scored_is_left_out(tmp_path, page, folder, damage):
    results = scored_methods(tmp_path, {"A": 3}, views=4)
    file = tmp_path / folder / "v3.png"
    if damage in {"changed", "resized"}:
        write_png(file, noisy(read_image(file), 0, 1)[: 40 if damage == "resized" else None])
    elif damage == "truncated":
        file.write_bytes(file.read_bytes()[:99])
    else:
        file.unlink()
    made = report(*results, output=page)
    assert [absent.view for absent in made.missing] == ["v3"]
    assert sorted(made.pictured) == ["v0", "v1", "v2"]


def test_arrays_in_memory_are_shown_from_their_open_scene(page):
    truth = [textured(seed) for seed in range(3)]
    renders = [noisy(image, 0) for image in truth]
    result = evaluate(renders, truth, metrics="psnr")
    assert "in memory" in report(result, output=page).missing[0].reason
    assert len(report(result, output=page, scenes=[open_scene(renders, truth)]).pictured) == 3
    assert not report(result, output=page, scenes=[open_scene([noisy(each, 1) for each in renders], truth)]).pictured


@pytest.mark.parametrize(
    "options",
    [
        {"protocol": "inria-2023", "split": "train"},
        {"protocol": "brush", "resolution": 2},
        {"background": "#336699", "set": {"crop_border": 3, "colour_correction": "affine", "colour_space": "linear"}},
        {"set": {"alpha_channel": True, "mask": "weighted"}, "regions": "edges"},
        {"transform": np.diag([1.1, 1.1, 1.1, 1.0])},
    ],
    ids=["train", "resized", "cropped", "masked", "moved"],
)
@pytest.mark.slow
def test_a_checkpoint_is_rendered_again_as_it_was_scored(tmp_path, page, options):
    model = write_blender_scene(tmp_path / "scene")
    evaluate(model, model.parent, metrics="psnr,ssim", output=tmp_path / "result.json", **options)
    made = report(tmp_path / "result.json", output=page)
    assert made.pictured
    assert not made.findings


@pytest.mark.slow
def test_one_model_against_another_is_shown(tmp_path, page):
    model = write_blender_scene(tmp_path / "scene")
    made = report(evaluate(model, model, cameras=model.parent, metrics="psnr"), output=page)
    assert len(made.pictured) == 4
    assert "∞ dB" in made.headline


@pytest.mark.slow
def test_masks_and_depth_errors_are_shown_only_while_they_match_the_scores(tmp_path, page):
    model = write_blender_scene(tmp_path / "scene", test_views=1)
    mask = np.zeros((48, 64), np.uint8)
    mask[:, :16] = 255
    write_folder(tmp_path / "left", {"r_0": mask})
    (tmp_path / "depth").mkdir()
    np.save(tmp_path / "depth/r_0.npy", np.full((48, 64), 4, np.float32))
    result = evaluate(model, model.parent, metrics="psnr", masks=tmp_path / "left", truth_depth=tmp_path / "depth")
    assert not report(result, output=page).findings
    (view,) = viewed(page)
    assert [layer["label"] for layer in view["layers"]] == ["Render", "Error", "Depth", "Normals", "Regions"]
    shown = pixels(layer_of(view, "Regions")["panels"][0]).mean(axis=2)
    assert shown[:, :12].min() > 200 > 30 > shown[:, 20:].max()

    write_folder(tmp_path / "left", {"r_0": 255 - mask})
    np.save(tmp_path / "depth/r_0.npy", np.full((48, 64), 5, np.float32))
    assert [finding.code for finding in report(result, output=page).findings] == ["maps-missing"]
    assert not {"Depth", "Regions"} & {layer["label"] for layer in viewed(page)[0]["layers"]}


@pytest.mark.slow
def test_lpips_maps_need_only_the_weights(tmp_path, page, vgg_file, monkeypatch):
    scored_methods(tmp_path, {"A": 9}, views=1)
    result = evaluate(tmp_path / "renders0", tmp_path / "truth")
    report(result, output=page)
    assert pixels(layer_of(viewed(page)[0], "LPIPS")["panels"][0]).shape == (48, 64, 3)

    def offline(*_):
        raise UnavailableError("No weights.")

    monkeypatch.setattr(Operations, "lpips_network", offline)
    made = report(result, output=page)
    assert (made.pictured, [finding.code for finding in made.findings]) == (["v0"], ["maps-missing"])


@pytest.mark.slow
def test_the_page_keeps_to_its_size_whatever_the_images(tmp_path, page, monkeypatch):
    monkeypatch.setattr("splatscore.reporting.assembly.report.PAGE_BYTES", 400_000)
    monkeypatch.setattr("splatscore.reporting.assembly.report._LEAST_IMAGE_BYTES", 0)
    results = scored_methods(tmp_path, {"A": 40, "B": 30, "C": 20}, views=4, size=(160, 200))
    made = report(*results, output=page)
    assert 200_000 < made.bytes <= 400_000
    assert "WebP quality" in layer_of(viewed(page)[0], "Render")["caption"]


@pytest.mark.slow
def test_the_command_writes_named_views_and_their_figures(tmp_path, page, cli):
    scored_methods(tmp_path, {"A": 12, "B": 4})
    saved = [tmp_path / "0.json", tmp_path / "1.json"]
    made = cli("report", *saved, "-o", page, "--view", "v2", "--figures", tmp_path / "f", "--zoom", "5,6,10", "--json")
    (figure,) = made.json["figures"]
    assert made.json["pictured"] == ["v2"]
    assert figure["boxes"] == [{"x": 5, "y": 6, "side": 10}]
    assert sorted(file.name for file in (tmp_path / "f").glob("figure*")) == ["figure-1-v2.pdf", "figure-1-v2.png"]
    assert "not by a rule" in page.read_text(encoding="utf-8")

    assert cli("report", *saved, "-o", page, "--no-pictures").status == 0
    assert "data:image" not in page.read_text(encoding="utf-8")


@pytest.mark.slow
def test_bad_input_is_refused_and_nothing_is_overwritten(tmp_path, page, cli):
    scored_methods(tmp_path, {"A": 3}, views=2)
    saved = tmp_path / "0.json"
    stored = json.loads(original := saved.read_text())
    faults = {
        "Upgrade": stored | {"format": "splatscore-result/9"},
        "cannot show": [1],
        "it names no format": {"ours_30000": {"PSNR": 27.0}},
        "no scores": stored | {"views": []},
        "cannot be read as a saved answer": stored | {"inputs": {"prediction": 3}},
        "$.mean": stored | {"mean": 3},
    }
    for words, content in faults.items():
        (tmp_path / "bad.json").write_text(json.dumps(content))
        outcome = cli("report", tmp_path / "bad.json", "-o", page)
        assert (outcome.status, words in outcome.err) == (2, True)
    for words, arguments in {
        "End its name in .html": ["-o", saved],
        "No result has a view 'v9'": ["-o", page, "--view", "v9"],
        "--figures": ["-o", page, "--zoom", "1,2,8"],
        "is not a zoom box": ["-o", page, "--figures", tmp_path / "f", "--zoom", "1,2"],
        "leaves view": ["-o", page, "--figures", tmp_path / "f", "--zoom", "60,2,8"],
        "Run eval with -o": [tmp_path / "truth", "-o", page],
    }.items():
        outcome = cli("report", saved, *arguments)
        assert (outcome.status, words in outcome.err) == (2, True)
    with pytest.raises(InputError, match="nothing to report"):
        report(output=page)
    assert saved.read_text() == original
    assert not page.exists()


@pytest.mark.parametrize("run", ["chair-3dgs", "book-gsplat", "kitchen-corgs/kitchen_7"])
@pytest.mark.slow
def test_a_real_run_is_opened_again(data, page, run):
    result = evaluate(data / "runs" / run, metrics="psnr")
    assert report(result, output=page, views=result.views[1].name).pictured == [result.views[1].name]


def test_the_headline_names_a_region_that_the_mean_hides(tmp_path, page):
    truth = [textured(seed) for seed in range(8)]
    corner = np.zeros((48, 64), np.float32)
    corner[:6, :6] = 1
    even = [noisy(image, seed, 12) for seed, image in enumerate(truth)]
    uneven = [
        np.where(corner[..., None], noisy(image, seed, 40), noisy(image, seed, 3)) for seed, image in enumerate(truth)
    ]
    results = [
        evaluate(renders, truth, metrics="psnr", masks={"corner": [corner] * 8}, name=name)
        for name, renders in (("A", even), ("B", uneven))
    ]
    headline = report(*results, output=page).headline
    assert headline.startswith("B is better than A")
    assert headline.endswith("But B is worse on PSNR (corner).")


def test_a_users_metric_has_its_label_direction_and_map(tmp_path, page, monkeypatch):
    monkeypatch.setattr("splatscore.metrics.registry._user_metrics", {})

    def closeness(render, truth):
        return 1 - np.abs(render - truth).max(axis=2)

    metric = Metric("closeness", map=closeness, higher_is_better=True, label="Close", range=(0, 1), digits=2)
    truth = {f"v{k}": np.full((48, 64, 3), 100, np.uint8) for k in range(3)}
    renders = {name: image.copy() for name, image in truth.items()}
    for name, error in ("v0", 20), ("v1", 102), ("v2", 51):
        renders[name][:, :32] += error
    folders = write_folder(tmp_path / "ours", renders), write_folder(tmp_path / "truth", truth)
    made = report(evaluate(*folders, metrics=[metric]), output=page)
    assert made.headline.startswith("ours scores 0.89 Close")
    worst = viewed(page)[0]
    assert (worst["name"], worst["reason"]) == ("v1", "Worst Close")
    layer = layer_of(worst, "Close")
    assert layer["caption"].startswith("1 − Close")
    shown = pixels(layer["panels"][0]).mean(axis=2)
    assert shown[:, :28].min() > 200 > 30 > shown[:, 36:].max()


@pytest.mark.parametrize(
    ("held_out", "words"), [(True, "Yes, these views"), (False, "not held out of training"), (None, "Nothing shows")]
)
def test_the_page_states_the_decisions_and_what_is_known_of_held_out_views(page, held_out, words):
    decisions = {
        "split": Decision("test", "dataset", "3 test views, from the dataset's own split"),
        "background": Decision("white", "assumed", "white, assumed (on black: 27.51 dB)"),
    }
    result = replace(result_of(psnr=[20, 21, 22]), held_out=held_out, decisions=decisions)
    text = page_text(report(result, output=page, no_pictures=True).path)
    assert words in text
    assert ("Nothing shows" in text) == (held_out is None)
    assert "3 test views, from the dataset's own split" in text
    assert text.index("Background: white, assumed") < text.index("Signature")


def test_scores_of_a_dynamic_scene_are_plotted_along_time():
    times = {"r_0": 0.9, "r_1": 0.1, "r_2": 0.5, "r_3": 0.1}
    result = replace(result_of(psnr=[20, 30, 25, 32]), details={"times": times})
    (plot,) = results_chapter([result], None).charts()
    assert plot.x_label == "Time"
    assert [(point.x, point.y) for point in plot.series[0].points] == [(0.1, 31), (0.5, 25), (0.9, 20)]


def test_scores_with_fitted_cameras_stand_beside_the_raw_ones():
    result = result_of(psnr=[12, 13], ssim=[0.5, 0.6], **{"fit/psnr": [27, 28], "fit/ssim": [0.9, 0.9]})
    chapter = results_chapter([result], None)
    assert [tile.value for tile in chapter.tiles] == ["12.500", "27.500", "0.5500", "0.9000"]
    assert "scores 12.500 dB PSNR" in chapter.headline
    assert chapter.headline.endswith("With fitted cameras, its PSNR is 27.500 dB.")


@pytest.mark.slow
def test_the_page_of_a_feed_forward_benchmark_is_small_and_lists_the_worst_views(page):
    random = np.random.default_rng(0)
    results = [many_scenes(name, random.normal(mean, 3, 19_422)) for name, mean in (("A", 25), ("B", 26))]
    made = report(*results, output=page, no_pictures=True)
    assert made.bytes < 300_000
    assert "6,474 scenes" in made.headline
    for result in results:
        assert min(result.views, key=lambda view: view.scores["psnr"]).name in page_text(page)


@pytest.mark.slow
def test_a_saved_feed_forward_result_shows_its_images_and_its_own_tables(tmp_path, page):
    pytest.importorskip("torch")
    index = {"a": {"context": [0, 5], "target": [1, 5]}, "b": {"context": [0, 5], "target": [3]}}
    root = write_benchmark(tmp_path, index)
    evaluate(root / "renders", root, index=root / "index.json", metrics="psnr", output=tmp_path / "result.json")
    made = report(tmp_path / "result.json", output=page)
    assert (made.pictured[0], made.missing) == ("a/000005", [])
    assert "input frames" in page_text(page)


@pytest.mark.slow
def test_a_saved_result_with_masks_for_its_ground_truth_shows_its_images(tmp_path, page):
    scored_methods(tmp_path, {"A": 9}, views=2)
    mask = np.zeros((48, 64), np.uint8)
    mask[:, :30] = 255
    options = {"truth_mask": write_folder(tmp_path / "masks", {"v0": mask, "v1": mask}), "set": {"mask": "weighted"}}
    result = evaluate(tmp_path / "renders0", tmp_path / "truth", metrics="psnr,ssim", **options)
    assert report(result, output=page).missing == []


def test_a_users_metric_after_the_usual_three_is_on_the_first_screen_of_a_comparison(monkeypatch):
    monkeypatch.setattr("splatscore.metrics.registry._user_metrics", {})
    learn_metrics({"sharp": MetricDescription("sharp", higher_is_better=False, label="Blur", digits=1)})
    usual = {"psnr": [20, 21, 23], "ssim": [0.5, 0.6, 0.7], "lpips": [0.3, 0.2, 0.1]}
    results = [result_of("A", **usual, sharp=[1, 2, 3]), result_of("B", **usual, sharp=[3, 4.1, 4.9])]
    tile = results_chapter(results, compare(*results)).tiles[-1]
    assert (tile.label, tile.value) == ("Blur ↓ of B", "4.0")
    assert tile.note.startswith("2.0 higher than A (2.0)")


def test_results_that_share_no_metric_still_show_their_scores_and_images(tmp_path, page):
    scored_methods(tmp_path, {"A": 12, "B": 4}, views=1)
    a, b = (evaluate(tmp_path / f"renders{k}", tmp_path / "truth", metrics=m) for k, m in enumerate(["psnr", "ssim"]))
    made = report(a, b, output=page)
    assert f"renders1 {b.mean['ssim']:.4f} SSIM" in made.headline
    assert labels(layer_of(viewed(page)[0], "Render")) == ["Ground truth", "renders0", "renders1"]
