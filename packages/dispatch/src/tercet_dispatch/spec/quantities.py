"""Everything that a rule can bound. The model and the check each hold a series of the same name."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

SUBSTATION = "substation"

Take = Literal["each", "last", "change", "energy", "hours", "sum"]
SUMMED: tuple[Take, ...] = ("energy", "hours", "sum")


class Unit(NamedTuple):
    tolerance: float  # how far past a limit is still on it: above solver noise, below what a meter shows
    resolution: float  # of a limit that is offered as a remedy


UNITS = {"p.u.": Unit(1e-5, 1e-4), "A": Unit(0.01, 0.1), "%": Unit(2e-5, 1e-3), "h": Unit(1e-6, 0.01)}
UNITS |= dict.fromkeys(("kW", "kvar", "kVA"), Unit(0.02, 1)) | dict.fromkeys(("kWh", "kvarh"), Unit(0.1, 1))
UNITS |= {"": Unit(1e-6, 1), "pf": Unit(1e-5, 1e-3)}  # a count and a power factor, which show none

_LEVEL: tuple[Take, ...] = ("each", "last", "change")
_POWER: tuple[Take, ...] = (*_LEVEL, "energy")


@dataclass(frozen=True)
class Quantity:
    noun: str
    unit: str
    of: Literal["feeder", "bus", "line", "device", "renewables"]
    takes: tuple[Take, ...] = _POWER
    low: float = -1e12  # no bound outside these can be meant
    high: float = 1e12
    meaning: str = "never negative"
    negative: str = ""  # what a value below 0 is
    only: Literal["min", "max"] | None = None  # the other bound would not be convex
    summed: str = ""  # the noun for its sum over time
    opposite: str = ""  # the noun for its negative
    is_stored: bool = False  # its value is that at the step's end, and does not hold through the step

    @property
    def is_of_network(self) -> bool:
        return self.of in ("feeder", "bus", "line")

    def noun_of(self, take: str) -> str:
        return self.summed or f"the sum of {self.noun}" if take in SUMMED else self.noun

    def unit_of(self, take: str) -> str:
        return f"{self.unit}h" if take in ("energy", "hours") else self.unit


_SHARE = "a share from 0 to 1"
QUANTITIES = {
    "voltage": Quantity("voltage", "p.u.", "bus", ("each", "last"), 0, 2, "in p.u., such as 0.95"),
    "unbalance": Quantity("voltage unbalance", "%", "bus", ("each", "last"), 0, 1, _SHARE, only="max"),
    "current_a": Quantity("current", "A", "line", ("each", "last"), 0),
    "import_kw": Quantity(
        "import", "kW", "feeder", negative="export", summed="net imported energy", opposite="export"
    ),
    "import_kvar": Quantity(
        "reactive import",
        "kvar",
        "feeder",
        negative="export",
        summed="net imported reactive energy",
        opposite="reactive export",
    ),
    "loss_kw": Quantity("line loss", "kW", "feeder", low=0, summed="the energy lost in lines"),
    "power_factor": Quantity(
        "the power factor", "pf", "feeder", ("each",), 0.01, 1, "from 0.01 to 1", only="min"
    ),
    "p_kw": Quantity("the active power", "kW", "device", negative="drawing", summed="the energy output"),
    "q_kvar": Quantity(
        "the reactive power", "kvar", "device", negative="absorbing", summed="the reactive energy output"
    ),
    "soc": Quantity("the state of charge", "%", "device", _LEVEL, 0, 1, _SHARE, is_stored=True),
    "charge_kw": Quantity("the charging power", "kW", "device", low=0, summed="the charged energy"),
    "discharge_kw": Quantity("the discharging power", "kW", "device", low=0, summed="the discharged energy"),
    "drawn_kwh": Quantity("the drawn energy", "kWh", "device", ("each", "last"), is_stored=True),
    "shed_kw": Quantity("the shed power", "kW", "device", low=0, summed="the shed energy"),
    "curtailed_kw": Quantity("the curtailed power", "kW", "device", low=0, summed="the curtailed energy"),
    "curtailment_spread": Quantity(
        "the spread of curtailed shares", "%", "renewables", ("each",), 0, 1, _SHARE, only="max"
    ),
    "on": Quantity(
        "the running state", "", "device", ("each", "last", "hours"), 0, summed="the running time"
    ),
    "starts": Quantity(
        "the number of starts per step", "", "device", ("each", "sum"), 0, summed="the number of starts"
    ),
}
