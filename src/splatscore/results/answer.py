"""What all the answers of commands have in common."""

import math
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from pathlib import PurePath
from typing import Any

import numpy as np


def plain(value: Any) -> Any:
    """Convert a value for strict JSON. Infinities become "Infinity" and "-Infinity", and NaN becomes null."""
    if is_dataclass(value):
        return {item.name: plain(getattr(value, item.name)) for item in fields(value)}
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
    return str(value) if isinstance(value, PurePath) else value


class Answer:
    """The base of the dataclasses that commands return."""

    # Python, pandas and Jupyter ask the answer itself how it looks. That is why these methods import from
    # `reporting`, against the order of the layers.

    @property
    def exit_status(self) -> int:
        """The command line's exit status. It is 1 where a gate or a cell of a suite failed."""
        return 0

    def to_dict(self) -> dict[str, Any]:
        """The answer as `--json` prints it."""
        return dict(plain(self))

    def to_pandas(self) -> Any:
        """The answer's main table as a pandas `DataFrame`, with every digit."""
        from splatscore.reporting.exports import data_frame

        return data_frame(self)

    def __str__(self) -> str:
        from splatscore.reporting.exports import plain_text

        return plain_text(self)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))

    def _repr_html_(self) -> str | None:
        from splatscore.reporting.exports import notebook_tables

        return notebook_tables(self)
