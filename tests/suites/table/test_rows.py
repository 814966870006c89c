"""Means, ranks, footnotes and quoted rows, and the files that hold them."""

import csv
import json
import shutil
import statistics
import subprocess
import sys

import numpy as np
import pytest

from splatscore import InputError, evaluate, geometry, load_result, report, save, suite, table
from splatscore.model.benchmarks import BENCHMARKS, PUBLISHED_IMAGES
from splatscore.model.suite import Method, SceneSet
from splatscore.reporting.exports import exported
from splatscore.suites.ranking.quoted import catalogue
from tests.support.chunks import write_benchmark
from tests.support.meshing import RADIUS, ball_cameras, write_ball_dataset, write_ball_run, write_dtu_benchmark
from tests.support.scenes import textured, write_folder
from tests.support.suites import suite_of, write_captures, write_project
from tests.support.surfaces import sphere, write_tanks_scene

NINE, SEVEN = (list(BENCHMARKS[f"mipnerf360-{count}"].scenes) for count in (9, 7))


def rows_of(scenes, method="ours", **scores):
    scores = {"psnr": 28.0, "ssim": 0.9, "lpips": 0.1, **scores}
    return [{"method": method, "scene": scene, **scores} for scene in scenes]


def row_of(answer, method, dataset=None):
    (row,) = (row for row in answer.rows if row.method == method and dataset in {None, row.dataset})
    return row


def test_means_deviations_and_ranks_of_real_scores(data):
    file = data / "metrics/five-methods-runs.csv"
    with file.open() as opened:
        runs = list(csv.DictReader(opened))
    answer = table(file)
    assert (len(answer.rows), len(answer.datasets)) == (15, 3)
    for row in answer.rows:
        own = [run for run in runs if run["method"] == row.method and run["scene"].startswith(f"{row.dataset}/")]
        by_seed = [statistics.mean(float(run["psnr"]) for run in own if run["seed"] == seed) for seed in "012"]
        assert (row.mean["psnr"], row.seed_std["psnr"]) == pytest.approx(
            (statistics.mean(by_seed), statistics.stdev(by_seed))
        )
        others = [other.mean for other in answer.rows if other.dataset == row.dataset]
        for score, sign in ("psnr", -1), ("lpips", 1), ("splats", 1):
            assert row.rank[score] == 1 + sorted(sign * mean[score] for mean in others).index(sign * row.mean[score])


def test_the_table_has_the_digits_and_marks_of_a_paper(cli, tmp_path):
    (tmp_path / "scores.csv").write_text(
        "method,scene,psnr,ssim,size_mb,train_min\n"
        + "".join(
            f"{name},{scene},{psnr},0.81234,{psnr * 10},30\n"
            for name, psnr in zip("abcd", (25.126, 27, 26, 20), strict=True)
            for scene in "xy"
        )
    )
    lines = cli("table", tmp_path / "scores.csv", "--format", "markdown").out.splitlines()
    assert "| a | *25.13* | 0.812 | 30.0 | <u>251.3</u> |" in lines
    assert "| b | **27.00** | 0.812 | 30.0 | 270.0 |" in lines
    assert not any("±" in line for line in lines)
    assert "25.13 ± 0.00" in cli("table", tmp_path / "scores.csv", "--spread", "scenes").out


def test_a_method_that_lacks_a_scene_has_no_mean_there_and_is_not_tested():
    rows = [*rows_of([*SEVEN, "truck", "train"], "base"), *rows_of([*SEVEN[1:], "truck", "train"], psnr=29)]
    answer = table(rows)
    lacking = row_of(answer, "ours", "mipnerf360")
    assert (lacking.mean, lacking.rank, lacking.missing) == ({}, {}, ["bicycle"])
    assert row_of(answer, "ours", "tanksandtemples").rank["psnr"] == 1
    assert "on 2 scenes of tanksandtemples" in answer.significance
    assert "No mean, as it lacks bicycle" in exported(answer, "markdown")


