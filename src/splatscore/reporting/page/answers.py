"""Every kind of answer that a page or a notebook can show."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from splatscore.model.surface import GeometryResult
from splatscore.reporting.audit import audit_blocks
from splatscore.reporting.blocks import Block
from splatscore.reporting.comparisons import ablation_blocks, comparison_blocks
from splatscore.reporting.curves import curves_blocks
from splatscore.reporting.front import front_blocks
from splatscore.reporting.page.chapters.ablation import ablation_chapter
from splatscore.reporting.page.chapters.audit import cross_chapter, gap_chapter, match_chapter
from splatscore.reporting.page.chapters.comparison import comparison_chapter
from splatscore.reporting.page.chapters.curves import curves_chapter
from splatscore.reporting.page.chapters.geometry import geometry_chapter
from splatscore.reporting.page.chapters.pareto import pareto_chapter
from splatscore.reporting.page.chapters.profile import profile_chapter
from splatscore.reporting.page.chapters.results import breakdown_chapter, results_chapter
from splatscore.reporting.page.chapters.split import split_chapter
from splatscore.reporting.page.chapters.suite import suite_chapter
from splatscore.reporting.page.html import notebook_html
from splatscore.reporting.page.parts import Chapter
from splatscore.reporting.profile import profile_blocks
from splatscore.reporting.regions import breakdown_blocks
from splatscore.reporting.scores import result_blocks
from splatscore.reporting.split import split_blocks
from splatscore.reporting.suite import results_section
from splatscore.reporting.surfaces import geometry_blocks
from splatscore.results.analysis import Ablation, Comparisons, Curves, Front, SplitCheck
from splatscore.results.answer import Answer
from splatscore.results.audit import CrossAudit, GapAudit, MatchAudit
from splatscore.results.breakdown import Breakdown
from splatscore.results.profile import Profile
from splatscore.results.result import Result
from splatscore.results.suite import SuiteResult


class Kind(NamedTuple):
    blocks: Callable[[Any], Sequence[Block]]
    chapter: Callable[[Any], Chapter]


KINDS: dict[type[Answer], Kind] = {
    Result: Kind(result_blocks, lambda result: results_chapter([result], None, [])),
    GapAudit: Kind(audit_blocks, gap_chapter),
    MatchAudit: Kind(audit_blocks, match_chapter),
    CrossAudit: Kind(audit_blocks, cross_chapter),
    Comparisons: Kind(comparison_blocks, comparison_chapter),
    Ablation: Kind(ablation_blocks, ablation_chapter),
    Front: Kind(front_blocks, pareto_chapter),
    Curves: Kind(curves_blocks, curves_chapter),
    SplitCheck: Kind(split_blocks, split_chapter),
    GeometryResult: Kind(geometry_blocks, geometry_chapter),
    SuiteResult: Kind(results_section, suite_chapter),
    Profile: Kind(profile_blocks, profile_chapter),
    Breakdown: Kind(breakdown_blocks, breakdown_chapter),
}


def html_tables(answer: Answer) -> str | None:
    """The answer's findings and tables for a notebook, which takes None to mean that there are none."""
    if type(answer) not in KINDS:
        return None
    findings = [
        f"{finding.severity.capitalize()} [{finding.code}]: {finding.message}"
        + f" Fix: {finding.fix}" * bool(finding.fix)
        for finding in getattr(answer, "findings", ())
    ]
    return notebook_html([*KINDS[type(answer)].blocks(answer), *findings])
