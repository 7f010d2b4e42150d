"""Everything that a rule can bound. The model and the check each hold a series of the same name."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

SUBSTATION = "substation"


class Unit(NamedTuple):
    tolerance: float  # how far past a limit is still on it: above solver noise, below what a meter shows
    resolution: float  # of a limit that is offered as a remedy


UNITS = {"p.u.": Unit(1e-5, 1e-4), "A": Unit(0.01, 0.1), "%": Unit(2e-5, 1e-3), "": Unit(0, 1)}
UNITS |= dict.fromkeys(("kW", "kvar", "kVA"), Unit(0.02, 1))


@dataclass(frozen=True)
class Quantity:
    noun: str
    unit: str
    of: Literal["feeder", "bus", "line", "device"]
    low: float = -1e12  # no bound outside these can be meant
    high: float = 1e12
    meaning: str = "never negative"
    negative: str = ""  # what a value below 0 is


QUANTITIES = {
    "voltage": Quantity("voltage", "p.u.", "bus", 0, 2, "in p.u., such as 0.95"),
    "import_kw": Quantity("import", "kW", "feeder", negative="export"),
    "current_a": Quantity("current", "A", "line", 0),
    "p_kw": Quantity("active power", "kW", "device", negative="charging"),
    "q_kvar": Quantity("reactive power", "kvar", "device", negative="absorbing"),
    "soc": Quantity("state of charge", "%", "device", 0, 1, "a share from 0 to 1"),
    "curtailed_kw": Quantity("curtailment", "kW", "device", 0),
}
