"""Tables in the layouts that people keep give the result of a tidy CSV, and impossible ones give none."""

import pytest

from splatscore import InputError, compare, curves, pareto
from splatscore.stats.columns import direction_of
from tests.support.results import codes

ROWS = "base,shed,25\nbase,pond,27.5\nbase,attic,30\nours,shed,25.3\nours,pond,27.85\nours,attic,30.4\n"
MARKDOWN = "".join(f"| {line.replace(',', ' | ')} |\n" for line in ROWS.splitlines())


def written(tmp_path, text, name="t.csv"):
    (tmp_path / name).write_text(text, encoding="utf-8")
    return tmp_path / name


def assert_is_the_tidy_result(answer):
    found = answer.comparisons[0]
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
        ("m360_psnr.csv", "scene,base,ours\nshed,25,25.3\npond,27.5,27.85\nattic,30,30.4\nmean,27.5,27.85\n"),
        ("t.csv", "method,metric,shed,pond,attic\nbase,PSNR,25,27.5,30\nours,PSNR,25.3,27.85,30.4\n"),
    ],
)
def test_each_layout_gives_the_tidy_result(tmp_path, name, text):
    assert_is_the_tidy_result(compare(written(tmp_path, text, name)))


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
