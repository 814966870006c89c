"""The usual way to score a run: PyTorch, pair by pair, with the formulas of Inria's metrics.py.

python -m benchmarks.pytorch_metrics RENDERS TRUTH
"""

import sys
from pathlib import Path

import numpy as np
import PIL.Image
import torch

from splatscore.metrics.lpips.weights import locate_weights, read_weights
from tests.support.reference_lpips import PlainLpips, as_batch


def ssim(x, y):
    taps = torch.exp(-((torch.arange(11) - 5) ** 2) / 4.5)
    window = torch.outer(taps / taps.sum(), taps / taps.sum()).expand(3, 1, 11, 11).contiguous()

    def blur(values):
        # Padding inside the convolution, as Inria does, takes a path many times as slow on some processors.
        return torch.nn.functional.conv2d(torch.nn.functional.pad(values, [5] * 4), window, groups=3)

    mx, my = blur(x), blur(y)
    vx, vy, covariance = blur(x * x) - mx**2, blur(y * y) - my**2, blur(x * y) - mx * my
    return ((2 * mx * my + 1e-4) * (2 * covariance + 9e-4) / ((mx**2 + my**2 + 1e-4) * (vx + vy + 9e-4))).mean()


def vgg_lpips(**form):
    return PlainLpips(read_weights("vgg", locate_weights("vgg")), **form)


if __name__ == "__main__":
    renders, truth = map(Path, sys.argv[1:])
    # Inria's script builds the network anew for every pair. Building it once flatters this peer.
    lpips, scores = vgg_lpips(signed=False), []
    for file in sorted(renders.iterdir()):
        x, y = (as_batch(np.asarray(PIL.Image.open(path))[..., :3]) for path in (file, truth / file.name))
        scores.append([-10 * torch.log10(((x - y) ** 2).mean()), ssim(x, y), lpips(x, y)])
    print(torch.tensor(scores).mean(dim=0).tolist())
