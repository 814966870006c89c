"""A problem that splatscore found with its inputs."""

from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass(frozen=True)
class Finding:
    """A problem with the inputs that a reader of the scores should know. It never changes a score."""

    code: str
    """A stable name for the kind of problem. Match on this, and not on the message."""
    severity: Literal["info", "warning"]
    message: str
    evidence: dict[str, Any] = field(default_factory=dict)
    recoverable_db: float | None = None
    """The PSNR that fixing it would gain, where that can be measured."""
    fix: str | None = None
