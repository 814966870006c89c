"""What a table's columns mean: which are scores, which are costs, and in which direction each is better."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeAlias

from splatscore.metrics.registry import format_score, label_of, metric_of, metric_spelled, region_of
from splatscore.model.errors import InputError, unknown_name

Metrics: TypeAlias = str | Sequence[str] | Mapping[str, str] | None
"""Names, each of which may end in `:max` or `:min`, or a mapping from a name to one of those words."""
PerMetric: TypeAlias = float | str | Mapping[str, float] | None
"""One number, or one for each metric, as in `psnr=0.1,ssim=0.002`."""

_WITH_WORDS = r"(?:\w+_)?(?:{})(?:_\w+)?"
_NETWORK = "vgg|alex|squeeze"
_FORM_OF_METRIC = re.compile(
    rf"(lpips)_(?:{_NETWORK})|(chamfer|cd|accuracy|completeness|f_?score|f1|precision|recall|ate)_\w+"
)
"""A metric's name with its network, unit or threshold, such as lpips_vgg or chamfer_mm."""
_ERRORS = re.compile(r"d_?ssim_?\d|(?:hausdorff|geometric_error|geometry_error)(?:_\w+)?")
"""Errors that other tools report, and that no `Metric` defines."""
_WORK = "it|its|iters?|iterations?|steps?|frames?|images?|imgs?|views?|rays?|samples?"
_STAGE = "train|training|render|rendering|eval|inference|total|wall|elapsed|duration|fit|encode|decode|load|speed"
_THROUGHPUT = re.compile(
    _WITH_WORDS.format("fps") + rf"|\w+_per_(?:ms|s|sec|second|min|h)|(?:\w+_)?(?:{_WORK})[_/](?:s|sec|second)"
)
_DURATION = re.compile(
    _WITH_WORDS.format("time|runtime|seconds|minutes|hours|latency")
    + rf"|(?:\w+_)?(?:{_STAGE})_(?:ms|s|sec|min|h)|\w+_ms|(?:\w+_)?(?:ms|s|sec)(?:_per_|[_/])(?:{_WORK})"
)
_MEMORY = re.compile(_WITH_WORDS.format("mem|memory|vram|ram"))
_SIZE = re.compile(r"(?:(?:model|file|disk)_)?size(?:_\w+)?|" + _WITH_WORDS.format("bytes|kb|mb|gb|mib|gib|storage"))
_COUNT = re.compile(_WITH_WORDS.format("splats|gaussians|primitives") + "|num_(?:gs|points)|count")
_COSTS = {_THROUGHPUT: 1, _DURATION: -1, _MEMORY: -1, _SIZE: -1, _COUNT: -1}
_UNCLEAR_COST = re.compile(_WITH_WORDS.format("speed|rate|throughput") + r"|\w+_(?:s|sec|min|h)")
_OF_TRAINING = re.compile(
    r"(?:\w+[_/])?\w*loss(?:_\w+)?|train(?:ing)?(?:_|(?:_\w+)?/(?:\w+_)?)(?:psnr|ssim|lpips|l1|mae|mse)"
    r"|(?:psnr|ssim|lpips)[_/]train"
)
_SPREAD = re.compile(r"(?:^|_)(?:std|sd|stdev|sem|low|high)$")
_DERIVED = re.compile(
    rf"(?:psnr|ssim|lpips)_(?!(?:{_NETWORK})$)\w+|\w+_(?:ratio|speedup|reduction|savings?)(?:_\w+)?"
    r"|(?:\w+_)?(?:lr|learning_rate)"
)
"""Such as psnr_min or size_reduction, in which the word for a cost or an error does not give the direction."""
_COST_LABELS = {
    "fps": "FPS",
    "size_mb": "Size (MB)",
    "train_seconds": "Training time (s)",
    **dict.fromkeys(["bytes", "size_bytes"], "Size (bytes)"),
    **dict.fromkeys(["gaussians", "num_gaussians", "splats"], "Gaussians"),
}
_HELD_OUT_TAGS = {"test", "val", "valid", "validation", "eval", "metrics"}
MAIN_GEOMETRY_SCORES = ("depth_rmse", "depth_coverage", "normal_rmse")
_DIRECTION_WORDS = {"max": 1, "higher": 1, "high": 1, "min": -1, "lower": -1, "low": -1}
# A float32 mean of perfect scores can lie just above 1.
_RANGE_SLACK = 1e-5


