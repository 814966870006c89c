"""The answers of the commands that write images: `render` and `inria`."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from splatscore.model.decision import Decision
from splatscore.model.finding import Finding
from splatscore.results.answer import Answer


@dataclass(frozen=True, kw_only=True)
class Rendering(Answer):
    folder: Path
    files: list[Path]
    protocol: dict[str, Any]
    depth: dict[str, Any] | None
    """How depth and normals were rendered, if they were, and the size of one stored step of depth."""
    decisions: dict[str, Decision] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class InriaAnswer(Answer):
    script: str
    rendered: dict[Path, int] = field(default_factory=dict)
    """The number of views in each `ours_N` folder that was written."""
    results: dict[Path, dict[str, dict[str, float]]] = field(default_factory=dict)
    """The contents of each run's results.json."""
    failed: dict[Path, str] = field(default_factory=dict)
    """The reason why a run failed. The other runs were still done."""
    findings: list[Finding] = field(default_factory=list)

    @property
    def exit_status(self) -> int:
        return 2 if self.failed else 0
