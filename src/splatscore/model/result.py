"""The outcome of an evaluation. Everything that analyses scores reads this and nothing else."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, is_dataclass
from pathlib import PurePath
from typing import Any, Literal

import numpy as np

RESULT_FORMAT = "splatscore-result/1"


def plain(value: Any) -> Any:
    """`value` as strict JSON holds it. Infinities become "Infinity" and "-Infinity", and NaN becomes null."""
    if is_dataclass(value):
        return {item.name: plain(getattr(value, item.name)) for item in fields(value)}
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
    return str(value) if isinstance(value, PurePath) else value


class Answer:
    """Base of the dataclasses that commands return."""

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        return dict(plain(self))

    def _repr_html_(self) -> str | None:
        """What Jupyter shows. It asks the value itself, hence this one import against the layers."""
        from splatscore.reporting.page.answers import html_tables

        return html_tables(self)


@dataclass(frozen=True)
class Finding:
    """Something that a reader of the scores should know. It never changes one."""

    code: str
    severity: Literal["info", "warning"]
    message: str
    evidence: dict[str, Any] = field(default_factory=dict)
    recoverable_db: float | None = None
    """The PSNR that fixing it would gain, where that can be measured."""
    fix: str | None = None


@dataclass(frozen=True)
class ViewScores:
    name: str
    scores: dict[str, float]
    pools: dict[str, tuple[float, float]] = field(default_factory=dict)
    """(Σ error, Σ weight) of each score whose overall value is a ratio of sums and not a mean."""


@dataclass(frozen=True, kw_only=True)
class Result(Answer):
    format: str = RESULT_FORMAT
    name: str
    """What was scored, as tables label it."""
    signature: str
    preset: str
    protocol: dict[str, Any]
    """Every axis, with the value that was in force."""
    split: str
    """The set of views that was scored: "test", "val", "train", "all" or "list"."""
    truth_hash: str
    """Of the views' names and their prepared truth."""
    mean: dict[str, float]
    views: list[ViewScores]
    """In capture order."""
    findings: list[Finding] = field(default_factory=list)
    details: dict[str, Any] = field(default_factory=dict)
    """Facts that particular scores bring, such as a trainer's recorded means or a depth alignment."""
    inputs: dict[str, Any] = field(default_factory=dict)
    """Paths and hashes of what was read."""
    provenance: dict[str, Any] = field(default_factory=dict)
    """Versions and hardware. No bar to a comparison."""