def column_key(heading: str) -> str:
    """Give a heading one spelling, so that `PSNR (dB) ↑` is `psnr`, and `Train time [s]` is `train_time_s`."""
    key = "_".join(re.findall(r"[\w/@]+", heading.lower().replace("#", "num ")))
    key = re.sub(r"^(?:test|mean|avg)_(?=(?:cc_)?(?:psnr|ssim|lpips))|_db$", "", key)
    key = re.sub(r"^(psnr|ssim|lpips)_(?:test|mean|avg)$", r"\1", key)
    key = re.sub(r"^cc_", "cc/", key)
    prefix, slash, name = key.rpartition("/")
    metric = metric_spelled(name) or metric_spelled(name.replace("@", "_"))
    return prefix + slash + (metric.name if metric else name)


def base_metric(column: str) -> str:
    """The name of the `Metric` that a column is a form of, as lpips is for glass/lpips and lpips_vgg. "" if none."""
    name = column.rpartition("/")[2]
    form = None if _is_spread(name) or _DERIVED.fullmatch(name) else _FORM_OF_METRIC.fullmatch(name)
    metric = metric_spelled(form[form.lastindex or 0]) if form else metric_of(name)
    return metric.name if metric else ""


def family_of(column: str) -> str:
    """What a column scores, such as "image", "depth" or "surface". "" if no `Metric` describes it."""
    metric = metric_of(base_metric(column))
    return metric.family if metric else ""


def region_in(column: str) -> str:
    """The region that a column scores, or "". In a logger's tag, such as test/psnr, the prefix is no region."""
    region = "" if is_cost(column) else region_of(column)
    return "" if region in _HELD_OUT_TAGS else region


def may_be_quality(column: str) -> bool:
    """Whether a column of unknown meaning is named after a metric, as lpips_x100 is."""
    is_named_so = any(is_quality(word) for word in re.split(r"[_/]", column))
    return is_named_so and not (direction_of(column) or _is_spread(column) or is_training_score(column))


def is_training_score(column: str) -> bool:
    """Whether a column measures how closely the training views were fitted."""
    return bool(_OF_TRAINING.fullmatch(column))


def is_cost(column: str) -> bool:
    return not (base_metric(column) or _DERIVED.fullmatch(column)) and any(cost.fullmatch(column) for cost in _COSTS)


def is_size(column: str) -> bool:
    """Whether a column holds a model's size on disk."""
    kind = next((cost for cost in _COSTS if cost.fullmatch(column)), None)
    return kind is _SIZE and is_cost(column) and not _is_spread(column)


def is_timing(column: str) -> bool:
    return is_cost(column) and bool(_THROUGHPUT.fullmatch(column) or _DURATION.fullmatch(column))


def is_unclear_cost(column: str) -> bool:
    """Whether a column is a speed or a time whose name does not say if more is better, as with `speed`."""
    is_known = direction_of(column) or _is_spread(column) or _DERIVED.fullmatch(column)
    return bool(_UNCLEAR_COST.fullmatch(column)) and not is_known


def is_quality(column: str) -> bool:
    """Whether a column is known to measure the quality of held-out views or of geometry."""
    return bool(direction_of(column)) and not is_cost(column) and not is_training_score(column)


def _is_spread(column: str) -> bool:
    return bool(_SPREAD.search(column))


def direction_of(column: str) -> int | None:
    """+1 where higher is better, −1 where lower is, and None where the name does not say."""
    if metric := metric_of(base_metric(column)):
        return 1 if metric.higher_is_better else -1
    if _is_spread(column):
        return None
    if is_training_score(column):
        return 1 if re.search("psnr|ssim", column) and "loss" not in column else -1
    if _DERIVED.fullmatch(column):
        return None
    return next((sign for pattern, sign in ({_ERRORS: -1} | _COSTS).items() if pattern.fullmatch(column)), None)


def value_range(column: str) -> tuple[float, float]:
    """The least and the greatest value that a column can hold."""
    if metric := metric_of(base_metric(column)):
        return metric.range
    return (0, math.inf) if direction_of(column) and not is_training_score(column) else (-math.inf, math.inf)


def check_range(column: str, values: Iterable[tuple[str, float]], *, may_be_gains: bool = False) -> None:
    """Refuse values that the column's metric cannot have. Each value comes with its place in the input.

    An ablation's table may hold gains over its baseline, which can be negative.
    """
    low, high = value_range(column)
    low = -high if may_be_gains else low
    if wrong := [(place, value) for place, value in values if not low - _RANGE_SLACK <= value <= high + _RANGE_SLACK]:
        listing = ", ".join(f"{value:g}" for _, value in wrong[:5]) + (", …" if len(wrong) > 5 else "")
        is_above = wrong[0][1] > high
        raise InputError(
            f"{wrong[0][0]}: {column} has values {f'above {high:g}' if is_above else f'below {low:g}'}, which are "
            f"impossible: {listing}. "
            + (
                "If they are percentages, divide them by 100, or add (%) to the heading."
                if is_above
                else "Leave a missing value empty."
            )
        )


