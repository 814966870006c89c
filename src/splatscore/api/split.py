"""`split`: is the test set leaking, or too easy?"""

from typing import Annotated, Any

from splatscore.api.command import command
from splatscore.api.options import FormatOption, OutputOption, ProtocolOption, ReportOption
from splatscore.api.saving import Outputs
from splatscore.formats.files import PathLike
from splatscore.model.dataset import Dataset
from splatscore.model.errors import InputError
from splatscore.model.option import Option
from splatscore.results.analysis import SplitCheck
from splatscore.scene.options import SetOption


@command
def split(
    dataset: Annotated[PathLike | Dataset, Option("Any dataset that eval reads.")],
    *,
    result: Annotated[
        Any, Option("A result or a per_view.json, whose scores are set against the gaps.", "FILE")
    ] = None,
    metric: Annotated[str | None, Option("The metric of that result. Default: PSNR, or else its first.", "M")] = None,
    split: Annotated[
        str | None,
        Option("The test views: every-N, fraction-F or a file of names. All others then count as training views.", "S"),
    ] = None,
    protocol: ProtocolOption = "standard",
    set: SetOption = None,
    harder: Annotated[
        PathLike | None,
        Option("Write the test views of a harder split here, and its training views to NAME.train.txt.", "FILE"),
    ] = None,
    test_views: Annotated[
        int | None, Option("The number of test views in the harder split. Default: as many as now.", "N")
    ] = None,
    output: OutputOption = None,
    format: FormatOption = None,
    report: ReportOption = None,
) -> SplitCheck:
    """Check whether a dataset's test views leak into training or lie too near it, and write a harder split."""
    from splatscore.analysis.split import check_split

    outputs = Outputs(output, format, report)
    if (test_views is not None and not harder) or (metric and result is None):
        raise InputError("--test-views goes with --harder FILE, and --metric with --result FILE.")
    answer = check_split(
        dataset, protocol, set, split=split, result=result, metric=metric, harder=harder, test_views=test_views
    )
    outputs.protect(*answer.inputs, protocol)
    if new := answer.harder:
        lists = {new.test_file: new.test, new.train_file: new.train}
        outputs.write({file: "".join(f"{view}\n" for view in views) for file, views in lists.items()})
    outputs.save(answer)
    return answer
