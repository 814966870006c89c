"""Scores that others' tools wrote, in folders and tables as people keep them."""

import json

import numpy as np
import pytest
import scipy.stats

from splatscore import ablate, compare, pareto
from tests.support.results import codes, result_of

GAINS = {"bicycle": 0.2, "garden": 0.3, "room": 0.7}


def write_run(folder, psnr, dataset=None, step=30000):
    folder.mkdir(parents=True)
    scores = {f"{view:05d}.png": psnr + view / 10 for view in range(4)}
    (folder / "per_view.json").write_text(json.dumps({f"ours_{step}": {"PSNR": scores}}))
    if dataset:
        (folder / "cfg_args").write_text(f"Namespace(eval=True, sh_degree=3, source_path='{dataset}')")
    return folder


def compare_layout(root, pattern, seeds, dataset=""):
    for method, gained in ("base", 0), ("ours", 1):
        for number, (scene, gain) in enumerate(GAINS.items()):
            for seed in seeds:
                names = {"method": method, "scene": scene, "number": number, "seed": seed}
                write_run(root / pattern.format(**names), 25 + number + gained * gain, dataset.format(**names))
    sides = (root / pattern.format(method=method, scene="*", number="*", seed="*") for method in ("base", "ours"))
    return compare(*map(str, sides))


@pytest.mark.parametrize(
    ("pattern", "seeds", "dataset"),
    [
        ("{method}/{scene}/{seed}", [42, 123], ""),
        ("{method}/{scene}_{seed}", [0, 1], "/data/{scene}"),
        ("{method}/{scene}/{seed}", ["2024-05-01_1200", "2024-05-02_0930"], "/{method}/{scene}"),
        ("{method}/s{number}", [0], "/data/{scene}"),
        ("{method}/office_{number}", [0], "/data/office_{number}/colmap"),
        ("{scene}_{method}", [0], ""),
        ("{method}-{scene}-seed{seed}", [0, 1], ""),
    ],
)
def test_every_layout_gives_the_t_test_over_its_three_scenes(tmp_path, pattern, seeds, dataset):
    answer = compare_layout(tmp_path, pattern, seeds, dataset)
    (found,) = answer.comparisons
    assert (answer.baseline, found.candidate, found.unit, found.count) == ("base", "ours", "scene", 3)
    assert found.p_value == pytest.approx(scipy.stats.ttest_1samp(list(GAINS.values()), 0).pvalue)
    assert not [finding for finding in answer.findings if finding.severity == "warning"]


def test_numbers_that_could_be_seeds_or_scenes_are_named(tmp_path):
    assert "seeds-or-scenes" in codes(compare_layout(tmp_path, "{method}/{scene}_{seed}", [0, 1]))


def test_other_iterations_and_datasets_are_named(tmp_path):
    base = write_run(tmp_path / "a", 25, "/data/garden")
    assert "unequal-iterations" in codes(compare(base, write_run(tmp_path / "b", 23, "/mnt/garden", step=7000)))
    alike = compare(base, write_run(tmp_path / "d", 26, "/mnt/garden", step=29999))
    assert not codes(alike) & {"unequal-iterations", "unlike-datasets"}
    assert "unlike-datasets" in codes(compare(base, write_run(tmp_path / "c", 30, "/data/room")))


def test_the_means_of_gsplat_and_nerfstudio(data):
    files = [data / "runs/book-gsplat/stats/val_step6999.json", data / "metrics/poster-ns-eval/output.json"]
    gsplat, nerfstudio = (json.loads(file.read_text()) for file in files)
    answer = compare(*files, metrics="psnr")
    assert answer.comparisons[0].mean == pytest.approx(nerfstudio["results"]["psnr"] - gsplat["psnr"])


@pytest.mark.parametrize("label", ["all", "All scenes", "Avg. (all)", "Mean (3 scenes)", "indoor average"])
def test_a_row_of_means_is_no_scene(label):
    gains = {**GAINS, label: 0.4}
    rows = [{"method": m, "scene": s, "psnr": 25 + k * gain} for k, m in enumerate("ab") for s, gain in gains.items()]
    assert compare(rows).methods[0].scenes == list(GAINS)
    assert compare(rows, where={"scene": label}).comparisons[0].mean == pytest.approx(0.4)


@pytest.mark.parametrize(
    ("on", "off"),
    [("Enabled", "Disabled"), ("w/ depth", "w/o depth"), ("depth", "no_depth"), ("ours", "baseline"), ("✅", "❌")],
)
def test_a_factors_sign_does_not_depend_on_the_order_of_rows(on, off):
    rows = [{"f": on, "psnr": 26}, {"f": off, "psnr": 25}]
    for answer in ablate(rows, factors="f"), ablate(rows[::-1], factors="f"):
        assert answer.effects[0].value == 1 and "level-order" not in codes(answer)


def test_levels_that_only_their_order_tells_apart_are_named():
    assert "level-order" in codes(ablate([{"f": "large", "psnr": 26}, {"f": "small", "psnr": 25}], factors="f"))


def test_many_scores_stand_in_rows(tmp_path):
    a, b = (
        result_of(name, **{f"part{k}/psnr": [k + gain] * 3 for k in range(9)}) for name, gain in (("a", 0), ("b", 1))
    )
    compare(a, b, output=tmp_path / "table.md")
    assert "| PSNR (part8) ↑ | 8.000 | **9.000** |" in (tmp_path / "table.md").read_text()


def test_only_the_main_scores_are_judged_unless_others_are_named():
    names = ["psnr", "ssim", "depth_rmse", "depth_coverage", "depth_delta3", "normal_rmse", "normal_mean"]
    scores = {region + name: np.arange(1.0, 6) for region in ("", "glass/") for name in names}
    sides = result_of("a", **scores), result_of("b", **scores)
    whole = ["psnr", "ssim", "depth_rmse", "depth_coverage", "normal_rmse"]
    assert list(compare(*sides).directions) == [*whole, "glass/psnr"]
    assert list(pareto(*sides).directions) == whole
    assert list(compare(*sides, metrics="glass/normal_mean").directions) == ["glass/normal_mean"]
