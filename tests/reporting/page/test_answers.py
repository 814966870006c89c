import html
import re
from dataclasses import replace

import pytest

from splatscore import Finding, InputError, curves, report
from splatscore.formats.files import json_text
from splatscore.reporting.exports import notebook_tables
from splatscore.reporting.kinds import all_kinds, chapter_of, function_for
from tests.support.reports import page_text, run_tool

pytestmark = pytest.mark.slow


def charts_of(answer):
    return chapter_of(answer).charts()


def test_every_kind_gives_the_same_page_from_its_saved_json(answers, tmp_path):
    assert set(map(type, answers.values())) == {kind for kind in all_kinds() if function_for(kind, "chapter")}
    for name, answer in answers.items():
        if hasattr(answer, "format"):
            (tmp_path / "saved.json").write_text(json_text(answer.to_dict()))
            pages = [
                report(item, output=tmp_path / "page.html").path.read_bytes()
                for item in (answer, tmp_path / "saved.json")
            ]
            # Only a saved answer has a file for the page's command to name.
            in_memory, saved = (re.sub(b"<article.*", b"", page) for page in pages)
            assert in_memory == saved, name


def test_each_page_leads_with_its_answer(answers, tmp_path):
    expected = {
        "compare": "good has the best PSNR over 3 scenes",
        "ablate": "a improves it by 0.875 dB and b improves it by 0.375 dB. Together, a and b are overlapping",
        "curves": "At equal steps, slow leads with a PSNR of 25.000 dB. At equal time, quick leads.",
        "pareto": "Of 3 methods, base and good are on the Pareto front of PSNR and FPS.",
        "geometry": "an F-score of 0.750 within 0.01.",
        "split": "The splits share no view.",
        "match": "with a white background",
        "cross": "2 protocols rank renders0 and renders1 alike.",
    }
    for name, words in expected.items():
        text = report(answers[name], output=tmp_path / "page.html").path.read_text(encoding="utf-8")
        assert words in html.unescape(re.search("<h1>(.*)</h1>", text)[1])


def test_the_waterfall_runs_from_one_score_to_the_other(answers):
    audit = answers["gap"]
    start, *bars, end = charts_of(audit)[0].rows
    assert (start.point, end.point) == (audit.from_.mean["psnr"], audit.to.mean["psnr"])
    assert [bar.low for bar in bars] == [start.point, *(bar.high for bar in bars[:-1])]
    assert bars[-1].high == pytest.approx(end.point, abs=0.005)


def test_the_interaction_plot_holds_the_four_cells(answers):
    without, with_b = charts_of(answers["ablate"])[1].series
    assert [[point.y for point in line.points] for line in (without, with_b)] == [[20, 21], [20.5, 21.25]]


def test_a_suite_shows_each_scene_against_its_baseline(answers, tmp_path):
    made = report(answers["suite"], output=tmp_path / "page.html")
    assert len(made.methods) == 2
    assert all("Differences from old" in paragraph for paragraph in made.methods)
    assert made.pictured
    assert not made.missing
    cells = [replace(cell, result=tmp_path / "gone.json") for cell in answers["suite"].cells[:1]]
    text = report(replace(answers["suite"], cells=cells), output=made.path).path.read_text(encoding="utf-8")
    assert "The saved results of old on one have moved" in text


@pytest.mark.parametrize("folder", ["/home/me/runs/", "/Users/Some User/my runs/", "C:\\Users\\me\\", "~/me/"])
def test_a_finding_loses_its_folders_on_the_page(answers, tmp_path, folder):
    finding = Finding("note", "warning", f"The truth is {folder}gt, in 3/4 of garden/test.")
    page = report(replace(answers["ablate"], findings=[finding]), output=tmp_path / "page.html").path
    assert "The truth is …/gt, in 3/4 of garden/test." in page.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "name", ["Ours /w depth/normal", r"A (\lambda=0.1, \mu=2)", r"B (\alpha\beta)", r"\textbf{x}\dag"]
)
def test_a_name_is_not_taken_for_a_path(answers, tmp_path, name):
    finding = Finding("note", "warning", f"See {name} here.")
    assert finding.message in page_text(
        report(replace(answers["ablate"], findings=[finding]), output=tmp_path / "page.html").path
    )


