"""The options that the commands which analyse scores share."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, TypeAlias, TypedDict

from splatscore.formats.files import PathLike
from splatscore.model.option import Option
from splatscore.protocol.axes import Protocol
from splatscore.scene.options import DeviceOption, IterationOption, SetOption

Where: TypeAlias = str | Sequence[str] | Mapping[str, object] | None
"""Conditions on a table's rows: `COLUMN=VALUE`, where the value may be a list with commas."""

_SCORING, _INTERVALS = "scoring run folders", "intervals"

ScoresOption: TypeAlias = Annotated[
    str | Sequence[str] | Mapping[str, str] | None,
    Option("The metrics. A name may end in :max or :min. Default: the main scores that the inputs share.", "LIST"),
]
WhereOption: TypeAlias = Annotated[
    Where, Option("Keep a table's rows that have this value, or one of the values A,B.", "COLUMN=VALUE", repeat=True)
]
LastStepOption: TypeAlias = Annotated[
    bool, Option("Use each run's own last step. By default, runs are compared at the last step that they share.")
]


class ScoringOptions(TypedDict, total=False):
    """How the inputs that have no scores yet are scored."""

    truth: Annotated[
        Any, Option("The ground truth, for runs that name none: a dataset, images or a model.", "PATH", group=_SCORING)
    ]
    protocol: Annotated[
        PathLike | Protocol,
        Option("The protocol for all runs. Default: standard.", "P", flags=("--protocol", "-p"), group=_SCORING),
    ]
    set: SetOption
    iteration: IterationOption
    weights: Annotated[PathLike | None, Option("The weights of the LPIPS network.", "FILE", group=_SCORING)]
    device: DeviceOption


class SourceOptions(ScoringOptions, total=False):
    imported_protocol: Annotated[
        PathLike | Protocol | None,
        Option("The preset or TOML file of imported scores whose run does not show their protocol.", "P"),
    ]


class ReadingOptions(SourceOptions, total=False):
    metrics: ScoresOption
    where: WhereOption


class PairedTestOptions(ReadingOptions, total=False):
    """The options that `compare` and `ablate` share."""

    last_step: LastStepOption
    interval: Annotated[
        str,
        Option(
            "The kind of interval: calibrated (the default), or one of the bootstraps percentile, block, scenes and "
            "nested. The test is the same for all.",
            "KIND",
            group=_INTERVALS,
        ),
    ]
    confidence: Annotated[
        float,
        Option(
            "The confidence of the interval. The test's level is 1 minus this. Default: 0.95.", "C", group=_INTERVALS
        ),
    ]
    resamples: Annotated[int, Option("The number of resamples in a bootstrap. Default: 10000.", "N", group=_INTERVALS)]
    seed: Annotated[int, Option("The random seed of a bootstrap. Default: 0.", "N", group=_INTERVALS)]
    block: Annotated[
        int | None,
        Option(
            "The number of views in one block of the bootstrap. Default: the cube root of the number of views.",
            "N",
            group=_INTERVALS,
        ),
    ]
