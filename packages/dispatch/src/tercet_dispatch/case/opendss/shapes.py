"""The circuit's load shapes, as columns of the profiles."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count

from tercet_core import InputError
from tercet_dispatch.case.layout import STARTER, column_name
from tercet_dispatch.case.opendss.wiring import Wiring
from tercet_dispatch.case.starter import made_up
from tercet_dispatch.case.table import Table
from tercet_dispatch.clock import DAY, clock
from tercet_dispatch.opendss.protocol import Properties


@dataclass
class Shapes:
    wiring: Wiring
    columns: dict[str, list[float]] = field(default_factory=dict)
    moves_loads: bool = False

    def followed(self, unit: Properties, kva: complex) -> tuple[str, str] | None:
        """The columns that multiply its nominal kW and kvar."""
        if not unit["shape"]:
            return None
        self.moves_loads |= unit["name"].startswith("load.")
        shape, names = self.wiring.survey["shapes"][unit["shape"]], []
        parts = (
            [*shape["parts"], [0.0] * len(shape["parts"][0])] if unit.get("loses_kvar") else shape["parts"]
        )
        for values, nominal, suffix in zip(parts, (kva.real, kva.imag), ("", " q"), strict=False):
            if shape["is_actual"] and any(values):
                if not nominal:
                    place = self.wiring.place(unit["name"])
                    raise InputError(
                        f"{place}: {unit['name']} has a shape of actual power, and a kW or kvar of 0."
                    )
                values = [value / nominal for value in values]
            names.append(self.column(unit["shape"] + suffix, values))
        return names[0], names[-1]

    def column(self, shape: str, values: list[float]) -> str:
        """The suffix keeps it apart from columns such as `load` and `price`."""
        values = [round(value, 9) for value in values]
        names = (column_name(f"{shape:.100} shape {n if n > 1 else ''}") for n in count(1))
        return next(name for name in names if self.columns.setdefault(name, values) == values)

    def notices(self) -> Iterator[str]:
        survey = self.wiring.survey
        if day := survey["day"]:
            yield f"day {day} of its shapes is read. `Set Hour={24 * day}` at its end gives the next."
        if survey["is_averaged"]:
            yield f"its shapes are averaged over steps of {survey['step_minutes']} minutes."

    def table(self) -> Table:
        """Beside loads that have shapes, one that has none keeps its power, as it does in the engine."""
        table, invented = (
            Table(f"{self.wiring.file}, its shapes"),
            ["load"] * (not self.moves_loads) + ["pv", "price"],
        )
        for step, start in enumerate(range(0, DAY, self.wiring.survey["step_minutes"])):
            cells = {"load": 1.0} | {name: made_up(name, start // 60) for name in invented}
            cells |= {name: values[step] for name, values in self.columns.items()}
            table.add(
                f"at {clock(start)}",
                time=clock(start),
                **cells,
                note=f"{STARTER}: made-up {', '.join(invented)}",
            )
        return table
