"""Turning wide tables into tidy ones: columns for each scene or method, and exports of Weights & Biases."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from splatscore.formats.table_headers import LEVEL_SEPARATOR
from splatscore.formats.tables import TidyTable
from splatscore.model.errors import InputError
from splatscore.model.finding import Finding
from splatscore.model.wording import some
from splatscore.stats.columns import column_key, direction_of, is_cost

ROLES = {
    "method": ("method", "methods", "method_name", "model", "algorithm", "approach", "variant", "name"),
    "scene": ("scene", "scenes", "scene_name", "scan", "sequence"),
    "seed": ("seed", "repeat", "replicate", "trial"),
    "view": ("view", "view_name", "image", "image_name", "frame"),
    "step": ("step", "iteration", "iter", "steps", "iterations", "_step", "global_step", "trainer/global_step"),
    "split": ("split",),
    "result": ("result", "results"),
}
"""The headings that can fill each role, in order of preference."""
SPLITS = {"training": "train", "validation": "val", "valid": "val", "testing": "test", "eval": "test"}
"""Other spellings of the splits' names."""

_SETTING = re.compile(r"(?:1/|×)?\d[\d,.]*[ _-]?(?:views?|shots?|inputs?|k|x|×|iter\w*|steps?)(?: .*)?|1/\d+\b.*")
"""A heading such as "3 views", "7K" or "1/2 res", which is neither a scene nor a method."""
_SEED = re.compile(r"(?:seed|run|rep|trial)[ _=-]?\d+")
_OTHER_NUMBER = re.compile(
    r"|num|no|id|index|year|epochs?|(?:\w+_)?(?:rank|params|parameters)(?:_\w+)?|min|max|best|worst"
    r"|(?:δ|delta|diff|difference|gain|improvement)(?:_\w+)?|δ\w+"
)
"""A column that stands beside those of the scenes or methods, but is not one of them."""
# A tag may hold " - " itself, as Inria's "test/loss_viewpoint - psnr" does.
_RUN_AND_TAG = re.compile(r"(.+?) - ((?:\S+/\S+ - )?(?:(?! - ).)+)")


def tidied(table: TidyTable, asked: Sequence[str], findings: list[Finding], *, is_ablation: bool) -> TidyTable:
    """Give a wide table a row for each run. Any other table is returned as it is.

    The table still has the file's own headings. `asked` holds the metrics that the user named.
    """
    if any(LEVEL_SEPARATOR in heading for heading in table.columns):
        return _with_row_for_each_group(table, asked, findings, is_ablation)
    if is_ablation:
        return table
    keys = {heading: column_key(heading) for heading in table.columns}
    roles = _roles_among(table.columns)
    if "step" in roles and "method" not in roles and any(map(_RUN_AND_TAG.fullmatch, keys)):
        return _with_row_for_each_run(table)
    has_scores = any(key in {*asked, "value"} or _is_quality(key) for key in keys.values())
    if has_scores or "result" in roles or ("method" in roles) == ("scene" in roles):
        return table
    taken = {"dataset", "metric", "run", *(name for names in ROLES.values() for name in names)}
    wide = [
        heading
        for heading, key in keys.items()
        if key not in taken and not is_cost(key) and not _OTHER_NUMBER.fullmatch(key) and table.is_numeric(heading)
    ]
    # The cells do not say which metric they hold. A metric column, the user or the file's name has to.
    stem = column_key(Path(table.source).stem)
    in_name = [stem] if _is_quality(stem) else [word for word in stem.split("_") if _is_quality(word)]
    named = ["value"] if "metric" in keys.values() else asked or in_name
    if len(wide) < 2 or len(named) != 1:
        return table
    role = _role_of_groups(wide, roles)
    held = "the metric of their row" if named == ["value"] else named[0]
    message = f"{table.source} is read as a table with a column for each {role}, whose cells hold {held}."
    findings.append(Finding("wide-table", "info", message))
    return _stacked(table, role, {heading: {named[0]: heading} for heading in wide})


