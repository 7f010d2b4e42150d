"""Run Python that a model wrote, without trusting it."""

from tercet_core.sandbox._outcome import Failure, Limits, Outcome
from tercet_core.sandbox._sandbox import Sandbox

__all__ = ["Failure", "Limits", "Outcome", "Sandbox"]
