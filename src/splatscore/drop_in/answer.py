"""What the scripts return."""

from dataclasses import dataclass, field
from pathlib import Path

from splatscore.model.finding import Finding
from splatscore.results.answer import Answer


@dataclass(frozen=True, kw_only=True)
class InriaAnswer(Answer):
    script: str
    rendered: dict[Path, int] = field(default_factory=dict)
    """The number of views in each `ours_N` folder that was written."""
    results: dict[Path, dict[str, dict[str, float]]] = field(default_factory=dict)
    """Each run's results.json."""
    failed: dict[Path, str] = field(default_factory=dict)
    """Why a run could not be done. The others went on."""
    findings: list[Finding] = field(default_factory=list)
