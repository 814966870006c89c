"""The qualitative figure of a paper: a row for each scene and a column for each method."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from splatscore.compute.progress import track
from splatscore.model.errors import InputError
from splatscore.model.finding import Finding
from splatscore.model.wording import joined
from splatscore.protocol.signature import incomparable
from splatscore.reporting.assembly.view_loader import ViewLoader
from splatscore.reporting.page.images import ShownImages
from splatscore.reporting.paper.image_grid import GridRow, grid_pdf
from splatscore.reporting.paper.zoom_boxes import BOX_RULE, choose_boxes
from splatscore.reporting.wording import number
from splatscore.results.report import Box
from splatscore.results.result import Result

VIEW_RULE = "Each row shows the scene's most typical view: the one whose scores are nearest to each method's mean."


@dataclass(frozen=True)
class ShownView:
    scene: str
    view: str
    boxes: list[Box]


@dataclass(frozen=True, kw_only=True)
class QualitativeFigure:
    pdf: bytes = field(repr=False)
    caption: str
    """States how the views and the zoom boxes were chosen."""
    rows: list[ShownView]
    findings: list[Finding]
    """A warning for each render that is left out, and one if the PDF has several pages."""


def qualitative_figure(results: Mapping[str, Mapping[str, Result]], *, device: str = "auto") -> QualitativeFigure:
    """Draw one view of each scene by each method, with zoom boxes and each render's PSNR.

    Args:
        results: The results by scene, and then by method. Rows and columns follow this order.
        device: Where checkpoints are rendered.

    Raises:
        InputError: If none of the results' images can be read any more.
    """
    methods = list(dict.fromkeys(method for by_method in results.values() for method in by_method))
    shown: list[ShownView] = []
    findings: list[Finding] = []

    def rows() -> Iterator[GridRow]:
        for scene, by_method in track(results.items(), len(results), "Drawing the figure"):
            named = [replace(result, name=method) for method, result in by_method.items() if result.views]
            comparable = _largest_comparable_set(named)
            others = {
                result.name: incomparable(comparable[0], result, ["psnr"])
                for result in named
                if all(result is not kept for kept in comparable)
            }
            for method, reasons in others.items():
                message = (
                    f"The figure leaves out {method} on {scene}. "
                    f"{comparable[0].name} and {method} differ in {joined(reasons)}."
                )
                findings.append(Finding("not-comparable", "warning", message, fix="Score all under one protocol."))
            if not comparable:
                continue
            loader = ViewLoader(comparable, [None] * len(comparable), device)
            view = loader.load(typical_view(comparable), with_maps=False)
            for absent in loader.missing:
                message = f"The figure lacks {absent.result} on {scene}: {absent.reason}. {absent.detail}".strip()
                findings.append(Finding("pictures-missing", "warning", message))
            if view:
                boxes = choose_boxes(view.truth, [panel.values for panel in view.renders])
                shown.append(ShownView(scene, view.name, boxes))
                yield GridRow(_with_psnr_only(view, comparable), boxes, scene, list(others))

    pdf, pages = grid_pdf(rows(), methods)
    if not shown:
        cause = findings[0].message if findings else "Tables of scores hold no images."
        raise InputError(f"There are no images for the qualitative figure. {cause} Give runs, or results of eval.")
    if pages > 1:
        message = f"The figure's {len(shown)} rows take {pages} pages, and \\includegraphics shows only one page."
        fix = "Include each page, as in \\includegraphics[page=2]{FILE}."
        findings.append(Finding("several-pages", "warning", message, {"pages": pages}, fix=fix))
    views = joined(f"{row.view} of {row.scene}" for row in shown)
    caption = f"{VIEW_RULE} The views are {views}. {BOX_RULE}"
    return QualitativeFigure(pdf=pdf, caption=caption, rows=shown, findings=findings)


def typical_view(results: Sequence[Result]) -> str:
    """Return the view whose PSNR is nearest to the mean PSNR, by the sum of squares over the results.

    A result without PSNR is judged by its first score.
    """
    distances = dict.fromkeys(sorted(view.name for view in results[0].views), 0.0)
    for result in results:
        score = "psnr" if "psnr" in result.mean else next(iter(result.mean))
        for view in result.views if math.isfinite(result.mean[score]) else ():
            distances[view.name] += (view.scores.get(score, math.inf) - result.mean[score]) ** 2
    return min(distances, key=distances.__getitem__)


def _with_psnr_only(view: ShownImages, results: Sequence[Result]) -> ShownImages:
    """Put the PSNR under each render, with the two decimals that papers use."""
    psnrs = {
        result.name: each.scores.get("psnr") for result in results for each in result.views if each.name == view.name
    }
    renders = [
        panel
        if (psnr := psnrs[panel.label]) is None
        else replace(panel, detail=number("psnr", psnr, unit=True, digits=2))
        for panel in view.renders
    ]
    return replace(view, renders=renders)


def _largest_comparable_set(results: Sequence[Result]) -> list[Result]:
    sets = ([other for other in results if not incomparable(result, other, ["psnr"])] for result in results)
    return max(sets, key=len, default=[])
