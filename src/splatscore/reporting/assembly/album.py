"""Taking a page's pictures one view at a time, within its budget, with a paper figure of each on request."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from splatscore.compute.progress import track
from splatscore.formats.files import PathLike, write_atomically
from splatscore.model.finding import Finding
from splatscore.reporting.assembly.shots import Missing, Studio
from splatscore.reporting.page.figures import BOX_RULE, Box, paper_figure, place_boxes
from splatscore.reporting.page.parts import Part, Viewer
from splatscore.reporting.page.pictures import Shot, packed
from splatscore.reporting.wording import joined


@dataclass(frozen=True)
class PaperFigure:
    view: str
    boxes: list[Box]
    files: list[Path]
    caption: str


@dataclass(kw_only=True)
class Album:
    budget: int
    """Bytes left for pictures, or 0 to keep them off the page."""
    waiting: int
    """Views still to come, which share the budget."""
    folder: PathLike | None
    """For paper figures."""
    boxes: Sequence[Box]
    pictured: list[str] = field(default_factory=list)
    missing: list[Missing] = field(default_factory=list)
    figures: list[PaperFigure] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)

    def add(self, studio: Studio, roles: Mapping[str, str], rule: str) -> list[Part]:
        """The pictures section of one set of results."""
        views = []
        for name, role in track(roles.items(), len(roles), "Picturing"):
            if shot := studio.shot(name, role):
                if self.folder:
                    self._write_figure(shot, Path(self.folder), rule)
                if self.budget:
                    views.append(packed(shot, self.budget // self.waiting))
                    self.pictured.append(name)
            self.budget -= self.budget // self.waiting if shot else 0
            self.waiting -= 1
        self.missing += studio.missing
        notes = self._explain(studio)
        return [rule, Viewer(views), *notes] if views else [*notes]

    def _explain(self, studio: Studio) -> list[str]:
        """What is missing. The page gets no paths, and the findings do."""
        by_cause: dict[tuple[str, str], list[Missing]] = {}
        for absent in studio.missing:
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
        for note, detail in studio.omissions.items():
            notes.append(note)
            self.findings.append(Finding("maps-missing", "info", f"{note} {detail}"))
        return notes

    def _write_figure(self, shot: Shot, folder: Path, rule: str) -> None:
        boxes = list(self.boxes) or place_boxes(shot)
        # Only characters that are safe in any file system and in \includegraphics, and a number to keep names apart.
        stem = f"figure-{len(self.figures) + 1}-{re.sub(r'[^A-Za-z0-9_-]+', '-', shot.name)[:80]}"
        files = []
        for suffix, content in paper_figure(shot, boxes).items():
            files.append(folder / f"{stem}.{suffix}")
            write_atomically(files[-1], content)
        placing = "The boxes were placed by the author." if self.boxes else BOX_RULE
        caption = f"View {shot.name} ({shot.role}). {rule} {placing}"
        self.figures.append(PaperFigure(shot.name, boxes, files, caption))
