import csv
import io
import json
import math
from dataclasses import replace

import numpy as np
import pytest
import scipy.stats

from splatscore import InputError, ablate, compare, geometry, pareto, save, table
from splatscore.model.decision import Decision
from splatscore.model.metric import MetricDescription
from tests.support.results import codes, feed_forward_result, result_of
from tests.support.scenes import noisy, textured, write_folder

RANDOM = np.random.default_rng(0)
BASE = RANDOM.normal(28, 2, 30)
GAIN = RANDOM.normal(0.5, 0.3, 30)


def only(*sides, **options):
    (found,) = compare(*sides, **options).comparisons
    return found


def saved(path, result):
    save(result, path)
    return path


def test_a_few_views_give_the_paired_t_test():
    a, b = BASE[:6], BASE[:6] + GAIN[:6]
    found, peer = only(result_of("a", psnr=a), result_of("b", psnr=b)), scipy.stats.ttest_rel(b, a)
    assert (found.low, found.high, found.p_value) == pytest.approx((*peer.confidence_interval(), peer.pvalue))
    assert (found.verdict, found.unit, found.count) == ("better", "view", 6)


def test_positive_favours_the_candidate_where_lower_is_better():
    found = only(result_of("a", lpips=BASE), result_of("b", lpips=BASE + GAIN))
    assert found.mean == pytest.approx(-GAIN.mean())
    assert (found.verdict, found.wins, found.losses) == ("worse", sum(GAIN < 0), sum(GAIN > 0))


@pytest.mark.parametrize("interval", ["calibrated", "percentile", "block"])
def test_swapping_mirrors_and_identical_inputs_are_inconclusive(interval):
    a, b = result_of("a", psnr=BASE), result_of("b", psnr=BASE + GAIN)
    forward, backward, same = (only(*pair, interval=interval) for pair in ((a, b), (b, a), (a, a)))
    assert (forward.low, forward.high) == pytest.approx((-backward.high, -backward.low))
    assert (same.mean, same.low, same.high, same.p_value, same.verdict, same.ties) == (0, 0, 0, 1, "inconclusive", 30)


def test_the_same_seeds_in_another_order_are_inconclusive():
    runs = [result_of(psnr=BASE + shift) for shift in (0.1, 0.7, 0.3)]
    assert only(runs, runs[::-1]).mean == 0


def test_the_percentile_bootstrap_agrees_with_scipy_and_is_seeded():
    sides = result_of("a", psnr=BASE), result_of("b", psnr=BASE + GAIN)
    first, again, other = (only(*sides, interval="percentile", seed=seed) for seed in (1, 1, 2))
    peer = scipy.stats.bootstrap((GAIN,), np.mean, method="percentile", rng=0).confidence_interval
    # Two sets of 10,000 resamples differ by about 0.002 here, in an interval 0.2 wide.
    assert (first.low, first.high) == pytest.approx(peer, abs=0.006)
    assert first.low == again.low != other.low


def test_the_verdict_follows_the_corrected_test():
    base, close = result_of("a", psnr=[0] * 5), result_of("b", psnr=[1.2, 0.2, 0.9, 0.1, 0.7])
    others = [result_of(f"others{k}", psnr=[0.1, -0.1, 0.2, -0.2, 0]) for k in range(3)]
    alone, among = only(base, close), compare(base, close, *others).comparisons[0]
    assert (alone.verdict, among.verdict) == ("better", "inconclusive")
    assert among.p_corrected == pytest.approx(4 * alone.p_value)


def test_the_detectable_effect_is_found_four_times_in_five():
    found = only(result_of("a", psnr=BASE[:7]), result_of("b", psnr=BASE[:7] + GAIN[:7]))
    power = scipy.stats.nct.sf(scipy.stats.t.ppf(0.975, 6), 6, found.detectable / scipy.stats.sem(GAIN[:7]))
    assert power == pytest.approx(0.8, abs=0.01)


def test_the_views_to_look_at_and_the_largest_parts():
    deltas = [3, 0, 10, 1, 9, 2, 8, 4, 7, 5, 6]
    found = only(result_of("a", psnr=[20] * 11), result_of("b", psnr=np.add(deltas, 18)))
    assert (found.typical.name, found.gain.name, found.regression.name) == ("r_9", "r_4", "r_3")
    assert (found.top, found.top_share) == (["r_2", "r_4", "r_6"], pytest.approx(21 / 33))


