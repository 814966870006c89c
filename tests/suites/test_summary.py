"""Means, intervals, comparisons and the files that hold them."""

import csv
import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from splatscore import compare, suite
from splatscore.formats.images import read_image, write_png
from splatscore.model.benchmarks import BENCHMARKS, Benchmark, Size
from splatscore.model.suite import Method, SceneSet
from tests.support.scenes import textured, write_blender_scene
from tests.support.suites import saved, suite_of, write_captures, write_project


def table(answer, method, metric="psnr"):
    """(scenes, seeds)."""
    values = [cell.mean[metric] for cell in answer.cells if cell.method == method]
    return np.reshape(values, (len(answer.datasets[0].scenes), -1))


def codes(answer):
    return {finding.code for finding in answer.findings if finding.severity == "warning"}


def test_the_scene_is_the_unit_of_means_and_comparisons(tmp_path):
    answer = suite(suite_of(write_project(tmp_path, scenes="abcd", seeds=(0, 1)), seeds=[0, 1]))
    (dataset,) = answer.datasets
    base, better = (table(answer, method).mean(axis=1) for method in ("base", "better"))
    mean = dataset.methods[0].mean["psnr"]
    assert [row["psnr"] for row in dataset.methods[0].scenes.values()] == pytest.approx(base)
    assert (mean.mean, mean.low, mean.high) == pytest.approx(
        (base.mean(), *stats.t.interval(0.95, 3, base.mean(), stats.sem(base)))
    )
    verdicts = {(item.candidate, item.metric): item for item in dataset.comparison.comparisons}
    gain = verdicts["better", "psnr"]
    assert (gain.verdict, gain.unit, gain.count, gain.mean) == (
        "better",
        "scene",
        4,
        pytest.approx((better - base).mean()),
    )
    assert verdicts["worse", "ssim"].verdict == "worse"
    assert dataset.pareto.front == ["better"]
    again = compare(answer.files["csv"], "base", "better", metrics="psnr").comparisons[0]
    assert (again.mean, again.low) == pytest.approx((gain.mean, gain.low))


def test_factors_give_an_ablation(tmp_path):
    levels = {"none": 16, "a": 12, "b": 10, "ab": 4}
    methods = {name: saved(factors={"a": "a" in name, "b": "b" in name}) for name in levels}
    answer = suite(suite_of(write_project(tmp_path, methods=levels), methods))
    y = {name: table(answer, name).mean() for name in levels}
    effects = {(*effect.factors, effect.metric): effect.value for effect in answer.datasets[0].ablation.effects}
    assert effects["a", "b", "psnr"] == pytest.approx(y["ab"] - y["a"] - y["b"] + y["none"])
    assert "synergistic" in answer.files["latex"].read_text()
    del methods["ab"]
    assert "no-ablation" in codes(suite(suite_of(tmp_path, methods)))


def test_one_failed_seed_leaves_its_method_without_a_mean(cli, tmp_path):
    write_project(tmp_path, seeds=(0, 1))
    shutil.rmtree(tmp_path / "renders/better/s1-1")
    text = 'metrics = "psnr"\nseeds = [0, 1]\n[datasets.toy]\ntruth = "truth/{scene}"\n'
    for name, folder in ("base", "base"), ("=50% & up", "better"), ("worse", "worse"):
        text += f'[methods."{name}"]\nprediction = "renders/{folder}/{{scene}}-{{seed}}"\n'
    (tmp_path / "paper.toml").write_text(text)

    shown = cli("suite", tmp_path / "paper.toml", "-o", tmp_path / "out")
    assert shown.status == 1
    assert "=50% & up on toy/s1, seed 1 failed" in shown.err
    assert all(word in shown.out for word in ("Failed cells", "18 cells, 1 failed"))
    (dataset,) = json.loads((tmp_path / "out/suite.json").read_text())["datasets"]
    assert [(method["missing"], list(method["mean"])) for method in dataset["methods"]] == [
        ([], ["psnr"]),
        (["s1"], []),
        ([], ["psnr"]),
    ]
    assert [item["candidate"] for item in dataset["comparison"]["comparisons"]] == ["worse"]
    assert "No mean, as it lacks s1" in (tmp_path / "out/tables.md").read_text()
    assert r"=50\% \& up\textsuperscript{a} & " in (tmp_path / "out/tables.tex").read_text()
    with (tmp_path / "out/cells.csv").open() as file:
        assert [row["method"] for row in csv.DictReader(file) if row["status"] == "failed"] == ["'=50% & up"]


