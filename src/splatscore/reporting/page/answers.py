"""TEMPORARY: use reporting/kinds.py."""

from collections import defaultdict
from types import SimpleNamespace

from splatscore.reporting.exports import notebook_tables as html_tables
from splatscore.reporting.kinds import chapter_of

KINDS = defaultdict(lambda: SimpleNamespace(chapter=chapter_of))
__all__ = ["KINDS", "html_tables"]
