"""What a page is made of. All text is plain: only the templates write markup, and they escape it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from splatscore.model.finding import Finding
from splatscore.reporting.blocks import Block
from splatscore.reporting.documents import latex
from splatscore.reporting.page.charts import Chart
from splatscore.reporting.wording import label
from splatscore.results.answer import Answer


@dataclass(frozen=True)
class Tile:
    """A headline figure."""

    label: str
    value: str
    unit: str = ""
    note: str = ""
    tone: str = ""
    """Either "better" or "worse", where it is one."""


@dataclass(frozen=True)
class Cell:
    text: str
    key: float | str | None = None
    """What a sort reads, as strict JSON holds it. None sorts last."""
    tone: str = ""


@dataclass(frozen=True)
class ViewTable:
    """A sortable row for each view."""

    groups: Sequence[tuple[str, Sequence[str]]]
    """Each heading, with the columns under it."""
    rows: Sequence[tuple[str, Sequence[Cell]]]
    ascending: bool
    """Whether the rows start in rising order of their first cell."""
    caption: str


@dataclass(frozen=True)
class Viewer:
    views: Sequence[dict[str, Any]]
    """As `pictures.packed` gives them."""


@dataclass(frozen=True)
class Passage:
    """Text to be copied into a paper."""

    text: str

    @property
    def latex(self) -> str:
        """Without the comment that opens a LaTeX fragment."""
        return latex([self.text]).splitlines()[-1]


@dataclass(frozen=True)
class Charts:
    """Charts that sit side by side where there is room."""

    items: Sequence[Chart]


@dataclass(frozen=True)
class Folded:
    """Detail that is hidden until it is asked for."""

    summary: str
    parts: Sequence["Part"]


Part = Block | Charts | Folded | Passage | Viewer | ViewTable


@dataclass(frozen=True)
class Section:
    title: str
    parts: Sequence[Part]


@dataclass(frozen=True, kw_only=True)
class Chapter:
    """One answer, or one set of comparable results."""

    title: str
    headline: str
    """The answer in a sentence."""
    sections: Sequence[Section]
    tiles: Sequence[Tile] = ()
    findings: Sequence[tuple[str, Finding]] = ()
    """Each with the name of what it is about, where that needs saying."""
    signatures: Sequence[tuple[str, str]] = ()
    """(name, signature)."""
    folded: bool = False
    """Only the headline and its figures are in sight, as suits one scene among many."""

    def charts(self) -> list[Chart]:
        """Return every chart in the chapter, in order, including the folded ones."""
        return [chart for section in self.sections for chart in _charts_in(section.parts)]

    def split_findings(self) -> tuple[list[tuple[str, Finding]], list[tuple[str, Finding]]]:
        """Those in sight and those folded. Warnings come first, but neither repeats nor notes may bury the scores."""
        ranked = sorted(self.findings, key=lambda item: item[1].severity != "warning")
        firsts: dict[tuple[str, str], tuple[str, Finding]] = {}
        for subject, finding in ranked:
            firsts.setdefault((subject, finding.code), (subject, finding))
        warnings = sum(finding.severity == "warning" for _, finding in firsts.values())
        in_sight = list(firsts.values())[: min(max(warnings, 0 if self.folded else 2), 5)]
        return in_sight, [item for item in ranked if item not in in_sight]


def _charts_in(parts: Sequence[Part]) -> Iterator[Chart]:
    for part in parts:
        if isinstance(part, Charts):
            yield from part.items
        elif isinstance(part, Folded):
            yield from _charts_in(part.parts)


def chapter_of(answer: Answer, *, sections: Sequence[Section], **fields: Any) -> Chapter:
    """With the answer's findings, and without empty sections or lines that only repeat a signature."""
    signatures = [signature for _, signature in fields.get("signatures", ())]

    def is_new(part: Part) -> bool:
        return not (isinstance(part, str) and part.endswith(tuple(signatures)))

    kept = [Section(section.title, list(filter(is_new, section.parts))) for section in sections if section.parts]
    return Chapter(findings=[("", finding) for finding in getattr(answer, "findings", ())], sections=kept, **fields)


def by_metric(metrics: Sequence[str], parts_of: Callable[[str], list[Part]]) -> list[Part]:
    """The first metric in sight, and each other one folded."""
    return [
        *parts_of(metrics[0]),
        *(Folded(f"The same for {label(metric)}", parts_of(metric)) for metric in metrics[1:]),
    ]
