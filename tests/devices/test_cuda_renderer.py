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


@pytest.mark.slow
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
        found.add((kernel, tuple(typeof(cuda_renderer._shared_with_numba(argument)) for argument in arguments)))
        if kernel is cuda_kernels.count_tiles:
            arguments[-1].fill_(1)

    monkeypatch.setattr(cuda_renderer.CudaRenderer, "_launch", note)
    renderer = cuda_renderer.CudaRenderer(Accelerator(torch.device("cpu")))
    for axes, geometry in np.ndindex(2, 2):
        renderer.rasterise(random_splats(20, axes=2 + axes), orbit_camera(), Protocol(), geometry=bool(geometry))
    return found


@pytest.fixture
def card(monkeypatch):
    """Enough of one to compile for."""
    from numba.cuda import dispatcher
    from numba.cuda.cudadrv import devices

    from splatscore.devices.gpus import _check_compiler

    monkeypatch.setattr(torch.version, "cuda", "13.0")
    try:
        _check_compiler()
    except UnavailableError as error:
        pytest.skip(str(error))
    # Numba asks the driver which card to compile a kernel's helpers for, even when it has been told.
    device = SimpleNamespace(compute_capability=(7, 5))
    monkeypatch.setattr(dispatcher, "get_current_device", lambda: device)
    monkeypatch.setattr(devices, "get_context", lambda *_: SimpleNamespace(device=device))
    monkeypatch.setattr(dispatcher._Kernel, "bind", lambda self: None)


@pytest.fixture
def empty_cache(tmp_path):
    """Numba reads its settings again when one of its variables has changed, which would undo a patched setting."""
    from numba.core import config

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
        config.reload_config()
        yield
    config.reload_config()


@pytest.mark.slow
def test_kernels_come_back_from_the_disk(card, empty_cache, monkeypatch):
    from splatscore.devices.cuda_kernels import _kernel

    found = launches(monkeypatch)
    codes = set()
    for kernel, types in found:
        first, second = _kernel(kernel.py_func), _kernel(kernel.py_func)
        code = first.compile(types).library.get_asm_str()
        assert second.compile(types).library.get_asm_str() == code
        assert (len(first.stats.cache_hits), len(second.stats.cache_hits)) == (0, 1)
        codes.add(code)
    assert len(codes) == len(found)


@pytest.mark.slow
def test_every_kernel_compiles_to_float32_ptx(card, monkeypatch):
    from numba import cuda

    found = launches(monkeypatch)
    assert sorted(kernel.__name__ for kernel, _ in found) == [*["blend_tiles"] * 4, "count_tiles", "enlist", "project"]
    for kernel, types in found:
        ptx, _ = cuda.compile_ptx(kernel.py_func, types, cc=(7, 5))
        assert not re.findall(r"\S*\.f64.*", ptx), f"{kernel.__name__} computes in float64"
        assert not re.findall(r"\.local.*|\bcall\b.*", ptx), f"{kernel.__name__} keeps a stack"
        assert ("fma.rn.f32" in ptx) == (kernel.__name__ in ("project", "blend_tiles"))
