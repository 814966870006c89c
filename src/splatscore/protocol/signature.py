"""Make the signature that goes with a score, and test whether two results may be compared."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import xxhash

from splatscore.model.arrays import Array, to_numpy
from splatscore.model.wording import some
from splatscore.protocol.axes import AXES, Protocol, axes_moving, axes_of, differing_axes
from splatscore.protocol.presets import Preset
from splatscore.protocol.revisions import moved_scores
from splatscore.protocol.values import format_value
from splatscore.results.result import Result
from splatscore.version import __version__


def hash_array(values: Array) -> bytes:
    values = to_numpy(values)
    digest = xxhash.xxh3_128(f"{values.dtype}{values.shape}".encode())
    digest.update(np.ascontiguousarray(values).data)
    return digest.digest()


def hash_named(digests: Iterable[tuple[str, bytes]]) -> str:
    """Combine named digests into one hash, which does not depend on their order."""
    return xxhash.xxh3_64_hexdigest(
        b"".join(name.encode(errors="replace") + b"\0" + digest for name, digest in sorted(digests))
    )


def make_signature(preset: Preset, protocol: Protocol, *, split: str, views: int, missing: int, truth_hash: str) -> str:
    """Make a signature such as `standard|background=white|split:test|views:200|truth:5f0c6a1e|v0.2.0`.

    Each AXIS=VALUE is a departure from the preset, in the form that `--set` takes.
    """
    changed = {axis: format_value(getattr(protocol, axis)) for axis in differing_axes(preset.protocol, protocol)}
    # The path of a file means nothing on another machine, and the hash covers the views that were scored.
    changed.pop("keyframes", None)
    if split == "list" or changed.get("split") in {split, "val-else-test"}:
        changed.pop("split", None)
    if changed.get("antialiasing") == "off" and preset.protocol.antialiasing == "auto":
        del changed["antialiasing"]
    if "truth_background" in changed and changed["truth_background"] == changed.get("render_background"):
        changed = {"background": changed.pop("truth_background"), **changed}
        del changed["render_background"]
    count = f"views:{views}" + (f"-of-{views + missing}" if missing else "")
    settings = [f"{axis}={value}" for axis, value in changed.items()]
    return "|".join([preset.name, *settings, f"split:{split}", count, f"truth:{truth_hash[:8]}", f"v{__version__}"])


def scoring_differences(a: Mapping[str, Any], b: Mapping[str, Any], metrics: Iterable[str]) -> list[str]:
    """List the axes in which two results' protocols differ and that can move one of the metrics.

    Axes that choose and prepare the ground truth show in its hash, and the rendering rules belong to the model.
    """
    scores = [metric.rpartition("/") for metric in metrics]
    prefixes = {"", *(prefix for prefix, _, _ in scores)}
    metric_axes = {axis for _, _, name in scores for axis in axes_moving(name)}
    differing = []
    for axis in "index_hash", *axes_of("pair", "metric"):
        about = AXES[axis].metadata
        relevant = about["prefix"] in prefixes and (not about["metrics"] or axis in metric_axes)
        values = [_value_of(protocol, axis) or "none" for protocol in (a, b)]
        if relevant and values[0] != values[1]:
            differing.append(f"{axis} ({values[0]} against {values[1]})")
    return differing


def incomparable(a: Result, b: Result, metrics: Iterable[str] | None = None) -> list[str]:
    """List the reasons why two results cannot be compared on the metrics (by default, on all that they share)."""
    compared = list(a.mean.keys() & b.mean.keys() if metrics is None else metrics)
    if is_saved_copy(a, b):
        a = _as_scored_on_dataset(a, b)
    elif is_saved_copy(b, a):
        b = _as_scored_on_dataset(b, a)
    differing = scoring_differences(a.protocol, b.protocol, compared)
    reasons = list(differing)
    names = [{view.name for view in result.views} for result in (a, b)]
    if names[0] != names[1]:
        reasons.append(unlike_views(*names))
    elif a.truth_hash != b.truth_hash:
        causes = [axis for axis in axes_of("truth") if len({_value_of(result.protocol, axis) for result in (a, b)}) > 1]
        if a.details.get("regions", {}).keys() != b.details.get("regions", {}).keys():
            causes.append("the regions")
        if a.details.get("depth", {}).get("choices") != b.details.get("depth", {}).get("choices"):
            causes.append("the depth options")
        reasons.append("the prepared ground truth" + (f" (check {', '.join(causes)})" if causes else ""))
    # A scoring axis that differs already explains why one prediction has two scores.
    return reasons if differing else reasons + moved_scores(a, b)


def unlike_views(a: set[str], b: set[str]) -> str:
    counts = f"both have {len(a)}, under other names" if len(a) == len(b) else f"{len(a)} against {len(b)}"
    return f"the views ({counts}; only one has {some(sorted(a ^ b), 3)})"


def is_saved_copy(saved: Result, other: Result) -> bool:
    """Say whether the first result's ground truth is a run's copy of the other's, up to rounding or a crop."""
    copy_hash = other.inputs.get("truth", {}).get("saved_hash", "")
    # A table holds only the start of a hash.
    return bool(saved.truth_hash) and copy_hash.startswith(saved.truth_hash)


def _as_scored_on_dataset(saved: Result, other: Result) -> Result:
    half = saved.inputs.get("truth", {}).get("half")
    return replace(saved, truth_hash=other.truth_hash, protocol=saved.protocol | ({"crop_half": half} if half else {}))


def _value_of(protocol: Mapping[str, Any], axis: str) -> str:
    """A result from before an axis existed was scored with the axis's default."""
    return format_value(protocol.get(axis, AXES[axis].default)).replace("Infinity", "inf")
