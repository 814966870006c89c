"""A model from a trainer's own parameters, as arrays or tensors."""

from typing import Any

import numpy as np

from splatscore.formats.splats.assembly import Span, assemble, in_mode, sigmoid
from splatscore.model.arrays import to_numpy
from splatscore.model.errors import InputError
from splatscore.model.splats import Splats

_SHAPES: dict[str, tuple[str, list[tuple[int, ...]]]] = {
    "means": ("(N, 3)", [(3,)]),
    "log_scales": ("(N, 3) or (N, 2)", [(3,), (2,)]),
    "quats": ("(N, 4)", [(4,)]),
    "opacity_logits": ("(N,) or (N, 1)", [(), (1,)]),
    "sh": ("(N, 3) or (N, K, 3)", [(3,), *((k, 3) for k in range(1, 26))]),
    "sh_rest": ("(N, K, 3)", [(k, 3) for k in range(25)]),
}


def splats_from_parameters(
    *, means: Any, log_scales: Any, quats: Any, opacity_logits: Any, sh: Any, sh_rest: Any = None
) -> Splats:
    """A checked and activated copy of the parameters, so the trainer may go on changing them.

    `means` is (N, 3), `log_scales` (N, 3) or (N, 2) for surfels, `quats` (N, 4) with w first and of any length, and
    `opacity_logits` (N,) or (N, 1). `sh` is (N, 3) or (N, K, 3), and `sh_rest` holds any further coefficients.
    Splats that are not finite or have no rotation are left out, and counted in `dropped`.
    """
    rest = [] if sh_rest is None else [sh_rest]
    return activate([means, log_scales, quats, opacity_logits, sh, *rest], "The parameters")


def activate(parameters: list[Any], source: object) -> Splats:
    """`parameters` are in the order of `splats_from_parameters`."""
    arrays = [to_numpy(values) for values in parameters]
    for values, (name, (wanted, allowed)) in zip(arrays, _SHAPES.items(), strict=False):
        fits = values.ndim and values.shape[0] == len(arrays[0]) and values.shape[1:] in allowed
        if not fits or values.dtype.kind not in "fiu":
            raise InputError(
                f"{source}: {name} is {values.dtype} of shape {values.shape}. Give numbers of shape {wanted}, "
                "with the same N for all."
            )

    def decode(rows: slice) -> Span:
        means, log_scales, quats, logits, *bands = (values[rows].astype(np.float32, copy=False) for values in arrays)
        sh = np.hstack([band[:, None] if band.ndim == 2 else band for band in bands])
        return Span(means, np.exp(log_scales), quats, sigmoid(logits.ravel()), sh)

    return in_mode(assemble(len(arrays[0]), decode, source), None)
