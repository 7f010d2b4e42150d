"""A feeder, its devices and its forecasts."""

from tercet_dispatch.case.feeder import CONTROL_TYPES, Case, Control, Line, NamedLoad
from tercet_dispatch.case.storage import BUNDLED, DATA, Origin, import_case, load_case

__all__ = [
    "BUNDLED",
    "CONTROL_TYPES",
    "DATA",
    "Case",
    "Control",
    "Line",
    "NamedLoad",
    "Origin",
    "import_case",
    "load_case",
]
