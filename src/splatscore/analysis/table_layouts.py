"""Turning wide tables into tidy ones: a column for each scene or method, and exports of Weights & Biases."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from splatscore.formats.tables import TidyTable
from splatscore.model.finding import Finding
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

# A tag may hold " - " itself, as Inria's "test/loss_viewpoint - psnr" does.
_RUN_AND_TAG = re.compile(r"(.+?) - ((?:\S+/\S+ - )?(?:(?! - ).)+)")


def tidied(table: TidyTable, asked: Sequence[str], findings: list[Finding]) -> TidyTable:
    """Give a wide table a row for each run. Any other table is returned as it is.

    The table still has the file's own headings. `asked` holds the metrics that the user named.
    """
    keys = {heading: column_key(heading) for heading in table.columns}
    roles = {role for role, names in ROLES.items() if {*names} & {*keys.values()}}
    if "step" in roles and "method" not in roles and any(map(_RUN_AND_TAG.fullmatch, keys)):
        return _with_row_for_each_run(table)
    has_scores = any(key in {*asked, "value"} or _is_quality(key) for key in keys.values())
    if has_scores or "result" in roles or ("method" in roles) == ("scene" in roles):
        return table
    taken = {"dataset", "metric", "run", *(name for names in ROLES.values() for name in names)}
    wide = [h for h, key in keys.items() if key not in taken and not is_cost(key) and table.is_numeric(h)]
    # The cells do not say which metric they hold. A metric column, the user or the file's name has to.
    stem = column_key(Path(table.source).stem)
    in_name = [stem] if _is_quality(stem) else [word for word in stem.split("_") if _is_quality(word)]
    named = ["value"] if "metric" in keys.values() else asked or in_name
    if len(wide) < 2 or len(named) != 1:
        return table
    role = "scene" if "method" in roles else "method"
    message = f"{table.source} is read as a table with a column for each {role}, whose cells hold {named[0]}."
    findings.append(Finding("wide-table", "info", message))
    return _stacked(table, role, {heading: {named[0]: heading} for heading in wide})


def _is_quality(column: str) -> bool:
    return bool(direction_of(column)) and not is_cost(column)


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
    columns[role] = [name for name in parts for _ in empty]
    for new in dict.fromkeys(new for part in parts.values() for new in part):
        columns[new] = [cell for part in parts.values() for cell in table.columns.get(part.get(new, ""), empty)]
    return replace(table, columns=columns, lines=[*table.lines] * len(parts))
