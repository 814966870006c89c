"""The `report` option of the other commands. The page's machinery is imported only when it is asked for."""

from collections.abc import Callable
from typing import Any

from splatscore.formats.files import PathLike
from splatscore.results.answer import Answer


def page_writer(page: PathLike | None) -> Callable[..., None]:
    """Check now that the page can be written, and return what writes answers there: `report`, bound to it."""
    if page is None:
        return lambda *_, **__: None
    from splatscore.reporting.assembly.report import check_page_path, report

    check_page_path(page)

    def write(*answers: Answer, **options: Any) -> None:
        report(*answers, output=page, **options)

    return write
