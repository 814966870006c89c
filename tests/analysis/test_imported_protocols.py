"""Imported scores take their protocol from the run beside them."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import scipy.stats

from splatscore import InputError, ablate, compare, evaluate, pareto, poses
from tests.support.results import codes, result_of

LPIPS = [0.20, 0.25, 0.22, 0.27]


def write_run(folder, lpips=LPIPS, width=None, steps=(30000,), **options):
    folder.mkdir()
    entries = {
        f"ours_{step}": {
            "PSNR": {f"r_{k}.png": 20 + k + step / 10000 for k in range(4)},
            "LPIPS": {f"r_{k}.png": value for k, value in enumerate(lpips)},
        }
        for step in steps
    }
    (folder / "per_view.json").write_text(json.dumps(entries))
    if options:
        settings = {"eval": True, "sh_degree": 3, "resolution": -1, "white_background": False} | options
        (folder / "cfg_args").write_text(f"Namespace({', '.join(f'{k}={v!r}' for k, v in settings.items())})")
    if width:
        camera = {"img_name": "a", "width": width, "height": 600}
        (folder / "cameras.json").write_text(json.dumps([camera]))
    return folder


@pytest.mark.parametrize(
    ("case", "cause"),
    [
        ("imported-training-scores", "ours/per_view.json: its run trained on every view"),
        ("imported-unlike-settings", "resolution (1 against 4)"),
    ],
)
@pytest.mark.parametrize("command", ["compare", "pareto"])
def test_what_the_configurations_show_is_refused(cases, cli, command, case, cause):
    outcome = cli(command, cases / case / "base", cases / case / "ours")
    assert outcome.status == 2 and cause in outcome.err.replace("\\", "/")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"images": "images_4"}, "images_4"),
        ({"white_background": True}, "render_background"),
        ({"resolution": 1}, "1600 against 0"),
        ({"resolution": 800}, "1600 against 800"),
        ({"train_test_exp": True}, "crop_half"),
    ],
)
def test_other_recorded_differences_are_refused(tmp_path, options, cause):
    with pytest.raises(InputError, match=cause):
        compare(write_run(tmp_path / "a", eval=True), write_run(tmp_path / "b", **options))


def test_a_limit_on_the_width_that_had_no_effect_is_no_difference(tmp_path):
    answer = compare(write_run(tmp_path / "a", width=800, resolution=-1), write_run(tmp_path / "b", resolution=1))
    assert (answer.held_out, answer.methods[0].protocol) == (True, "inria-2023")
    assert "unknown-protocol" not in codes(answer)


def test_the_limit_on_the_width_applies_to_the_folder_of_images_that_was_read(tmp_path):
    def runs(images):
        return [write_run(tmp_path / f"{images}{r}", width=4946, images=images, resolution=r) for r in (-1, 1)]

    assert compare(*runs("images_4")).comparisons[0].mean == 0
    with pytest.raises(InputError, match="1600 against 0"):
        compare(*runs("images_2"))


def test_lpips_of_another_known_form_is_refused_and_psnr_is_not(tmp_path):
    ours, imported = (
        result_of("ours", psnr=[23, 24, 25, 26], lpips=LPIPS),
        write_run(tmp_path / "a", width=800, eval=True),
    )
    with pytest.raises(InputError, match=r"lpips_input \(unit against signed\).*--protocol inria-2023.*--metrics psnr"):
        compare(ours, imported)
    assert compare(ours, imported, metrics="psnr").comparisons[0].ties == 4


def test_lpips_of_an_unknown_form_gets_no_verdict_until_the_form_is_stated(tmp_path):
    ours = result_of("ours", psnr=[23, 24, 25, 26], lpips=LPIPS)
    imported = write_run(tmp_path / "a", [0.8 * value for value in LPIPS])
    answer = compare(ours, imported)
    assert [(row.verdict, row.comparable) for row in answer.comparisons] == [
        ("inconclusive", True),
        ("inconclusive", False),
    ]
    assert "unknown-lpips-form" in codes(answer) and "LPIPS is not compared" in answer.summary
    assert (
        list(pareto(ours, imported).directions)
        == list(ablate({0: ours, 1: imported}, factors="f").directions)
        == ["psnr"]
    )
    with pytest.raises(InputError, match="--imported-protocol"):
        compare(ours, imported, fail_if="worse")
    assert compare(ours, imported, imported_protocol="standard").comparisons[1].verdict == "better"
    with pytest.raises(InputError, match="lpips_input"):
        compare(ours, imported, imported_protocol="inria-2023")


def test_a_protocol_column_states_the_form():
    rows = [{"method": "a", "view": f"r_{k}", "lpips": 0.8 * v, "protocol": "standard"} for k, v in enumerate(LPIPS)]
    assert compare(result_of("ours", lpips=LPIPS), rows).comparisons[0].verdict == "better"


def test_columns_for_the_network_and_its_input_state_the_form():
    def compared(**form):
        rows = [{"method": "a", "view": f"r_{k}", "lpips": 0.8 * value, **form} for k, value in enumerate(LPIPS)]
        return compare(result_of("ours", lpips=LPIPS), rows).comparisons[0]

    assert compared(lpips_net="VGG16", lpips_input="signed").verdict == "better"
    assert not compared(lpips_net="vgg").comparable
    with pytest.raises(InputError, match=r"lpips_net \(.*alex"):
        compared(lpips_net="AlexNet")


def test_the_rounding_of_another_program_is_no_gain(tmp_path):
    ours = result_of("ours", psnr=[23 + 2e-6 + k for k in range(4)])
    assert (
        compare(write_run(tmp_path / "a", width=800, eval=True), ours, metrics="psnr").comparisons[0].verdict
        == "inconclusive"
    )


@pytest.mark.slow
def test_a_real_run_does_not_beat_itself(data):
    run = data / "runs/chair-3dgs"
    standard, own = (evaluate(run, protocol=name, metrics="psnr,ssim") for name in ("standard", "inria-2024"))
    with pytest.raises(InputError, match="ssim_border"):
        compare(standard, run / "per_view.json")
    for answer in compare(own, run / "per_view.json"), compare(standard, run / "per_view.json", metrics="psnr"):
        assert {row.verdict for row in answer.comparisons} == {"inconclusive"}
        assert max(abs(row.mean) for row in answer.comparisons) < 1e-4


@pytest.mark.slow
def test_a_real_run_does_not_beat_its_own_lpips(data, vgg_file, tmp_path):
    run = data / "trainer-runs/mip-splatting-can/run"
    standard, own = (evaluate(run, protocol=name, metrics="lpips") for name in ("standard", "mip-splatting"))
    with pytest.raises(InputError, match="lpips_input"):
        compare(standard, run / "per_view.json", metrics="lpips")
    (found,) = compare(own, run / "per_view.json", metrics="lpips").comparisons
    assert (found.verdict, found.comparable, found.mean) == ("inconclusive", True, pytest.approx(0, abs=1e-5))
    # Away from its run, the file's form of LPIPS is unknown. Its scores are lower than ours on every view.
    copy = shutil.copy(run / "per_view.json", tmp_path)
    numbered = replace(standard, views=[replace(view, name=f"{k:05d}") for k, view in enumerate(standard.views)])
    (found,) = compare(numbered, copy, metrics="lpips").comparisons
    assert (found.verdict, found.comparable, found.wins) == ("inconclusive", False, 3)


@pytest.mark.slow
def test_saved_halves_of_views_are_compared_only_with_halves(data):
    halves, whole = (data / "trainer-runs" / name / "run" for name in ("inria-2024-can-exposure", "inria-2024-can"))
    result = evaluate(halves, metrics="psnr")
    assert compare(result, halves / "per_view.json", metrics="psnr").comparisons[0].mean == pytest.approx(0, abs=1e-5)
    with pytest.raises(InputError, match="Only half of each view"):
        compare(result, whole / "per_view.json", metrics="psnr")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("inria-2024-can", "per_view.json"),
        ("inria-2023-lego", "per_view.json"),
        ("2dgs-lego-colmap", "per_view.json"),
        ("nerfbaselines-lego", "results-150.json"),
    ],
)
def test_numbered_scores_pair_with_the_named_views_of_their_own_run(data, name, file):
    run = data / "trainer-runs" / name / "run"
    preset = compare(run / file, run / file, metrics="psnr").methods[0].protocol
    answer = compare(evaluate(run, protocol=preset, metrics="psnr,ssim"), run / file, metrics="psnr,ssim")
    assert {row.verdict for row in answer.comparisons} == {"inconclusive"}
    assert max(abs(view.delta) for row in answer.comparisons for view in row.views) < 1e-3


def test_the_lpips_of_an_unknown_fork_has_an_unknown_form(tmp_path):
    sides = write_run(tmp_path / "a", eval=True), write_run(tmp_path / "b", [0.1] * 4, my_new_loss=0.1)
    assert [row.comparable for row in compare(*sides).comparisons] == [True, False]
    stated = compare(*sides, imported_protocol="inria-2023")
    assert stated.comparisons[1].verdict == "better" and "unknown-protocol" not in codes(stated)


def test_a_stated_protocol_does_not_replace_one_that_the_run_shows(tmp_path):
    inria, unknown = write_run(tmp_path / "a", eval=True), write_run(tmp_path / "b", [0.1] * 4)
    with pytest.raises(InputError, match="lpips_net"):
        compare(inria, unknown, metrics="lpips", imported_protocol="gsplat")
    halves = write_run(tmp_path / "c", my_new_loss=0.1, train_test_exp=True)
    with pytest.raises(InputError, match="crop_half"):
        compare(inria, halves, imported_protocol="inria-2024")
    rows = [{"method": net, "lpips": 0.2, "lpips_net": net} for net in ("vgg", "alex")]
    with pytest.raises(InputError, match="lpips_net"):
        compare(rows, imported_protocol="inria-2024")


def test_files_of_several_iterations_meet_at_the_one_that_they_share(tmp_path):
    short, long = write_run(tmp_path / "a", steps=[7000]), write_run(tmp_path / "b", steps=[7000, 30000])
    answer = compare(short, long)
    assert answer.comparisons[0].mean == 0 and "shared-step" in codes(answer)
    assert compare(short, long, last_step=True).comparisons[0].mean == pytest.approx(2.3)
    with pytest.raises(InputError, match=r"share no training step.*--last-step"):
        compare(write_run(tmp_path / "c", steps=[10000]), long)


def test_metrics_named_by_their_network(cases):
    answer = compare(*(cases / "lpips-named-by-network" / name / "per_view.json" for name in ("base", "ours")))
    rows = {row.metric: row for row in answer.comparisons}
    assert set(rows) == {"psnr", "ssim", "lpips_vgg", "lpips_alex", "ms_ssim", "dssim"}
    assert (rows["lpips_vgg"].baseline_mean, rows["lpips_vgg"].candidate_mean) == pytest.approx(
        (0.2255, 0.2142), abs=6e-5
    )
    assert {row.verdict for row in rows.values()} == {"better"}


@pytest.mark.parametrize("file", ["results-30000.json", ""])
def test_the_results_of_nerfbaselines(cases, file):
    answer = compare(*(cases / "other-score-files" / name / file for name in ("base", "ours")))
    found = answer.comparisons[0]
    assert (found.candidate, found.mean, found.count) == ("ours", pytest.approx(0.45, abs=1e-5), 5)
    assert answer.methods[0].protocol == "nerfbaselines"


@pytest.mark.parametrize(
    "layout",
    [
        lambda values: {"mean_psnr": sum(values) / 3, "mean_inference_time_ms": 4},
        lambda values: {"PSNR": {f"{k}.png": value for k, value in enumerate(values)}},
        lambda values: {"psnr": values},
        lambda values: {"psnr": list(map(str, values))},
        lambda values: {"metrics": {"psnr": sum(values) / 3}},
        lambda values: [{"image": f"{k}.png", "psnr": value} for k, value in enumerate(values)],
    ],
)
def test_other_layouts_of_json(tmp_path, layout):
    for name, values in ("a", [20, 21, 22]), ("b", [21, 23, 25]):
        (tmp_path / f"{name}.json").write_text(json.dumps(layout(values)))
    assert compare(tmp_path / "a.json", tmp_path / "b.json").comparisons[0].mean == pytest.approx(2)


@pytest.mark.parametrize(
    ("stored", "cause"),
    [
        ({"garden": {"psnr": 27}, "room": {"psnr": 31}}, "methods, scenes or views"),
        ({"ours_7000": {"SSIM": 91.2}}, "above 1"),
        ({"ours_7000": {"PSNR": "about 27"}}, "about 27"),
        ({"learning_rate": 0.1}, "holds no scores"),
    ],
)
def test_json_that_would_be_misread_is_refused(tmp_path, stored, cause):
    (tmp_path / "a.json").write_text(json.dumps(stored))
    with pytest.raises(InputError, match=cause):
        compare(tmp_path / "a.json", tmp_path / "a.json")


@pytest.mark.slow
def test_results_of_poses_are_compared_over_their_sequences(tmp_path):
    random, errors = np.random.default_rng(0), {"base": [], "ours": []}
    for scene in "xyz":
        truth = np.tile(np.eye(4), (20, 1, 1))
        truth[:, :3, 3] = random.normal(size=(20, 3))
        for method, noise in ("base", 0.1), ("ours", 0.01):
            estimate = truth.copy()
            estimate[:, :3, 3] += random.normal(0, noise, (20, 3))
            result = poses(estimate, truth, output=tmp_path / method / f"{scene}.json")
            errors[method].append(result.mean["ate"])
    (found,) = compare(tmp_path / "base", tmp_path / "ours", metrics="ate").comparisons
    assert found.p_value == pytest.approx(scipy.stats.ttest_rel(errors["base"], errors["ours"]).pvalue, abs=1e-9)
    assert (found.verdict, found.unit, found.count) == ("better", "scene", 3)
    with pytest.raises(InputError, match="pose protocol"):
        compare(result, poses(estimate, truth, align="none"))
    poses(estimate, truth, output=tmp_path / "last.csv")
    assert compare(tmp_path / "last.csv", result, metrics="ate").comparisons[0].mean == 0
    with pytest.raises(InputError, match="true poses"):
        compare(tmp_path / "last.csv", tmp_path / "base/x.json")
