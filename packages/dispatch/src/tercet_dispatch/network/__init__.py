"""Any network as nodes and branch admittances, and its power flow: unbalanced, meshed, or both."""

from tercet_dispatch.network.circuit import GROUND, STEADY, Adjustable, Circuit, Conductors
from tercet_dispatch.network.loads import Ports

__all__ = ["GROUND", "STEADY", "Adjustable", "Circuit", "Conductors", "Ports"]
