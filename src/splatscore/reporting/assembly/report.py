"""`report`: show me."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from splatscore.formats.files import PathLike, check_writable, write_atomically
from splatscore.model.errors import InputError
from splatscore.model.finding import Finding
from splatscore.reporting.assembly.grouping import Group, arrange, pictured_views
from splatscore.reporting.assembly.loading import load_answer
from splatscore.reporting.assembly.report_images import PaperFigure, ReportImages
from splatscore.reporting.assembly.view_loader import MissingImage, ViewLoader
from splatscore.reporting.methods import methods_paragraph
from splatscore.reporting.page.answers import KINDS
from splatscore.reporting.page.chapters.results import results_chapter
from splatscore.reporting.page.html import page_html
from splatscore.reporting.page.parts import Chapter, Part
from splatscore.reporting.paper.zoom_boxes import parse_boxes
from splatscore.reporting.wording import joined
from splatscore.results.answer import Answer
from splatscore.scene.scene import Scene

PAGE_BYTES = 14_500_000
"""What a page may grow to by its pictures. It leaves a mail under the usual limit of 20 MB."""
MOST_VIEWS = 12
_LEAST_PICTURE_BYTES = 2_000_000


@dataclass(frozen=True, kw_only=True)
class Report(Answer):
    format: str = "splatscore-report/1"
    path: Path
    bytes: int
    headline: str
    methods: list[str]
    """The paragraph of each set of comparable results."""
    pictured: list[str]
    missing: list[MissingImage]
    figures: list[PaperFigure]
    findings: list[Finding] = field(default_factory=list)
    """About the page itself. The answers' own are on it."""


def check_page_path(output: PathLike) -> None:
    """Fail before the work if a page cannot go there. Requiring the suffix keeps a slip from replacing a result."""
    if Path(output).suffix.lower() not in {".html", ".htm"}:
        raise InputError(f"{output}: a report is an HTML page. End its name in .html.")
    check_writable(output)


def report(
    *items: Answer | PathLike | list[Any] | tuple[Any, ...],
    output: PathLike = "report.html",
    title: str | None = None,
    views: str | Sequence[str] = (),
    figures: PathLike | None = None,
    zoom: str | Sequence[str | Sequence[int]] = (),
    no_pictures: bool = False,
    scenes: Sequence[Scene] = (),
    weights: PathLike | None = None,
    device: str = "auto",
) -> Report:
    """Write one self-contained page. Comparable results stand side by side, against the first of them.

    Args:
        *items: Answers of the other commands, or the paths of their saved JSON, or lists of either.
        output: The page.
        title: A heading for it.
        views: The views to picture, in place of those that the page's rule would choose.
        figures: A folder for a paper figure of each pictured view, as PDF and PNG.
        zoom: The figures' boxes, each (x, y, side) in pixels. By default they go where the error is greatest.
        no_pictures: Keep every picture of the scene off the page.
        scenes: Open scenes to take the pictures from: one for each result in order, or else matched by name.
        weights: A local file of the LPIPS network's weights.
        device: Where to draw and score the pictured views.

    Raises:
        InputError: With the file, the cause and the fix.
    """
    check_page_path(output)
    boxes = parse_boxes(zoom)
    if boxes and not figures:
        raise InputError("Zoom boxes belong to paper figures. Name a folder for those with --figures.")
    if figures:
        check_writable(Path(figures) / "figure.pdf")
    listed = [part for item in items for part in (item if isinstance(item, list | tuple) else [item])]
    if not listed:
        raise InputError("There is nothing to report. Give a result that eval saved, or another command's JSON.")
    entries = arrange([load_answer(item) for item in listed], scenes)
    groups = [entry for entry in entries if isinstance(entry, Group)]
    chosen = [] if no_pictures and not figures else _choose_views(groups, [views] if isinstance(views, str) else views)

    # The pictures get whatever room the rest of the page leaves, less the third that base64 adds.
    room = max(PAGE_BYTES - len(page_html(_chapters(entries, {})).encode(errors="replace")), _LEAST_PICTURE_BYTES)
    waiting = sum(len(roles) for _, roles, _ in chosen)
    album = ReportImages(budget=0 if no_pictures else room * 3 // 4, waiting=waiting, folder=figures, boxes=boxes)
    pictures = {
        id(group): album.add(ViewLoader(group.results, group.scenes, device, weights), roles, rule)
        for group, roles, rule in chosen
    }
    for group in groups[MOST_VIEWS:] if chosen and not views else ():
        pictures[id(group)] = [f"None, as a page pictures at most {MOST_VIEWS} views. Report these results alone."]
    chapters = _chapters(entries, pictures)
    page = page_html(chapters, title).encode(errors="replace")
    write_atomically(output, page)
    return Report(
        path=Path(output),
        bytes=len(page),
        headline=chapters[0].headline,
        methods=[methods_paragraph(*group.results, comparison=group.comparison) for group in groups],
        pictured=album.pictured,
        missing=album.missing,
        figures=album.figures,
        findings=[*(finding for group in groups for finding in group.findings), *album.findings],
    )


def _chapters(entries: Sequence[Answer | Group], pictures: dict[int, list[Part]]) -> list[Chapter]:
    chapters = []
    several = len({_truth_name(entry) for entry in entries if isinstance(entry, Group)}) > 1
    for entry in entries:
        if not isinstance(entry, Group):
            chapters.append(KINDS[type(entry)].chapter(entry))
            continue
        chapter = results_chapter(entry.results, entry.comparison, pictures.get(id(entry), []))
        title = entry.scene or chapter.title + f" on {_truth_name(entry)}" * several
        findings = [*(("", finding) for finding in entry.findings), *chapter.findings]
        chapters.append(replace(chapter, title=title, findings=findings, folded=bool(entry.scene)))
    return chapters


def _truth_name(group: Group) -> str:
    return Path(str(group.results[0].inputs.get("truth", {}).get("path") or "arrays")).name


def _choose_views(groups: Sequence[Group], asked: Sequence[str]) -> list[tuple[Group, dict[str, str], str]]:
    """At most `MOST_VIEWS` on a page, shared out evenly."""
    if not asked:
        each = max(1, MOST_VIEWS // max(1, len(groups)))
        chosen = [(group, *pictured_views(group)) for group in groups[:MOST_VIEWS]]
        return [
            (
                group,
                dict(list(roles.items())[:each]),
                f"Chosen by rule: {rule}{f'; here the first {each}' * (len(roles) > each)}.",
            )
            for group, roles, rule in chosen
        ]
    names = [{view.name for view in group.results[0].views} for group in groups]
    if unknown := [name for name in asked if not any(name in known for known in names)]:
        examples = joined(view.name for group in groups[:1] for view in group.results[0].views[:3])
        raise InputError(
            f"No result has a view {unknown[0]!r}." + f" Name it as the results do: {examples}." * bool(groups)
        )
    roles = [{name: "Chosen" for name in asked if name in known} for known in names]
    if (count := sum(map(len, roles))) > MOST_VIEWS:
        raise InputError(f"A page pictures at most {MOST_VIEWS} views, and this would be {count}. Name fewer.")
    return [
        (group, own, "Chosen by the author, and not by rule.") for group, own in zip(groups, roles, strict=True) if own
    ]