def test_infinite_scores_tie_or_count_outside_the_mean():
    answer = compare(
        result_of("a", psnr=[math.inf, 20, math.inf, 20, 21]), result_of("b", psnr=[math.inf, math.inf, 30, 21, 23])
    )
    (found,) = answer.comparisons
    assert (found.mean, found.count, found.wins, found.losses, found.ties) == (1.5, 2, 3, 1, 1)
    assert [f.evidence["views"] for f in answer.findings if f.code == "infinite-score"] == [["r_1", "r_2"]]
    json.dumps(answer.to_dict(), allow_nan=False)


def test_a_view_is_a_gain_or_a_regression_only_if_its_sign_agrees():
    low, high = result_of("a", psnr=BASE), result_of("b", psnr=BASE + 2 + GAIN)
    assert only(low, high).regression is None and only(low, high).gain.delta > 0
    assert only(high, low).gain is None and only(high, low).regression.delta < 0


def test_pooled_scores_are_resampled_as_ratios_of_sums():
    random = np.random.default_rng(2)
    weights = random.uniform(1, 50, 40)
    errors = weights * random.uniform(0.001, 0.01, (2, 40))
    sides = [
        result_of(
            name,
            pools={"glass/psnr": list(zip(own, weights, strict=True))},
            **{"glass/psnr": -10 * np.log10(own / weights)},
        )
        for name, own in zip("ab", errors, strict=True)
    ]

    def gain(a, b, axis):
        return 10 * np.log10(a.sum(axis) / b.sum(axis))

    peer = scipy.stats.bootstrap(errors, gain, paired=True, method="percentile", rng=0)
    found, calibrated = only(*sides, interval="percentile"), only(*sides)
    assert found.mean == pytest.approx(gain(*errors, 0))
    assert (found.low, found.high) == pytest.approx(peer.confidence_interval, abs=0.06)
    assert 1.96 < (calibrated.high - calibrated.mean) / peer.standard_error < 4


def test_a_region_is_compared_on_the_views_that_have_it():
    a = result_of("a", **{"glass/psnr": [20, None, 22, 23]})
    answer = compare(a, result_of("b", **{"glass/psnr": [21, None, 24, None]}))
    assert (answer.comparisons[0].mean, answer.comparisons[0].count) == (1.5, 2)
    assert "unpaired-views" in codes(answer)


def test_the_scene_is_the_unit():
    shifts = [0.5, 0.1, -0.2, 0.4]
    a, b = (
        {f"s{k}": result_of(truth=f"{k}" * 16, psnr=BASE[: 5 + 5 * k] + gain * shift) for k, shift in enumerate(shifts)}
        for gain in (0, 1)
    )
    answer = compare(a, b, names=["a", "b"])
    (found,) = answer.comparisons
    assert (found.low, found.high) == pytest.approx(scipy.stats.ttest_1samp(shifts, 0).confidence_interval())
    assert (found.unit, found.wins, answer.methods[0].scenes) == ("scene", 3, ["s0", "s1", "s2", "s3"])
    assert "few-scenes" not in codes(answer)
    assert only(list(a.values()), list(b.values())[::-1]).low == pytest.approx(found.low)
    with pytest.raises(InputError, match=r"b lacks s3.*audit"):
        compare(a, dict(list(b.items())[:3]), names=["a", "b"])


def test_seeds_alone_give_welchs_test_and_limit_the_bootstraps():
    a, b = [27.0, 27.3, 26.8], [27.9, 27.2, 28.4, 27.7]
    rows = [{"method": m, "seed": k, "psnr": v} for m, values in (("a", a), ("b", b)) for k, v in enumerate(values)]
    assert only(rows).p_value == pytest.approx(scipy.stats.ttest_ind(b, a, equal_var=False).pvalue)
    scenes = [row | {"scene": scene} for row in rows for scene in "xyz"]
    # The scenes agree exactly, so both bootstraps have the width that the seeds alone give.
    widths = [
        found.high - found.low for found in (only(scenes, interval=k) for k in ("calibrated", "scenes", "nested"))
    ]
    assert widths == pytest.approx([widths[0]] * 3)
    assert widths[0] > 3.92 * math.sqrt((np.var(a, ddof=1) / 3 + np.var(b, ddof=1) / 4) / 3)


