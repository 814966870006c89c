"""`suite`: every method on every scene."""

from collections.abc import Iterable
from typing import Annotated, Any

from splatscore.api.command import command
from splatscore.api.saving import check_folder_name
from splatscore.formats.files import PathLike
from splatscore.model.option import Option
from splatscore.model.suite import Suite
from splatscore.results.suite import SuiteResult
from splatscore.scene.options import DeviceOption


@command
def suite(
    definition: Annotated[
        PathLike | Suite,
        Option("The file that lists the methods, datasets and seeds. In Python also a `Suite`.", "FILE.toml"),
    ],
    *,
    skip: Annotated[
        str | Iterable[str], Option("Leave out a stage: train, render or score.", "STAGE", repeat=True)
    ] = (),
    output: Annotated[
        PathLike | None,
        Option(
            "The output folder. Default: the file's `output`, or NAME-results beside it.",
            "DIR",
            flags=("--output", "-o"),
        ),
    ] = None,
    scheduler: Annotated[
        Any, Option("Run the cells on this Dask cluster. Its workers must see the same files.", "ADDRESS")
    ] = None,
    device: DeviceOption = "auto",
) -> SuiteResult:
    """Train, render and score every method on every scene, and write a paper's tables and one report.

    A rerun repeats only what has changed. A cell that fails raises no error: it is listed in the answer's `failed`.
    """
    from splatscore import report
    from splatscore.suites import run

    check_folder_name(output)
    return run.suite(definition, skip=skip, output=output, scheduler=scheduler, device=device, write_page=report)
