"""Trials from each kind of thing that holds scores."""

import contextlib
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from splatscore.analysis.rows import Row
from splatscore.formats.files import read_json, reading
from splatscore.formats.folders import view_name
from splatscore.formats.results import POOL_ENDINGS, result_from_dict
from splatscore.formats.runs.detect import find_run
from splatscore.formats.runs.inria_scores import read_means, read_per_view
from splatscore.model.errors import InputError, unknown_name
from splatscore.model.finding import Finding
from splatscore.model.surface import GEOMETRY_FORMAT
from splatscore.protocol.presets import preset_named
from splatscore.protocol.splits import natural_key
from splatscore.protocol.values import with_settings
from splatscore.results.answer import plain
from splatscore.results.profile import PROFILE_FORMAT
from splatscore.results.result import Result, ViewScores
from splatscore.stats.columns import column_key
from splatscore.stats.run_scores import RunScores, average


def scores_of_result(result: Result, source: str | None = None) -> RunScores:
    prediction, truth = result.inputs.get("prediction", {}), result.inputs.get("truth", {})
    costs = {name: prediction[name] for name in ("splats", "bytes") if prediction.get(name)}
    facts = {
        "truth": result.truth_hash[:8],
        "truth_path": truth.get("path"),
        "model": prediction.get("path"),
        "run": prediction.get("run"),
        "step": prediction.get("iteration"),
    }
    return RunScores(
        method=result.name,
        source=source or result.name,
        mean=dict(result.mean) | costs,
        views=result.views,
        # A bare folder of pictures has no splits, so "all" of it says nothing about training.
        split="" if result.split == "all" and truth.get("kind") == "images" else result.split,
        result=result,
        facts=_known(facts),
    )


def scores_of_answer(stored: Any, source: str) -> RunScores:
    """From the dict of `eval`, `profile` or `geometry`."""
    kind = stored.get("format")
    with reading(source, "an answer of splatscore"):
        if kind == PROFILE_FORMAT:
            costs = {"fps": stored["fps"], "bytes": stored.get("bytes_on_disk"), "splats": stored.get("splats")}
            machine = stored.get("provenance", {})
            facts = {
                "hardware": ", ".join(
                    f"{key} {machine[key]}" for key in ("processor", "device", "threads") if key in machine
                ),
                "resolution": f"{stored['width']}×{stored['height']}",
                "model": stored.get("inputs", {}).get("prediction", {}).get("path"),
            }
            mean = {name: float(value) for name, value in costs.items() if value is not None}
        elif kind == GEOMETRY_FORMAT:
            scores = dict(stored["mean"])
            for region in stored["regions"]:
                # A region's first score stands for it, and a part that is wholly missing still has an F-score.
                names = sorted(region["scores"], key=lambda name: name != "fscore") if region["true_points"] else []
                scores |= {f"{region['name']}/{name}": region["scores"][name] for name in names}
            mean = {name: float(value) for name, value in scores.items() if value is not None}
            rule = ", ".join(f"{axis}={value}" for axis, value in stored["protocol"].items())
            facts = {"surface_protocol": rule, "surface_truth": stored["truth_hash"]}
        else:
            return scores_of_result(result_from_dict(stored, source), source)
        return RunScores(method=str(stored["name"]), source=source, mean=mean, facts=_known(facts))


def read_scores(path: Path, iteration: int | None, findings: list[Finding]) -> RunScores:
    """A JSON file of splatscore's, Inria's per_view.json or results.json, or the means of gsplat or ns-eval."""
    stored = read_json(path)
    if isinstance(stored, dict) and "format" in stored:
        return scores_of_answer(stored, str(path))
    if isinstance(stored, dict) and (mean := _plain_means(stored.get("results", stored))):
        return RunScores(source=str(path), mean=mean, split="train" * path.name.startswith("train_step"))
    if not (
        isinstance(stored, dict) and stored and all(isinstance(entry, dict) and entry for entry in stored.values())
    ):
        raise InputError(
            f"{path}: this is neither a result of splatscore nor Inria's per_view.json. Give one of those."
        )
    methods = sorted(stored, key=natural_key)
    method = methods[-1] if iteration is None else f"ours_{iteration}"
    if method not in stored:
        raise unknown_name(f"entry of {path}", method, methods)
    if iteration is None and len(methods) > 1:
        message = f"{path} holds {', '.join(methods)}. The last is used."
        findings.append(Finding("last-iteration", "info", message, fix="Choose another with --iteration."))
    folder, step = path.absolute().parent, "".join(re.findall(r"(?<=^ours_)\d+$", method))
    facts = _known({"run": folder, "step": step, "trained_on": dataset_of(folder)})
    if not any(isinstance(entry, dict) for entry in stored[method].values()):
        return RunScores(source=str(path), mean=_present(read_means(path)[method]), facts=facts)
    views = [ViewScores(name, _present(scores)) for name, scores in read_per_view(path)[method].items()]
    return RunScores(source=str(path), mean=_means(views), views=views, facts=facts)


