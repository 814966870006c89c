"""Score a prediction under the protocol of the quoted rows, without rendering its model in a wrong way.

A trainer's preset also says how that trainer renders. Under it, another trainer's model can lose several dB.
"""

from pathlib import Path
from typing import Any

from splatscore.formats.runs.detect import find_run, run_of_checkpoint
from splatscore.formats.splats.detect import is_checkpoint
from splatscore.protocol.axes import axes_of
from splatscore.protocol.preset import BACKGROUNDS
from splatscore.protocol.presets import PRESETS

_SCORING_AXES = (*axes_of("metric"), "quantiser", "clamp")


def settings_for_quotes(preset: str, prediction: Path, truth: Path | None) -> tuple[str, dict[str, Any]]:
    """Return the preset to score under, and the axes to set on top of it."""
    quoted, is_model = PRESETS[preset].protocol, is_checkpoint(prediction)
    if run := run_of_checkpoint(prediction) if is_model else find_run(prediction):
        own = PRESETS.get(run.trainer)
        if own and own.protocol.footprint == quoted.footprint:
            return preset, {}
        # `standard` renders each run as its own trainer does.
        return "standard", {axis: getattr(quoted, axis) for axis in _SCORING_AXES}
    # Without a run, nothing records a Blender scene's background or a model's antialiasing, so they are measured.
    is_blender = truth is not None and (truth / "transforms_test.json").is_file()
    unknown = [*(BACKGROUNDS if is_blender else ()), *(["antialiasing"] if is_model else [])]
    return preset, dict.fromkeys(unknown, "auto")
