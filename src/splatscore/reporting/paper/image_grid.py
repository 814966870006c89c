"""Draw renders beside their ground truth: a column for each method, and enlarged boxes under each image."""

import io
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import PIL.Image
from matplotlib.axes import Axes
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from splatscore.model.arrays import as_bytes
from splatscore.model.errors import InputError
from splatscore.reporting.page.charts import Panel
from splatscore.reporting.page.colours import SERIES_COLOURS
from splatscore.reporting.page.images import ShownImages
from splatscore.reporting.paper.drawing import PDF_METADATA, TEXT_WIDTH, paper_style
from splatscore.results.report import Box

_BOX_COLOURS = [SERIES_COLOURS[index][0] for index in (1, 5, 2, 3)]
_DPI = 400
_GAP, _LINE, _TALLEST = 0.03, 0.14, 8.2
"""In inches: the space between images, the height of a line of text, and the most that fits a page with a caption."""
_LETTERS_PER_INCH = 15


@dataclass(frozen=True)
class GridRow:
    view: ShownImages
    boxes: Sequence[Box]
    label: str = ""
    """The text at the left of the row, such as the scene's name."""
    not_comparable: Sequence[str] = ()
    """The methods that have renders of this scene, but of other views or under another protocol."""

    def __post_init__(self) -> None:
        height, width = self.view.truth.shape[:2]
        for box in self.boxes:
            if box.x + box.side > width or box.y + box.side > height:
                raise InputError(
                    f"The zoom box {box} leaves view {self.view.name}, which is {width}×{height}. Move it inside."
                )


def grid_pdf(rows: Iterable[GridRow], methods: Sequence[str]) -> tuple[bytes, int]:
    """Return a PDF of the rows, and its number of pages. Rows that do not fit a paper's page go on a further page."""
    file = io.BytesIO()
    with paper_style(), PdfPages(file, metadata=PDF_METADATA) as pdf:
        for figure in _Grid(methods).pages(rows):
            pdf.savefig(figure, dpi=_DPI)
        pages = pdf.get_pagecount()
    return file.getvalue(), pages


def grid_png(row: GridRow, methods: Sequence[str]) -> bytes:
    file = io.BytesIO()
    with paper_style():
        (figure,) = _Grid(methods).pages([row])
        # A PNG shrinks the full images, which needs a filter, and enlarges the boxes, which must stay sharp.
        for axes in figure.axes:
            axes.images[0].set_interpolation("nearest" if axes.axison else "antialiased")
        figure.savefig(file, format="png", dpi=_DPI)
    return file.getvalue()


class _Grid:
    """The layout of a figure, in inches from its top left."""

    def __init__(self, methods: Sequence[str]) -> None:
        self.methods = methods
        count = len(methods) + 1
        self.width = TEXT_WIDTH * min(1, count / 3)
        self.column = (self.width - _LINE - _GAP * (count + 1)) / count
        letters = max(1, int(self.column * _LETTERS_PER_INCH))
        self.titles = [textwrap.fill(title, letters) for title in ("Ground truth", *methods)]
        self.title_height = _LINE * (1 + max(title.count("\n") for title in self.titles)) + _GAP

    def pages(self, rows: Iterable[GridRow]) -> Iterator[Figure]:
        """Take the rows as they are needed, so that only one page's images are in memory."""
        page: list[GridRow] = []
        for row in rows:
            if page and self._height([*page, row]) > _TALLEST:
                yield self._draw(page)
                page = []
            page.append(row)
        if page:
            yield self._draw(page)

    def _sizes(self, row: GridRow) -> tuple[float, float]:
        """Return the height of a row's full images, and the side of its enlarged boxes."""
        height, width = row.view.truth.shape[:2]
        across = max(2, len(row.boxes))
        return self.column * height / width, (self.column - _GAP * (across - 1)) / across

    def _height(self, rows: Sequence[GridRow]) -> float:
        return self.title_height + sum(sum(self._sizes(row)) + 2 * _GAP + _LINE for row in rows)

    def _draw(self, rows: Sequence[GridRow]) -> Figure:
        figure = Figure((self.width, self._height(rows)))
        margin = _LINE if rows[0].label else _LINE / 2
        lefts = [margin + _GAP + index * (self.column + _GAP) for index in range(len(self.titles))]
        for left, title in zip(lefts, self.titles, strict=True):
            _write(figure, title, left + self.column / 2, self.title_height / 2, size=7.5)
        for index, row in enumerate(rows):
            top, (image_height, inset) = self._height(rows[:index]), self._sizes(row)
            _write(figure, row.label, _LINE / 2, top + (image_height + inset) / 2, image_height + inset, rotation=90)
            renders = {panel.label: panel for panel in row.view.renders}
            panels = [Panel("", row.view.truth), *map(renders.get, self.methods)]
            for left, method, panel in zip(lefts, ["", *self.methods], panels, strict=True):
                if panel:
                    self._draw_panel(figure, panel, row, left, top)
                else:
                    reason = "Not comparable" if method in row.not_comparable else "No render"
                    _write(figure, reason, left + self.column / 2, top + image_height / 2, self.column)
        return figure

    def _draw_panel(self, figure: Figure, panel: Panel, row: GridRow, left: float, top: float) -> None:
        pixels, (image_height, inset) = as_bytes(panel.values), self._sizes(row)
        height, width = pixels.shape[:2]
        # Pixels beyond what a printer can show would only make the file large. The boxes keep every pixel.
        shown = PIL.Image.fromarray(np.ascontiguousarray(pixels)).reduce(max(1, int(width / (self.column * _DPI))))
        full = _add_axes(figure, left, top, self.column, image_height)
        full.imshow(shown, interpolation="none", aspect="auto", extent=(0, width, height, 0))
        full.set_axis_off()
        top += image_height + _GAP
        for index, (box, colour) in enumerate(zip(row.boxes, _BOX_COLOURS, strict=False)):
            full.add_patch(Rectangle((box.x, box.y), box.side, box.side, fill=False, color=colour, lw=0.9))
            crop = _add_axes(figure, left + index * (inset + _GAP), top, inset, inset)
            crop.imshow(pixels[box.y : box.y + box.side, box.x : box.x + box.side], interpolation="none", aspect="auto")
            crop.set(xticks=[], yticks=[])
            crop.spines[:].set(color=colour, linewidth=1.2)
        _write(figure, panel.detail, left + self.column / 2, top + inset + _LINE / 2 + _GAP / 2, self.column)


def _add_axes(figure: Figure, left: float, top: float, width: float, height: float) -> Axes:
    across, down = figure.get_size_inches()
    return figure.add_axes((left / across, 1 - (top + height) / down, width / across, height / down))


def _write(
    figure: Figure, text: str, x: float, y: float, room: float = np.inf, size: float = 7, rotation: float = 0
) -> None:
    """Centre the text on (x, y), and make it smaller if it is longer than `room`."""
    across, down = figure.get_size_inches()
    size = min(size, 115 * room / max(len(text), 1))
    figure.text(x / across, 1 - y / down, text, size=size, rotation=rotation, ha="center", va="center")