def test_the_nested_bootstrap_adds_the_noise_of_seeds_to_that_of_scenes():
    random = np.random.default_rng(0)
    scores = random.normal(size=(2, 30, 1)) + random.normal(size=(2, 30, 2))
    rows = [{"method": "ab"[m], "scene": s, "seed": k, "psnr": 30 + v} for (m, s, k), v in np.ndenumerate(scores)]
    between, within = np.var(np.diff(scores.mean(axis=2), axis=0)), scores.var(axis=2).sum(axis=0).mean() / 2
    for interval, variance in ("scenes", between), ("nested", between + within):
        found = only(rows, interval=interval)
        assert (found.high - found.low) / 3.92 == pytest.approx(math.sqrt(variance / 30), rel=0.03)


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        ({"psnr": BASE, "axes": {"quantiser": "floor"}}, "quantiser"),
        ({"psnr": BASE, "truth": "f" * 16}, "prepared ground truth"),
        ({"psnr": BASE[:20]}, "r_20"),
    ],
)
@pytest.mark.parametrize("suffix", [".json", ".csv"])
def test_results_that_are_not_comparable_are_refused(tmp_path, cli, other, cause, suffix):
    a, b = (
        saved(tmp_path / "a.json", result_of("a", psnr=BASE)),
        saved(tmp_path / f"b{suffix}", result_of("b", **other)),
    )
    outcome = cli("compare", a, b)
    assert outcome.status == 2
    assert cause in outcome.err and "audit" in outcome.err


def test_a_shuffled_per_view_file_is_put_in_order_and_its_protocol_is_unknown(tmp_path):
    drift = np.linspace(-1, 2, 30) + GAIN
    for name, values in ("a", BASE), ("b", BASE + drift):
        scores = {f"r_{k}.png": values[k] for k in RANDOM.permutation(30)}
        (tmp_path / name).mkdir()
        (tmp_path / name / "per_view.json").write_text(
            json.dumps({"ours_7000": {"PSNR": {}}, "ours_30000": {"PSNR": scores}})
        )
    answer = compare(tmp_path / "a/per_view.json", tmp_path / "b")
    assert answer.comparisons[0].low == pytest.approx(only(result_of(psnr=BASE), result_of(psnr=BASE + drift)).low)
    assert [(method.name, method.protocol) for method in answer.methods] == [("a", "unknown"), ("b", "unknown")]
    assert {"unknown-protocol", "one-run", "few-scenes", "last-iteration"} <= codes(answer)


def test_a_folder_or_pattern_gives_scenes_and_seeds(tmp_path, cli):
    for method, gain in ("base", 0), ("ours", 1):
        for k, scene in enumerate(["bike", "room", "tree"]):
            for seed in range(2):
                result = result_of("renders", truth=f"{k}" * 16, psnr=BASE + gain * k + seed / 10)
                saved(tmp_path / method / scene / f"seed{seed}.json", result)
    answer = cli("compare", tmp_path / "base", f"mine={tmp_path}/ours/*/*.json", "--json").json
    assert [(m["name"], m["runs"], m["scenes"]) for m in answer["methods"]] == [
        (name, 6, ["bike", "room", "tree"]) for name in ("base", "mine")
    ]
    assert answer["comparisons"][0]["mean"] == pytest.approx(1)


def test_run_folders_are_scored_under_one_protocol(tmp_path):
    truth = {f"{k:05d}": textured(k) for k in range(5)}
    for run, levels in ("rough", 12), ("fine", 3):
        write_folder(tmp_path / run / "test/ours_100/gt", truth)
        write_folder(tmp_path / run / "test/ours_100/renders", {k: noisy(v, 1, levels) for k, v in truth.items()})
    answer = compare(tmp_path / "rough", tmp_path / "fine", metrics="psnr")
    assert answer.comparisons[0].mean == pytest.approx(20 * math.log10(4), abs=0.3)
    assert {method.protocol for method in answer.methods} == {"standard"}


