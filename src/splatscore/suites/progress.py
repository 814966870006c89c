"""Find the steps that a cell still needs, and keep its outcome up to date as they finish."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from splatscore.formats.files import read_json
from splatscore.results.suite import CellOutcome
from splatscore.suites.cell import Cell, SharedSettings, failed, with_stage
from splatscore.suites.contents import Contents
from splatscore.suites.patterns import only_match
from splatscore.suites.records import Step
from splatscore.suites.unfinished import require_finished
from splatscore.version import __version__

_PRODUCTS = {"render": "renders", "profile": "profile.json", "score": "result.json", "surface": "geometry.json"}


class CellProgress:
    """One cell's outcome so far, and the steps that it still needs."""

    prediction: Path

    def __init__(self, cell: Cell, outcome: CellOutcome, shared: SharedSettings, contents: Contents) -> None:
        self.cell, self.outcome, self.shared, self.contents = cell, outcome, shared, contents
        self.due: dict[str, Step] = {}
        if outcome.status != "failed":
            with self.catching_errors():
                self._find_due_steps()

    @contextlib.contextmanager
    def catching_errors(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # Whatever went wrong, the other cells go on.
            self.outcome = failed(self.outcome, "score" if "score" in self.shared.stages else "render", error)
            self.due.clear()

    def finish(self, name: str, inputs: dict[str, str], costs: dict[str, float] | None = None) -> None:
        """Record a step that has run, with the digests of its inputs."""
        step = self.due.pop(name)
        step.record(files=inputs | step.digests(Contents(self.shared.output), [step.product]), costs=costs or {})
        self._add_to_outcome(name, step, ran=True)

    def skip(self, name: str, inputs: dict[str, str]) -> None:
        self.due.pop(name).record(files=inputs, skipped=True)

    def _find_due_steps(self) -> None:
        cell, shared = self.cell, self.shared
        scores, has_images = "score" in shared.stages, bool(cell.metrics)
        own_settings: dict[str, tuple[bool, Any]] = {
            "render": (has_images and "render" in shared.stages and "render" not in cell.commands, None),
            "profile": (scores and shared.profile, shared.device),
            "score": (scores and has_images, [cell.metrics, shared.weights, cell.extras]),
            "surface": (scores and cell.surface is not None, [cell.surface, cell.scene]),
        }
        if not (wanted := {name: own for name, (is_wanted, own) in own_settings.items() if is_wanted}):
            return
        self.prediction = only_match(cell.prediction)
        require_finished(self.prediction)
        common = [__version__, self.prediction, cell.truth, cell.options, cell.protocol, cell.axes]
        common += ["quoted"] if cell.is_protocol_quoted else []
        for name, own in wanted.items():
            step = Step(
                cell.folder / f"{name}.record.json", shared.folder, [*common, own], cell.folder / _PRODUCTS[name]
            )
            if step.is_current(self.contents):
                self._add_to_outcome(name, step, ran=False)
            else:
                self.due[name] = step

    def _add_to_outcome(self, name: str, step: Step, *, ran: bool) -> None:
        product = step.product
        if (step.last and step.last.skipped) or not product.exists():
            return
        outcome = with_stage(self.outcome, name, "ran" if ran else "reused")
        self.outcome = outcome = replace(outcome, costs=step.costs | outcome.costs)
        if name in {"score", "surface"}:
            stored = read_json(product)
            mean = {score: float(value) for score, value in stored["mean"].items() if value is not None}
            outcome = replace(outcome, status="done", mean=outcome.mean | mean)
            if name == "score":
                self.outcome = replace(outcome, result=product, signature=stored["signature"])
            else:
                self.outcome = replace(outcome, geometry=product, signature=outcome.signature or stored["signature"])
