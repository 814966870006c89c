"""The three answers that `audit` gives."""

from dataclasses import dataclass, field
from typing import Any

from splatscore.model.finding import Finding
from splatscore.results.answer import Answer


@dataclass(frozen=True, kw_only=True)
class Side:
    """The scores under one protocol."""

    preset: str
    signature: str
    protocol: dict[str, Any]
    mean: dict[str, float]


@dataclass(frozen=True, kw_only=True)
class AxisEffect:
    """The effect of one change: an axis, or several axes that only make sense together."""

    axis: str
    before: str
    after: str
    alone: dict[str, float]
    """The change in each score when only this axis changes."""
    share: dict[str, float]
    """Its Shapley value. The shares of all axes add up to the gap."""
    error: dict[str, float]
    """The standard error of each share, which is 0 unless the shares were sampled."""
    sentence: str
    axes: list[str] = field(default_factory=list)
    """The axes of the protocol that this change sets."""


@dataclass(frozen=True)
class IrrelevantAxis:
    """An axis in which the protocols differ, but which cannot move a score of this input."""

    axis: str
    reason: str


@dataclass(frozen=True, kw_only=True)
class Claim:
    """A reported gap, split into the part that the protocols explain and the rest."""

    metric: str
    before: float
    after: float
    gap: float
    explained: float
    """The gap that the two protocols make for this prediction."""
    remaining: float


@dataclass(frozen=True, kw_only=True)
class GapAudit(Answer):
    """Why one prediction has two scores."""

    format: str = "splatscore-audit/1"
    name: str
    from_: Side
    to: Side
    gap: dict[str, float]
    axes: list[AxisEffect]
    """Sorted by their share of the first metric, largest first."""
    not_applicable: list[IrrelevantAxis]
    orders_sampled: int | None
    """How many orders of the axes were averaged, or None where the shares are exact."""
    seed: int
    claimed: Claim | None = None
    findings: list[Finding] = field(default_factory=list)

    def to_dict(self) -> dict[str, Any]:
        return {key.removesuffix("_"): value for key, value in super().to_dict().items()}


@dataclass(frozen=True, kw_only=True)
class Match:
    protocol: str
    """The preset and its changes, in the form that `--protocol` takes."""
    preset: str
    changes: dict[str, str]
    mean: dict[str, float]


@dataclass(frozen=True, kw_only=True)
class MatchAudit(Answer):
    """Which protocols give a published number."""

    format: str = "splatscore-audit-match/1"
    name: str
    targets: dict[str, float]
    tolerances: dict[str, float]
    """Half of the last digit given."""
    matches: list[Match]
    """Sorted by the number of changes, fewest first."""
    nearest: list[Match]
    """If nothing fits: the nearest presets, after the nearest changed preset if that is nearer."""
    searched: int
    shared: dict[str, str] = field(default_factory=dict)
    """The settings that all matches have and the default protocol has not, and their background if they share one."""
    next_step: str = ""
    """What to try if nothing fits, or how to search further."""
    findings: list[Finding] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class RankingFlip:
    metric: str
    first: str
    second: str
    first_wins_under: list[str]
    second_wins_under: list[str]


@dataclass(frozen=True, kw_only=True)
class CrossAudit(Answer):
    """Several predictions under several protocols."""

    format: str = "splatscore-audit-cross/1"
    protocols: list[str]
    scores: dict[str, dict[str, Side]]
    """By prediction, and then by protocol."""
    flips: list[RankingFlip]
    findings: list[Finding] = field(default_factory=list)


Audit = GapAudit | MatchAudit | CrossAudit
