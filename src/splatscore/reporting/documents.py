"""Write tables and paragraphs as Markdown and LaTeX. Names that users chose are escaped, so they stay text."""

import functools
import re
import unicodedata
from collections.abc import Callable, Iterable

from splatscore.model.finding import Finding
from splatscore.reporting.blocks import NOTE_MARKS, RANK_COLOURS, Block, Entry, Table

_SPACE = re.compile(r"[\s\x00-\x1f\x7f-\x9f]+")
# An underscore inside a word, as in r_0, is not emphasis. Brackets make a link only with what follows them, and
# escaped brackets would open a formula.
_MARKDOWN_SIGNS = re.compile(r"[\\`*<>|~&$]|(?<![^\W_])_|_(?![^\W_])|(?<=\])[(:]")
_MARKDOWN_OPENING = re.compile(r"^(\d+(?=[.)] )|(?=[#+=-]))")
_MARKDOWN_RANKS = {0: "{}", 1: "**{}**", 2: "<u>{}</u>", 3: "*{}*"}
_LATEX_RANKS = {0: "{}", 1: r"\textbf{{{}}}", 2: r"\underline{{{}}}", 3: r"\textit{{{}}}"}
_LATEX_MINUS = re.compile(r"(?<![^\s\[(])-(?=\d)")
_LATEX_FORMULAS = {
    "|": "|", "−": "-", "±": r"\pm", "×": r"\times", "↑": r"\uparrow", "↓": r"\downarrow", "†": r"^\dagger",
    **dict.fromkeys("✓✔√✅", r"\surd"), **dict.fromkeys("✗✘❌", r"\times"),
}  # fmt: skip
"""Signs that pylatexenc lacks, or that it writes in a form which papers do not use."""
_COLUMN_CHARACTERS = 62
"""A table that is wider than this spans both columns of a two-column page, where it would otherwise shrink too far."""


def _for_a_document(blocks: Iterable[Block]) -> list[Block]:
    return [block.with_colon if isinstance(block, Entry) else block for block in blocks]


def markdown(blocks: Iterable[Block]) -> str:
    blocks = _for_a_document(blocks)
    parts = [_markdown_table(block) if isinstance(block, Table) else _markdown_paragraph(block) for block in blocks]
    return "\n\n".join(filter(None, parts)) + "\n"


def latex(blocks: Iterable[Block]) -> str:
    """Write a fragment for `\\input`. Its first line names the packages that it needs."""
    blocks = _for_a_document(blocks)
    needs = r"% Needs \usepackage{booktabs}"
    if any(isinstance(block, Table) and block.coloured for block in blocks):
        needs += r" and \usepackage[table]{xcolor}"
    parts = [_latex_table(block) if isinstance(block, Table) else latex_text(block) for block in blocks]
    return "\n\n".join([needs, *filter(None, parts)]) + "\n"


def warning_blocks(findings: Iterable[Finding]) -> list[Block]:
    """Turn warnings into paragraphs, since the reader of a file does not see standard error."""
    return [f"Warning: {finding.message}" for finding in findings if finding.severity == "warning"]


def _caption(table: Table) -> str:
    return f"{table.title}. {table.caption}" if table.title and table.caption else table.title or table.caption


def _split_marks(cell: str) -> tuple[str, str]:
    """Separate a cell's value from the footnote marks at its end."""
    value = cell.rstrip(NOTE_MARKS)
    return value, cell[len(value) :]


def _markdown_text(text: str) -> str:
    return _MARKDOWN_SIGNS.sub(r"\\\g<0>", _SPACE.sub(" ", text).strip())


def _markdown_paragraph(text: str) -> str:
    return _MARKDOWN_OPENING.sub(r"\1\\", _markdown_text(text))


def _markdown_table(table: Table) -> str:
    rule = [":---" if index in table.text_columns else "---:" for index in range(len(table.columns))]
    body = [
        [_MARKDOWN_RANKS[table.rank_of(y, x) if cell else 0].format(_markdown_text(cell)) for x, cell in enumerate(row)]
        for y, row in enumerate(table.rows)
    ]
    lines = [f"| {' | '.join(row)} |" for row in [list(map(_markdown_text, table.flat_columns)), rule, *body]]
    title = f"**{_markdown_text(table.title)}**" if table.title else ""
    parts = [title, _markdown_paragraph(table.caption), "\n".join(lines), *map(_markdown_paragraph, table.notes)]
    return "\n\n".join(filter(None, parts))


