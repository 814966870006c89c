"""Sharing the gap between two protocols' scores among the axes in which they differ."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from splatscore.auditing import shapley
from splatscore.auditing.idle import SIZE_AXES, VIEW_AXES, idle_axes, scored_size
from splatscore.auditing.sides import ProtocolName, Subject, pairing_of, require_sides, views_key
from splatscore.auditing.workbench import Trial, facts_for, try_protocols
from splatscore.formats.files import PathLike
from splatscore.model.finding import Finding
from splatscore.model.measures import MEASURES, format_score
from splatscore.protocol.axes import AXES, Protocol, axes_of, differing_axes
from splatscore.protocol.signature import hash_named, make_signature
from splatscore.protocol.values import format_value
from splatscore.results.answer import plain
from splatscore.results.audit import AxisEffect, GapAudit, IdleAxis, Side
from splatscore.scene.scene import Scene
from splatscore.scoring.diagnosis import painted_background

_MOST_EXACT_PLAYERS = 12
_ORDERS = 12
_END = -1
"""Stands for the last protocol itself, among the coalitions."""
_SAMPLING_PASSES = 128
"""About how often sampling scores the views. Exact shares that need no more are always taken."""
_CHEAP_PIXELS = 3e8
"""What SSIM gets through in a few seconds."""
_LPIPS_COST = 100
"""Of a pixel, against SSIM's."""


@dataclass(frozen=True)
class _Player:
    """Axes that change together. Those that choose views, or a size, make sense only as a whole."""

    name: str
    axes: tuple[str, ...]
    before: str
    after: str


def audit_gap(
    subject: Subject, protocols: Sequence[ProtocolName], metrics: Sequence[str], weights: PathLike | None, seed: int
) -> GapAudit:
    (first, held_first), (last, held_last) = require_sides(subject, protocols)
    if first.dataset.prepared != last.dataset.prepared and first.run and subject.truth is None:
        # No axis can act on a run's saved truth, so the gap from there to its dataset would belong to none.
        return audit_gap(replace(subject, truth=first.run.dataset), protocols, metrics, weights, seed)
    players, idle = _find_players(first, last, metrics)
    game = _Game(subject, protocols[0], first, last, players, metrics, weights, seed)
    if not game.reaches_the_end():
        # The first view misled: an axis that is idle there matters in another.
        players, idle = _find_players(first, last, metrics, trust_first_view=False)
        game = _Game(subject, protocols[0], first, last, players, metrics, weights, seed)
    start, end, orders = game.trials[0], game.end, game.orders

    findings = [*{finding.message: finding for finding in (*first.findings, *last.findings)}.values()]
    findings += painted_background(first)
    if not game.reaches_the_end():
        message = (
            "The protocols read this input differently, as when they find the model in different frames. "
            "That part of the gap belongs to no axis and is spread evenly over the shares, so trust only the totals."
        )
        findings.append(Finding("unexplained-gap", "warning", message, fix="--transform, --use and one truth"))
    columns = {}
    for metric in metrics:
        value = game.values(metric)
        if not all(map(math.isfinite, value.values())):
            message = f"{metric} is infinite where a render equals its truth, so its gap has no shares."
            findings.append(Finding("identical", "warning", message, fix="--set psnr_at_zero=100"))
            value = dict.fromkeys(value, math.nan)
        alone = [value[1 << index] - value[0] for index in range(len(players))]
        columns[metric] = alone, *shapley.shapley_values(value, len(players), game.strong, orders)
    effects = []
    for index, player in enumerate(players):
        alone_by, share, error = ({m: float(columns[m][part][index]) for m in metrics} for part in range(3))
        described = {"axis": player.name, "before": player.before, "after": player.after}
        effects.append(AxisEffect(**described, alone=alone_by, share=share, error=error, sentence=_say(player, share)))
    return GapAudit(
        name=first.name,
        from_=side_of(first, start),
        to=side_of(last, end),
        gap={metric: end.mean[metric] - start.mean[metric] for metric in metrics},
        axes=sorted(effects, key=lambda effect: [-abs(round(effect.share[metric], 9)) for metric in metrics]),
        not_applicable=[IdleAxis(axis, reason) for axis, reason in (idle | held_first | held_last).items()],
        orders_sampled=None if orders is None else len(orders),
        seed=seed,
        findings=findings,
    )


def side_of(scene: Scene, trial: Trial) -> Side:
    counts = {"views": len(scene.views), "missing": len(scene.missing)}
    truth_hash = hash_named(trial.truth_digests)
    signature = make_signature(scene.preset, scene.protocol, split=scene.split, truth_hash=truth_hash, **counts)
    return Side(preset=scene.preset.name, signature=signature, protocol=plain(scene.protocol), mean=trial.mean)


