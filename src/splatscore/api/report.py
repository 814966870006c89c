"""`report`: show answers as one HTML page."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from splatscore.api.command import command
from splatscore.api.options import WeightsOption
from splatscore.api.saving import Outputs, save_page
from splatscore.formats.files import PathLike, check_writable
from splatscore.model.option import Option
from splatscore.results.report import Report
from splatscore.scene.options import DeviceOption


@command
def report(
    *items: Annotated[
        Any,
        Option(
            "The JSON that eval or another command saved. The first result is the baseline. In Python also the "
            "answers themselves, or lists of them.",
            "RESULT",
        ),
    ],
    output: Annotated[PathLike, Option("The page to write.", "FILE.html", flags=("--output", "-o"))] = "report.html",
    title: Annotated[str | None, Option("A heading for the page.", "TEXT")] = None,
    views: Annotated[
        str | Sequence[str],
        Option(
            "Show the images of this view, instead of the views that the page would choose. It may be repeated.",
            "NAME",
            flags=("--view",),
            repeat=True,
            group="images",
        ),
    ] = (),
    figures: Annotated[
        PathLike | None,
        Option("Write each chart, and each view that is shown, to this folder as a PDF.", "DIR", group="images"),
    ] = None,
    zoom: Annotated[
        str | Sequence[str | Sequence[int]],
        Option(
            "A box for the figures to enlarge, in pixels from the top left. It may be repeated. By default the boxes "
            "are placed on the object, where the methods differ most.",
            "X,Y,SIDE",
            repeat=True,
            group="images",
        ),
    ] = (),
    no_pictures: Annotated[bool, Option("Keep all images of the scene off the page.", group="images")] = False,
    scenes: Annotated[
        Sequence[Any],
        Option("Open scenes to take the images from: one for each result, or else matched by name.", python_only=True),
    ] = (),
    weights: WeightsOption = None,
    device: DeviceOption = "auto",
) -> Report:
    """Show saved answers as one HTML page that opens offline, and write their figures for a paper.

    Comparable results stand side by side, and are compared with the first of them.
    """
    listed = [each for item in items for each in (item if isinstance(item, list | tuple) else [item])]
    Outputs(report=output).protect(*listed)
    if figures:
        check_writable(Path(figures, "figure.pdf"))
    return save_page(
        listed,
        output,
        title=title,
        views=[views] if isinstance(views, str) else views,
        figure_folder=Path(figures) if figures else None,
        zoom=zoom,
        with_images=not no_pictures,
        scenes=scenes,
        weights=weights,
        device=device,
    )
