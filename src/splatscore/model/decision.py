"""One choice that was made before scoring, and the evidence for it."""

from dataclasses import dataclass
from typing import Any, Literal

DecisionSource = Literal["flag", "run", "model", "dataset", "preset", "measured", "assumed"]


@dataclass(frozen=True)
class Decision:
    value: Any
    """The choice, as a value that JSON can hold."""
    source: DecisionSource
    text: str = ""
    """The choice and its source in words, such as "10 test views, from the dataset's own split"."""
