"""Tables in the layouts that people keep give the result of a tidy CSV, and impossible ones give none."""

import pytest

from splatscore import InputError, ablate, compare, curves, pareto
from splatscore.stats.columns import direction_of
from tests.support.results import codes

ROWS = "base,shed,25\nbase,pond,27.5\nbase,attic,30\nours,shed,25.3\nours,pond,27.85\nours,attic,30.4\n"
MARKDOWN = "".join(f"| {line.replace(',', ' | ')} |\n" for line in ROWS.splitlines())


def written(tmp_path, text, name="t.csv"):
    (tmp_path / name).write_text(text, encoding="utf-8")
    return tmp_path / name


def assert_is_the_tidy_result(answer):
    found = answer.comparisons[0]
    assert len(answer.methods) == 2
    assert (answer.baseline, found.candidate, found.metric) == ("base", "ours", "psnr")
    assert (found.mean, found.p_value) == pytest.approx((0.35, 0.006734), abs=1e-6)
    assert [scene.name for scene in found.scenes] == ["shed", "pond", "attic"]


@pytest.mark.parametrize("file", ["markdown-table/results.md", "scenes-as-columns/psnr.csv"])
def test_the_shared_cases(cases, file):
    assert_is_the_tidy_result(compare(cases / file))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("t.csv", "method,scene,psnr\n" + ROWS),
        ("t.csv", "# method,scene,psnr\n" + ROWS),
        ("t.csv", "#method,scene,psnr\n" + ROWS),
        ("t.csv", "# made by eval.py\n# method, scene, psnr\n" + ROWS),
        ("t.csv", "# made today, by me, on one GPU\nmethod,scene,psnr\n" + ROWS + "# base,cellar,12\n"),
        ("t.csv", "#,method,scene,psnr\n" + "".join(f"{k},{row}\n" for k, row in enumerate(ROWS.splitlines()))),
        ("t.csv", "method,scene,psnr\n-,-,dB\n" + ROWS),
        ("t.csv", "method,scene,psnr\nname,name,[dB]\n" + ROWS),
        ("t.csv", "# method,scene,psnr\nunit,text,(dB)\n" + ROWS),
        ("t.md", "# Results\n\nSee [a](b).\n\n| Method | Scene | PSNR ↑ |\n|:--|:-:|--:|\n" + MARKDOWN + "\nA note.\n"),
        (
            "t.md",
            "Method | Scene | PSNR\n-|-|-\n" + MARKDOWN.replace("ours", "**ours**").replace("25.3", "<u>25.3</u>"),
        ),
        ("psnr.md", "|Method|shed|pond|attic|Avg.|\n|-|-|-|-|-|\n|base|25|27.5|30|27.5|\n|ours|25.3|27.85|30.4|27.85|"),
        ("psnr.csv", "Method,Year,shed,pond,attic,Rank\nbase,2023,25,27.5,30,2\nours,2024,25.3,27.85,30.4,1\n"),
        ("psnr.csv", "scene,base,ours,Δ\nshed,25,25.3,0.3\npond,27.5,27.85,0.35\nattic,30,30.4,0.4\n"),
        ("m360_psnr.csv", "scene,base,ours\nshed,25,25.3\npond,27.5,27.85\nattic,30,30.4\nmean,27.5,27.85\n"),
        ("t.csv", "method,metric,shed,pond,attic\nbase,PSNR,25,27.5,30\nours,PSNR,25.3,27.85,30.4\n"),
    ],
)
def test_each_layout_gives_the_tidy_result(tmp_path, name, text):
    assert_is_the_tidy_result(compare(written(tmp_path, text, name)))


PAPER_ROWS = "base,25,0.80,27.5,0.82,30,0.84\nours,25.3,0.81,27.85,0.84,30.4,0.87\n"
METRICS = "PSNR ↑,SSIM ↑," * 2 + "PSNR ↑,SSIM ↑\n"
PAPER = f",shed,,pond,,attic,\nMethod,{METRICS}{PAPER_ROWS}"


