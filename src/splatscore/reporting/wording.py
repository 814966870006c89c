"""Scores and views as they are written in a sentence or on a page."""

import math
from collections.abc import Mapping, Sequence

from splatscore.metrics.registry import format_score, metric_of
from splatscore.model.wording import counted
from splatscore.stats.columns import column_label, direction_of

UNKNOWN_HELD_OUT = "Nothing shows whether the scored views were kept out of training."

label = column_label


def views_of(count: int, split: str) -> str:
    kinds = {"test": "test view", "val": "validation view", "train": "training view", "list": "listed view"}
    return counted(count, kinds.get(split, "view"))


def unit_of(score: str) -> str:
    metric = metric_of(score)
    return metric.unit if metric else ""


def higher_is_better(score: str) -> bool:
    return direction_of(score) != -1


def heading(score: str, direction: int | None = None) -> str:
    """Return a score's label, with an arrow that points in the better direction if that is known."""
    return label(score) + {1: " ↑", -1: " ↓", None: ""}[direction or direction_of(score)]


def number(score: str, value: float, *, signed: bool = False, unit: bool = False, digits: int | None = None) -> str:
    """Format a score with a true minus sign and infinity sign, and with its unit if that is asked for."""
    text = format_score(score, value, signed=signed, digits=digits).replace("-", "−").replace("inf", "∞")
    return f"{text} {unit_of(score)}".replace(" °", "°").rstrip() if unit else text


def better_or_worse(score: str, gain: float) -> str:
    """Put a difference whose positive sign means better into words, as in "0.0600 worse"."""
    return f"{number(score, abs(gain), unit=True)} {'better' if gain > 0 else 'worse'}" if gain else "no change"


def score_text(scores: Mapping[str, float], names: Sequence[str]) -> str:
    """List those of the named scores that are known, as in "27.512 dB · SSIM 0.9120"."""
    return " · ".join(
        ("" if name == "psnr" else f"{label(name)} ") + number(name, scores[name], unit=True)
        for name in names
        if name in scores
    )


def estimate(score: str, value: float, low: float, high: float) -> str:
    """Format a signed difference, with its interval if it has one."""
    value_text, *ends = (number(score, each, signed=True) for each in (value, low, high))
    return value_text if math.isnan(low) else f"{value_text} [{', '.join(ends)}]"
