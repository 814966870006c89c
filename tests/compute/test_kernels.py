import gc
import os
import subprocess
import sys
import weakref

import numpy as np
import pytest

from splatscore.compute import numba_internals
from splatscore.compute.kernels import inline, kernel

PROGRAM = """
import numpy as np
from helper import OFFSET, scaled
from splatscore.compute.kernels import kernel

@kernel
def first(values):
    return scaled(values[0]) + OFFSET

print(first(np.full(4, 7, np.uint8)), first(np.full(4, 0.5, np.float32)), len(first.stats.cache_hits))
"""
HELPER = """
import os
from splatscore.compute.kernels import inline

OFFSET = int(os.environ["OFFSET"])

@inline
def scaled(value):
    return value * {}
"""


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(numba_internals.config, "CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    return tmp_path


def first(values):
    return values[0]


def results_and_cache_hits():
    compiled = kernel(first)
    return compiled(np.full(4, 7, np.uint8)), compiled(np.full(4, 0.5, np.float32)), len(compiled.stats.cache_hits)


DAMAGE = {
    "zeroed block": lambda code, _: code[:1000] + bytes(4096) + code[5096:],
    "one bit": lambda code, _: code[:-9] + bytes([code[-9] ^ 1]) + code[-8:],
    "cut short": lambda code, _: code[:50],
    "empty": lambda *_: b"",
    "another kernel's code": lambda _, other: other,
}


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_a_damaged_cache_file_is_compiled_again_and_repaired(cache, damage):
    assert results_and_cache_hits() == (7, 0.5, 0)
    one, other = (file for file in cache.rglob("*") if file.is_file())
    one.write_bytes(damage(one.read_bytes(), other.read_bytes()))
    assert [results_and_cache_hits(), results_and_cache_hits()] == [(7, 0.5, 1), (7, 0.5, 2)]


def test_kernels_work_where_the_cache_cannot_be_written(cache):
    cache.rmdir()
    cache.write_text("a file in place of the folder")
    assert results_and_cache_hits() == (7, 0.5, 0)


@pytest.mark.slow
def test_a_change_to_a_called_function_or_a_constant_is_never_missed(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)

    def run(factor, offset):
        (tmp_path / "helper.py").write_text(HELPER.format(factor))
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "OFFSET": str(offset)}
        command = [sys.executable, "-B", tmp_path / "program.py"]
        return [float(word) for word in subprocess.check_output(command, env=environment, text=True).split()]

    assert [run(1, 0), run(1, 0), run(2, 0), run(2, 1)] == [[7, 0.5, 0], [7, 0.5, 2], [14, 1, 0], [15, 2, 0]]


@inline
def _longer(a, b):
    return a if len(a) > len(b) else b


@inline
def _last(values):
    return values[len(values) - 1]


@pytest.mark.slow
def test_arrays_are_neither_leaked_nor_freed_early(cache):
    @kernel
    def pick(values, size):
        chosen = _longer(values[1:], np.full(size, 2.0))
        return chosen, _last(chosen)

    values = np.ones(5)
    alive = weakref.ref(values)
    (view, last), (created, its_last) = pick(values, 2), pick(values, 6)
    del values
    gc.collect()
    assert (view.tolist(), last, created.tolist(), its_last) == ([1] * 4, 1, [2] * 6, 2)
    assert alive() is not None
    del view
    assert alive() is None
