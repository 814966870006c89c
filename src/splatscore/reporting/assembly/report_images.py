"""Taking a page's pictures one view at a time, within its budget, with a paper figure of each on request."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from splatscore.compute.progress import track
from splatscore.formats.files import PathLike, write_atomically
from splatscore.model.finding import Finding
from splatscore.reporting.assembly.view_loader import MissingImage, ViewLoader
from splatscore.reporting.page.images import ViewImages, encode_view
from splatscore.reporting.page.parts import Part, Viewer
from splatscore.reporting.paper.image_grid import GridRow, grid_pdf, grid_png
from splatscore.reporting.paper.zoom_boxes import BOX_RULE, Box, choose_boxes
from splatscore.reporting.wording import joined


@dataclass(frozen=True)
class PaperFigure:
    view: str
    boxes: list[Box]
    files: list[Path]
    caption: str


@dataclass(kw_only=True)
class ReportImages:
    budget: int
    """Bytes left for pictures, or 0 to keep them off the page."""
    waiting: int
    """Views still to come, which share the budget."""
    folder: PathLike | None
    """For paper figures."""
    boxes: Sequence[Box]
    pictured: list[str] = field(default_factory=list)
    missing: list[MissingImage] = field(default_factory=list)
    figures: list[PaperFigure] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)

    def add(self, loader: ViewLoader, roles: Mapping[str, str], rule: str) -> list[Part]:
        """The pictures section of one set of results."""
        views = []
        for name, role in track(roles.items(), len(roles), "Picturing"):
            if shot := loader.load(name):
                if self.folder:
                    self._write_figure(shot, Path(self.folder), role, rule)
                if self.budget:
                    views.append(encode_view(shot, self.budget // self.waiting) | {"role": role})
                    self.pictured.append(name)
            self.budget -= self.budget // self.waiting if shot else 0
            self.waiting -= 1
        self.missing += loader.missing
        notes = self._explain(loader)
        return [rule, Viewer(views), *notes] if views else [*notes]

    def _explain(self, loader: ViewLoader) -> list[str]:
        """What is missing. The page gets no paths, and the findings do."""
        by_cause: dict[tuple[str, str], list[MissingImage]] = {}
        for absent in loader.missing:
            by_cause.setdefault((absent.result, absent.reason), []).append(absent)
        notes = []
        for (result, reason), absences in by_cause.items():
            names = [absent.view for absent in absences]
            notes.append(
                f"The pictures of {result} are missing for {joined(names)}: {reason}. Its numbers stand as scored."
            )
            message = f"{notes[-1]} {absences[0].detail}".strip()
            fix = "Put the files back, or run eval again with --report."
            self.findings.append(Finding("pictures-missing", "warning", message, {"views": names}, fix=fix))
        for note, detail in loader.omissions.items():
            notes.append(note)
            self.findings.append(Finding("maps-missing", "info", f"{note} {detail}"))
        return notes

    def _write_figure(self, shot: ViewImages, folder: Path, role: str, rule: str) -> None:
        boxes = list(self.boxes) or choose_boxes(shot.truth, [panel.values for panel in shot.renders])
        row, methods = GridRow(shot, boxes), [panel.label for panel in shot.renders]
        # Only characters that are safe in any file system and in \includegraphics, and a number to keep names apart.
        stem = f"figure-{len(self.figures) + 1}-{re.sub(r'[^A-Za-z0-9_-]+', '-', shot.name)[:80]}"
        files = []
        for suffix, content in ("pdf", grid_pdf([row], methods)), ("png", grid_png(row, methods)):
            files.append(folder / f"{stem}.{suffix}")
            write_atomically(files[-1], content)
        placing = "The boxes were placed by the author." if self.boxes else BOX_RULE
        caption = f"View {shot.name} ({role}). {rule} {placing}"
        self.figures.append(PaperFigure(shot.name, boxes, files, caption))
