"""The one registry of answers. It names the module in `reporting.answers` that shows each kind.

The module NAME has these functions of the answer:

- `NAME_blocks` gives the tables and paragraphs for a terminal, a notebook, Markdown and LaTeX.
- `NAME_rows` gives one tidy table with every digit, for CSV and pandas. Its first row holds the headings.
- `NAME_chapter`, if there is one, gives the answer's chapter of the HTML page.
- `NAME_document`, if there is one, gives other blocks for Markdown and LaTeX.

A module is imported when it is first used, so that printing one result does not load the code of every chart.
"""

import importlib
import pkgutil
from typing import Any, Literal

from splatscore.results.answer import Answer

_MODULES = {
    "analysis.Ablation": "ablation",
    "analysis.Comparisons": "comparison",
    "analysis.Curves": "curves",
    "analysis.Front": "pareto",
    "analysis.SplitCheck": "split",
    "audit.CrossAudit": "audit",
    "audit.GapAudit": "audit",
    "audit.MatchAudit": "audit",
    "breakdown.Breakdown": "breakdown",
    "catalogue.Catalogue": "catalogue",
    "demo.Demo": "demo",
    "files.InriaAnswer": "inria",
    "files.Rendering": "rendering",
    "geometry.GeometryResult": "geometry",
    "mesh.MeshResult": "mesh",
    "poses.TrajectoryResult": "poses",
    "profile.Profile": "profile",
    "report.Report": "report",
    "result.Result": "result",
    "suite.SuiteResult": "suite",
    "table.TableResult": "table",
}
"""By the name of the answer's class in `splatscore.results`."""


def all_kinds() -> list[type[Answer]]:
    return [pkgutil.resolve_name(f"splatscore.results.{name}") for name in _MODULES]


def function_for(kind: type[Answer], part: Literal["blocks", "rows", "chapter", "document"]) -> Any:
    """The function that gives this part of an answer, or None if its kind has no such part."""
    name = _MODULES[f"{kind.__module__.removeprefix('splatscore.results.')}.{kind.__name__}"]
    return getattr(importlib.import_module(f"splatscore.reporting.answers.{name}"), f"{name}_{part}", None)


def blocks_of(answer: Answer) -> Any:
    return function_for(type(answer), "blocks")(answer)


def rows_of(answer: Answer) -> Any:
    return function_for(type(answer), "rows")(answer)


def chapter_of(answer: Answer) -> Any:
    return function_for(type(answer), "chapter")(answer)
