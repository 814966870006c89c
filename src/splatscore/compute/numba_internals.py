"""The only module that uses Numba's private API. Check it first when a new version of Numba breaks something.

pyproject.toml declares the range of Numba versions that it was tested with.
"""

import contextlib
import functools
import logging
import pickle
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import llvmlite.binding
import numba
import xxhash
from numba.core import caching, codegen, compiler, config, event, ir, lowering, serialize, typed_passes
from numba.core.compiler_machinery import register_pass
from numba.core.runtime import rtsys
from numba.core.typing import templates
from numba.extending import overload

from splatscore.compute import ahead

CPU_NAME: str = llvmlite.binding.get_host_cpu_name() if config.CPU_NAME is None else config.CPU_NAME
"""LLVM's name for the processor that kernels are compiled for, such as "znver4"."""
CPU_FEATURES: str = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
"""The instruction sets that kernels are compiled for, such as "+avx2,-avx512f"."""

# Only fused multiply-adds are allowed. The other fast-math options would break the checks for NaN and infinity.
_OPTIONS = {"error_model": "numpy", "fastmath": {"contract"}}
_CHECKSUM_BYTES = 16


def compile_on_first_call(function: Callable[..., Any], cache_folder: Callable[[], Path]) -> Any:
    """Compile a function for each new set of argument types, unless `cache_folder()` already holds its code."""
    compiled = numba.njit(nogil=True, no_cfunc_wrapper=True, pipeline_class=_KernelCompiler, **_OPTIONS)(function)
    compiled._cache = _CheckedCache(cache_folder)
    # This hook searches every installed package for extensions of Numba. A kernel from the cache needs none of them.
    compiled._compilation_chain_init_hook = lambda: None
    return compiled


def compile_into_callers(function: Callable[..., Any]) -> None:
    """Let kernels call a function. Its code is copied into each caller."""
    options = {"forceinline": True, **_OPTIONS}
    for_cpu = {**options, "no_cfunc_wrapper": True, "pipeline_class": _InlineCompiler}
    for target, jit_options in ("generic", options), ("cpu", for_cpu):
        overload(function, jit_options=jit_options, strict=False, target=target)(lambda *_, **__: function)


def declare_signature(function: Callable[..., Any], signature_for: Callable[[Any], Any]) -> None:
    """Let kernels call `function` with any argument types for which `signature_for` does not return None."""

    @templates.infer_global(function)
    class Typing(templates.AbstractTemplate):  # type: ignore[misc]
        def generic(self, argument_types: Any, _: Any) -> Any:
            return signature_for(argument_types)


def configured_cache_folder() -> Path | None:
    """The folder that NUMBA_CACHE_DIR names."""
    return Path(config.CACHE_DIR) if config.CACHE_DIR else None


def cache_cuda_kernel(compiled: Any, folder: Path) -> None:
    if config.ENABLE_CUDASIM:
        return
    configured, config.CACHE_DIR = config.CACHE_DIR, str(folder)
    # Numba raises an error if it cannot write to any folder. The kernel is then compiled in every process.
    with contextlib.suppress(RuntimeError):
        compiled.enable_caching()
    config.CACHE_DIR = configured


