"""Read results from older versions as what they were, and keep apart scores that a later fix has moved.

A fix that changes the views, the prepared ground truth or a scoring axis needs no entry here, because the signature
shows it. `FIXES` lists the others, which change how a model is rendered or how renders are paired.

The old version did not record what it overlooked. So the new result of the same scene shows which fixes matter for that
kind of input. A CSV holds only the scores, the views' names and the signature, and shows much less.
"""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from splatscore.protocol.axes import axes_of
from splatscore.protocol.splits import natural_key
from splatscore.results.result import Result

Version = tuple[int, ...]

_VERSION = re.compile(r"\|\s*v(\d+)\.(\d+)[^|]*$")
_PRESETS_BEFORE_0_2 = {
    "lichtfeld": ["truth_alpha=drop"],
    "brush": ["holdout_order=name", "camera_file=usual"],
    "brush-0.3": ["holdout_order=name", "camera_file=usual", "undistort=crop"],
    "splatfacto": ["alpha_order=before-resize"],
    "nerfacto": ["alpha_order=before-resize"],
}
"""The values that these presets had in 0.1, where they differ from today's."""


@dataclass(frozen=True)
class Fix:
    version: Version
    """The first version that has the fix."""
    subject: str
    may_affect: Callable[[Result, Result], bool]
    """Takes a result from before the fix and one from after it. Tests whether the fix concerns their input."""


def _has_finding(*codes: str) -> Callable[[Result, Result], bool]:
    return lambda *results: any(finding.code in codes for result in results for finding in result.findings)


def _was_measured(name: str) -> Callable[[Result, Result], bool]:
    return lambda _, new: name in new.decisions and new.decisions[name].source == "measured"


def _antialiasing_was_missed(old: Result, new: Result) -> bool:
    """0.1 turned antialiasing on only if training views showed it clearly."""
    decision = new.decisions.get("antialiasing")
    if not decision or decision.value != "on":
        return False
    is_newly_found = decision.source == "assumed" or (decision.source == "measured" and "training" not in decision.text)
    was_rendered = old.inputs.get("prediction", {}).get("kind") == "splats"
    return bool(is_newly_found and was_rendered and old.protocol.get("antialiasing") == "off")


def _same_model_scores_differently(old: Result, new: Result) -> bool:
    """Catch a moved score by its effect, whichever fix moved it."""
    hashes = [result.inputs.get("prediction", {}).get("hash") for result in (old, new)]
    is_same_task = (
        hashes[0] and hashes[0] == hashes[1] and old.truth_hash == new.truth_hash and old.preset == new.preset
    )
    return bool(is_same_task and abs(old.mean.get("psnr", math.nan) - new.mean.get("psnr", math.nan)) > 1e-3)


def _views_were_numbered(old: Result, new: Result) -> bool:
    names = [{view.name for view in result.views} for result in (old, new)]
    return names[0] != names[1] and len(names[0]) == len(names[1]) and all(name.isdecimal() for name in names[0])


def have_same_scores(a: Mapping[str, float], b: Mapping[str, float]) -> bool:
    """Test whether two results have the same PSNR, or else the same other means. Then no fix has moved them."""
    shared = a.keys() & b.keys() & {"psnr"} or (a.keys() & b.keys()) - {"splats", "bytes"}
    return bool(shared) and all(math.isclose(a[name], b[name], rel_tol=1e-6, abs_tol=1e-6) for name in shared)


def _is_from_csv(result: Result) -> bool:
    return not result.inputs


def _world_frame_may_be_wrong(old: Result, new: Result) -> bool:
    """Test whether the trainer moved the world. An old result in JSON has a finding if its frame was in doubt."""
    frame = new.decisions.get("world_frame")
    return _is_from_csv(old) and bool(frame and frame.source != "flag" and "world_frame" in new.details)


