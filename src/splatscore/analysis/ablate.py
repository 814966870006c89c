"""`ablate`: what does each module add?"""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

from splatscore.analysis import checks
from splatscore.analysis.comparability import check_comparable, without_mixed_lpips
from splatscore.analysis.options import PairedTestOptions
from splatscore.analysis.selection import at_shared_step, choose_metrics, on_same_scenes, with_matching_view_names
from splatscore.analysis.sources import ScoreReader
from splatscore.formats.training_record import read_training_record
from splatscore.model.errors import InputError
from splatscore.model.finding import Finding
from splatscore.model.wording import some
from splatscore.results.analysis import Ablation, Combination, Effect, Unit
from splatscore.stats.columns import column_key, listed
from splatscore.stats.contrasts import Contrast
from splatscore.stats.factorial import Levels, effect_weights, find_effects
from splatscore.stats.pairing import pair_by_scene
from splatscore.stats.resampling import IntervalRule
from splatscore.stats.run_scores import ByScene, RunScores

MAX_FACTORS = 8
_TICKS = {"x", "✓", "✔", "√", "✅", "\\checkmark", "\\cmark"}
_ON = {"1", "1.0", "1,0", "true", "on", "yes", "y", "with", "w/", "enabled", "+"} | _TICKS - {"x"}
_OFF = {"0", "0.0", "0,0", "false", "off", "no", "n", "without", "w/o", "disabled", "none", "-", "–", "—", "−"}
_OFF |= {"x", "✗", "✘", "×", "❌", "\\xmark"}
_LIKELY_OFF = re.compile(
    r"(?:no|not|non|without|wo|w/o)[ _\-].*|base(?:line)?|default|vanilla|original|disable|inactive"
)
_LIKELY_ON = re.compile(r"(?:with|w/)[ _\-].*|ours|full|enable")
_RECORDED_IN = {
    "poses": ("poses",),
    "initial points": ("init", "initial_points", "init_points"),
    "training budget": ("step", "budget", "max_steps"),
}


def ablate(table: Any, factors: str | Sequence[str], options: PairedTestOptions) -> Ablation:
    """Find each factor's effect, and how factors interact, from runs with every combination of off and on."""
    rule, reader, names = IntervalRule.of(options), ScoreReader(options), listed(factors)
    keys = [column_key(name) for name in names]
    if not 1 <= len(set(keys)) == len(keys) <= MAX_FACTORS:
        raise InputError(f"Give 1 to {MAX_FACTORS} different factors, as in --factors a,b.")
    findings = reader.findings
    every_run = _read_runs(reader, table, keys)
    levels = {
        name: _levels(name, [run.facts.get(key, "") for run in every_run], findings)
        for name, key in zip(names, keys, strict=True)
    }
    combinations: dict[Levels, list[RunScores]] = {
        combination[::-1]: [] for combination in product((False, True), repeat=len(keys))
    }
    for run in every_run:
        switches = tuple(levels[name][run.facts.get(key, "")] for name, key in zip(names, keys, strict=True))
        combinations[switches].append(run)
    words = {name: _level_names(meanings) for name, meanings in levels.items()}
    labels = {
        combination: ", ".join(f"{name}={words[name][on]}" for name, on in zip(names, combination, strict=True))
        for combination in combinations
    }
    if missing := [f"({labels[combination]})" for combination, runs in combinations.items() if not runs]:
        raise InputError(
            f"The design lacks {len(missing)} of its {len(combinations)} combinations: {some(missing)}. "
            "Add them, or hold a factor fixed with --where and leave it out of --factors."
        )
    _require_one_method(list(combinations.values()))
    methods = on_same_scenes({f"({labels[combination]})": runs for combination, runs in combinations.items()})
    if not options.get("last_step"):
        methods = at_shared_step(methods, findings, required=False)
    methods = with_matching_view_names(methods)
    directions = choose_metrics(methods, reader.metrics, findings)
    directions = without_mixed_lpips(methods, directions, findings, asked=bool(reader.metrics))
    check_comparable(methods, list(directions), findings)
    held_out = checks.check_held_out(methods, directions, findings)
    checks.note_sample_size(methods, findings)
    findings += _unequal_training(methods, keys)

    effects: list[Effect] = []
    units: list[Unit] = []
    for metric, sign in directions.items():
        if scenes := pair_by_scene(metric, list(methods.values())):
            effects += find_effects(names, list(combinations), metric, sign, scenes, rule)
            units.append(Contrast(scenes, effect_weights(list(combinations), [0], {})).unit)
            perfect = [
                name for p in scenes for name, usable in zip(p.names or [p.scene], p.usable, strict=True) if not usable
            ]
            if perfect:
                message = f"A run has an infinite {metric} on {some(perfect)}. The effects leave these out."
                findings.append(Finding("infinite-score", "warning", message, {"views": perfect}))
    if any(math.isnan(effect.p_value) for effect in effects):
        checks.note_no_interval(findings, "each reading goes by the sign alone and may be noise")
    described = [checks.describe_method(name, method, directions) for name, method in methods.items()]
    return Ablation(
        factors=names,
        levels=words,
        directions=directions,
        held_out=held_out,
        scenes=described[0].scenes,
        unit=units[0] if units else "none",
        interval=rule.kind,
        confidence=rule.confidence,
        cells=[
            Combination(levels=dict(zip(names, combination, strict=True)), mean=method.mean, runs=method.runs)
            for combination, method in zip(combinations, described, strict=True)
        ],
        effects=[effect for effect in effects if not effect.given],
        conditional=[effect for effect in effects if effect.given],
        findings=checks.distinct(findings),
        inputs=reader.inputs,
    )


