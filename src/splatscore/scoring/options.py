"""The options of an evaluation."""

from typing import Annotated

from splatscore.model.option import Option
from splatscore.scene.options import SceneOptions
from splatscore.scoring.extra_options import ExtraOptions


class EvaluateOptions(SceneOptions, ExtraOptions, total=False):
    no_diagnosis: Annotated[bool, Option("Do not look for the causes of a bad score.")]
