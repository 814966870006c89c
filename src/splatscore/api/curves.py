"""`curves`: how fast and how steadily did runs train?"""

from typing import Annotated, Any, Literal

from typing_extensions import Unpack

from splatscore.analysis.options import SourceOptions, WhereOption
from splatscore.api.command import command
from splatscore.api.options import FormatOption, OutputOption, ReportOption
from splatscore.api.saving import Outputs
from splatscore.model.option import Option
from splatscore.results.analysis import Curves
from splatscore.stats.columns import Metrics, PerMetric


@command
def curves(
    *runs: Annotated[
        Any,
        Option(
            "One method: a run folder, a TensorBoard file, or a quoted pattern of them for scenes and seeds. NAME= in "
            "front names it. Or a table with a row for each step of each run.",
            "RUN",
        ),
    ],
    metrics: Annotated[
        Metrics, Option("The metrics. Default: PSNR, or else the first that all runs log.", "LIST")
    ] = None,
    split: Annotated[
        str | None, Option("The views to follow: test, val or train. Default: the first of these that is logged.", "S")
    ] = None,
    tail: Annotated[int, Option("How many of the last checkpoints show how steady training is.", "J")] = 5,
    target: Annotated[
        PerMetric, Option("The quality to time: 25, or psnr=25,ssim=0.8. Default: the best that all runs reach.", "T")
    ] = None,
    source: Annotated[
        Literal["auto", "tensorboard", "stats", "checkpoints"],
        Option("Where the scores come from. With checkpoints, or with any scoring option, each checkpoint is scored."),
    ] = "auto",
    where: WhereOption = None,
    output: OutputOption = None,
    format: FormatOption = None,
    report: ReportOption = None,
    **scoring: Unpack[SourceOptions],
) -> Curves:
    """Measure how fast and how steadily runs trained, at equal steps and at equal time."""
    from splatscore.analysis.curves import measure_curves
    from splatscore.analysis.sources import ScoreReader

    outputs = Outputs(output, format, report)
    reader = ScoreReader({"metrics": metrics, "where": where, **scoring})
    answer = measure_curves(runs, reader, split=split, tail=tail, target=target, source=source)
    outputs.protect(*answer.inputs, *scoring.values())
    outputs.save(answer)
    return answer
