"""List the changes that lead from one protocol to another. Axes that only make sense together are one change."""

from collections.abc import Sequence
from dataclasses import dataclass

from splatscore.auditing.sides import pairing_of
from splatscore.auditing.workbench import facts_for, inputs_key
from splatscore.protocol.axes import differing_axes
from splatscore.protocol.truth import alpha_rule
from splatscore.protocol.values import format_value
from splatscore.scene.irrelevant import SIZE_AXES, VIEW_AXES, irrelevant_axes, scored_size
from splatscore.scene.scene import Scene

_BACKGROUND_AXES = ("truth_background", "render_background")
_ALPHA_AXES = ("truth_alpha", "photo_alpha")
_GROUPS = {
    "background": _BACKGROUND_AXES,
    "truth_alpha": _ALPHA_AXES,
    "antialiasing": ("antialiasing", "compensation"),
    "mask": ("mask", "mask_from_alpha", "mask_from_depth", "mask_downscale", "ssim_mask", "lpips_mask"),
    "psnr_at_zero": ("psnr_at_zero", "psnr_zero_mse"),
}
"""Changing part of a group gives a protocol that nobody uses, such as a white render against black ground truth."""


@dataclass(frozen=True)
class Change:
    """One line of an audit."""

    name: str
    axes: tuple[str, ...]
    before: str
    after: str


def list_changes(
    first: Scene, last: Scene, metrics: Sequence[str], *, trust_first_view: bool = True
) -> tuple[list[Change], dict[str, str]]:
    """Give the changes that may move a score, and for each other differing axis, the reason why it cannot."""
    differing, scenes = differing_axes(first.protocol, last.protocol), (first, last)
    facts = [facts_for(scene) for scene in scenes]
    in_first, in_last = (irrelevant_axes(s, s.protocol, f, metrics) for s, f in zip(scenes, facts, strict=True))
    # An irrelevant axis keeps its first value throughout, so it must be irrelevant at both ends.
    irrelevant = {axis: in_first[axis] for axis in differing if trust_first_view and axis in in_first.keys() & in_last}
    changes = []
    if view_axes := tuple(axis for axis in differing if axis in VIEW_AXES):
        before, after = (f"{len(scene.views)} {scene.split} views" for scene in scenes)
        paired_first, paired_last = pairing_of(first), pairing_of(last)
        if paired_first == paired_last:
            irrelevant |= dict.fromkeys(view_axes, f"both choose the same {first.split} views")
        else:
            is_renumbered = paired_first.keys() == paired_last.keys()
            changes.append(
                Change("split", view_axes, before, "the same views in another order" if is_renumbered else after)
            )
    if size_axes := tuple(axis for axis in differing if axis in SIZE_AXES):
        sizes = [(scored_size(s, s.protocol, f), f.size) for s, f in zip(scenes, facts, strict=True)]
        if trust_first_view and sizes[0] == sizes[1] and "crop_to" not in size_axes:
            irrelevant |= dict.fromkeys(size_axes, "both score at the same size")
        else:
            texts = ("{}×{}".format(*size) + (" as stored" if size == stored else " resized") for size, stored in sizes)
            changes.append(Change("resolution", size_axes, *texts))
    if trust_first_view and "camera_file" in differing and inputs_key(first) == inputs_key(last):
        irrelevant["camera_file"] = "both read the same cameras"

    remaining = [axis for axis in differing if axis not in {*irrelevant, *VIEW_AXES, *SIZE_AXES}]
    groups = dict(_GROUPS)
    # Dropping the ground truth's alpha shows the colour that is stored under it, which is another background.
    if sum(alpha_rule(scene.protocol, scene.dataset) == "drop" for scene in scenes) == 1 and {*remaining} & {
        *_BACKGROUND_AXES
    }:
        groups["background"] += groups.pop("truth_alpha")
    group_of = {axis: name for name, axes in groups.items() for axis in axes}
    for name in dict.fromkeys(group_of.get(axis, axis) for axis in remaining):
        axes = tuple(axis for axis in groups.get(name, [name]) if axis in remaining)
        if name == "background" and len(axes) > 1:
            changes.append(Change(name, axes, *map(_background_text, scenes)))
        else:
            changes.append(Change(axes[0], axes, *(_values_text(scene, axes) for scene in scenes)))
    return changes, irrelevant


def _values_text(scene: Scene, axes: Sequence[str]) -> str:
    """Give the first axis's value, and the others' in brackets."""
    first, *others = axes
    details = ", ".join(f"{axis}={format_value(getattr(scene.protocol, axis))}" for axis in others)
    return format_value(getattr(scene.protocol, first)) + (f" ({details})" if details else "")


def _background_text(scene: Scene) -> str:
    of_truth, of_render = (format_value(getattr(scene.protocol, axis)) for axis in _BACKGROUND_AXES)
    if alpha_rule(scene.protocol, scene.dataset) == "drop":
        return f"{of_render} (the ground truth's alpha is dropped)"
    return of_render if of_truth == of_render else f"{of_render} (the ground truth is on {of_truth})"
