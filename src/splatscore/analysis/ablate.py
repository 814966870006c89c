"""`ablate`: which module did it?"""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

from typing_extensions import Unpack

from splatscore.analysis import checks
from splatscore.analysis.rows import Where
from splatscore.analysis.saving import file_writer
from splatscore.analysis.sources import ScoreReader, ScoringOptions
from splatscore.api.page_option import page_writer
from splatscore.formats.files import PathLike
from splatscore.formats.training_record import read_training_record
from splatscore.model.errors import InputError
from splatscore.model.finding import Finding
from splatscore.results.analysis import Ablation, Combination, Effect, Unit
from splatscore.stats.columns import Metrics, column_key, listed
from splatscore.stats.contrasts import Contrast, pair_by_scene
from splatscore.stats.factorial import Levels, effect_weights, find_effects
from splatscore.stats.resampling import IntervalRule
from splatscore.stats.run_scores import ByScene, RunScores

MAX_FACTORS = 8
_TICKS = {"x", "✓", "✔", "√", "✅", "\\checkmark", "\\cmark"}
_ON = {"1", "1.0", "1,0", "true", "on", "yes", "y", "with", "w/", "enabled", "+"} | _TICKS - {"x"}
_OFF = {"0", "0.0", "0,0", "false", "off", "no", "n", "without", "w/o", "disabled", "none", "-", "–", "—", "−"}
_OFF |= {"x", "✗", "✘", "×", "❌", "\\xmark"}
_LEANS_OFF = re.compile(
    r"(?:no|not|non|without|wo|w/o)[ _\-].*|base(?:line)?|default|vanilla|original|disable|inactive"
)
_LEANS_ON = re.compile(r"(?:with|w/)[ _\-].*|ours|full|enable")
_RECORDED_IN = {
    "poses": ("poses",),
    "initial points": ("init", "initial_points", "init_points"),
    "training budget": ("step", "budget", "max_steps"),
}


def ablate(
    table: Any,
    *,
    factors: str | Sequence[str],
    metrics: Metrics = None,
    where: Where = None,
    interval: str = "calibrated",
    confidence: float = 0.95,
    resamples: int = 10_000,
    seed: int = 0,
    block: int | None = None,
    output: PathLike | None = None,
    format: str | None = None,
    report: PathLike | None = None,
    **scoring: Unpack[ScoringOptions],
) -> Ablation:
    """Find each factor's effect, and how factors interact, in a design that has every combination of off and on.

    Args:
        table: A CSV file or a list of dicts, with a column for each factor and either scores or a `result`. Or a
            dict from each tuple of levels, such as (0, 1), to that cell's runs, given as a side of `compare` is.
        factors: The columns that switch modules off and on.
        metrics: By default, the main measures of quality that the cells share.
        where: Conditions on the table's rows.
        interval: This and the remaining options are those of `compare`.
        output: Where to save the answer.
        format: Of that file: json, csv, markdown or latex. By default its extension says.
        report: Where to write the answer as an HTML page.

    Raises:
        InputError: If a cell is missing, or the cells are not comparable.
    """
    save, write_page = file_writer(output, format), page_writer(report)
    rule = IntervalRule(kind=interval, confidence=confidence, resamples=resamples, seed=seed, block=block)
    names = listed(factors)
    keys = [column_key(name) for name in names]
    if not 1 <= len(set(keys)) == len(keys) <= MAX_FACTORS:
        raise InputError(f"Give 1 to {MAX_FACTORS} different factors, as in --factors a,b.")
    reader = ScoreReader(metrics, where, scoring)
    findings = reader.findings
    trials = _read_cells(reader, table, keys)
    levels = {
        name: _levels(name, [trial.facts.get(key, "") for trial in trials], findings)
        for name, key in zip(names, keys, strict=True)
    }
    cells: dict[Levels, list[RunScores]] = {cell[::-1]: [] for cell in product((False, True), repeat=len(keys))}
    for trial in trials:
        cells[tuple(levels[name][trial.facts.get(key, "")] for name, key in zip(names, keys, strict=True))].append(
            trial
        )
    words = {name: _words(meanings) for name, meanings in levels.items()}
    labels = {
        cell: ", ".join(f"{name}={words[name][on]}" for name, on in zip(names, cell, strict=True)) for cell in cells
    }
    if missing := [f"({labels[cell]})" for cell, runs in cells.items() if not runs]:
        raise InputError(
            f"The design lacks {len(missing)} of its {len(cells)} cells: {checks.some(missing)}. "
            "Add them, or hold a factor fixed with --where and leave it out of --factors."
        )
    _require_one_method(list(cells.values()))
    methods = checks.on_same_scenes({f"({labels[cell]})": runs for cell, runs in cells.items()})
    directions = checks.choose_metrics(methods, metrics, findings)
    checks.check_comparable(methods, list(directions), findings)
    checks.require_metric_throughout(methods, directions, findings)
    held_out = checks.check_held_out(methods, directions, findings)
    checks.note_what_is_sampled(methods, findings)
    findings += _unequal_training(methods, keys)

    effects: list[Effect] = []
    units: list[Unit] = []
    for metric, sign in directions.items():
        if panels := pair_by_scene(metric, list(methods.values())):
            effects += find_effects(names, list(cells), metric, sign, panels, rule)
            units.append(Contrast(panels, effect_weights(list(cells), [0], {})).unit)
            perfect = [
                name for p in panels for name, usable in zip(p.names or [p.scene], p.usable, strict=True) if not usable
            ]
            if perfect:
                message = f"Some cell has an infinite {metric} on {checks.some(perfect)}. The effects leave these out."
                findings.append(Finding("infinite-score", "warning", message, {"views": perfect}))
    if any(math.isnan(effect.p_value) for effect in effects):
        checks.note_no_interval(findings, "each reading goes by the sign alone and may be noise")
    described = [checks.describe_method(name, method, directions) for name, method in methods.items()]
    answer = Ablation(
        factors=names,
        levels=words,
        directions=directions,
        held_out=held_out,
        scenes=described[0].scenes,
        unit=units[0] if units else "none",
        interval=interval,
        confidence=confidence,
        cells=[
            Combination(levels=dict(zip(names, cell, strict=True)), mean=method.mean, runs=method.runs)
            for cell, method in zip(cells, described, strict=True)
        ],
        effects=[effect for effect in effects if not effect.given],
        conditional=[effect for effect in effects if effect.given],
        findings=checks.distinct(findings),
        inputs=reader.inputs,
    )
    save(answer)
    write_page(answer)
    return answer