def main_scores(columns: Sequence[str], *, regions: bool) -> list[str]:
    """The scores to judge by if the user names none. With `regions`, they include the first score of each region.

    A result with parts and depth has about a hundred scores. Among so many tests, some would fail a gate by chance.
    With so many objectives, no method would dominate another.
    """
    main = [
        column
        for column in columns
        if family_of(column) not in {"depth", "normal"} or base_metric(column) in MAIN_GEOMETRY_SCORES
    ] or list(columns)
    regions_of = {column: region_in(column) for column in main}
    firsts = {regions_of[column]: column for column in reversed(main)}
    whole = [column for column in main if not regions_of[column]]
    with_regions = regions or all(map(is_cost, whole))
    return [column for column in main if column in whole or (with_regions and firsts[regions_of[column]] == column)]


def column_label(column: str) -> str:
    return _COST_LABELS.get(column, column) if is_cost(column) else label_of(column)


def with_unit(column: str, value: float, *, signed: bool = False) -> str:
    """Print a value with its metric's unit, as in "27.350 dB"."""
    metric = metric_of(column)
    return f"{format_score(column, value, signed=signed)} {metric.unit if metric else ''}".replace(" °", "°").rstrip()


def listed(names: str | Iterable[str]) -> list[str]:
    return [name.strip() for name in (names.split(",") if isinstance(names, str) else names) if name.strip()]


def resolve_column(name: str, available: Sequence[str], kind: str = "metric") -> str:
    for spelling in name, column_key(name):
        if spelling in available:
            return spelling
    raise unknown_name(kind, name, available)


def _requests(metrics: Metrics) -> list[str]:
    if isinstance(metrics, Mapping):
        return [f"{name}:{word}" for name, word in metrics.items()]
    # A `Metric` object may stand for its name, as it does in `evaluate`.
    return listed(metrics if isinstance(metrics, str) else [getattr(item, "name", item) for item in metrics or ()])


def asked_names(metrics: Metrics) -> list[str]:
    return [column_key(text.partition(":")[0]) for text in _requests(metrics)]


def directed_names(metrics: Metrics) -> list[str]:
    """The metrics for which the user gave a direction."""
    return asked_names([text for text in _requests(metrics) if ":" in text])


def ask_for_direction(column: str) -> InputError:
    return InputError(f"Is more or less of {column} better? Write {column}:max or {column}:min in --metrics.")


def check_direction(heading: str, columns: Sequence[str]) -> None:
    """Refuse a heading whose direction would be a guess. `columns` holds all of the table's columns."""
    column = column_key(heading)
    if (sign := direction_of(column)) and ("↓" if sign > 0 else "↑") in heading:
        raise InputError(
            f"The arrow in the heading {heading!r} is unusual, because {'more' if sign > 0 else 'less'} {column} is "
            f"normally better. Write {column}:max or {column}:min in --metrics."
        )
    # These two are distances on DTU, where Chamfer distance stands beside them, and percentages on ETH3D.
    is_distance = "↓" in heading or "chamfer" in map(base_metric, columns)
    if column in {"accuracy", "completeness"} and not is_distance:
        raise ask_for_direction(column)


def asked_directions(metrics: Metrics, available: Sequence[str]) -> dict[str, int]:
    """The metrics that the user named, each with its direction."""
    directions = {}
    for text in _requests(metrics):
        name, _, word = text.partition(":")
        column = resolve_column(name, available)
        sign = _DIRECTION_WORDS.get(word.strip().lower()) if word else direction_of(column)
        if sign is None:
            raise ask_for_direction(column)
        directions[column] = sign
    return directions


def per_metric(given: PerMetric, metrics: Sequence[str], kind: str) -> dict[str, float]:
    """Parse a number for each metric. A number without a name applies to every metric that has none of its own."""
    texts = [f"{name}={value}" for name, value in given.items()] if isinstance(given, Mapping) else listed(str(given))
    numbers: dict[str, float] = {}
    for text in () if given is None else texts:
        name, _, number = text.rpartition("=")
        try:
            value = float(number)
        except ValueError:
            value = math.nan
        key = resolve_column(name.strip(), metrics) if name else ""
        # In psnr=0,5 the comma is a decimal comma, and 5 is not a number for the other metrics.
        if not 0 <= value < math.inf or key in numbers or (numbers and not key):
            raise InputError(f"The {kind} is {given}. Give a number from 0 up, as in 0.1 or psnr=0.1,ssim=0.002.")
        numbers[key] = value
    return {metric: numbers[key] for metric in metrics if (key := metric if metric in numbers else "") in numbers}