def as_markdown(text):
    first, *others = (f"| {line.replace(',', ' | ')} |\n" for line in text.splitlines())
    return first + "|-" * (first.count("|") - 1) + "|\n" + "".join(others)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("t.csv", PAPER),
        ("t.csv", "Table 1: our results,,,,,,\n\n" + PAPER + "Best in bold,,,,,,\n"),
        ("t.csv", PAPER.replace(",", ";").replace(".", ",")),
        ("t.csv", f"Method,shed,,pond,,attic\n,{METRICS}{PAPER_ROWS}"),
        ("t.csv", f",shed,,pond,,attic,\n,{METRICS}{PAPER_ROWS}"),
        ("t.csv", f"Scene,shed,,pond,,attic,\nMethod|Metric,{METRICS}{PAPER_ROWS}"),
        ("t.csv", f"scene,shed,shed,pond,pond,attic,attic\nmetric,{METRICS}method,,,,,,\n{PAPER_ROWS}"),
        ("t.csv", f",shed,,pond,,attic,\nMethod,{METRICS},dB,,dB,,dB,\n{PAPER_ROWS}"),
        ("t.md", as_markdown(PAPER.replace("ours", "**ours**"))),
        ("t.md", as_markdown(f"Method,,shed,,pond,,attic\n,{METRICS}{PAPER_ROWS}")),
        (
            "t.csv",
            ",shed,,pond,,attic,,Average,,\nMethod,PSNR,SSIM,PSNR,SSIM,PSNR,SSIM,PSNR,SSIM,Comment\n"
            "base,25,0.80,27.5,0.82,30,0.84,27.5,0.82,old\nours,25.3,0.81,27.85,0.84,30.4,0.87,27.85,0.84,\n",
        ),
        (
            "t.csv",
            "Method,PSNR,,,SSIM,,\n,shed,pond,attic,shed,pond,attic\n"
            "base,25,27.5,30,0.80,0.82,0.84\nours,25.3,27.85,30.4,0.81,0.84,0.87\n",
        ),
        *(
            (
                "t.csv",
                f"{upper},base,,ours,\n{lower},PSNR,SSIM,PSNR,SSIM\n"
                "shed,25,0.80,25.3,0.81\npond,27.5,0.82,27.85,0.84\nattic,30,0.84,30.4,0.87\n",
            )
            for upper, lower in [("", "Scene"), ("Scene", ""), ("Method", "Metric"), ("", "Dataset")]
        ),
    ],
)
def test_a_header_of_two_rows_gives_the_tidy_result(tmp_path, name, text):
    answer = compare(written(tmp_path, text, name))
    assert_is_the_tidy_result(answer)
    assert [scene.mean for scene in answer.comparisons[1].scenes] == pytest.approx([0.01, 0.02, 0.03])


def test_two_rows_with_one_metric_under_each_scene(tmp_path):
    text = ",shed,pond,attic\nMethod,PSNR,PSNR,PSNR\nbase,25,27.5,30\nours,25.3,27.85,30.4\n"
    assert_is_the_tidy_result(compare(written(tmp_path, text)))


def test_a_last_column_of_costs_belongs_to_all_scenes(tmp_path):
    text = ",x,,y,,\nMethod,PSNR,SSIM,PSNR,SSIM,FPS\na,25,0.8,27,0.9,100\nb,24,0.7,26,0.8,300\n"
    assert pareto(written(tmp_path, text)).points[1].values == {"psnr": 25, "ssim": 0.75, "fps": 300}


@pytest.mark.parametrize(("groups", "where"), [("Train,,Test,", None), ("3 views,,6 views,", "setting=6 views")])
def test_splits_and_settings_above_the_metrics_are_not_scenes(tmp_path, groups, where):
    text = f",{groups}\nMethod,PSNR,SSIM,PSNR,SSIM\na,30,0.9,25,0.8\nb,35,0.95,24,0.7\n"
    found = compare(written(tmp_path, text), where=where).comparisons[0]
    assert (found.mean, found.unit) == (-1, "none")


