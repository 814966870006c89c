"""`breakdown`: how does each part score, and with how many training views?"""

from typing import Annotated

from splatscore.api.command import command
from splatscore.api.options import FormatOption, OutputOption, ReportOption
from splatscore.api.saving import Outputs
from splatscore.formats.files import PathLike
from splatscore.model.option import Option
from splatscore.results.breakdown import Breakdown
from splatscore.results.result import Result


@command
def breakdown(
    *results: Annotated[PathLike | Result, Option("Results of eval, or folders or quoted patterns of them.", "RESULT")],
    force: Annotated[bool, Option("Go on with a warning where the results differ in protocol or in scenes.")] = False,
    output: OutputOption = None,
    format: FormatOption = None,
    report: ReportOption = None,
) -> Breakdown:
    """Tabulate results by part and by number of training views."""
    from splatscore.analysis.breakdown import breakdown as tabulate

    outputs = Outputs(output, format, report)
    answer = tabulate(*results, force=force)
    outputs.protect(*answer.inputs)
    outputs.save(answer)
    return answer