def _is_quality(column: str) -> bool:
    return bool(direction_of(column)) and not is_cost(column)


def _roles_among(headings: Iterable[str]) -> set[str]:
    keys = set(map(column_key, headings))
    return {role for role, names in ROLES.items() if keys.intersection(names)}


def _with_row_for_each_group(
    table: TidyTable, asked: Sequence[str], findings: list[Finding], is_ablation: bool
) -> TidyTable:
    """Read a header of two rows. One row names the metrics, and the other the scenes or the methods."""

    def is_score(heading: str) -> bool:
        return column_key(heading) in asked or _is_quality(column_key(heading))

    levels = {heading: heading.partition(LEVEL_SEPARATOR)[::2] for heading in table.columns}
    counts = Counter(lower for _, lower in levels.values())
    # A column that only one group has, such as a last one for the FPS, belongs to the whole row unless it is a score.
    labels = {
        heading: lower or upper
        for heading, (upper, lower) in levels.items()
        if not (upper and lower) or (counts[lower] == 1 and not is_score(upper) and not is_score(lower))
    }
    corner = next(iter(levels))
    if not is_ablation and corner in labels and not {"method", "scene"} & _roles_among(labels.values()):
        # "Method" above "Metric" describes the rows of the header, so that the rows of the table are scenes.
        has_scenes = column_key(labels[corner]) == "dataset" or column_key(levels[corner][0]) in ROLES["method"]
        labels[corner] = "scene" if has_scenes else "method"
    grouped = {heading: pair for heading, pair in levels.items() if heading not in labels}
    has_metrics_above = any(is_score(upper) for upper, _ in grouped.values())
    groups: dict[str, dict[str, str]] = {}
    for heading, pair in grouped.items():
        name, metric = pair[::-1] if has_metrics_above else pair
        groups.setdefault(name, {})[metric] = heading
    role = _role_of_groups(list(groups), _roles_among(labels.values()))
    message = f"{table.source} has a header of two rows. Each of {some(groups, 3)} is read as a {role}."
    findings.append(Finding("wide-table", "info", message))
    return _stacked(table.renamed(lambda heading: labels.get(heading, heading)), role, groups)


def _role_of_groups(names: Sequence[str], taken: set[str]) -> str:
    """Decide what the groups of columns are. `taken` holds the roles that the other columns fill."""
    words = [name.lower() for name in names]
    if all(SPLITS.get(word, word) in {"train", "val", "test"} for word in words):
        return "split"
    if any(map(_SEED.fullmatch, words)):
        return "seed"
    if {"method", "scene"} <= taken or any(map(_SETTING.fullmatch, words)):
        return "setting"
    return "method" if "scene" in taken else "scene"


def _with_row_for_each_run(table: TidyTable) -> TidyTable:
    """Weights & Biases exports a column `RUN - TAG` for each run, with two more for its minimum and maximum."""
    table = table.renamed(lambda heading: "" if heading.endswith(("__MIN", "__MAX", " - _step")) else heading)
    runs: dict[str, dict[str, str]] = {}
    for heading in table.columns:
        if match := _RUN_AND_TAG.fullmatch(heading):
            runs.setdefault(match[1], {})[match[2]] = heading
    return _stacked(table, "method", runs)


def _stacked(table: TidyTable, role: str, parts: Mapping[str, Mapping[str, str]]) -> TidyTable:
    """Repeat the rows once for each part. A part maps the headings of the new table to its own in the old one."""
    moved = {old for part in parts.values() for old in part.values()}
    empty = [""] * len(table.lines)
    columns = {heading: cells * len(parts) for heading, cells in table.columns.items() if heading not in moved}
    if role in columns:
        raise InputError(f"{table.source}: both a column and the headings name the {role}. Give one row for each run.")
    columns[role] = [name for name in parts for _ in empty]
    for new in dict.fromkeys(new for part in parts.values() for new in part):
        columns[new] = [cell for part in parts.values() for cell in table.columns.get(part.get(new, ""), empty)]
    return replace(table, columns=columns, lines=[*table.lines] * len(parts))