def test_the_fit_to_training_views_never_passes_for_quality(tmp_path, cli):
    rows = [
        {"method": m, "scene": s, "split": split, "psnr": 20 + s + gain * (split == "train"), "loss": 1 - gain}
        for m, gain in (("a", 0), ("b", 1))
        for s in range(3)
        for split in ("train", "test")
    ]
    assert (only(rows).metric, only(rows).mean) == ("psnr", 0)
    assert compare(rows, metrics="loss").held_out is False
    files = [saved(tmp_path / f"{name}.json", result_of(name, split="train", psnr=BASE)) for name in "ab"]
    assert "not test quality" in cli("compare", *files, "--format", "latex").out


def test_a_gain_in_ssim_alone_is_noted():
    a = result_of("a", psnr=BASE, ssim=BASE / 40)
    assert "ssim-only" in codes(compare(a, result_of("b", psnr=BASE, ssim=(BASE + GAIN) / 40)))
    assert "ssim-only" not in codes(compare(a, result_of("b", psnr=BASE + GAIN, ssim=(BASE + GAIN) / 40)))


def test_output_files_keep_text_as_text_and_spare_the_inputs(tmp_path, cli):
    a, b = (saved(tmp_path / f"{k}.json", result_of(n, psnr=BASE - k * GAIN)) for k, n in enumerate(["a", "=SUM(A1)"]))
    assert cli("compare", a, b, "-o", tmp_path / "out.csv").status == 0
    (row,) = csv.DictReader(io.StringIO((tmp_path / "out.csv").read_text()))
    assert (row["candidate"], float(row["mean"])) == ("'=SUM(A1)", pytest.approx(-GAIN.mean()))
    before = a.read_bytes()
    assert cli("compare", a, b, "-o", a).status == cli("compare", a, b, "-o", tmp_path / "out.xyz").status == 2
    assert a.read_bytes() == before


@pytest.mark.parametrize(
    ("file", "where", "method", "means"),
    [
        ("3dgs_mipnerf360", None, "3dgs-30k", ["27.205", "0.8151", "0.2143"]),
        ("3dgs_mipnerf360", None, "mipnerf360-paper", ["27.691", "0.7917", "0.2370"]),
        ("3dgs_tandt_deepblending", "dataset=tanksandtemples", "3dgs-30k", ["23.142", "0.8405", "0.1830"]),
        ("3dgs_tandt_deepblending", "dataset=deepblending", "3dgs-30k", ["29.405", "0.9025", "0.2425"]),
        ("3dgs_blender", None, "3dgs-30k", ["33.314"]),
        ("2dgs_dtu_chamfer", None, "2dgs-paper", ["0.7993"]),
        ("2dgs_dtu_chamfer", None, "2dgs-code", ["0.7427"]),
    ],
)
def test_published_means(data, file, where, method, means):
    answer = compare(data / f"papers/{file}.csv", baseline=method, where=where)
    for found, printed in zip(answer.methods[0].mean.values(), means, strict=True):
        assert found == pytest.approx(float(printed), abs=0.51 * 10 ** -len(printed.partition(".")[2]))


def test_five_methods(data):
    table = data / "metrics/five-methods-runs.csv"
    rows = list(csv.DictReader(io.StringIO(table.read_text())))
    base, speedy = (
        np.reshape([float(row["psnr"]) for row in rows if row["method"] == name], (11, 3)).mean(axis=1)
        for name in ("original_3dgs", "speedy_splat")
    )
    found = only(table, "original_3dgs", "speedy_splat", metrics="psnr")
    assert (found.low, found.high) == pytest.approx(scipy.stats.ttest_rel(speedy, base).confidence_interval())


def test_a_seed_without_a_score_is_refused():
    rows = [{"method": m, "seed": k, "psnr": None if (m, k) == ("b", 2) else 20 + k} for m in "ab" for k in range(3)]
    with pytest.raises(InputError, match="line 6: psnr is missing"):
        compare(rows)
    assert only(rows, where="seed=0,1").mean == 0


def test_unlike_regions_are_not_sent_to_an_audit():
    with_regions = replace(result_of("b", psnr=BASE, truth="f" * 16), details={"regions": {"edges": {}}})
    with pytest.raises(InputError, match="Score both with the same --regions"):
        compare(result_of("a", psnr=BASE), with_regions)


