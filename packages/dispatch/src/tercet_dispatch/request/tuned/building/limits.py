"""The rules that a limit, a ban or a timed outage stands for."""

from collections.abc import Iterator, Sequence

from tercet_dispatch.case import Case
from tercet_dispatch.devices import Device
from tercet_dispatch.language.reading import Quantity
from tercet_dispatch.request.language import Amount
from tercet_dispatch.request.tuned.building import places
from tercet_dispatch.request.tuned.building.devices import THINGS, devices
from tercet_dispatch.request.tuned.clause import Clause, DoubtError
from tercet_dispatch.request.tuned.labels import BANS, MEASURES, NETWORK_MEASURES, SIDES

Range = tuple[float | None, float | None]
Found = tuple[Quantity, str | None, Range]

# A flow's quantity, unit and sign. A sign of 0 stands for both directions.
_FLOWS: dict[str, tuple[Quantity, str, int]] = {
    "import": ("import_kw", "kW", 1),
    "export": ("import_kw", "kW", -1),
    "exchange": ("import_kw", "kW", 0),
    "current": ("current_a", "A", 1),
    "output": ("p_kw", "kW", 1),
    "charge": ("p_kw", "kW", -1),
    "discharge": ("p_kw", "kW", 1),
    "either_way": ("p_kw", "kW", 0),
    "reactive": ("q_kvar", "kvar", 1),
    "inject": ("q_kvar", "kvar", 1),
    "absorb": ("q_kvar", "kvar", -1),
    "curtailed": ("curtailed_kw", "kW", 1),
}
_SIGNED = ("output", "reactive")  # which may be negative; the others name their direction
_IMPLIED = {"charge": "bess", "discharge": "bess", "either_way": "bess", "level": "bess", "curtailed": "pv"}
_OWNERS = {measure: {kind} for measure, kind in _IMPLIED.items()}
_OWNERS |= {"curtailed": {"pv", "wind"}, "output": {"pv", "wind", "dg", "bess"}}
_ONE_WAY_OR_BOTH = "it could limit one direction or both"


def bounds(clause: Clause, earlier: Sequence[Clause], case: Case) -> Iterator[Found]:
    measure = clause.kind.removeprefix("no_")
    if measure in NETWORK_MEASURES and clause.of(*THINGS):
        raise DoubtError(clause, "it names a device, but limits the network")
    if measure == "voltage":
        for bus in places.buses(clause, earlier, case):
            yield "voltage", bus, _voltage(clause, bus, case)
    elif measure == "current":
        yield from (("current_a", line, _flow(clause)) for line in places.lines(clause, earlier, case))
    elif measure in ("import", "export", "exchange"):
        places.check_at_substation(clause, case)
        yield "import_kw", None, _flow(clause)
    else:
        yield from _on_devices(clause, earlier, case)


def _on_devices(clause: Clause, earlier: Sequence[Clause], case: Case) -> Iterator[Found]:
    measure = clause.kind.removeprefix("no_")
    names = devices(clause, earlier, case, _IMPLIED.get(measure))
    units = [unit for name in names for unit in case.devices_called(name)]
    types = {unit.type for unit in units}
    if not types <= _OWNERS.get(measure, types):
        raise DoubtError(clause, "that kind of device has no such quantity")
    amounts = [piece.value for piece in clause.playing(*SIDES)]
    is_a_share = all(amount.unit in ("%", None) or amount.value == 0 for amount in amounts)
    if len(units) > 1 and (clause.says("adds_up") or not (is_a_share or _is_of_each(clause, earlier))):
        raise DoubtError(clause, "it could limit each unit or their sum")
    if measure == "level":
        in_energy = any(amount.unit == "kWh" for amount in amounts)
        for name in [unit.name for unit in units] if in_energy else names:
            yield "soc", name, _level(clause, case.devices_called(name)[0])
    elif clause.kind == "output" and any(amount.unit == "%" for amount in amounts):
        if not clause.says("rating") or "bess" in types:
            raise DoubtError(clause, "it does not say what the percentage is of")
        yield from (("p_kw", unit.name, _range(clause, {"%": unit.p_max_kw / 100})) for unit in units)
    else:
        low, high = _flow(clause)
        is_one_sided = (low is None or high is None) and (low or 0) >= 0
        if clause.kind == "output" and "bess" in types and is_one_sided and not clause.says("output"):
            raise DoubtError(clause, "it could limit charging, discharging or both")
        if clause.kind == "reactive" and low is None and not (clause.says("output") or clause.says("signed")):
            raise DoubtError(clause, _ONE_WAY_OR_BOTH)
        yield from ((_FLOWS[measure][0], name, (low, high)) for name in names)


def _is_of_each(clause: Clause, earlier: Sequence[Clause]) -> bool:
    """It may go on from the limit before: "each battery at most 200 kW charging and 280 kW discharging"."""
    if clause.says("each") or (clause.says("both") and clause.of("device")):
        return True
    goes_on = earlier and earlier[-1].sentence == clause.sentence and earlier[-1].kind in MEASURES
    has_subject = clause.of(*THINGS) or clause.says("plural_pronoun")
    return bool(goes_on and not has_subject and earlier[-1].of(*THINGS) and _is_of_each(earlier[-1], ()))


