"""A schedule as OpenDSS commands. The replay runs these, and the `.dss` file of a run holds the same."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tercet_core import InputError
from tercet_dispatch.arrays import Phasors, Positions, Series
from tercet_dispatch.case import Case, Control
from tercet_dispatch.case.opendss.owned import Owned, Setting
from tercet_dispatch.network import GROUND
from tercet_dispatch.opendss.protocol import quoted
from tercet_dispatch.spec import Problem
from tercet_dispatch.spec.problem import Corner
from tercet_dispatch.verify.nodal import Injected, at_nominal_power
from tercet_dispatch.verify.operation import Schedule
from tercet_dispatch.verify.replay import injected


@dataclass(frozen=True, eq=False)
class Playlist:
    """After `setup`, each step is its commands and then one `Solve`."""

    cases: Sequence[Case]  # as it stands in each step
    first_minute: int
    port_kva: Phasors
    injected: Injected
    controls: Sequence[Control]
    position: Positions

    @classmethod
    def of(cls, problem: Problem, schedule: Schedule, corner: Corner) -> "Playlist":
        cases = {step: period.case for period in problem.periods for step in period.steps.tolist()}
        return cls(
            [cases[step] for step in range(problem.steps)],
            int(np.array(problem.case.starts)[problem.planned][0]),
            corner.load * problem.port_kva,
            injected(problem, schedule, corner),
            problem.controls,
            problem.positions(schedule.position),
        )

    @classmethod
    def nominal(cls, case: Case) -> "Playlist":
        """One step at nominal load, with only uncontrollable units on, and controls held where they start."""
        held = [replace(control, automatic=False) for control in case.controls]
        position = {control.name: np.array([control.position_init]) for control in held}
        return cls([case], 0, case.circuit.load_kva[:, None], at_nominal_power(case.devices), held, position)

    @cached_property
    def owned(self) -> Owned:
        assert self.cases[0].owner
        owned: Owned = self.cases[0].owner.network
        return owned

    def setup(self) -> list[str]:
        """A change of mode resets the controllers that are on, so they come on after it."""
        minutes, live = self.cases[0].step_minutes, [*self.owned.protection]
        starts = []
        for control in self.controls:
            setting = self.owned.settings[control.name]
            if control.automatic and not setting.controllers:
                raise InputError(
                    f"{control.name} has no controller in {self.owned.path.name}, so it cannot be automatic."
                )
            live += setting.controllers * control.automatic
            starts += _moved(setting, control.position_init)
        return [
            *self.owned.setup,
            *self._loads(),
            *self._generators(),
            *starts,
            "Set Mode=Daily",
            f"Set StepSize={60 * minutes} Number=1 GenMult=1 Hour=0 Sec={60 * minutes * self._first_point}",
            *(f"Enable {quoted(name)}" for name in live),
            f"Set ControlMode={'Static' if live else 'Off'}",
        ]

    def steps(self) -> Iterator[list[str]]:
        owned, opened = self.owned, self.owned.opened
        element = dict(zip(self.cases[0].circuit.lines, owned.elements, strict=True))
        before = {control.name: control.position_init for control in self.controls if not control.automatic}
        for step, case in enumerate(self.cases):
            commands = [f"Disable {quoted(element[line])}" for line in sorted(case.circuit.opened - opened)]
            for line in sorted(opened - case.circuit.opened):
                name = quoted(element[line])
                commands += [
                    f"Enable {name}",
                    *(f"Close {name} {end}" for end in "12" if line in owned.opened),
                ]
            now = {name: round(self.position[name][step]) for name in before}
            commands += [
                c
                for name in now
                if now[name] != before[name]
                for c in _moved(owned.settings[name], now[name])
            ]
            yield commands
            opened, before = case.circuit.opened, now

    @property
    def _first_point(self) -> int:
        """The engine's clock is set to the time of day, for controllers that go by it."""
        return self.first_minute // self.cases[0].step_minutes

    def _shape(self, name: str, of_p: Series, of_q: Series) -> str:
        p, q = (
            " ".join(f"{value + 0:.10g}" for value in np.roll(part, self._first_point).tolist())
            for part in (of_p, of_q)
        )
        minutes = self.cases[0].step_minutes
        return f"New Loadshape.{name} npts={len(of_p)} minterval={minutes} mult=[{p}] qmult=[{q}]"

    def _loads(self) -> Iterator[str]:
        """The file's loads keep their models and nominal power, and get the forecast as their daily shape."""
        circuit, followers = self.cases[0].circuit, defaultdict(list)
        names, load = np.unique(circuit.load_names, return_inverse=True)
        of_p, of_q = (
            _shares(names, load, part(self.port_kva), part(circuit.load_kva)) for part in (np.real, np.imag)
        )
        shares = np.hstack([np.where(np.isnan(a), b, a) for a, b in ((of_p, of_q), (of_q, of_p))])
        for name, row in zip(names.tolist(), np.nan_to_num(shares, nan=1).round(10), strict=True):
            if name not in self.owned.fixed_loads or (row != 1).any():
                followers[row.tobytes()].append(name)
        for n, (row, loads) in enumerate(sorted(followers.items(), key=lambda pair: -len(pair[1]))):
            yield self._shape(shape := f"tercet_load{n + 1}", *np.frombuffer(row).reshape(2, -1))
            yield from [f"BatchEdit Load..* daily={shape}"] * (n == 0)
            for name in filter(None, loads):
                if (is_fixed := name in self.owned.fixed_loads) or n:
                    yield f"Edit {quoted(name)} daily={shape}" + " status=exempt" * is_fixed

    def _generators(self) -> Iterator[str]:
        """For each phase of each device, 1 kW and 1 kvar at constant power, times the schedule."""
        circuit, nodes = self.cases[0].circuit, self.owned.nodes
        for n, (device, bus, kva) in enumerate(self.injected, start=1):
            name = f"tercet{n}_" + re.sub(r"\W", "_", device[:60] or "added_load", flags=re.ASCII)
            pairs = circuit.pairs_at(bus, device)
            yield self._shape(name, kva.real / len(pairs), kva.imag / len(pairs))
            for phase, (first, second) in enumerate(pairs, start=1):
                where = f"{nodes[first]}.{0 if second == GROUND else nodes[second].rpartition('.')[2]}"
                yield (
                    f"New Generator.{name}_{phase} phases=1 bus1={quoted(where)} "
                    f"kV={self.owned.node_kv[first]:.6g} kW=1 kvar=1 vminpu=0.1 vmaxpu=10 daily={name}"
                )


def _shares(names: np.ndarray, load: np.ndarray, drawn: Series, nominal: Series) -> Series:
    """By load and step; NaN for a load that has none of this power."""
    shares, ports = np.full((len(names), drawn.shape[1]), np.nan), np.flatnonzero(nominal)
    shares[load[ports]] = by_port = drawn[ports] / nominal[ports, None]
    if (is_uneven := (abs(shares[load[ports]] - by_port) > 1e-9).any(axis=1)).any():
        raise InputError(
            f"adjust: {names[load[ports][is_uneven][0]]} spans several phases, and OpenDSS scales it "
            "only as a whole. Name its bus with no phase, or use add_kw."
        )
    return shares


def _moved(setting: Setting, position: int) -> list[str]:
    name = quoted(setting.element)
    if setting.winding:
        return [f"Edit {name} wdg={setting.winding} tap={setting.at_zero + position * setting.step:.10g}"]
    states = " ".join("1" * position + "0" * (setting.steps - position))
    return [f"Edit {name} states=[{states}]", f"{'Close' if position else 'Open'} {name} 1"]