class _CheckedCache(caching.NullCache):  # type: ignore[misc]
    """Keeps each compiled form of a kernel in one file, which starts with a checksum.

    Numba's own cache runs damaged machine code, never repairs a damaged index, and mixes up the files of two
    processes that compile at the same time. This one has no index, and compiles again if the checksum is wrong.
    """

    def __init__(self, folder: Callable[[], Path]) -> None:
        self.folder = folder

    def load_overload(self, argument_types: Any, context: Any) -> Any:
        file = self._file(argument_types, context)
        try:
            content = file.read_bytes()
        except OSError:
            return None
        checksum, code = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
        if checksum != _checksum(file, code):
            return None
        # Numba's cache would import the whole compiler here, and SciPy with it, which doubles a short run.
        rtsys.initialize(context)
        return compiler.CompileResult._rebuild(context, *pickle.loads(code))

    def save_overload(self, argument_types: Any, result: Any) -> None:
        if result.library.has_dynamic_globals:  # The code holds addresses that are valid only in this process.
            return
        # Loading an environment imports its function's module, and those of Numba's own functions are large. The
        # machine code reads an environment only for its constants, so those that have none are left out.
        *parts, environments = result._reduce()
        code = serialize.dumps((*parts, tuple(each for each in environments if each.consts)))
        file = self._file(argument_types, result.target_context)
        # If the disk is full or read-only, the next process compiles the kernel again.
        with contextlib.suppress(OSError):
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(_checksum(file, code) + code)

    def _file(self, argument_types: Any, context: Any) -> Path:
        # The processor is part of the name, because the different machines of a cluster share one home folder.
        machine = context.codegen().magic_tuple(), numba.__version__, sys.implementation.cache_tag
        key = f"{[str(argument_type) for argument_type in argument_types]} {machine}"
        return self.folder() / f"{xxhash.xxh3_64_hexdigest(key.encode())}.nbc"


def _checksum(file: Path, code: bytes) -> bytes:
    return xxhash.xxh3_128_digest(file.name.encode() + code)


class _KernelLibrary(codegen.JITCodeLibrary):  # type: ignore[misc]
    """Holds a kernel's LLVM code, and optimises it once. Numba would optimise it three times."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)


class _InlineLibrary(_KernelLibrary):
    """Holds an inline function's LLVM code. It becomes machine code only as a part of its callers."""

    @property
    def codegen(self) -> Any:
        return self

    def set_env(self, *_: Any) -> None:
        """Numba calls this on `codegen` to write into the machine code, and there is none."""

    def _optimize_final_module(self) -> None:
        """The caller is optimised after this code has been copied into it."""

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _Lowering(lowering.Lower):  # type: ignore[misc]
    """Counts no references in a function whose arrays all come from its caller, because the caller keeps them alive.

    The counting is much of the code that Numba generates, and LLVM would only have to remove it again.
    """

    @functools.cached_property
    def _creates_arrays(self) -> bool:
        assignments = (found for block in self.func_ir.blocks.values() for found in block.find_insts(ir.Assign))
        computed = (self.typeof(each.target.name) for each in assignments if isinstance(each.value, ir.Expr))
        return any(self.context.data_model_manager[kind].contains_nrt_meminfo() for kind in computed)

    def incref(self, kind: Any, value: Any) -> None:
        if self._creates_arrays:
            super().incref(kind, value)

    def decref(self, kind: Any, value: Any) -> None:
        if self._creates_arrays:
            super().decref(kind, value)


@register_pass(mutates_CFG=True, analysis_only=False)
class _LoweringPass(typed_passes.NativeLowering):  # type: ignore[misc]
    _name, lowering_class = "splatscore_lowering", _Lowering


class _KernelCompiler(compiler.Compiler):  # type: ignore[misc]
    library_class = _KernelLibrary

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        self.state.library = self.library_class(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)

    def define_pipelines(self) -> Any:
        (pipeline,) = super().define_pipelines()
        pipeline.passes = [
            (_LoweringPass if step is typed_passes.NativeLowering else step, name) for step, name in pipeline.passes
        ]
        pipeline.finalize()
        return [pipeline]


class _InlineCompiler(_KernelCompiler):
    library_class = _InlineLibrary


class _CompileListener(event.Listener):  # type: ignore[misc]
    """When the first kernel is compiled, tells the user, and starts a second process on the later kernels."""

    notified = False

    def on_start(self, started: Any) -> None:
        if not self.notified and started.data["dispatcher"].py_func.__module__.startswith("splatscore."):
            self.notified = True
            logging.getLogger("splatscore").info("Compiling kernels for this machine. They are cached for later runs.")
            ahead.start_helper()

    def on_end(self, ended: Any) -> None:
        """Numba requires every listener to have this method."""


event.register("numba:compile", _CompileListener())
