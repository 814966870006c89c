"""Whether methods may be set side by side, and what a reader of the outcome should be told."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

from splatscore.analysis.paths import dataset_name, may_be_seeds, without_shared_words
from splatscore.model.errors import InputError
from splatscore.model.finding import Finding
from splatscore.protocol.signature import incomparable
from splatscore.results.analysis import Method
from splatscore.stats.columns import Metrics, asked_directions, asked_names, direction_of, headline, is_cost, is_fit
from splatscore.stats.run_scores import ByScene, RunScores, by_scene, grouped, mean_over_scenes, pooled_variance

_AUDIT = "Score both under one protocol. `splatscore audit` shows what each difference is worth."
_MUST_AGREE = ("protocol", "lpips_net", "surface_protocol", "surface_truth")


def some(names: Iterable[str], most: int = 5) -> str:
    held = [name or "(unnamed)" for name in names]
    return ", ".join(held[:most]) + (f" and {len(held) - most} more" if len(held) > most else "")


def on_same_scenes(methods: Mapping[str, Sequence[RunScores]]) -> dict[str, ByScene]:
    """Each method's runs by scene. A mean over other scenes is another quantity, so unequal sets are refused."""
    runs = {name: by_scene(trials) for name, trials in methods.items()}
    # Only a table names a scene with authority. A name taken from a path need not match where each side has one.
    stated = {trial.facts["scene"] for trials in methods.values() for trial in trials if "scene" in trial.facts}
    if all(len(scenes) == 1 for scenes in runs.values()) and len(stated) < 2:
        name = next((scene for scenes in runs.values() for scene in scenes if scene), "")
        return {method: {name: list(trials)} for method, trials in methods.items()}
    # The method's own name may be part of each folder's, as in garden_ours.
    bare = {name: dict(zip(without_shared_words(list(own)), own.values(), strict=True)) for name, own in runs.items()}
    if not stated and len({frozenset(own) for own in runs.values()}) > len({frozenset(own) for own in bare.values()}):
        runs = bare
    require_same_scenes(runs)
    return dict(runs)


def require_same_scenes(scenes: Mapping[str, Iterable[str]]) -> None:
    everywhere = dict.fromkeys(scene for own in scenes.values() for scene in own)
    lacks = {name: [scene for scene in everywhere if scene not in own] for name, own in scenes.items()}
    if gaps := [f"{name} lacks {some(missing)}" for name, missing in lacks.items() if missing]:
        raise InputError(
            f"The scene sets differ: {'; '.join(gaps[:4])}. Add the missing runs, or keep to the shared scenes "
            "(in a table, with --where scene=A,B). If a scene's truth was prepared in two ways, see `splatscore audit`."
        )


def choose_metrics(methods: Mapping[str, ByScene], metrics: Metrics, findings: list[Finding]) -> dict[str, int]:
    """Those asked for, or else the main measures of held-out quality that the methods share, each with its η."""
    held = [[name for runs in method.values() for run in runs for name in run.mean] for method in methods.values()]
    anywhere = list(dict.fromkeys(name for names in held for name in names))
    shared = [name for name in anywhere if all(name in names for names in held)]
    if asked_names(metrics):
        directions = asked_directions(metrics, anywhere)
        for method, names in zip(methods, held, strict=True):
            if lacking := [name for name in directions if name not in names]:
                raise InputError(f"{method} has no {lacking[0]}. Score it, or choose among: {', '.join(shared)}.")
        return directions
    known = {name: sign for name in shared if (sign := direction_of(name)) and not is_fit(name)}
    quality = {name: sign for name, sign in known.items() if not is_cost(name)} or known
    if not quality:
        wanted = [name for name in anywhere if direction_of(name) and not is_fit(name)]
        for method, names in zip(methods, held, strict=True):
            if wanted and wanted[0] not in names:
                raise InputError(f"{method} has no {wanted[0]}, and the inputs share no other score. Fill it in.")
        raise InputError(
            f"The inputs share no known measure of test quality (they hold {some(anywhere, 8) or 'no scores'}). "
            "Give a column for each score, such as psnr, or name one with --metrics NAME:max or NAME:min."
        )
    if skipped := [name for name in anywhere if name not in quality and not is_cost(name)]:
        message = f"Left out, as not shared or not known to measure test quality: {some(skipped, 8)}."
        findings.append(
            Finding("skipped-columns", "info", message, fix="To use one, pass --metrics NAME:max or NAME:min.")
        )
    first = [name for name in ("psnr", "ssim", "lpips") if name in quality]
    ordered = list(dict.fromkeys([*first, *quality]))
    chosen = headline(ordered, regions=True)
    if rest := [name for name in ordered if name not in chosen]:
        message = f"The main scores are shown. The inputs also share {some(rest, 4)}."
        findings.append(Finding("further-scores", "info", message, {"scores": rest}, fix="Name any with --metrics."))
    return {name: quality[name] for name in chosen}


