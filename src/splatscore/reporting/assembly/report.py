"""Build a report: its page, and the figures for a paper."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from splatscore.compute.progress import track
from splatscore.formats.files import PathLike
from splatscore.model.errors import InputError
from splatscore.reporting.answers.methods import methods_paragraph
from splatscore.reporting.answers.result_chapter import results_chapter
from splatscore.reporting.assembly.comparability import group_titles, not_comparable
from splatscore.reporting.assembly.grouping import Group, arrange
from splatscore.reporting.assembly.loading import load_answer
from splatscore.reporting.assembly.report_images import ReportImages
from splatscore.reporting.assembly.view_choice import ViewChoice, choose_views
from splatscore.reporting.assembly.view_command import view_command
from splatscore.reporting.assembly.view_loader import ViewLoader
from splatscore.reporting.kinds import chapter_of
from splatscore.reporting.page.html import page_html
from splatscore.reporting.page.parts import Chapter, Section
from splatscore.reporting.paper.zoom_boxes import parse_boxes
from splatscore.results.answer import Answer
from splatscore.results.report import ChartFile, Report
from splatscore.scene.scene import Scene

PAGE_BYTES = 14_500_000
"""The images may make a page this large. It then fits in an email, under the usual limit of 20 MB."""
_LEAST_IMAGE_BYTES = 2_000_000


def build_report(
    items: Sequence[Answer | PathLike],
    *,
    page: Path,
    title: str | None = None,
    views: Sequence[str] = (),
    figure_folder: Path | None = None,
    zoom: str | Sequence[str | Sequence[int]] = (),
    with_images: bool = True,
    scenes: Sequence[Scene] = (),
    weights: PathLike | None = None,
    device: str = "auto",
) -> tuple[Report, dict[Path, bytes]]:
    """Return the answer, and the content of each file that it names. `api.report` describes the options."""
    boxes = parse_boxes(zoom)
    if boxes and not figure_folder:
        raise InputError("Zoom boxes are drawn in the figures for a paper. Name a folder for those with --figures.")
    if not items:
        raise InputError("There is nothing to report. Give a result that eval saved, or another command's JSON.")
    sources = [None if isinstance(item, Answer) else item for item in items]
    entries = arrange([load_answer(item) for item in items], sources, scenes)
    groups = [entry for entry in entries if isinstance(entry, Group)]
    choices = choose_views(groups, views) if with_images or figure_folder else {}
    titles = group_titles(groups)
    chapters = [
        _group_chapter(entry, titles[entry], choices.get(entry), page)
        if isinstance(entry, Group)
        else chapter_of(entry)
        for entry in entries
    ]
    # These come first on the page, because the scores that follow must not be read side by side.
    incomparable = not_comparable(entries, titles)

    def page_bytes() -> bytes:
        return page_html(chapters, title, incomparable).encode(errors="replace")

    # The images get the room that the rest of the page leaves, less the third that base64 adds.
    budget = max(PAGE_BYTES - len(page_bytes()), _LEAST_IMAGE_BYTES) * 3 // 4 if with_images and choices else 0
    count = sum(len(choice.reasons) for choice in choices.values())
    images = ReportImages(budget=budget, views_left=count, folder=figure_folder, boxes=boxes)
    for index, entry in enumerate(entries):
        if isinstance(entry, Group) and entry in choices:
            parts = images.add(ViewLoader(entry.results, entry.scenes, device, weights), choices[entry])
            sections = [Section("Images", parts)] if parts else []
            chapters[index] = replace(chapters[index], sections=[*sections, *chapters[index].sections])

    charts, files = _chart_files(chapters, figure_folder) if figure_folder else ([], {})
    files |= images.files
    if figure_folder and not files:
        cause = images.findings[0].message if images.findings else "These answers have no charts and no images."
        raise InputError(f"There is no figure to write to {figure_folder}. {cause} Leave --figures out.")
    files[page] = page_bytes()
    answer = Report(
        path=page,
        bytes=len(files[page]),
        headline=chapters[0].headline,
        methods=[methods_paragraph(*group.results, comparison=group.comparison) for group in groups],
        pictured=images.shown,
        missing=images.missing,
        figures=images.figures,
        charts=charts,
        findings=[*incomparable, *(finding for group in groups for finding in group.findings), *images.findings],
    )
    return answer, files


def _group_chapter(group: Group, title: str, choice: ViewChoice | None, page: Path) -> Chapter:
    chapter = results_chapter(group.results, group.comparison, list(choice.reasons) if choice else [])
    return replace(
        chapter,
        title=title,
        findings=[*(("", finding) for finding in group.findings), *chapter.findings],
        folded=bool(group.scene),
        command=view_command(group, page),
    )


def _chart_files(chapters: Sequence[Chapter], folder: Path) -> tuple[list[ChartFile], dict[Path, bytes]]:
    # Matplotlib's figures take long to import, and a page alone does not need them.
    from splatscore.reporting.paper.charts import chart_files

    charts = [(chapter, chart) for chapter in chapters for chart in chapter.charts()]
    drawn = chart_files(chart for _, chart in track(charts, len(charts), "Drawing charts"))
    files = {folder / name: content for name, content in drawn.items()}
    described = [
        ChartFile(f"{chapter.title}: {chart.title}" if len(chapters) > 1 else chart.title, path, chart.caption)
        for (chapter, chart), path in zip(charts, files, strict=True)
    ]
    return described, files
