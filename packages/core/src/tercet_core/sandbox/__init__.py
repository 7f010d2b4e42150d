"""Run Python that a model wrote, without trusting it."""

from tercet_core.sandbox._forker import Channel
from tercet_core.sandbox._limits import Failure, Limits, ScriptError, ScriptRun
from tercet_core.sandbox._sandbox import Sandbox
from tercet_core.sandbox._warm import Guest, WarmSandbox

__all__ = ["Channel", "Failure", "Guest", "Limits", "Sandbox", "ScriptError", "ScriptRun", "WarmSandbox"]
