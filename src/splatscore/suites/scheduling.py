"""Run the cells in this process, or on a Dask cluster."""

import logging
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from splatscore.compute.progress import track
from splatscore.compute.threads import spans
from splatscore.model.errors import InputError, import_extra
from splatscore.results.suite import CellOutcome
from splatscore.suites.cell import Cell, SharedSettings, failed, outcome_of
from splatscore.suites.commands import run_commands
from splatscore.suites.contents import Contents
from splatscore.suites.progress import CellProgress

CELLS_AT_ONCE = 6
"""Cells that share one decoded ground truth each hold a render and its LPIPS features for every thread."""
_CONNECT_SECONDS = 10

Finished = Iterator[tuple[int, CellOutcome]]


def run_cells(cells: Sequence[Cell], shared: SharedSettings, scheduler: Any) -> list[CellOutcome]:
    finished = _here(cells, shared) if scheduler is None else _on_cluster(cells, shared, scheduler)
    outcomes = dict(finished)
    return [outcomes[index] for index in range(len(cells))]


def score_cells(cells: Sequence[Cell], outcomes: Sequence[CellOutcome], shared: SharedSettings) -> list[CellOutcome]:
    """Run the remaining steps of some cells of one scene. `outcomes` are those of their commands."""
    contents = Contents(shared.output, cells[0].neighbours)
    progress = [CellProgress(cell, outcome, shared, contents) for cell, outcome in zip(cells, outcomes, strict=True)]
    if due := [each for each in progress if each.due]:
        # A rerun with nothing to do loads no renderer and no metric.
        from splatscore.suites.steps import run_due_steps

        run_due_steps(due)
    return [each.outcome for each in progress]


def _batches(cells: Sequence[Cell]) -> Iterator[list[int]]:
    """Group the cells by scene. One that scores the renders of another cell comes after all the others."""
    render_folders = {cell.folder / "renders" for cell in cells}
    is_late = [cell.prediction in render_folders for cell in cells]
    order = sorted(range(len(cells)), key=is_late.__getitem__)
    for _, group in groupby(order, lambda index: (is_late[index], cells[index].dataset, cells[index].scene)):
        indices = list(group)
        yield from (indices[start:stop] for start, stop in spans(len(indices), CELLS_AT_ONCE))


def _here(cells: Sequence[Cell], shared: SharedSettings) -> Finished:
    for batch in _batches(cells):
        chosen = [cells[index] for index in batch]
        outcomes = score_cells(chosen, [run_commands(cell, shared) for cell in chosen], shared)
        yield from zip(batch, outcomes, strict=True)


def _on_cluster(cells: Sequence[Cell], shared: SharedSettings, scheduler: Any) -> Finished:
    """Dask places the tasks, and repeats those of a worker that died. Only outcomes travel; files are shared."""
    distributed = import_extra("distributed", extra="dask", purpose="--scheduler")
    try:
        client = distributed.Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"{scheduler}: no Dask scheduler answers ({error}). Check the address, or start one."
        ) from error
    with client:
        if not client.nthreads():
            logging.getLogger("splatscore").warning("The cluster has no workers yet. Waiting for them.")
        submission = _Submission(client, distributed.as_completed(loop=client.loop), cells, shared)
        yield from track(submission.outcomes(), len(cells), "Cells")


class _Submission:
    """Submits a task for each cell's commands, and then one for each batch. A crash fails only its own cell."""

    def __init__(self, client: Any, completed: Any, cells: Sequence[Cell], shared: SharedSettings) -> None:
        self.client, self.completed, self.cells, self.shared = client, completed, cells, shared
        self.ready = {index: outcome_of(cell) for index, cell in enumerate(cells) if not cell.commands}
        self.running_commands: dict[Any, tuple[int, list[int]]] = {}
        self.scoring: dict[Any, list[int]] = {}

    def outcomes(self) -> Finished:
        for batch in _batches(self.cells):
            for index in batch:
                if index not in self.ready:
                    self.running_commands[self._submit(run_commands, self.cells[index])] = index, batch
            self._score_if_ready(batch)
        for future in self.completed:
            if future.cancelled():
                raise InputError("The Dask cluster has gone. Finished cells are kept, so run the suite again.")
            if future in self.running_commands:
                index, batch = self.running_commands.pop(future)
                try:
                    self.ready[index] = future.result()
                except Exception as error:  # Dask raises whatever ended the task, or that its workers kept dying.
                    self.ready[index] = failed(
                        outcome_of(self.cells[index]), next(iter(self.cells[index].commands)), error
                    )
                self._score_if_ready(batch)
            else:
                yield from self._collect(future, self.scoring.pop(future))

    def _collect(self, future: Any, batch: list[int]) -> Finished:
        try:
            outcomes = future.result()
        except Exception as error:
            if len(batch) > 1:
                for index in batch:
                    self._score_if_ready([index])
                return
            outcomes = [failed(self.ready[batch[0]], "score", error)]
        yield from zip(batch, outcomes, strict=True)

    def _score_if_ready(self, batch: list[int]) -> None:
        if all(index in self.ready for index in batch):
            cells, outcomes = [self.cells[index] for index in batch], [self.ready[index] for index in batch]
            self.scoring[self._submit(score_cells, cells, outcomes)] = batch

    def _submit(self, task: Any, *arguments: Any) -> Any:
        future = self.client.submit(task, *arguments, self.shared, pure=False)
        self.completed.add(future)
        return future
