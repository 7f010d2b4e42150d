"""All that an amount, a time or a clause could say of a subject. The tuned reader picks among these.

Meanings with the same tags are readings that only the writer can tell apart.
"""

import math

from tercet_dispatch.clock import DAY, clock
from tercet_dispatch.language.tuned.timings import plain_window, window
from tercet_dispatch.language.tuned.topics import devices, grid
from tercet_dispatch.language.tuned.topics.about import About, Said
from tercet_dispatch.language.words.amounts import Amount
from tercet_dispatch.language.words.times import Time

__all__ = ["About", "Said", "with_amount", "with_time", "without_amount"]

_OF_ROLE = {
    "storage": [devices.of_any, devices.of_storage],
    "generator": [devices.of_any, devices.of_generator],
    "renewable": [devices.of_any, devices.of_renewable],
    "fleet": [devices.of_any, devices.of_fleet],
    "control": [grid.of_control],
    "line": [grid.of_line],
    "bus": [grid.of_voltage, grid.of_load],
    "feeder": [grid.of_source, grid.of_voltage, grid.of_line],
}
# A number with no unit is tried in each of these, if it is below that size.
_UNSAID = dict.fromkeys(("kW", "kWh", "kvar", "A", "count"), math.inf) | {
    "MW": 100,
    "%": 201,
    "pu": 1.5,
    "price": 2,
    "x": 4,
}


def with_amount(amount: Amount, about: About) -> Said:
    for unit in (
        [amount.unit] if amount.unit else (unit for unit, most in _UNSAID.items() if amount.value < most)
    ):
        high = amount.high and amount.high * 1000
        given = (
            Amount(amount.value * 1000, "kW", high)
            if unit == "MW"
            else Amount(amount.value, unit, amount.high)
        )
        for topics in _OF_ROLE.get(about.role, [devices.of_any]):
            yield from (
                (tags + (f"in {unit}",) * (not amount.unit), said) for tags, said in topics(given, about)
            )


def with_time(time: Time, about: About) -> Said:
    for reading in time.readings:
        half, start, end = f"half {reading.half}", clock(reading.start % DAY), clock(reading.end or DAY)
        match about.role, time.shape:
            case "feeder", "days":
                yield ("plan",), {"days": [reading.start, reading.end]}
            case "feeder", _:
                if edges := plain_window(time, reading):
                    yield ("plan", half), window(*edges)
                yield ("plan one step", half), window(reading.start, reading.start + about.case.step_minutes)
            case "fleet", "range":
                yield ("stays", half), about.set(arrive=start, depart=end)
            case "fleet", shape if shape != "days":
                yield ("arrives", half), about.set(arrive=start)
                yield ("departs", half), about.set(depart=end)


def without_amount(about: About) -> Said:
    if about.kind in ("device", "control"):
        yield ("out",), {"unavailable": [*about.words]}
    if about.kind == "device":
        yield from (((f"no {flow}",), about.rule(flow, max=0)) for flow in filter(about.has, devices.FLOWS))
        yield ("no kW",), about.rule("p_kw", min=0, max=0)
        yield ("no kvar",), about.rule("q_kvar", min=0, max=0)
        yield ("no kvar out",), about.rule("q_kvar", max=0)
        yield ("no kvar in",), about.rule("q_kvar", min=0)
    for former in about.case.devices if about.kind == "feeder" else about.devices:
        if former.forms_grid:
            yield ("island",), {"island": {"formed_by": former.name}}
    match about.role:
        case "control":
            yield ("locked",), {"max_operations": dict.fromkeys(about.words, 0)}
        case "generator":
            yield ("running",), about.rule("on", min=1)
            if len(about.devices) > 1:
                yield ("one at a time",), about.rule("on", total=True, max=1)
        case "renewable":
            yield ("no forecast",), devices.scaled(about, 0)
            yield ("fair",), {"rules": [{"quantity": "curtailment_spread", "max": 0}]}
        case "line":
            yield ("open",), about.set(closed=0)
            yield ("closed",), about.set(closed=1)
        case "bus":
            yield ("no load",), {"adjust": [{"bus": bus, "factor": 0} for bus in about.words]}
        case "feeder":
            yield ("no export",), about.rule("import_kw", min=0)
            yield ("no import",), about.rule("import_kw", max=0)
            yield ("no exchange",), about.rule("import_kw", min=0, max=0)
            yield ("no demand charge",), about.set(demand_charge=0)
