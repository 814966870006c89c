"""Say in one line where a benchmark's own rule can mislead, and where a mask is unused.

Each check reads the protocol's axes, so it also covers a protocol that a user puts together.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from splatscore.formats.images import image_size
from splatscore.model.finding import Finding
from splatscore.protocol.axes import HOLDOUT_RULE, Protocol
from splatscore.protocol.holdout import HoldoutRule, rule_named
from splatscore.results.result import Result
from splatscore.scene.scene import Scene


@dataclass(frozen=True)
class ViewSizes:
    """The (H, W) of a view's prepared ground truth, and of its mask if it has one."""

    truth: tuple[int, ...]
    mask: tuple[int, ...] | None


def with_caveats(result: Result, scene: Scene, sizes: Sequence[ViewSizes]) -> Result:
    protocol = scene.protocol
    masked = [size for size in sizes if size.mask]
    rules = [*(_mask_rules(protocol, masked) if masked else ()), *_resized_renders(result, scene, sizes)]
    if protocol.psnr_values == "nonzero" and "psnr" in result.mean:
        rules.append("PSNR leaves out every value at which the ground truth is 0, so errors there cost nothing.")
    findings = list(result.findings)
    if protocol.mask == "none" and "truth_mask" in scene.details:
        message = "The protocol uses no mask, so --truth-mask does not change the scores of whole images."
        fix = "--set mask=weighted, or the benchmark's --protocol"
        findings.append(Finding("mask-unused", "warning", message, fix=fix))
    held_out, rule = result.held_out, _applied_rule(scene)
    if rule and rule.trains_on_test_views:
        held_out = False
        rules.append("These frames were used for mapping, so the scores do not measure novel views.")
    elif rule and rule.needs_keyframes and not protocol.keyframes:
        held_out = None
        message = "The benchmark leaves out keyframes. None were given, so some of these frames were used for mapping."
        findings.append(Finding("keyframes-unknown", "warning", message, fix="--set keyframes=RUN/plot/trj_final.json"))
    findings += [Finding("benchmark-rule", "info", message) for message in rules]
    return replace(result, held_out=held_out, findings=findings)


def _applied_rule(scene: Scene) -> HoldoutRule | None:
    """Find the holdout rule that chose the views, if one did."""
    protocol = scene.protocol
    if HOLDOUT_RULE.fullmatch(protocol.split):
        return rule_named(protocol.split)
    is_applied = scene.split == "test" and scene.dataset.can_be_split and not protocol.own_split
    return rule_named(protocol.holdout) if is_applied else None


def _mask_rules(protocol: Protocol, masked: Sequence[ViewSizes]) -> Iterator[str]:
    if protocol.ssim_mask == "partial":
        yield "This SSIM gives 1 to every window outside the mask, so a smaller mask raises it."
    if protocol.mask == "white" and "ignored" in {protocol.ssim_mask, protocol.lpips_mask}:
        yield "SSIM and LPIPS include the white area outside the mask, so a smaller object gets better scores."
    if protocol.mask == "zeroed" and protocol.mask_from_depth:
        yield "Pixels without depth are black in both images and count as perfect, so missing depth raises the scores."
    if resized := next((size for size in masked if size.mask != size.truth), None):
        assert resized.mask
        yield (
            f"Both images were resized from {_text(resized.truth)} to {_text(resized.mask)}, which is the mask's size "
            f"divided by {protocol.mask_downscale}. To use masks as they are, pass --set mask_downscale=1."
        )


def _resized_renders(result: Result, scene: Scene, sizes: Sequence[ViewSizes]) -> Iterator[str]:
    if not scene.protocol.resize_render:
        return
    renders = (scene.prediction.saved.get(view.name) for view in result.views)
    paths = [(render.path, size) for render, size in zip(renders, sizes, strict=True) if render and render.path]
    if count := sum(image_size(path)[::-1] != size.truth for path, size in paths if path.is_file()):
        yield f"{count} of the {len(sizes)} renders have another size than their ground truth, and were resized to it."


def _text(size: tuple[int, ...]) -> str:
    return f"{size[1]}×{size[0]}"
