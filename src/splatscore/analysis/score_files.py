"""Reading the JSON files of scores that other tools write, with what the run beside each file records."""

import contextlib
import math
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from splatscore.analysis.imports import known_facts, scoring_axes
from splatscore.formats.files import read_json, reading
from splatscore.formats.folders import view_name
from splatscore.formats.runs import nerfbaselines
from splatscore.formats.runs.detect import find_run
from splatscore.formats.runs.layout import position_name
from splatscore.model.errors import InputError, unknown_name
from splatscore.model.finding import Finding
from splatscore.model.run import Run
from splatscore.protocol.presets import PRESETS, preset_named
from splatscore.protocol.splits import natural_key
from splatscore.protocol.values import parse_settings
from splatscore.results.answer import plain
from splatscore.results.result import ViewScores
from splatscore.scene.resolve import recorded_protocol
from splatscore.stats.columns import column_key, is_quality
from splatscore.stats.run_scores import RunScores

_SIZE_AXES = ("images", "downscale", "size_cap")


def read_score_file(path: Path, stored: Any, iteration: int | None, findings: list[Finding]) -> RunScores:
    """Read the scores of Inria's trainer, gsplat, nerfstudio, NerfBaselines or a script like theirs."""
    if not isinstance(stored, dict) or not stored:
        raise _unknown_file(path)
    with reading(path, "a file of scores"):
        if "metrics_raw" in stored or "nb_info" in stored:
            return _of_nerfbaselines(path, stored)
        inner = next((stored[key] for key in ("results", "metrics") if isinstance(stored.get(key), dict)), stored)
        if _holds_scores(inner):
            scores, folder = _of_scores(path, inner), path.absolute().parent
            if stats := re.fullmatch(r"(train|val)_step(\d+).*", path.name):
                scores = replace(scores, split="train" if stats[1] == "train" else "", facts={"step": stats[2]})
                return _with_run(scores, folder.parent, by_trainer=True)
            return _with_run(scores, folder, by_trainer="experiment_name" in stored)
        return _of_inria(path, stored, iteration, findings)


def _unknown_file(path: Path) -> InputError:
    return InputError(
        f"{path}: this JSON file holds no scores in a layout that splatscore knows. Give a result of splatscore, the "
        "scores of Inria's trainer, gsplat, ns-eval or NerfBaselines, or a CSV table with columns such as method, "
        "scene, psnr."
    )


def _holds_scores(entry: Any) -> bool:
    return isinstance(entry, dict) and any(is_quality(column_key(name)) for name in entry)


def _of_scores(path: Path, scores: Mapping[str, Any]) -> RunScores:
    """Each metric maps to its mean, to a score for each named view, or to a list in the order of the views."""
    means: dict[str, float] = {}
    views: dict[str, dict[str, float]] = {}
    blank = set()
    for heading, values in scores.items():
        column = column_key(heading)
        if isinstance(values, list) and is_quality(column):
            values = {position_name(index): value for index, value in enumerate(values)}
        for view, value in values.items() if isinstance(values, dict) else [(None, values)]:
            if type(value) in {int, float} or is_quality(column):
                # A script may write its numbers as text, and a missing one as null.
                if math.isnan(number := math.nan if value in (None, "", "n/a") else float(value)):
                    blank.add(column)
                else:
                    (means if view is None else views.setdefault(view_name(view), {}))[column] = number
    listed = [ViewScores(name, views[name]) for name in sorted(views, key=natural_key)]
    run = RunScores(source=str(path), mean={}, views=listed, blank=frozenset(blank))
    return replace(run, mean=means | run.mean_of_views())


def _of_inria(path: Path, stored: Mapping[str, Any], iteration: int | None, findings: list[Finding]) -> RunScores:
    """A per_view.json or a results.json, which has an entry such as ours_30000 for each iteration."""
    if not all(isinstance(entry, dict) for entry in stored.values()) or not any(map(_holds_scores, stored.values())):
        raise _unknown_file(path)
    names = sorted(stored, key=natural_key)
    steps = {int(match[1]): name for name in names if (match := re.fullmatch(r"ours_(\d+)", name))}
    if len(names) > 1 and not steps:
        raise InputError(
            f"{path}: its entries ({', '.join(names[:3])}) could be methods, scenes or views. "
            "Give a CSV table with a column that says which."
        )
    if iteration is not None and iteration not in steps:
        raise unknown_name(f"entry of {path}", f"ours_{iteration}", names)
    step = max(steps, default=None) if iteration is None else iteration
    chosen = names[0] if step is None else steps[step]
    run = replace(_of_scores(path, stored[chosen]), facts=known_facts({"step": step}))
    if iteration is None and len(names) > 1:
        message = f"{path} holds {', '.join(names)}. {chosen} is used."
        findings.append(Finding("last-iteration", "info", message, fix="Choose another with --iteration."))
        run = replace(run, by_step={step: _of_scores(path, stored[name]) for step, name in steps.items()})
    return _with_run(run, path.absolute().parent, by_trainer=True)


