"""What `report` returns: a description of the page and the figures that it wrote."""

from dataclasses import astuple, dataclass, field
from pathlib import Path

from splatscore.model.finding import Finding
from splatscore.results.answer import Answer


@dataclass(frozen=True)
class Box:
    """A square in an image, in pixels from its top left."""

    x: int
    y: int
    side: int

    def __str__(self) -> str:
        return ",".join(map(str, astuple(self)))


@dataclass(frozen=True)
class MissingImage:
    """A render that was chosen for the page, but cannot be shown."""

    result: str
    view: str
    reason: str
    """It holds no paths, because it goes on the page."""
    detail: str = ""


@dataclass(frozen=True)
class PaperFigure:
    """The figure of one view: its ground truth and renders, with enlarged boxes."""

    view: str
    boxes: list[Box]
    files: list[Path]
    caption: str


@dataclass(frozen=True)
class ChartFile:
    title: str
    file: Path
    caption: str


@dataclass(frozen=True, kw_only=True)
class Report(Answer):
    format: str = "splatscore-report/1"
    path: Path
    bytes: int
    headline: str
    methods: list[str]
    """The methods paragraph of each set of comparable results."""
    pictured: list[str]
    """The views whose images are on the page."""
    missing: list[MissingImage]
    figures: list[PaperFigure]
    charts: list[ChartFile] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    """Problems with the page itself. The findings of the answers are on the page."""
