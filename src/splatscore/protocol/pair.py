"""From a frame and its prepared truth to the two images that the metrics see."""

from dataclasses import dataclass, replace

from splatscore.model.arrays import Array, Floats, Image, as_floats, beside, namespace, to_numpy
from splatscore.model.errors import InputError
from splatscore.model.frame import Frame
from splatscore.protocol.axes import BLACK, Protocol
from splatscore.protocol.correction import correct_affine, correct_quadratic
from splatscore.protocol.pixels import flatten_render, quantise, to_linear
from splatscore.protocol.truth import Truth


@dataclass(frozen=True, eq=False)
class Pair:
    render: Image
    truth: Image
    """Of the render's shape: (H, W, 3), or (H, W, 4) where alpha is scored."""
    weights: Floats | None = None
    """(H, W), where a mask weights the means. Always on the host."""

    def on_host(self) -> "Pair":
        return replace(self, render=to_numpy(self.render), truth=to_numpy(self.truth))


def finish_render(frame: Frame, protocol: Protocol) -> Image:
    """The frame on its background, clamped and quantised as the protocol says."""
    background = protocol.render_background
    assert background != "auto"
    if frame.alpha is None:
        return quantise(frame.colour, protocol.quantiser, clamp=protocol.clamp)
    behind = BLACK if background == "none" else background
    return flatten_render(as_floats(frame.colour), frame.alpha, behind, protocol.quantiser, clamp=protocol.clamp)


def crop(values: Array, protocol: Protocol) -> Array:
    """The part of an (H, W, ...) array that the protocol scores."""
    middle, border = values.shape[1] // 2, protocol.crop_border
    kept = {"none": values, "left": values[:, :middle], "right": values[:, middle:]}[protocol.crop_half]
    if 2 * border >= min(kept.shape[:2]):
        raise InputError(f"The crop leaves nothing of a {values.shape[1]}×{values.shape[0]} image. Lower crop_border.")
    return kept[border : kept.shape[0] - border, border : kept.shape[1] - border]


def make_pair(frame: Frame, truth: Truth, protocol: Protocol, mask: Floats | None = None) -> Pair:
    """`mask` is the view's own, on the truth's pixels. Without one, a protocol that masks uses the truth's alpha."""
    return assemble_pair(finish_render(frame, protocol), frame.alpha, truth, protocol, mask)


def corrected_pair(frame: Frame, truth: Truth, protocol: Protocol, mask: Floats | None = None) -> Pair:
    """As `make_pair`, with the protocol's colour correction before the quantiser. It is fitted on the host."""
    frame, truth = frame.on_host(), truth.on_host()
    render = as_floats(finish_render(frame, replace(protocol, quantiser="none"))).copy()
    correct = correct_affine if protocol.colour_correction == "affine" else correct_quadratic
    crop(render, protocol)[:] = correct(crop(render, protocol), as_floats(crop(truth.image, protocol)))
    return assemble_pair(quantise(render, protocol.quantiser, clamp=True), frame.alpha, truth, protocol, mask)


def assemble_pair(
    render: Image, render_alpha: Floats | None, truth: Truth, protocol: Protocol, mask: Floats | None
) -> Pair:
    """The steps after `finish_render`, which treat both images alike. If either is on a device, the other joins it."""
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
    if protocol.mask == "weighted":
        weights = truth.alpha if mask is None else mask
        if weights is None or not (weights := to_numpy(crop(weights, protocol))).any():
            raise InputError("mask=weighted needs a mask or an alpha channel that covers something. Use mask=none.")
    elif (
        protocol.mask == "zeroed"
        and (mask := truth.alpha if mask is None and protocol.mask_from_alpha else mask) is not None
    ):
        mask = beside(mask, render)
        images = [as_floats(image) * mask[..., None] for image in images]
    return Pair(crop(images[0], protocol), crop(images[1], protocol), weights)
