"""What a reader must know about a metric in order to judge and print its values."""

import math
from dataclasses import KW_ONLY, dataclass


@dataclass(frozen=True)
class MetricDescription:
    """The part of a `Metric` that JSON can hold, so that a result can carry it."""

    name: str
    _: KW_ONLY
    higher_is_better: bool
    label: str = ""
    """The heading in tables. It defaults to the name."""
    unit: str = ""
    range: tuple[float, float] = (-math.inf, math.inf)
    """The least and the greatest possible value."""
    digits: int = 4
    """How many decimals are printed."""
    spellings: tuple[str, ...] = ()
    """Other names under which people's tables list it, in lower case."""
    family: str = "image"
    """What it scores: "image", "depth", "normal", "surface" or "trajectory"."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "label", self.label or self.name)


def psnr_from_mse(mse: float, *, peak: float = 1.0, base: float = 10.0) -> float:
    """Peak signal-to-noise ratio, in dB when `base` is 10. Zero error gives infinity."""
    return 10 * math.log10(peak * peak / mse) / math.log10(base) if mse > 0 else math.inf