@pytest.mark.parametrize("kind", ["poses", "geometry"])
def test_paths_and_surfaces_of_different_protocols_get_a_warning(answers, tmp_path, kind):
    first, page = answers[kind], tmp_path / "page.html"
    axis = {"poses": "align", "geometry": "chamfer"}[kind]
    other = replace(first, protocol={**first.protocol, axis: {"poses": "rigid", "geometry": "mean"}[kind]})
    assert not report(first, first, output=page).findings
    (finding,) = report(first, other, output=page).findings
    assert (finding.code, finding.severity) == ("not-comparable", "warning")
    assert f"{axis} ({first.protocol[axis]} against {other.protocol[axis]})" in page_text(page).split(" has a")[0]


def test_a_notebook_gets_tables_in_which_names_stay_text(answers):
    assert all("<table>" in notebook_tables(answer) for answer in answers.values())
    result = replace(answers["result"], name="<img src=x>", findings=[Finding("odd", "warning", "<b>", fix="Mend it.")])
    shown = notebook_tables(result)
    assert "&lt;img src=x&gt;" in shown
    assert "Warning [odd]: &lt;b&gt; Fix: Mend it." in shown
    assert f"<b>{result.mean['psnr']:.3f}</b>" in shown


@pytest.mark.parametrize("kind", ["compare", "curves", "rates", "split", "profile"])
def test_every_chart_of_the_page_is_written_as_a_pdf_as_wide_as_a_column(answers, tmp_path, kind):
    made = report(answers[kind], output=tmp_path / "page.html", figures=tmp_path / "figures")
    assert len(made.charts) == made.path.read_text(encoding="utf-8").count('<figure class="chart') > 0
    assert {chart.file for chart in made.charts} == set((tmp_path / "figures").iterdir())
    for written, chart in zip(made.charts, charts_of(answers[kind]), strict=True):
        content = written.file.read_bytes()
        assert b"/MediaBox [ 0 0 234 " in content, "3.25 inches"
        assert b"/Type3" not in content
        assert (b"/Subtype /Image" in content) == (chart.title == "Overdraw")
        text = run_tool("pdftotext", written.file, "-")
        assert all(series.label in text for series in getattr(chart, "legend", ()))
        assert all(row.text.split()[0] in text for row in getattr(chart, "rows", ()))


def test_figures_of_an_answer_without_charts_are_refused(answers, tmp_path):
    with pytest.raises(InputError, match="no figure to write"):
        report(answers["match"], output=tmp_path / "page.html", figures=tmp_path / "figures")


def test_rate_distortion_curves_hold_each_methods_settings_and_the_bd_rate(answers):
    chapter = chapter_of(answers["rates"])
    curves, changes, *_ = chapter.charts()
    sizes = {series.label: [point.x for point in series.points] for series in curves.series}
    assert sizes == {"large": [4, 8, 16, 32], "small": [2, 4, 8, 16]}
    assert curves.axes[0].place(8) == pytest.approx(50), "the axis is logarithmic"
    assert [(row.label, row.text) for row in changes.rows] == [("small", "−50.0%")]
    assert chapter.headline == "At equal PSNR, small is 50.0% smaller than large (BD-rate)."


def test_curves_of_several_scenes_start_with_their_mean():
    rows = [
        {"method": "A", "scene": scene, "seed": seed, "step": step, "psnr": level + step}
        for scene, seed, level in (("garden", 0, 20), ("garden", 1, 22), ("room", 0, 31))
        for step in (1, 2)
    ]
    mean, *_ = charts_of(curves(rows))
    assert mean.title.startswith("Mean of 2 scenes")
    assert sorted((point.x, point.y) for point in mean.series[0].points) == [(1, 27), (2, 28)]
