"""From two trajectories to a `TrajectoryResult`."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from splatscore.alignment.conventions import better_conventions, spread_of
from splatscore.alignment.pairing import MAX_TIME_DIFFERENCE, PosePairs, pair_poses
from splatscore.model.arrays import Doubles
from splatscore.model.decision import Decision, DecisionSource
from splatscore.model.errors import InputError
from splatscore.model.finding import Finding
from splatscore.model.similarity import scale_of
from splatscore.model.trajectory import CONVENTIONS, Trajectory
from splatscore.protocol.signature import hash_array
from splatscore.results.answer import plain
from splatscore.results.poses import PathSample, TrajectoryResult
from splatscore.trajectories.auc import MOST_FRAMES, all_camera_pairs, auc_in_each_form, listed_camera_pairs
from splatscore.trajectories.errors import AlignedPoses, align, headline_scores, trajectory_errors
from splatscore.trajectories.options import TrajectoryOptions
from splatscore.trajectories.presets import PRESETS, TrajectoryProtocol, find_preset
from splatscore.version import __version__

_PLOTTED_POSES = 1000
_ROLES = {"estimate": "the estimate", "truth": "the ground truth"}
_GENERIC_NAMES = {"cameras", "images", "transforms", "transforms_train", "sparse", "0", "traj", "trajectory", "poses"}


def score_trajectory(
    estimate: Trajectory, truth: Trajectory, protocol: str, options: TrajectoryOptions
) -> TrajectoryResult:
    preset, rules = find_preset(protocol, options.get("align"))
    estimate = estimate.read_as(options.get("estimate_convention") or estimate.convention)
    truth = truth.read_as(options.get("truth_convention") or truth.convention)
    most = options.get("max_time_difference")
    most = MAX_TIME_DIFFERENCE if most is None else most
    pairs = pair_poses(estimate, truth, options.get("pair_by"), most, options.get("time_offset") or 0.0)
    _require_enough(pairs, rules)
    _refuse_mixed_conventions(pairs, options)

    errors = trajectory_errors(pairs, rules)
    listed = options.get("auc_pairs")
    cameras = all_camera_pairs(len(pairs.truth)) if listed is None else listed_camera_pairs(listed, pairs)
    auc, auc_pairs = auc_in_each_form(pairs, cameras), "all" if listed is None else _hash(cameras)[:8]
    positions = align(pairs, "c2w", TrajectoryProtocol(align=rules.align))
    truth_hash = _hash(truth.poses)
    parts = [preset, f"align={rules.align}", *([] if listed is None else [f"auc-pairs:{auc_pairs}"])]
    parts += [f"pairs:{len(pairs.truth)}-of-{len(truth)}", f"truth:{truth_hash[:8]}", f"v{__version__}"]
    is_sampled = listed is None and len(pairs.truth) > MOST_FRAMES
    auc_text = f"{len(cameras):,}" + (f", from {MOST_FRAMES} evenly spaced poses" if is_sampled else "")
    return TrajectoryResult(
        name=options.get("name") or _name_of(estimate.path),
        signature="|".join(parts),
        preset=preset,
        protocol=plain(rules) | {"auc_pairs": auc_pairs},
        truth_hash=truth_hash,
        paired_hash=_hash(pairs.truth.poses),
        pairs=len(pairs.truth),
        estimate_poses=len(estimate),
        truth_poses=len(truth),
        mean=headline_scores(errors, rules) | auc["trapezoid"],
        statistics=errors,
        by_preset=dict(_scores_by_preset(pairs, preset, rules)),
        auc=auc,
        alignment=positions.similarity.tolist(),
        path=_path_sample(pairs, positions),
        decisions={
            "pairing": _pairing_decision(pairs, len(estimate), len(truth), most, options),
            "alignment": _alignment_decision(pairs, rules, positions, options),
            "camera_pairs": Decision(len(cameras), "preset" if listed is None else "flag", f"{auc_text}, for the AUC"),
        },
        findings=[*_coverage_findings(pairs, estimate, truth), *_frame_findings(pairs, rules, positions)],
        inputs={
            role: str(each.path.absolute()) for role, each in (("prediction", estimate), ("truth", truth)) if each.path
        },
    )


def _hash(values: Doubles) -> str:
    # The last bits of a converted pose depend on the machine. Adding zero turns −0.0 into 0.0.
    return hash_array(np.nan_to_num(np.round(values, 6)).astype(np.float32) + np.float32(0)).hex()[:16]


def _name_of(path: Path | None) -> str:
    """Use the file's name, or the name of the nearest folder that says more than `cameras.json` does."""
    if path is None:
        return "estimate"
    path = path.absolute()
    names = [path.stem if path.is_file() else path.resolve().name, *(folder.name for folder in path.parents)]
    return next((name for name in names if name and name not in _GENERIC_NAMES), names[0])


def _require_enough(pairs: PosePairs, rules: TrajectoryProtocol) -> None:
    needed, purpose = (2, "a relative pose") if rules.align == "none" else (3, "an alignment")
    if len(pairs.truth) < needed:
        raise InputError(
            f"{pairs.estimate.label} and {pairs.truth.label} have too few pairs of poses: {len(pairs.truth)} by "
            f"{pairs.paired_by}, and {purpose} needs at least {needed}. Check that both show the same sequence."
        )


