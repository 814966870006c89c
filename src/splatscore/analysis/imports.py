"""Turning splatscore's own answers into the scores of a run."""

import math
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from splatscore.formats.files import reading
from splatscore.formats.results import result_from_dict
from splatscore.metrics.registry import learn_metrics
from splatscore.protocol.axes import Protocol, axes_of
from splatscore.protocol.presets import preset_named
from splatscore.protocol.revisions import former_settings, upgraded_signature
from splatscore.protocol.surface_revisions import revision_facts
from splatscore.protocol.values import with_settings
from splatscore.results.answer import plain
from splatscore.results.geometry import GeometryResult
from splatscore.results.poses import TrajectoryResult
from splatscore.results.profile import Profile
from splatscore.results.result import Result
from splatscore.stats.run_scores import RunScores


def scores_of_result(result: Result, source: str | None = None) -> RunScores:
    learn_metrics(result.metrics)
    prediction: Mapping[str, Any] = result.inputs.get("prediction", {})
    truth: Mapping[str, Any] = result.inputs.get("truth", {})
    costs = {name: prediction[name] for name in ("splats", "bytes") if prediction.get(name)}
    facts = {
        "truth": result.truth_hash[:8],
        "truth_path": truth.get("path"),
        "truth_is_model": "sizes" in result.details,
        "model": prediction.get("path"),
        "run": prediction.get("run"),
        "step": prediction.get("iteration"),
    }
    # A plain folder of images has no splits, and nothing records how its images were resized.
    is_folder = truth.get("kind") == "images" and "run" not in prediction
    has_no_splits = truth.get("kind") == "images" or "sizes" in result.details
    # A run that saved half of each view was scored without a crop, but its scores are those of that half.
    protocol = {**result.protocol, "crop_half": truth["half"]} if "half" in truth else result.protocol
    every_score = (item for scores in (result.mean, *(view.scores for view in result.views)) for item in scores.items())
    blank = frozenset(name for name, value in every_score if math.isnan(value))
    return RunScores(
        method=result.name,
        source=source or result.name,
        mean=_without_nan(result.mean) | costs,
        blank=blank,
        views=[replace(view, scores=_without_nan(view.scores)) for view in result.views] if blank else result.views,
        split="" if result.split == "all" and has_no_splits else result.split,
        result=result,
        preset=result.preset,
        protocol=scoring_axes(protocol) if is_folder else protocol,
        held_out=result.held_out,
        facts=known_facts(facts),
    )


def _without_nan(scores: Mapping[str, float]) -> dict[str, float]:
    return {name: value for name, value in scores.items() if not math.isnan(value)}


def scoring_axes(protocol: Protocol | Mapping[str, Any]) -> dict[str, Any]:
    """The axes that say how a render and its ground truth are scored, and that no dataset or run decides."""
    values = plain(protocol)
    return {axis: values[axis] for axis in axes_of("pair", "metric") if axis in values and axis != "render_background"}


def scores_of_answer(stored: Any, source: str) -> RunScores:
    """Read the dict of `eval`, `profile`, `geometry` or `poses`."""
    kind = stored.get("format")
    with reading(source, "an answer of splatscore"):
        if kind == Profile.format:
            scores = {"fps": stored["fps"], "bytes": stored.get("bytes_on_disk"), "splats": stored.get("splats")}
            machine = stored.get("provenance", {})
            facts = {
                "hardware": ", ".join(
                    f"{key} {machine[key]}" for key in ("processor", "device", "threads") if key in machine
                ),
                "resolution": f"{stored['width']}×{stored['height']}",
                "model": stored.get("inputs", {}).get("prediction", {}).get("path"),
            }
        elif kind == GeometryResult.format:
            scores = dict(stored["mean"])
            for region in stored["regions"]:
                # A region's first score stands for it, and a part that is wholly missing still has an F-score.
                names = sorted(region["scores"], key=lambda name: name != "fscore") if region["true_points"] else []
                scores |= {f"{region['name']}/{name}": region["scores"][name] for name in names}
            facts = {
                "surface_protocol": _settings_text(stored["protocol"]),
                "surface_truth": stored["truth_hash"],
                "surface_signature": stored["signature"],
                "from_rendered_depth": "back_projection" in stored.get("details", {}),
                "fuse": stored["protocol"].get("fuse"),
                **revision_facts(stored),
            }
        elif kind == TrajectoryResult.format:
            scores = stored["mean"]
            facts = {
                **_pose_facts(stored["signature"]),
                "paired_poses": f"{stored['pairs']} poses with hash {stored['paired_hash'][:8]}",
                "truth_path": stored.get("inputs", {}).get("truth"),
            }
        else:
            return scores_of_result(result_from_dict(stored, source), source)
        return RunScores(
            method=str(stored["name"]),
            source=source,
            mean=_without_nan({name: float(value) for name, value in scores.items() if value is not None}),
            preset=stored.get("preset") or stored["protocol"].get("name", "") if kind != Profile.format else "",
            facts=known_facts(facts),
        )


def _settings_text(protocol: Mapping[str, Any]) -> str:
    return ", ".join(f"{axis}={value}" for axis, value in protocol.items())


def _pose_facts(signature: str) -> dict[str, str]:
    """Read a signature such as `standard|align=similarity|pairs:785-of-3000|truth:5ee2012f|v0.2.0`."""
    protocol, _, rest = signature.partition("|pairs:")
    pairs, _, rest = rest.partition("|truth:")
    return {"pose_protocol": protocol, "pose_count": f"{pairs} poses", "pose_truth": rest.partition("|")[0]}


def with_signature(run: RunScores) -> RunScores:
    """Give a table's run the result that its signature stands for, which decides what it can be compared with."""
    if not (signature := run.facts.get("signature")):
        return run
    if "|pairs:" in signature:
        return replace(run, preset=signature.partition("|")[0], facts={**run.facts, **_pose_facts(signature)})
    preset, *parts = upgraded_signature(signature).split("|")
    fields = dict(part.split(":", 1) for part in parts if re.match(r"\w+:", part))
    with reading(run.source, "a row with a signature", "Copy the whole signature, or remove that column."):
        settings = [*former_settings(preset, signature), *(part for part in parts if re.match(r"\w+=", part))]
        protocol = with_settings(preset_named(preset).protocol, settings)
        result = Result(
            name=run.method or run.source,
            signature=signature,
            preset=preset,
            protocol=plain(protocol),
            split=fields["split"],
            truth_hash=fields["truth"],
            mean=dict(run.mean),
            views=list(run.views),
        )
    return replace(
        run,
        result=result,
        preset=preset,
        protocol=scoring_axes(protocol) if result.split == "all" else result.protocol,
        split="" if result.split == "all" else result.split,
        facts={**run.facts, "truth": result.truth_hash},
    )


def known_facts(facts: Mapping[str, object]) -> dict[str, str]:
    return {name: str(value) for name, value in facts.items() if value}
