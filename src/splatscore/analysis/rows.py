"""Reading a table's rows, and sorting its columns into labels and numbers."""

import math
import os
import re
import statistics
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from splatscore.analysis.options import Where
from splatscore.analysis.table_layouts import ROLES, SPLITS, tidied
from splatscore.formats.files import read_json
from splatscore.formats.tables import TidyTable, read_table, table_of
from splatscore.model.errors import InputError, unknown_name
from splatscore.model.finding import Finding
from splatscore.stats.columns import (
    Metrics,
    asked_names,
    check_direction,
    check_range,
    column_key,
    directed_names,
    is_quality,
    listed,
    resolve_column,
    value_range,
)

_SETTING_COLUMNS = (
    *("submethod", "sub_method", "setting", "config", "configuration", "variant", "rate_point"),
    *("quality", "level", "lambda", "lmbda", "qp"),
)
_SUMMARY = re.compile(r"(?:mean|avg|average|overall|total|std)\.?", re.IGNORECASE)
_SUMMARY_OF_SCENES = re.compile(
    r"(?:.*[ (/])?(?:mean|avg|average|overall|median)(?:[ .(/)].*)?|all(?:[ _](?:scenes|views))?|total|std\.?",
    re.IGNORECASE,
)
"""No scene or view has such a name, although a method may."""
_LABELS = {"dataset", "signature", "protocol", "resolution", "width", "height", "gpu", "device", "hardware", "metric"}


@dataclass(frozen=True, eq=False)
class Row:
    place: str
    labels: dict[str, str]
    """The cells as text, by role where a column has one, and otherwise by column. An empty cell has no key."""
    numbers: dict[str, float]
    blank: frozenset[str] = frozenset()
    """The columns of numbers in which this row has no value."""
    result: Any = None
    """What a `result` column points to."""


def is_rows(source: Any) -> bool:
    return isinstance(source, list | tuple) and bool(source) and all(isinstance(row, Mapping) for row in source)


def read_rows(
    source: Any,
    needed: Callable[[str], bool],
    findings: list[Finding],
    *,
    metrics: Metrics = None,
    where: Where = None,
    factors: Collection[str] = (),
) -> list[Row]:
    """Read a table from a file or from mappings.

    A column for which `needed` is true must hold possible numbers. The `factors` of an ablation stay text.
    """
    raw, results = _open(source)
    raw = raw if any(results) else tidied(raw, asked_names(metrics), findings, is_ablation=bool(factors))
    keys = _column_keys(raw)
    table, headings = raw.renamed(keys.__getitem__), {key: heading for heading, key in keys.items()}
    for factor in factors:
        resolve_column(factor, list(table.columns), "column")
    roles = _roles([name for name in table.columns if name not in factors and not needed(name)], bool(factors))
    numbers = _numbers(table, [name for name in table.columns if name not in {*roles, *factors, *_LABELS}], needed)
    numbers |= {role: table.numbers(column) for column, role in roles.items() if role == "step"}
    chosen = _chosen(table, where)
    summaries = _summary_rows(table, roles, numbers, chosen, factors)
    findings += [Finding("summary-row", "info", message) for message in dict.fromkeys(summaries.values())]
    rows = []
    for index in chosen:
        labels = {roles.get(name, name): cells[index] for name, cells in table.columns.items() if cells[index]}
        values = {name: column[index] for name, column in numbers.items() if not math.isnan(column[index])}
        result = results[index] if any(results) else None
        if index in summaries or not (
            values or result or labels.keys() & {"method", "setting", "scene", "view", *factors}
        ):
            continue
        for column, role in roles.items():
            if role in {"method", "view"} and role not in labels and not factors and any(table.columns[column]):
                raise InputError(f"{table.place(index)}: {column} is empty. Fill it in on every row.")
        columns = set(numbers)
        if "metric" in labels and "value" in numbers:
            metric = column_key(labels["metric"])
            headings[metric], columns = labels["metric"], columns - {"value"} | {metric}
            values |= {metric: values.pop("value")} if "value" in values else {}
        if "split" in labels:
            labels["split"] = SPLITS.get(labels["split"].lower(), labels["split"].lower())
        rows.append(Row(table.place(index), labels, values, frozenset(columns - values.keys()), result or None))
    if not any(row.numbers or row.result for row in rows):
        raise InputError(
            f"{table.source}: there are no scores. Give a row for each run, with columns such as method, scene, psnr."
        )
    for column in filter(needed, headings):
        having = [row for row in rows if column in row.numbers]
        _convert_percentages(having, column, headings[column])
        if having and column not in directed_names(metrics):
            check_direction(headings[column], list(headings))
        check_range(column, ((row.place, row.numbers[column]) for row in having), may_be_gains=bool(factors))
    _unify_names(rows, findings)
    return rows


def _open(source: Any) -> tuple[TidyTable, list[Any]]:
    """The table under its own headings, and what each row's `result` column points to."""
    if is_rows(source):
        rows = [{key: row[key] for key in row if key != "result"} for row in source]
        return table_of(rows), [row.get("result") for row in source]
    if not isinstance(source, str | os.PathLike) or Path(source).is_dir():
        raise InputError(f"{source!s:.200} is not a table. Give a CSV or Markdown file, or a list of dicts.")
    path = Path(source)
    records = read_json(path) if path.suffix.lower() == ".json" else None
    table = table_of(records, str(path)) if records and is_rows(records) else read_table(path)
    cells = next((cells for heading, cells in table.columns.items() if column_key(heading) in ROLES["result"]), [])
    return table, [cell and path.parent / cell for cell in cells]