def _find_players(
    first: Scene, last: Scene, metrics: Sequence[str], *, trust_first_view: bool = True
) -> tuple[list[_Player], dict[str, str]]:
    """The axes that may move a score, and the reason why each other differing axis cannot."""
    differing = differing_axes(first.protocol, last.protocol)
    facts = [facts_for(scene, scene.views[0])[0] for scene in (first, last)]
    sizes = [scored_size(scene, scene.protocol, found) for scene, found in zip((first, last), facts, strict=True)]
    idle_first, idle_last = (idle_axes(s, s.protocol, f, metrics) for s, f in zip((first, last), facts, strict=True))
    # The idle axes stay as they are at the start, so they must be idle there with any other axis changed.
    idle = {axis: idle_first[axis] for axis in differing if trust_first_view and axis in idle_first.keys() & idle_last}
    players = []
    if view_axes := tuple(axis for axis in differing if axis in VIEW_AXES):
        before, after = (f"{len(scene.views)} {scene.split} views" for scene in (first, last))
        paired_first, paired_last = pairing_of(first), pairing_of(last)
        if paired_first == paired_last:
            idle |= dict.fromkeys(view_axes, f"both choose the same {first.split} views")
        elif paired_first.keys() == paired_last.keys():
            players.append(_Player("split", view_axes, before, "the same views, numbered otherwise"))
        else:
            players.append(_Player("split", view_axes, before, after))
    if size_axes := tuple(axis for axis in differing if axis in SIZE_AXES):
        if trust_first_view and sizes[0] == sizes[1] and facts[0].size == facts[1].size:
            idle |= dict.fromkeys(size_axes, "both score at the same size")
        else:
            pairs = zip(sizes, facts, strict=True)
            texts = ("{}×{}".format(*size) + (" as stored" if size == f.size else " resized") for size, f in pairs)
            players.append(_Player("resolution", size_axes, *texts))
    players += [
        _Player(axis, (axis,), *(format_value(getattr(scene.protocol, axis)) for scene in (first, last)))
        for axis in differing
        if axis not in {*idle, *VIEW_AXES, *SIZE_AXES}
    ]
    return players, idle


class _Game:
    """The trials of the two protocols, and of the coalitions between them that the shares need."""

    def __init__(
        self,
        subject: Subject,
        start: ProtocolName,
        first: Scene,
        last: Scene,
        players: Sequence[_Player],
        metrics: Sequence[str],
        weights: PathLike | None,
        seed: int,
    ) -> None:
        self.subject, self.start, self.first, self.last = subject, start, first, last
        self.players, self.metrics, self.weights = players, metrics, weights
        self.groups = frozenset(player for player in players if self._needs_a_scene(player))
        self.scenes = {self.groups: last, frozenset[_Player](): first}
        self.trials: dict[int, Trial] = {}
        self.strong = list(range(len(players)))
        self.orders = None if self._is_cheap() else shapley.sample_orders(len(players), _ORDERS, seed)
        if self.orders is None:
            self._play([*shapley.coalitions_among(self.strong), _END])
        else:
            self._play([*shapley.coalitions_along(self.orders), _END])
            with np.errstate(invalid="ignore"):
                self.strong = shapley.strongest_players(map(self.values, metrics), self.orders)
            self._play(shapley.coalitions_among(self.strong))

    @property
    def end(self) -> Trial:
        return self.trials[_END]

    def reaches_the_end(self) -> bool:
        """Whether the players together turn the first protocol's scores into the last one's."""
        together = self.trials[max(self.trials)]
        return not any(abs(together.mean[metric] - self.end.mean[metric]) > 1e-7 for metric in self.metrics)

    def values(self, metric: str) -> dict[int, float]:
        value = {coalition: trial.mean[metric] for coalition, trial in self.trials.items()}
        return value | {max(value): self.end.mean[metric]}

    def _needs_a_scene(self, player: _Player) -> bool:
        if self.subject.draws_truth:
            return player.name not in axes_of("metric")
        return player.name in {"split", "resolution"}

    def _is_cheap(self) -> bool:
        """Each axis doubles the passes over the views, but for those that only change a sum or SSIM's rim."""
        axes = {player.axes[0]: AXES[player.axes[0]].metadata for player in self.players}
        passes = 2 ** sum(
            about["stage"] != "metric" or (about["metrics"] in {"ssim", "lpips"} and axis != "ssim_border")
            for axis, about in axes.items()
        )
        if len(axes) > _MOST_EXACT_PLAYERS:
            return False
        if passes <= _SAMPLING_PASSES:
            return True
        scene = self.first
        pixels = len(scene.views) * math.prod(scored_size(scene, scene.protocol, facts_for(scene, scene.views[0])[0]))
        return passes * pixels * (_LPIPS_COST if "lpips" in self.metrics else 1) <= _CHEAP_PIXELS

    def _play(self, coalitions: Sequence[int]) -> None:
        by_scene: dict[Scene, dict[int, Protocol]] = {}
        for coalition in coalitions:
            if coalition not in self.trials:
                scene, protocol = self._setting(coalition)
                by_scene.setdefault(scene, {})[coalition] = protocol
        for scene, wanted in by_scene.items():
            signed = [index for index, coalition in enumerate(wanted) if coalition in {0, _END}]
            found = try_protocols(scene, list(wanted.values()), self.metrics, weights=self.weights, signed=signed)
            self.trials |= zip(wanted, found, strict=True)

    def _setting(self, coalition: int) -> tuple[Scene, Protocol]:
        first, last = self.first, self.last
        if coalition == _END:
            return last if self.groups or views_key(first) != views_key(last) else first, last.protocol
        joined = [player for index, player in enumerate(self.players) if coalition >> index & 1]
        changes = {axis: getattr(last.protocol, axis) for player in joined for axis in player.axes}
        protocol, moved = replace(first.protocol, **changes), self.groups.intersection(joined)
        if moved not in self.scenes:
            axes = (*VIEW_AXES, *SIZE_AXES, *(axis for player in self.groups for axis in player.axes))
            held = {axis: getattr(protocol, axis) for axis in axes}
            self.scenes[moved] = self.subject.open(self.start, **held)
        return self.scenes[moved], protocol


def _say(player: _Player, share: dict[str, float]) -> str:
    moves = [
        f"{'raises' if value > 0 else 'lowers'} {MEASURES[metric].label} by {text} {MEASURES[metric].unit}".rstrip()
        for metric, value in share.items()
        if math.isfinite(value) and (text := format_score(metric, abs(value))).strip("0.")
    ]
    effect = " and ".join(moves) or "moves no printed digit"
    return f"Changing {player.name} from {player.before} to {player.after} {effect}."
