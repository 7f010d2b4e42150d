"""Put a run's time series into a pandapower network, as controllers."""

import copy
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from tercet_core import InputError
from tercet_core.errors import validated
from tercet_core.files import read_json
from tercet_dispatch.report.timeseries import FOLDER, NEW
from tercet_dispatch.result import Result


class _Element(BaseModel):
    table: Literal["load", "sgen", "gen", "storage", "shunt", "trafo"]
    column: str
    bus: str


class _Index(BaseModel):
    format: Literal[1]
    series: list[str]
    elements: list[_Element]


def to_pandapower(run: Result | str | Path, net: Any) -> Any:
    """A copy of `net` that `pandapower.timeseries.run_timeseries` takes through the schedule.

    `run` is a result or its folder, and `net` the network that its case was imported from. Devices that were
    added to the case are created. Injections that are not in it, and other controllers, go out of service.
    """
    import pandas
    from pandapower.control import ConstControl
    from pandapower.timeseries import DFData

    folder = Path(run.folder if isinstance(run, Result) else run) / FOLDER
    index, planned = _read_index(folder / "index.json"), copy.deepcopy(net)
    for table in ("load", "sgen", "storage", "motor", "asymmetric_load", "asymmetric_sgen", "controller"):
        planned[table]["in_service"] = False
    for table in ("ward", "xward"):  # their constant powers come back as new loads
        planned[table][["ps_mw", "qs_mvar"]] = 0.0
    planned.gen["in_service"] &= planned.gen["slack"]
    known_first = sorted(index.elements, key=lambda element: element.column.startswith(NEW))
    indexes = {(element.table, element.column): _find(element, planned, folder) for element in known_first}
    for name in index.series:
        table, variable = name.split(".")
        frame = pandas.read_csv(folder / f"{name}.csv", index_col=0, float_precision="round_trip")
        frame.columns = [indexes[table, column] for column in frame.columns]  # type: ignore[index]
        chosen = list(frame.columns)
        ConstControl(planned, table, variable, chosen, profile_name=chosen, data_source=DFData(frame))
    return planned


def _read_index(path: Path) -> _Index:
    if not path.is_file():
        raise InputError(
            f"{path}: no such file. Only a schedule for a case from pandapower has time series, "
            "and only if its spec leaves the network as it is."
        )
    return validated(_Index, read_json(path), path)


def _find(element: _Element, net: Any, folder: Path) -> int:
    """The element's index in the network, where it is put in service, or created if it is new."""
    import pandapower

    table, bus = net[element.table], int(element.bus) if element.bus.isdecimal() else None
    index = int(element.column) if element.column.isdecimal() else None
    if index is not None and index in table.index:
        if table.at[index, "lv_bus" if element.table == "trafo" else "bus"] == bus:
            table.at[index, "in_service"] = True
            return index
    elif bus in net.bus.index and element.table in ("load", "sgen", "gen", "storage"):
        create = getattr(pandapower, f"create_{element.table}")
        capacity = {"max_e_mwh": float("nan")} if element.table == "storage" else {}
        return int(create(net, bus, p_mw=0, name=element.column.removeprefix(NEW), index=index, **capacity))
    raise InputError(
        f"{folder}: the schedule has {element.table} {element.column} at bus {element.bus}, and this network "
        "does not. Give the network that the case was imported from."
    )
