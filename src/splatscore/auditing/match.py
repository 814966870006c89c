"""Searching the presets, and presets with an axis or two changed, for those that give a published number."""

import functools
import itertools
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal, InvalidOperation
from typing import Any

import numpy as np

from splatscore.auditing.idle import idle_axes
from splatscore.auditing.sides import HELD_AXES, Subject, open_sides, views_key
from splatscore.auditing.workbench import Trial, facts_for, try_protocols
from splatscore.formats.files import PathLike
from splatscore.metrics.scorer import IMAGE_METRICS, parse_metrics
from splatscore.model.errors import InputError, UnavailableError
from splatscore.model.finding import Finding
from splatscore.protocol.axes import BLACK, WHITE, Protocol, differing_axes
from splatscore.protocol.presets import BACKGROUNDS, PRESETS
from splatscore.protocol.values import choices_of, format_value, parse_settings
from splatscore.results.audit import Match, MatchAudit
from splatscore.scene.opening import flagged_axes
from splatscore.scene.predictions import DrawnModel
from splatscore.scene.scene import Scene

Change = tuple[str, Any]

_BLACK_AND_WHITE = [("background", BLACK), ("background", WHITE)]
_OF_IMAGES = ("truth_background", "render_background", "truth_alpha", "clamp", "quantiser", "colour_space", "mask")
_OF_METRICS = ("psnr_pooling", "aggregation", "ssim_window", "ssim_border", "ssim_range", "lpips_input")
_RARE = {"colour_space", "mask", "downscale"}
"""No preset has these, and they are slow to try, so they combine only with `background` and the metric axes."""
_SCREENING_VIEWS = 4
_OWN_ROUNDING = {"psnr": 1e-4, "ssim": 5e-5, "lpips": 2e-5}
"""How far a trainer's float32 arithmetic can stray from ours, which matters when many digits are given."""


@dataclass(frozen=True, eq=False)
class _Candidate:
    scene: Scene
    changes: tuple[Change, ...]
    protocol: Protocol

    @property
    def plain_images(self) -> Protocol:
        """The protocol with only those changes that leave the images as they are."""
        return replace(self.scene.protocol, **{axis: value for axis, value in self.changes if axis in _OF_METRICS})


def parse_targets(match: str | Iterable[str] | Mapping[str, object]) -> dict[str, tuple[float, float]]:
    """(value, tolerance) by metric, cheapest metric first, from texts such as psnr=27.64."""
    texts = [f"{k}={v}" for k, v in match.items()] if isinstance(match, Mapping) else match
    targets = {}
    for text in (texts if isinstance(texts, str) else ",".join(texts)).split(","):
        name, _, digits = text.partition("=")
        try:
            value = Decimal(digits.strip())
            last_digit = 10.0 ** int(value.as_tuple().exponent)
        except (InvalidOperation, ValueError) as error:
            raise InputError(f"{text!r} is no score to match. Write METRIC=VALUE, such as psnr=27.64.") from error
        (metric,) = parse_metrics([name])
        targets[metric] = float(value), max(last_digit / 2, _OWN_ROUNDING.get(metric, 0))
    return dict(sorted(targets.items(), key=lambda item: (item[0] == "lpips", IMAGE_METRICS.index(item[0]))))


def audit_match(
    subject: Subject, targets: Mapping[str, tuple[float, float]], most_changes: int, weights: PathLike | None
) -> MatchAudit:
    if subject.draws_truth:
        raise InputError("--match cannot search against a model as the truth. Give a dataset, or use --across.")
    scenes, findings = _open_presets(subject, list(targets), weights)
    candidates = [found for scene, own in scenes for found in _candidates(subject, scene, own, targets, most_changes)]
    searched, means = len(candidates), {candidate: dict[str, float]() for candidate in candidates}
    presets = [candidate for candidate in candidates if not candidate.changes]
    for metric, (target, tolerance) in targets.items():
        for candidate, mean in _means_near(candidates, metric, target, tolerance, weights).items():
            means[candidate][metric] = mean
        candidates = [c for c in candidates if abs(means[c].get(metric, np.inf) - target) <= tolerance]
    # A change that is not needed explains nothing.
    fitting = {(candidate.scene.preset.name, frozenset(candidate.changes)) for candidate in candidates}
    needed = [
        candidate
        for candidate in candidates
        if not any(
            (candidate.scene.preset.name, frozenset(fewer)) in fitting
            for count in range(len(candidate.changes))
            for fewer in itertools.combinations(candidate.changes, count)
        )
    ]
    leading, (target, _) = next(iter(targets.items()))
    nearest = [] if needed else sorted(presets, key=lambda candidate: abs(means[candidate][leading] - target))[:3]
    for metric in list(targets)[1:]:
        for candidate, trial in _trials(nearest, [c.protocol for c in nearest], metric, weights).items():
            means[candidate][metric] = trial.mean[metric]
    return MatchAudit(
        name=scenes[0][0].name,
        targets={metric: value for metric, (value, _) in targets.items()},
        tolerances={metric: tolerance for metric, (_, tolerance) in targets.items()},
        matches=[_match(c, means[c]) for c in sorted(needed, key=lambda candidate: len(candidate.changes))],
        nearest=[_match(candidate, means[candidate]) for candidate in nearest],
        searched=searched,
        findings=findings,
    )


