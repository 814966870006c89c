"""Bring the cells of one scene up to date. A rerun with nothing to do loads no renderer and no metric."""

from collections.abc import Sequence

from splatscore.results.suite import CellOutcome
from splatscore.suites.cell import Cell, SharedSettings
from splatscore.suites.contents import Contents
from splatscore.suites.progress import CellProgress


def score_cells(cells: Sequence[Cell], outcomes: Sequence[CellOutcome], shared: SharedSettings) -> list[CellOutcome]:
    """Run the remaining steps of some cells of one scene. `outcomes` are those of their commands."""
    contents = Contents(shared.output, cells[0].neighbours)
    progress = [CellProgress(cell, outcome, shared, contents) for cell, outcome in zip(cells, outcomes, strict=True)]
    if due := [each for each in progress if each.due]:
        from splatscore.suites.steps import run_due_steps

        run_due_steps(due)
    return [each.outcome for each in progress]
