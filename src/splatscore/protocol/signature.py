"""The line that travels with a score, and the test of whether two results may be compared."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import xxhash

from splatscore.model.arrays import Array, to_numpy
from splatscore.protocol.axes import AXES, Protocol, axes_of, differing_axes
from splatscore.protocol.presets import Preset
from splatscore.protocol.values import format_value
from splatscore.results.result import Result
from splatscore.version import __version__


def hash_array(values: Array) -> bytes:
    values = to_numpy(values)
    digest = xxhash.xxh3_128(f"{values.dtype}{values.shape}".encode())
    digest.update(np.ascontiguousarray(values).data)
    return digest.digest()


def hash_named(digests: Iterable[tuple[str, bytes]]) -> str:
    """One hash of named digests, whatever their order."""
    return xxhash.xxh3_64_hexdigest(
        b"".join(name.encode(errors="replace") + b"\0" + digest for name, digest in sorted(digests))
    )


def make_signature(preset: Preset, protocol: Protocol, *, split: str, views: int, missing: int, truth_hash: str) -> str:
    """Such as `standard|background=white|split:test|views:200|truth:5f0c6a1e|v0.2.0`.

    Each AXIS=VALUE is a departure from the preset, in the form that `--set` takes.
    """
    changed = {axis: format_value(getattr(protocol, axis)) for axis in differing_axes(preset.protocol, protocol)}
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
    """The axes, of two results' protocols, that differ and can move one of the metrics.

    Axes that choose and prepare the truth show in its hash, and how a model is drawn belongs to the model.
    """
    names = {metric.rpartition("/")[2] for metric in metrics}
    corrected = any(metric.startswith("cc/") for metric in metrics)
    differing = []
    for axis in axes_of("pair", "metric"):
        moves = AXES[axis].metadata["metrics"]
        relevant = corrected if axis == "colour_correction" else not moves or moves in names
        # A result from before an axis existed was scored as the axis's default.
        values = [
            format_value(protocol.get(axis, AXES[axis].default)).replace("Infinity", "inf") for protocol in (a, b)
        ]
        if relevant and values[0] != values[1]:
            differing.append(f"{axis} ({values[0]} against {values[1]})")
    return differing


def incomparable(a: Result, b: Result, metrics: Iterable[str] | None = None) -> list[str]:
    """What bars a comparison of two results on the metrics (by default, all that they share). Empty if nothing."""
    reasons = scoring_differences(
        a.protocol, b.protocol, list(a.mean.keys() & b.mean.keys() if metrics is None else metrics)
    )
    names = [{view.name for view in result.views} for result in (a, b)]
    if names[0] != names[1]:
        reasons.append(f"the views ({len(names[0])} against {len(names[1])}; only one has {min(names[0] ^ names[1])})")
    elif a.truth_hash != b.truth_hash:
        causes = [axis for axis in axes_of("truth") if a.protocol.get(axis) != b.protocol.get(axis)]
        if a.details.get("regions", {}).keys() != b.details.get("regions", {}).keys():
            causes.append("the regions")
        if a.details.get("depth", {}).get("choices") != b.details.get("depth", {}).get("choices"):
            causes.append("the depth options")
        reasons.append("the prepared truth" + (f" (see {', '.join(causes)})" if causes else ""))
    return reasons
