"""Sharing the gap between two protocols' scores among the axes in which they differ."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from splatscore.formats.files import PathLike
from splatscore.jobs.auditing.idle import SIZE_AXES, VIEW_AXES, idle_axes, scored_size
from splatscore.jobs.auditing.shapley import coalitions_needed, sample_orders, shapley_values
from splatscore.jobs.auditing.sides import ProtocolName, Subject, require_sides, views_key
from splatscore.jobs.auditing.workbench import Trial, facts_for, try_protocols
from splatscore.jobs.diagnosis import painted_background
from splatscore.jobs.scene import Scene
from splatscore.model.arrays import Array
from splatscore.model.audit import AxisEffect, GapAudit, IdleAxis, Side
from splatscore.model.measures import MEASURES, format_score
from splatscore.model.result import Finding, plain
from splatscore.protocol.axes import AXES, Protocol, differing_axes
from splatscore.protocol.signature import hash_named, make_signature
from splatscore.protocol.values import format_value

_MOST_EXACT_PLAYERS = 12
_MOST_EXACT_IMAGE_PLAYERS = {False: 8, True: 5}
"""Each axis that changes the images doubles the work. The key is whether that work includes LPIPS."""
_ORDERS = 16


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
    players, idle = _find_players(first, last, metrics)
    orders, trials, ends = _play(subject, protocols, first, last, players, metrics, weights, seed)
    if any(abs(trials[max(trials)].mean[metric] - ends[1].mean[metric]) > 1e-7 for metric in metrics):
        # The first view misled: an axis that is idle there matters in another.
        players, idle = _find_players(first, last, metrics, trust_first_view=False)
        orders, trials, ends = _play(subject, protocols, first, last, players, metrics, weights, seed)
    trials[max(trials)] = ends[1]

    findings = [*{finding.message: finding for finding in (*first.findings, *last.findings)}.values()]
    findings += painted_background(first)
    columns = {}
    for metric in metrics:
        value = {coalition: trial.mean[metric] for coalition, trial in trials.items()}
        if not all(map(math.isfinite, value.values())):
            message = f"{metric} is infinite where a render equals its truth, so its gap has no shares."
            findings.append(Finding("identical", "warning", message, fix="--set psnr_at_zero=100"))
            value = dict.fromkeys(value, math.nan)
        alone = [value[1 << index] - value[0] for index in range(len(players))]
        columns[metric] = alone, *shapley_values(value, len(players), orders)
    effects = []
    for index, player in enumerate(players):
        alone_by, share, error = ({m: float(columns[m][part][index]) for m in metrics} for part in range(3))
        described = {"axis": player.name, "before": player.before, "after": player.after}
        effects.append(AxisEffect(**described, alone=alone_by, share=share, error=error, sentence=_say(player, share)))
    return GapAudit(
        name=first.name,
        from_=side_of(first, ends[0]),
        to=side_of(last, ends[1]),
        gap={metric: ends[1].mean[metric] - ends[0].mean[metric] for metric in metrics},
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
        if [key[:2] for key in views_key(first)] == [key[:2] for key in views_key(last)]:  # type: ignore[index]
            idle |= dict.fromkeys(view_axes, f"both choose the same {first.split} views")
        else:
            players.append(_Player("split", view_axes, *(f"{len(s.views)} {s.split} views" for s in (first, last))))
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


def _play(
    subject: Subject,
    protocols: Sequence[ProtocolName],
    first: Scene,
    last: Scene,
    players: Sequence[_Player],
    metrics: Sequence[str],
    weights: PathLike | None,
    seed: int,
) -> tuple[Array | None, dict[int, Trial], tuple[Trial, Trial]]:
    """The sampled orders if any, the trial of each coalition, and the trials of the two protocols themselves."""
    image_players = sum(AXES[player.axes[0]].metadata["stage"] != "metric" for player in players)
    exact = len(players) <= _MOST_EXACT_PLAYERS and image_players <= _MOST_EXACT_IMAGE_PLAYERS["lpips" in metrics]
    orders = None if exact else sample_orders(len(players), _ORDERS, seed)

    scenes = {frozenset[str](): first}
    groups = frozenset(player.name for player in players if player.name in {"split", "resolution"})
    scenes.setdefault(groups, last)
    by_scene: dict[Scene, dict[int, Protocol]] = {first: {}, last: {}}
    for coalition in coalitions_needed(len(players), orders):
        joined = [player for index, player in enumerate(players) if coalition >> index & 1]
        changes = {axis: getattr(last.protocol, axis) for player in joined for axis in player.axes}
        protocol, moved = replace(first.protocol, **changes), groups & {player.name for player in joined}
        if moved not in scenes:
            scenes[moved] = subject.open(protocols[0], **{a: getattr(protocol, a) for a in (*VIEW_AXES, *SIZE_AXES)})
        by_scene.setdefault(scenes[moved], {})[coalition] = protocol
    by_scene[last if groups or views_key(first) != views_key(last) else first][-1] = last.protocol

    trials: dict[int, Trial] = {}
    for scene, wanted in by_scene.items():
        if wanted:
            signed = [index for index, coalition in enumerate(wanted) if coalition <= 0]
            found = try_protocols(scene, list(wanted.values()), metrics, weights=weights, signed=signed)
            trials |= zip(wanted, found, strict=True)
    return orders, trials, (trials[0], trials.pop(-1))


def _say(player: _Player, share: dict[str, float]) -> str:
    moves = [
        f"{'raises' if value > 0 else 'lowers'} {MEASURES[metric].label} by {text} {MEASURES[metric].unit}".rstrip()
        for metric, value in share.items()
        if math.isfinite(value) and (text := format_score(metric, abs(value))).strip("0.")
    ]
    effect = " and ".join(moves) or "moves no printed digit"
    return f"Changing {player.name} from {player.before} to {player.after} {effect}."
