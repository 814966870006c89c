"""Share the gap between two protocols' scores among the changes that lead from one to the other."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from splatscore.auditing import shapley
from splatscore.auditing.changes import Change, list_changes
from splatscore.auditing.sides import ProtocolName, Subject, require_sides
from splatscore.auditing.workbench import ProtocolScores, facts_for, inputs_key, score_protocols
from splatscore.formats.files import PathLike
from splatscore.metrics.registry import format_score, label_of, metric_of
from splatscore.model.finding import Finding
from splatscore.protocol.axes import AXES, Protocol, axes_of
from splatscore.protocol.signature import hash_named, make_signature
from splatscore.results.answer import plain
from splatscore.results.audit import AxisEffect, GapAudit, IrrelevantAxis, Side
from splatscore.scene.irrelevant import SIZE_AXES, VIEW_AXES, scored_size
from splatscore.scene.scene import Scene
from splatscore.scoring.diagnosis import painted_background

_MOST_EXACT_CHANGES = 12
_ORDERS = 12
_END = -1
"""A coalition is a set of changes, with one bit for each. This value stands for the last protocol itself."""
_SAMPLING_PASSES = 128
"""Sampling scores the views about this many times. Exact shares are used whenever they need no more."""
_CHEAP_PIXELS = 3e8
"""SSIM scores this many pixels in a few seconds."""
_LPIPS_COST = 100
"""How many times slower than SSIM it is."""


def audit_gap(
    subject: Subject, protocols: Sequence[ProtocolName], metrics: Sequence[str], weights: PathLike | None, seed: int
) -> GapAudit:
    (first, held_first), (last, held_last) = require_sides(subject, protocols)
    if first.dataset.prepared != last.dataset.prepared and first.run and subject.truth is None:
        # No axis acts on a run's saved ground truth, so the gap from it to the dataset would belong to no axis.
        return audit_gap(replace(subject, truth=first.run.dataset), protocols, metrics, weights, seed)
    changes, irrelevant = list_changes(first, last, metrics)
    coalitions = _Coalitions(subject, protocols[0], first, last, changes, metrics, weights, seed)
    if not coalitions.reaches_the_end():
        # An axis that is irrelevant in the first view matters in another view.
        changes, irrelevant = list_changes(first, last, metrics, trust_first_view=False)
        coalitions = _Coalitions(subject, protocols[0], first, last, changes, metrics, weights, seed)
    start, end, orders = coalitions.scores[0], coalitions.end, coalitions.orders

    findings = [*{finding.message: finding for finding in (*first.findings, *last.findings)}.values()]
    findings += painted_background(first)
    if not coalitions.reaches_the_end():
        message = (
            "The protocols read this input differently, for example with the model in different world frames. "
            "That part of the gap belongs to no axis and is spread evenly over the shares, so trust only the totals."
        )
        fix = "Give both protocols the same --transform, --use and ground truth."
        findings.append(Finding("unexplained-gap", "warning", message, fix=fix))
    columns = {}
    for metric in metrics:
        value = coalitions.values(metric)
        if not all(map(math.isfinite, value.values())):
            message = f"{label_of(metric)} is infinite because some images are identical, so its gap has no shares."
            findings.append(Finding("identical", "warning", message, fix="--set psnr_at_zero=100"))
            value = dict.fromkeys(value, math.nan)
        alone = [value[1 << index] - value[0] for index in range(len(changes))]
        columns[metric] = alone, *shapley.shapley_values(value, len(changes), coalitions.strong, orders)
    effects = []
    for index, change in enumerate(changes):
        alone_by, share, error = ({m: float(columns[m][part][index]) for m in metrics} for part in range(3))
        described = {"axis": change.name, "before": change.before, "after": change.after}
        sentence, axes = _sentence(change, share, alone_by), list(change.axes)
        effects.append(AxisEffect(**described, alone=alone_by, share=share, error=error, sentence=sentence, axes=axes))
    return GapAudit(
        name=first.name,
        from_=side_of(first, start),
        to=side_of(last, end),
        gap={metric: end.mean[metric] - start.mean[metric] for metric in metrics},
        axes=sorted(effects, key=lambda effect: [-abs(round(effect.share[metric], 9)) for metric in metrics]),
        not_applicable=[IrrelevantAxis(axis, reason) for axis, reason in (irrelevant | held_first | held_last).items()],
        orders_sampled=None if orders is None else len(orders),
        seed=seed,
        findings=findings,
    )


def side_of(scene: Scene, scores: ProtocolScores) -> Side:
    counts = {"views": len(scene.views), "missing": len(scene.missing)}
    truth_hash = hash_named(scores.truth_digests)
    signature = make_signature(scene.preset, scene.protocol, split=scene.split, truth_hash=truth_hash, **counts)
    return Side(preset=scene.preset.name, signature=signature, protocol=plain(scene.protocol), mean=scores.mean)


class _Coalitions:
    """Scores the two protocols, and those mixtures of them that the shares need."""

    def __init__(
        self,
        subject: Subject,
        start: ProtocolName,
        first: Scene,
        last: Scene,
        changes: Sequence[Change],
        metrics: Sequence[str],
        weights: PathLike | None,
        seed: int,
    ) -> None:
        self.subject, self.start, self.first, self.last = subject, start, first, last
        self.changes, self.metrics, self.weights = changes, metrics, weights
        self.reopening = frozenset(change for change in changes if self._needs_a_scene(change))
        """The changes after which the scene must be opened again."""
        self.scenes = {self.reopening: last, frozenset[Change](): first}
        self.scores: dict[int, ProtocolScores] = {}
        self.strong = list(range(len(changes)))
        self.orders = None if self._is_cheap() else shapley.sample_orders(len(changes), _ORDERS, seed)
        if self.orders is None:
            self._score([*shapley.coalitions_among(self.strong), _END])
        else:
            self._score([*shapley.coalitions_along(self.orders), _END])
            with np.errstate(invalid="ignore"):
                self.strong = shapley.strongest_players(map(self.values, metrics), self.orders)
            self._score(shapley.coalitions_among(self.strong))

    @property
    def end(self) -> ProtocolScores:
        return self.scores[_END]

    def reaches_the_end(self) -> bool:
        """Whether the changes together turn the first protocol's scores into the last one's."""
        together = self.scores[max(self.scores)]
        return not any(abs(together.mean[metric] - self.end.mean[metric]) > 1e-7 for metric in self.metrics)

    def values(self, metric: str) -> dict[int, float]:
        value = {coalition: scores.mean[metric] for coalition, scores in self.scores.items()}
        return value | {max(value): self.end.mean[metric]}

    def _needs_a_scene(self, change: Change) -> bool:
        if self.subject.truth_is_model:
            return change.name not in axes_of("metric")
        return change.name in {"split", "resolution", "camera_file"}

    def _is_cheap(self) -> bool:
        """Each change doubles the passes over the views, unless it only affects a sum or SSIM's border."""
        axes = {change.axes[0]: AXES[change.axes[0]].metadata for change in self.changes}
        passes = 2 ** sum(
            about["stage"] != "metric" or (about["metrics"] in {"ssim", "lpips"} and axis != "ssim_border")
            for axis, about in axes.items()
        )
        if len(axes) > _MOST_EXACT_CHANGES:
            return False
        if passes <= _SAMPLING_PASSES:
            return True
        scene = self.first
        pixels = len(scene.views) * math.prod(scored_size(scene, scene.protocol, facts_for(scene)))
        return passes * pixels * (_LPIPS_COST if "lpips" in self.metrics else 1) <= _CHEAP_PIXELS

    def _score(self, coalitions: Sequence[int]) -> None:
        by_scene: dict[Scene, dict[int, Protocol]] = {}
        for coalition in coalitions:
            if coalition not in self.scores:
                scene, protocol = self._setting(coalition)
                by_scene.setdefault(scene, {})[coalition] = protocol
        for scene, wanted in by_scene.items():
            signed = [index for index, coalition in enumerate(wanted) if coalition in {0, _END}]
            found = score_protocols(scene, list(wanted.values()), self.metrics, weights=self.weights, signed=signed)
            self.scores |= zip(wanted, found, strict=True)

    def _setting(self, coalition: int) -> tuple[Scene, Protocol]:
        first, last = self.first, self.last
        if coalition == _END:
            return last if self.reopening or inputs_key(first) != inputs_key(last) else first, last.protocol
        joined = [change for index, change in enumerate(self.changes) if coalition >> index & 1]
        values = {axis: getattr(last.protocol, axis) for change in joined for axis in change.axes}
        protocol, moved = replace(first.protocol, **values), self.reopening.intersection(joined)
        if moved not in self.scenes:
            axes = (*VIEW_AXES, *SIZE_AXES, *(axis for change in self.reopening for axis in change.axes))
            held = {axis: getattr(protocol, axis) for axis in axes}
            self.scenes[moved] = self.subject.open(self.start, **held)
        return self.scenes[moved], protocol


def _sentence(change: Change, share: dict[str, float], alone: dict[str, float]) -> str:
    """Describe a change in one line, such as "Background white → black: +0.604 dB"."""

    def signed(metric: str, value: float) -> str:
        definition, text = metric_of(metric), format_score(metric, value, signed=True)
        return f"{text} {definition.unit}" if metric == "psnr" and definition else f"{label_of(metric)} {text}"

    moved = [metric for metric, value in share.items() if format_score(metric, abs(value)).strip("0.")]
    effect = ", ".join(signed(metric, share[metric]) for metric in moved) or "no printed digit moves"
    name = change.name if change.name in AXES and change.name != "split" else change.name.capitalize()
    # A share is a mean over orders, and can mislead where another change alters this one's effect.
    is_misleading = moved and abs(alone[moved[0]] - share[moved[0]]) > abs(share[moved[0]])
    remark = f" (without the other changes: {signed(moved[0], alone[moved[0]])})" if is_misleading else ""
    return f"{name} {change.before} → {change.after}: {effect}{remark}"
