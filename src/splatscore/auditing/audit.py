"""`audit`: why do two numbers differ?"""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from typing_extensions import Unpack

from splatscore.api.page_option import page_writer
from splatscore.auditing.cross import audit_across
from splatscore.auditing.gap import audit_gap
from splatscore.auditing.match import audit_match, parse_targets
from splatscore.auditing.sides import ProtocolName, Subject
from splatscore.formats.files import PathLike, check_writable, json_text, write_atomically
from splatscore.formats.protocol_file import find_protocol
from splatscore.metrics.scorer import parse_metrics
from splatscore.model.errors import InputError
from splatscore.results.audit import Audit, Claim, GapAudit
from splatscore.scene.opening import SceneOptions


def audit(
    prediction: Any,
    truth: Any = None,
    *,
    from_: ProtocolName | None = None,
    to: ProtocolName | None = None,
    claimed: Sequence[float] | None = None,
    match: str | Iterable[str] | Mapping[str, object] | None = None,
    changes: int = 2,
    across: str | Sequence[ProtocolName] | None = None,
    metrics: str | Iterable[str] = ("psnr", "ssim"),
    weights: PathLike | None = None,
    seed: int = 0,
    output: PathLike | None = None,
    report: PathLike | None = None,
    **options: Unpack[SceneOptions],
) -> Audit:
    """Explain scores by convention, in one of three ways.

    Args:
        prediction: As for `evaluate`. With `across`, a list of them.
        truth: As for `evaluate`.
        from_: With `to`, the two protocols whose gap is shared among their axes.
        claimed: Two reported values of the first metric, whose gap is set against the one measured.
        match: Published scores, such as "psnr=27.64", to find the protocols for. The digits set the tolerance.
        changes: How many axes of a preset `match` may change: 0, 1 or 2.
        across: Protocols under which to rank several predictions.
        seed: Of the sampling, where there are too many axes for exact shares.
        output: Where to save the answer as JSON.
        report: Where to write it as an HTML page.
        **options: See `SceneOptions`. They apply under every protocol.
    """
    if sum([from_ is not None or to is not None, match is not None, across is not None]) != 1:
        raise InputError("An audit needs one of these: --from P --to Q, --match METRIC=VALUE, or --across P,Q.")
    if claimed is not None and (len(claimed) != 2 or from_ is None):
        raise InputError("--claimed takes two values, and goes with --from and --to.")
    if changes not in (0, 1, 2):
        raise InputError(f"--changes cannot be {changes}. Give 0, 1 or 2.")
    if output:
        check_writable(output)
    write_page = page_writer(report)
    names, subject = parse_metrics(metrics), Subject(prediction, truth, options, output)
    answer: Audit
    if match is not None:
        answer = audit_match(subject, parse_targets(match), changes, weights)
    elif across is not None:
        protocols = _checked(_listed(across) if isinstance(across, str) else across)
        listed = prediction if isinstance(prediction, list | tuple) else [prediction]
        answer = audit_across(
            (replace(subject, prediction=one, options=options.copy()) for one in listed), protocols, names, weights
        )
    else:
        answer = audit_gap(subject, _checked([from_ or "standard", to or "standard"]), names, weights, seed)
        answer = _with_claim(answer, names[0], *claimed) if claimed else answer
    if output:
        write_atomically(output, json_text(answer.to_dict()))
    write_page(answer)
    return answer


def _listed(protocols: str) -> list[str]:
    """The commas of a colour in a signature, such as background=0.1,0.2,0.3, divide no protocols."""
    return list(dict.fromkeys(name.strip() for name in re.split(r",(?![\d.]+(?:[,|]|$))", protocols) if name.strip()))


def _checked(protocols: Sequence[ProtocolName]) -> Sequence[ProtocolName]:
    """A mistyped protocol is refused before a large model is read."""
    if not protocols:
        raise InputError("--across names no protocol. Give some, such as standard,brush.")
    for protocol in protocols:
        find_protocol(protocol)
    return protocols


def _with_claim(answer: GapAudit, metric: str, before: float, after: float) -> GapAudit:
    gap, explained = after - before, answer.gap[metric]
    claim = Claim(metric=metric, before=before, after=after, gap=gap, explained=explained, remaining=gap - explained)
    return replace(answer, claimed=claim)
