"""Blocks as Markdown and LaTeX. Whatever a user called something stays text."""

import re
import unicodedata
from collections.abc import Iterable

from splatscore.model.finding import Finding
from splatscore.reporting.blocks import Block, Table

_SPACE = re.compile(r"[\s\x00-\x1f\x7f-\x9f]+")
# An underscore inside a word, as in r_0, is no emphasis. Brackets make a link only with what follows them, and
# escaped they would open a formula.
_MARKDOWN_SIGNS = re.compile(r"[\\`*<>|~&$]|(?<![^\W_])_|_(?![^\W_])|(?<=\])[(:]")
_MARKDOWN_OPENING = re.compile(r"^(\d+(?=[.)] )|(?=[#+=-]))")
_LATEX_MINUS = re.compile(r"(?<![^\s\[(])-(?=\d)")
_LATEX_MATHS = {
    "<": "<", ">": ">", "|": "|", "−": "-", "±": r"\pm", "×": r"\times", "↑": r"\uparrow", "↓": r"\downarrow",
    "∞": r"\infty", "≥": r"\geq", "≤": r"\leq", "≈": r"\approx", "→": r"\rightarrow", "°": r"^\circ", "²": "^2",
    "³": "^3", "✓": r"\surd", "✔": r"\surd", "√": r"\surd", "✅": r"\surd", "✗": r"\times", "✘": r"\times",
    "❌": r"\times",
} | {
    # pdfLaTeX stops at a Greek letter. Unicode's names for them are LaTeX's, but for one spelling.
    letter: "\\" + case(unicodedata.name(letter).split()[-1].replace("LAMDA", "LAMBDA"))
    for case, letters in ((str.lower, "αβγδεζηθικλμνξπρστυφχψω"), (str.title, "ΓΔΘΛΞΠΣΦΨΩ"))
    for letter in letters
}  # fmt: skip
_LATEX_FITTING = [
    r"\providecommand{\resizebox}[3]{#3}% With graphicx, a wide table shrinks to fit.",
    r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
]
_LATEX = str.maketrans(
    {sign: "\\" + sign for sign in "&%$#_{}"}
    | {sign: f"${formula}$" for sign, formula in _LATEX_MATHS.items()}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
)


def markdown(blocks: Iterable[Block]) -> str:
    parts = [
        _markdown_table(block) if isinstance(block, Table) else _MARKDOWN_OPENING.sub(r"\1\\", _markdown_text(block))
        for block in blocks
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def latex(blocks: Iterable[Block]) -> str:
    """A fragment for a document that loads booktabs."""
    parts = [_latex_table(block) if isinstance(block, Table) else _latex_text(block) for block in blocks]
    return "\n\n".join(["% Needs \\usepackage{booktabs}", *filter(None, parts)]) + "\n"


def warning_blocks(findings: Iterable[Finding]) -> list[Block]:
    """A document travels without standard error, so it takes the warnings along."""
    return [f"Warning: {finding.message}" for finding in findings if finding.severity == "warning"]


def _markdown_text(text: str) -> str:
    return _MARKDOWN_SIGNS.sub(r"\\\g<0>", _SPACE.sub(" ", text).strip())


def _markdown_table(table: Table) -> str:
    rule = [":---" if index in table.text_columns else "---:" for index in range(len(table.columns))]
    body = [
        [f"**{text}**" if text and (y, x) in table.strong else text for x, text in enumerate(map(_markdown_text, row))]
        for y, row in enumerate(table.rows)
    ]
    lines = [f"| {' | '.join(row)} |" for row in [list(map(_markdown_text, table.columns)), rule, *body]]
    return "\n".join([f"**{_markdown_text(table.title)}**\n", *lines] if table.title else lines)


def _latex_text(text: str) -> str:
    return _LATEX_MINUS.sub("−", _SPACE.sub(" ", text).strip()).translate(_LATEX).replace("--", "-{}-")


def _latex_row(cells: Iterable[str]) -> str:
    line = " & ".join(cells)
    # After \\ or a rule, LaTeX would read a bracket or star as an argument.
    return ("{}" if line.startswith(("[", "*")) else "") + line + r" \\"


def _latex_table(table: Table) -> str:
    alignment = "".join("l" if index in table.text_columns else "r" for index in range(len(table.columns)))
    body = [
        _latex_row(
            rf"\textbf{{{text}}}" if (y, x) in table.strong else text for x, text in enumerate(map(_latex_text, row))
        )
        for y, row in enumerate(table.rows)
    ]
    caption = [rf"\caption{{{_latex_text(table.title)}}}"] if table.title else []
    head = [rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", _latex_row(map(_latex_text, table.columns)), r"\midrule"]
    foot = [r"\bottomrule", r"\end{tabular}%", "}", r"\end{table}"]
    return "\n".join([r"\begin{table}[ht]", r"\centering", *caption, *_LATEX_FITTING, *head, *body, *foot])
