"""The cone relaxation of a dispatch request in cvxpy, vectorised over lines and steps.

It reads a case's columns and a spec, and shares no code with Tercet's model, limits or costs. It is the peer
in the speed benchmark, and the source of reference optima. What it does not model, it refuses.
"""

from relaxation.model import Relaxation, relax

__all__ = ["Relaxation", "relax"]
