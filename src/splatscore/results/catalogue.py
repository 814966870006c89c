"""The answer of `protocols`."""

from dataclasses import dataclass

from splatscore.results.answer import Answer


@dataclass(frozen=True, kw_only=True)
class Described:
    name: str
    summary: str
    source: str
    draws_models: bool
    reports: tuple[str, ...]
    axes: dict[str, str]


@dataclass(frozen=True)
class Catalogue(Answer):
    protocols: list[Described]
    differing: list[str]
