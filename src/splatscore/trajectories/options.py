"""The options of `poses`."""

from typing import Annotated, Any, TypedDict

from splatscore.model.option import Option
from splatscore.model.trajectory import Alignment, Convention, PairBy


class TrajectoryOptions(TypedDict, total=False):
    align: Annotated[
        Alignment | None,
        Option(
            "How the estimate is moved onto the ground truth. Use rigid if the method knows the true scale. By "
            "default the protocol decides, and standard uses a similarity."
        ),
    ]
    name: Annotated[str | None, Option("What tables call the estimate.", "NAME")]
    pair_by: Annotated[
        PairBy | None,
        Option("How poses are paired. By default, by the first of these that both inputs have.", group="pairing"),
    ]
    max_time_difference: Annotated[
        float | None,
        Option("How far apart the times of a pair may be. Default: 0.01.", "SECONDS", within=(0, 1e9), group="pairing"),
    ]
    time_offset: Annotated[
        float | None, Option("Add this to the estimate's times.", "SECONDS", within=(-1e12, 1e12), group="pairing")
    ]
    auc_pairs: Annotated[
        Any,
        Option(
            "The camera pairs for the AUC: two image names, or two positions from 0, in each row. By default, all "
            "pairs are used.",
            "FILE",
            group="pairing",
        ),
    ]
    estimate_convention: Annotated[
        Convention | None,
        Option(
            "How the estimate stores its poses, if not as its format says: camera-to-world or world-to-camera, with "
            "OpenCV's or OpenGL's axes. Giving it turns off the check for a mix-up.",
            group="pairing",
        ),
    ]
    truth_convention: Annotated[Convention | None, Option("The same for the ground truth.", group="pairing")]
