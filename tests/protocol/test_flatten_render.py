import numpy as np
import pytest

from splatscore.protocol.pixels import flatten_render, quantise


@pytest.mark.parametrize("clamp", [True, False])
@pytest.mark.parametrize("quantiser", ["round", "half-up", "floor", "none"])
def test_the_kernel_quantises_as_numpy_does_at_every_tie(quantiser, clamp):
    ties = (np.arange(-4, 516) / 510).astype(np.float32)
    colour = np.stack([np.nextafter(ties, np.float32(-9)), ties, np.nextafter(ties, np.float32(9))], axis=1)[None]
    flat = flatten_render(colour, np.ones((1, len(ties)), np.float32), (1, 1, 1), quantiser, clamp=clamp)
    expected = quantise(colour, quantiser, clamp=clamp)
    assert flat.dtype == expected.dtype
    assert np.array_equal(flat, expected)
