"""`pareto`: what does the quality cost?"""

from collections.abc import Sequence
from typing import Annotated, Any

from typing_extensions import Unpack

from splatscore.analysis.options import LastStepOption, SourceOptions, WhereOption
from splatscore.api.command import command
from splatscore.api.options import FormatOption, OutputOption, ReportOption
from splatscore.api.saving import Outputs
from splatscore.model.option import Option
from splatscore.results.analysis import Front
from splatscore.stats.columns import Metrics


@command
def pareto(
    *sources: Annotated[
        Any,
        Option(
            "A table, or the JSON of eval, profile or geometry, or a quoted pattern of them. NAME= in front names a "
            "source, and sources with one name are one method.",
            "SOURCE",
        ),
    ],
    names: Annotated[str | Sequence[str] | None, Option("A method's name for each source.", "LIST")] = None,
    baseline: Annotated[
        str | None,
        Option("Give the BD-rate and BD-PSNR of each rate-distortion curve against this method's.", "METHOD"),
    ] = None,
    metrics: Annotated[
        Metrics,
        Option(
            "The objectives. A name may end in :max or :min. Default: the main scores and the costs that at least half "
            "of the methods have.",
            "LIST",
            flags=("--metrics", "--objectives"),
        ),
    ] = None,
    where: WhereOption = None,
    last_step: LastStepOption = False,
    output: OutputOption = None,
    format: FormatOption = None,
    report: ReportOption = None,
    **scoring: Unpack[SourceOptions],
) -> Front:
    """Find the methods that no other beats on every score and cost, and compare rate-distortion curves."""
    from splatscore.analysis.pareto import pareto as find_front

    outputs = Outputs(output, format, report)
    answer = find_front(
        *sources, names=names, baseline=baseline, last_step=last_step, metrics=metrics, where=where, **scoring
    )
    outputs.protect(*answer.inputs, *scoring.values())
    outputs.save(answer)
    return answer
