"""Turn a frame and its prepared ground truth into the two images that the metrics compare."""

from dataclasses import dataclass, replace

import numpy as np

from splatscore.model.arrays import Array, Floats, Image, as_floats, beside, namespace, to_numpy
from splatscore.model.errors import InputError
from splatscore.model.frame import Frame
from splatscore.protocol.axes import BLACK, Protocol
from splatscore.protocol.correction import CORRECTIONS
from splatscore.protocol.pixels import flatten_render, quantise, to_linear
from splatscore.protocol.resolution import resize
from splatscore.protocol.truth import Truth


@dataclass(frozen=True, eq=False)
class Pair:
    render: Image
    truth: Image
    """It has the render's shape: (H, W, 3), or (H, W, 4) if alpha is scored."""
    weights: Floats | None = None
    """(H, W) weights of the pixels, if a mask limits the scores. They are always on the host."""


def resized_render(frame: Frame, truth: Truth, protocol: Protocol) -> Frame:
    """Resize the frame to the ground truth, if their sizes differ and the protocol allows it."""
    height, width = truth.image.shape[:2]
    if not protocol.resize_render or frame.colour.shape[:2] == (height, width):
        return frame
    alpha = (
        None if frame.alpha is None else resize(to_numpy(frame.alpha)[..., None], (width, height), "bicubic")[..., 0]
    )
    return Frame(colour=resize(to_numpy(frame.colour), (width, height), "bicubic"), alpha=alpha)


def finish_render(frame: Frame, protocol: Protocol) -> Image:
    """Put the frame on its background, then clamp and quantise it as the protocol says."""
    background = protocol.render_background
    assert background != "auto"
    if frame.alpha is None:
        return quantise(frame.colour, protocol.quantiser, clamp=protocol.clamp)
    behind = BLACK if background == "none" else background
    return flatten_render(as_floats(frame.colour), frame.alpha, behind, protocol.quantiser, clamp=protocol.clamp)


def crop(values: Array, protocol: Protocol) -> Array:
    """Cut an (H, W, ...) array to the part that the protocol scores."""
    if protocol.crop_half == "none" and not protocol.crop_border:
        return values
    middle, border = values.shape[1] // 2, protocol.crop_border
    kept = {"none": values, "left": values[:, :middle], "right": values[:, middle:]}[protocol.crop_half]
    if 2 * border >= min(kept.shape[:2]):
        raise InputError(f"The crop leaves nothing of a {values.shape[1]}×{values.shape[0]} image. Lower crop_border.")
    return kept[border : kept.shape[0] - border, border : kept.shape[1] - border]


def make_pair(frame: Frame, truth: Truth, protocol: Protocol, mask: Floats | None = None) -> Pair:
    """Build the pair. `mask` is the view's own; without one, a protocol that masks may use the ground truth's alpha."""
    return assemble_pair(finish_render(frame, protocol), frame.alpha, truth, protocol, mask)


def corrected_pair(frame: Frame, truth: Truth, protocol: Protocol, mask: Floats | None = None) -> Pair:
    """Build the pair with the protocol's colour correction, which comes before the quantiser and takes NumPy arrays."""
    render = as_floats(finish_render(frame, replace(protocol, quantiser="none")))
    height, width = render.shape[:2]
    weights = np.zeros((height, width), np.float32)
    # With an odd width the halves share the middle column, as they do in NerfBaselines.
    fitted = weights[:, : (width + 1) // 2] if protocol.correction_pixels == "left-half" else crop(weights, protocol)
    fitted[:] = 1
    # The other corrections follow their trainers, which fit on all pixels whatever the mask.
    if protocol.colour_correction == "affine" and (used := mask_in_use(truth, protocol, mask)) is not None:
        masked = weights * resize(to_numpy(used)[..., None], (width, height), "nearest")[..., 0]
        weights = masked if masked.any() else weights
    render = CORRECTIONS[protocol.colour_correction](render, as_floats(truth.image), weights)
    return assemble_pair(quantise(render, protocol.quantiser, clamp=True), frame.alpha, truth, protocol, mask)


def assemble_pair(
    render: Image, render_alpha: Floats | None, truth: Truth, protocol: Protocol, mask: Floats | None
) -> Pair:
    """Run the steps after `finish_render`, which treat both images alike. If one is on a device, the other joins it."""
    render = beside(render, truth.image)
    images = [
        render if truth.valid is None else render * beside(truth.valid, render)[..., None],
        beside(truth.image, render),
    ]
    if protocol.colour_space == "linear":
        images = [to_linear(image) for image in images]
    if protocol.alpha_channel and (truth_alpha := truth.alpha) is not None:
        if render_alpha is None:
            raise InputError("alpha_channel scores alpha, which this render lacks. Give RGBA renders, or turn it off.")
        alphas = quantise(render_alpha, protocol.quantiser, clamp=protocol.clamp), truth_alpha
        images = [
            namespace(image).dstack([as_floats(image), as_floats(beside(alpha, image))])
            for image, alpha in zip(images, alphas, strict=True)
        ]
    weights = None
    if (mask := mask_in_use(truth, protocol, mask)) is not None:
        images, weights = _apply_mask(images, mask, protocol)
    elif protocol.mask == "weighted":
        raise InputError("mask=weighted needs a mask or an alpha channel. Pass --truth-mask, or use mask=none.")
    return Pair(crop(images[0], protocol), crop(images[1], protocol), weights)


def requires_mask(protocol: Protocol) -> bool:
    """Test whether the protocol is a benchmark's whose scores are defined only on a mask. Plain zeroing is not."""
    return protocol.mask in {"binary", "white"} or (protocol.mask == "zeroed" and protocol.mask_from_depth)


def mask_in_use(truth: Truth, protocol: Protocol, mask: Floats | None) -> Floats | None:
    if protocol.mask == "none":
        return None
    return truth.alpha if mask is None and (protocol.mask_from_alpha or protocol.mask == "weighted") else mask


def _apply_mask(images: list[Image], mask: Floats, protocol: Protocol) -> tuple[list[Image], Floats | None]:
    """Give the images as the protocol masks them, and the weights of the pixels that it scores."""
    height, width = mask.shape
    if images[0].shape[:2] != (height, width):
        # Only mask_downscale leaves the mask at a size of its own.
        images = [beside(resize(to_numpy(image), (width, height), "bicubic"), image) for image in images]
    if protocol.mask in {"zeroed", "white"}:
        shares = beside(mask, images[0])[..., None]
        images = [as_floats(image) * shares for image in images]
        if protocol.mask == "zeroed":
            return images, None
        images = [image + (1 - shares) for image in images]
    weights = to_numpy(crop(mask, protocol))
    if protocol.mask != "weighted":
        weights = (weights == 1 if protocol.mask == "white" else weights > 0).astype(np.float32)
    if not weights.any():
        raise InputError(
            f"mask={protocol.mask} needs a mask that covers something, and one view's mask leaves no pixel to score. "
            "Check the masks, or use mask=none."
        )
    return images, weights
