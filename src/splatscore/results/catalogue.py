"""The answer of `protocols`."""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from splatscore.results.answer import Answer

CatalogueView: TypeAlias = Literal["list", "details", "axes"]


@dataclass(frozen=True, kw_only=True)
class Described:
    name: str
    summary: str
    source: str
    draws_models: bool
    reports: tuple[str, ...]
    axes: dict[str, str]
    on_photos: dict[str, str] = field(default_factory=dict)
    """The axes that take other values on a dataset of photos."""
    cite: list[str] = field(default_factory=list)
    """The papers that define the preset's metrics and rules."""


@dataclass(frozen=True)
class Catalogue(Answer):
    protocols: list[Described]
    differing: list[str]
    """The axes in which the protocols do not all agree."""
    shows: CatalogueView = "list"
    """What is printed: one line for each protocol, their axis values, or the meaning of every axis."""
