"""What all the answers of commands have in common."""

import math
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from pathlib import PurePath
from typing import Any

import numpy as np


def plain(value: Any) -> Any:
    """`value` as strict JSON holds it. Infinities become "Infinity" and "-Infinity", and NaN becomes null."""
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
    """Base of the dataclasses that commands return."""

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        return dict(plain(self))

    def _repr_html_(self) -> str | None:
        """What Jupyter shows. It asks the value itself, hence this one import against the layers."""
        from splatscore.reporting.page.answers import html_tables

        return html_tables(self)