@pytest.mark.parametrize(("deltas", "text"), [([2, 1, 1], "50% of it"), ([2, -1, -0.9], "the whole difference")])
def test_the_details_say_how_much_of_the_difference_one_view_makes(tmp_path, deltas, text):
    compare(result_of("a", psnr=[0, 0, 0]), result_of("b", psnr=deltas), details=True, output=tmp_path / "out.md")
    assert f"One view accounts for {text}" in (tmp_path / "out.md").read_text()


@pytest.mark.parametrize(
    ("metric", "axes"), [("glass/psnr", {}), ("depth_rmse", {}), ("psnr", {"aggregation": "pooled"})]
)
def test_a_csv_gives_the_pooled_answer_of_its_result(tmp_path, metric, axes):
    results = [
        result_of(name, axes=axes, pools={metric: pools}, **{metric: scores}, ssim=[0.8, 0.9, 0.7])
        for name, scores, pools in (
            ("a", [20, 30, 30], [(1, 100), (0.001, 1), (0.002, 2)]),
            ("b", [17, 40, 40], [(2, 100), (0.0001, 1), (0.0002, 2)]),
        )
    ]
    tables = [saved(tmp_path / f"{result.name}.csv", result) for result in results]
    expected = only(*results, metrics=metric)
    assert expected.mean < 0 and only(*tables, metrics=metric).mean == pytest.approx(expected.mean)
    assert only(results[0], tables[1], metrics=metric).p_value == pytest.approx(expected.p_value)
    assert {found.metric for found in compare(*tables).comparisons} == {metric, "ssim"}
    pointing = [{"method": name, "signature": results[0].signature, "result": results[0]} for name in "ab"]
    assert only(pointing, metrics=metric).ties == 3
    tables[1].write_text(tables[1].read_text().replace("pool_weight", "other"))
    with pytest.raises(InputError, match="lacks the weights"):
        compare(*tables)


def test_sorting_the_rows_of_a_results_csv_changes_nothing(tmp_path):
    a, b = result_of("a", psnr=BASE), result_of("b", psnr=BASE + np.sin(np.arange(30) / 4) + 0.3)
    by_score = saved(tmp_path / "a.csv", replace(a, views=sorted(a.views, key=lambda view: view.scores["psnr"])))
    assert only(by_score, b).p_value == only(b, by_score).p_value == only(a, b).p_value


def test_an_arrow_against_the_usual_direction_must_be_confirmed():
    rows = [{"method": name, "PSNR ↑": 30, "Accuracy (%) ↑": share} for name, share in (("a", 80), ("b", 90))]
    with pytest.raises(InputError, match="accuracy:max"):
        compare(rows)
    assert (only(rows, metrics="accuracy:max").mean, only(rows, metrics="psnr").mean) == (10, 0)


def test_a_surfaces_regions_are_compared(tmp_path):
    line = np.outer(np.arange(100.0), [1, 0, 0])
    boxes = {"end": [(90, -1, -1), (99, 1, 1)]}
    whole, cut = (geometry(points, line, threshold=0.5, box=boxes) for points in (line, line[:90]))
    answer = compare(whole, cut, output=tmp_path / "out.md")
    assert [(item.metric, item.mean) for item in answer.comparisons if "/" in item.metric] == [("end/fscore", -1)]
    assert "F-score (end)" in (tmp_path / "out.md").read_text()
    assert only(whole, cut, metrics="end/completeness").mean == -5.5
    geometry(line, line, threshold=0.5, output=tmp_path / "surface.csv")
    with pytest.raises(InputError, match=r"NAME\.json"):
        compare(whole, tmp_path / "surface.csv")


def test_two_scenes_that_agree_by_luck_keep_the_uncertainty_within_them():
    noise = np.array([1.0, -0.8, 0.7, -1.1, 0.6, -0.4])
    base, ours = (
        {s: result_of(truth=s * 16, psnr=25 + gain * (noise + shift)) for s, shift in (("a", 0.2005), ("b", 0.2007))}
        for gain in (0, 1)
    )
    found = only(base, ours)
    # The mean of two scenes of six views each has ten degrees of freedom.
    width = scipy.stats.t.ppf(0.975, 10) * scipy.stats.sem(noise) / math.sqrt(2)
    assert (found.low, found.high) == pytest.approx((0.2006 - width, 0.2006 + width))
    assert (found.verdict, found.unit) == ("inconclusive", "scene")


