"""Find the protocols that give a published score, and say what they have in common."""

import functools
import itertools
import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal, InvalidOperation
from typing import Any

from splatscore.auditing.candidates import Candidate, open_presets, vary_presets
from splatscore.auditing.screening import Screening
from splatscore.auditing.sides import Subject
from splatscore.auditing.workbench import facts_for, inputs_key
from splatscore.compute.reuse import reusing
from splatscore.formats.files import PathLike
from splatscore.metrics.registry import format_score, label_of, parse_metrics
from splatscore.model.errors import InputError
from splatscore.model.finding import Finding
from splatscore.protocol.axes import Protocol
from splatscore.protocol.presets import BACKGROUNDS
from splatscore.protocol.values import format_value
from splatscore.results.audit import Match, MatchAudit
from splatscore.scene.irrelevant import SIZE_AXES, VIEW_AXES, irrelevant_axes, scored_size, spelled_out
from splatscore.scene.scene import Scene

Targets = Mapping[str, tuple[float, float]]
"""The value and the tolerance of each metric, with the cheapest metric first."""

_FLOAT32_ERROR = {"psnr": 1e-4, "ssim": 5e-5, "lpips": 2e-5}
"""How far a trainer's float32 arithmetic can be from ours. It is the tolerance when many digits are given."""
_BETWEEN_SEEDS = {"psnr": 0.5, "ssim": 0.005, "lpips": 0.005}
"""How far apart two training runs of one method usually score at most."""
_NEAREST_PRESETS = 3
_REUSED_BYTES = 256 << 20
"""The search passes over the views several times, and keeps this many bytes of images and renders between passes."""


def parse_targets(match: str | Iterable[str] | Mapping[str, object]) -> Targets:
    """Read texts such as psnr=27.64. The tolerance is half of the last digit."""
    texts = [f"{name}={value}" for name, value in match.items()] if isinstance(match, Mapping) else match
    targets = {}
    for text in (texts if isinstance(texts, str) else ",".join(texts)).split(","):
        name, _, digits = text.partition("=")
        try:
            value = Decimal(digits.strip())
            last_digit = 10.0 ** int(value.as_tuple().exponent)
        except (InvalidOperation, ValueError, OverflowError) as error:
            raise InputError(f"{text!r} is not a score to match. Write METRIC=VALUE, such as psnr=27.64.") from error
        if not (1e-20 <= last_digit <= 1e20 and math.isfinite(value)):
            raise InputError(f"{text!r} is not a score to match. Write its digits out, as in psnr=27.64.")
        (metric,) = parse_metrics([name])
        targets[metric] = float(value), max(last_digit / 2, _FLOAT32_ERROR.get(metric, 0))
    cost = {"psnr": 0, "mse": 1, "mae": 1, "ssim": 2, "lpips": 4}
    return dict(sorted(targets.items(), key=lambda item: cost.get(item[0], 3)))


@reusing(_REUSED_BYTES)
def audit_match(subject: Subject, targets: Targets, changes: int | None, weights: PathLike | None) -> MatchAudit:
    """Search presets with up to `changes` changes. With None, try two, but the rare ones only if they are needed."""
    if subject.truth_is_model:
        raise InputError("--match cannot search with a model as the ground truth. Give a dataset, or use --across.")
    metrics, most_changes = list(targets), 2 if changes is None else changes
    presets, skipped = open_presets(subject, metrics, weights)
    search = _Search(targets, weights)
    matches = search.extend(vary_presets(subject, presets, metrics, most_changes, rare=False))
    stops_early = changes is None and any(len(match.changes) < 2 for match in matches)
    if not stops_early:
        matches = search.extend(vary_presets(subject, presets, metrics, most_changes, rare=True))
    nearest = [] if matches else search.nearest()
    errors = search.errors()
    if not matches and not nearest:
        raise next(iter(errors.values()), InputError("No protocol can score this input. Run `eval` to see why."))
    if matches:
        next_step = "To also try other image sizes, masks and linear colour, pass --changes 2." if stops_early else ""
    else:
        next_step = _next_step([search.described(candidate) for candidate in nearest], targets, most_changes)
    return MatchAudit(
        name=presets[0].scene.name,
        targets={metric: value for metric, (value, _) in targets.items()},
        tolerances={metric: tolerance for metric, (_, tolerance) in targets.items()},
        matches=[search.described(candidate) for candidate in matches],
        nearest=[search.described(candidate) for candidate in nearest],
        searched=len(search.families),
        shared=_shared_settings(matches, presets[0], metrics) if matches else {},
        next_step=next_step,
        findings=_skipped_findings(errors | skipped),
    )


def _skipped_findings(errors: Mapping[str, InputError]) -> list[Finding]:
    by_reason = defaultdict(list)
    for preset, error in errors.items():
        by_reason[str(error)].append(preset)
    return [
        Finding("preset-skipped", "info", f"{', '.join(names)} {'were' if names[1:] else 'was'} not tried: {reason}")
        for reason, names in by_reason.items()
    ]


