"""The prediction and the ground truth that will be scored, once they are opened."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from splatscore.formats.arrays import pictures_in_memory
from splatscore.formats.datasets.detect import read_dataset
from splatscore.formats.folders import dataset_of
from splatscore.model.dataset import Dataset
from splatscore.model.finding import Finding
from splatscore.model.run import Run, SavedImages
from splatscore.model.splats import Splats
from splatscore.protocol.axes import Protocol
from splatscore.scene.resolve import DraftProtocol

ReadModel = Callable[[Path], Splats]


@dataclass(frozen=True, kw_only=True, eq=False)
class Source:
    """The prediction and the ground truth that will be scored, and the protocol as far as it is resolved."""

    dataset: Dataset
    draft: DraftProtocol
    path: Path | None = None
    run: Run | None = None
    splats: Splats | None = None
    saved: SavedImages | None = None
    """The renders, if a run or a benchmark's index has already listed them."""
    findings: Sequence[Finding] = ()


def open_run_dataset(run: Run, truth: Any, protocol: Protocol) -> Dataset:
    """Read the cameras that the run's trainer reads. A folder may hold several camera files, in different frames."""
    if isinstance(truth, str | os.PathLike) and run.camera_file and run.camera_file.is_relative_to(truth):
        return replace(read_dataset(run.camera_file, protocol), path=Path(truth))
    return open_truth(truth, protocol)


def open_truth(truth: Any, protocol: Protocol) -> Dataset:
    if isinstance(truth, Dataset):
        return truth
    if isinstance(truth, str | os.PathLike):
        return read_dataset(truth, protocol)
    return dataset_of(pictures_in_memory(truth, "ground truth"), None)