@functools.cache
def _latex_encoder() -> Callable[[str], str]:
    from pylatexenc import latexencode

    def superscript(match: re.Match[str]) -> str:
        return rf"\textsuperscript{{{','.join(unicodedata.normalize('NFKC', match[0]))}}}"

    formulas = {ord(sign): f"${formula}$" for sign, formula in _LATEX_FORMULAS.items()}
    rules = [
        latexencode.UnicodeToLatexConversionRule(
            latexencode.RULE_REGEX, [(re.compile(f"[{NOTE_MARKS}]+"), superscript)]
        ),
        latexencode.UnicodeToLatexConversionRule(latexencode.RULE_DICT, formulas),
        "defaults",
    ]
    encoder = latexencode.UnicodeToLatexEncoder(
        conversion_rules=rules, replacement_latex_protection="braces-after-macro", unknown_char_warning=False
    )
    return functools.lru_cache(4096)(encoder.unicode_to_latex)


def latex_text(text: str) -> str:
    escaped = _latex_encoder()(_LATEX_MINUS.sub("−", _SPACE.sub(" ", text).strip()))
    return re.sub("-(?=-)", "-{}", escaped)


def _latex_row(cells: Iterable[str]) -> str:
    line = " & ".join(cells)
    # After \\ or a rule, LaTeX would read a bracket, a parenthesis or a star as an argument.
    return ("{}" if line.startswith(("[", "(", "*")) else "") + line + r" \\"


def _latex_cell(table: Table, y: int, x: int) -> str:
    value, marks = map(latex_text, _split_marks(table.rows[y][x]))
    value, _, spread = value.partition(r" $\pm$ ") if table.label and x not in table.text_columns else (value, "", "")
    rank = table.rank_of(y, x)
    if table.coloured and rank:
        value = rf"\cellcolor[HTML]{{{RANK_COLOURS[rank]}}}{value}"
    else:
        value = _LATEX_RANKS[rank].format(value)
    value += rf"{{\scriptsize$\pm${spread}}}" if spread else ""
    # A mark that takes no width keeps the digits of a column aligned.
    return value + (rf"\rlap{{{marks}}}" if marks and x not in table.text_columns else marks)


def _latex_header(table: Table) -> list[str]:
    headings, rules, first = [], [], 1
    for heading, span in table.groups:
        headings.append(rf"\multicolumn{{{span}}}{{c}}{{{latex_text(heading)}}}")
        rules += [rf"\cmidrule(lr){{{first}-{first + span - 1}}}"] if heading else []
        first += span
    above = [_latex_row(headings), " ".join(rules)] if headings else []
    return [*above, _latex_row(map(latex_text, table.columns))]


def _latex_table(table: Table) -> str:
    width = sum(max(map(len, column)) + 2 for column in zip(table.columns, *table.rows, strict=True))
    environment, placement = ("table*", "t") if width > _COLUMN_CHARACTERS else ("table", "ht")
    alignment = "".join("l" if index in table.text_columns else "r" for index in range(len(table.columns)))
    lines = [rf"\begin{{{environment}}}[{placement}]", r"\centering"]
    lines += [rf"\caption{{{latex_text(_caption(table))}}}"] if _caption(table) else []
    lines += [rf"\label{{{table.label}}}"] if table.label else []
    lines += [r"\smallskip\setlength{\tabcolsep}{4pt}"] if table.label else []
    lines += [
        r"\providecommand{\resizebox}[3]{#3}% With graphicx, a wide table shrinks to fit.",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{alignment}}}",
        r"\toprule",
        *_latex_header(table),
    ]
    for y, row in enumerate(table.rows):
        lines += [r"\midrule"] if y == 0 or y in table.rules else []
        lines.append(_latex_row(_latex_cell(table, y, x) for x in range(len(row))))
    lines += [r"\bottomrule", r"\end{tabular}%", "}"]
    if table.notes:
        # A line must not end between a footnote's mark and its text.
        notes = [latex_text(note).replace(" ", "~", 1) for note in table.notes]
        lines += [r"\par\smallskip{\footnotesize\raggedright", *notes, r"\par}"]
    return "\n".join([*lines, rf"\end{{{environment}}}"])