@pytest.mark.parametrize(("scenes", "psnr", "rank"), [(NINE, 27.205, 2), (SEVEN, 28.69, 1)])
def test_a_published_mean_is_over_the_same_scenes_as_ours(scenes, psnr, rank):
    quoted = row_of(table(rows_of(scenes), published="3dgs"), "3DGS")
    assert (quoted.quoted, quoted.mean["psnr"], quoted.rank["psnr"]) == (True, pytest.approx(psnr, abs=1e-3), rank)


def test_published_means_are_those_of_the_papers():
    answer = table(published="3dgs,mip-nerf-360,2dgs")
    means = {
        ("3DGS", "mipnerf360", "lpips"): 0.2143,
        ("Mip-NeRF 360", "mipnerf360", "psnr"): 27.691,
        ("3DGS", "tanksandtemples", "ssim"): 0.8405,
        ("3DGS", "deepblending", "psnr"): 29.405,
        ("3DGS", "blender", "psnr"): 33.314,
        ("2DGS (paper)", "dtu", "chamfer"): 0.7993,
        ("2DGS (code)", "dtu", "chamfer"): 0.7427,
    }
    assert {key: row_of(answer, *key[:2]).mean[key[2]] for key in means} == pytest.approx(means, abs=6e-4)


def test_every_published_score_has_its_source_and_all_its_scenes():
    for method in catalogue().values():
        for name, published in method.benchmarks.items():
            assert published.source or method.source
            lengths = {len(values) for values in published.scores.values() if isinstance(values, list)}
            assert lengths <= {len(BENCHMARKS[name].scenes)}


def test_a_mean_over_other_scenes_is_not_ranked():
    answer = table(rows_of(SEVEN, psnr=20), published="scaffold-gs")
    assert (row_of(answer, "Scaffold-GS").rank, row_of(answer, "ours").rank["psnr"]) == ({}, 1)
    assert "Not ranked: it is a mean over 9 scenes, and not over these 7" in exported(answer, "markdown")
    assert row_of(table(rows_of(NINE, psnr=20), published="scaffold-gs"), "Scaffold-GS").rank["psnr"] == 1


@pytest.mark.parametrize(
    ("columns", "cells", "ranked", "note"),
    [
        ("", "", {"psnr", "lpips"}, "not known whether this mean is over the same scenes"),
        (",scenes", ",9", set(), "a mean over 9 scenes"),
        (",num_scenes,protocol", ",7,inria-2023", {"psnr", "lpips"}, "resolution"),
        (",scenes,protocol", ",7,gsplat", {"psnr"}, "its LPIPS uses AlexNet"),
        (",scenes,lpips_net", ",7,alex", {"psnr"}, "its LPIPS uses AlexNet"),
    ],
)
def test_a_quoted_file_is_ranked_as_far_as_it_is_comparable(tmp_path, columns, cells, ranked, note):
    file = tmp_path / "papers.csv"
    file.write_text(f"method,dataset,psnr,lpips{columns}\nZip-NeRF,Mip-NeRF 360,28.54,0.189{cells}\n")
    answer = table(rows_of(SEVEN, protocol="inria-2023"), quoted=file)
    row = row_of(answer, "Zip-NeRF")
    assert (row.quoted, row.mean, set(row.rank)) == (True, {"psnr": 28.54, "lpips": 0.189}, ranked)
    assert note in " ".join(row.notes["lpips"])


def test_quoted_rows_change_no_test():
    rows = [
        {"method": m, "scene": s, "psnr": 25 + k + g * (1 + k % 3 / 9)}
        for g, m in enumerate(["base", "b", "ours"])
        for k, s in enumerate(NINE)
    ]
    alone, beside = table(rows), table(rows, published="3dgs,plenoxels")
    assert alone.comparisons[0].to_dict() == beside.comparisons[0].to_dict()
    assert beside.significance.startswith("Against base on 9 scenes, b is significantly better in PSNR (by 1.11 dB)")
    assert "not tested: the quoted rows" in beside.significance