def _read_cells(reader: ScoreReader, table: Any, keys: Sequence[str]) -> list[RunScores]:
    if not isinstance(table, Mapping):
        return reader.table(table, keys)
    trials = []
    for cell, source in table.items():
        levels = cell if isinstance(cell, tuple) else (cell,)
        if len(levels) != len(keys):
            raise InputError(f"The cell {cell!r} does not have one level for each of {', '.join(keys)}. Give a tuple.")
        switches = dict(zip(keys, map(str, levels), strict=True))
        trials += [replace(trial, facts={**trial.facts, **switches}) for trial in reader.read(source)]
    return trials


def _require_one_method(cells: Sequence[Sequence[RunScores]]) -> None:
    """A method column may label the cells. If it crosses them, its methods would be mistaken for seeds."""
    first, second = ({trial.facts["method"] for trial in cell if "method" in trial.facts} for cell in cells[:2])
    if len(crossing := sorted(first & second)) > 1:
        raise InputError(
            f"The cells mix the methods {checks.some(crossing)}. Choose one with --where, or make them a factor."
        )


def _levels(factor: str, cells: Sequence[str], findings: list[Finding]) -> dict[str, bool]:
    """Whether each spelling means on. Of two numbers the larger does, and of two other words the later."""
    spellings = {cell: cell.casefold() for cell in cells}
    distinct = list(dict.fromkeys(spellings.values()))
    on, off = _ON, _OFF
    if "" in distinct and {*distinct} - {""} <= _TICKS:
        on, off = _TICKS, {""}
    if {*distinct} <= on | off:
        return {cell: word in on for cell, word in spellings.items()}
    if len(distinct) != 2 or "" in distinct:
        raise InputError(
            f"The factor {factor} takes the values {checks.some(map(repr, distinct))}. "
            "Give every row one of two levels, such as 0 and 1."
        )
    try:
        distinct.sort(key=lambda word: float(word.replace(",", ".")))
    except ValueError:
        distinct.sort(key=_leaning)
        if _leaning(distinct[0]) == _leaning(distinct[1]):
            message = f"For {factor}, {distinct[0]} is taken as off and {distinct[1]} as on, in the order of the rows."
            findings.append(Finding("level-order", "warning", message, fix="Write 0 and 1 to choose."))
    return {cell: word == distinct[1] for cell, word in spellings.items()}


def _leaning(word: str) -> int:
    return bool(word in _ON or _LEANS_ON.fullmatch(word)) - bool(word in _OFF or _LEANS_OFF.fullmatch(word))


def _words(meanings: Mapping[str, bool]) -> tuple[str, str]:
    off, on = (next((word for word in meanings if word and meanings[word] == level), "") for level in (False, True))
    return off or ("0" if on == "1" else "off"), on or ("1" if off == "0" else "on")


def _unequal_training(methods: Mapping[str, ByScene], factors: Sequence[str]) -> list[Finding]:
    findings: dict[str, Finding] = {}
    for scene in next(iter(methods.values())):
        # Seeds may each have their own random initial points, so whole cells are compared.
        seen: dict[tuple[str, str], dict[str, set[str]]] = {}
        for name, method in methods.items():
            for run in method[scene]:
                record = read_training_record(Path(run.facts["run"])) if "run" in run.facts else {}
                recorded = {(fact, "run"): value for fact, value in record.items()}
                for fact, columns in _RECORDED_IN.items():
                    recorded |= {
                        (fact, c): f"{c} {run.facts[c]}" for c in columns if c in run.facts and c not in factors
                    }
                for key, value in recorded.items():
                    seen.setdefault(key, {}).setdefault(name, set()).add(value)
        for (fact, _), cells in seen.items():
            if len(kinds := {" or ".join(sorted(values)): name for name, values in cells.items()}) > 1:
                listing = checks.some((f"{name} has {value}" for value, name in kinds.items()), 3)
                place = f" on {scene}" * bool(scene)
                message = f"The cells differ in {fact}{place}, which the effects include: {listing}."
                findings.setdefault(fact, Finding(f"unequal-{fact.replace(' ', '-')}", "warning", message))
    return list(findings.values())
