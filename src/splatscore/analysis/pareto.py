"""`pareto`: what does the quality cost?"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from typing_extensions import Unpack

from splatscore.analysis import checks
from splatscore.analysis.comparability import check_comparable, without_mixed_lpips
from splatscore.analysis.options import ReadingOptions
from splatscore.analysis.paths import distinct_names
from splatscore.analysis.rate_distortion import (
    compare_curves,
    group_compressed_files,
    rate_column,
    rate_curves,
    settings_of,
    split_into_settings,
)
from splatscore.analysis.selection import at_shared_step, on_same_scenes, with_matching_view_names
from splatscore.analysis.sources import ScoreReader, is_table, split_name
from splatscore.analysis.table_runs import with_setting
from splatscore.model.errors import InputError
from splatscore.model.finding import Finding
from splatscore.model.wording import some
from splatscore.results.analysis import Front
from splatscore.stats.columns import (
    Metrics,
    ask_for_direction,
    asked_directions,
    direction_of,
    is_cost,
    is_quality,
    is_timing,
    is_training_score,
    is_unclear_cost,
    listed,
    main_scores,
    region_in,
)
from splatscore.stats.dominance import rank_points
from splatscore.stats.run_scores import ByScene, Methods, RunScores, grouped, mean_over_scenes, runs_of

_HARDWARE = ("hardware", "gpu", "device")
_IMAGE_SIZE = ("resolution", "width", "height")
_PARTS_OF_OTHERS = {"accuracy", "completeness", "precision", "recall"}
_SYNONYMS = {"gaussians": "splats", "num_gaussians": "splats", "num_splats": "splats", "num_gs": "splats"}


def pareto(
    *sources: Any,
    names: str | Sequence[str] | None = None,
    baseline: str | None = None,
    last_step: bool = False,
    **options: Unpack[ReadingOptions],
) -> Front:
    """Find the methods that no other beats on every objective, and each method's rate-distortion curves."""
    reader = ScoreReader(options, uses_costs=True, repeats_are_settings=bool(baseline))
    findings = reader.findings
    if len(sources) == 1 and isinstance(sources[0], list | tuple) and not is_table(sources[0]) and not names:
        sources = tuple(sources[0])
    methods = _with_shared_costs(_read_methods(reader, sources, listed(names or ())))
    directions = _objectives(methods, reader.metrics, findings)
    # Where training time is an objective, a longer run pays for its extra steps.
    if not (last_step or any(is_timing(column) and sign < 0 for column, sign in directions.items())):
        methods = at_shared_step(methods, findings, required=False)
        checks.note_unlike_runs(methods, findings)
    methods = with_matching_view_names(methods)
    directions = without_mixed_lpips(methods, directions, findings, asked=bool(reader.metrics))
    check_comparable(methods, list(directions), findings)
    held_out = checks.check_held_out(methods, directions, findings)
    means = {name: {column: _complete_mean(runs, column) for column in directions} for name, runs in methods.items()}
    settings = settings_of(methods)
    points = [
        replace(point, method=settings[point.name][0], setting=settings[point.name][1])
        if point.name in settings
        else point
        for point in rank_points(means, directions)
    ]
    if lacking := [f"{point.name} ({', '.join(point.missing)})" for point in points if point.missing]:
        message = f"These methods are not ranked, because they lack a value: {some(lacking)}."
        findings.append(Finding("missing-value", "warning", message, fix="Fill it in, or leave it out with --metrics."))
    findings += _unlike_timings(methods, directions)
    rate = rate_column(methods, directions)
    curves = rate_curves(methods, directions, rate)
    baseline, deltas = compare_curves(curves, baseline, methods, directions, findings) if baseline else ("", [])
    return Front(
        directions=directions,
        held_out=held_out,
        scenes=checks.scenes_in(next(iter(methods.values()))),
        front=[point.name for point in points if point.on_front],
        points=points,
        rate=rate if curves else "",
        curves=curves,
        baseline=baseline,
        bd=deltas,
        findings=checks.distinct(findings),
        inputs=reader.inputs,
    )


def _complete_mean(method: ByScene, column: str) -> float:
    """NaN if a score is empty or NaN for any seed or view, because a mean of the rest could flatter the method."""
    has_gap = not (is_cost(column) or region_in(column)) and any(
        column in run.blank and any(map(is_quality, run.mean)) for run in runs_of(method)
    )
    return math.nan if has_gap else mean_over_scenes(method, column)


