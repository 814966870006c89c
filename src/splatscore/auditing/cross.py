"""Score several predictions under several protocols, and find where the protocol decides their ranking."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import replace

from splatscore.auditing.gap import side_of
from splatscore.auditing.sides import ProtocolName, Subject, require_sides
from splatscore.auditing.workbench import ProtocolScores, inputs_key, score_protocols
from splatscore.formats.files import PathLike
from splatscore.metrics.registry import metric_of
from splatscore.model.errors import InputError
from splatscore.model.finding import Finding
from splatscore.protocol.axes import Protocol, axes_of, differing_axes
from splatscore.results.audit import CrossAudit, RankingFlip, Side
from splatscore.scene.scene import Scene


def audit_across(
    subjects: Iterable[Subject], protocols: Sequence[ProtocolName], metrics: Sequence[str], weights: PathLike | None
) -> CrossAudit:
    labels = [f"protocol {k + 1}" if isinstance(p, Protocol) else str(p) for k, p in enumerate(protocols)]
    scores: dict[str, dict[str, Side]] = {}
    findings: dict[str, Finding] = {}
    firsts: dict[str, tuple[Scene, ProtocolScores]] = {}
    for number, subject in enumerate(subjects, 1):
        sides = dict(zip(labels, require_sides(subject, protocols), strict=True))
        name = sides[labels[0]][0].name
        name = f"{name} ({number})" if name in scores else name
        for finding in sides[labels[0]][0].findings:
            if finding.severity == "warning":
                findings[name + finding.code] = replace(finding, message=f"{name}: {finding.message}")
        groups: dict[object, list[str]] = {}
        for label, (scene, held) in sides.items():
            groups.setdefault((label,) if subject.truth_is_model else inputs_key(scene), []).append(label)
            for reason in held.values():
                findings[label + reason] = Finding("axis-held", "info", f"Under {label}, {reason}.")
        row: dict[str, Side] = {}
        for group in groups.values():
            scenes = [sides[label][0] for label in group]
            wanted = [scene.protocol for scene in scenes]
            found = score_protocols(scenes[0], wanted, metrics, weights=weights, signed=range(len(group)))
            for label, scene, scored in zip(group, scenes, found, strict=True):
                _check_comparable(label, (scene, scored), firsts.setdefault(label, (scene, scored)))
            row |= dict(zip(group, map(side_of, scenes, found), strict=True))
        scores[name] = {label: row[label] for label in labels}
    return CrossAudit(protocols=labels, scores=scores, flips=_flips(scores, metrics), findings=list(findings.values()))


def _check_comparable(label: str, *pair: tuple[Scene, ProtocolScores]) -> None:
    """Refuse to rank runs whose ground truth differs, which happens if they have their own size or background."""
    (scene, scored), (other, other_scored) = pair
    if [view.name for view in scene.views] != [view.name for view in other.views]:
        raise InputError(
            f"{scene.name} and {other.name} have different views under {label}. Give one dataset and --split."
        )
    if scored.truth_digests != other_scored.truth_digests:
        causes = [axis for axis in differing_axes(scene.protocol, other.protocol) if axis in axes_of("truth")]
        where = f" (see {', '.join(causes)})" if causes else ""
        raise InputError(
            f"{scene.name} and {other.name} have different ground truth under {label}{where}. "
            "Give one dataset, --resolution and --background."
        )


def _flips(scores: dict[str, dict[str, Side]], metrics: Sequence[str]) -> list[RankingFlip]:
    flips = []
    for metric, (first, second) in itertools.product(metrics, itertools.combinations(scores, 2)):
        sign = 1 if (definition := metric_of(metric)) and definition.higher_is_better else -1
        leads = {
            label: sign * (side.mean[metric] - scores[second][label].mean[metric])
            for label, side in scores[first].items()
        }
        ahead, behind = [label for label in leads if leads[label] > 0], [label for label in leads if leads[label] < 0]
        if ahead and behind:
            flips.append(
                RankingFlip(metric=metric, first=first, second=second, first_wins_under=ahead, second_wins_under=behind)
            )
    return flips