def _refuse_mixed_conventions(pairs: PosePairs, options: TrajectoryOptions) -> None:
    if options.get("estimate_convention") or options.get("truth_convention"):
        return
    causes, fixes = [], []
    for found in better_conventions(pairs.estimate, pairs.truth, check=(True, True)):
        sides = ("estimate", pairs.estimate, found.estimate), ("truth", pairs.truth, found.truth)
        changed = [(role, each, convention) for role, each, convention in sides if convention != each.convention]
        files = [(f"{_ROLES[role]} ({each.path})" if each.path else _ROLES[role], to) for role, each, to in changed]
        causes.append(" and ".join(f"{file} is read as {CONVENTIONS[to]}" for file, to in files))
        fixes.append(" ".join(f"--{role}-convention {to}" for role, _, to in changed))
    if causes:
        own = pairs.estimate.convention
        raise InputError(
            f"The pose conventions seem to be mixed up. The two paths agree far better if {', or if '.join(causes)}. "
            f"Pass {' or '.join(fixes)}. To score the poses as they were read, pass --estimate-convention {own}."
        )


def _scores_by_preset(
    pairs: PosePairs, chosen: str, rules: TrajectoryProtocol
) -> Iterator[tuple[str, dict[str, float]]]:
    """A preset that cannot score these poses is left out. For example, an orbit has equal w2c translations."""
    for name, preset in PRESETS.items():
        own = rules if name == chosen else preset
        with contextlib.suppress(InputError):
            _require_enough(pairs, own)
            yield name, headline_scores(trajectory_errors(pairs, own), own)


def _path_sample(pairs: PosePairs, aligned: AlignedPoses) -> PathSample:
    shown = np.linspace(0, len(pairs.truth) - 1, min(len(pairs.truth), _PLOTTED_POSES)).astype(int)
    truth = pairs.truth.select(shown)
    names = truth.names or [str(index) for index in shown]
    return PathSample(list(names), aligned.estimate[shown, :3, 3].tolist(), aligned.truth[shown, :3, 3].tolist())


def _pairing_decision(pairs: PosePairs, ours: int, theirs: int, most: float, options: TrajectoryOptions) -> Decision:
    rule = f"time, within {most:g} s" if pairs.paired_by == "time" else pairs.paired_by
    found: DecisionSource = "assumed" if pairs.paired_by == "order" else "dataset"
    text = f"{len(pairs.truth):,} pairs by {rule}, from {ours:,} estimated and {theirs:,} true poses"
    return Decision(pairs.paired_by, "flag" if options.get("pair_by") else found, text)


def _alignment_decision(
    pairs: PosePairs, rules: TrajectoryProtocol, aligned: AlignedPoses, options: TrajectoryOptions
) -> Decision:
    text = f"similarity, with scale {scale_of(aligned.similarity):.4g}" if rules.align == "similarity" else rules.align
    if options.get("align"):
        return Decision(rules.align, "flag", text)
    if not rules.normalise:
        other = replace(rules, align="rigid" if rules.align == "similarity" else "similarity")
        with contextlib.suppress(InputError):
            ate = headline_scores(trajectory_errors(pairs, other), other)["ate"]
            text += f" (with --align {other.align}, ATE is {ate:.4g})"
    return Decision(rules.align, "preset", text)


def _coverage_findings(pairs: PosePairs, estimate: Trajectory, truth: Trajectory) -> Iterator[Finding]:
    if pairs.without_pose:
        message = f"{pairs.without_pose} pairs are left out, because one of their poses is NaN or infinite."
        yield Finding("missing-poses", "warning", message, {"pairs": pairs.without_pose})
    possible = min(len(estimate), len(truth))
    if (unpaired := possible - len(pairs.truth) - pairs.without_pose) > 0.1 * possible:
        message = f"{unpaired:,} of {possible:,} poses have no partner by {pairs.paired_by}, and are not scored."
        fix = "Check --time-offset, or raise --max-time-difference." if pairs.paired_by == "time" else None
        yield Finding("unpaired-poses", "warning", message, {"poses": unpaired}, fix=fix)
    if truth.times is not None and pairs.truth.times is not None:
        covered, unit = float(np.ptp(pairs.truth.times) / max(np.ptp(truth.times), 1e-12)), "duration"
    else:
        covered, unit = len(pairs.truth) / len(truth), "poses"
    if covered < 0.75:
        message = (
            f"The estimate covers {covered:.0%} of the ground truth's {unit}. A method that loses track, or leaves "
            "out hard views, gets a lower error."
        )
        yield Finding("partial-trajectory", "warning", message, {"covered": covered})


def _frame_findings(pairs: PosePairs, rules: TrajectoryProtocol, aligned: AlignedPoses) -> Iterator[Finding]:
    """Report an error that comes mostly from a world frame or a scale that the alignment does not remove."""
    if rules.align == "similarity" or len(pairs.truth) < 3:
        return
    with contextlib.suppress(InputError):
        best = align(pairs, "c2w", TrajectoryProtocol())
        errors = [
            np.linalg.norm((each.estimate - each.truth)[:, :3, 3]) / len(pairs.truth) ** 0.5 for each in (aligned, best)
        ]
        if errors[0] > 2 * errors[1] and errors[0] > 0.1 * spread_of(best.truth):
            scale = scale_of(best.similarity)
            message = (
                f"Most of the position error comes from the estimate's world frame or scale. It is {errors[0]:.4g} "
                f"here, and {errors[1]:.4g} after a similarity with scale {scale:.4g}."
            )
            fix = "If the method cannot know the true frame and scale, as with one camera, pass --align similarity."
            yield Finding("unaligned-trajectory", "warning", message, {"scale": scale}, fix=fix)
