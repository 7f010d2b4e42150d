"""Replay a schedule through an AC power flow and test every limit. Nothing here imports the optimiser."""

from tercet_dispatch.check.findings import Check, Finding, check
from tercet_dispatch.check.operation import Operation, Schedule, nominal_figures, replay, uncontrolled
from tercet_dispatch.check.powerflow import NoPowerFlowError

__all__ = [
    "Check",
    "Finding",
    "NoPowerFlowError",
    "Operation",
    "Schedule",
    "check",
    "nominal_figures",
    "replay",
    "uncontrolled",
]
