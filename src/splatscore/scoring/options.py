"""The options of an evaluation."""

from typing import Annotated

from splatscore.model.option import Option
from splatscore.scene.options import SceneOptions
from splatscore.scoring.extra_options import ExtraOptions


class EvaluateOptions(SceneOptions, ExtraOptions, total=False):
    no_diagnosis: Annotated[bool, Option("Do not look for the causes of a bad score.")]
    fit_poses: Annotated[
        bool,
        Option(
            "Also refine each scored camera against its ground-truth image, with the model frozen. The scores "
            "fit/psnr and so on are reported beside the raw ones."
        ),
    ]
    fit_left_half: Annotated[
        bool, Option("As --fit-poses, but fit on the left half of each image and score only the right half.")
    ]