def test_a_method_scored_otherwise_is_not_compared(project):
    answer = suite(suite_of(project, {"base": saved(), "better": saved(set={"ssim_border": "zero"}), "worse": saved()}))
    (dataset,) = answer.datasets
    assert "not-comparable" in codes(answer)
    assert dataset.methods[1].apart == ["s0", "s1", "s2"]
    assert {item.candidate for item in dataset.comparison.comparisons} == {"worse"}
    assert dataset.pareto.front == ["base"]
    ranks = {row.method: row.rank for row in answer.table.rows}
    assert (ranks["base"], ranks["better"]) == ({"psnr": 2, "ssim": 1}, {"psnr": 1})
    assert "Not ranked: it differs from base in ssim_border" in answer.files["markdown"].read_text()


def test_a_perfect_score_has_no_interval_and_stays_strict_json(project):
    answer = suite(suite_of(project, {"base": saved(), "oracle": Method(prediction="truth/{scene}")}))
    stored = json.loads(answer.files["json"].read_text(), parse_constant=pytest.fail)
    assert stored["datasets"][0]["methods"][1]["mean"]["psnr"] == {"mean": "Infinity", "low": None, "high": None}


@pytest.fixture
def captures(tmp_path):
    return write_captures(tmp_path, ["garden", "room", "truck", "train"])


def benchmarked(folder, benchmark, **fields):
    datasets = {"mine": SceneSet(truth="data/{scene}", benchmark=benchmark, **fields)}
    return suite(suite_of(folder, {"m": Method(prediction="runs/{scene}.ply")}, datasets=datasets))


def test_a_whole_benchmark_takes_its_name(captures):
    (dataset,) = benchmarked(captures, "tanks-and-temples").datasets
    assert (dataset.benchmark, dataset.title, dataset.departures) == (
        "tanks-and-temples",
        "Tanks and Temples (2 scenes)",
        [],
    )
    assert dataset.methods[0].mean


def test_part_of_a_benchmark_never_passes_for_it(captures):
    answer = benchmarked(captures, "mipnerf360-7")
    assert (len(answer.failed), answer.datasets[0].methods[0].mean) == (5, {})
    widths = {
        cell.scene: read_image(cell.result.with_name("renders") / "08.png").shape[1]
        for cell in answer.cells
        if cell.result
    }
    assert widths == {"garden": 32, "room": 64}

    answer = benchmarked(captures, "mipnerf360-7", scenes=["garden", "room"])
    (dataset,) = answer.datasets
    assert (dataset.benchmark, dataset.title) == (None, "mine (2 scenes, not the benchmark)")
    assert "scenes are left out (bicycle, stump, counter" in answer.files["latex"].read_text()


@pytest.mark.parametrize(
    ("axes", "departure"),
    [
        ({"downscale": 2}, "downscale is 2, not 1"),
        ({"images": "images_2"}, "the image folder is images_2, not images"),
        ({"holdout": "every-4"}, "holdout is every-4, not every-8"),
        ({"split": "every-4"}, "the views are not its test views"),
        ({"split": "train"}, "the views are not its test views"),
    ],
)
def test_other_photos_or_views_are_not_the_benchmark(captures, axes, departure):
    (dataset,) = benchmarked(captures, "tanks-and-temples", set=axes).datasets
    assert (dataset.benchmark, dataset.departures) == (None, [f"{departure} (truck, train)"])


def test_blender_needs_all_its_views_on_white(tmp_path, monkeypatch):
    blender = BENCHMARKS["blender"]
    monkeypatch.setitem(BENCHMARKS, "blender", Benchmark(**{**vars(blender), "scenes": {"lego": Size()}}))
    (tmp_path / "runs").mkdir()
    write_blender_scene(tmp_path / "data/lego").rename(tmp_path / "runs/lego.ply")
    assert benchmarked(tmp_path, "blender").datasets[0].departures == ["there are 4 views, not 200 (lego)"]
    on_black = benchmarked(tmp_path, "blender", set={"background": "black"})
    assert "truth_background is black, not white (lego)" in on_black.datasets[0].departures


@pytest.mark.slow
def test_the_report_is_written_once_and_follows_the_results(project, page):
    stated = suite_of(project, {"base": saved(), "better": saved()}, name="<My> paper")
    file = suite(stated).files["report"]
    written, text = file.stat().st_mtime_ns, file.read_text()
    assert "&lt;My&gt; paper" in text
    suite(stated)
    assert file.stat().st_mtime_ns == written
    write_png(project / "renders/better/s0-0/v0.png", textured(3, 32, 40))
    suite(stated)
    assert file.read_text() != text
    assert "data:image/webp" not in text
    suite(replace(stated, pictures=True))
    assert "data:image/webp" in file.read_text()
