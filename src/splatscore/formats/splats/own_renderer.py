"""Recognise a model that needs its trainer's own renderer, by the names of the parameters that it stores."""

import re
from collections.abc import Iterable
from pathlib import Path

from splatscore.model.errors import InputError

SCORE_RENDERS = "Render the views with its own code, and score that folder."
_OF_TIME = (
    # These say when a splat is visible. A capture's `timestamp` and a thermal colour's `t_dc_0` are static.
    r"(ts?|times?|scale_3)$|duration|lifespan|trbf",
    r"(t|time|temporal)_(cent|mu|mean|sigma|scale|var|start|end)|(mu|sigma|scales?|scaling|f)_t(ime)?(_|\d|$)",
    # These say how it moves and turns.
    r"v[xyz]$|vel(oc|_|\d)|motion|omega|rot(ation)?_r(_|\d|$)|_?deform|xyz_disp|delta_\w+_t\d|(pos|rot)_params|coefs_\d",
)
_KINDS = {
    r"f_anchor_feat": "the anchors of Scaffold-GS or a relative, which need their networks",
    "|".join(_OF_TIME): "splats that move with time",
    # gsplat's bilateral grid has the parameter `grids`, and acts only on training views.
    r"(crf|vignetting)_params": "gsplat's ppisp, a learned module through which its test renders pass",
}
"""By a pattern for the start of a parameter's name."""


def check_can_be_rendered(names: Iterable[object], path: Path) -> None:
    for name in map(str, names):
        for pattern, kind in _KINDS.items():
            if re.match(pattern, name, re.IGNORECASE):
                raise InputError(f"{path}: it holds {kind} ({name}). {SCORE_RENDERS}")
