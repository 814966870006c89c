"""Decorators that compile Python to machine code with Numba, once for each machine."""

import functools
import inspect
from collections.abc import Callable, Iterator
from pathlib import Path
from types import CodeType
from typing import Any, TypeVar, cast

import numpy as np
import platformdirs
import xxhash

from splatscore.compute import numba_internals
from splatscore.version import __version__

Function = TypeVar("Function", bound=Callable[..., Any])

_COMPILER_FILES = [str(Path(__file__).with_name(name)) for name in ("numba_internals.py", "simd.py")]
"""Every kernel depends on these: the compiler's options, and the meaning of operators on vectors."""


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It releases the interpreter lock, and is cached on disk."""
    return cast(Function, numba_internals.compile_on_first_call(function, functools.partial(cache_folder, function)))


def inline(function: Function) -> Function:
    """Let kernels call a function at no cost. It also stays an ordinary Python function."""
    numba_internals.compile_into_callers(function)
    return function


def cache_folder(function: Callable[..., Any]) -> Path:
    """The folder for a kernel's machine code. Its name changes when any code or constant in the kernel changes."""
    digest = xxhash.xxh3_64(b"".join([__version__.encode(), *map(_file_hash, _COMPILER_FILES)]))
    for part in _dependencies(function, set()):
        digest.update(part)
    root = numba_internals.configured_cache_folder() or platformdirs.user_cache_path("splatscore") / "kernels"
    return root / f"{function.__name__}-{digest.hexdigest()}"


def _dependencies(value: Any, seen: set[Any]) -> Iterator[bytes]:
    """The source files of a function and of all that it calls, and the constants that they read."""
    value = inspect.unwrap(value)
    if isinstance(value, int | float | str | np.generic | np.ndarray):
        yield value.tobytes() if isinstance(value, np.ndarray) else repr(value).encode()
    elif isinstance(value, tuple):
        for item in value:
            yield from _dependencies(item, seen)
    elif inspect.isfunction(value) and value not in seen and not value.__module__.startswith(("numba", "numpy")):
        seen.add(value)
        yield _file_hash(value.__code__.co_filename) + value.__qualname__.encode()
        names = _names_in(value.__code__)
        used = [value.__globals__.get(name) for name in names]
        modules = [each for each in used if inspect.ismodule(each) and each.__name__.startswith("splatscore")]
        used += [vars(module).get(name) for module in modules for name in names]
        yield from _dependencies((*used, *(cell.cell_contents for cell in value.__closure__ or ())), seen)


def _names_in(code: CodeType) -> list[str]:
    nested = [name for constant in code.co_consts if inspect.iscode(constant) for name in _names_in(constant)]
    return [*code.co_names, *nested]


@functools.cache
def _file_hash(path: str) -> bytes:
    return xxhash.xxh3_64_digest(Path(path).read_bytes())
