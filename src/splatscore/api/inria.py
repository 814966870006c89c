"""`inria`: Inria's render.py, metrics.py and full_eval.py, for scripts that already call them."""

import inspect
from collections.abc import Callable
from typing import Any

from splatscore.drop_in.answer import InriaAnswer
from splatscore.drop_in.full_eval import full_eval
from splatscore.drop_in.metrics import score_runs
from splatscore.drop_in.render import render_run
from splatscore.model.errors import InputError, unknown_name

_SCRIPTS: dict[str, Callable[..., InriaAnswer]] = {"render": render_run, "metrics": score_runs, "full_eval": full_eval}
_WITHOUT_EFFECT = {"sh_degree", "data_device", "depths", "convert_SHs_python", "compute_cov3D_python", "debug", "quiet"}
"""Flags of render.py that change no pixel. The degree is read from the model."""


def inria(script: str, **options: Any) -> InriaAnswer:
    """Do what one of Inria's scripts does, and write where it writes.

    Args:
        script: "render", "metrics" or "full_eval".
        **options: The script's long flags, such as `model_path="output/garden", skip_train=True`.

    Raises:
        InputError: For bad input. Where several runs are worked on, those that fail are in the answer's `failed`.
    """
    if script not in _SCRIPTS:
        raise unknown_name("script", script, _SCRIPTS)
    known = inspect.signature(_SCRIPTS[script]).parameters
    options = {name: value for name, value in options.items() if name not in _WITHOUT_EFFECT}
    if unknown := options.keys() - known.keys():
        raise unknown_name(f"option of {script}", min(unknown), known)
    if lacking := [name for name, option in known.items() if option.default is option.empty and name not in options]:
        raise InputError(f"{script} needs a run. Give {lacking[0]}.")
    answer = _SCRIPTS[script](**options)
    if script == "metrics" and not answer.results:
        raise InputError("\n".join(answer.failed.values()) or "There is no run to score. Give one.")
    return answer
