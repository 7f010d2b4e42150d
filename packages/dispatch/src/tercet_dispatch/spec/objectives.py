"""Everything that can be minimised. The model and the check each work it out under the same name."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

Objective = Literal[
    "cost", "loss", "peak_import", "curtailment", "voltage_deviation", "emissions", "shedding"
]
Weights = Mapping[Objective, float]


class Figure(NamedTuple):
    noun: str
    unit: str
    decimals: int
    least: float = 1.0  # that matters, where a gap is a share of a value near zero


OBJECTIVES: dict[Objective, Figure] = {
    "cost": Figure("cost", "", 2),
    "loss": Figure("line losses", "kWh", 1),
    "peak_import": Figure("peak import", "kW", 1),
    "curtailment": Figure("curtailment", "kWh", 1),
    "voltage_deviation": Figure("voltage deviation", "p.u.", 5, 1e-4),
    "emissions": Figure("emissions", "kg CO₂", 1),
    "shedding": Figure("load shed", "kWh", 1),
}


def relative_gap(value: float, bound: float, weights: Weights | None) -> float:
    """As a share of `value`, or of the least amount that matters when `value` is near zero."""
    least = sum(weight * OBJECTIVES[name].least for name, weight in weights.items()) if weights else 1.0
    return (value - bound) / max(abs(value), least)