def check_comparable(methods: Mapping[str, ByScene], metrics: Sequence[str], findings: list[Finding]) -> None:
    """Refuse runs that are known not to be comparable, and say where it cannot be known."""
    for scene in next(iter(methods.values())):
        runs = [run for method in methods.values() for run in method[scene]]
        # What one run does not record, another may, so each kind of record has its own reference.
        signed = next((run for run in runs if run.result), runs[0])
        listed = next((run for run in runs if run.views), runs[0])
        for run in runs:
            for reference in dict.fromkeys([signed, listed, runs[0]]):
                if run is not reference and (reasons := _differences(reference, run, metrics)):
                    raise InputError(
                        f"{reference.source} and {run.source} are not comparable. They differ in "
                        f"{'; '.join(reasons)}. {_remedy(reasons)}"
                    )
        _check_pooling(runs, metrics)
    unknown = [name for name, method in methods.items() if protocol_of(method) == "unknown"]
    if unknown:
        mixed = len(unknown) < len(methods)
        message = (
            f"The protocol of {some(unknown) if mixed else 'these scores'} is unknown, as they were imported. "
            "A difference of protocol would pass for a difference of quality."
        )
        fix = "Give the run folders, or results of `eval`, to score under one protocol."
        findings.append(
            Finding("unknown-protocol", "warning" if mixed else "info", message, {"methods": unknown}, fix=fix)
        )


def _check_pooling(runs: Sequence[RunScores], metrics: Sequence[str]) -> None:
    for metric in metrics:
        kinds = {metric in view.pools: run for run in runs for view in run.views if metric in view.scores}
        if len(kinds) > 1 and kinds[False].result:
            raise InputError(
                f"{kinds[True].source} pools {metric} over its views, and {kinds[False].source} lacks the weights for "
                "that. Give the result as eval wrote it."
            )


def _remedy(reasons: Sequence[str]) -> str:
    """An audit explains protocols, and is no help where only the regions differ."""
    if all(reason.endswith("(see the regions)") for reason in reasons):
        return "Score both with the same --regions, --mask and --labels, which are part of the truth."
    return _AUDIT


def _differences(a: RunScores, b: RunScores, metrics: Sequence[str]) -> list[str]:
    reasons = [
        f"{fact} ({a.facts[fact]} against {b.facts[fact]})"
        for fact in _MUST_AGREE
        if fact in a.facts and fact in b.facts and a.facts[fact] != b.facts[fact]
    ]
    if a.result and b.result:
        # A table's signature holds only the start of the hash, and the table may hold only the means.
        one, other = (
            replace(result, truth_hash=result.truth_hash[:8], views=result.views if a.views and b.views else [])
            for result in (a.result, b.result)
        )
        return reasons + incomparable(one, other, metrics)
    if a.split and b.split and a.split != b.split:
        reasons.append(f"the split ({a.split} against {b.split})")
    if a.views and b.views and (odd := {view.name for view in a.views} ^ {view.name for view in b.views}):
        reasons.append(f"the views ({len(a.views)} against {len(b.views)}; only one has {some(sorted(odd), 3)})")
    return reasons


def protocol_of(method: ByScene) -> str:
    names = (
        run.result.preset if run.result else run.facts.get("protocol") or run.facts.get("surface_protocol", "unknown")
        for runs in method.values()
        for run in runs
        if not (run.mean and all(map(is_cost, run.mean)))
    )
    distinct = list(dict.fromkeys(names))
    return "unknown" if "unknown" in distinct else ", ".join(distinct) or "none"


def check_held_out(methods: Mapping[str, ByScene], metrics: Iterable[str], findings: list[Finding]) -> bool:
    """Whether the scores can stand for test quality. A run's own warnings are passed on too."""
    runs = [run for method in methods.values() for seeds in method.values() for run in seeds]
    own = [
        (run.source, item) for run in runs if run.result for item in run.result.findings if item.severity == "warning"
    ]
    for code, alike in grouped(own, lambda pair: pair[1].code).items():
        if code != "infinite-score":
            finding = alike[0][1]
            findings.append(replace(finding, message=f"{some((source for source, _ in alike), 1)}: {finding.message}"))
    fitted = [f"{run.source} ({run.split} views)" for run in runs if run.split in {"train", "all"}]
    fitted += filter(is_fit, metrics)
    if fitted:
        message = f"This measures the fit to training views, and not test quality: {some(fitted, 3)}."
        findings.append(Finding("training-views", "warning", message, fix="Score held-out views."))
    return not fitted


