"""What a table's columns mean: which are scores, which are costs, and which way each is better."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeAlias

from splatscore.model.errors import InputError, unknown_name
from splatscore.model.measures import DEPTH_MEASURES, NORMAL_MEASURES, Measure, label_of, measure_of, region_of
from splatscore.model.surface import SURFACE_MEASURES

Metrics: TypeAlias = str | Sequence[str] | Mapping[str, str] | None
"""Names, each of which may end in `:max` or `:min`, or a mapping from a name to one of those words."""
PerMetric: TypeAlias = float | str | Mapping[str, float] | None
"""One number, or one for each metric, as in `psnr=0.1,ssim=0.002`."""

_ANY = r"(?:\w+_)?(?:{})(?:_\w+)?"
_QUALITY = {
    re.compile(r"(?:chamfer|cd|accuracy|completeness|hausdorff|geometric_error|geometry_error)(?:_\w+)?"): -1,
    re.compile(r"(?:f_?score|f1|precision|recall)(?:_\w+)?"): 1,
    re.compile(r"lpips_(?:vgg|alex)|l1|rmse"): -1,
}
_COSTS = {
    re.compile(_ANY.format("fps") + r"|\w+_per_(?:ms|s|sec|second|min|h)"): 1,
    re.compile(_ANY.format(r"time|runtime|seconds|minutes|hours|latency") + r"|\w+_(?:ms|s|sec|min|h)"): -1,
    re.compile(r"(?:(?:model|file|disk)_)?size(?:_\w+)?|" + _ANY.format("bytes|kb|mb|gb|mib|gib|storage")): -1,
    re.compile(_ANY.format("mem|memory|vram|splats|gaussians|primitives") + "|num_(?:gs|points)|count"): -1,
}
_FIT = re.compile(r"(?:\w+_)?\w*loss(?:_\w+)?|train(?:ing)?[_/](?:psnr|ssim|lpips|l1|mse)|(?:psnr|ssim|lpips)_train")
_SPREAD = re.compile(r"(?:^|_)(?:std|sd|stdev|sem|low|high)$")
_DERIVED = re.compile(r"(?:psnr|ssim|lpips)_(?!vgg$|alex$)\w+|\w+_(?:ratio|speedup|reduction|savings?)(?:_\w+)?")
"""Such as psnr_min or size_reduction, in which the word for a cost or an error does not give the direction."""
_LABELS = {"fps": "FPS", "chamfer_mm": "Chamfer (mm)"}
_DETAILS = {*DEPTH_MEASURES, *NORMAL_MEASURES} - {"depth_rmse", "depth_coverage", "normal_rmse"}
_WORDS = {"max": 1, "higher": 1, "high": 1, "min": -1, "lower": -1, "low": -1}


def column_key(heading: str) -> str:
    """One spelling for a heading, so that `PSNR (dB) ↑` is `psnr`, and `Train time [s]` is `train_time_s`."""
    words = re.findall(r"[\w/@]+", heading.lower().replace("#", "num "))
    key = re.sub(r"_db$", "", "_".join(words))
    return re.sub(r"^test_(?=psnr|ssim|lpips)|(?:(?<=psnr)|(?<=ssim)|(?<=lpips))_test$", "", key)


def _measure(column: str) -> Measure | None:
    return measure_of(column) or SURFACE_MEASURES.get(column.rpartition("/")[2])


def is_fit(column: str) -> bool:
    """Whether it measures how closely the training views were fitted."""
    return bool(_FIT.fullmatch(column))


def is_cost(column: str) -> bool:
    return not (_measure(column) or _DERIVED.fullmatch(column)) and any(pattern.fullmatch(column) for pattern in _COSTS)


def direction_of(column: str) -> int | None:
    """η: +1 where higher is better, −1 where lower is, and None where the name does not say."""
    if measure := _measure(column):
        return 1 if measure.higher_is_better else -1
    if _SPREAD.search(column):
        return None
    if is_fit(column):
        return 1 if re.search("psnr|ssim", column) and "loss" not in column else -1
    if _DERIVED.fullmatch(column):
        return None
    return next((sign for pattern, sign in (_QUALITY | _COSTS).items() if pattern.fullmatch(column)), None)


def headline(columns: Sequence[str], *, regions: bool) -> list[str]:
    """The scores to judge by where none is asked for, with the first of each region or none.

    A result with parts and depth has about a hundred. Among so many tests some would fail a gate by chance, and
    with so many objectives nothing would be dominated.
    """
    main = [column for column in columns if column.rpartition("/")[2] not in _DETAILS] or list(columns)
    firsts = {region_of(column): column for column in reversed(main)}
    whole = [column for column in main if not region_of(column)]
    with_regions = regions or all(map(is_cost, whole))
    return [column for column in main if column in whole or (with_regions and firsts[region_of(column)] == column)]


def column_label(column: str) -> str:
    region, slash, name = column.rpartition("/")
    if name in SURFACE_MEASURES:
        return label_of(region + slash + SURFACE_MEASURES[name].label)
    return _LABELS.get(column) or label_of(column)


def format_value(column: str, value: float, *, signed: bool = False) -> str:
    if math.isnan(value):
        return "n/a"
    measure, size = _measure(column), abs(value)
    digits = measure.digits if measure else 0 if size >= 1000 else 1 if size >= 100 else 2 if size >= 10 else 4
    return f"{value:{'+' * signed}z.{digits}f}"


def listed(names: str | Iterable[str]) -> list[str]:
    return [name.strip() for name in (names.split(",") if isinstance(names, str) else names) if name.strip()]


def resolve_column(name: str, available: Sequence[str], kind: str = "metric") -> str:
    for spelling in name, column_key(name):
        if spelling in available:
            return spelling
    raise unknown_name(kind, name, available)


def _texts(metrics: Metrics) -> list[str]:
    return listed(
        [f"{name}:{word}" for name, word in metrics.items()] if isinstance(metrics, Mapping) else metrics or ()
    )


def asked_names(metrics: Metrics) -> list[str]:
    return [column_key(text.partition(":")[0]) for text in _texts(metrics)]


def directed_names(metrics: Metrics) -> list[str]:
    """Those that the user gave a direction."""
    return asked_names([text for text in _texts(metrics) if ":" in text])


def check_arrow(heading: str) -> None:
    """Accuracy is a distance on DTU and a share on ETH3D, and only an arrow in its heading may tell which."""
    column = column_key(heading)
    if (sign := direction_of(column)) and ("↓" if sign > 0 else "↑") in heading:
        raise InputError(
            f"The heading {heading!r} points against the usual {column}, of which {'more' if sign > 0 else 'less'} "
            f"is better. Write {column}:max or {column}:min in --metrics."
        )


def asked_directions(metrics: Metrics, available: Sequence[str]) -> dict[str, int]:
    """The metrics that the user named, each with its η."""
    directions = {}
    for text in _texts(metrics):
        name, _, word = text.partition(":")
        column = resolve_column(name, available)
        sign = _WORDS.get(word.strip().lower()) if word else direction_of(column)
        if sign is None:
            raise InputError(f"Is more or less of {column} better? Write {column}:max or {column}:min.")
        directions[column] = sign
    return directions


def per_metric(given: PerMetric, metrics: Sequence[str], kind: str) -> dict[str, float]:
    """A bare number serves every metric that has none of its own."""
    texts = [f"{name}={value}" for name, value in given.items()] if isinstance(given, Mapping) else listed(str(given))
    numbers: dict[str, float] = {}
    for text in () if given is None else texts:
        name, _, number = text.rpartition("=")
        try:
            value = float(number)
        except ValueError:
            value = math.nan
        key = resolve_column(name.strip(), metrics) if name else ""
        # In psnr=0,5 the comma is a decimal one, and 5 is no number for the other metrics.
        if not 0 <= value < math.inf or key in numbers or (numbers and not key):
            raise InputError(f"The {kind} is {given}. Give a number from 0 up, as in 0.1 or psnr=0.1,ssim=0.002.")
        numbers[key] = value
    return {metric: numbers[key] for metric in metrics if (key := metric if metric in numbers else "") in numbers}
