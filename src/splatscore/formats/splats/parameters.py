"""Build a model from a trainer's own parameters, given as arrays or tensors."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from splatscore.formats.splats.activations import Activations, StoredValues, infer_activations
from splatscore.formats.splats.assembly import Chunk, assemble, in_mode
from splatscore.model.arrays import to_numpy
from splatscore.model.errors import InputError
from splatscore.model.finding import Finding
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
    """Check, activate and copy a trainer's parameters. The trainer may go on changing the originals.

    `means` is (N, 3), `log_scales` (N, 3) or (N, 2) for surfels, `quats` (N, 4) with w first and of any length, and
    `opacity_logits` (N,) or (N, 1). `sh` is (N, 3) or (N, K, 3), and `sh_rest` holds any further coefficients.
    Splats that are not finite or have no rotation are left out, and counted in `dropped`.
    """
    rest = [] if sh_rest is None else [sh_rest]
    return activate([means, log_scales, quats, opacity_logits, sh, *rest], "The parameters", declared=True)


def activate(parameters: list[Any], source: object, *, declared: bool = False) -> Splats:
    """Build a model from parameters in the order of `splats_from_parameters`.

    `declared` means that the caller has named them as logarithms and logits, so they are read as such.
    """
    arrays = [to_numpy(values) for values in parameters]
    for values, (name, (wanted, allowed)) in zip(arrays, _SHAPES.items(), strict=False):
        fits = values.ndim and values.shape[0] == len(arrays[0]) and values.shape[1:] in allowed
        if not fits or values.dtype.kind not in "fiu":
            raise InputError(
                f"{source}: {name} is {values.dtype} of shape {values.shape}. Give numbers of shape {wanted}, "
                "with the same N for all."
            )
    count = len(arrays[0])
    inferred = infer_activations(count, lambda rows: StoredValues(arrays[0][rows], arrays[1][rows], arrays[3][rows]))
    activations = replace(inferred, plain_scales=False, plain_opacities=False) if declared else inferred

    def decode(rows: slice) -> Chunk:
        means, scales, quats, opacities, *bands = (values[rows].astype(np.float32, copy=False) for values in arrays)
        sh = np.hstack([band[:, None] if band.ndim == 2 else band for band in bands])
        return Chunk(means, activations.scales(scales), quats, activations.opacities(opacities.ravel()), sh)

    findings = tuple(_activated_twice(inferred)) if declared else inferred.findings
    return in_mode(replace(assemble(count, decode, source), findings=findings), None)


def _activated_twice(inferred: Activations) -> Iterator[Finding]:
    if inferred.plain_scales:
        message = "`log_scales` look like plain lengths, not like logarithms."
        yield Finding("plain-scales", "warning", message, fix="Pass the scales before their activation.")
    if inferred.plain_opacities:
        message = "`opacity_logits` all lie in [0, 1], so they look like plain opacities, not like logits."
        yield Finding("plain-opacity", "warning", message, fix="Pass the opacities before their activation.")
