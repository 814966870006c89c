"""Compile kernels in a second process on the first run, because Numba uses only one core in each process.

The two processes share nothing but the cache on disk. If the second one fails or is late, the first compiles the
kernels itself.
"""

import contextlib
import subprocess
import sys
from collections.abc import Iterator

_modules: list[str] = []
_helpers: list["subprocess.Popen[bytes]"] = []


@contextlib.contextmanager
def compiling_ahead(module: str) -> Iterator[None]:
    """If a kernel must be compiled within this context, a second process calls `module.compile_kernels()`."""
    _modules.append(module)
    try:
        yield
    finally:
        _modules.clear()
        while _helpers:
            helper = _helpers.pop()
            helper.kill()
            helper.wait()


def start_helper() -> None:
    from splatscore.compute.threads import thread_count

    if _modules and thread_count() > 1:
        # The helper takes this search path, so that it imports the same package and nothing from the working folder.
        program = "import sys; sys.path[:] = sys.argv[2:]; __import__(sys.argv[1], fromlist=['_']).compile_kernels()"
        silent = subprocess.DEVNULL
        with contextlib.suppress(OSError):
            command = [sys.executable, "-c", program, _modules.pop(), *sys.path]
            _helpers.append(subprocess.Popen(command, stdin=silent, stdout=silent, stderr=silent))
