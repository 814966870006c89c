"""The `output` and `format` options of the statistics commands."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from splatscore.formats.files import PathLike, check_is_no_input, check_writable, write_atomically
from splatscore.model.errors import InputError, unknown_name
from splatscore.reporting.exports import exported

_FORMAT_OF_SUFFIX = {".json": "json", ".csv": "csv", ".md": "markdown", ".markdown": "markdown", ".tex": "latex"}


def file_writer(output: PathLike | None, form: str | None) -> Callable[[Any], None]:
    """Check now that the file can be written, and return what saves an answer there."""
    if form and form not in _FORMAT_OF_SUFFIX.values():
        raise unknown_name("format", form, dict.fromkeys(_FORMAT_OF_SUFFIX.values()))
    if not output:
        if form:
            raise InputError("A format belongs to a file. Name one with output=.")
        return lambda _: None
    target = Path(output)
    if not (chosen := form or _FORMAT_OF_SUFFIX.get(target.suffix.lower())):
        raise InputError(f"{output}: the name does not say which format. End it in .json, .csv, .md or .tex.")
    check_writable(target)

    def write(answer: Any) -> None:
        check_is_no_input(target, answer.inputs)
        write_atomically(target, exported(answer, chosen))

    return write
