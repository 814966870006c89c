import os
import subprocess
import sys

MODULE = """
import numpy as np
from splatscore.compute.kernels import kernel

@kernel
def first(values):
    return values[0]

print(first(np.full(4, 7, np.uint8)), first(np.full(4, 0.5, np.float32)), len(first.stats.cache_hits))
"""


def test_a_cache_that_was_crossed_or_cut_gives_right_results(tmp_path):
    (tmp_path / "program.py").write_text(MODULE)

    def run():
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        return subprocess.check_output([sys.executable, tmp_path / "program.py"], env=environment, text=True).split()

    assert [run(), run()] == [["7", "0.5", "0"], ["7", "0.5", "2"]]
    for_bytes, for_floats = sorted(tmp_path.glob("cache/**/*.nbc"))
    code = for_bytes.read_bytes()
    for_bytes.write_bytes(code[:50])
    for_floats.write_bytes(code)
    assert [run(), run()] == [["7", "0.5", "0"], ["7", "0.5", "2"]]
