"""The parts that a page is made of. All their text is plain: only the templates write markup, and they escape it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from splatscore.model.finding import Finding
from splatscore.model.wording import joined
from splatscore.reporting.blocks import Block, Table
from splatscore.reporting.documents import latex_text
from splatscore.reporting.page.charts import Chart
from splatscore.reporting.wording import label
from splatscore.results.answer import Answer
from splatscore.stats.run_scores import grouped

_MOST_WARNINGS_SHOWN = 5


@dataclass(frozen=True)
class Tile:
    """A number that is shown large, under the headline."""

    label: str
    value: str
    unit: str = ""
    note: str = ""
    tone: str = ""
    """Either "better" or "worse" colours the number."""


@dataclass(frozen=True)
class ScoreCell:
    text: str
    sort_value: float | str | None = None
    """The value as strict JSON holds it. None is sorted last."""
    tone: str = ""


@dataclass(frozen=True)
class ViewTable:
    """A table with a row for each view, which the reader can sort. It starts with the first column's worst view."""

    groups: Sequence[tuple[str, int]]
    """The headings above the score columns, and how many columns each spans. It may be empty."""
    columns: Sequence[tuple[str, bool]]
    """The heading of each score column, and whether higher is better in it."""
    rows: Sequence[tuple[str, Sequence[ScoreCell]]]
    caption: str

    @property
    def table(self) -> Table:
        """The same table as plain text, for copying."""
        return Table(
            ["View", *(heading for heading, _ in self.columns)],
            [[name, *(cell.text for cell in cells)] for name, cells in self.rows],
            groups=[("", 1), *self.groups] if self.groups else (),
        )


@dataclass(frozen=True)
class Viewer:
    views: Sequence[dict[str, Any]]
    """Each view as `images.encode_view` returns it, with the "reason" why it is shown."""


@dataclass(frozen=True)
class Passage:
    """Text that the reader can copy into a paper."""

    text: str

    @property
    def latex(self) -> str:
        """The text as LaTeX. A signature has no spaces, so a line may also break after each of its bars."""
        pieces = map(latex_text, self.text.split("|"))
        return r"\begin{sloppypar}" + r"\textbar\allowbreak{}".join(pieces) + r"\end{sloppypar}"


@dataclass(frozen=True)
class Charts:
    """Charts that sit side by side where there is room."""

    items: Sequence[Chart]


@dataclass(frozen=True)
class Folded:
    """Parts that are hidden until the reader opens them."""

    summary: str
    parts: Sequence["Part"]


Part = Block | Charts | Folded | Passage | Viewer | ViewTable


@dataclass(frozen=True)
class Section:
    title: str
    parts: Sequence[Part]


@dataclass(frozen=True)
class ViewCommand:
    """How a reader gets the images or the figure of any view."""

    instruction: str
    start: str = ""
    """The shell command, to which the page adds the view. It is empty if no command can do it."""


@dataclass(frozen=True, kw_only=True)
class Chapter:
    """What the page shows of one answer, or of one set of comparable results."""

    title: str
    headline: str
    """The answer in a sentence or two."""
    sections: Sequence[Section]
    tiles: Sequence[Tile] = ()
    caveats: Sequence[str] = ()
    """What limits the headline. These are never folded."""
    findings: Sequence[tuple[str, Finding]] = ()
    """Each finding, with the name of the result that it is about, if there are several."""
    signatures: Sequence[tuple[str, str]] = ()
    """(name, signature)."""
    folded: bool = False
    """Whether only the headline and the tiles are shown at first, as suits one scene among many."""
    command: ViewCommand | None = None

    def charts(self) -> list[Chart]:
        """Return every chart in the chapter, in order, including the folded ones."""
        return [chart for section in self.sections for chart in _charts_in(section.parts)]

    def split_findings(self) -> tuple[list[tuple[str, Finding]], list[tuple[str, Finding]]]:
        """Return the findings to show and those to fold.

        One warning of each kind is shown. Notes are shown only while there are fewer than two findings and caveats.
        """
        ranked = sorted(self.findings, key=lambda item: item[1].severity != "warning")
        by_code = grouped(ranked, lambda item: item[1].code)
        warnings = sum(first.severity == "warning" for (_, first), *_ in by_code.values())
        count = min(max(warnings, 0 if self.folded else 2 - len(self.caveats)), _MOST_WARNINGS_SHOWN)
        shown = []
        for first, *others in list(by_code.values())[:count]:
            ranked.remove(first)
            subjects = joined(dict.fromkeys(subject for subject, _ in others if subject != first[0]))
            shown.append((f"{first[0]} (and likewise {subjects})" if subjects else first[0], first[1]))
        return shown, ranked


def _charts_in(parts: Sequence[Part]) -> Iterator[Chart]:
    for part in parts:
        if isinstance(part, Charts):
            yield from part.items
        elif isinstance(part, Folded):
            yield from _charts_in(part.parts)


def make_chapter(answer: Answer, *, sections: Sequence[Section], **fields: Any) -> Chapter:
    """Make a chapter with the answer's findings. Empty parts, and lines that repeat a signature, are dropped."""
    signatures = [signature for _, signature in fields.get("signatures", ())]

    def is_shown(part: Part) -> bool:
        if isinstance(part, Charts):
            return bool(part.items)
        return not (isinstance(part, str) and part.endswith(tuple(signatures)))

    kept = [Section(section.title, parts) for section in sections if (parts := list(filter(is_shown, section.parts)))]
    return Chapter(findings=[("", finding) for finding in getattr(answer, "findings", ())], sections=kept, **fields)


def by_metric(metrics: Sequence[str], parts_of: Callable[[str], list[Part]]) -> list[Part]:
    """Show the parts of the first metric, and fold those of each other metric."""
    return [
        *parts_of(metrics[0]),
        *(Folded(f"The same for {label(metric)}", parts_of(metric)) for metric in metrics[1:]),
    ]