@pytest.mark.parametrize(
    ("a", "b", "expected"), [(True, True, True), (True, None, None), (None, None, None), (False, None, False)]
)
def test_held_out_needs_evidence_from_every_run(a, b, expected):
    sides = [replace(result_of(name, psnr=BASE), held_out=own) for name, own in (("a", a), ("b", b))]
    answers = compare(*sides), pareto(*sides), ablate(dict(enumerate(sides)), factors="f")
    assert [answer.held_out for answer in answers] == [expected] * 3


def test_a_table_does_not_show_that_its_views_were_held_out(tmp_path, cli):
    (tmp_path / "t.csv").write_text("method,psnr\na,27\nb,28\n")
    assert cli("compare", tmp_path / "t.csv", "--json").json["held_out"] is None
    assert "training views" not in cli("compare", tmp_path / "t.csv").out


def test_a_run_that_trained_on_the_views_is_not_compared_with_one_that_did_not():
    with pytest.raises(InputError, match="b was trained on the views"):
        compare(*(replace(result_of(name, psnr=BASE), held_out=name == "a") for name in "ab"))


def test_the_output_is_one_sentence_and_one_table(tmp_path, cli):
    rows = "".join(f"base,{k},{25 + k},0.2\nours,{k},{25 + k + gain},0.2\n" for k, gain in enumerate([0.3, 0.35, 0.4]))
    (tmp_path / "t.csv").write_text("method,scene,psnr,lpips\n" + rows)
    short, long = (
        cli("compare", tmp_path / "t.csv", "--format", "markdown", *more).out for more in ([], ["--details"])
    )
    sentence = (
        "Over 3 scenes, ours is better than base in PSNR by 0.350 dB (26.350 against 26.000, 95% interval 0.226 to "
        "0.474, p = 0.007); ours is not significantly different in LPIPS."
    )
    assert short.startswith(sentence) and cli("compare", tmp_path / "t.csv", "--json").json["summary"] == sentence
    assert (short.count("\n| :--"), long.count("\n| :--")) == (1, 3)
    reverse = compare(tmp_path / "t.csv", "ours").summary
    assert "base is worse than ours in PSNR by 0.350 dB (26.000 against 26.350, 95% interval 0.226 to 0.474" in reverse


def test_the_best_of_several_is_tested_over_all_pairs():
    scores = {"a": BASE[:6], "b": BASE[:6] + 2 + GAIN[:6], "c": BASE[:6] + 1.9 + GAIN[6:12]}
    answer = compare(*(result_of(name, psnr=own) for name, own in scores.items()))
    assert answer.best == max(scores, key=lambda name: scores[name].mean())
    for row in answer.against_best:
        peer = scipy.stats.ttest_rel(scores[row.candidate], scores[answer.best])
        assert row.p_corrected == pytest.approx(min(1, 3 * peer.pvalue))
    assert [row.verdict for row in answer.against_best] == ["worse", "inconclusive"]
    assert "is not significantly ahead of" in answer.summary and "b and c are better" in answer.summary


def test_a_users_own_metric_takes_its_direction_from_the_result(tmp_path):
    def described(name, scores, higher):
        metric = MetricDescription("EdgeError", higher_is_better=higher, label="Edge error", digits=2)
        return saved(
            tmp_path / f"{name}.json", replace(result_of(name, EdgeError=scores), metrics={metric.name: metric})
        )

    a, b = described("a", BASE, False), described("b", BASE - GAIN, False)
    assert (only(a, b).verdict, only(a, b, metrics="EdgeError").mean) == ("better", pytest.approx(GAIN.mean()))
    assert f"in Edge error by {GAIN.mean():.2f} " in compare(a, b).summary
    with pytest.raises(InputError, match="two different metrics"):
        compare(a, described("c", BASE, True))