def _plain_means(stored: Any) -> dict[str, float]:
    items = stored.items() if isinstance(stored, dict) else ()
    mean = {column_key(name): float(value) for name, value in items if type(value) in {int, float}}
    return _present(mean) if "psnr" in mean else {}


def dataset_of(folder: Path) -> str:
    """The path of the dataset that a run records, or ""."""
    # Scores that were read need no more of their run, so a damaged configuration is no reason to refuse them.
    with contextlib.suppress(InputError):
        if folder.is_dir() and (run := find_run(folder)) and run.dataset:
            return str(run.dataset)
    return ""


def scores_of_rows(rows: Sequence[Row], findings: list[Finding]) -> RunScores:
    """The rows of one run: one for the whole, or one for each view, or either split up by metric."""
    labels = rows[0].labels
    if len(steps := {row.numbers["step"] for row in rows if "step" in row.numbers}) > 1:
        rows = [row for row in rows if row.numbers.get("step") == max(steps)]
        labels = rows[0].labels
        findings.append(Finding("last-step", "info", "Where the table holds several steps of a run, the last is used."))
    views: dict[str, dict[str, float]] = {}
    for row in rows:
        scores = views.setdefault(view_name(row.labels["view"]) if "view" in row.labels else "", {})
        if any(name in scores for name in row.numbers if name != "step"):
            which = ", ".join(
                f"{role} {row.labels[role]}" for role in ("method", "scene", "seed", "view") if role in row.labels
            )
            raise InputError(
                f"{row.place}: an earlier row already scores this run{f' ({which})' if which else ''}. "
                "Tell them apart in a method, scene, seed or view column, or choose rows with --where."
            )
        scores |= {name: value for name, value in row.numbers.items() if name != "step"}
    whole = views.pop("", {})
    # splatscore's own rows, which have a signature, are in capture order.
    names = list(views) if "signature" in labels else sorted(views, key=natural_key)
    listed = [_view_of_row(name, views[name]) for name in names]
    trial = RunScores(
        source=rows[0].place, mean=_means(listed) | whole, views=listed, split=labels.get("split", ""), facts=labels
    )
    trial = with_signature(trial)
    pooled = {score for view in listed for score in view.pools} - whole.keys()
    mean = {**trial.mean, **{score: _pooled_mean(trial, score) for score in pooled}}
    return replace(trial, mean=mean, result=trial.result and replace(trial.result, mean=mean))


def _pooled_mean(trial: RunScores, score: str) -> float:
    pools = [view.pools[score] for view in trial.views if score in view.pools]
    error, weight = map(math.fsum, zip(*pools, strict=True))
    if not weight > 0:
        raise InputError(f"{trial.source}: the weights of {score} add up to {weight:g}. Write the table again.")
    return trial.from_pooled(score)(error / weight)


def _view_of_row(name: str, numbers: dict[str, float]) -> ViewScores:
    scores = {column: value for column, value in numbers.items() if not column.endswith(POOL_ENDINGS)}
    error, weight = POOL_ENDINGS
    pooled = [score for score in scores if {score + error, score + weight} <= numbers.keys()]
    return ViewScores(name, scores, {score: (numbers[score + error], numbers[score + weight]) for score in pooled})


def with_signature(trial: RunScores) -> RunScores:
    """With the result that its table's signature stands for. That holds all that decides what is comparable."""
    if not (signature := trial.facts.get("signature")):
        return trial
    preset, *parts = signature.split("|")
    fields = dict(part.split(":", 1) for part in parts if re.match(r"\w+:", part))
    with reading(trial.source, "a row with a signature", "Copy the signature whole, or remove that column."):
        protocol = with_settings(preset_named(preset).protocol, [part for part in parts if re.match(r"\w+=", part)])
        result = Result(
            name=trial.method,
            signature=signature,
            preset=preset,
            protocol=plain(protocol),
            split=fields["split"],
            truth_hash=fields["truth"],
            mean=dict(trial.mean),
            views=list(trial.views),
        )
    split = "" if result.split == "all" else result.split
    return replace(trial, result=result, split=split, facts={**trial.facts, "truth": result.truth_hash})


def _known(facts: Mapping[str, object]) -> dict[str, str]:
    return {name: str(value) for name, value in facts.items() if value}


def _present(scores: Mapping[str, float]) -> dict[str, float]:
    return {name: value for name, value in scores.items() if not math.isnan(value)}


def _means(views: Iterable[ViewScores]) -> dict[str, float]:
    scores: dict[str, list[float]] = {}
    for view in views:
        for name, value in view.scores.items():
            scores.setdefault(name, []).append(value)
    return {name: average(values) for name, values in scores.items()}


trial_of_result, trial_of_answer = scores_of_result, scores_of_answer
