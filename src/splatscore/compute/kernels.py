"""Decorators that compile Python to machine code with Numba, once per machine."""

import contextlib
import functools
import inspect
import logging
import pickle
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import platformdirs
import xxhash
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.codegen import get_host_cpu_features
from numba.core.runtime import rtsys
from numba.extending import register_jitable

from splatscore.version import __version__

Function = TypeVar("Function", bound=Callable[..., Any])

# Fused multiply-adds only: the other fast-math liberties would break the tests for NaN and infinity.
_OPTIONS = {"error_model": "numpy", "fastmath": {"contract"}}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It releases the interpreter lock and is cached on disk."""
    compiled = numba.njit(nogil=True, no_cfunc_wrapper=True, **_OPTIONS)(function)
    with cache_folder(function):
        compiled._cache = _KernelCache(function)
    return cast(Function, compiled)


@contextlib.contextmanager
def cache_folder(*functions: Callable[..., Any]) -> Iterator[None]:
    """A cache that is opened within lasts until a kernel changes in the folder of one of the functions."""
    configured = numba.config.CACHE_DIR
    root = Path(configured) if configured else platformdirs.user_cache_path("splatscore") / "kernels"
    numba.config.CACHE_DIR = str(
        root / "-".join(_fingerprint(Path(inspect.getfile(each)).parent) for each in functions)
    )
    # Numba raises when it finds no folder to write to, and the kernel then compiles in every process.
    with contextlib.suppress(RuntimeError):
        yield
    numba.config.CACHE_DIR = configured


def inline(function: Function) -> Function:
    """Let kernels call a function at no cost. It also stays an ordinary Python function."""
    return cast(Function, register_jitable(forceinline=True, **_OPTIONS)(function))


@functools.cache
def _fingerprint(folder: Path) -> str:
    """Numba watches only a kernel's own file, yet kernels take in code from their neighbours and from here.

    The processor counts too, so that the unlike machines of a cluster, which share a home, write different files.
    """
    sources = (source.read_bytes() for source in sorted({*folder.glob("*.py"), *Path(__file__).parent.glob("*.py")}))
    kernels = b"".join(text for text in sources if b"compute.kernels" in text or b"llvmlite" in text)
    return xxhash.xxh3_64_hexdigest(kernels + f"{__version__} {get_host_cpu_features()}".encode())


class _KernelCache(FunctionCache):  # type: ignore[misc]
    def load_overload(self, argument_types: Any, context: Any) -> Any:
        # Numba would first import its whole compiler, and SciPy with it, which doubles a short run.
        rtsys.initialize(context)
        with contextlib.suppress(OSError, EOFError, pickle.UnpicklingError):
            found = self._load_overload(argument_types, context)
            # Two processes that compile at once for different types can each overwrite the other's file.
            if found and tuple(found.signature.args) == tuple(argument_types):
                return found
        return None

    def save_overload(self, argument_types: Any, compiled: Any) -> None:
        """A full disk or a damaged index costs a compilation next time, and nothing now."""
        with contextlib.suppress(OSError, EOFError, pickle.UnpicklingError):
            super().save_overload(argument_types, compiled)


class _CompileNotice(event.Listener):  # type: ignore[misc]
    given = False

    def on_start(self, started: Any) -> None:
        if not self.given and started.data["dispatcher"].py_func.__module__.startswith("splatscore."):
            self.given = True
            logging.getLogger("splatscore").info("Compiling kernels for this machine. They are cached for later runs.")

    def on_end(self, ended: Any) -> None:
        """Numba requires this of a listener."""


event.register("numba:compile", _CompileNotice())
