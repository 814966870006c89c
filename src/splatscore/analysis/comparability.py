"""Refusing runs whose scores were not computed in the same way."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from splatscore.analysis.checks import antialiasing_warnings, protocol_of
from splatscore.analysis.versions import older_version_warnings, version_of_run
from splatscore.model.errors import InputError
from splatscore.model.finding import Finding
from splatscore.model.wording import some
from splatscore.protocol.signature import incomparable, scoring_differences, unlike_views
from splatscore.protocol.surface_revisions import moved_surface_scores
from splatscore.protocol.values import format_value
from splatscore.stats.run_scores import ByScene, Methods, RunScores, runs_by_scene, runs_of

STATE_LPIPS_FORM = (
    "State how the imported scores were computed with --imported-protocol PRESET, or leave LPIPS out with --metrics."
)
_FACTS_THAT_MUST_AGREE = {
    "protocol": "the protocol",
    "surface_protocol": "the surface protocol",
    "surface_truth": "the true surface",
    "pose_protocol": "the pose protocol",
    "pose_truth": "the true poses",
}
_DATA_AXES = {
    "downscale": "resolution",
    "size_cap": "resolution, by size_cap",
    "images": "resolution, by the folder of images",
    "holdout": "the held-out views",
}
"""Imported scores have no hash of their ground truth, so these axes have to show whether it differs."""


def check_comparable(methods: Methods, metrics: Sequence[str], findings: list[Finding]) -> None:
    """Refuse runs that are known not to be comparable, and add a finding where it cannot be known."""
    everything = runs_of(*methods.values())
    _check_directions(everything, metrics)
    for _, runs in runs_by_scene(methods):
        # What one run does not record, another may. So each run is checked against the first of each kind of record.
        references: dict[object, RunScores] = {}
        for run in runs:
            references.setdefault((bool(run.result), bool(run.views), *run.protocol, *run.facts), run)
        for run in runs:
            for reference in references.values():
                if run is not reference and (reasons := differences(reference, run, metrics)):
                    raise InputError(
                        f"{reference.source} and {run.source} are not comparable. They differ in "
                        f"{'; '.join(reasons)}. {_remedy(reference, run, metrics)}"
                    )
        _check_pooling(runs, metrics)
        _check_held_out(runs)
    findings += older_version_warnings(everything) + antialiasing_warnings(methods)
    if unknown := [name for name, method in methods.items() if protocol_of(method) == "unknown"]:
        mixed = len(unknown) < len(methods)
        message = (
            f"The protocol of {some(unknown) if mixed else 'these scores'} is unknown, because they were imported. "
            "A difference between protocols would look like a difference in quality."
        )
        fix = "Give the run folders or results of `eval`, or state the protocol with --imported-protocol."
        findings.append(
            Finding("unknown-protocol", "warning" if mixed else "info", message, {"methods": unknown}, fix=fix)
        )


def mixes_lpips_forms(methods: Iterable[ByScene], metric: str) -> bool:
    """Whether the metric is an LPIPS whose network and input range are known for only some of the runs."""
    known = {{"lpips_net", "lpips_input"} <= run.protocol.keys() for run in runs_of(*methods) if metric in run.mean}
    return metric.rpartition("/")[2] == "lpips" and len(known) > 1


def without_mixed_lpips(
    methods: Methods, directions: Mapping[str, int], findings: list[Finding], *, asked: bool
) -> dict[str, int]:
    """Leave out an LPIPS of mixed forms, for a command that has to rank its values. If it was `asked` for, refuse."""
    mixed = [metric for metric in directions if mixes_lpips_forms(methods.values(), metric)]
    cause = "LPIPS cannot be compared, because its form is known for only some of the runs."
    if mixed and (asked or len(mixed) == len(directions)):
        raise InputError(f"{cause} {STATE_LPIPS_FORM}")
    if mixed:
        findings.append(Finding("unknown-lpips-form", "warning", cause, fix=STATE_LPIPS_FORM))
    return {metric: sign for metric, sign in directions.items() if metric not in mixed}


def _check_directions(runs: Sequence[RunScores], metrics: Sequence[str]) -> None:
    for name in {metric.rpartition("/")[2] for metric in metrics}:
        described = {
            run.result.metrics[name].higher_is_better: run for run in runs if run.result and name in run.result.metrics
        }
        if len(described) > 1:
            raise InputError(
                f"Higher {name} is better in {described[True].source}, and lower in {described[False].source}. "
                "These are two different metrics, so give them different names."
            )


def _check_pooling(runs: Sequence[RunScores], metrics: Sequence[str]) -> None:
    for metric in metrics:
        kinds = {metric in view.pools: run for run in runs for view in run.views if metric in view.scores}
        if len(kinds) > 1 and kinds[False].result:
            raise InputError(
                f"{kinds[True].source} pools {metric} over its views, and {kinds[False].source} lacks the weights for "
                "that. Give the result as eval wrote it."
            )


def _check_held_out(runs: Sequence[RunScores]) -> None:
    kinds = {run.held_out: run for run in runs}
    if True in kinds and False in kinds:
        raise InputError(
            f"{kinds[False].source} was trained on the views that it is scored on, but {kinds[True].source} held them "
            "out. Train both with the same views held out."
        )


def differences(a: RunScores, b: RunScores, metrics: Sequence[str]) -> list[str]:
    """Why two runs of one scene cannot be compared on the metrics. It is empty if they can, or if nothing is known."""
    reasons = [
        f"{label} ({a.facts[fact]} against {b.facts[fact]})"
        for fact, label in _FACTS_THAT_MUST_AGREE.items()
        if fact in a.facts and fact in b.facts and a.facts[fact] != b.facts[fact]
    ]
    reasons += moved_surface_scores(a.facts, b.facts)
    if a.result and b.result:
        # A table's signature holds only the start of the hash, and the table may hold only the means.
        one, other = (
            replace(result, truth_hash=result.truth_hash[:8], views=result.views if a.views and b.views else [])
            for result in (a.result, b.result)
        )
        return reasons + incomparable(one, other, metrics)
    reasons += _data_differences(a, b) + _formula_differences(a, b, metrics)
    if a.split and b.split and a.split != b.split:
        reasons.append(f"the split ({a.split} against {b.split})")
    names = [{view.name for view in run.views} for run in (a, b)]
    if all(names) and names[0] != names[1]:
        reasons.append(unlike_views(*names))
    return reasons


def _data_differences(a: RunScores, b: RunScores) -> list[str]:
    known = a.protocol.keys() & b.protocol.keys()
    values = {axis: (a.protocol[axis], b.protocol[axis]) for axis in _DATA_AXES if axis in known}
    widths = [int(run.facts["full_width"]) for run in (a, b) if run.facts.get("full_width", "").isdecimal()]
    is_cap_unused = widths and all(not cap or cap >= max(widths) for cap in values.get("size_cap", ()))
    if is_cap_unused or len(set(values.get("downscale", ()))) > 1:
        values.pop("size_cap", None)
    return [
        f"{_DATA_AXES[axis]} ({format_value(one) or 'the usual'} against {format_value(other) or 'the usual'})"
        for axis, (one, other) in values.items()
        if one != other
    ]


def _formula_differences(a: RunScores, b: RunScores, metrics: Sequence[str]) -> list[str]:
    """The differences in the axes that both runs record."""
    shared = {axis: (a.protocol[axis], b.protocol[axis]) for axis in a.protocol.keys() & b.protocol.keys()}
    # These two ways of rounding differ only on exact halves.
    if set(shared.get("quantiser", ())) == {"round", "half-up"}:
        del shared["quantiser"]
    if any(isinstance(colour, str) for colour in shared.get("render_background", ())):
        del shared["render_background"]
    one, other = ({axis: pair[side] for axis, pair in shared.items()} for side in (0, 1))
    return scoring_differences(one, other, metrics)


def _remedy(a: RunScores, b: RunScores, metrics: Sequence[str]) -> str:
    if moved_surface_scores(a.facts, b.facts) or (a.result and b.result and version_of_run(a) != version_of_run(b)):
        return "They come from different versions of splatscore. Score both with this version, under one protocol."
    regions = {frozenset(run.result.details.get("regions", ())) for run in (a, b) if run.result}
    if len(regions) > 1:
        return "Score both with the same --regions, --mask and --labels, which are part of the ground truth."
    if len({run.protocol["crop_half"] for run in (a, b) if "crop_half" in run.protocol}) > 1:
        return "Only half of each view was scored for one of them, as Inria's --train_test_exp does. Score both alike."
    if not (a.result and b.result) and _formula_differences(a, b, metrics):
        preset = next((run.preset for run in (a, b) if run.preset and not run.result), "P")
        advice = f"Score the renders of both with `splatscore eval --protocol {preset}`"
        alike = [metric for metric in metrics if not differences(a, b, [metric])]
        return advice + (f", or compare only --metrics {','.join(alike)}." if alike else ".")
    if len({run.result.inputs.get("truth", {}).get("prepared") for run in (a, b) if run.result}) > 1:
        return (
            "One was scored against a run's own copy of the ground truth. Give the dataset to both, or score both with "
            "the trainer's --protocol."
        )
    if {"surface_protocol", "pose_protocol"} & a.facts.keys():
        return "Score both against the same ground truth, under one protocol."
    return "Score both under one protocol. `splatscore audit` shows what each difference is worth."
