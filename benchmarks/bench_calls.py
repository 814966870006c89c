"""What a call from a training loop costs, beside the same metrics in PyTorch."""

import torch

import splatscore
from benchmarks.harness import Row, race
from benchmarks.pytorch_metrics import ssim


def rows():
    torch.manual_seed(0)
    for count, side, target in (1, 128, "3x"), (1, 400, ""), (16, 256, ""):
        truth = torch.rand(count, 3, side, side)
        render = (truth + 0.05 * torch.randn_like(truth)).clamp(0, 1)
        meter = splatscore.Evaluator(metrics="psnr,ssim")
        functions, evaluator, peer = race(
            lambda x=render, y=truth: (splatscore.psnr(x, y), splatscore.ssim(x, y)),
            lambda x=render, y=truth, meter=meter: meter.update(x, y),
            lambda x=render, y=truth: (-10 * torch.log10(((x - y) ** 2).mean()).item(), ssim(x, y).item()),
            rounds=200 if side == 128 else 15,
        )
        yield Row(f"psnr() and ssim(), {count} × {side}² tensors", functions, "PyTorch", peer, target)
        yield Row(f"Evaluator.update, {count} × {side}² tensors", evaluator, "PyTorch", peer, target)
