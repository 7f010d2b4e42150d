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

    @property
    def is_of_network(self) -> bool:
        return self.of in ("feeder", "bus", "line")

    def unit_of(self, take: Take) -> str:
        return f"{self.unit}h" if take in ("energy", "hours") else self.unit


_SHARE = "a share from 0 to 1"
QUANTITIES = {
    "voltage": Quantity("voltage", "p.u.", "bus", ("each", "last"), 0, 2, "in p.u., such as 0.95"),
    "unbalance": Quantity("voltage unbalance", "%", "bus", ("each", "last"), 0, 1, _SHARE, only="max"),
    "current_a": Quantity("current", "A", "line", ("each", "last"), 0),
    "import_kw": Quantity("import", "kW", "feeder", negative="export"),
    "import_kvar": Quantity("reactive import", "kvar", "feeder", negative="export"),
    "loss_kw": Quantity("line loss", "kW", "feeder", low=0),
    "power_factor": Quantity(
        "power factor", "pf", "feeder", ("each",), 0.01, 1, "from 0.01 to 1", only="min"
    ),
    "p_kw": Quantity("active power", "kW", "device", negative="charging"),
    "q_kvar": Quantity("reactive power", "kvar", "device", negative="absorbing"),
    "soc": Quantity("state of charge", "%", "device", _LEVEL, 0, 1, _SHARE),
    "charge_kw": Quantity("charging", "kW", "device", low=0),
    "discharge_kw": Quantity("discharging", "kW", "device", low=0),
    "drawn_kwh": Quantity("the energy drawn since arrival", "kWh", "device", ("each", "last")),
    "shed_kw": Quantity("shedding", "kW", "device", low=0),
    "curtailed_kw": Quantity("curtailment", "kW", "device", low=0),
    "curtailment_spread": Quantity(
        "the spread between the shares that are curtailed",
        "%",
        "renewables",
        ("each",),
        0,
        1,
        _SHARE,
        only="max",
    ),
    "on": Quantity("running", "", "device", ("each", "last", "hours"), 0),
    "starts": Quantity("the number of starts", "", "device", ("each", "sum"), 0),
}
