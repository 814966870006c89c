"""`ablate`: what does each module add?"""

from collections.abc import Sequence
from typing import Annotated, Any

from typing_extensions import Unpack

from splatscore.analysis.options import PairedTestOptions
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
    output: OutputOption = None,
    format: FormatOption = None,
    report: ReportOption = None,
    **options: Unpack[PairedTestOptions],
) -> Ablation:
    """Find what each module adds, and whether modules overlap, from every combination of off and on."""
    from splatscore.analysis.ablate import ablate as find_effects

    outputs = Outputs(output, format, report)
    answer = find_effects(table, factors, options)
    outputs.protect(*answer.inputs, *options.values())
    outputs.save(answer)
    return answer
