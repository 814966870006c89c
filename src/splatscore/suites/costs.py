"""Read a model's size, Gaussian count and training time from its files."""

import contextlib
from pathlib import Path

from splatscore.formats.ply import open_ply
from splatscore.formats.splats.detect import checkpoint_files
from splatscore.model.errors import InputError
from splatscore.model.run import Run

_WITH_OPTIMISER = {".ckpt", ".pth"}
"""These checkpoints also hold the optimiser's state, so their size is about three times the model's."""


def model_costs(run: Run | None, checkpoint: Path | None = None, splats: int = 0) -> dict[str, float]:
    """Return the costs that are known. Without a `checkpoint`, the run's own is used, and only its header is read."""
    costs: dict[str, float | None] = {"train_seconds": run.recorded.train_seconds if run else None, "splats": splats}
    if checkpoint := checkpoint or (run.checkpoint if run else None):
        # Saved renders can be scored even if the checkpoint beside them is damaged.
        with contextlib.suppress(InputError, OSError, KeyError):
            if not splats and checkpoint.suffix.lower() == ".ply":
                costs["splats"] = len(open_ply(checkpoint).elements["vertex"])
            if checkpoint.suffix.lower() not in _WITH_OPTIMISER:
                costs["bytes"] = sum(file.stat().st_size for file in checkpoint_files(checkpoint))
    return {name: value for name, value in costs.items() if value}
