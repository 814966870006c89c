"""List the protocols that `--match` searches: each preset, and each preset with one or two axes changed."""

import functools
import itertools
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from splatscore.auditing.screening import weights_for
from splatscore.auditing.sides import HELD_AXES, Subject, open_sides
from splatscore.auditing.workbench import facts_for
from splatscore.formats.files import PathLike
from splatscore.metrics.scorer import Scorer
from splatscore.model.errors import InputError, UnavailableError
from splatscore.protocol.axes import BLACK, WHITE, Protocol, axes_moving, differing_axes
from splatscore.protocol.benchmark_presets import BENCHMARK_PRESETS
from splatscore.protocol.pair import requires_mask
from splatscore.protocol.presets import BACKGROUNDS, all_presets
from splatscore.protocol.values import choices_of, format_value
from splatscore.scene.irrelevant import ViewFacts, irrelevant_axes
from splatscore.scene.resolve import flagged_axes
from splatscore.scene.scene import Scene

Change = tuple[str, Any]

_METRIC_AXES = ("psnr_pooling", "aggregation", "ssim_window", "ssim_border", "ssim_range", "lpips_input")
_CHEAP_CHANGES: list[Change] = [
    ("background", BLACK),
    ("background", WHITE),
    *((axis, value) for axis in _METRIC_AXES for value in choices_of(axis)),
]
_IMAGE_CHANGES: list[Change] = [
    *((axis, colour) for axis in ("truth_background", "render_background") for colour in (BLACK, WHITE)),
    # floor64-last differs from floor64 only after a resize, so it would list most matches twice.
    *(("truth_alpha", rule) for rule in choices_of("truth_alpha") if rule != "floor64-last"),
    *((axis, value) for axis in ("clamp", "quantiser", "colour_space") for value in choices_of(axis)),
]
_MASK_CHANGES: list[Change] = [("mask", "none"), ("mask", "weighted"), ("mask", "zeroed")]
_MODEL_CHANGES: list[Change] = [("antialiasing", "on"), ("antialiasing", "off"), ("downscale", 2.0), ("downscale", 4.0)]
_RARE_AXES = {"colour_space", "mask", "downscale"}
"""These are seldom changed and slow to try, so they are combined only with `background` and the metric axes."""


@dataclass(frozen=True, eq=False)
class Candidate:
    """A preset, as it was opened on this input, with some changes."""

    scene: Scene
    changes: tuple[Change, ...]
    values: dict[str, Any]
    """The axes in which it differs from the scene's protocol."""

    @functools.cached_property
    def protocol(self) -> Protocol:
        return replace(self.scene.protocol, **self.values)

    @property
    def stated_changes(self) -> dict[str, str]:
        """The changes as a user would type them to get this protocol."""
        stated = dict(self.changes)
        if stated.keys() & BACKGROUNDS:
            # A background that the preset leaves open would follow the changed one, so it must be named too.
            left_open = [axis for axis in sorted(BACKGROUNDS) if getattr(self.scene.preset.protocol, axis) == "auto"]
            stated |= {axis: getattr(self.protocol, axis) for axis in left_open}
        return {axis: format_value(value) for axis, value in stated.items()}


def vary_presets(
    subject: Subject, presets: Sequence[Candidate], metrics: Sequence[str], most_changes: int, *, rare: bool
) -> list[Candidate]:
    """Give either the candidates that have a rare change, or all the others, including the presets themselves."""
    facts: dict[object, ViewFacts] = {}
    candidates: list[Candidate] = []
    for preset in presets:
        view = preset.scene.views[0]
        if (key := (view.name, view.picture.path)) not in facts:
            facts[key] = facts_for(preset.scene)
        candidates += _variants(subject, preset, facts[key], metrics, most_changes, rare)
    return candidates


def open_presets(
    subject: Subject, metrics: Sequence[str], weights: PathLike | None
) -> tuple[list[Candidate], dict[str, InputError]]:
    """Open each usable preset. A model is also opened on the dataset's other held-out split, as one change.

    Also gives the reason for each preset that cannot be used on this input.
    """
    starts: list[Candidate] = []
    skipped: dict[str, InputError] = {}
    missing_networks: dict[str, UnavailableError] = {}
    names = list(all_presets())
    for name, side in zip(names, open_sides(subject, names), strict=True):
        if isinstance(side, InputError):
            skipped[name] = side
            continue
        scene, held = side
        if requires_mask(scene.protocol) and not any(
            view.mask or view.depth or view.needs_no_mask for view in scene.views
        ):
            # A benchmark of masked scores cannot be the source of a score on data without masks.
            continue
        if (net := scene.protocol.lpips_net) not in missing_networks:
            try:
                file = weights_for(scene.protocol, weights)
                Scorer(scene.protocol, metrics, weights=file, operations=scene.device.operations)
            except UnavailableError as error:
                missing_networks[net] = error
        if net in missing_networks:
            skipped[name] = missing_networks[net]
            continue
        needed = _held_changes(scene, held)
        starts.append(Candidate(scene, needed, {}))
        if scene.prediction.model and "split" not in flagged_axes(subject.options):
            for split in {view.split for view in scene.dataset.views} & {"val", "test"} - {scene.split}:
                changes = dict(needed) | {"split": split}
                if other := _open_if_possible(subject, scene, changes):
                    starts.append(Candidate(other, tuple(changes.items()), {}))
    if not starts:
        raise next(iter(skipped.values()))
    return starts, skipped