class _Search:
    def __init__(self, targets: Targets, weights: PathLike | None) -> None:
        self.targets, self.weights, self.leading = targets, weights, next(iter(targets))
        self.families: dict[Candidate, Protocol] = {}
        """The family of each candidate so far."""
        self.means: dict[Candidate, dict[str, float]] = defaultdict(dict)
        """The exact means that are known."""
        self.screenings: dict[Scene, dict[str, Screening]] = {}
        self._screenings_by_inputs: dict[Hashable, dict[str, Screening]] = {}
        self._fits: list[Candidate] = []

    def extend(self, candidates: Sequence[Candidate]) -> list[Candidate]:
        """Search more candidates. Gives all so far that fit and have no needless change, fewest changes first."""
        for scene in dict.fromkeys(candidate.scene for candidate in candidates):
            if (key := inputs_key(scene)) not in self._screenings_by_inputs:
                self._screenings_by_inputs[key] = {
                    metric: Screening(scene, metric, *target, self.weights) for metric, target in self.targets.items()
                }
            self.screenings[scene] = self._screenings_by_inputs[key]
        self.families |= self._families(candidates)
        near = []
        for screening, group in self._by_screening(candidates, self.leading).items():
            usual = {self.families[candidate] for candidate in group if candidate.values.keys() <= BACKGROUNDS}
            families = screening.near_families(dict.fromkeys(self.families[candidate] for candidate in group), usual)
            near += [candidate for candidate in group if self.families[candidate] in families]
        self._near_members([each for each in near if len(each.changes) < 2], first_view_only=True)
        # A match makes the candidates with more changes needless. To render each view as few times as possible, the
        # first round trusts the estimates to tell which will match. The second makes up for those that were wrong.
        for trusted in near, []:
            left = self._near_members(_needed(near, self._fits + self._likely_fits(trusted)))
            self._fits += self._exact_fits(_needed(left, self._fits + self._likely_fits(trusted)))
        order = {candidate: index for index, candidate in enumerate(self.families)}
        fits = _needed(dict.fromkeys(self._fits), self._fits)
        return sorted(fits, key=lambda each: (len(each.changes), order[each]))

    def nearest(self) -> list[Candidate]:
        """Give the nearest presets, and before them a changed preset if one is nearer."""
        ranked = sorted(self.families, key=lambda candidate: (*self._miss(candidate), len(candidate.changes)))
        chosen = [candidate for candidate in ranked if not candidate.values][:_NEAREST_PRESETS]
        chosen += [candidate for candidate in ranked if candidate.values][:1]
        for metric in self.targets:
            chosen = self._score(chosen, metric)
        chosen.sort(key=lambda candidate: (*self._miss(candidate), len(candidate.changes)))
        return [candidate for place, candidate in enumerate(chosen) if place == 0 or not candidate.values]

    def errors(self) -> dict[str, InputError]:
        """Give the error of each preset that opened, but could not be scored."""
        return {
            candidate.scene.preset.name: error
            for candidate in self.families
            if not candidate.values
            for screening in self.screenings[candidate.scene].values()
            if (error := screening.errors.get(candidate.protocol) or screening.errors.get(self.families[candidate]))
        }

    def described(self, candidate: Candidate) -> Match:
        preset, changes = candidate.scene.preset.name, candidate.stated_changes
        protocol = "|".join([preset, *(f"{axis}={value}" for axis, value in changes.items())])
        return Match(protocol=protocol, preset=preset, changes=changes, mean=self.means[candidate])

    def _families(self, candidates: Sequence[Candidate]) -> dict[Candidate, Protocol]:
        """Give each candidate's family. Making a protocol is slow, so each distinct one is made once."""

        @functools.cache
        def of_scene(scene: Scene) -> Protocol:
            return Protocol(**self.screenings[scene][self.leading].simplified(vars(scene.protocol)))

        @functools.cache
        def changed(scene: Scene, values: frozenset[tuple[str, Any]]) -> Protocol:
            return replace(of_scene(scene), **dict(values))

        def family(candidate: Candidate) -> Protocol:
            values = self.screenings[candidate.scene][self.leading].simplified(candidate.values)
            return changed(candidate.scene, frozenset(values.items() - vars(of_scene(candidate.scene)).items()))

        return {candidate: family(candidate) for candidate in candidates}

    def _near_members(self, candidates: list[Candidate], *, first_view_only: bool = False) -> list[Candidate]:
        near = []
        for screening, group in self._by_screening(candidates, self.leading).items():
            families = {candidate.protocol: self.families[candidate] for candidate in group}
            kept = set(screening.near_members(families, first_view_only=first_view_only))
            near += [candidate for candidate in group if candidate.protocol in kept]
        return near

    def _likely_fits(self, candidates: list[Candidate]) -> list[Candidate]:
        return [each for each in candidates if self.screenings[each.scene][self.leading].seems_to_fit(each.protocol)]

    def _exact_fits(self, candidates: list[Candidate]) -> list[Candidate]:
        for metric, (target, tolerance) in self.targets.items():
            scored = self._score(candidates, metric)
            candidates = [each for each in scored if abs(self.means[each][metric] - target) <= tolerance]
        return candidates

    def _score(self, candidates: list[Candidate], metric: str) -> list[Candidate]:
        """Score the candidates on all views, and give those that met no error."""
        for screening, group in self._by_screening(candidates, metric).items():
            means = screening.means(candidate.protocol for candidate in group)
            for candidate in group:
                if candidate.protocol in means:
                    self.means[candidate][metric] = means[candidate.protocol]
        return [candidate for candidate in candidates if metric in self.means[candidate]]

    def _by_screening(self, candidates: Iterable[Candidate], metric: str) -> dict[Screening, list[Candidate]]:
        groups = defaultdict(list)
        for candidate in candidates:
            groups[self.screenings[candidate.scene][metric]].append(candidate)
        return groups

    def _miss(self, candidate: Candidate) -> tuple[int, float]:
        """Count the targets from the first one that the candidate misses, and measure by how much it misses that."""
        estimate = self.screenings[candidate.scene][self.leading].estimates.get(self.families[candidate], math.nan)
        means = {self.leading: estimate} | self.means[candidate]
        for place, (metric, (target, tolerance)) in enumerate(self.targets.items()):
            if not (distance := abs(means.get(metric, math.nan) - target)) <= tolerance:
                return len(self.targets) - place, math.inf if math.isnan(distance) else distance
        # Only an estimate can fit here, and it is less trusted than an exact mean that fits the first target.
        return len(self.targets), tolerance


