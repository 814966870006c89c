"""`compare`: is a candidate really better than the baseline?"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any, Literal

from typing_extensions import Unpack

from splatscore.analysis.options import PairedTestOptions
from splatscore.api.command import command
from splatscore.api.options import FormatOption, OutputOption, ReportOption
from splatscore.api.saving import Outputs
from splatscore.model.errors import InputError
from splatscore.model.option import Option
from splatscore.results.analysis import Comparisons
from splatscore.stats.columns import PerMetric


@command
def compare(
    *sides: Annotated[
        Any,
        Option(
            "The baseline, and then each candidate. A side is a result, a trainer's file of scores, a run folder, or a "
            "folder or quoted pattern of them for scenes and seeds. NAME= in front names it. A CSV or Markdown table "
            "gives a side for each method, or for the methods whose names follow it. In Python a side may also be a "
            "list of runs, or a dict from scenes to runs, and a table may be a list of dicts.",
            "SIDE",
        ),
    ],
    baseline: Annotated[str | None, Option("The name of the baseline. Default: the first side.", "NAME")] = None,
    names: Annotated[str | Sequence[str] | None, Option("A name for each side.", "LIST")] = None,
    fail_if: Annotated[
        Literal["worse"] | None, Option("Add a gate, which exits with 1 if a candidate is worse.", group="gate")
    ] = None,
    margin: Annotated[
        PerMetric,
        Option(
            "The largest mean loss that passes, in each metric's unit: 0.1, or psnr=0.1,ssim=0.002. For a metric with "
            "no margin, any significant loss fails, and so does one beyond 0.5 dB, 0.005 SSIM or 0.005 LPIPS.",
            "M",
            group="gate",
        ),
    ] = None,
    details: Annotated[
        bool, Option("Also show each method's means, its wins and losses, and views to look at.", group="output")
    ] = False,
    output: OutputOption = None,
    format: FormatOption = None,
    report: ReportOption = None,
    **options: Unpack[PairedTestOptions],
) -> Comparisons:
    """Say whether each candidate is really better or worse than the baseline, by pairing their views or scenes."""
    from splatscore.analysis.compare import compare_sides, read_sides
    from splatscore.analysis.sources import ScoreReader
    from splatscore.stats.resampling import IntervalRule

    outputs, rule = Outputs(output, format, report), IntervalRule.of(options)
    if margin is not None and not fail_if:
        raise InputError("A margin belongs to a gate. Add --fail-if worse.")
    reader = ScoreReader(options)
    runs = read_sides(reader, sides, names, baseline)
    outputs.protect(*reader.inputs, *options.values())
    answer = compare_sides(
        runs, reader, rule, gate=bool(fail_if), margin=margin, last_step=options.get("last_step", False)
    )
    answer = replace(answer, show_details=details)
    # With one result a side, the page can show the views that the comparison names.
    results = [own[0].result for own in runs.values() if len(own) == 1 and own[0].result]
    page = [answer, *(results if len(results) == len(runs) else ())]
    outputs.save(answer, page=page, weights=options.get("weights"), device=options.get("device", "auto"))
    return answer
