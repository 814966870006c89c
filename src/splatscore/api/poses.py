"""`poses`: how good are estimated camera poses?"""

from typing import Annotated, Any

from typing_extensions import Unpack

from splatscore.api.command import command
from splatscore.api.options import FormatOption, OutputOption, ReportOption
from splatscore.api.saving import Outputs
from splatscore.model.option import Option
from splatscore.results.poses import TrajectoryResult
from splatscore.trajectories.options import TrajectoryOptions


@command
def poses(
    estimate: Annotated[
        Any,
        Option(
            "The estimated poses: a TUM or KITTI file, a COLMAP model, a transforms.json, a cameras.json, a run "
            "folder or a .npy file. In Python also an (N, 4, 4) array, a list of cameras, or a dict by image name."
        ),
    ],
    truth: Annotated[Any, Option("The ground truth poses, in any of the same forms.")],
    *,
    protocol: Annotated[
        str,
        Option(
            "Whose definition of ATE and RPE is used: standard (evo's), monogs, splatam, cf-3dgs or instantsplat.",
            "P",
            flags=("--protocol", "-p"),
        ),
    ] = "standard",
    output: OutputOption = None,
    format: FormatOption = None,
    report: ReportOption = None,
    **options: Unpack[TrajectoryOptions],
) -> TrajectoryResult:
    """Score estimated camera poses against the ground truth, with ATE, RPE and the AUC of relative poses."""
    from splatscore.formats.trajectories import read_trajectory
    from splatscore.trajectories.evaluation import score_trajectory

    outputs = Outputs(output, format, report)
    trajectories = read_trajectory(estimate, "The estimate"), read_trajectory(truth, "The ground truth")
    outputs.protect(estimate, truth, options.get("auc_pairs"))
    result = score_trajectory(*trajectories, protocol, options)
    outputs.save(result)
    return result