def _column_keys(table: TidyTable) -> dict[str, str]:
    keys = {heading: column_key(heading) for heading in table.columns}
    # In "#method" the sign starts a comment, whereas in "#Gaussians" it means "number of".
    first = next(iter(keys), "")
    plain = column_key(first.lstrip("#"))
    if is_quality(plain) or plain in {*_LABELS, *_SETTING_COLUMNS, "run"}.union(*ROLES.values()):
        keys[first] = plain
    return keys


def _roles(columns: Sequence[str], is_ablation: bool) -> dict[str, str]:
    """Each column's role. A `run` column names the method if no other column does, and otherwise the seed."""
    found = {role: next((name for name in names if name in columns), "") for role, names in ROLES.items()}
    setting = next((name for name in _SETTING_COLUMNS if name in columns and name != found["method"]), "")
    if not is_ablation:
        found["setting"] = setting
    if "run" in columns:
        role = "seed" if found["method"] or is_ablation else "method"
        found[role] = found[role] or "run"
    return {column: role for role, column in found.items() if column}


def _numbers(table: TidyTable, columns: Iterable[str], needed: Callable[[str], bool]) -> dict[str, list[float]]:
    numbers = {}
    for column in columns:
        try:
            numbers[column] = table.numbers(column)
        except InputError:
            if needed(column) or column == "value":
                raise
    return numbers


def _chosen(table: TidyTable, where: Where) -> list[int]:
    if isinstance(where, Mapping):
        where = [f"{column}={value}" for column, value in where.items()]
    chosen = list(range(len(table.lines)))
    for condition in [where] if isinstance(where, str) else where or ():
        name, _, values = condition.partition("=")
        if not values:
            raise InputError(f"{condition!r} chooses no rows. Write COLUMN=VALUE, such as dataset=mipnerf360.")
        cells = table.columns[resolve_column(name, list(table.columns), "column")]
        allowed = {value.casefold() for value in listed(values)}
        if unknown := allowed - {cell.casefold() for cell in cells}:
            raise unknown_name(name, min(unknown), dict.fromkeys(cells))
        chosen = [index for index in chosen if cells[index].casefold() in allowed]
    return chosen


def _summary_rows(
    table: TidyTable,
    roles: Mapping[str, str],
    numbers: Mapping[str, Sequence[float]],
    chosen: Sequence[int],
    factors: Collection[str],
) -> dict[int, str]:
    """The rows that hold means or totals of other rows, each with a sentence that says so."""
    cells = {roles.get(column, column): own for column, own in table.columns.items()}
    found: dict[int, str] = {}
    for role in cells.keys() & {"dataset", "scene", "view", "seed", *factors}:
        pattern = _SUMMARY_OF_SCENES if role in {"dataset", "scene", "view"} else _SUMMARY
        rows = [index for index in chosen if pattern.fullmatch(cells[role][index])]
        # A table that holds only means counts nothing twice.
        found |= {index: cells[role][index] for index in rows if len(rows) < len(chosen)}
    if "method" in cells:
        named = {index for index, name in enumerate(cells["method"]) if _SUMMARY.fullmatch(name)}
        others = [index for index in range(len(table.lines)) if index not in named]
        for index in named.intersection(chosen) if others else ():
            lacks_scene = "scene" in cells and not cells["scene"][index] and any(cells["scene"])
            if lacks_scene or _sums_up(numbers.values(), index, others):
                found[index] = cells["method"][index]
    return {
        index: f"{table.source}: the values named {name!r} sum up other values, and are left out."
        for index, name in found.items()
    }


def _sums_up(columns: Iterable[Sequence[float]], index: int, others: Sequence[int]) -> bool:
    """Whether each number of a row is the mean, sum or standard deviation of its column, to the printed digits."""
    for column in columns:
        values = [column[other] for other in others if math.isfinite(column[other])]
        if math.isfinite(column[index]) and values:
            spreads = [statistics.pstdev(values), statistics.stdev(values)] if len(values) > 1 else []
            last_digit = 10.0 ** -len(f"{column[index]:.9f}".rstrip("0").partition(".")[2])
            summaries = [statistics.fmean(values), sum(values), *spreads]
            if all(abs(column[index] - summary) > min(last_digit, 0.51) for summary in summaries):
                return False
    return True


def _convert_percentages(rows: Sequence[Row], column: str, heading: str) -> None:
    """Divide by 100 where the heading has a percent sign, as in SSIM (%), and the values are too large otherwise."""
    if "%" in heading and any(row.numbers[column] > value_range(column)[1] for row in rows):
        for row in rows:
            row.numbers[column] /= 100


def _unify_names(rows: Sequence[Row], findings: list[Finding]) -> None:
    """Join names that differ only in letter case, and separate scenes of two datasets that have one name."""
    for role in "method", "scene", "dataset", "seed":
        spellings: dict[str, str] = {}
        for row in rows:
            if name := row.labels.get(role):
                row.labels[role] = spellings.setdefault(name.casefold(), name)
    pairs = {(row.labels.get("dataset", ""), row.labels.get("scene", "")) for row in rows}
    if len({scene for _, scene in pairs}) < len(pairs):
        for row in rows:
            row.labels["scene"] = "/".join(filter(None, (row.labels.get("dataset"), row.labels.get("scene"))))
    if len(datasets := sorted({dataset for dataset, scene in pairs if scene and dataset})) > 1:
        message = f"The means are over the scenes of {len(datasets)} datasets: {', '.join(datasets)}."
        findings.append(
            Finding("several-datasets", "info", message, fix=f"For one, pass --where dataset={datasets[0]}")
        )
