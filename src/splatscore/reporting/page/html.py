"""From chapters to markup."""

import base64
import functools
import hashlib
import re
from collections.abc import Iterable, Sequence
from typing import Any

import jinja2

from splatscore.reporting.blocks import Block
from splatscore.reporting.page.colours import SERIES_COLOURS, colour_key
from splatscore.reporting.page.images import encode_chart
from splatscore.reporting.page.parts import Chapter
from splatscore.version import __version__

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f\u202a-\u202e\u2066-\u2069]")

_FOLDERS = re.compile(r"(?<![^\s(\['\"=])(?:~|[A-Za-z]:|\\)?[/\\](?:[^\s/\\]+(?: [^\s/\\]+)?[/\\])+(?=[^\s/\\])")


def _without_folders(text: str) -> str:
    """A page that is passed on should not tell its author's login, nor where they keep things."""
    return _FOLDERS.sub("…/", text)


def _visible(value: Any) -> Any:
    """Control characters in a name are spelt out, so that they can neither hide nor reorder the text around them."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], value) if type(value) is str else value


@functools.cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_visible,
    )
    environment.filters["kind"] = lambda part: type(part).__name__
    environment.filters["encoded"] = encode_chart
    environment.filters["colour_key"] = colour_key
    environment.filters["private"] = _without_folders
    return environment


def _asset(name: str) -> str:
    environment = _templates()
    assert environment.loader
    return environment.loader.get_source(environment, name)[0]


def page_html(chapters: Sequence[Chapter], title: str | None = None) -> str:
    """A page whose own policy forbids any request, and any script but its own."""
    script = _asset("viewer.js") + _asset("page.js")
    return (
        _templates()
        .get_template("page.html")
        .render(
            chapters=chapters,
            title=title,
            colours=SERIES_COLOURS,
            style=_asset("page.css") + _asset("charts.css") + _asset("viewer.css"),
            script=script,
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
            version=__version__,
        )
    )


def notebook_html(blocks: Iterable[Block]) -> str:
    """Tables that take their looks from the notebook."""
    return _templates().get_template("notebook.html").render(blocks=blocks)
