"""Rows of devices and of controls."""

from collections.abc import Collection, Mapping
from typing import Any, TypeVar, get_args

from pydantic import ValidationError

from tercet_dispatch.case.cells import Row
from tercet_dispatch.case.feeder import CONTROL_TYPES, Control
from tercet_dispatch.devices import KINDS, Device, Uncontrollable

MAX_POSITION = 100
FILLED_DOWN = ("soc_min", "soc_max", "soc_init", "efficiency")  # harmless beside a device of another kind

Kind = TypeVar("Kind", bound=str)


def read_device(row: Row, bus: str, profile: str | None) -> Device:
    kind = _kind(row, "device", KINDS)
    if not row.is_set("controllable") and KINDS[kind].is_load:
        raise row.error(f"a load that cannot be moved or shed is no {kind}. List it among the loads.")
    made = KINDS[kind] if row.is_set("controllable") else Uncontrollable
    given: dict[str, Any] = {"name": row.name("name"), "type": kind, "bus": bus}
    for column in [column for column in row.cells if row.has(column) and column not in given]:
        owners = [name for name, other in KINDS.items() if column in other.model_fields]
        owners += ["controllable = 0"] * (column in Uncontrollable.model_fields)
        if field := made.model_fields.get(column):
            takes = {field.annotation, *get_args(field.annotation)}
            read = row.is_set if bool in takes else row.text if str in takes else row.value
            given[column] = profile if column == "profile" else read(column)
        elif owners and kind not in owners and column not in FILLED_DOWN and row.text(column).strip("0.,-"):
            raise row.error(
                f"{column} is for {' or '.join(owners)}, and {given['name']} is a {kind}. Leave it empty, "
                "and check that no comma inside a number has shifted the row."
            )
    try:
        return validated_device(made, given)
    except ValueError as error:
        raise row.error(f"{error}.") from None


def validated_device(kind: type[Device], columns: Mapping[str, Any]) -> Device:
    """Raises ValueError, in words about the columns."""
    try:
        return kind.model_validate(columns)
    except ValidationError as error:
        finding = error.errors()[0]
    column, value = str(finding["loc"][0]) if finding["loc"] else "", finding["input"]
    if finding["type"] == "missing":
        raise ValueError(f"{column} is empty. Fill it in")
    if finding["type"] == "greater_than" and value == 0:  # some tools write 0 for "no limit", others mean it
        raise ValueError(f"{column} is 0. Give a rating above 0, or leave it empty for no limit")
    if finding["type"].endswith(("_than", "_than_equal")):
        low, *high = [
            getattr(end, "ge", getattr(end, "le", 0)) for end in kind.model_fields[column].metadata
        ] or [0]
        allowed = f"from {low:g} to {high[0]:g}" if high else f"at least {low:g}"
        raise ValueError(f"{column} is {value:.15g}, but must be {allowed}")
    cause = finding["msg"].removeprefix("Value error, ")
    raise ValueError(cause if finding["type"] == "value_error" else f"{column}: {cause}")


def _kind(row: Row, what: str, kinds: Collection[Kind]) -> Kind:
    for kind in kinds:
        if kind == row.text("type").lower():
            return kind
    raise row.error(f"unknown {what} type {row.text('type')!r:.40}. Use one of {', '.join(kinds)}.")


def read_control(row: Row, bus: str) -> Control:
    kind = _kind(row, "control", CONTROL_TYPES)
    column, other = ("step_percent", "step_kvar") if kind == "tap" else ("step_kvar", "step_percent")
    if row.optional(other):
        raise row.error(f"a {kind} takes {column}. Leave {other} empty.")
    if not (step := row.value(column)):
        raise row.error(f"{column} is 0, so no position would change anything.")
    lowest = row.whole("position_min", -MAX_POSITION if kind == "tap" else 0, MAX_POSITION)
    highest = row.whole("position_max", lowest, MAX_POSITION)
    if kind == "tap" and (reach := max(-lowest, highest) * abs(step)) > 50:
        raise row.error(f"the furthest position moves the voltage by {reach:g}%. Check step_percent.")
    starts_at_zero = not row.has("position_init") and lowest <= 0 <= highest
    return Control(
        name=row.name("name"),
        type=kind,
        bus=bus,
        step=step / 100 if kind == "tap" else step,
        position_min=lowest,
        position_max=highest,
        position_init=0 if starts_at_zero else row.whole("position_init", lowest, highest),
        max_operations=row.whole("max_operations", at_least=0) if row.has("max_operations") else None,
        automatic=row.has("automatic") and row.is_set("automatic"),
        operations_init=row.whole("operations_init", at_least=0) if row.has("operations_init") else 0,
    )
