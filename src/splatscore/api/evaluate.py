"""`eval`: how good is a prediction?"""

from typing import Annotated, Any

from typing_extensions import Unpack

from splatscore.api.command import command
from splatscore.api.options import (
    FormatOption,
    MetricsOption,
    OutputOption,
    ProtocolOption,
    ReportOption,
    WeightsOption,
)
from splatscore.api.saving import Outputs
from splatscore.model.option import Option
from splatscore.results.result import Result
from splatscore.scoring.options import EvaluateOptions


@command
def evaluate(
    prediction: Annotated[
        Any,
        Option(
            "A checkpoint, a folder of renders or a run folder. In Python also `Splats`, images in memory, or a "
            "function from a `Camera` to an image."
        ),
    ],
    truth: Annotated[
        Any, Option("The ground truth: a dataset, a folder of images or another model. A run may name its own.")
    ] = None,
    *,
    protocol: ProtocolOption = "standard",
    metrics: MetricsOption = None,
    weights: WeightsOption = None,
    output: OutputOption = None,
    format: FormatOption = None,
    report: ReportOption = None,
    **options: Unpack[EvaluateOptions],
) -> Result:
    """Score a checkpoint, a folder of renders or a trainer's run against the ground truth."""
    from splatscore.scoring.evaluation import Evaluation

    outputs = Outputs(output, format, report)
    evaluation = Evaluation(prediction, truth, protocol=protocol, metrics=metrics, weights=weights, **options)
    outputs.protect(*evaluation.inputs)
    result = evaluation.run()
    outputs.save(result, scenes=[evaluation.scene], weights=weights)
    return result