def _flow(clause: Clause) -> Range:
    measure = clause.kind.removeprefix("no_")
    _, unit, sign = _FLOWS[measure]
    values = [piece.value.value for piece in clause.playing(*SIDES)]
    if clause.kind in BANS or (values == [0] and not clause.playing("min") and not clause.says("compared")):
        if any(values):
            raise DoubtError(clause, "the spec does not use this number")
        if measure in _SIGNED and clause.says("compared"):
            raise DoubtError(clause, _ONE_WAY_OR_BOTH)
        return (0, 0) if measure in _SIGNED or sign == 0 else _times((None, 0), sign)
    low, high = _range(clause, {unit: 1})
    if sign == 0 or (clause.playing("within") and measure in _SIGNED):
        if (
            low is not None
            or high is None
            or high < 0
            or not (clause.says("both_ways") or clause.says("within"))
        ):
            raise DoubtError(clause, _ONE_WAY_OR_BOTH)
        return -high, high
    if clause.says("both_ways") and low is None:
        raise DoubtError(clause, _ONE_WAY_OR_BOTH)
    if sign < 0 and min(low or 0, high or 0) < 0:
        raise DoubtError(clause, "the minus sign could be meant once or twice")
    return _times((low, high), sign)


def _level(clause: Clause, battery: Device) -> Range:
    if clause.playing("within"):
        raise DoubtError(clause, "it could be a floor or a ceiling")
    if clause.playing("min") and any(time.text.startswith("before") for time in clause.of("time")):
        raise DoubtError(clause, "a rule can hold a level only throughout a window, not by a deadline")
    if clause.says("energy_moved"):
        raise DoubtError(clause, "it could be a level, or an amount of energy over time")
    return _range(clause, {"%": 0.01, None: 1, "kWh": 1 / battery.stores_kwh})


def _voltage(clause: Clause, bus: str | None, case: Case) -> Range:
    per_unit: dict[str | None, float] = {None: 1, "pu": 1, "%": 0.01}
    if bus or not case.bus_kv:
        per_unit["kV"] = 1 / case.kv(bus or case.slack_bus)
    centres = [_in_units(clause, piece.value, per_unit) for piece in clause.playing("centre")]
    centre = centres[0] if centres else 1.0
    low, high = _range(clause, per_unit)
    are_shares = all(piece.value.unit == "%" for piece in clause.playing("within", "min", "max"))
    if clause.playing("within") and not clause.says("spread"):
        raise DoubtError(clause, "it does not say what the margin is from")
    if clause.playing("within") and high is not None:
        spread = high * centre if are_shares else high
        low, high = centre - spread, centre + spread
    elif are_shares and not clause.playing("exact") and all(abs(bound or 0) < 0.3 for bound in (low, high)):
        low, high = (
            (None if low is None else centre * (1 - abs(low))),
            (None if high is None else centre * (1 + high)),
        )
    elif abs(centre - 1) > 1e-6:
        raise DoubtError(clause, "the spec does not use every number")
    if len(centres) > 1 or any(bound is not None and not 0.7 <= bound <= 1.3 for bound in (low, high)):
        raise DoubtError(clause, "that is not a voltage near nominal")
    if (low or 0) > 1.03 or (high or 2) < 0.98:
        raise DoubtError(clause, "that bound is on the far side of nominal. If it is meant, say it plainly")
    return low, high


def _range(clause: Clause, factors: dict[str | None, float]) -> Range:
    """The lower and upper bound. A bare number takes the unit of its partner, as in "1 to 2 MW"."""
    roles = sorted(role for role in clause.roles if role in ("min", "max", "exact", "within"))
    if roles not in (["min"], ["max"], ["exact"], ["within"], ["max", "min"]):
        raise DoubtError(clause, "its numbers do not make one limit" if roles else "it gives no exact amount")
    if clause.playing("centre") and clause.kind != "voltage":
        raise DoubtError(clause, "the spec does not use every number")
    amounts = [piece.value for piece in clause.playing(*roles)]
    partner = next((amount for amount in amounts if amount.unit), amounts[0])

    def bound(*sides: str) -> float | None:
        for piece in clause.playing(*sides):
            is_whole = clause.kind == "voltage" and 0.7 <= piece.value.value <= 1.3 and partner.unit != "pu"
            return _in_units(clause, piece.value if is_whole else piece.value.with_unit_of(partner), factors)
        return None

    return bound("min", "exact"), bound("max", "exact", "within")


def _in_units(clause: Clause, amount: Amount, factors: dict[str | None, float]) -> float:
    if amount.unit not in factors and (amount.unit or amount.value):
        raise DoubtError(
            clause,
            f"a limit of this kind cannot be in {amount.unit}" if amount.unit else "the number has no unit",
        )
    return amount.value * factors.get(amount.unit, 0)


def _times(limits: Range, sign: int) -> Range:
    low, high = (None if bound is None else bound * sign for bound in limits)
    return (low, high) if sign > 0 else (high, low)
