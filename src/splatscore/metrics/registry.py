"""Finding a metric by its name, and printing its values.

A score's name is a metric's name, with a prefix for a variant (`cc/psnr`, `fit/psnr`) or a region (`glass/psnr`).
"""

import functools
import importlib
import math
import pkgutil
from collections.abc import Iterable, Mapping
from dataclasses import asdict

from splatscore.metrics import definitions
from splatscore.metrics.metric import Metric
from splatscore.model.errors import InputError, unknown_name
from splatscore.model.metric import MetricDescription

DEFAULT_METRICS = ("psnr", "ssim", "lpips")
VARIANTS = ("cc", "fit")
"""The prefixes that are not regions: after colour correction, and after fitting the camera."""

_user_metrics: dict[str, Metric] = {}
"""The metrics that this process has been given as objects, or has met in a saved result."""


@functools.cache
def built_in_metrics() -> dict[str, Metric]:
    modules = (f"{definitions.__name__}.{module.name}" for module in pkgutil.iter_modules(definitions.__path__))
    found = {metric.name: metric for module in modules for metric in importlib.import_module(module).METRICS}
    return {name: found[name] for name in (*DEFAULT_METRICS, *found)}


@functools.cache
def _installed_metric(name: str) -> Metric | None:
    """Only the entry point that is asked for is loaded, because it may import a large library."""
    if name not in _entry_points():
        return None
    metric = _entry_points()[name].load()
    if not isinstance(metric, Metric) or metric.name != name:
        raise InputError(f"The entry point {name} in the group splatscore.metrics must be a Metric of that name.")
    return metric


@functools.cache
def _entry_points() -> dict[str, "importlib.metadata.EntryPoint"]:
    import importlib.metadata

    return {entry.name: entry for entry in importlib.metadata.entry_points(group="splatscore.metrics")}


def metric_of(score: str) -> Metric | None:
    """The metric behind a score's name."""
    name = score.rpartition("/")[2]
    return built_in_metrics().get(name) or _user_metrics.get(name) or _installed_metric(name)


def metric_spelled(text: str) -> Metric | None:
    """The metric that has this name or other spelling, in any case."""
    key = text.strip().lower().replace("-", "_")
    spelled = (metric for metric in known_metrics().values() if key in (metric.name.lower(), *metric.spellings))
    return metric_of(text.strip()) or metric_of(key) or next(spelled, None)


def known_metrics(family: str | None = None) -> dict[str, Metric]:
    """The built-in metrics and the user's, of one family or of all."""
    known = built_in_metrics() | _user_metrics
    return {name: metric for name, metric in known.items() if family in {None, metric.family}}


def resolve_metrics(metrics: str | Metric | Iterable[str | Metric]) -> tuple[Metric, ...]:
    """The image metrics that the user asked for, as a comma-separated text or a list of names and `Metric` objects."""
    items = [metrics] if isinstance(metrics, str | Metric) else list(metrics)
    resolved: dict[str, Metric] = {}
    for item in items:
        if not isinstance(item, str | Metric):
            raise InputError(
                f"{item!r} is not a metric. Give a name, or splatscore.Metric(name, function, higher_is_better=...)."
            )
        for metric in (
            [_declared(item)] if isinstance(item, Metric) else map(_named, filter(str.strip, item.split(",")))
        ):
            if resolved.setdefault(metric.name, metric) != metric:
                raise InputError(f"Two different metrics are named {metric.name}. Give each its own name.")
    return tuple(resolved.values()) or (_named(""),)


def parse_metrics(metrics: str | Metric | Iterable[str | Metric]) -> tuple[str, ...]:
    """Give the names of the metrics that `resolve_metrics` finds."""
    return tuple(metric.name for metric in resolve_metrics(metrics))


def user_descriptions(scores: Iterable[str]) -> dict[str, MetricDescription]:
    """Descriptions of those of the scores' metrics that are not built in, for a result to carry."""
    metrics = (metric for metric in map(metric_of, scores) if metric and metric.name not in built_in_metrics())
    return {metric.name: metric.description for metric in metrics}


def learn_metrics(descriptions: Mapping[str, MetricDescription]) -> None:
    """Take in the metrics that a saved result describes, so that tables know their labels and directions."""
    for name, description in descriptions.items():
        if name not in built_in_metrics() and (
            name not in _user_metrics or _user_metrics[name].description != description
        ):
            _user_metrics[name] = Metric(**asdict(description))


def _named(text: str) -> Metric:
    metric = metric_spelled(text) if "/" not in text else None
    if metric and not metric.scores_images:
        metric = _installed_metric(metric.name)
    if not metric:
        names = [name for name, known in known_metrics().items() if known.scores_images]
        raise unknown_name("metric", text.strip(), [*names, *_entry_points()])
    return metric if metric.name in built_in_metrics() else _declared(metric)


def _declared(metric: Metric) -> Metric:
    if built_in := built_in_metrics().get(metric.name.lower()):
        if built_in is not metric:
            raise InputError(f"{metric.name} is the name of a built-in metric. Give yours another name.")
    elif not metric.scores_images:
        raise InputError(
            f"The metric {metric.name} has no function. Give one that takes a render and its ground truth."
        )
    else:
        _user_metrics[metric.name] = metric
    return metric


def region_of(score: str) -> str:
    """The region that a score is taken in, or "" for the whole image."""
    prefix = score.rpartition("/")[0]
    return "" if prefix in VARIANTS else prefix


def label_of(score: str) -> str:
    """A score's name as a table prints it."""
    prefix, _, name = score.rpartition("/")
    label = metric.label if (metric := metric_of(name)) else name
    return f"{label} ({prefix})" if prefix else label


def format_score(score: str, value: float, *, signed: bool = False, digits: int | None = None) -> str:
    """The one way in which a score, a cost or a difference is printed.

    A score has its metric's decimals, unless `digits` is given. Any other number has fewer the larger it is.
    """
    if math.isnan(value):
        return "n/a"
    metric, size, sign = metric_of(score), abs(value), "+" if signed else ""
    if digits is None:
        digits = metric.digits if metric else 0 if size >= 1000 else 1 if size >= 100 else 2 if size >= 10 else 4
        if metric and metric.family in {"surface", "trajectory"} and not metric.higher_is_better and 0 < size < 0.01:
            # A distance has the scene's own units, and can be smaller than any fixed number of decimals.
            return f"{value:{sign}#.{digits - 1}g}"
    # Adding zero turns a rounded −0.0 into 0.0.
    return f"{round(value, digits) + 0.0:{sign}.{digits}f}"
