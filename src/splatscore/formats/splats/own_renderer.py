"""Recognise a model that needs its trainer's own renderer, by the names of the parameters that it stores."""

import re
from collections.abc import Iterable
from pathlib import Path

from splatscore.model.errors import InputError

SCORE_RENDERS = "Render the views with its own code, and score that folder."
_KINDS = {
    r"f_anchor_feat": "the anchors of Scaffold-GS or a relative, which need their networks",
    r"(ts?|times?|v[xyz]|scale_3)$|t_scale|scale_t|rot_r|trbf|motion|omega|veloc|duration|lifespan|_?deform": (
        "splats that move with time"
    ),
    # gsplat's bilateral grid has the parameter `grids`, and acts only on training views.
    r"(crf|vignetting)_params": "gsplat's ppisp, a learned module through which its test renders pass",
}
"""By a pattern for the start of a parameter's name."""


def check_can_be_rendered(names: Iterable[object], path: Path) -> None:
    for name in map(str, names):
        for pattern, kind in _KINDS.items():
            if re.match(pattern, name, re.IGNORECASE):
                raise InputError(f"{path}: it holds {kind} ({name}). {SCORE_RENDERS}")