def note_what_is_sampled(methods: Mapping[str, ByScene], findings: list[Finding]) -> None:
    first = next(iter(methods.values()))
    scenes = len(first)
    named_by_path = not any({"scene", "truth", "trained_on"} & runs[0].facts.keys() for runs in first.values())
    if named_by_path and may_be_seeds(list(first)):
        message = f"{some(first, 4)} count as {scenes} scenes. If the numbers are seeds, the interval is too narrow."
        findings.append(Finding("seeds-or-scenes", "warning", message, fix="Name seeds so, as in garden_seed0."))
    if scenes < 3:
        message = f"{('One scene supports', 'Two scenes support')[scenes - 1]} no claim about a method in general."
        findings.append(Finding("few-scenes", "info", f"{message} That takes three or more."))
    single = [name for name, method in methods.items() if all(len(runs) == 1 for runs in method.values())]
    if len(single) == len(methods):
        reach = (
            "the interval leaves out training noise" if scenes == 1 else "training noise is not told from the scenes"
        )
        findings.append(
            Finding("one-run", "info", f"With one run a side, {reach}. Another seed could move the result.")
        )
    elif single:
        message = f"There is one run of {some(single)}, whose training noise is taken to be that of the others' seeds."
        findings.append(Finding("one-run", "info", message))


def note_unlike_runs(methods: Mapping[str, ByScene], findings: list[Finding]) -> None:
    """Differences that may be intended, and so bar no comparison, but that would pass for those of the methods."""
    if listing := _first_disagreement(methods, "step", _rounded_step):
        findings.append(Finding("unequal-iterations", "info", f"The runs are of different iterations: {listing}."))
    if listing := _first_disagreement(methods, "trained_on", dataset_name):
        message = f"The runs name different datasets: {listing}."
        findings.append(Finding("unlike-datasets", "warning", message, fix="Check that they show the same scene."))


def _first_disagreement(methods: Mapping[str, ByScene], fact: str, gist: Callable[[str], str]) -> str:
    for scene in next(iter(methods.values())):
        runs = (run for method in methods.values() for run in method[scene])
        if len(seen := {gist(run.facts[fact]): run for run in runs if fact in run.facts}) > 1:
            return some((f"{run.source} has {run.facts[fact]}" for run in seen.values()), 3)
    return ""


def _rounded_step(step: str) -> str:
    """Trainers that count from 0 end at 29999."""
    return str(round(int(step), -1)) if step.isdecimal() else step


def note_no_interval(findings: list[Finding], consequence: str) -> None:
    message = f"Without several views, scenes or seeds with finite scores there is no interval, so {consequence}."
    findings.append(Finding("no-interval", "warning", message))


def describe_method(name: str, method: ByScene, metrics: Iterable[str]) -> Method:
    runs = [run for seeds in method.values() for run in seeds]
    spreads = {
        metric: pooled_variance([run.mean[metric] for run in seeds if metric in run.mean] for seeds in method.values())
        for metric in metrics
    }
    return Method(
        name=name,
        scenes=list(method),
        runs=len(runs),
        mean={metric: mean_over_scenes(method, metric) for metric in spreads},
        seed_std={metric: math.sqrt(variance) for metric, (variance, freedom) in spreads.items() if freedom},
        protocol=protocol_of(method),
        signatures=list(dict.fromkeys(run.result.signature for run in runs if run.result)),
    )


def require_metric_throughout(methods: Mapping[str, ByScene], metrics: Iterable[str], findings: list[Finding]) -> None:
    """A region may be absent from a scene, but then it is for every method."""
    for metric in metrics:
        having = {
            name: [scene for scene, runs in method.items() if any(metric in run.mean for run in runs)]
            for name, method in methods.items()
        }
        everywhere = {scene for scenes in having.values() for scene in scenes}
        for name, scenes in having.items():
            if lacking := sorted(everywhere - {*scenes}):
                raise InputError(
                    f"{name} has no {metric} on {some(lacking)}, so the scene sets differ. "
                    "Fill it in, or leave it out with --metrics."
                )
        runs = (run for method in methods.values() for scene in everywhere for run in method[scene])
        if unscored := sorted(run.source for run in runs if metric not in run.mean):
            message = f"There is no {metric} for {some(unscored, 3)}. A mean over the other seeds may flatter a method."
            findings.append(Finding("missing-value", "warning", message))
        if absent := [scene for scene in next(iter(methods.values())) if scene not in everywhere]:
            findings.append(Finding("absent-score", "info", f"No method has {metric} on {some(absent)}."))


def distinct(findings: Iterable[Finding]) -> list[Finding]:
    return list({(finding.code, finding.message): finding for finding in findings}.values())