def _match(candidate: _Candidate, mean: dict[str, float]) -> Match:
    stated, preset = dict(candidate.changes), candidate.scene.preset.name
    if stated.keys() & BACKGROUNDS:
        # A background that the preset leaves open would follow the changed one, so it must be named to stay.
        left_open = [axis for axis in sorted(BACKGROUNDS) if getattr(candidate.scene.preset.protocol, axis) == "auto"]
        stated |= {axis: getattr(candidate.protocol, axis) for axis in left_open}
    changes = {axis: format_value(value) for axis, value in stated.items()}
    protocol = "|".join([preset, *(f"{axis}={value}" for axis, value in changes.items())])
    return Match(protocol=protocol, preset=preset, changes=changes, mean=mean)


def _open_presets(
    subject: Subject, metrics: Sequence[str], weights: PathLike | None
) -> tuple[list[tuple[Scene, tuple[Change, ...]]], list[Finding]]:
    """Each usable preset's scene, and again on each other split, with that as its first change."""
    scenes: list[tuple[Scene, tuple[Change, ...]]] = []
    skipped: dict[str, InputError] = {}
    lacking: dict[str, UnavailableError] = {}
    for name, side in zip(PRESETS, open_sides(subject, list(PRESETS)), strict=True):
        if isinstance(side, InputError):
            skipped[name] = side
            continue
        scene, held = side
        net = scene.protocol.lpips_net
        try:
            if "lpips" in metrics and net not in lacking:
                scene.device.operations.lpips_network(net, _weights_for(scene.protocol, weights))
        except UnavailableError as error:
            lacking[net] = error
        if net in lacking:
            skipped[name] = lacking[net]
            continue
        scenes.append((scene, needed := _held_changes(scene, held)))
        others = {view.split for view in scene.dataset.views} & {"val", "test"} - {scene.split}
        if isinstance(scene.prediction, DrawnModel) and "split" not in flagged_axes(subject.options):
            for split in others:
                changes = dict(needed) | {"split": split}
                scenes.append((subject.open(name, **changes), tuple(changes.items())))
    if not scenes:
        raise next(iter(skipped.values()))
    return scenes, [Finding("preset-skipped", "info", f"{name} was not tried: {why}") for name, why in skipped.items()]


def _weights_for(protocol: Protocol, weights: PathLike | None) -> PathLike | None:
    """The presets need both networks, and the one file that a user can name is taken to be VGG's."""
    return weights if protocol.lpips_net == "vgg" else None


def _held_changes(scene: Scene, held: Collection[str]) -> tuple[Change, ...]:
    """What had to change before the preset would take this input, without which a match could not be reproduced."""
    changed = differing_axes(scene.preset.protocol, scene.protocol)
    axes = [axis for name in held for axis in HELD_AXES[name] if axis in changed and axis != "split"]
    split = [("split", scene.split)] if "split" in held else []
    return *split, *((axis, getattr(scene.protocol, axis)) for axis in axes)