@pytest.mark.slow
def test_runs_are_scored_under_the_protocol_of_the_quoted_rows(tmp_path, vgg_file, monkeypatch):
    monkeypatch.setitem(PUBLISHED_IMAGES, "tanksandtemples", {"truck": (2, 128), "train": (2, 128)})
    write_captures(tmp_path, ["truck", "train"])
    options = {"truth": tmp_path / "data", "published": "3dgs", "metrics": "psnr,lpips"}
    answer = table(tmp_path / "runs", **options)
    alone = evaluate(tmp_path / "runs/truck.ply", tmp_path / "data/truck", protocol="inria-2023", metrics="lpips")
    assert row_of(answer, "runs").scenes["truck"]["lpips"] == pytest.approx(alone.mean["lpips"], abs=1e-7)
    assert (row_of(answer, "3DGS").notes, row_of(answer, "3DGS").rank["lpips"]) == ({}, 1)
    assert "inria-2023, as in the quoted scores" in answer.protocol
    assert row_of(table(tmp_path / "runs", protocol="standard", **options), "3DGS").unranked == ["lpips", "ssim"]
    assert row_of(table(tmp_path / "runs", resolution=2, **options), "3DGS").rank == {}


def test_a_small_copy_of_a_benchmark_is_not_ranked_against_its_papers(tmp_path):
    write_captures(tmp_path, ["truck"])
    quoted = row_of(table(tmp_path / "runs", truth=tmp_path / "data", published="3dgs", metrics="psnr"), "3DGS")
    assert quoted.rank == {}
    scenes, size = quoted.notes["psnr"]
    assert "on the same 1 scene, not on all 2" in scenes
    assert "another resolution or other views than the paper: truck is 128 pixels wide, not 979" in size


def test_checkpoints_get_the_image_size_of_their_benchmark(tmp_path):
    write_captures(tmp_path, ["garden", "room"])
    answer = table(tmp_path / "runs", truth=tmp_path / "data", metrics="psnr")
    assert [load_result(run.result).protocol["images"] for run in answer.runs] == ["images_4", "images_2"]
    assert (answer.datasets[0].title, answer.datasets[0].benchmark) == ("Mip-NeRF 360 (2 scenes)", None)
    assert (
        table(tmp_path / "runs", truth=tmp_path / "data", metrics="psnr", benchmark="mipnerf360-7").rows[0].mean == {}
    )


@pytest.mark.parametrize("option", ["benchmark", "protocol"])
def test_scannetpp_is_averaged_over_images(tmp_path, option):
    write_project(tmp_path, scenes=["a"], views=1)
    write_project(tmp_path, scenes=["b"], views=3)
    options = {option: "scannetpp", "set": "mask=none"}
    answer = table(tmp_path / "renders/base", truth=tmp_path / "truth", metrics="psnr", **options)
    views = [view.scores["psnr"] for run in answer.runs for view in load_result(run.result).views]
    assert (len(views), answer.rows[0].mean["psnr"]) == (4, pytest.approx(statistics.mean(views)))


def test_a_suite_has_the_same_rows_as_a_table(project):
    own = suite(suite_of(project)).table.rows
    found = table(project / "renders", truth=project / "truth", metrics="psnr,ssim").rows
    assert [(row.method, row.mean, row.rank) for row in own] == [(row.method, row.mean, row.rank) for row in found]


@pytest.mark.slow
def test_checkpoints_give_the_table_of_dtu(tmp_path):
    for scan in 24, 37:
        write_dtu_benchmark(tmp_path, scan)
    answer = table(tmp_path / "runs", surface=tmp_path / "truth", published="2dgs", output=tmp_path / "dtu.md")
    alone = geometry(tmp_path / "runs/ours/scan24", tmp_path / "truth", protocol="dtu", scan=24, fuse="2dgs")
    assert row_of(answer, "ours").scenes["scan24"]["chamfer"] == alone.mean["chamfer"]
    assert row_of(answer, "2DGS (code)").mean["chamfer"] == pytest.approx((0.46 + 0.80) / 2)
    assert "chamfer" in row_of(answer, "2DGS (code)").rank
    assert "| Method | 24 | 37 | Mean |" in (tmp_path / "dtu.md").read_text()
    assert {run.status for run in table(tmp_path / "runs", surface=tmp_path / "truth").runs} == {"reused"}

    datasets = {"dtu": SceneSet(truth="data/{scene}", benchmark="dtu", scenes=["scan24"], surface="truth")}
    stated = suite_of(tmp_path, {"ours": Method(prediction="runs/ours/{scene}")}, datasets=datasets, metrics=None)
    assert suite(stated).table.rows[0].mean["chamfer"] == alone.mean["chamfer"]