def test_an_ablation_with_scenes_above_its_metrics(tmp_path):
    (effect, _) = ablate(written(tmp_path, PAPER.replace("Method", "depth")), factors="depth").effects
    assert (effect.value, effect.p_value) == pytest.approx((0.35, 0.006734), abs=1e-6)


def test_an_ablation_does_not_average_settings_as_seeds():
    rows = [{"f": on, "setting": views, "psnr": 20 + on + views} for on in (0, 1) for views in (3, 6)]
    with pytest.raises(InputError, match="an earlier row"):
        ablate(rows, factors="f")


@pytest.mark.parametrize(
    ("headings", "methods", "unit", "gain"),
    [
        ("24,37", 2, "scene", 1.5),
        ("seed0,seed1", 2, "seed", 1.5),
        ("train,test", 2, "none", 2),
        ("7K,30K", 4, "none", 1),
    ],
)
def test_the_headings_of_a_wide_table_say_what_its_columns_are(tmp_path, headings, methods, unit, gain):
    answer = compare(written(tmp_path, f"Method,{headings}\na,20,21\nb,21,23\n", "psnr.csv"))
    assert (len(answer.methods), answer.comparisons[0].unit, answer.comparisons[0].mean) == (methods, unit, gain)


def test_a_loggers_prefix_is_not_a_region():
    rows = [{"name": name, "test/psnr": 27, "test/ssim": ssim} for name, ssim in (("a", 0.9), ("b", 0.8))]
    assert not compare(rows, fail_if="worse").gate.passed


@pytest.mark.parametrize(("heading", "severity"), [("LPIPS ×100", "warning"), ("psnr_std", "info"), ("year", "info")])
def test_a_skipped_column_is_a_warning_if_it_may_be_a_score(heading, severity):
    answer = compare([{"method": name, "psnr": 27, heading: 21} for name in "ab"])
    assert [finding.severity for finding in answer.findings if finding.code == "skipped-columns"] == [severity]


def test_a_wide_table_must_say_which_metric_it_holds(tmp_path):
    table = written(tmp_path, "Method,shed,pond,attic\nbase,25,27.5,30\nours,25.3,27.85,30.4\n")
    with pytest.raises(InputError, match="columns are scenes, say what they hold"):
        compare(table)
    assert_is_the_tidy_result(compare(table, metrics="psnr"))


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("t.md", "No table here.", "no Markdown table"),
        ("t.md", "|method|psnr|\n|-|-|\n|a|1|\n\nand\n\n|method|ssim|\n|-|-|\n|a|1|", "2 tables"),
        ("t.md", "|method|psnr|\n|-|-|\n|a|1|\n|b|v2|28|", "line 4: 3 cells"),
        ("t.csv", PAPER.replace("pond", ""), "two columns are called"),
        ("t.csv", PAPER.replace("27.85", "-"), "ours has no psnr on pond"),
        ("t.csv", "method,psnr,ssim\na,failed,failed\nb,27,0.9\nc,28,0.9", "line 2: psnr is 'failed'"),
        ("t.csv", "method,lpips\na,0.2\nb,21.4", "line 3: lpips has values above 2"),
        ("t.csv", "method,psnr\na,27\nb,-1", "line 3: psnr has values below 0"),
        ("t.csv", "method,psnr\na,OOM\nb,27\nc,28", "a has no psnr"),
        ("t.csv", "method,scene,psnr\na,x,1\nb,x,2\na,y,3\nb", "line 5: 1 cells"),
        ("t.csv", "method,split,psnr\na,test,27\nb,test,28\nc,val,30", "line 4: this run has no test row"),
        ("t.csv", "method,step,psnr\na,7000,27\na,,29\nb,7000,28", "line 3: this row has no step"),
        ("t.csv", "method,step,psnr\na,7000,27\nb,30000,28", "share no training step"),
        ("t.csv", "method,step,psnr\na,1,27\na,2,28\nb,1,28\nb,2,nan", "b has no psnr"),
        ("t.csv", "method,accuracy\na,0.8\nb,0.9", "accuracy:max or accuracy:min"),
        ("t.csv", "method,preset,psnr\na,fast,27\na,slow,28", "differ in the column preset"),
    ],
)
def test_a_table_that_would_be_misread_is_refused(tmp_path, name, text, cause):
    with pytest.raises(InputError, match=cause):
        compare(written(tmp_path, text, name))


