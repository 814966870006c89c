"""`table`: from a folder of runs to the tables of a paper."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typing_extensions import Unpack

from splatscore.api.command import command
from splatscore.api.options import FormatOption, OutputOption, ReportOption, WeightsOption
from splatscore.api.saving import Outputs
from splatscore.formats.files import PathLike
from splatscore.model.option import Option
from splatscore.results.table import TableResult
from splatscore.suites.table.options import TableOptions


@command
def table(
    *sources: Annotated[
        Any,
        Option(
            "A folder of runs, checkpoints, renders or saved results; a pattern such as 'out/{scene}/{method}'; or a "
            "table of scores. NAME=PATH names the method. In Python also {method: {scene: result}}.",
            "ROOT_OR_PATTERN",
            count="*",
        ),
    ],
    figures: Annotated[
        PathLike | None, Option("Write the qualitative figure and its caption into this folder.", "DIR", group="output")
    ] = None,
    weights: WeightsOption = None,
    output: OutputOption = None,
    format: FormatOption = None,
    report: ReportOption = None,
    **options: Unpack[TableOptions],
) -> TableResult:
    """Find the methods, scenes and seeds in a folder of runs, score them, and write the results table of a paper.

    A rerun scores only what has changed. A run that fails raises no error: it is listed in the answer's `failed`.
    """
    from splatscore.suites.table.figure import FIGURE_FILES, draw_figure
    from splatscore.suites.table.run import TableJob

    outputs = Outputs(output, format, report)
    job = TableJob(sources, weights, options)
    outputs.protect(*job.inputs)
    files = [Path(figures, name) for name in FIGURE_FILES] if figures else []
    outputs.check(*files)
    answer = job.run()
    outputs.save(answer)
    if files:
        contents, findings = draw_figure(answer, options.get("device") or "auto")
        outputs.write(dict(zip(files, contents, strict=True)))
        answer = replace(answer, figures=files, findings=[*answer.findings, *findings])
    return answer