def test_results_of_poses_are_read(tmp_path):
    from splatscore import poses

    for scene, turn in ("desk", 0.3), ("xyz", 0.5):
        truth = [f"{t} {t} {(t * turn) ** 2} {t % 3} 0 0 0 1\n" for t in range(12)]
        (tmp_path / f"{scene}.txt").write_text("".join(truth))
        for method, error in ("slow", 0.002), ("fast", 0.05):
            lines = [f"{t} {t + error * (t % 2)} {(t * turn) ** 2} {t % 3} 0 0 0 1\n" for t in range(12)]
            (tmp_path / "estimate.txt").write_text("".join(lines))
            poses(tmp_path / "estimate.txt", tmp_path / f"{scene}.txt", output=tmp_path / f"out/{scene}/{method}.json")
    answer = table(tmp_path / "out")
    assert {row.method: row.rank["ate"] for row in answer.rows} == {"fast": 2, "slow": 1}
    assert answer.datasets[0].metrics == ["ate", "rpe_translation", "rpe_rotation"]
    assert row_of(answer, "slow").mean["ate"] == pytest.approx(0.001, rel=0.05)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"baseline": "our"}, "Did you mean ours"),
        ({"metrics": "psrn"}, "Did you mean psnr"),
        ({"figures": "."}, "needs images"),
    ],
)
def test_a_bad_option_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        table(rows_of("ab"), **options)


