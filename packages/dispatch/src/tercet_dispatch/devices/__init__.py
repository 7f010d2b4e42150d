"""One file for each kind of device. A file in this folder is all that a new kind needs."""

import pkgutil
from importlib import import_module

from tercet_dispatch.devices.device import KINDS, Device, Duty, Test
from tercet_dispatch.devices.uncontrollable import Uncontrollable

__all__ = ["KINDS", "Device", "Duty", "Test", "Uncontrollable"]

for _module in pkgutil.iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")