def _read_methods(reader: ScoreReader, sources: Sequence[Any], names: Sequence[str]) -> dict[str, list[RunScores]]:
    """The runs of each point of the front: of a method, or of one of its settings."""
    if not sources or (names and len(names) != len(sources)):
        raise InputError("Give a table or results. With --names, give one name for each.")
    named = list(zip(names, sources, strict=True)) if names else [split_name(source) for source in sources]
    read = [reader.read(source) for _, source in named]
    fallbacks = distinct_names([""] * len(named), [source for _, source in named])
    # Every Inria model is a point_cloud.ply, so results that share a name and a score are different methods.
    lone = [own[0] for own in read if len(own) == 1]
    clashing = {
        name
        for name, alike in grouped(lone, lambda run: run.method).items()
        if len(scores := [key for run in alike for key in run.mean if key not in {"bytes", "splats"}]) > len({*scores})
        and not all(_is_named_compression(run) for run in alike)
    }
    method_of_model: dict[str, str] = {}
    runs, unnamed = [], []
    for (name, source), own, fallback in zip(named, read, fallbacks, strict=True):
        from_table = is_table(source)
        # The rows of a table that is named, or that names no method, are the settings of one method.
        has_settings = from_table and len({run.method for run in own}) > 1
        for run in own:
            keeps_name = from_table or (len(own) == 1 and run.method not in clashing)
            method = name or (run.method if keeps_name else "") or fallback
            facts = dict(run.facts)
            if has_settings and (name or "method" not in facts):
                facts |= {"method": name or fallback, "setting": run.method}
                method = with_setting(name or fallback, run.method) if name or len(read) > 1 else run.method
            if not name and not from_table and "model" in facts:
                method = method_of_model.setdefault(facts["model"], method)
            mean = {_SYNONYMS.get(column, column) if len(read) > 1 else column: v for column, v in run.mean.items()}
            runs.append(replace(run, method=method, mean=mean, facts=facts))
            unnamed += [runs[-1]] if not name and len(own) == 1 and not _is_named_compression(run) else []
    joined = group_compressed_files(unnamed, reader.findings)
    by_method = grouped((joined.get(run, run) for run in runs), lambda run: run.method).values()
    split = (run for own in by_method for run in split_into_settings(own, has_baseline=reader.repeats_are_settings))
    return grouped(split, lambda run: run.method)


def _is_named_compression(run: RunScores) -> bool:
    """Whether a model was scored against an original, under a name that `eval --name` gave it."""
    return "truth_is_model" in run.facts and Path(run.facts.get("model", "")).stem not in run.method


def _with_shared_costs(methods: Mapping[str, Sequence[RunScores]]) -> Methods:
    """A cost that names no scene, such as a table's FPS for a method, holds for all of that method's scenes."""
    spread = {}
    for name, runs in methods.items():
        general = [run for run in runs if not run.scene and all(map(is_cost, run.mean))]
        scenes = dict.fromkeys(run.scene for run in runs if run not in general) or [""]
        spread[name] = [run for run in runs if run not in general]
        spread[name] += [replace(run, scene=scene) for run in general for scene in scenes]
    return on_same_scenes(spread)


def _objectives(methods: Methods, metrics: Metrics, findings: list[Finding]) -> dict[str, int]:
    columns = list(dict.fromkeys(column for run in runs_of(*methods.values()) for column in run.mean))
    if asked := asked_directions(metrics, columns):
        return asked
    if unclear := [column for column in columns if is_unclear_cost(column)]:
        raise ask_for_direction(unclear[0])
    directions = {
        column: sign
        for column in main_scores(columns, regions=False)
        if (sign := direction_of(column))
        and not is_training_score(column)
        and not (column in _PARTS_OF_OTHERS and "chamfer" in columns)
        and 2 * sum(not math.isnan(mean_over_scenes(method, column)) for method in methods.values()) >= len(methods)
    }
    if not directions:
        raise InputError(
            f"None of {some(columns, 8)} is a known score or cost that half of the methods have. "
            "Name the objectives, as in --metrics psnr,energy:min."
        )
    if not any(map(is_cost, directions)):
        fix = "Add a column such as train_seconds, fps or size_mb, or the JSON of `profile`."
        findings.append(
            Finding("no-cost", "info", "No objective is a cost, so the front is of quality alone.", fix=fix)
        )
    if skipped := [column for column in columns if column not in directions]:
        message = f"These columns are not objectives: {some(skipped, 8)}."
        # A column of unknown meaning could change the front, whereas a region's score is left out on purpose.
        severity: Literal["info", "warning"] = "info" if all(map(direction_of, skipped)) else "warning"
        findings.append(
            Finding("skipped-columns", severity, message, fix="To use one, pass --metrics NAME:max or NAME:min.")
        )
    return directions


def _unlike_timings(methods: Methods, directions: Mapping[str, int]) -> list[Finding]:
    findings = []
    for column in filter(is_timing, directions):
        is_frame_rate = "fps" in column or column.endswith("_ms")
        kinds = {"hardware": _HARDWARE} | ({"resolution": _IMAGE_SIZE} if is_frame_rate else {})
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
                    message = f"{column} was measured with different {kind} ({listing}), so its ranking may be wrong."
                    findings.append(
                        Finding(f"unlike-{kind}", "warning", message, fix="Measure all on one machine, at one size.")
                    )
                    break
    return findings