def test_fitted_scores_are_compared_only_with_scores_of_the_same_fit():
    def fitted(name, fit, gain):
        return result_of(name, axes={"fit_poses": fit}, psnr=BASE, **{"fit/psnr": BASE + gain})

    raw, whole = result_of("raw", psnr=BASE), fitted("whole", "whole", 5)
    assert (only(raw, whole).metric, only(raw, whole).mean) == ("psnr", 0)
    with pytest.raises(InputError, match="raw has no fit/psnr"):
        compare(raw, whole, metrics="fit/psnr")
    with pytest.raises(InputError, match="fit_poses"):
        compare(whole, fitted("half", "left-half", 4))
    answer = compare(whole, fitted("other", "whole", 6))
    assert {row.metric: row.mean for row in answer.comparisons} == pytest.approx({"psnr": 0, "fit/psnr": 1})
    assert answer.held_out is None


@pytest.mark.parametrize("suffix", [".json", ".csv"])
def test_a_feed_forward_result_is_compared_over_its_scenes(tmp_path, suffix):
    sizes = [2, 3, 9, 3, 4, 2]
    gains = [shift + GAIN[:size] / 10 for shift, size in zip([0.5, 0.1, 2.0, -0.2, 0.4, 0.3], sizes, strict=True)]
    a, b = (feed_forward_result(name, [25 + share * own for own in gains]) for name, share in (("a", 0), ("b", 1)))
    answer = compare(saved(tmp_path / f"a{suffix}", a), saved(tmp_path / f"b{suffix}", b))
    (found,), means = answer.comparisons, [own.mean() for own in gains]
    assert (found.low, found.high) == pytest.approx(scipy.stats.ttest_1samp(means, 0).confidence_interval())
    assert (found.unit, found.count, found.wins, len(answer.methods[0].scenes)) == ("scene", 6, 5, 6)
    assert answer.methods[1].mean["psnr"] == pytest.approx(25 + np.mean(means)) == found.candidate_mean
    third = found.scenes[2]
    assert (third.low, third.high) == pytest.approx(scipy.stats.ttest_1samp(gains[2], 0).confidence_interval())
    resampled = only(a, b, interval="scenes")
    assert found.low < resampled.low < resampled.high < found.high and resampled.high - resampled.low > 0.8
    assert only(a, b, interval="nested").low == resampled.low


def test_two_datasets_may_each_have_a_scene_of_one_name():
    scores = {("indoor", "room"): 30, ("outdoor", "room"): 20, ("outdoor", "tree"): 22}
    rows = [
        {"method": method, "dataset": dataset, "scene": scene, "psnr": psnr + gain}
        for method, gain in (("base", 0), ("ours", 1))
        for (dataset, scene), psnr in scores.items()
    ]
    base, ours = compare(rows).methods
    assert (base.scenes, base.mean, ours.mean) == (
        ["indoor/room", "outdoor/room", "outdoor/tree"],
        {"psnr": 24},
        {"psnr": 25},
    )


def test_a_result_whose_keys_were_sorted_is_found_in_its_folder(tmp_path):
    for method in "base", "ours":
        (tmp_path / method).mkdir()
        for seed in 0, 1:
            stored = result_of(method, psnr=[30 + seed, 31 + seed]).to_dict()
            stored["details"]["times"] = {f"view{view}": view for view in range(50)}
            (tmp_path / method / f"seed{seed}.json").write_text(json.dumps(stored, sort_keys=seed == 1))
        (tmp_path / method / "log.json").write_text(json.dumps({"note": "x" * 300, "last": stored}))
    assert [method.runs for method in compare(tmp_path / "base", tmp_path / "ours").methods] == [2, 2]


@pytest.mark.parametrize("command", [compare, table])
@pytest.mark.parametrize(
    ("first", "second", "is_doubtful"),
    [
        (("off", "assumed"), ("on", "measured"), True),
        (("off", "assumed"), ("off", "measured"), False),
        (("off", "measured"), ("on", "measured"), False),
        (("off", "assumed"), ("on", "model"), False),
    ],
)
def test_a_difference_in_antialiasing_that_was_only_assumed_is_named(tmp_path, command, first, second, is_doubtful):
    for name, decision in ("a", first), ("b", second):
        result = replace(result_of(name, psnr=BASE), decisions={"antialiasing": Decision(*decision, "")})
        save(result, tmp_path / name / "garden.json")
    answer = compare(tmp_path / "a", tmp_path / "b") if command is compare else table(tmp_path)
    assert ("unlike-antialiasing" in codes(answer)) == is_doubtful
