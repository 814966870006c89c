"""`audit`: why do two scores of one prediction differ?"""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, TypeAlias

from typing_extensions import Unpack

from splatscore.api.command import command
from splatscore.api.options import FormatOption, MetricsOption, OutputOption, ReportOption, WeightsOption
from splatscore.api.saving import Outputs
from splatscore.formats.files import PathLike
from splatscore.model.errors import InputError
from splatscore.model.option import Option
from splatscore.protocol.axes import Protocol
from splatscore.results.audit import Audit
from splatscore.scene.options import SceneOptions

_Protocol: TypeAlias = PathLike | Protocol
_GAP, _MATCH, _RANK = "explain a gap", "find a protocol", "rank under several protocols"


class AuditOptions(SceneOptions, total=False):
    from_: Annotated[
        _Protocol | None,
        Option("The first protocol: a preset, a signature or a TOML file. Default: standard.", "P", group=_GAP),
    ]
    to: Annotated[_Protocol | None, Option("The second protocol. Default: standard.", "Q", group=_GAP)]
    claimed: Annotated[
        Sequence[float] | None,
        Option(
            "Two reported values of the first metric. The audit says how much of their gap the protocols explain.",
            "SCORE",
            count=2,
            parse=float,
            group=_GAP,
        ),
    ]
    seed: Annotated[
        int, Option("The random seed, used if there are too many changes for exact shares.", "N", group=_GAP)
    ]
    match: Annotated[
        str | Iterable[str] | Mapping[str, object] | None,
        Option(
            "A published score, such as psnr=27.64. Give all its digits, because they set the tolerance.",
            "METRIC=VALUE",
            repeat=True,
            group=_MATCH,
        ),
    ]
    changes: Annotated[
        int | None,
        Option(
            "How many axes of a preset may be changed. By default two may, but rare changes "
            "are tried only if no simple protocol fits.",
            "N",
            within=(0, 2),
            group=_MATCH,
        ),
    ]
    across: Annotated[
        str | Sequence[_Protocol] | None,
        Option("The protocols under which to rank several predictions.", "P,Q,...", group=_RANK),
    ]
    metrics: MetricsOption
    weights: WeightsOption
    output: OutputOption
    format: FormatOption
    report: ReportOption


@command
def audit(
    prediction: Annotated[Any, Option("As for `evaluate`. With `across`, give a list of predictions.")],
    truth: Annotated[Any, Option("The ground truth, as for `evaluate`.")] = None,
    **options: Unpack[AuditOptions],
) -> Audit:
    """Explain the gap between two protocols' scores, find the protocol behind a number, or rank under several.

    PSNR and SSIM are scored unless `metrics` names others.
    """
    from splatscore.auditing.audit import run_audit
    from splatscore.auditing.sides import Subject

    given: dict[str, Any] = dict(options)
    outputs = Outputs(given.pop("output", None), given.pop("format", None), given.pop("report", None))
    outputs.protect(*(prediction if isinstance(prediction, list | tuple) else [prediction]), truth, *given.values())
    scene_options: Any = {name: given.pop(name) for name in SceneOptions.__annotations__ if name in given}
    answer = run_audit(Subject(prediction, truth, scene_options, outputs.protect), **given)
    outputs.save(answer)
    return answer


@command
def command_line(
    *paths: Annotated[str, Option("PREDICTION [TRUTH]. With --across, give several predictions first.", "PATH")],
    **options: Unpack[AuditOptions],
) -> Audit:
    """Explain the gap between two protocols' scores, find the protocol behind a number, or rank under several.
    PSNR and SSIM are scored unless --metrics names others.
    """
    from splatscore.formats.runs.detect import is_run
    from splatscore.formats.splats.detect import is_checkpoint

    if not options.get("across"):
        if len(paths) > 2:
            raise InputError(f"{len(paths)} paths were given. Give PREDICTION [TRUTH], or rank several with --across.")
        return audit(*paths, **options)
    last = Path(paths[-1])
    if len(paths) == 1 or is_checkpoint(last) or is_run(last):
        return audit(list(paths), **options)
    return audit(list(paths[:-1]), paths[-1], **options)