@pytest.mark.slow
def test_the_figure_and_the_page(project):
    options = {"truth": project / "truth", "metrics": "psnr", "output": project / "table.json"}
    answer = table(project / "renders", figures=project / "figures", **options)
    assert answer.figures[0].read_bytes().startswith(b"%PDF")
    report(project / "table.json", output=project / "page.html")
    assert f"{answer.rows[0].mean['psnr']:.2f}" in (project / "page.html").read_text()


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
@pytest.mark.parametrize("marks", ["bold", "colour"])
def test_the_latex_fits_a_two_column_article(tmp_path, marks):
    scenes = [*NINE, "truck", "train", "drjohnson", "playroom"]
    rows = [
        {**row, "seed": seed}
        for gain, method in enumerate(["base", "w/o λ_1 & 50% [x]", "ours"])
        for seed in (0, 1)
        for k, scene in enumerate(scenes)
        for row in rows_of([scene], method, psnr=25 + k / 3 + gain + seed * k / 9, size_mb=700 - gain, fps=100 + gain)
    ]
    save(table(rows, published="3dgs,mip-nerf-360,hac", marks=marks), tmp_path / "results.tex")
    packages = r"\usepackage{booktabs,graphicx}" + (r"\usepackage[table]{xcolor}" if marks == "colour" else "")
    body = r"\begin{document}See \ref{tab:results}.\input{results}\end{document}"
    (tmp_path / "paper.tex").write_text(r"\documentclass[twocolumn]{article}" + packages + body)
    done = subprocess.run(
        ["pdflatex", "-halt-on-error", "paper"],
        cwd=tmp_path,
        capture_output=True,
        stdin=subprocess.DEVNULL,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stdout[-1500:]
    assert r"Overfull \hbox" not in done.stdout
    assert r"\newlabel{tab:results}" in (tmp_path / "paper.aux").read_text()


@pytest.mark.slow
def test_a_rerun_loads_no_renderer(project):
    options = {"truth": str(project / "truth"), "metrics": "psnr", "cache": str(project / "cache")}
    table(project / "renders", **options)
    program = f"import splatscore, sys; splatscore.table({str(project / 'renders')!r}, **{options!r}); "
    program += "sys.exit('splatscore.metrics.scorer' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0


@pytest.mark.slow
def test_a_feed_forward_benchmark_is_one_run_with_a_mean_over_scenes(tmp_path):
    pytest.importorskip("torch")
    index = {"a": {"context": [0, 5], "target": [1, 2, 4]}, "c": {"context": [0, 5], "target": [3]}}
    root = write_benchmark(tmp_path / "re10k", index)
    for method in "mvsplat", "ours":
        shutil.copytree(root / "renders", tmp_path / "outputs" / method / "test")
    alone = evaluate(
        root / "renders", root, index=root / "index.json", protocol="pixelsplat", set="crop_to=24x24", metrics="psnr"
    )
    options = {"index": root / "index.json", "benchmark": "re10k", "set": "crop_to=24x24", "metrics": "psnr"}
    answer = table(tmp_path / "outputs", truth=root, **options)
    assert {(row.method, row.dataset): row.mean for row in answer.rows} == {
        ("mvsplat", "re10k"): alone.mean,
        ("ours", "re10k"): alone.mean,
    }
    assert "there are 4 views, not 19422" in answer.datasets[0].notes[0]

    scene_set = SceneSet(truth="re10k", index="re10k/index.json", benchmark="re10k", set={"crop_to": "24x24"})
    stated = suite_of(
        tmp_path, {"ours": Method(prediction="outputs/ours/test")}, datasets={"d": scene_set}, metrics="psnr"
    )
    assert suite(stated).cells[0].mean == alone.mean


@pytest.mark.slow
def test_a_sparse_view_benchmark_sets_the_images_and_the_split(tmp_path):
    write_captures(tmp_path, ["fern"])
    shutil.copytree(tmp_path / "data/fern/images_4", tmp_path / "data/fern/images_8")
    answer = table(tmp_path / "runs", truth=tmp_path / "data", protocol="fsgs", metrics="psnr")
    alone = evaluate(
        tmp_path / "runs/fern.ply", tmp_path / "data/fern", protocol="fsgs", set="images=images_8", metrics="psnr"
    )
    assert load_result(answer.runs[0].result).signature == alone.signature
    assert (answer.datasets[0].title, answer.datasets[0].notes) == ("LLFF (fern)", [])


def test_the_protocol_of_imported_scores_can_be_stated(tmp_path):
    answer = table(rows_of(NINE), published="3dgs", imported_protocol="gsplat")
    assert "lpips" in row_of(answer, "3DGS").unranked
    assert row_of(answer, "ours").notes == {}


def test_a_blank_score_leaves_no_mean():
    rows = [*rows_of("ab", "base"), *rows_of("a"), *rows_of("b", lpips=None)]
    answer = table(rows)
    assert list(row_of(answer, "ours").mean) == ["psnr", "ssim"]
    assert "No mean, as it lacks b" in exported(answer, "markdown")


def test_a_run_that_stopped_early_is_footnoted():
    answer = table([*rows_of("a", step=7000), *rows_of("b", step=29999)])
    assert answer.rows[0].notes["psnr"] == ["Its runs are of different iterations, from 7000 to 30000."]


@pytest.mark.slow
def test_a_checkpoint_gives_the_f_score_of_tanks_and_temples(tmp_path):
    pytest.importorskip("open3d", exc_type=ImportError)
    write_ball_run(tmp_path / "runs/ours/Barn", write_ball_dataset(tmp_path / "data/Barn", alpha=False))
    centres, square = np.array([camera.position for camera in ball_cameras()]), [(-1, -1), (1, -1), (1, 1), (-1, 1)]
    write_tanks_scene(tmp_path / "truth/Barn", "Barn", sphere(RADIUS, 30_000), centres, np.eye(4), square, (-1, 1))
    answer = table(tmp_path / "runs", surface=tmp_path / "truth", published="2dgs,3dgs")
    assert answer.datasets[0].metrics == ["fscore"]
    assert [(row.method, row.rank["fscore"]) for row in answer.rows] == [("ours", 1), ("2DGS (code)", 2)]
    assert [row.mean["fscore"] for row in answer.rows] == pytest.approx([1, 0.41], abs=0.03)


def test_dycheck_is_scored_at_half_size_on_its_validation_views(tmp_path):
    scene, names = tmp_path / "data/apple", ["0_00000", "1_00000"]
    write_folder(scene / "rgb/2x", {name: textured(0, 48, 64) for name in names})
    write_folder(scene / "rgb/1x", {name: textured(5, 96, 128) for name in names})
    write_folder(scene / "covisible/2x/val", {names[1]: np.full((48, 64), 255, np.uint8)})
    camera = {"orientation": np.eye(3).tolist(), "position": [0, 0, 0], "focal_length": 140}
    files = {
        "dataset": {"ids": names, "train_ids": names[:1], "val_ids": names[1:]},
        "metadata": {name: {"warp_id": 0} for name in names},
        **{f"camera/{name}": camera | {"principal_point": [64, 48], "image_size": [128, 96]} for name in names},
    }
    (scene / "camera").mkdir()
    for name, content in files.items():
        (scene / f"{name}.json").write_text(json.dumps(content))
    write_folder(tmp_path / "runs/ours/apple", {names[1]: textured(1, 48, 64)})
    answer = table(tmp_path / "runs", truth=tmp_path / "data", protocol="dycheck", metrics="psnr")
    assert answer.rows[0].scenes["apple"] == pytest.approx(
        evaluate(textured(1, 48, 64), textured(0, 48, 64), metrics="psnr").mean
    )
    assert answer.datasets[0].notes == []


@pytest.mark.slow
@pytest.mark.parametrize("name", ["splatfacto-lego", "gsplat-1.5-can-antialiased"])
def test_quoted_rows_change_the_metrics_and_not_how_a_model_is_rendered(data, tmp_path, name):
    run, file = data / "trainer-runs" / name / "run", tmp_path / "papers.csv"
    file.write_text("method,protocol,psnr,ssim\n3DGS,inria-2023,20,0.8\n")
    answer = table(run, quoted=file, metrics="psnr,ssim")
    alone = evaluate(run, metrics="psnr,ssim", set="ssim_border=zero").mean
    assert {score: answer.rows[0].mean[score] for score in alone} == pytest.approx(alone, abs=1e-4)
    assert "with the metrics of inria-2023" in answer.protocol


@pytest.mark.slow
def test_a_checkpoint_that_was_trained_on_white_stays_on_white_beside_quoted_rows(data, tmp_path):
    folder = data / "trainer-runs/inria-2023-lego"
    shutil.copy(max(folder.rglob("point_cloud.ply")), tmp_path / "lego.ply")
    answer = table(tmp_path, truth=folder / "dataset", published="3dgs", metrics="psnr")
    assert answer.rows[0].mean["psnr"] == pytest.approx(evaluate(folder / "run", metrics="psnr").mean["psnr"], abs=1e-3)


def test_a_quoted_mean_without_a_dataset_is_not_copied_to_every_dataset(tmp_path):
    (tmp_path / "papers.csv").write_text("method,psnr\nZip-NeRF,28.54\n")
    with pytest.raises(InputError, match="Add a column `dataset`"):
        table(rows_of([*SEVEN, "truck", "train"]), quoted=tmp_path / "papers.csv")


def test_unequal_numbers_of_seeds_are_footnoted():
    answer = table([*rows_of("ab", seed=0), *rows_of("a", seed=1)])
    assert answer.rows[0].notes["psnr"] == ["It has from 1 to 2 seeds on a scene."]


def test_the_short_names_of_tum_scenes_are_known():
    (dataset,) = table(rows_of(["fr1_desk", "fr2_xyz", "fr3_office"]), benchmark="tum-monogs").datasets
    assert (dataset.title, len(dataset.scenes)) == ("TUM RGB-D (3 scenes)", 3)


def test_a_dict_of_results_is_keyed_by_method_and_then_by_scene():
    truth = textured(0, 16, 16) // 2
    base, ours = (evaluate(truth + error, truth, metrics="psnr") for error in (4, 2))
    for source in {"base": base, "ours": ours}, {"base": {"hall": base}, "ours": {"hall": ours}}:
        assert [(row.method, row.mean) for row in table(source).rows] == [("base", base.mean), ("ours", ours.mean)]
    assert table(source).datasets[0].scenes == ["hall"]
    with pytest.raises(InputError, match="Give a dict"):
        table([base, ours])


def test_the_output_of_a_suite_gives_its_table_again(project):
    answer = suite(suite_of(project))
    again = table(answer.output).rows
    assert [(row.method, row.mean) for row in again] == [(row.method, row.mean) for row in answer.table.rows]
