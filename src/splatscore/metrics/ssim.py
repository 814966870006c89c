"""Structural similarity, in each of the forms that trainers use."""

import functools
from dataclasses import dataclass

import numpy as np

from splatscore.compute.kernels import inline, kernel
from splatscore.compute.lanewise import absolute, maximum, minimum
from splatscore.compute.simd import LANES, Lanes, aligned_zeros, fill, item, lane_bits, load, store
from splatscore.compute.threads import spans, spread
from splatscore.model.arrays import Array, Floats, Image, as_floats, read_only
from splatscore.model.errors import InputError
from splatscore.protocol.axes import Protocol

F = np.float32
TAPS = 11
_REACH = TAPS // 2
_OFFSETS = np.arange(TAPS) - _REACH
_WINDOWS = {
    "gaussian": np.exp(-(_OFFSETS**2) / 4.5),
    "narrow": np.exp(-1.125 * _OFFSETS**2),
    "lopsided": np.exp(-(((np.arange(TAPS) - TAPS) // 2) ** 2) / 4.5),
    "ngp": np.array([0.120078, 0.233881, 0.292082, 0.233881, 0.120078]),
    "uniform-7": np.ones(7),
}
LUMA = (0.2126, 0.7152, 0.0722)

_STRIP_ROWS = 100
_WORTH_A_THREAD = 200_000
"""Scoring this many values takes about as long as handing work to another thread."""
_BLOCK = 9 * LANES
"""So many values of a row are blurred together. Eleven such rows of four moments fit the first-level cache."""
_LINE = _BLOCK + 3 * LANES


@dataclass(frozen=True, kw_only=True)
class SsimForm:
    """A protocol's SSIM axes as numbers."""

    window: Floats
    """The taps of one axis, which add up to 1."""
    border: str
    margin: int
    """Pixels that the map lacks on each side."""
    c1: float
    c2: float
    """For sample variances this constant is scaled down, which gives the same result as scaling them up."""
    clip_variance: bool
    clamp: bool


def ssim_form(protocol: Protocol, size: tuple[int, ...], data_range: float = 1.0) -> SsimForm:
    """Build the form for images of `size` (H, W), which must be large enough for it."""
    window = _WINDOWS[protocol.ssim_window].astype(F)
    margin = len(window) // 2 if protocol.ssim_border == "valid" else 0
    if min(size) <= 2 * margin:
        raise InputError(
            f"SSIM needs at least {len(window)} pixels a side, and the images are {size[1]}×{size[0]}. "
            "Score larger images, or leave ssim out of --metrics."
        )
    samples = len(window) ** 2
    return SsimForm(
        window=window / F(window.sum(dtype=np.float64)),
        border=protocol.ssim_border,
        margin=margin,
        c1=(protocol.ssim_k1 * data_range) ** 2,
        c2=(protocol.ssim_k2 * data_range) ** 2 * ((samples - 1) / samples if protocol.ssim_sample_covariance else 1),
        clip_variance=protocol.ssim_clip_variance,
        clamp=protocol.ssim_clamp,
    )


def padded_indices(length: int, form: SsimForm, reach: int) -> Array:
    """Give the source index of each position along a padded axis. -1 stands for zero."""
    return _padded_range(length, reach - form.margin, form.border)


@functools.lru_cache(64)
def _padded_range(length: int, extra: int, border: str) -> Array:
    indices = np.arange(length)
    if border == "mirror":
        return np.pad(indices, extra, mode="reflect")
    if border == "symmetric":
        return np.pad(indices, extra, mode="symmetric")
    return np.pad(indices, extra, constant_values=-1)


@inline
def similarity_terms(
    mean_x: Lanes, mean_y: Lanes, squares: Lanes, gap_squares: Lanes, c1: F, c2: F, least_variance: F
) -> tuple[Lanes, Lanes]:
    """Compute the luminance and structure terms from local means of x, y, x² + y² and (x − y)².

    Written as shortfalls from 1, they need four moments and not five, and equal images give exactly 1.
    """
    mean_squares, gap = mean_x * mean_x + mean_y * mean_y, (mean_x - mean_y) * (mean_x - mean_y)
    variances = maximum(squares - mean_squares, least_variance)
    return F(1) - gap / (mean_squares + c1), F(1) - (gap_squares - gap) / (variances + c2)


def structural_similarity(
    render: Image, truth: Image, form: SsimForm, *, keep_map: bool = False, structure_only: bool = False
) -> tuple[Array, Floats | None]:
    """Compute the mean SSIM of each channel of two (H, W, C) images, and on request the map averaged over channels."""
    height, width, channels = truth.shape
    rows, columns = padded_indices(height, form, _REACH), padded_indices(width, form, _REACH)
    out_height, out_width = height - 2 * form.margin, width - 2 * form.margin
    taps = np.zeros(TAPS, F)
    taps[_REACH - len(form.window) // 2 :][: len(form.window)] = form.window
    limits = F(0 if form.clip_variance else -np.inf), F(1 if form.clamp else np.inf)
    images = [np.ascontiguousarray(image if image.dtype == np.uint8 else as_floats(image)) for image in (render, truth)]
    stride = -(-out_width * channels // _BLOCK) * _BLOCK
    whole_map = np.empty((out_height, out_width), F) if keep_map else None

    def strip(span: tuple[int, int]) -> Array:
        count = span[1] - span[0]
        padded = np.empty((2, count + 2 * _REACH, stride + _LINE - _BLOCK), F)
        for image, out in zip(images, padded, strict=True):
            _copy_padded(
                read_only(image.reshape(height, -1)), rows[span[0] :], columns, _REACH - form.margin, channels, out
            )
        values, sums = np.empty((count if keep_map else 0, stride), F), np.zeros(stride, F)
        scratch = aligned_zeros(4 * _LINE + 4 * TAPS * _BLOCK)
        _similarity(
            padded[0], padded[1], channels, taps, F(form.c1), F(form.c2), *limits, structure_only, scratch, sums, values
        )
        if whole_map is not None:
            planes = values[:, : out_width * channels].reshape(count, out_width, channels)
            whole_map[span[0] : span[1]] = sum(planes[..., channel] for channel in range(channels)) / channels
        return np.array([sums[k : out_width * channels : channels].sum(dtype=np.float64) for k in range(channels)])

    strips = spans(out_height, _STRIP_ROWS)
    shortfalls = np.sum(spread(strip, strips) if truth.size > _WORTH_A_THREAD else [*map(strip, strips)], axis=0)
    return 1 - shortfalls / (out_height * out_width), whole_map


@kernel
def _copy_padded(image: Array, rows: Array, columns: Array, extra: int, channels: int, out: Floats) -> None:
    white = F(255) if image.itemsize == 1 else F(1)
    for y in range(len(out)):
        line = out[y]
        filled = line[len(columns) * channels if rows[y] >= 0 else 0 :]
        for x in range(len(filled)):
            filled[x] = 0
        if rows[y] < 0:
            continue
        source, middle = image[rows[y]], line[extra * channels :]
        for x in range(len(source)):
            middle[x] = F(source[x]) / white
        for edge in range(2 * extra):
            x = edge if edge < extra else len(columns) - 2 * extra + edge
            for channel in range(channels):
                line[x * channels + channel] = middle[columns[x] * channels + channel] if columns[x] >= 0 else 0


@inline
def _blur(values: Floats, taps: Floats, at: int, step: int, apart: int) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """Blur four moments that are stored `apart` from each other. The taps are `step` apart."""
    a = b = c = d = fill(0)
    for tap in range(TAPS):
        here, weight = at + tap * step, item(taps, tap)
        a += weight * load(values, here)
        b += weight * load(values, here + apart)
        c += weight * load(values, here + 2 * apart)
        d += weight * load(values, here + 3 * apart)
    return a, b, c, d


@inline
def _store_four(values: Floats, at: int, apart: int, moments: tuple[Lanes, Lanes, Lanes, Lanes]) -> None:
    for index in range(4):
        store(values, at + index * apart, moments[index])


@inline
def _are_equal(render: Floats, truth: Floats, left: int) -> bool:
    """Test whether a block is the same in both images, as empty background often is. Its SSIM is then 1."""
    for row in range(left, render.size, render.shape[1]):
        gaps = fill(0)
        for at in range(row, row + _LINE, LANES):
            gaps += absolute(load(render, at) - load(truth, at))
        if lane_bits(gaps > F(0)):
            return False
    return True


@kernel
def _similarity(
    render: Floats,
    truth: Floats,
    channels: int,
    taps: Floats,
    c1: F,
    c2: F,
    least_variance: F,
    largest: F,
    structure_only: bool,
    scratch: Floats,
    shortfalls: Floats,
    values: Floats,
) -> None:
    """Add each column's shortfall from 1 to `shortfalls`, and fill `values` unless it is empty."""
    ring = 4 * _LINE
    turned = np.empty(TAPS, F)
    for left in range(0, len(shortfalls), _BLOCK):
        if not len(values) and _are_equal(render, truth, left):
            continue
        for y in range(len(render)):
            for x in range(0, _LINE, LANES):
                a, b = (load(render, y * render.shape[1] + left + x), load(truth, y * render.shape[1] + left + x))
                _store_four(scratch, x, _LINE, (a, b, a * a + b * b, (a - b) * (a - b)))
            for x in range(0, _BLOCK, LANES):
                _store_four(scratch, ring + y % TAPS * 4 * _BLOCK + x, _BLOCK, _blur(scratch, taps, x, channels, _LINE))
            if y < TAPS - 1:
                continue
            # The ring's rows stay where they are, and the window turns to meet them.
            for tap in range(TAPS):
                turned[(y + 1 + tap) % TAPS] = taps[tap]
            for x in range(0, _BLOCK, LANES):
                mean_x, mean_y, squares, gaps = _blur(scratch, turned, ring + x, 4 * _BLOCK, _BLOCK)
                luminance, structure = similarity_terms(mean_x, mean_y, squares, gaps, c1, c2, least_variance)
                value = maximum(minimum(structure if structure_only else luminance * structure, largest), -largest)
                store(shortfalls, left + x, load(shortfalls, left + x) + (F(1) - value))
                if len(values):
                    store(values, (y - TAPS + 1) * len(shortfalls) + left + x, value)
