"""A feeder, its devices and its forecasts."""

from tercet_dispatch.case.feeder import DEVICE_TYPES, Case, Device, DeviceType, Line, Series
from tercet_dispatch.case.folder import BUNDLED, DATA, load_case

__all__ = ["BUNDLED", "DATA", "DEVICE_TYPES", "Case", "Device", "DeviceType", "Line", "Series", "load_case"]
