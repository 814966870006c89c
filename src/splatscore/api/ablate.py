"""`ablate`: what does each module add?"""

from collections.abc import Sequence
from typing import Annotated, Any

from typing_extensions import Unpack

from splatscore.analysis.options import (
    BlockOption,
    ConfidenceOption,
    IntervalOption,
    LastStepOption,
    ResamplesOption,
    ScoresOption,
    SeedOption,
    SourceOptions,
    WhereOption,
)
from splatscore.api.command import command
from splatscore.api.options import FormatOption, OutputOption, ReportOption
from splatscore.api.saving import Outputs
from splatscore.model.option import Option
from splatscore.results.analysis import Ablation


@command
def ablate(
    table: Annotated[
        Any,
        Option(
            "A table with a column for each factor, and either scores or the path of a `result`. In Python also a list "
            "of dicts, or a dict from each tuple of levels, such as (0, 1), to the runs with those levels."
        ),
    ],
    *,
    factors: Annotated[str | Sequence[str], Option("The columns that switch modules off and on.", "LIST")],
    metrics: ScoresOption = None,
    where: WhereOption = None,
    last_step: LastStepOption = False,
    interval: IntervalOption = "calibrated",
    confidence: ConfidenceOption = 0.95,
    resamples: ResamplesOption = 10_000,
    seed: SeedOption = 0,
    block: BlockOption = None,
    output: OutputOption = None,
    format: FormatOption = None,
    report: ReportOption = None,
    **scoring: Unpack[SourceOptions],
) -> Ablation:
    """Find what each module adds, and whether modules overlap, from every combination of off and on."""
    from splatscore.analysis.ablate import analyse_ablation
    from splatscore.analysis.sources import ScoreReader
    from splatscore.stats.resampling import IntervalRule

    outputs = Outputs(output, format, report)
    rule = IntervalRule(kind=interval, confidence=confidence, resamples=resamples, seed=seed, block=block)
    reader = ScoreReader(metrics=metrics, where=where, **scoring)
    answer = analyse_ablation(table, factors, reader, rule, last_step=last_step)
    outputs.protect(*answer.inputs, *scoring.values())
    outputs.save(answer)
    return answer
