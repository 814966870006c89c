"""Choose among the three kinds of audit."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from splatscore.auditing.cross import audit_across
from splatscore.auditing.gap import audit_gap
from splatscore.auditing.match import audit_match, parse_targets
from splatscore.auditing.sides import ProtocolName, Subject
from splatscore.formats.files import PathLike
from splatscore.formats.protocol_file import find_protocol
from splatscore.metrics.registry import parse_metrics
from splatscore.model.errors import InputError
from splatscore.results.audit import Audit, Claim, GapAudit


def run_audit(
    subject: Subject,
    *,
    from_: ProtocolName | None = None,
    to: ProtocolName | None = None,
    claimed: Sequence[float] | None = None,
    match: str | Iterable[str] | Mapping[str, object] | None = None,
    changes: int | None = None,
    across: str | Sequence[ProtocolName] | None = None,
    metrics: Any = None,
    weights: PathLike | None = None,
    seed: int = 0,
) -> Audit:
    if sum([from_ is not None or to is not None, match is not None, across is not None]) != 1:
        raise InputError("An audit needs one of these: --from P --to Q, --match METRIC=VALUE, or --across P,Q.")
    if claimed is not None and (len(claimed) != 2 or from_ is None):
        raise InputError("--claimed takes two values, and goes with --from and --to.")
    names = parse_metrics("psnr,ssim" if metrics is None else metrics)
    if match is not None:
        return audit_match(subject, parse_targets(match), changes, weights)
    if across is not None:
        protocols = _checked(_split_protocols(across) if isinstance(across, str) else across)
        predictions = subject.prediction if isinstance(subject.prediction, list | tuple) else [subject.prediction]
        subjects = (replace(subject, prediction=one, options=subject.options.copy()) for one in predictions)
        return audit_across(subjects, protocols, names, weights)
    answer = audit_gap(subject, _checked([from_ or "standard", to or "standard"]), names, weights, seed)
    return _with_claim(answer, names[0], *claimed) if claimed else answer


def _split_protocols(protocols: str) -> list[str]:
    """Split a list at its commas, except those inside a colour such as background=0.1,0.2,0.3."""
    return list(dict.fromkeys(name.strip() for name in re.split(r",(?![\d.]+(?:[,|]|$))", protocols) if name.strip()))


def _checked(protocols: Sequence[ProtocolName]) -> Sequence[ProtocolName]:
    """Refuse a mistyped protocol before a large model is read."""
    if not protocols:
        raise InputError("--across names no protocol. Give some, such as standard,brush.")
    for protocol in protocols:
        find_protocol(protocol)
    return protocols


def _with_claim(answer: GapAudit, metric: str, before: float, after: float) -> GapAudit:
    gap, explained = after - before, answer.gap[metric]
    claim = Claim(metric=metric, before=before, after=after, gap=gap, explained=explained, remaining=gap - explained)
    return replace(answer, claimed=claim)
