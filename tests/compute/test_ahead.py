import os
import subprocess
import sys

import pytest

PROGRAM = """
import sys
from splatscore.compute import ahead
from splatscore.compute.kernels import kernel

def double(x):
    return 2 * x

sys.modules["splatscore.example"], double.__module__ = sys.modules[__name__], "splatscore.example"
with ahead.compiling_ahead("later"):
    kernel(double)(1)
    print(len(ahead._helpers), [helper.wait() for helper in ahead._helpers])
"""
EVALUATION = """
import numpy as np, splatscore
images = np.random.default_rng(0).integers(0, 256, (2, 48, 64, 3), np.uint8)
images[:, :, 20:] = 0
print(splatscore.evaluate(*images, no_diagnosis=True).mean)
"""


@pytest.mark.slow
def test_a_helper_starts_only_when_a_kernel_is_compiled_and_a_second_core_may_be_used(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    (tmp_path / "later.py").write_text("def compile_kernels(): raise SystemExit(7)")

    def run(cache, threads):
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / cache), "SPLATSCORE_THREADS": threads}
        return subprocess.check_output([sys.executable, tmp_path / "program.py"], env=environment, text=True).strip()

    assert [run("a", "1"), run("b", "2"), run("b", "2")] == ["0 []", "1 [7]", "0 []"]


@pytest.mark.slow
def test_the_warm_up_compiles_every_kernel_of_the_default_metrics(tmp_path, vgg_file):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    warm_up = "from splatscore.metrics.warm_up import compile_kernels; compile_kernels()"
    subprocess.run([sys.executable, "-c", warm_up], env=environment, check=True)
    compiled = set(tmp_path.rglob("*.nbc"))
    subprocess.run([sys.executable, "-c", EVALUATION], env=environment, check=True, capture_output=True)
    assert compiled and set(tmp_path.rglob("*.nbc")) == compiled
