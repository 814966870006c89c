import html
import re

import pytest
from markdown_it import MarkdownIt

from splatscore.metrics.registry import known_metrics
from splatscore.reporting.blocks import Table
from splatscore.reporting.documents import latex, markdown
from splatscore.reporting.table_text import best_cells

NAMES = ["a|b", "*a* _b_ c_d", "<img src=x>", "[a](b) ![c](d)", "`a` ~~b~~ &amp; \\", "1. item", "# title", "[a]: b"]


@pytest.mark.parametrize("name", NAMES)
def test_markdown_renders_a_name_as_it_was_typed(name):
    page = (
        MarkdownIt("commonmark")
        .enable(["table", "strikethrough"])
        .render(markdown([Table(["A", "B"], [[name, "1"]]), name]))
    )
    for tag in 'td style="text-align:left"', "p":
        assert html.unescape(re.search(f"<{tag}>([^<]*)<", page)[1]) == name


def test_latex_uses_booktabs_marks_the_best_and_escapes():
    table = Table(["Method", "PSNR ↑"], [["[a]_&%$#{}~^\\input", "-1.5"]], title="50% ± Δ", strong=frozenset({(0, 1)}))
    lines = latex([table]).splitlines()
    assert r"\caption{50\% $\pm$ \ensuremath{\Delta}}" in lines
    assert lines[lines.index(r"\midrule") + 1 : lines.index(r"\bottomrule")] == [
        r"{}[a]\_\&\%\$\#\{\}\textasciitilde{}\textasciicircum{}\textbackslash{}input & \textbf{$-$1.5} \\"
    ]


def test_latex_spells_out_what_pdflatex_lacks():
    labels = [metric.label for metric in known_metrics().values()]
    assert latex([*labels, "✓ ✗"]).isascii()
    assert latex(["λ --split 1ᵃᵇ"]).splitlines()[-1] == r"\ensuremath{\lambda} -{}-split 1\textsuperscript{a,b}"


def test_the_best_follows_the_direction_and_ties_as_printed():
    rows = [{"psnr": 30.0001, "lpips": 0.3}, {"psnr": 30.0002, "lpips": 0.1}, {"psnr": 29}]
    assert best_cells(rows, {"psnr": 1, "lpips": -1}, 1) == {(0, 1), (1, 1), (1, 2)}
