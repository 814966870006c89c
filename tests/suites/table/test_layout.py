"""Trees as people keep them. Each run has its own amount of noise, so its score shows where it was put."""

import itertools
import json
import shutil

import numpy as np
import pytest

from splatscore import InputError, evaluate, table
from splatscore.formats.images import write_png
from tests.support.runs import write_cfg_args
from tests.support.scenes import textured, write_blender_scene, write_folder

ERRORS = {"alpha": 2, "beta_v2": 4}
"""Each method's error in levels. Neither name looks like a method's, and the scenes are no benchmark's."""
SCENES = ("hall", "old_mill")


def error_of(method, scene, seed=0):
    return ERRORS[method] + SCENES.index(scene) + 3 * seed


def psnr_of(method, scene, seed=0):
    return 20 * np.log10(255 / error_of(method, scene, seed))


def truth_of(scene):
    return {f"{view:05}": textured(view + 7 * len(scene), 16, 16) // 2 for view in range(2)}


def write_tree(folder, renders, truth, seeds=(0,), scenes=SCENES):
    for method, scene, seed in itertools.product(ERRORS, scenes, seeds):
        names = {"method": method, "scene": scene, "seed": seed, "dataset": ("real", "wild")[SCENES.index(scene)]}
        images = {name: image + error_of(method, scene, seed) for name, image in truth_of(scene).items()}
        write_folder(folder / renders.format(**names), images)
        write_folder(folder / truth.format(**names), truth_of(scene))
    return folder


def scores(answer):
    return {(row.method, scene): own["psnr"] for row in answer.rows for scene, own in row.scenes.items()}


def expected(seeds=(0,), scenes=SCENES):
    pairs = itertools.product(ERRORS, scenes)
    return pytest.approx({pair: np.mean([psnr_of(*pair, seed) for seed in seeds]) for pair in pairs})


@pytest.mark.parametrize(
    ("renders", "truth", "seeds"),
    [
        ("{method}/{scene}", "gt/{scene}", [0]),
        ("{scene}/{method}", "{scene}/gt", [0]),
        ("{method}/{scene}/renders", "{method}/{scene}/gt", [0]),
        ("{scene}/{method}/renders", "{scene}/{method}/gt", [0]),
        ("{scene}_{method}/renders", "{scene}_{method}/gt", [0]),
        ("{method}-{scene}/renders", "{method}-{scene}/gt", [0]),
        ("{method}/{scene}/test/ours_30000/renders", "{method}/{scene}/test/ours_30000/gt", [0]),
        ("{scene}/{method}/test/ours_7000/renders", "{scene}/{method}/test/ours_7000/gt", [0]),
        ("{method}/{scene}/seed{seed}", "gt/{scene}", [0, 1]),
        ("{method}/{scene}-{seed}", "gt/{scene}", [0, 1]),
        ("{method}_seed_{seed}/{scene}", "gt/{scene}", [0, 1]),
        ("{scene}/{method}/{seed}/renders", "{scene}/{method}/{seed}/gt", [0, 1]),
        ("{dataset}/{scene}/{method}/{seed}", "{dataset}/{scene}/gt", [0, 1]),
        ("{method}/{dataset}/{scene}", "gt/{dataset}/{scene}", [0]),
        ("{scene}/{method}/2024-05-01_120000", "{scene}/gt", [0]),
    ],
)
def test_the_layout_is_found(tmp_path, renders, truth, seeds):
    answer = table(write_tree(tmp_path / "runs", renders, truth, seeds), metrics="psnr")
    assert scores(answer) == expected(seeds)
    assert {row.seeds for row in answer.rows} == {len(seeds)}
    assert [dataset.name for dataset in answer.datasets] == (["real", "wild"] if "dataset" in renders else ["scenes"])
    (layout,) = answer.layout
    assert layout.removeprefix(f"{tmp_path}/runs/") == renders.partition("/test")[0].replace("2024-05-01_120000", "*")


@pytest.mark.parametrize("truth", ["data", "data/{scene}"])
def test_the_ground_truth_may_lie_elsewhere(tmp_path, truth):
    write_tree(tmp_path, "out/{scene}/{method}", "data/{scene}")
    assert scores(table(tmp_path / "out", truth=tmp_path / truth, metrics="psnr")) == expected()
    with pytest.raises(InputError, match="--truth"):
        table(tmp_path / "out/{scene}/{method}", metrics="psnr")


def test_one_scene_or_one_method_or_several_folders(tmp_path):
    write_tree(tmp_path, "out/{scene}/{method}", "out/{scene}/gt")
    write_tree(tmp_path, "runs/{method}/{scene}/renders", "runs/{method}/{scene}/gt")
    assert scores(table(tmp_path / "out/hall", metrics="psnr")) == expected(scenes=["hall"])
    assert scores(table(tmp_path / "runs/alpha", metrics="psnr")).keys() == {("alpha", scene) for scene in SCENES}
    assert scores(table(tmp_path / "runs/alpha", tmp_path / "runs/beta_v2", metrics="psnr")) == expected()
    named = table(
        f"Mine={tmp_path}/runs/alpha",
        f"Other={tmp_path}/out/{{scene}}/beta_v2",
        truth=f"{tmp_path}/out/{{scene}}/gt",
        metrics="psnr",
    )
    assert {row.method: row.rank["psnr"] for row in named.rows} == {"Mine": 1, "Other": 2}


def test_an_ambiguous_tree_asks_for_a_pattern(tmp_path):
    for method, scene in itertools.product(ERRORS, SCENES):
        file = tmp_path / "out" / scene / method / "results.json"
        file.parent.mkdir(parents=True)
        file.write_text(json.dumps({"psnr": psnr_of(method, scene)}))
    with pytest.raises(InputError, match=r"out/\{method\}/\{scene\}/results.json' or .*out/\{scene\}/\{method\}"):
        table(tmp_path / "out")
    for pattern in "out/{scene}/{method}", "out/{scene}/{method}/results.json":
        assert scores(table(tmp_path / pattern)) == expected()


def test_plots_depth_maps_and_older_runs_are_not_methods(tmp_path):
    runs = write_tree(tmp_path / "runs", "{method}/{scene}/2024-05-02_090000/renders", "gt/{scene}")
    for stray in "teaser.png", "misc/a/b/c/plot.png", "alpha/hall/2024-05-02_090000/depth/00000.png":
        write_png(runs / stray, textured(0, 16, 16))
    write_folder(runs / "alpha/hall/2024-05-01_230000/renders", truth_of("old_mill"))
    (runs / "alpha/hall/2024-05-02_090000/loss.csv").write_text("step,psnr\n1,5\n2,6\n")
    answer = table(runs, metrics="psnr")
    assert scores(answer) == expected()
    assert {"older-runs", "left-out"} <= {finding.code for finding in answer.findings}


def test_numbers_that_are_not_seeds_stay_apart(tmp_path):
    answer = table(write_tree(tmp_path, "{method}/{scene}/{seed}000", "gt/{scene}", seeds=(3, 7)), metrics="psnr")
    assert [row.method for row in answer.rows] == ["alpha/3000", "alpha/7000", "beta_v2/3000", "beta_v2/7000"]


@pytest.mark.parametrize("name", ["{method}/{scene}.json", "{scene}_{method}.json", "{scene}/{method}/result.json"])
def test_saved_results_are_read(tmp_path, name):
    write_tree(tmp_path, "{method}/{scene}/renders", "{method}/{scene}/gt")
    for method, scene in itertools.product(ERRORS, SCENES):
        folder, output = tmp_path / method / scene, tmp_path / "saved" / name.format(method=method, scene=scene)
        evaluate(folder / "renders", folder / "gt", metrics="psnr", output=output, no_diagnosis=True)
    answer = table(tmp_path / "saved", output=tmp_path / "saved/table.csv")
    assert scores(answer) == expected()
    assert {run.status for run in answer.runs} == {"read"}
    assert table(tmp_path / "saved").rows == answer.rows


def test_checkpoints_bring_their_size_and_count(tmp_path):
    model = write_blender_scene(tmp_path / "data/lego")
    (tmp_path / "models/lego").mkdir(parents=True)
    for name in "base", "ours":
        shutil.copy(model, tmp_path / f"models/lego/{name}.ply")
    answer = table(tmp_path / "models", truth=tmp_path / "data", metrics="psnr")
    alone = evaluate(model, tmp_path / "data/lego", metrics="psnr").mean
    assert [row.mean for row in answer.rows] == [{**alone, "bytes": model.stat().st_size, "splats": 200}] * 2
    assert answer.datasets[0].title == "Blender (lego)"


def test_a_rerun_scores_only_what_changed(tmp_path):
    runs = write_tree(tmp_path, "{method}/{scene}", "gt/{scene}")
    before = set(runs.rglob("*"))
    table(runs, metrics="psnr")
    write_png(runs / "alpha/hall/00001.png", truth_of("hall")["00001"] + 9)
    again = table(runs, metrics="psnr", methods="beta_v2=Ours,alpha")
    assert [(run.method, run.scene) for run in again.runs if run.status != "reused"] == [("alpha", "hall")]
    assert again.rows[1].scenes["hall"]["psnr"] == pytest.approx(
        (psnr_of("alpha", "hall") + 20 * np.log10(255 / 9)) / 2
    )
    assert again.rows[0].method == "Ours"
    assert set(runs.rglob("*")) == before


def test_a_run_that_fails_costs_only_its_own_mean(cli, tmp_path):
    runs = write_tree(tmp_path, "{method}/{scene}", "gt/{scene}")
    (runs / "alpha/hall/00001.png").unlink()
    shown = cli("table", runs, "--metrics", "psnr", "--json")
    assert shown.status == 1
    assert [list(row["mean"]) for row in json.loads(shown.out)["rows"]] == [[], ["psnr"]]
    assert "alpha on hall failed" in shown.err


@pytest.mark.slow
def test_real_runs_of_three_trainers(data, tmp_path):
    sources = {
        "inria/can": "inria-2024-can",
        "inria/lego": "inria-2023-lego",
        "splatfacto/can/2024-05-01_120000": "splatfacto-can-colmap",
        "splatfacto/lego/2024-05-02_120000": "splatfacto-lego",
    }
    for place, name in sources.items():
        shutil.copytree(data / "trainer-runs" / name / "run", tmp_path / "runs" / place)
        if "/2" in place:
            shutil.copytree(data / "trainer-runs" / name / "dataset", (tmp_path / "runs" / place).parent / "dataset")
    answer = table(tmp_path / "runs", metrics="psnr")
    assert not answer.failed
    alone = evaluate(data / "trainer-runs/inria-2024-can/run", metrics="psnr").mean["psnr"]
    assert scores(answer).keys() == set(itertools.product(["inria", "splatfacto"], ["can", "lego"]))
    assert scores(answer)["inria", "can"] == alone
    assert ["psnr" in row.rank for row in answer.rows] == [True, False]


@pytest.mark.slow
def test_three_real_runs_on_one_scene(data):
    answer = table(data / "runs/kitchen-corgs", metrics="psnr")
    assert [row.method for row in answer.rows] == ["kitchen_7", "kitchen_10", "kitchen_15"]
    assert answer.datasets[0].scenes == ["kitchen"]


def test_a_folder_with_a_random_name_shows_the_scene_that_its_run_records(tmp_path):
    for scene, name in zip(SCENES, ["7dc68038-2", "ab12cd34-5"], strict=True):
        run = tmp_path / "alpha" / name
        write_cfg_args(run, f"/data/{scene}")
        write_folder(run / "test/ours_30000/gt", truth_of(scene))
        renders = {view: image + error_of("alpha", scene) for view, image in truth_of(scene).items()}
        write_folder(run / "test/ours_30000/renders", renders)
    assert scores(table(tmp_path, metrics="psnr")) == pytest.approx({("alpha", s): psnr_of("alpha", s) for s in SCENES})


def write_runs(folder, errors):
    """Write Inria runs. Each key is a run's path and its scene, and each value its error in levels."""
    for (path, scene), error in errors.items():
        write_cfg_args(folder / path, f"/data/{scene}")
        write_folder(folder / path / "test/ours_30000/gt", truth_of(scene))
        renders = {view: image + error for view, image in truth_of(scene).items()}
        write_folder(folder / path / "test/ours_30000/renders", renders)
    return folder


@pytest.mark.parametrize(
    ("path", "methods", "names"),
    [
        ("{dataset}_{scene}_{method}", ["base", "ours"], None),
        ("2024-05-0{day}/1{day}-30-00/{method}_{scene}", ["base", "ours"], None),
        ("{method}/{scene}_2024-05-0{day}", ["base", "ours"], None),
        ("{method}/{scene}_171400000{day}", ["base", "ours"], None),
        ("{method}/{scene}", ["reference", "ours"], None),
        ("{method}/{scene}", ["run1", "run2"], None),
        ("{method}/{scene}", ["0", "1"], None),
        ("{method}/{scene}", ["2024-05-01", "2024-05-02"], ["runs 2024-05-01", "runs 2024-05-02"]),
    ],
)
def test_dates_numbers_and_datasets_in_names(tmp_path, path, methods, names):
    errors, right = {}, {}
    for day, (index, scene) in enumerate(itertools.product(range(2), ["garden", "room"]), 1):
        errors[path.format(dataset="360_v2", method=methods[index], scene=scene, day=day), scene] = day
        right[(names or methods)[index], scene] = 20 * np.log10(255 / day)
    assert scores(table(write_runs(tmp_path / "runs", errors), metrics="psnr")) == pytest.approx(right)


def test_logs_links_and_the_cache_are_not_runs(tmp_path):
    runs = write_tree(tmp_path / "runs", "{method}/{scene}/seed{seed}", "gt/{scene}", seeds=(0, 1))
    files = {"logs/loss.csv": "step,psnr\n1,5\n2,6\n", "summary/all.csv": "method,scene,psnr\nalpha,hall,9\n"}
    for name, text in files.items():
        (runs / name).parent.mkdir()
        (runs / name).write_text(text)
    (runs / "alpha/hall/latest").symlink_to("seed1")
    for folder in runs, runs / "alpha/hall/seed0":
        (folder / "loop").symlink_to("loop")
    for sources in [runs], [runs, runs / "summary/all.csv"]:
        assert scores(table(*sources, metrics="psnr", cache=runs / "cache")) == expected((0, 1))


def test_a_folder_named_color_hides_no_method(tmp_path):
    for error, name in enumerate(["gt", "color", "base", "ours"]):
        write_folder(tmp_path / "garden" / name, {view: image + error for view, image in truth_of("hall").items()})
    assert {row.method: row.rank["psnr"] for row in table(tmp_path, metrics="psnr").rows} == {
        "color": 1,
        "base": 2,
        "ours": 3,
    }


def test_a_second_try_is_not_another_scene(tmp_path):
    runs = {(f"{method}/{scene}", scene): 2 for method in ("base", "ours") for scene in SCENES}
    answer = table(write_runs(tmp_path, runs | {("ours/hall_retry", "hall"): 3}), metrics="psnr")
    assert {row.method: row.missing for row in answer.rows} == {"base": [], "ours": [], "ours/retry": ["old_mill"]}


def test_a_pattern_need_not_name_the_seed(tmp_path):
    write_tree(tmp_path, "{method}/{scene}_seed{seed}/renders", "{method}/{scene}_seed{seed}/gt", seeds=(0, 1))
    assert scores(table(tmp_path / "{method}/{scene}", metrics="psnr")) == expected((0, 1))


def test_a_half_written_run_is_the_one_that_is_not_ranked(tmp_path):
    write_tree(tmp_path, "{method}/{scene}/renders", "{method}/{scene}/gt")
    for image in (tmp_path / "alpha/hall").glob("*/00001.png"):
        image.unlink()
    assert [row.rank for row in table(tmp_path, metrics="psnr").rows] == [{}, {"psnr": 1}]


def test_a_newer_run_that_failed_is_reported(tmp_path):
    write_runs(tmp_path, {("ours/hall/2024-05-01_120000", "hall"): 2})
    write_cfg_args(tmp_path / "ours/hall/2024-05-02_120000", "/data/hall")
    (finding,) = (each for each in table(tmp_path, metrics="psnr").findings if each.code == "newer-runs")
    assert "2024-05-02_120000" in finding.message


def test_a_table_of_costs_is_joined_to_every_seed(tmp_path):
    runs = write_tree(tmp_path / "runs", "{method}/{scene}/seed{seed}", "gt/{scene}", seeds=(0, 1))
    (tmp_path / "times.csv").write_text("method,scene,train_min\nalpha,hall,10\nalpha,old_mill,20\n")
    answer = table(runs, tmp_path / "times.csv", metrics="psnr")
    assert scores(answer) == expected((0, 1))
    assert (answer.rows[0].mean["train_seconds"], answer.rows[0].seeds) == (900, 2)


def test_no_file_among_the_runs_is_replaced(tmp_path):
    write_tree(tmp_path, "{method}/{scene}/renders", "{method}/{scene}/gt")
    (file := tmp_path / "alpha/hall/results.json").write_text('{"psnr": 1}')
    with pytest.raises(InputError, match="never overwritten"):
        table(tmp_path, metrics="psnr", output=file)
    assert file.read_text() == '{"psnr": 1}'


@pytest.mark.parametrize(
    ("renders", "pattern"),
    [
        ("{method}/job_{seed}x/{scene}", "{method}/*/{scene}"),
        ("{scene}/{method}_{scene}", "{scene}/{method}_{scene}"),
        ("{scene}/{method}", "{scene}/{method}"),
    ],
    ids=["a star", "a repeated placeholder", "ground truth among the matches"],
)
def test_a_pattern_names_the_runs(tmp_path, renders, pattern):
    write_tree(tmp_path, renders, "{scene}/gt")
    truth = {} if pattern == "{scene}/{method}" else {"truth": str(tmp_path / "{scene}/gt")}
    assert scores(table(str(tmp_path / pattern), metrics="psnr", **truth)) == expected()


def test_of_several_iterations_the_last_is_used(tmp_path):
    write_tree(tmp_path, "{method}/{scene}/iteration_30000", "gt/{scene}")
    write_tree(tmp_path, "{method}/{scene}/iteration_7000", "gt/{scene}", seeds=[1])
    answer = table(tmp_path, metrics="psnr")
    assert scores(answer) == expected()
    assert "older-runs" in [finding.code for finding in answer.findings]


def test_a_folder_above_all_scenes_is_their_dataset(tmp_path):
    answer = table(write_tree(tmp_path, "{method}/town/{scene}", "gt/{scene}"), metrics="psnr")
    assert (scores(answer), [dataset.name for dataset in answer.datasets]) == (expected(), ["town"])


def test_numbered_results_keep_the_names_that_they_were_saved_with(tmp_path):
    write_tree(tmp_path, "renders/{method}/{scene}", "gt/{scene}")
    for number, (method, scene) in enumerate(itertools.product(ERRORS, SCENES), 11):
        file = tmp_path / f"results/job{number}.json"
        evaluate(
            tmp_path / "renders" / method / scene, tmp_path / "gt" / scene, name=method, metrics="psnr", output=file
        )
    assert scores(table(tmp_path / "results")) == expected()
