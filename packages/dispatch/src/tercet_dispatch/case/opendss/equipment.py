"""PV systems, batteries and generators as devices; regulators and capacitors as controls."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from tercet_core import InputError
from tercet_dispatch.case.cells import Row
from tercet_dispatch.case.feeder import CONTROL_TYPES
from tercet_dispatch.case.opendss.branches import listed
from tercet_dispatch.case.opendss.loads import pairs
from tercet_dispatch.case.opendss.owned import Setting
from tercet_dispatch.case.opendss.shapes import Shapes
from tercet_dispatch.case.opendss.wiring import Wiring
from tercet_dispatch.case.table import Table
from tercet_dispatch.devices import KINDS
from tercet_dispatch.network import GROUND, Adjustable
from tercet_dispatch.opendss.protocol import DISPATCHING, UNITS, Properties

Cells = dict[str, Any]


class Equipment:
    def __init__(self, wiring: Wiring, shapes: Shapes) -> None:
        self._wiring, self._shapes, self._objects = wiring, shapes, wiring.survey["objects"]
        self.tables: dict[str, Table] = {}
        self.terminals: dict[str, tuple[tuple[int, int], ...]] = {}
        self.controls: dict[str, Adjustable] = {}
        self.settings: dict[str, Setting] = {}
        self._parts = {each.name: each for each, _ in wiring.parts}
        self._index = {name: node for node, name in enumerate(wiring.nodes)}
        units = [u for kind in UNITS for u in self._objects[kind] if wiring.places.keys() & u["nodes"]]
        tapped = dict.fromkeys(name for name, *_ in wiring.survey["taps"].values() if name in self._parts)
        banks = [name for name in wiring.survey["banks"] if name in self._parts]
        self._names = _names([*(unit["name"] for unit in units), *tapped, *banks])
        for unit in units:
            self._add_device(unit)
        self._add_taps()
        self._add_banks(banks)

    def notices(self) -> Iterator[str]:
        if replaced := [each["name"] for kind in DISPATCHING for each in self._objects[kind]]:
            yield f"the schedule takes the place of {listed(replaced)}."
        inverters = (*self._objects["pvsystem"], *self._objects["storage"])
        if idle := [each["name"] for each in inverters if _needs_kw_for_kvar(each)]:
            yield (
                f"an inverter that gives no kvar at low power is planned with none: {listed(idle)}. "
                "A spec can set q_max_kvar for a window."
            )

    def _add(self, table: str, element: str, **cells: Any) -> None:
        file, _, line = self._wiring.place(element).rpartition(", ")
        rows = self.tables.setdefault(table, Table(self._wiring.file)).rows
        given = {column: cell for column, cell in cells.items() if cell is not None}
        rows.append(Row(file or line, line if file else element, {"name": self._names[element], **given}))

    def _refusal(self, element: str, cause: str) -> InputError:
        return InputError(f"{self._wiring.place(element)}: {element} {cause}")

    def _add_device(self, unit: Properties) -> None:
        kind, name = unit["name"].partition(".")[0], unit["name"]
        joined = pairs(unit, [self._index.get(node, GROUND) for node in unit["nodes"]])
        if unit["conn"] and all(node in self._index or node.endswith(".0") for node in unit["nodes"]):
            joined = [ends[::-1] if ends[0] == GROUND else ends for ends in joined]  # a grounded corner
        if any(first == GROUND for first, _ in joined):
            raise self._refusal(name, "has a phase with no supply. Check its bus1 and phases.")
        if unit["model"] in ((2, 6) if kind == "generator" else (2, 3)):
            raise self._refusal(name, f"has model={unit['model']}, but a schedule sets power. Use model=1.")
        self.terminals[self._names[name]] = tuple(joined)
        bus = unit["nodes"][0].rpartition(".")[0]
        own = sorted({node for node in unit["nodes"] if node in self._wiring.places})
        is_whole = len(own) == sum(f"{bus}.{n}" in self._wiring.places for n in "123")
        where = bus if is_whole else bus + "".join(node[-2:] for node in own)
        cells = {"pvsystem": self._pv, "storage": self._battery, "generator": self._generator}[kind](unit)
        self._add("devices", name, bus=where, **cells)

    def _pv(self, unit: Properties) -> Cells:
        kw, profile = min(unit["pmpp"] * unit["%pmpp"] / 100, unit["kva"]), None
        if available := unit.get("available"):
            kw = max(kw, *available)
            profile = self._shapes.column(unit["shape"], [each / (kw or 1) for each in available])
        return {"type": "pv", "p_max_kw": kw, "profile": profile, **_inverter(unit)}

    def _battery(self, unit: Properties) -> Cells:
        """With this capacity, one efficiency moves the level just as the file's two do."""
        if unit["effcurve"]:
            raise self._refusal(unit["name"], "has an EffCurve. Fold it into %EffCharge and %EffDischarge.")
        efficiency = math.sqrt(max(unit["%effcharge"] * unit["%effdischarge"], 1e-9)) / 100
        level = unit["%stored"] / 100
        return {
            "type": "bess",
            "p_max_kw": unit["kwrated"] * unit["%kwrated"] / 100,
            "capacity_kwh": unit["kwhrated"] * unit["%effdischarge"] / 100 / efficiency,
            "soc_min": min(unit["%reserve"] / 100, level),
            "soc_max": 1.0,
            "soc_init": level,
            "efficiency": efficiency,
            **_inverter(unit),
        }

    def _generator(self, unit: Properties) -> Cells:
        kva = complex(unit["kw"], unit["kvar"]) * unit["multiplier"]
        if unit["usefuel"]:
            raise self._refusal(unit["name"], "has UseFuel=yes. Turn that off, and cap its energy by a rule.")
        if not (followed := self._shapes.followed(unit, kva)):
            low, high = sorted((unit["minkvar"], unit["maxkvar"]))
            rating = max(unit["kva"], abs(kva))
            return {
                "type": "dg",
                "p_max_kw": kva.real,
                "q_min_kvar": low,
                "q_max_kvar": high,
                "s_max_kva": rating,
            }
        if unit["model"] not in (1, 7) or followed[0] != followed[1]:
            raise self._refusal(
                unit["name"], "follows a shape, so it needs model=1 and a steady power factor."
            )
        return {
            "type": "dg",
            "controllable": 0.0,
            "p_max_kw": kva.real,
            "q_kvar": kva.imag,
            "profile": followed[0],
        }

    def _add_taps(self) -> None:
        live = {each["name"] for each in self._objects["regcontrol"]}
        controllers: dict[tuple[Any, ...], list[str]] = defaultdict(list)
        for control, figures in self._wiring.survey["taps"].items():
            controllers[tuple(figures)] += [control] * (control in live)
        for (name, winding, tap, lowest, highest, steps), own in controllers.items():
            if name not in self._parts or highest <= lowest or steps < 1:
                continue
            if self._names[name] in self.settings:
                raise self._refusal(name, "has regulators on two windings. Keep one.")
            element, step = self._parts[name], (highest - lowest) / steps
            now, width = (
                round((tap - (highest + lowest) / 2) / step),
                len(element.nodes) // len(element.buses),
            )
            where = self._wiring.first_conductor[name] + (winding - 1) * width + np.arange(width)
            setting = Setting(name, tuple(own), winding, tap - now * step, step)
            below, above = (max(math.floor(room / step + 1e-6), 0) for room in (tap - lowest, highest - tap))
            adjustable = Adjustable("tap", where, setting.at_zero / tap, step / tap)
            self._add_control(
                setting, adjustable, (now - below, now, now + above), step_percent=round(100 * step, 9)
            )

    def _add_banks(self, banks: list[str]) -> None:
        controllers = defaultdict(list)
        for control in self._objects["capcontrol"]:
            controllers[name := f"capacitor.{control['capacitor']}"].append(control["name"])
            if name in self._parts and name not in banks and self._wiring.survey["controls_are_on"]:
                raise self._refusal(
                    control["name"], "switches a bank in series, or one with unequal steps. Disable it."
                )
        for name in banks:
            kvar, steps, now = self._wiring.survey["banks"][name]
            where = self._wiring.first_conductor[name] + np.arange(len(self._parts[name].nodes))
            setting = Setting(name, tuple(controllers[name]), steps=steps)
            self._add_control(
                setting, Adjustable("capacitor", where, 0, 1), (0, now, steps), step_kvar=kvar or 1e-3
            )

    def _add_control(
        self, setting: Setting, adjustable: Adjustable, positions: tuple[int, ...], **step: float
    ) -> None:
        self.settings[name := self._names[setting.element]], self.controls[name] = setting, adjustable
        self._add(
            "controls",
            setting.element,
            type=adjustable.kind,
            bus=self._parts[setting.element].buses[max(setting.winding - 1, 0)],
            **dict(
                zip(("position_min", "position_init", "position_max"), map(float, positions), strict=True)
            ),
            **step,
            max_operations=0.0,
            automatic=float(bool(setting.controllers) and self._wiring.survey["controls_are_on"]),
        )


def _needs_kw_for_kvar(unit: Properties) -> bool:
    goes_off = unit["varfollowinverter"] and max(unit["%cutin"], unit["%cutout"]) > 0
    return bool(goes_off or max(unit["%pminnovars"], unit["%pminkvarmax"]) > 0)


def _inverter(unit: Properties) -> Cells:
    most = 0.0 if _needs_kw_for_kvar(unit) else unit["kva"]
    given, absorbed = (min(abs(unit[key]), most) for key in ("kvarmax", "kvarmaxabs"))
    return {
        "s_max_kva": unit["kva"],
        "q_max_kvar": given,
        "q_min_kvar": None if absorbed == given else -absorbed,
    }


def _names(elements: list[str]) -> dict[str, str]:
    """An element keeps its class in its name where it would otherwise be taken for something else."""
    own = {element: element.partition(".")[2] for element in elements}
    uses = Counter([*own.values(), *KINDS, *CONTROL_TYPES, "case"])
    return {
        e: name if uses[name] == 1 and not name[:1].isdigit() else e.replace(".", "_")
        for e, name in own.items()
    }
