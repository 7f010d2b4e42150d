"""From a problem to the best schedule that the check confirms, or to the reason that none exists."""

from tercet_dispatch.solve.explanation import Explanation, Remedy
from tercet_dispatch.solve.optimum import Solution, relative_gap, solve

__all__ = ["Explanation", "Remedy", "Solution", "relative_gap", "solve"]
