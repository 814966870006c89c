"""The script for a GPU machine, which must work the first time that it meets one."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

pytest.importorskip("torch")
SCRIPT = Path(__file__).resolve().parents[2] / "scripts/check_gpu.py"


def run(*arguments, **environment):
    command = [sys.executable, SCRIPT, *arguments]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)


@pytest.mark.slow
def test_a_rehearsal_passes_from_carried_weights_and_verifies_nothing(golden, vgg_file, tmp_path):
    pytest.importorskip("numba_cuda")
    weights = tmp_path / "vgg.safetensors"
    assert run("--pack-weights", weights).returncode == 0 and weights.stat().st_size < 60e6
    no_hub = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "empty")}
    done = run("--device", "rehearsal", "--weights", weights, "--parts", "cpu", "speed", **no_hub)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "large surfels colour" in done.stdout and "lpips of the usual way" in done.stdout
    assert "VERIFIED" not in done.stdout
