import json
import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory with RLIMIT_AS")
@pytest.mark.slow
def test_damaged_checkpoints_and_images_are_read_or_refused_within_the_caps(tmp_path):
    done = subprocess.run(
        [sys.executable, "-m", "tests.support.fuzzing", tmp_path, "120", "0"],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"SPLATSCORE_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
        capture_output=True,
    )
    assert done.returncode == 0, ([*tmp_path.iterdir()], done.stderr[-2000:].decode(errors="replace"))
    counts = json.loads((tmp_path / "counts.json").read_text())
    assert all(count["refused"] for count in counts.values())
    assert sum(count.get("read", 0) for count in counts.values()) > 200, "damage must get past the first check"