def _rendered_by_other_rules(old: Result, new: Result) -> bool:
    """Test whether the signatures show two kinds of prediction, so that the new result says nothing of a CSV."""
    axes = axes_of("rasteriser")
    # A signature leaves out antialiasing that is off, and a CSV then has the preset's "auto".
    rules = [[str(result.protocol.get(axis)).replace("auto", "off") for axis in axes] for result in (old, new)]
    return _is_from_csv(old) and rules[0] != rules[1]


def _input_is_unknown(old: Result, new: Result) -> bool:
    """Test whether the new result is a CSV too, unless it is of a folder of images that pair in only one way."""
    names = [view.name for view in old.views]
    are_numbered_otherwise = all(map(str.isdecimal, names)) and sorted(map(int, names)) != list(range(len(names)))
    has_two_orders = sorted(names) != sorted(names, key=natural_key) and not all(map(str.isdecimal, names))
    return _is_from_csv(new) and (old.split != "all" or are_numbered_otherwise or has_two_orders)


FIXES = (
    Fix((0, 2), "the choice of the world frame", _has_finding("world-frame-unknown", "world-frame-unchecked")),
    Fix((0, 2), "how plain opacities and scales are read", _has_finding("plain-opacity", "plain-scales")),
    Fix((0, 2), "how antialiasing is measured", _antialiasing_was_missed),
    Fix((0, 2), "how the dilation is chosen", _was_measured("dilation")),
    Fix((0, 2), "how renders are paired with views", _was_measured("pairing")),
    Fix((0, 2), "the names of the views in a run's saved renders", _views_were_numbered),
    Fix((0, 2), "the score of this prediction", _same_model_scores_differently),
    Fix((0, 2), "the choice of the world frame, which a CSV does not show", _world_frame_may_be_wrong),
    Fix((0, 2), "how a model's rendering rules are found", _rendered_by_other_rules),
    Fix(
        (0, 2),
        "how some inputs are rendered or paired, and only a new result in JSON shows whether these are among them",
        _input_is_unknown,
    ),
)


def version_of(signature: str) -> Version | None:
    """Read the major and minor version from a signature."""
    match = _VERSION.search(signature)
    return (int(match[1]), int(match[2])) if match else None


def _is_before(signature: str, version: Version) -> bool:
    return (version_of(signature) or version) < version


def upgraded_signature(signature: str) -> str:
    """Spell an old signature's settings with today's names. In 0.1, `affine` meant what is now `inverse-affine`."""
    if not _is_before(signature, (0, 2)):
        return signature
    return signature.replace("|colour_correction=affine|", "|colour_correction=inverse-affine|")


def former_settings(preset: str, signature: str) -> list[str]:
    """List the settings that give a preset the values that it had when the signature was made."""
    return _PRESETS_BEFORE_0_2.get(preset, []) if _is_before(signature, (0, 2)) else []


def upgraded_result(result: Result) -> Result:
    """Describe a stored result with today's axis values. Its scores and hashes stay as they are."""
    if not _is_before(result.signature, (0, 2)):
        return result
    protocol = dict(result.protocol)
    if protocol.get("colour_correction") == "affine":
        protocol["colour_correction"] = "inverse-affine"
    is_photos = result.inputs.get("truth", {}).get("kind", "images") not in {"blender", "images"}
    if is_photos and protocol.get("photo_alpha") == "drop" != protocol.get("truth_alpha"):
        # 0.1 resized such photos before it dropped their alpha, whatever alpha_order said.
        protocol["alpha_order"] = "after-resize"
    return replace(result, protocol=protocol, signature=upgraded_signature(result.signature))


def moved_scores(a: Result, b: Result) -> list[str]:
    """Name the first fix that lies between the two results and may affect them. The list is empty if none does."""
    if have_same_scores(a.mean, b.mean):
        return []
    old, new = sorted((a, b), key=lambda result: version_of(result.signature) or (1 << 30,))
    return [
        f"the version ({_dotted(fix.version)} changed {fix.subject}; score {old.name} again)"
        for fix in FIXES
        if _is_before(old.signature, fix.version)
        and not _is_before(new.signature, fix.version)
        and fix.may_affect(old, new)
    ][:1]


def _dotted(version: Version) -> str:
    return ".".join(map(str, version))
