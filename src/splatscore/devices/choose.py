"""Find the device that a name stands for."""

import contextlib
import re

from splatscore.devices.base import HOST, Device
from splatscore.model.errors import UnavailableError, import_extra, unknown_name

DEVICES = ("auto", "cpu", "cuda", "cuda:N", "mps")

VERIFIED: tuple[str, ...] = ()
"""The GPU paths that `auto` may take: those that have passed scripts/check_gpu.py on hardware."""


def choose_device(name: object = "auto") -> Device:
    """`name` may also be a `torch.device`, or a `Device` of the caller's own."""
    if isinstance(name, Device):
        return name
    name = str(name).strip().lower()
    if name == "auto":
        return _first_verified()
    if name == "cpu":
        return HOST
    if not (match := re.fullmatch(r"mps(?::0)?|cuda(?::([0-9]{1,4}))?", name)):
        raise unknown_name("device", name, DEVICES)
    import_extra("torch", extra="torch", purpose=f"Device {name}")
    from splatscore.devices import gpus

    return gpus.open_mps() if name.startswith("mps") else gpus.open_cuda(int(match[1]) if match[1] else None)


def _first_verified() -> Device:
    for name in VERIFIED:
        with contextlib.suppress(UnavailableError):
            device = choose_device(name)
            device.check_renderer()
            return device
    return HOST