def _read_runs(reader: ScoreReader, table: Any, keys: Sequence[str]) -> list[RunScores]:
    if not isinstance(table, Mapping):
        return reader.table(table, keys)
    every_run = []
    for combination, source in table.items():
        levels = combination if isinstance(combination, tuple) else (combination,)
        if len(levels) != len(keys):
            raise InputError(f"The key {combination!r} lacks a level for each of {', '.join(keys)}. Give a tuple.")
        switches = dict(zip(keys, map(str, levels), strict=True))
        every_run += [replace(run, facts={**run.facts, **switches}) for run in reader.read(source)]
    return every_run


def _require_one_method(combinations: Sequence[Sequence[RunScores]]) -> None:
    """Refuse several methods within each combination, because they would be mistaken for seeds."""
    first, second = (
        {run.facts["method"] for run in combination if "method" in run.facts} for combination in combinations[:2]
    )
    if len(crossing := sorted(first & second)) > 1:
        raise InputError(
            f"The combinations mix the methods {some(crossing)}. Choose one with --where, or make them a factor."
        )


def _levels(factor: str, texts: Sequence[str], findings: list[Finding]) -> dict[str, bool]:
    """Decide which spellings mean on. Of two numbers it is the larger, and of two unknown words the later."""
    spellings = {text: text.casefold() for text in texts}
    distinct = list(dict.fromkeys(spellings.values()))
    on, off = _ON, _OFF
    if "" in distinct and {*distinct} - {""} <= _TICKS:
        on, off = _TICKS, {""}
    if {*distinct} <= on | off:
        return {text: word in on for text, word in spellings.items()}
    if len(distinct) != 2 or "" in distinct:
        raise InputError(
            f"The factor {factor} takes the values {some(map(repr, distinct))}. "
            "Give every row one of two levels, such as 0 and 1."
        )
    try:
        distinct.sort(key=lambda word: float(word.replace(",", ".")))
    except ValueError:
        distinct.sort(key=_likely_level)
        if _likely_level(distinct[0]) == _likely_level(distinct[1]):
            message = f"For {factor}, {distinct[0]} is taken as off and {distinct[1]} as on, in the order of the rows."
            findings.append(Finding("level-order", "warning", message, fix="Write 0 and 1 to choose."))
    return {text: word == distinct[1] for text, word in spellings.items()}


def _likely_level(word: str) -> int:
    """+1 for a word that suggests on, −1 for one that suggests off, and otherwise 0."""
    return bool(word in _ON or _LIKELY_ON.fullmatch(word)) - bool(word in _OFF or _LIKELY_OFF.fullmatch(word))


def _level_names(meanings: Mapping[str, bool]) -> tuple[str, str]:
    off, on = (next((word for word in meanings if word and meanings[word] == level), "") for level in (False, True))
    return off or ("0" if on == "1" else "off"), on or ("1" if off == "0" else "on")


def _unequal_training(methods: Mapping[str, ByScene], factors: Sequence[str]) -> list[Finding]:
    findings: dict[str, Finding] = {}
    for scene in next(iter(methods.values())):
        # Seeds may each have their own random initial points, so whole combinations are compared.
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
        for (fact, _), combinations in seen.items():
            if len(kinds := {" or ".join(sorted(values)): name for name, values in combinations.items()}) > 1:
                listing = some((f"{name} has {value}" for value, name in kinds.items()), 3)
                place = f" on {scene}" if scene else ""
                message = f"The combinations differ in {fact}{place}, which the effects include: {listing}."
                findings.setdefault(fact, Finding(f"unequal-{fact.replace(' ', '-')}", "warning", message))
    return list(findings.values())
