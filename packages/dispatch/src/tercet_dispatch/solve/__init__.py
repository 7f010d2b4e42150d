"""From a problem to the best schedule that the check confirms, or to the reason that none exists."""

from tercet_dispatch.solve.explanation import Explanation, Unmet
from tercet_dispatch.solve.optimum import Solution
from tercet_dispatch.solve.owner import solve
from tercet_dispatch.solve.setpoints import carry_out

__all__ = ["Explanation", "Solution", "Unmet", "carry_out", "solve"]
