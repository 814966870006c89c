"""Choosing the scenes, the training step and the metrics on which methods are compared."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Literal

from splatscore.analysis.paths import without_shared_words
from splatscore.formats.runs.layout import position_name
from splatscore.metrics.registry import DEFAULT_METRICS
from splatscore.model.errors import InputError
from splatscore.model.finding import Finding
from splatscore.model.wording import some
from splatscore.stats.columns import (
    Metrics,
    asked_directions,
    direction_of,
    family_of,
    is_cost,
    is_quality,
    is_training_score,
    main_scores,
    may_be_quality,
    region_in,
)
from splatscore.stats.run_scores import Methods, RunScores, grouped, runs_by_scene, runs_of


def on_same_scenes(methods: Mapping[str, Sequence[RunScores]]) -> Methods:
    """Group each method's runs by scene. Unequal sets of scenes are refused, because their means are not comparable."""
    scenes = {name: grouped(runs, lambda run: run.scene) for name, runs in methods.items()}
    # A table states its scenes' names. A name from a path is a guess, which need not match if each side has one scene.
    stated = {run.facts["scene"] for runs in methods.values() for run in runs if "scene" in run.facts}
    if all(len(own) == 1 for own in scenes.values()) and len(stated) < 2:
        name = next((scene for own in scenes.values() for scene in own if scene), "")
        return {method: {name: list(runs)} for method, runs in methods.items()}
    # The method's own name may be part of each folder's, as in garden_ours.
    bare = {name: dict(zip(without_shared_words(list(own)), own.values(), strict=True)) for name, own in scenes.items()}
    if not stated and len({frozenset(own) for own in scenes.values()}) > len({frozenset(own) for own in bare.values()}):
        scenes = bare
    require_same_scenes(scenes)
    return scenes


def require_same_scenes(scenes: Mapping[str, Iterable[str]]) -> None:
    everywhere = dict.fromkeys(scene for own in scenes.values() for scene in own)
    lacks = {name: [scene for scene in everywhere if scene not in own] for name, own in scenes.items()}
    if gaps := [f"{name} lacks {some(missing)}" for name, missing in lacks.items() if missing]:
        raise InputError(
            f"The scene sets differ: {'; '.join(gaps[:4])}. Add the missing runs, or keep to the shared scenes (in a "
            "table, with --where scene=A,B). If a ground truth was prepared in two ways, see `splatscore audit`."
        )


def at_shared_step(methods: Methods, findings: list[Finding], *, required: bool) -> Methods:
    """Take each scene's runs at the last training step that they all have.

    With `required`, runs that list their scores by step and share none are refused.
    """
    moved: dict[RunScores, RunScores] = {}
    for scene, runs in runs_by_scene(methods):
        if not any(run.by_step for run in runs):
            continue
        steps = {run: own for run in runs if (own := _steps_of(run))}
        if shared := set.intersection(*map(set, steps.values())):
            moved |= {run: _at_step(run, own[max(shared)]) for run, own in steps.items() if max(own) > max(shared)}
        elif required:
            ends = {max(own.values()): run.source for run, own in steps.items()}
            raise InputError(
                f"The runs share no training step{f' on {scene}' if scene else ''}: "
                f"{some((f'{source} ends at {step}' for step, source in ends.items()), 3)}. "
                "Add scores of one step, or pass --last-step to compare each run at its own last step."
            )
    if moved:
        findings[:] = [finding for finding in findings if finding.code not in {"last-step", "last-iteration"}]
        step_names = some(dict.fromkeys(run.facts["step"] for run in moved.values()))
        message = f"Some runs end earlier than others, so the runs are compared at the last shared step: {step_names}."
        findings.append(
            Finding("shared-step", "warning", message, fix="For each run's own last step, pass --last-step.")
        )
    return _replaced(methods, moved)


def with_matching_view_names(methods: Methods) -> Methods:
    """Name the numbered views of imported scores after their images, where another run uses those names."""
    renamed = {}
    for _, runs in runs_by_scene(methods):
        numbered = [run for run in runs if _has_numbered_views(run)]
        names = next(({view.name for view in run.views} for run in runs if run.views and run not in numbered), set())
        for run in numbered:
            images = sorted(names, key=lambda name: f"{name}.png") if "view_order" in run.facts else run.test_names
            if not run.result and len(images) == len(run.views) and names == set(images):
                views = [replace(view, name=name) for view, name in zip(run.views, images, strict=True)]
                renamed[run] = replace(run, views=views)
    return _replaced(methods, renamed)


def _has_numbered_views(run: RunScores) -> bool:
    return bool(run.views) and all(view.name == position_name(index) for index, view in enumerate(run.views))


def _replaced(methods: Methods, changes: Mapping[RunScores, RunScores]) -> Methods:
    return {
        name: {scene: [changes.get(run, run) for run in seeds] for scene, seeds in method.items()}
        for name, method in methods.items()
    }


def _steps_of(run: RunScores) -> dict[int, int]:
    """The steps that a run has scores for, keyed so that 29999 and 30000 are one. Some trainers count from 0."""
    recorded = run.facts.get("step", "")
    steps = run.by_step or ([int(recorded)] if recorded.isdecimal() else [])
    return {step + 1 if step % 100 == 99 else step: step for step in steps}