def _of_nerfbaselines(path: Path, stored: Mapping[str, Any]) -> RunScores:
    """The file records its own protocol."""
    info, dataset = stored.get("nb_info") or {}, stored.get("render_dataset_metadata") or {}
    rules = stored.get("evaluation_protocol") or dataset.get("evaluation_protocol", "")
    preset = nerfbaselines.PRESET_OF_RULES.get(rules, "")
    scores = nerfbaselines.with_preset_names(stored["metrics"] | nerfbaselines.scores_by_view(stored), rules)
    protocol = scoring_axes(preset_named(preset).protocol) if preset else {}
    step = re.fullmatch(r"results-(\d+)", path.stem)
    facts = {
        "step": step[1] if step else info.get("num_iterations"),
        "trained_on": dataset.get("scene"),
        "view_order": "file name",
        "protocol": None if preset else stored.get("evaluation_protocol"),
    }
    return replace(
        _of_scores(path, scores),
        method=str(info.get("method", "")),
        preset=preset,
        protocol=protocol | ({"downscale": dataset.get("downscale_factor") or 1} if preset and dataset else {}),
        facts=known_facts(facts),
    )


def readable_run(folder: Path) -> Run | None:
    """The run in a folder, or None if there is none or it is damaged. Its scores can be read without it."""
    with contextlib.suppress(InputError):
        return find_run(folder) if folder.is_dir() else None
    return None


def dataset_of(folder: Path) -> str:
    """The path of the dataset that a run records, or ""."""
    return str(run.dataset or "") if (run := readable_run(folder)) else ""


def _with_run(scores: RunScores, folder: Path, *, by_trainer: bool) -> RunScores:
    """Add what the run in `folder` records. Its trainer's formulas apply only to a file that the trainer wrote."""
    if not (run := readable_run(folder)):
        return replace(scores, facts={**scores.facts, "run": str(folder)})
    if run.held_out is False:
        raise InputError(
            f"{scores.source}: its run trained on every view, so these are not scores of held-out views. "
            f"Train it again with {run.split.advice or 'views held out'}."
        )
    protocol, recorded = recorded_protocol(run), parse_settings(run.settings)
    axes: list[str] = [axis for axis in ("render_background", "holdout") if axis in recorded]
    axes += _SIZE_AXES if recorded.keys() & {*_SIZE_AXES} else ()
    known = {axis: plain(getattr(protocol, axis)) for axis in axes}
    has_preset = by_trainer and run.trainer in PRESETS
    known |= scoring_axes(protocol) if has_preset else {}
    if run.is_unknown_fork:
        # Forks keep the trainer's PSNR and SSIM, but many replace its LPIPS.
        known = {axis: value for axis, value in known.items() if not axis.startswith("lpips")}
    width = _full_width(folder, protocol.images)
    facts = {"run": folder, "trained_on": run.dataset, "full_width": width, "fork": run.is_unknown_fork}
    return replace(
        scores,
        preset=run.trainer if has_preset else "",
        protocol=known,
        held_out=run.held_out if by_trainer else None,
        test_names=[] if run.images.are_shuffled else list(map(view_name, run.split.test_names or ())),
        facts={**scores.facts, **known_facts(facts)},
    )


def _full_width(folder: Path, images: str) -> int | None:
    """The width of the widest image before resizing, which shows whether a limit on the width had any effect."""
    # cameras.json holds COLMAP's sizes, also for a run that read a folder of smaller images.
    factor = int(match[1]) if (match := re.fullmatch(r"images_([1-9]\d*)", images)) else 1
    with contextlib.suppress(InputError), reading(folder, "cameras"):
        return math.ceil(max(int(camera["width"]) for camera in read_json(folder / "cameras.json")) / factor)
    return None