def _needed(candidates: Iterable[Candidate], fitting: Iterable[Candidate]) -> list[Candidate]:
    """Drop each candidate whose preset also fits with only some of its changes."""
    known = {(candidate.scene.preset.name, frozenset(candidate.changes)) for candidate in fitting}
    return [
        candidate
        for candidate in candidates
        if not any(
            (candidate.scene.preset.name, frozenset(fewer)) in known
            for count in range(len(candidate.changes))
            for fewer in itertools.combinations(candidate.changes, count)
        )
    ]


def _shared_settings(matches: Sequence[Candidate], default: Candidate, metrics: Sequence[str]) -> dict[str, str]:
    """Give the settings that all matches have and the default protocol has not. A shared background always counts."""
    facts = functools.cache(lambda key: facts_for(scenes[key]))
    scenes = {inputs_key(candidate.scene): candidate.scene for candidate in (*matches, default)}

    def settings(candidate: Candidate) -> dict[str, str]:
        scene, protocol, first_view = candidate.scene, candidate.protocol, facts(inputs_key(candidate.scene))
        left_out = {*irrelevant_axes(scene, protocol, first_view, metrics), *VIEW_AXES, *SIZE_AXES, "camera_file"}
        values = {axis: format_value(value) for axis, value in spelled_out(protocol).items() if axis not in left_out}
        if len(colours := {values[axis] for axis in BACKGROUNDS & values.keys()}) == 1:
            values = {axis: value for axis, value in values.items() if axis not in BACKGROUNDS}
            values = {"background": colours.pop(), **values}
        size = "{}×{}".format(*scored_size(scene, protocol, first_view))
        return {"views": f"{len(scene.views)} {scene.split}", "resolution": size, **values}

    usual = {axis: format_value(value) for axis, value in spelled_out(default.protocol).items()} | settings(default)
    first, *others = map(settings, matches)
    return {
        name: value
        for name, value in first.items()
        if all(other.get(name) == value for other in others) and (name == "background" or usual.get(name) != value)
    }


def _next_step(listed: Sequence[Match], targets: Targets, most_changes: int) -> str:
    nearest = listed[0]
    misses = {metric: abs(nearest.mean[metric] - target) for metric, (target, _) in targets.items()}
    metric = next((metric for metric, miss in misses.items() if not miss <= targets[metric][1]), next(iter(targets)))
    if metric != next(iter(targets)):
        fitted = label_of(next(iter(targets)))
        return (
            f"{fitted} fits, but {label_of(metric)} does not. The authors may compute {label_of(metric)} in a way of "
            f"their own: compare their code with `splatscore protocols {nearest.preset}`."
        )
    if most_changes < 2:
        return "Search more protocols with --changes 2."
    # Among thousands of changed protocols, one is often near by chance, so only the presets count here.
    preset = min(listed, key=lambda match: len(match.changes))
    if (miss := abs(preset.mean[metric] - targets[metric][0])) <= _BETWEEN_SEEDS.get(metric, 0):
        return (
            f"{preset.protocol} misses the {label_of(metric)} by only {format_score(metric, miss)}, and two training "
            "runs can differ by more. Audit the authors' own checkpoint or renders, or give one digit fewer."
        )
    return (
        "Check that the number is for this checkpoint and scene, and not a mean over scenes. Then give the authors' "
        "test views with --split, or their image size with --resolution."
    )