def _at_step(run: RunScores, step: int) -> RunScores:
    at = run.by_step[step]
    facts = {**run.facts, "step": str(step)}
    return replace(run, source=at.source, mean=at.mean, views=at.views, blank=at.blank, result=at.result, facts=facts)


def choose_metrics(
    methods: Methods, metrics: Metrics, findings: list[Finding], *, gate: bool = False
) -> dict[str, int]:
    """The metrics that the user named, or else the main measures of quality, each with its direction.

    Every method must have them. A metric that was never computed for one method is left out, except in a gate.
    """
    held = {name: {score: None for run in runs_of(method) for score in run.mean} for name, method in methods.items()}
    anywhere = list(dict.fromkeys(score for scores in held.values() for score in scores))
    shared = [score for score in anywhere if all(score in scores for scores in held.values())]
    directions = asked_directions(metrics, anywhere)
    blank = {score for run in runs_of(*methods.values()) for score in run.blank}
    main = main_scores(list(filter(is_quality, anywhere)), regions=True)
    needs_all = gate or not any(map(is_quality, shared))
    for score in directions or [score for score in main if needs_all or score in blank]:
        if lacking := [name for name, scores in held.items() if score not in scores]:
            others = ",".join(score for score in (directions or main) if score in shared)
            remedies = [
                "Fill it in",
                *([f"leave it out with --metrics {others}"] if others else []),
                *(["name only the methods that have it"] if len(methods) - len(lacking) > 1 else []),
            ]
            raise InputError(
                f"{some(lacking)} has no {score}, although other methods have it. {', or '.join(remedies)}."
            )
    directions = directions or _default_metrics(anywhere, shared, findings)
    for metric in directions:
        _require_everywhere(methods, metric, findings, gate)
    return directions


def _default_metrics(anywhere: Sequence[str], shared: Sequence[str], findings: list[Finding]) -> dict[str, int]:
    known = {score: sign for score in shared if (sign := direction_of(score)) and not is_training_score(score)}
    quality = {score: sign for score, sign in known.items() if not is_cost(score)} or known
    if not quality:
        raise InputError(
            f"The inputs share no known measure of test quality (they hold {some(anywhere, 8) or 'no scores'}). "
            "Give a column for each score, such as psnr, or name one with --metrics NAME:max or NAME:min. If the "
            "columns are scenes, say what they hold, as in --metrics psnr."
        )
    if unshared := [score for score in anywhere if score not in shared and is_quality(score)]:
        message = f"Not every method has {some(unshared, 8)}, so the comparison leaves that out."
        findings.append(Finding("skipped-columns", "warning", message, fix="Score all methods with the same metrics."))
    if unknown := [score for score in anywhere if score not in {*quality, *unshared} and not is_cost(score)]:
        message = (
            f"These columns are left out, because they are not known measures of test quality: {some(unknown, 8)}."
        )
        severity: Literal["info", "warning"] = "warning" if any(map(may_be_quality, unknown)) else "info"
        findings.append(
            Finding("skipped-columns", severity, message, fix="To use one, pass --metrics NAME:max or NAME:min.")
        )
    ordered = list(dict.fromkeys([*(score for score in DEFAULT_METRICS if score in quality), *quality]))
    chosen = main_scores(ordered, regions=True)
    if rest := [score for score in ordered if score not in chosen]:
        message = f"The main scores are shown. The inputs also share {some(rest, 4)}, which --metrics can name."
        findings.append(Finding("further-scores", "info", message, {"scores": rest}))
    return {score: quality[score] for score in chosen}


def _require_everywhere(methods: Methods, metric: str, findings: list[Finding], gate: bool) -> None:
    """Refuse a metric that one run lacks where others have it. A region may be absent from a scene for all of them."""
    # A view may show nothing of a region and have no true depth, and a cost may be measured on one seed.
    may_have_gaps = bool(region_in(metric)) or family_of(metric) in {"depth", "normal"} or is_cost(metric)
    absent, unscored = [], []
    for scene, runs in runs_by_scene(methods):
        if not any(metric in run.mean for run in runs):
            absent.append(scene)
            continue
        for name, method in methods.items():
            if not any(metric in run.mean for run in method[scene]):
                raise InputError(
                    f"{name} has no {metric} on {scene}, so the scene sets differ. "
                    "Fill it in, or leave it out with --metrics."
                )
        # A method's folder may also hold answers of `profile` or `geometry`, which are not further seeds.
        lacking = [
            run
            for run in runs
            if metric not in run.mean and any(family_of(other) == family_of(metric) for other in run.mean)
        ]
        blank = [] if may_have_gaps else [run for run in runs if metric in run.blank]
        if refused := blank or (lacking if gate else []):
            views = [view.name for view in refused[0].views if metric not in view.scores]
            raise InputError(
                f"{refused[0].source}: {metric} is missing or NaN{f' for {some(views, 3)}' if views else ''}, and a "
                "mean of the rest could flatter this method. Fill it in, or leave it out with --metrics or --where."
            )
        unscored += [run.source for run in lacking]
    if unscored:
        message = f"There is no {metric} for {some(unscored, 3)}. A mean over the other seeds may flatter a method."
        findings.append(Finding("missing-value", "warning", message))
    if absent:
        findings.append(Finding("absent-score", "info", f"No method has {metric} on {some(absent)}."))
