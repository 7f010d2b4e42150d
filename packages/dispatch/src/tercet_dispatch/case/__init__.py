"""A feeder, its devices and its forecasts."""

from tercet_dispatch.case.feeder import (
    CONTROL_TYPES,
    DEVICE_TYPES,
    Case,
    Control,
    Device,
    Line,
    NamedLoad,
    Phasors,
    Positions,
    Series,
)
from tercet_dispatch.case.storage import BUNDLED, DATA, Origin, import_case, load_case

__all__ = [
    "BUNDLED",
    "CONTROL_TYPES",
    "DATA",
    "DEVICE_TYPES",
    "Case",
    "Control",
    "Device",
    "Line",
    "NamedLoad",
    "Origin",
    "Phasors",
    "Positions",
    "Series",
    "import_case",
    "load_case",
]
