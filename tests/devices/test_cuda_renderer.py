"""What can be known of the CUDA kernels without a GPU: the simulator checks their logic, and NVVM their types."""

import os
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from splatscore.model.errors import UnavailableError
from splatscore.protocol.axes import Protocol
from tests.support.scenes import orbit_camera, random_splats

torch = pytest.importorskip("torch")
pytest.importorskip("numba_cuda")


def test_under_the_simulator():
    """Numba chooses the simulator as it is imported, so this takes a process of its own."""
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", Path(__file__).with_name("simulated.py")]
    done = subprocess.run(command, env=os.environ | {"NUMBA_ENABLE_CUDASIM": "1"}, capture_output=True, text=True)
    assert done.returncode == 0 and "skipped" not in done.stdout, done.stdout + done.stderr


def launches(monkeypatch):
    """Each kernel, with the types of the arguments that the renderer gives it."""
    from numba.cuda.typing.typeof import typeof

    from splatscore.devices import cuda_kernels, cuda_renderer
    from splatscore.devices.accelerator import Accelerator

    found = set()

    def note(self, kernel, threads, *arguments):
        found.add((kernel, tuple(typeof(cuda_renderer._lent(argument)) for argument in arguments)))
        if kernel is cuda_kernels.count_tiles:
            arguments[-1].fill_(1)

    monkeypatch.setattr(cuda_renderer.CudaRenderer, "_launch", note)
    renderer = cuda_renderer.CudaRenderer(Accelerator(torch.device("cpu")))
    for axes, geometry in np.ndindex(2, 2):
        renderer.rasterise(random_splats(20, axes=2 + axes), orbit_camera(), Protocol(), geometry=bool(geometry))
    return found


def test_every_kernel_compiles_to_float32_ptx(monkeypatch):
    from numba import cuda
    from numba.cuda import dispatcher

    from splatscore.devices.gpus import _check_compiler

    monkeypatch.setattr(torch.version, "cuda", "13.0")
    try:
        _check_compiler()
    except UnavailableError as error:
        pytest.skip(str(error))
    # Numba asks the driver which card to compile a kernel's helpers for, even when it has been told.
    monkeypatch.setattr(dispatcher, "get_current_device", lambda: SimpleNamespace(compute_capability=(7, 5)))
    found = launches(monkeypatch)
    assert sorted(kernel.__name__ for kernel, _ in found) == [*["blend_tiles"] * 4, "count_tiles", "enlist", "project"]
    for kernel, types in found:
        ptx, _ = cuda.compile_ptx(kernel.py_func, types, cc=(7, 5))
        assert not re.findall(r"\S*\.f64.*", ptx), f"{kernel.__name__} computes in float64"
        assert not re.findall(r"\.local.*|\bcall\b.*", ptx), f"{kernel.__name__} keeps a stack"
        assert ("fma.rn.f32" in ptx) == (kernel.__name__ in ("project", "blend_tiles"))