def _held_changes(scene: Scene, held: Collection[str]) -> tuple[Change, ...]:
    """Give the changes without which the preset would not take this input. A match must name them."""
    changed = differing_axes(scene.preset.protocol, scene.protocol)
    return tuple((axis, getattr(scene.protocol, axis)) for name in held for axis in HELD_AXES[name] if axis in changed)


def _open_if_possible(subject: Subject, scene: Scene, axes: dict[str, Any]) -> Scene | None:
    try:
        return subject.open(scene.preset.name, **axes)
    except InputError:
        return None


def _variants(
    subject: Subject, start: Candidate, facts: ViewFacts, metrics: Sequence[str], most_changes: int, rare: bool
) -> Iterator[Candidate]:
    scene, options = start.scene, _possible_changes(subject, start.scene, facts, metrics)
    # A benchmark's code is shared by all who use it, so it is changed less often than a trainer's.
    most_changes = min(most_changes, 1) if scene.preset in BENCHMARK_PRESETS else most_changes

    @functools.cache
    def downscaled(factor: float) -> Scene | None:
        if scene.protocol.downscale_from == "resize" and not scene.run:
            return scene
        # Another folder of images may be read at this size. What was measured at full size still holds.
        measured = {axis: getattr(scene.protocol, axis) for axis in ("antialiasing", "dilation", *BACKGROUNDS)}
        return _open_if_possible(subject, scene, {**dict(start.changes), **measured, "downscale": factor})

    def all_matter(changes: Sequence[Change], values: dict[str, Any]) -> bool:
        irrelevant = irrelevant_axes(scene, replace(scene.protocol, **values), facts, metrics).keys()
        return not any(options[change].keys() <= irrelevant for change in changes)

    irrelevant = irrelevant_axes(scene, scene.protocol, facts, metrics).keys()
    for count in range(max(0, most_changes - len(start.changes)) + 1):
        for changes in itertools.combinations(options, count):
            values = {axis: value for change in changes for axis, value in options[change].items()}
            of_images = {axis for axis, _ in changes} - {"background", *_METRIC_AXES}
            sets_an_axis_twice = len(values) < sum(len(options[change]) for change in changes)
            if sets_an_axis_twice or bool(of_images & _RARE_AXES) != rare or (rare and len(of_images) > 1):
                continue
            # `background` makes these two changes in one.
            if len(changes) == 2 and values.keys() == BACKGROUNDS and len({*values.values()}) == 1:
                continue
            # One change can make another matter, as compositing the ground truth does for its background.
            if values.keys() & irrelevant and not all_matter(changes, values):
                continue
            if sized := downscaled(values["downscale"]) if "downscale" in values else scene:
                yield Candidate(sized, start.changes + changes, values)


def _possible_changes(
    subject: Subject, scene: Scene, facts: ViewFacts, metrics: Sequence[str]
) -> dict[Change, dict[str, Any]]:
    """Give the axis values that each change sets. The user's own flags are never changed."""
    changes = list(_CHEAP_CHANGES)
    # LPIPS alone is too slow for more. With another metric, it is scored only where that one fits.
    if not all(metric.startswith("lpips") for metric in metrics):
        changes += _IMAGE_CHANGES
        changes += _MASK_CHANGES if facts.truth_has_alpha or facts.has_mask else []
        changes += _MODEL_CHANGES if scene.prediction.model else []
    used = {axis for metric in metrics for axis in axes_moving(metric)}
    fixed = flagged_axes(subject.options).keys() | {*_METRIC_AXES} - used
    settings = {
        (axis, value): dict.fromkeys(sorted(BACKGROUNDS) if axis == "background" else [axis], value)
        for axis, value in changes
    }
    return {
        change: values
        for change, values in settings.items()
        if not values.keys() & fixed and any(getattr(scene.protocol, axis) != value for axis, value in values.items())
    }
