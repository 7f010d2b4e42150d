"""A case in memory. It was checked when it was loaded, so the rest of the package trusts it."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray

Series = NDArray[np.float64]
DeviceType = Literal["pv", "dg", "bess", "svc"]
DEVICE_TYPES: tuple[DeviceType, ...] = get_args(DeviceType)


@dataclass(frozen=True)
class Line:
    """A closed line, turned so that `from_bus` is the end nearer the substation."""

    from_bus: str
    to_bus: str
    r_ohm: float
    x_ohm: float
    max_a: float | None = None

    @property
    def name(self) -> str:
        return f"{self.from_bus}-{self.to_bus}"


@dataclass(frozen=True)
class Device:
    name: str
    type: DeviceType
    bus: str
    p_max_kw: float = 0.0
    p_min_kw: float = 0.0
    q_max_kvar: float = 0.0
    s_max_kva: float | None = None
    ramp_kw_per_h: float | None = None
    cost_per_kwh: float = 0.0
    capacity_kwh: float = 0.0
    soc_min: float = 0.0
    soc_max: float = 1.0
    soc_init: float = 0.0
    efficiency: float = 1.0


@dataclass(frozen=True, eq=False, repr=False)
class Case:
    name: str
    folder: Path
    base_kv: float
    slack_bus: str
    slack_voltage: float
    voltage_min: float
    voltage_max: float
    buses: tuple[str, ...]
    load_kw: Series  # nominal, by bus
    load_kvar: Series
    lines: tuple[Line, ...]  # each after the line that feeds it
    devices: tuple[Device, ...]
    starts: tuple[int, ...]  # of each step, in minutes since midnight
    step_minutes: int
    profiles: dict[str, Series]  # load, pv and price, by step

    @cached_property
    def bus_index(self) -> dict[str, int]:
        return {bus: index for index, bus in enumerate(self.buses)}

    @cached_property
    def lines_by_name(self) -> dict[str, Line]:
        """A line answers to its buses in either order."""
        turned = {f"{line.to_bus}-{line.from_bus}": line for line in self.lines}
        return turned | {line.name: line for line in self.lines}

    def devices_called(self, word: str) -> tuple[Device, ...]:
        """The device of this name, or else every device of this type."""
        named = tuple(device for device in self.devices if device.name == word)
        return named or tuple(device for device in self.devices if device.type == word)

    def __repr__(self) -> str:
        return f"<Case {self.name}: {len(self.buses)} buses, {len(self.devices)} devices>"
