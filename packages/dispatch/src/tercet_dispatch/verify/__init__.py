"""Replay a schedule through an AC power flow and test every limit. Nothing here imports the optimiser."""

from tercet_dispatch.verify.baseline import nominal_figures, uncontrolled
from tercet_dispatch.verify.findings import Check, Finding, check, excess
from tercet_dispatch.verify.margins import Margin, load_margins
from tercet_dispatch.verify.operation import Operation, Schedule
from tercet_dispatch.verify.replay import replay, replay_by_owner

__all__ = [
    "Check",
    "Finding",
    "Margin",
    "Operation",
    "Schedule",
    "check",
    "excess",
    "load_margins",
    "nominal_figures",
    "replay",
    "replay_by_owner",
    "uncontrolled",
]
