"""The masked forms of SSIM and LPIPS that DyCheck and ScanNet++ define."""

import numpy as np

from splatscore.compute.kernels import kernel
from splatscore.compute.threads import spans, spread
from splatscore.metrics.lpips.networks import Network
from splatscore.metrics.ssim import SsimForm
from splatscore.model.arrays import Floats, Image, as_floats, to_numpy

F = np.float32
_STRIP_ROWS = 96


def eroded(weights: Floats, side: int) -> Floats:
    """Keep the pixels whose square of this odd side lies fully inside the mask and inside the image."""
    return np.pad(_all_under_window(weights, side, stride=1, padding=0), side // 2)


def eroded_stage_masks(weights: Floats, network: Network) -> list[Floats]:
    """For each stage of the network, keep the features that no pixel outside the mask reaches, as ScanNet++ does."""
    masks = []
    for stage in network.stages:
        if stage.pool:
            weights = _all_under_window(weights, stage.pool, stride=2, padding=0)
        for layer in stage.convolutions:
            weights = _all_under_window(weights, layer.size, layer.stride, layer.padding)
        masks.append(weights)
    return masks


def _all_under_window(weights: Floats, side: int, stride: int, padding: int) -> Floats:
    """Follow a mask through one layer. An output is valid if all its inputs are, and the padding counts as valid."""
    valid = np.pad(weights > 0, padding, constant_values=True)
    for _ in range(2):
        valid = np.logical_and.reduce([valid[k : len(valid) - side + 1 + k : stride] for k in range(side)]).T
    return valid.astype(F)


def upsampled_mean(values: Floats, weights: Floats) -> float:
    """Upsample a coarse map bilinearly to the size of the weights, and take its weighted mean."""
    rows, columns = (_interpolation(coarse, fine) for coarse, fine in zip(values.shape, weights.shape, strict=True))
    # Moving the weights down to the map gives the same sum, without an image-sized map for each stage.
    return float((values * (rows @ weights @ columns.T)).sum(dtype=np.float64) / weights.sum(dtype=np.float64))


def _interpolation(coarse: int, fine: int) -> Floats:
    """Give the (coarse, fine) matrix of bilinear upsampling, with pixel centres aligned as in PyTorch."""
    positions = np.clip((np.arange(fine) + 0.5) * coarse / fine - 0.5, 0, coarse - 1)
    return np.asarray(np.maximum(0, 1 - np.abs(positions - np.arange(coarse)[:, None])), F)


def partial_ssim_map(render: Image, truth: Image, weights: Floats, form: SsimForm) -> Floats:
    """Compute DyCheck's map over whole windows. A window with no pixel inside the mask scores exactly 1."""
    planes = [np.ascontiguousarray(np.moveaxis(as_floats(to_numpy(image)), 2, 0)) for image in (render, truth)]
    mask, extra = np.ascontiguousarray(weights > 0, F), len(form.window) - 1
    out = np.zeros((len(mask) - extra, mask.shape[1] - extra), F)

    def strip(span: tuple[int, int]) -> None:
        rows = slice(span[0], span[1] + extra)
        for x, y in zip(*planes, strict=True):
            _add_partial_ssim(x[rows], y[rows], mask[rows], form.window, F(form.c1), F(form.c2), out[slice(*span)])

    spread(strip, spans(len(out), _STRIP_ROWS))
    out /= F(len(planes[0]))
    return out


@kernel
def _add_partial_ssim(x: Floats, y: Floats, mask: Floats, taps: Floats, c1: F, c2: F, out: Floats) -> None:
    """Blur five moments along the rows and then the columns. Each pass is divided by the share of taps in the mask."""
    width, size = out.shape[1], len(taps)
    moments, sums = np.empty((6, mask.shape[1]), F), np.empty((6, width), F)
    across = np.zeros((len(mask), 6, width), F)
    for row in range(len(mask)):
        for k in range(mask.shape[1]):
            a, b = x[row, k] * mask[row, k], y[row, k] * mask[row, k]
            moments[0, k], moments[1, k], moments[2, k], moments[3, k], moments[4, k] = a, b, a * a, b * b, a * b
            moments[5, k] = mask[row, k]
        for moment in range(6):
            target = across[row, moment]
            for tap in range(size):
                source, weight = moments[moment, tap:], taps[tap] if moment < 5 else F(1)
                for k in range(width):
                    target[k] += weight * source[k]
        counts = across[row, 5]
        for moment in range(5):
            target = across[row, moment]
            for k in range(width):
                target[k] *= F(size) / max(counts[k], F(1))
        for k in range(width):
            counts[k] = min(counts[k], F(1))
    for row in range(len(out)):
        for moment in range(6):
            target = sums[moment]
            for k in range(width):
                target[k] = 0
            for tap in range(size):
                source, weight = across[row + tap, moment], taps[tap] if moment < 5 else F(1)
                for k in range(width):
                    target[k] += weight * source[k]
        for k in range(width):
            gain = F(size) / max(sums[5, k], F(1))
            a, b = sums[0, k] * gain, sums[1, k] * gain
            variance_a, variance_b = max(sums[2, k] * gain - a * a, F(0)), max(sums[3, k] * gain - b * b, F(0))
            limit = np.sqrt(variance_a * variance_b)
            covariance = max(min(sums[4, k] * gain - a * b, limit), -limit)
            similar = (F(2) * a * b + c1) * (F(2) * covariance + c2)
            out[row, k] += similar / ((a * a + b * b + c1) * (variance_a + variance_b + c2))
