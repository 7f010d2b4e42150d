"""What every Tercet system shares: errors, run folders and executors."""

from tercet_core.errors import InputError, TercetError
from tercet_core.executor import Executor
from tercet_core.runs import RunFolder

__all__ = ["Executor", "InputError", "RunFolder", "TercetError"]
