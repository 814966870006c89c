"""The one registry of answers: for each kind, the functions that show it.

The functions are named and not imported, so that printing one result does not load the code of every chart.
"""

import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from splatscore.results.answer import Answer


@dataclass(frozen=True)
class Kind:
    """Each field is `MODULE:NAME`. The answer's module is in `splatscore`, and the others are in `reporting`."""

    answer: str
    blocks: str
    """Gives the tables and paragraphs for a terminal, a notebook, Markdown and LaTeX."""
    rows: str | None = None
    """Gives one tidy table with every digit, for CSV and pandas. Its first row holds the headings."""
    chapter: str | None = None
    """Gives the answer's chapter of the HTML report."""
    document: str | None = None
    """Gives the blocks for Markdown and LaTeX, where they differ from the terminal's."""

    @property
    def type(self) -> type[Answer]:
        found: type[Answer] = pkgutil.resolve_name(f"splatscore.{self.answer}")
        return found

    def function(self, field: str) -> Callable[[Any], Any]:
        found: Callable[[Any], Any] = pkgutil.resolve_name(f"splatscore.reporting.{getattr(self, field)}")
        return found


KINDS = [
    Kind("results.result:Result", "scores:result_blocks", "scores:result_rows", "page.chapters.results:result_chapter"),
    Kind("results.audit:GapAudit", "audit:audit_blocks", "audit:audit_rows", "page.chapters.audit:gap_chapter"),
    Kind("results.audit:MatchAudit", "audit:audit_blocks", "audit:audit_rows", "page.chapters.audit:match_chapter"),
    Kind("results.audit:CrossAudit", "audit:audit_blocks", "audit:audit_rows", "page.chapters.audit:cross_chapter"),
    Kind(
        "results.analysis:Comparisons",
        "comparisons:comparison_blocks",
        "comparisons:comparison_rows",
        "page.chapters.comparison:comparison_chapter",
    ),
    Kind(
        "results.analysis:Ablation",
        "comparisons:ablation_blocks",
        "comparisons:ablation_rows",
        "page.chapters.ablation:ablation_chapter",
    ),
    Kind("results.analysis:Front", "front:front_blocks", "front:front_rows", "page.chapters.pareto:pareto_chapter"),
    Kind(
        "results.analysis:Curves", "curves:curves_blocks", "curves:curves_rows", "page.chapters.curves:curves_chapter"
    ),
    Kind("results.analysis:SplitCheck", "split:split_blocks", "split:split_rows", "page.chapters.split:split_chapter"),
    Kind(
        "results.breakdown:Breakdown",
        "regions:breakdown_blocks",
        "regions:breakdown_rows",
        "page.chapters.results:breakdown_chapter",
    ),
    Kind(
        "results.geometry:GeometryResult",
        "surfaces:geometry_blocks",
        "surfaces:geometry_rows",
        "page.chapters.geometry:geometry_chapter",
    ),
    Kind(
        "results.suite:SuiteResult",
        "suite:suite_blocks",
        "suite:cell_rows",
        "page.chapters.suite:suite_chapter",
        "suite:suite_document",
    ),
    Kind(
        "results.profile:Profile",
        "profile:profile_blocks",
        "profile:profile_rows",
        "page.chapters.profile:profile_chapter",
    ),
    Kind("results.catalogue:Catalogue", "protocols:catalogue_blocks", "protocols:catalogue_rows"),
    Kind("results.demo:Demo", "demo:demo_blocks", "demo:demo_rows"),
    Kind("results.files:Rendering", "files:rendering_blocks", "files:rendering_rows"),
    Kind("results.files:InriaAnswer", "files:inria_blocks", "files:inria_rows"),
    Kind("results.report:Report", "report:report_blocks", "report:report_rows"),
    Kind("results.mesh:MeshResult", "mesh:mesh_blocks", "mesh:mesh_rows"),
    Kind("results.poses:TrajectoryResult", "poses:pose_blocks", "poses:pose_rows", "page.chapters.poses:pose_chapter"),
    Kind(
        "results.table:TableResult",
        "table:table_blocks",
        "table:table_rows",
        "page.chapters.table:table_chapter",
        "table:table_document",
    ),
]


def kind_of(answer: Answer | type[Answer]) -> Kind:
    name = (answer if isinstance(answer, type) else type(answer)).__name__
    return next(kind for kind in KINDS if kind.answer.endswith(f":{name}"))


def blocks_of(answer: Answer) -> Any:
    return kind_of(answer).function("blocks")(answer)


def rows_of(answer: Answer) -> Any:
    return kind_of(answer).function("rows")(answer)


def chapter_of(answer: Answer) -> Any:
    return kind_of(answer).function("chapter")(answer)
