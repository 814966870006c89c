"""A tidy table's rows, with its columns told apart into labels and numbers."""

import math
import os
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

from splatscore.formats.tables import TidyTable, read_table, table_of
from splatscore.model.errors import InputError, unknown_name
from splatscore.model.finding import Finding
from splatscore.stats.columns import check_arrow, column_key, listed, resolve_column

Where: TypeAlias = str | Sequence[str] | Mapping[str, object] | None
"""Conditions on rows: `COLUMN=VALUE`, where the value may be a list with commas."""

ROLES = {
    "method": ("method", "methods", "method_name", "model", "algorithm", "approach", "variant", "name"),
    "scene": ("scene", "scenes", "scene_name", "scan", "sequence"),
    "seed": ("seed", "repeat", "replicate", "trial"),
    "view": ("view", "view_name", "image", "image_name", "frame"),
    "step": ("step", "iteration", "iter", "steps", "iterations"),
    "split": ("split",),
    "result": ("result", "results"),
}
"""The headings that can fill each role, in order of preference."""
_SPLITS = {"training": "train", "validation": "val", "valid": "val", "testing": "test", "eval": "test"}
_SUMMARY = re.compile(r"(?:mean|avg|average|overall|total|std)\.?", re.IGNORECASE)
_SUMMARY_OF_PLACES = re.compile(
    r"(?:.*[ (/])?(?:mean|avg|average|overall|median)(?:[ .(/)].*)?|all(?:[ _](?:scenes|views))?", re.IGNORECASE
)
"""Among scenes or views, where no name would read so."""
_LABELS = {"dataset", "signature", "protocol", "resolution", "width", "height", "gpu", "device", "hardware", "metric"}


@dataclass(frozen=True, eq=False)
class Row:
    place: str
    labels: dict[str, str]
    """By role, where a column has one, and otherwise by column. An empty cell has no key."""
    numbers: dict[str, float]
    result: Any = None
    """What a `result` column points to."""


def is_rows(source: Any) -> bool:
    return isinstance(source, list | tuple) and bool(source) and all(isinstance(row, Mapping) for row in source)


def read_rows(
    source: Any,
    needed: Callable[[str], bool],
    findings: list[Finding],
    where: Where = None,
    factors: Collection[str] = (),
    directed: Collection[str] = (),
) -> list[Row]:
    """From a CSV file or from mappings. A column that is `needed` must hold numbers, and `factors` stay text.

    The user has said which way the `directed` columns are better.
    """

    def key_of(heading: str) -> str:
        if needed(column := column_key(heading)) and column not in directed:
            check_arrow(heading)
        return column

    if is_rows(source):
        pointed = [row.get("result") for row in source]
        table = table_of([{key: row[key] for key in row if key != "result"} for row in source], key_of)
    elif not isinstance(source, str | os.PathLike) or Path(source).is_dir():
        raise InputError(f"{source!s:.200} is no table. Give a CSV file, or a list of dicts.")
    else:
        table = read_table(Path(source), key_of)
        cells = next((table.columns[name] for name in ROLES["result"] if name in table.columns), None)
        pointed = [cell and Path(os.fspath(source)).parent / cell for cell in cells or [""] * len(table.lines)]
    for factor in factors:
        resolve_column(factor, list(table.columns), "column")
    roles = _roles([name for name in table.columns if name not in factors], is_design=bool(factors))
    numbers = _numbers(table, [name for name in table.columns if name not in {*roles, *factors, *_LABELS}], needed)
    numbers |= {role: table.numbers(column) for column, role in roles.items() if role == "step"}
    chosen = _chosen(table, where)
    # A table that holds nothing but means has nothing to count twice.
    itemised = [
        role
        for column, role in roles.items()
        if role in {"scene", "view"} and not all(_SUMMARY_OF_PLACES.fullmatch(table.columns[column][i]) for i in chosen)
    ]
    rows = []
    for index in chosen:
        labels = {roles.get(name, name): cells[index] for name, cells in table.columns.items() if cells[index]}
        values = {name: column[index] for name, column in numbers.items() if not math.isnan(column[index])}
        if not (values or pointed[index] or labels.keys() & {"method", "scene", "view", *factors}):
            continue
        # A method may well be called "mean", unless it closes the table.
        places = [*itemised, "seed", *factors, *["method"] * (index == len(table.lines) - 1)]
        if any(_SUMMARY.fullmatch(labels.get(place, "")) for place in places) or any(
            _SUMMARY_OF_PLACES.fullmatch(labels.get(place, "")) for place in itemised
        ):
            message = f"{table.place(index)} sums up other rows, and is left out."
            findings.append(Finding("summary-row", "info", message))
            continue
        for column, role in roles.items():
            if role in {"method", "view"} and role not in labels and not factors and any(table.columns[column]):
                raise InputError(f"{table.place(index)}: {column} is empty. Fill it in on every row.")
        if "metric" in labels and "value" in numbers:
            values |= {key_of(labels["metric"]): values.pop("value")} if "value" in values else {}
        if "split" in labels:
            labels["split"] = _SPLITS.get(labels["split"].lower(), labels["split"].lower())
        rows.append(Row(table.place(index), labels, values, pointed[index] or None))
    if not any(row.numbers or row.result for row in rows):
        raise InputError(
            f"{table.source}: there are no scores. Give a row for each run, with columns such as method, scene, psnr."
        )
    _name_scenes(rows, findings)
    return rows


def _roles(columns: Sequence[str], *, is_design: bool) -> dict[str, str]:
    """By column. A `run` column names the method if nothing else does, and otherwise counts its repeats."""
    found = {role: next((name for name in names if name in columns), "") for role, names in ROLES.items()}
    if "run" in columns:
        role = "seed" if found["method"] or is_design else "method"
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


def _name_scenes(rows: Sequence[Row], findings: list[Finding]) -> None:
    """Names that differ only in letter case are one, and a scene's name that two datasets share is two."""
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
        message = f"The means run over the scenes of {len(datasets)} datasets: {', '.join(datasets)}."
        findings.append(
            Finding("several-datasets", "info", message, fix=f"For one, pass --where dataset={datasets[0]}")
        )
