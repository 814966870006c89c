"""What a reader should know about compared runs: what they were scored on, and what else differs between them."""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace

from splatscore.analysis.paths import dataset_name, may_be_seeds
from splatscore.metrics.means import by_scene
from splatscore.model.finding import Finding
from splatscore.model.wording import some
from splatscore.results.analysis import ComparedMethod
from splatscore.stats.columns import is_cost, is_training_score
from splatscore.stats.run_scores import (
    ByScene,
    Methods,
    grouped,
    mean_over_scenes,
    pooled_variance,
    runs_by_scene,
    runs_of,
)


def protocol_of(method: ByScene) -> str:
    names = (
        "unknown" if "fork" in run.facts else run.preset or run.facts.get("protocol", "unknown")
        for run in runs_of(method)
        if not (run.mean and all(map(is_cost, run.mean)))
    )
    distinct = list(dict.fromkeys(names))
    return "unknown" if "unknown" in distinct else ", ".join(distinct) or "none"


def scenes_in(method: ByScene) -> list[str]:
    """The scenes that a method's mean is over. One feed-forward result holds many."""
    first = runs_of(method)[0]
    if len(method) == 1 and first.holds_many_scenes:
        return list(by_scene(first.views))
    return list(method)


def check_held_out(methods: Methods, metrics: Iterable[str], findings: list[Finding]) -> bool | None:
    """Whether every run's views were held out, or None if that is unknown. The runs' own warnings are passed on."""
    runs = runs_of(*methods.values())
    own = [
        (run.source, item) for run in runs if run.result for item in run.result.findings if item.severity == "warning"
    ]
    for code, alike in grouped(own, lambda pair: pair[1].code).items():
        if code != "infinite-score":
            finding = alike[0][1]
            findings.append(replace(finding, message=f"{some((source for source, _ in alike), 1)}: {finding.message}"))
    trained = [
        run.source for run in runs if run.held_out is False or (run.split in {"train", "all"} and not run.held_out)
    ]
    if trained := [*trained, *filter(is_training_score, metrics)]:
        message = f"This measures the fit to training views, and not test quality: {some(trained, 3)}."
        findings.append(Finding("training-views", "warning", message, fix="Score held-out views."))
        return False
    scored = [run for run in runs if not all(map(is_cost, run.mean))]
    return True if scored and all(run.held_out for run in scored) else None


def note_sample_size(methods: Methods, findings: list[Finding]) -> None:
    """Say what so many scenes and seeds cannot show."""
    first = next(iter(methods.values()))
    scenes = len(scenes_in(first))
    named_by_path = not any({"scene", "truth", "trained_on"} & runs[0].facts.keys() for runs in first.values())
    if named_by_path and may_be_seeds(list(first)):
        message = f"{some(first, 4)} count as {scenes} scenes. If the numbers are seeds, the interval is too narrow."
        findings.append(Finding("seeds-or-scenes", "warning", message, fix="Name seeds as in garden_seed0."))
    if scenes < 3:
        message = f"{'One scene supports' if scenes == 1 else 'Two scenes support'} no claim about a method in general."
        findings.append(Finding("few-scenes", "info", f"{message} That takes three or more."))
    single = [name for name, method in methods.items() if all(len(runs) == 1 for runs in method.values())]
    if len(single) == len(methods):
        message = "Each method has one run on each scene, so another seed could change the result."
        findings.append(Finding("one-run", "info", message))
    elif single:
        message = f"There is one run of {some(single)}, whose training noise is taken to be that of the others' seeds."
        findings.append(Finding("one-run", "info", message))


def note_unlike_runs(methods: Methods, findings: list[Finding]) -> None:
    """Note differences that may be intended, and so do not bar a comparison, but that affect its outcome."""
    if listing := _first_disagreement(methods, "step", _rounded_step):
        findings.append(Finding("unequal-iterations", "info", f"The runs are of different iterations: {listing}."))
    if listing := _first_disagreement(methods, "trained_on", dataset_name):
        message = f"The runs name different datasets: {listing}."
        findings.append(Finding("unlike-datasets", "warning", message, fix="Check that they show the same scene."))
    if listing := _first_disagreement(methods, "pose_count", str) or _first_disagreement(methods, "paired_poses", str):
        message = f"The errors are measured on different frames: {listing}."
        findings.append(Finding("unlike-frames", "warning", message, fix="Give poses for the same frames."))


def antialiasing_warnings(methods: Methods) -> list[Finding]:
    """Warn if two models of a scene differ in antialiasing, and it was only assumed for one of them."""
    for _, runs in runs_by_scene(methods):
        decisions = ((run, run.result.decisions.get("antialiasing")) for run in runs if run.result)
        inferred = {(each.source, each.value): run.source for run, each in decisions if each}
        for value, other in ("on", "off"), ("off", "on"):
            unlike = inferred.get(("measured", other)) or inferred.get(("assumed", other))
            if unlike and (assumed := inferred.get(("assumed", value))):
                message = (
                    f"Antialiasing was assumed to be {value} for {assumed}, but it is {other} for {unlike}. That can "
                    "look like a difference in quality."
                )
                fix = "Score each model with --set antialiasing=on or off, as it was trained."
                return [Finding("unlike-antialiasing", "warning", message, fix=fix)]
    return []


def _first_disagreement(methods: Methods, fact: str, key: Callable[[str], str]) -> str:
    for _, runs in runs_by_scene(methods):
        if len(seen := {key(run.facts[fact]): run for run in runs if fact in run.facts}) > 1:
            return some((f"{run.source} has {run.facts[fact]}" for run in seen.values()), 3)
    return ""


def _rounded_step(step: str) -> str:
    """Trainers that count from 0 end at 29999."""
    return str(round(int(step), -1)) if step.isdecimal() else step


def note_no_interval(findings: list[Finding], consequence: str) -> None:
    message = f"An interval needs finite scores on several views, scenes or seeds. There is none, so {consequence}."
    findings.append(Finding("no-interval", "warning", message))


def describe_method(name: str, method: ByScene, metrics: Iterable[str]) -> ComparedMethod:
    runs = runs_of(method)
    spreads = {
        metric: pooled_variance([run.mean[metric] for run in seeds if metric in run.mean] for seeds in method.values())
        for metric in metrics
    }
    return ComparedMethod(
        name=name,
        scenes=scenes_in(method),
        runs=len(runs),
        mean={metric: mean_over_scenes(method, metric) for metric in spreads},
        seed_std={metric: math.sqrt(variance) for metric, (variance, freedom) in spreads.items() if freedom},
        protocol=protocol_of(method),
        signatures=list(dict.fromkeys(run.result.signature for run in runs if run.result)),
    )


def distinct(findings: Iterable[Finding]) -> list[Finding]:
    return list({(finding.code, finding.message): finding for finding in findings}.values())
