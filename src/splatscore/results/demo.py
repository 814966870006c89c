"""The answer of `demo`."""

from dataclasses import dataclass
from pathlib import Path

from splatscore.model.finding import Finding
from splatscore.results.analysis import Ablation, Comparisons
from splatscore.results.answer import Answer
from splatscore.results.audit import Audit
from splatscore.results.result import Result


@dataclass(frozen=True, kw_only=True)
class Demo(Answer):
    folder: Path
    results: dict[str, Result]
    comparison: Comparisons
    ablation: Ablation
    audit: Audit
    report: Path
    findings: list[Finding]
