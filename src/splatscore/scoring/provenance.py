"""What produced a result."""

import functools
import platform
from importlib import import_module
from pathlib import Path
from typing import Any

from splatscore.compute.threads import thread_count
from splatscore.devices.base import Device
from splatscore.version import __version__


def provenance(device: Device) -> dict[str, Any]:
    return {**_machine(), "device": device.name, "threads": thread_count()}


@functools.cache
def _machine() -> dict[str, Any]:
    libraries = {name: import_module(name).__version__ for name in ("numpy", "numba", "PIL", "imagecodecs")}
    return {
        "versions": {"splatscore": __version__, "python": platform.python_version(), **libraries},
        "system": f"{platform.system()} {platform.machine()}",
        "processor": _processor(),
    }


def _processor() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.is_file() else []
    return (
        next((line.partition(":")[2].strip() for line in lines if line.startswith("model name")), None)
        or platform.processor()
    )