def test_the_impossible_tables(cases):
    folder = cases / "impossible-tables"
    assert compare(folder / "steps.csv").comparisons[0].mean == pytest.approx(-0.4 / 3)
    assert pareto(folder / "steps.csv").front == ["a"]
    with pytest.raises(InputError, match=r"above 1.*90\.5, 91\.1, 89"):
        compare(folder / "percent_ssim.csv")
    assert pareto(folder / "rate.csv").front == ["b"]
    assert pareto(folder / "mean_method.csv").front == ["mean"]


def test_a_last_row_that_really_is_the_mean_is_left_out(tmp_path):
    answer = pareto(written(tmp_path, "method,psnr,train_seconds\na,27.11,900\nb,26.2,951\nMean,26.66,926\n"))
    assert [point.name for point in answer.points] == ["a", "b"] and "summary-row" in codes(answer)


def test_a_percent_sign_in_the_heading_or_the_units_is_obeyed(tmp_path):
    for header in "method,SSIM (%)\n", "method,ssim\n-,%\n":
        assert compare(written(tmp_path, header + "a,90\nb,91.5\n")).comparisons[0].mean == pytest.approx(0.015)


def test_a_row_of_units_gives_the_unit_of_a_clock(tmp_path):
    (curve,) = curves(written(tmp_path, "step,time,psnr\n-,min,dB\n1,2,20\n2,4,25\n")).curves
    assert curve.seconds == [120, 240]


@pytest.mark.parametrize(
    ("sign", "columns"),
    [
        (1, ["speed_it_s", "it/s", "iters_sec", "rays_s", "frames_per_s", "render_fps"]),
        (-1, ["train_s", "train_time_min", "s/it", "sec_per_iter", "render_ms", "speed_ms", "ms_per_frame"]),
        (None, ["speed", "throughput_x", "tokens_s", "psnr_min", "ate_std"]),
    ],
)
def test_the_direction_of_a_speed(sign, columns):
    assert {column: direction_of(column) for column in columns} == dict.fromkeys(columns, sign)


def test_a_speed_of_unknown_direction_is_asked_for():
    rows = [{"method": "a", "psnr": 27, "speed": 10}, {"method": "b", "psnr": 27, "speed": 90}]
    with pytest.raises(InputError, match="speed:max or speed:min"):
        pareto(rows)
    assert pareto(rows, metrics="psnr,speed:max").front == ["b"]


def test_a_submethod_column(cases):
    answer = pareto(cases / "submethod-table/results.csv")
    assert (answer.front, answer.points[2].dominated_by) == (["small", "medium"], ["medium"])


def test_an_export_of_weights_and_biases(cases):
    answer = curves(cases / "wandb-export/export.csv")
    assert [(s.method, s.split, s.final) for s in answer.summaries] == [
        ("first", "train", 25.9),
        ("second", "train", 26.4),
    ]


def test_exported_runs_keep_their_names_whatever_the_tag(tmp_path):
    headings = [f"{run} - test/loss_viewpoint - psnr" for run in ("Base-v1", "lr 0.1 - long")]
    answer = curves(written(tmp_path, f"Step,{','.join(headings)}\n1,20,21\n2,22,24\n"))
    assert [(s.method, s.split, s.final) for s in answer.summaries] == [
        ("Base-v1", "test", 22),
        ("lr 0.1 - long", "test", 24),
    ]
