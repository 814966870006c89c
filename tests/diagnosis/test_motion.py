import numpy as np
import pytest
from scipy.ndimage import shift

from splatscore.diagnosis.motion import measure_motion
from splatscore.model.arrays import as_bytes, as_floats
from tests.support.scenes import noisy, textured

TRUTH = textured(0, 150, 200)


@pytest.mark.parametrize(("right", "down"), [(0.5, 0), (-2.3, 1.4), (6, -4.5)])
def test_a_known_shift_is_measured_and_undone(right, down):
    render = as_bytes(shift(as_floats(TRUTH), (down, right, 0), mode="nearest"))
    motion = measure_motion(render, TRUTH)
    assert motion.shift == pytest.approx([right, down], abs=0.1)
    assert motion.pixels == pytest.approx(np.hypot(right, down), abs=0.1)
    assert motion.gain_db > 8


def test_noise_is_no_motion():
    motion = measure_motion(noisy(TRUTH, 0), as_floats(TRUTH))
    assert motion.pixels < 0.1
    assert abs(motion.gain_db) < 0.2