def _candidates(
    subject: Subject, scene: Scene, own: tuple[Change, ...], targets: Mapping[str, object], most_changes: int
) -> list[_Candidate]:
    facts = facts_for(scene, scene.views[0])[0]
    axes: list[str] = [*_OF_METRICS]
    options: list[Change] = [*_BLACK_AND_WHITE]
    # Alone, LPIPS is too slow for more. Beside another metric, it is tried only where that one fits.
    if list(targets) != ["lpips"]:
        axes += _OF_IMAGES
        if isinstance(scene.prediction, DrawnModel):
            options += [("antialiasing", "on"), ("antialiasing", "off"), ("downscale", 2.0), ("downscale", 4.0)]
    options += [(axis, value) for axis in axes for value in choices_of(axis)]
    options = [o for o in options if not (o[0].endswith("background") and isinstance(o[1], str))]
    if not (facts.truth_has_alpha or facts.has_mask):
        options = [option for option in options if option[0] != "mask"]
    fixed = flagged_axes(subject.options).keys()
    settings = {option: parse_settings([f"{option[0]}={format_value(option[1])}"]) for option in options}
    options = [
        option
        for option, values in settings.items()
        if not values.keys() & fixed and any(getattr(scene.protocol, axis) != value for axis, value in values.items())
    ]
    found, at_size = [], functools.cache(functools.partial(_downscaled, subject, scene, own))
    for count in range(max(0, most_changes - len(own)) + 1):
        for changes in itertools.combinations(options, count):
            values = {axis: value for change in changes for axis, value in settings[change].items()}
            of_images = {axis for axis, _ in changes} - {"background", *_OF_METRICS}
            if len(of_images) > 1 and of_images & _RARE:
                continue
            sized = at_size(values["downscale"]) if "downscale" in values else scene
            if sized and len(values) == sum(len(settings[change]) for change in changes):
                protocol = replace(sized.protocol, **values)
                idle = idle_axes(scene, protocol, facts, targets).keys()
                if not any(settings[change].keys() <= idle for change in changes):
                    found.append(_Candidate(sized, own + changes, protocol))
    return found


def _downscaled(subject: Subject, scene: Scene, own: tuple[Change, ...], factor: float) -> Scene | None:
    """Opened again, as a preset may read another folder of photos at this size. None if the truth cannot shrink."""
    # Antialiasing is tried at the size that the model trained at, so its costly trial need not be repeated.
    axes = {**dict(own), "downscale": factor, "antialiasing": scene.protocol.antialiasing}
    try:
        return subject.open(scene.preset.name, **axes)
    except InputError:
        return None


def _means_near(
    candidates: Sequence[_Candidate], metric: str, target: float, tolerance: float, weights: PathLike | None
) -> dict[_Candidate, float]:
    """The mean of every candidate, but for those that a few views show to be far from the target."""
    bases = _trials(candidates, [candidate.plain_images for candidate in candidates], metric, weights)
    changed = [candidate for candidate in candidates if candidate.protocol != candidate.plain_images]
    samples = _trials(changed, [candidate.protocol for candidate in changed], metric, weights, _SCREENING_VIEWS)
    means = {candidate: bases[candidate].mean[metric] for candidate in candidates if candidate not in samples}
    near = []
    for candidate, sample in samples.items():
        base = {view.name: view.scores[metric] for view in bases[candidate].views}
        shifts = np.array([view.scores[metric] - base[view.name] for view in sample.views])
        margin = tolerance + 3 * (shifts.max() - shifts.min()) + abs(shifts.mean()) / 10
        if len(sample.views) == len(base):
            means[candidate] = sample.mean[metric]
        elif not abs(bases[candidate].mean[metric] + shifts.mean() - target) > margin:
            near.append(candidate)
    return means | {
        c: trial.mean[metric] for c, trial in _trials(near, [c.protocol for c in near], metric, weights).items()
    }


def _trials(
    candidates: Sequence[_Candidate],
    protocols: Sequence[Protocol],
    metric: str,
    weights: PathLike | None,
    most_views: int | None = None,
) -> dict[_Candidate, Trial]:
    """Each candidate under the protocol beside it. Candidates with the same views share their work."""
    keys = {scene: views_key(scene) for scene in {candidate.scene for candidate in candidates}}
    groups: dict[tuple[object, PathLike | None], list[tuple[_Candidate, Protocol]]] = {}
    for candidate, protocol in zip(candidates, protocols, strict=True):
        file = _weights_for(protocol, weights) if metric == "lpips" else None
        groups.setdefault((keys[candidate.scene], file), []).append((candidate, protocol))
    trials: dict[_Candidate, Trial] = {}
    for (_, file), group in groups.items():
        scene, distinct = group[0][0].scene, list(dict.fromkeys(protocol for _, protocol in group))
        if most_views and len(scene.views) > most_views:
            picks = np.linspace(0, len(scene.views), most_views, endpoint=False).astype(int)
            scene = replace(scene, views=[scene.views[pick] for pick in picks])
        found = dict(zip(distinct, try_protocols(scene, distinct, [metric], weights=file), strict=True))
        trials |= {candidate: found[protocol] for candidate, protocol in group}
    return trials
