"""Export the learned linear coefficients of LPIPS 0.1, and their licence, from the authors' `lpips` package.

Needs `pip install torch` and `pip install --no-deps lpips==0.1.4`.
"""

from importlib.metadata import distribution
from pathlib import Path

import numpy as np
import torch

TARGET = Path(__file__).parents[1] / "src/splatscore/metrics/lpips"

package = distribution("lpips")
coefficients = {}
for net in "vgg", "alex":
    state = torch.load(package.locate_file(f"lpips/weights/v0.1/{net}.pth"), map_location="cpu", weights_only=True)
    coefficients |= {f"{net}{stage}": state[f"lin{stage}.model.1.weight"].numpy().ravel() for stage in range(5)}
np.savez(TARGET / "linear.npz", **coefficients)
origin = f"linear.npz holds the linear coefficients from the lpips package {package.version}, under this licence:"
(TARGET / "NOTICE").write_text(f"{origin}\n\n{package.read_text('LICENSE')}")
