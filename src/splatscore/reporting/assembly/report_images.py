"""Load a report's images one view at a time, for the page and for the figures of a paper."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from splatscore.compute.progress import track
from splatscore.model.finding import Finding
from splatscore.model.wording import joined
from splatscore.reporting.assembly.view_choice import ViewChoice
from splatscore.reporting.assembly.view_loader import ViewLoader
from splatscore.reporting.page.images import ShownImages, encode_view
from splatscore.reporting.page.parts import Part, Viewer
from splatscore.reporting.paper.zoom_boxes import BOX_RULE, choose_boxes
from splatscore.results.report import Box, MissingImage, PaperFigure
from splatscore.stats.run_scores import grouped


@dataclass(kw_only=True)
class ReportImages:
    budget: int
    """The bytes that are left for images. With 0, they stay off the page."""
    views_left: int
    """How many views are still to come. They share the budget."""
    folder: Path | None
    """Where the figures for a paper will go, if they are wanted."""
    boxes: Sequence[Box]
    shown: list[str] = field(default_factory=list)
    missing: list[MissingImage] = field(default_factory=list)
    figures: list[PaperFigure] = field(default_factory=list)
    files: dict[Path, bytes] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)

    def add(self, loader: ViewLoader, choice: ViewChoice) -> list[Part]:
        """Load the chosen views of one set of results, and return the parts of the section that shows them."""
        encoded = []
        for name, reason in track(choice.reasons.items(), len(choice.reasons), "Loading images"):
            share = self.budget // self.views_left
            self.views_left -= 1
            view = loader.load(name, with_maps=bool(share))
            if view and self.folder:
                self._add_figure(view, self.folder, f"View {name} ({reason}). {choice.rule}")
            if view and share:
                encoded.append(encode_view(view, share) | {"reason": reason})
                self.shown.append(name)
                self.budget -= share
        self.missing += loader.missing
        notes = self._explain_missing(loader)
        if not encoded:
            return [*notes] if choice.reasons else [choice.rule]
        if any(score.startswith("fit/") for result in loader.results for score in result.mean):
            notes.append("The renders are from the cameras as given, and not from the fitted cameras.")
        return [Viewer(encoded), choice.rule, *notes]

    def _explain_missing(self, loader: ViewLoader) -> list[str]:
        """Return notes for the page, which hold no paths, and add findings, which do."""
        by_cause = grouped(loader.missing, lambda image: (image.result, image.reason))
        notes = []
        for (result, reason), images in by_cause.items():
            names = [image.view for image in images]
            notes.append(f"The images of {result} are missing for {joined(names)}: {reason}. Its scores still hold.")
            message = f"{notes[-1]} {images[0].detail}".strip()
            fix = "Put the files back, or run eval again with --report."
            self.findings.append(Finding("pictures-missing", "warning", message, {"views": names}, fix=fix))
        for note, detail in loader.missing_maps.items():
            notes.append(note)
            self.findings.append(Finding("maps-missing", "info", f"{note} {detail}"))
        return notes

    def _add_figure(self, view: ShownImages, folder: Path, caption: str) -> None:
        # Matplotlib's figures take long to import, and a page alone does not need them.
        from splatscore.reporting.paper.drawing import file_stem
        from splatscore.reporting.paper.image_grid import GridRow, grid_pdf, grid_png

        boxes = list(self.boxes) or choose_boxes(view.truth, [panel.values for panel in view.renders])
        row, methods = GridRow(view, boxes), [panel.label for panel in view.renders]
        stem = f"figure-{len(self.figures) + 1}-{file_stem(view.name)}"
        files = {folder / f"{stem}.pdf": grid_pdf([row], methods)[0], folder / f"{stem}.png": grid_png(row, methods)}
        self.files |= files
        rule = "The zoom boxes were placed by the author." if self.boxes else BOX_RULE
        self.figures.append(PaperFigure(view.name, boxes, list(files), f"{caption} {rule}"))
