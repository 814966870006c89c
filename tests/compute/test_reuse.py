import numpy as np

from splatscore.compute.reuse import reused, reusing
from splatscore.model.frame import Frame


def kilobyte():
    return np.zeros(1000, np.uint8)


def test_the_first_values_are_kept_until_the_memory_is_used_up():
    makers = [kilobyte, lambda: Frame(colour=kilobyte(), alpha=kilobyte()), kilobyte]
    with reusing(3500):
        first, second = ([reused(key, make) for key, make in enumerate(makers)] for _ in range(2))
    assert [a is b for a, b in zip(first, second, strict=True)] == [True, True, False]


def test_nothing_is_kept_after_the_context():
    with reusing(3500):
        kept = reused("key", kilobyte)
    assert reused("key", kilobyte) is not kept
