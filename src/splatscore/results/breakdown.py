"""Scores of several runs, by method and number of training views."""

from dataclasses import dataclass

from splatscore.model.finding import Finding
from splatscore.results.answer import Answer


@dataclass(frozen=True, kw_only=True)
class BreakdownRow:
    name: str
    training_views: int | None
    runs: int
    mean: dict[str, float]
    """Each scene counts once, after its own runs are averaged. A region's covers the scenes that have it."""
    signatures: list[str]


@dataclass(frozen=True, kw_only=True)
class Breakdown(Answer):
    format: str = "splatscore-breakdown/1"
    rows: list[BreakdownRow]
    findings: list[Finding]
    inputs: list[str]
