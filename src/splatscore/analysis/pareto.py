"""`pareto`: what does the quality cost?"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from typing_extensions import Unpack

from splatscore.analysis import checks
from splatscore.analysis.paths import distinct_names
from splatscore.analysis.rows import Where
from splatscore.analysis.saving import file_writer
from splatscore.analysis.sources import ScoreReader, ScoringOptions, is_table, split_name
from splatscore.api.page_option import page_writer
from splatscore.formats.files import PathLike
from splatscore.model.errors import InputError
from splatscore.model.finding import Finding
from splatscore.results.analysis import Front
from splatscore.stats.columns import Metrics, asked_directions, direction_of, headline, is_cost, is_fit
from splatscore.stats.dominance import rank_points
from splatscore.stats.run_scores import ByScene, RunScores, grouped, mean_over_scenes

_HARDWARE = ("hardware", "gpu", "device")
_PICTURE = ("resolution", "width", "height")
_PARTS_OF_OTHERS = {"accuracy", "completeness", "precision", "recall"}
_SAME_THING = {"gaussians": "splats", "num_gaussians": "splats", "num_splats": "splats", "num_gs": "splats"}


def pareto(
    *sources: Any,
    names: Sequence[str] | None = None,
    metrics: Metrics = None,
    where: Where = None,
    output: PathLike | None = None,
    format: str | None = None,
    report: PathLike | None = None,
    **scoring: Unpack[ScoringOptions],
) -> Front:
    """Find the methods that no other beats on every objective.

    Args:
        *sources: Tables, as CSV files or lists of dicts, and the answers of `evaluate`, `profile` and `geometry`,
            in memory or as files. What has one name is one method. See `compare` for a method with several runs.
        names: A method's name for each source.
        metrics: The objectives. By default, the main scores and the costs that at least half of the methods have.
        where: Conditions on a table's rows.
        output: Where to save the answer.
        format: Of that file: json, csv, markdown or latex. By default its extension says.
        report: Where to write the answer as an HTML page.
        **scoring: See `ScoringOptions`.

    Raises:
        InputError: If the sources cannot be read or are not comparable.
    """
    save, write_page = file_writer(output, format), page_writer(report)
    reader = ScoreReader(metrics, where, scoring, uses_costs=True)
    findings = reader.findings
    if len(sources) == 1 and isinstance(sources[0], list | tuple) and not is_table(sources[0]) and not names:
        sources = tuple(sources[0])
    methods = _with_shared_costs(_read_methods(reader, sources, names))
    directions = _objectives(methods, metrics, findings)
    checks.check_comparable(methods, list(directions), findings)
    held_out = checks.check_held_out(methods, directions, findings)
    means = {name: {column: mean_over_scenes(runs, column) for column in directions} for name, runs in methods.items()}
    points = rank_points(means, directions)
    if lacking := [f"{point.name} ({', '.join(point.missing)})" for point in points if point.missing]:
        message = f"Not ranked, for want of a value on every scene: {checks.some(lacking)}."
        findings.append(Finding("missing-value", "warning", message, fix="Fill it in, or leave it out with --metrics."))
    findings += _unlike_timings(methods, directions)
    answer = Front(
        directions=directions,
        held_out=held_out,
        scenes=list(next(iter(methods.values()))),
        front=[point.name for point in points if point.on_front],
        points=points,
        findings=checks.distinct(findings),
        inputs=reader.inputs,
    )
    save(answer)
    write_page(answer)
    return answer


def _read_methods(
    reader: ScoreReader, sources: Sequence[Any], names: Sequence[str] | None
) -> dict[str, list[RunScores]]:
    if not sources or (names and len(names) != len(sources)):
        raise InputError("Give a table, or results, and if they are named then one name for each.")
    named = list(zip(names, sources, strict=True)) if names else [split_name(source) for source in sources]
    read = [reader.read(source) for _, source in named]
    fallbacks = distinct_names([""] * len(named), [source for _, source in named])
    # Every Inria model is a point_cloud.ply. Results that share a name and a score are different methods.
    lone = [trials[0] for trials in read if len(trials) == 1]
    clashing = {
        name
        for name, alike in grouped(lone, lambda trial: trial.method).items()
        if len(scores := [key for trial in alike for key in trial.mean if key not in {"bytes", "splats"}])
        > len({*scores})
    }
    method_of_model: dict[str, str] = {}
    trials = []
    for (name, source), own, fallback in zip(named, read, fallbacks, strict=True):
        for trial in own:
            keeps_name = is_table(source) or (len(own) == 1 and trial.method not in clashing)
            method = name or (trial.method if keeps_name else "") or fallback
            if not name and not is_table(source) and "model" in trial.facts:
                method = method_of_model.setdefault(trial.facts["model"], method)
            mean = {_SAME_THING.get(column, column) if len(read) > 1 else column: v for column, v in trial.mean.items()}
            trials.append(replace(trial, method=method, mean=mean))
    return grouped(trials, lambda trial: trial.method)


def _with_shared_costs(methods: Mapping[str, Sequence[RunScores]]) -> dict[str, ByScene]:
    """A cost that names no scene, such as a table's FPS for a method, holds for all of that method's scenes."""
    spread = {}
    for name, trials in methods.items():
        general = [trial for trial in trials if not trial.scene and all(map(is_cost, trial.mean))]
        scenes = dict.fromkeys(trial.scene for trial in trials if trial not in general) or [""]
        spread[name] = [trial for trial in trials if trial not in general]
        spread[name] += [replace(trial, scene=scene) for trial in general for scene in scenes]
    return checks.on_same_scenes(spread)


def _objectives(methods: Mapping[str, ByScene], metrics: Metrics, findings: list[Finding]) -> dict[str, int]:
    runs = [run for method in methods.values() for seeds in method.values() for run in seeds]
    columns = list(dict.fromkeys(column for run in runs for column in run.mean))
    if asked := asked_directions(metrics, columns):
        return asked
    directions = {
        column: sign
        for column in headline(columns, regions=False)
        if (sign := direction_of(column))
        and not is_fit(column)
        and not (column in _PARTS_OF_OTHERS and "chamfer" in columns)
        and 2 * sum(not math.isnan(mean_over_scenes(method, column)) for method in methods.values()) >= len(methods)
    }
    if not directions:
        raise InputError(
            f"None of {checks.some(columns, 8)} is a known score or cost that half of the methods have. "
            "Name the objectives, as in --metrics psnr,energy:min."
        )
    if not any(map(is_cost, directions)):
        fix = "Add a column such as train_seconds, fps or size_mb, or the JSON of `profile`."
        findings.append(
            Finding("no-cost", "info", "No objective is a cost, so the front is of quality alone.", fix=fix)
        )
    if skipped := [column for column in columns if column not in directions]:
        message = f"Not taken as objectives: {checks.some(skipped, 8)}."
        findings.append(
            Finding("skipped-columns", "info", message, fix="To use one, pass --metrics NAME:max or NAME:min.")
        )
    return directions


def _unlike_timings(methods: Mapping[str, ByScene], directions: Mapping[str, int]) -> list[Finding]:
    findings = []
    for column in directions:
        is_frame_rate = "fps" in column or column.endswith("_ms")
        if not (is_frame_rate or any(word in column for word in ("time", "seconds", "minutes", "hours"))):
            continue
        kinds = {"hardware": _HARDWARE} | ({"resolution": _PICTURE} if is_frame_rate else {})
        for kind, facts in kinds.items():
            for scene in next(iter(methods.values())):
                seen = {
                    " ".join(run.facts[fact] for fact in facts if fact in run.facts) or "not recorded": name
                    for name, method in methods.items()
                    for run in method[scene]
                    if column in run.mean
                }
                if len(seen) > 1:
                    listing = "; ".join(f"{name}: {value}" for value, name in seen.items())
                    message = f"{column} was measured with unlike {kind} ({listing}), so its order may be false."
                    findings.append(
                        Finding(f"unlike-{kind}", "warning", message, fix="Measure all on one machine, at one size.")
                    )
                    break
    return findings
