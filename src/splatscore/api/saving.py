"""The one way in which a command saves its answer."""

import functools
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from splatscore.formats.files import PathLike, check_writable
from splatscore.model.errors import InputError
from splatscore.reporting.kinds import function_for
from splatscore.results.answer import Answer

if TYPE_CHECKING:
    from splatscore.results.report import Report

_FORMATS = {
    ".json": "json",
    ".csv": "csv",
    ".md": "markdown",
    ".markdown": "markdown",
    ".tex": "latex",
    ".html": "html",
    ".htm": "html",
}


class Outputs:
    """The files that the options `output`, `format` and `report` ask for.

    Make it before the work, so that a name that cannot be written is refused at once. A command's further files, such
    as a mesh or a figure, go through `check` and `write`.
    """

    def __init__(
        self, output: PathLike | None = None, format: str | None = None, report: PathLike | None = None
    ) -> None:
        format = None if format == "terminal" else format
        if format and not output:
            raise InputError("A format belongs to a file. Name one with output=.")
        self._files = [(output, format or _format_of(output))] if output else []
        if report:
            if _FORMATS.get(Path(report).suffix.lower()) != "html":
                raise InputError(f"{report}: a report is an HTML page. End its name in .html.")
            self._files.append((report, "html"))
        for path, _ in self._files:
            check_writable(path)
        self._inputs: list[object] = []

    def protect(self, *inputs: object) -> None:
        """Name paths that the command reads, and refuse now if an output would replace a protected file."""
        self._inputs += inputs
        vars(self).pop("_protection", None)
        self.check(*(path for path, _ in self._files))

    def check(self, *paths: PathLike | None) -> None:
        """Refuse now if one of these files could not be written later."""
        for path in filter(None, paths):
            self._protection.check(path)

    def write(self, files: Mapping[Any, bytes | str]) -> None:
        """Write the content of each file. If one of them is protected, none is written."""
        self.check(*files)
        for path, content in files.items():
            self._protection.write(path, content)

    def save(self, answer: Answer, *, page: Iterable[Answer] | None = None, **page_options: Any) -> None:
        """Write the files. An HTML page shows the answers in `page`, if given, and takes the options of `save_page`."""
        if any(format == "html" for _, format in self._files) and not function_for(type(answer), "chapter"):
            raise InputError("This kind of answer has no HTML page. Save it as .json, .csv, .md or .tex.")
        self.protect()
        # A page that knows the saved JSON can print complete commands for it.
        shown: Answer | PathLike = answer
        for path, format in self._files:
            if format == "html":
                save_page([*page] if page else [shown], path, **page_options)
            else:
                from splatscore.reporting.exports import exported

                self.write({path: exported(answer, format)})
                shown = path if format == "json" and Path(path).is_file() else shown

    @functools.cached_property
    def _protection(self) -> Any:
        # It imports every trainer's reader, which a command that writes no file need not wait for.
        from splatscore.formats.protection import Protection

        return Protection(self._inputs)


def save(answer: Answer, output: PathLike, format: str | None = None) -> None:
    """Save an answer as .json, .csv, .md, .tex or .html. The suffix chooses the format, unless `format` does."""
    if not isinstance(answer, Answer):
        raise InputError(
            f"save cannot write this {type(answer).__name__}. Give what a command or Evaluator.compute() returned, "
            "and then the file's name."
        )
    Outputs(output, format).save(answer)


def save_page(items: Sequence[Answer | PathLike], output: PathLike, **options: Any) -> "Report":
    """Write the HTML page of some answers, and any figures. The options are those of `build_report`."""
    from splatscore.reporting.assembly.report import build_report

    answer, files = build_report(items, page=Path(output), **options)
    outputs = Outputs()
    outputs.protect(*items)
    outputs.write(files)
    return answer


def check_folder_name(output: PathLike | None) -> None:
    """Refuse a name such as scores.json where a command writes a folder, because the user expects a file."""
    if output and Path(output).suffix.lower() in _FORMATS and not Path(output).is_dir():
        raise InputError(f"{output}: this command writes a folder, and not one file. Give a name without that suffix.")


def _format_of(output: PathLike) -> str:
    path = Path(output)
    if format := _FORMATS.get(path.suffix.lower()):
        return format
    if path.exists() and not (path.is_file() or path.is_dir()):
        # A device or a pipe, such as /dev/stdout, has no suffix.
        return "json"
    check_writable(path)
    raise InputError(f"{output}: the name does not say which format. End it in .json, .csv, .md, .tex or .html.")
