"""LPIPS in plain PyTorch, written from its definition."""

import numpy as np
import torch
from torch import nn

from splatscore.metrics.lpips.networks import Weights
from splatscore.metrics.lpips.weights import linear_weights

TAPS = {"vgg": (3, 8, 15, 22, 29), "alex": (1, 4, 7, 9, 11)}


def feature_stack(net):
    """torchvision's `features`, up to the last ReLU."""
    if net == "alex":
        return nn.Sequential(
            *(nn.Conv2d(3, 64, 11, 4, 2), nn.ReLU(True), nn.MaxPool2d(3, 2)),
            *(nn.Conv2d(64, 192, 5, 1, 2), nn.ReLU(True), nn.MaxPool2d(3, 2)),
            *(nn.Conv2d(192, 384, 3, 1, 1), nn.ReLU(True)),
            *(nn.Conv2d(384, 256, 3, 1, 1), nn.ReLU(True)),
            *(nn.Conv2d(256, 256, 3, 1, 1), nn.ReLU(True)),
        )
    layers, inputs = [], 3
    for outputs, count in (64, 2), (128, 2), (256, 3), (512, 3), (512, 3):
        for _ in range(count):
            layers += [nn.Conv2d(inputs, outputs, 3, 1, 1), nn.ReLU(True)]
            inputs = outputs
        layers.append(nn.MaxPool2d(2))
    return nn.Sequential(*layers[:-1])


def random_weights(net, seed=0):
    """Seeded stand-ins, for checking the arithmetic where the real weights cannot be had."""
    random, convolutions = np.random.default_rng(seed), {}
    for index, layer in enumerate(feature_stack(net)):
        if isinstance(layer, nn.Conv2d):
            kernel = random.standard_normal(layer.weight.shape, np.float32) * (2 / layer.weight[0].numel()) ** 0.5
            convolutions[index] = kernel, random.standard_normal(len(kernel), np.float32) / 10
    return Weights(net, convolutions, linear_weights(net))


class PlainLpips(nn.Module):
    def __init__(self, weights, *, signed=True, epsilon_inside=False):
        super().__init__()
        self.stack, self.taps = feature_stack(weights.net), TAPS[weights.net]
        self.signed, self.epsilon_inside = signed, epsilon_inside
        self.linear = [torch.tensor(values).view(1, -1, 1, 1) for values in weights.linear]
        for index, (kernel, bias) in weights.convolutions.items():
            self.stack[index].load_state_dict({"weight": torch.tensor(kernel), "bias": torch.tensor(bias)})

    def features(self, x):
        shift, scale = torch.tensor([[-0.030, -0.088, -0.188], [0.458, 0.448, 0.450]]).view(2, 3, 1, 1)
        x, found = ((2 * x - 1 if self.signed else x) - shift) / scale, []
        for index, layer in enumerate(self.stack):
            x = layer(x)
            if index in self.taps:
                squares = (x * x).sum(1, keepdim=True)
                found.append(x / ((squares + 1e-8).sqrt() if self.epsilon_inside else squares.sqrt() + 1e-10))
        return found

    @torch.no_grad()
    def forward(self, render, truth):
        stages = zip(self.features(render), self.features(truth), self.linear, strict=True)
        return sum(nn.functional.conv2d((a - b) ** 2, linear).mean() for a, b, linear in stages)


def as_batch(image):
    """(H, W, 3) bytes as (1, 3, H, W) floats."""
    return torch.tensor(image).permute(2, 0, 1)[None].contiguous() / 255
