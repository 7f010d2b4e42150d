"""Replay a schedule through an AC power flow and test every limit. Nothing here imports the optimiser."""

from tercet_dispatch.check.baseline import nominal_figures, uncontrolled
from tercet_dispatch.check.findings import TOLERANCE, Check, Finding, check, excess
from tercet_dispatch.check.operation import Operation, Schedule, replay

__all__ = [
    "TOLERANCE",
    "Check",
    "Finding",
    "Operation",
    "Schedule",
    "check",
    "excess",
    "nominal_figures",
    "replay",
    "uncontrolled",
]
