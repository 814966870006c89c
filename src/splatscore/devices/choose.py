"""From a name to a device."""

from splatscore.devices.base import Device
from splatscore.model.errors import unknown_name

DEVICES = ("auto", "cpu")


def choose_device(name: str = "auto") -> Device:
    if name not in DEVICES:
        raise unknown_name("device", name, DEVICES)
    return Device()
