"""Small pieces of sentences."""

import math
from collections.abc import Iterable

from splatscore.model.measures import measure_of
from splatscore.stats.columns import column_label, direction_of, format_value

label = column_label


def joined(items: Iterable[str]) -> str:
    """As in: a, b and c."""
    *rest, last = list(items) or [""]
    return f"{', '.join(rest)} and {last}" if rest else last


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def views_of(count: int, split: str) -> str:
    kinds = {"test": "test view", "val": "validation view", "train": "training view", "list": "listed view"}
    return counted(count, kinds.get(split, "view"))


def unit_of(score: str) -> str:
    measure = measure_of(score)
    return measure.unit if measure else ""


def higher_is_better(score: str) -> bool:
    return direction_of(score) != -1


def heading(score: str, direction: int | None = None) -> str:
    """A score's name, with an arrow for the way that is better."""
    return label(score) + {1: " ↑", -1: " ↓", None: ""}[direction or direction_of(score)]


def number(score: str, value: float, *, signed: bool = False, unit: bool = False) -> str:
    """A value with its score's digits, and a true minus sign."""
    text = format_value(score, value, signed=signed).replace("-", "−").replace("inf", "∞")
    return f"{text} {unit_of(score)}".replace(" °", "°").rstrip() if unit else text


def estimate(score: str, value: float, low: float, high: float) -> str:
    """A signed change, with its interval if it has one."""
    value_text, *ends = (number(score, figure, signed=True) for figure in (value, low, high))
    return value_text if math.isnan(low) else f"{value_text} [{', '.join(ends)}]"
