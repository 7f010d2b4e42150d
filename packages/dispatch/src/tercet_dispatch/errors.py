"""Ways for one request to fail that say nothing about the next, so a benchmark scores them and goes on."""

from tercet_core import InputError, TercetError


class OverloadError(InputError):
    """No power flow exists for the forecasts."""


class PlanningError(TercetError):
    """The request was understood, but no schedule could be confirmed."""
