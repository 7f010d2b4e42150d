"""The spec: what to minimise, when, under which changes to the case, and within which rules."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    PlainValidator,
    StrictInt,
    TypeAdapter,
    ValidationError,
    WrapSerializer,
    model_serializer,
    model_validator,
)

from tercet_core import InputError
from tercet_core.errors import describe, suggest, validated
from tercet_core.files import check_format, read_json
from tercet_dispatch.clock import DAY, clock, parse_clock
from tercet_dispatch.spec.objectives import OBJECTIVES, Objective, Weights
from tercet_dispatch.spec.quantities import QUANTITIES, SUMMED, Take

FORMAT = 2  # which only adds to format 1
MOST_PARTS = 1000
TOTAL = "total"  # the key of `so_far` for a sum that is no one device's

Forecast = Literal["load", "pv", "price", "wind"]


def _tidy_window(window: tuple[str, str]) -> tuple[str, str]:
    start, end = map(parse_clock, window)
    if start == end:
        raise ValueError(f"starts and ends at {clock(start)}, so it holds no step")
    return clock(start % DAY), clock(end or DAY)


def _days_in_order(days: tuple[int, int]) -> tuple[int, int]:
    if not 1 <= days[0] <= days[1]:
        raise ValueError("needs the first day and the last, counted from 1, such as [2, 3]")
    return days


def _known_quantity(name: str) -> str:
    if name not in QUANTITIES:
        raise ValueError(f"unknown quantity {name!r:.40}. {suggest(name, QUANTITIES).rstrip('.')}")
    return name


def _without_empty(changes: dict[str, Any]) -> dict[str, Any]:
    return {word: some for word, some in changes.items() if some}


def _objective(given: Any) -> Any:
    """Each form is checked by itself, so that a fault is not reported once for every form."""
    if isinstance(given, list | tuple) and 0 < len(given) <= len(OBJECTIVES):
        return _unwrapped(tuple(map(_one_rank, given)))
    return _one_rank(given)


def _one_rank(given: Any) -> Any:
    try:
        rank = (_WEIGHTS if isinstance(given, dict) else _NAME).validate_python(given)
    except ValidationError as error:
        raise ValueError(describe(error)) from None
    return next(iter(rank)) if isinstance(rank, dict) and [*rank.values()] == [1] else rank


def _unwrapped(given: Any) -> Any:
    """A list of one is that one, so that specs which say the same are equal."""
    return given[0] if isinstance(given, tuple) and len(given) == 1 else given


Window = Annotated[tuple[str, str], AfterValidator(_tidy_window)]
Days = Annotated[tuple[StrictInt, StrictInt], AfterValidator(_days_in_order)]
Number = Annotated[float, Field(strict=True, ge=-1e12, le=1e12)]
Factor = Annotated[Number, Field(ge=0)]
Rank = Objective | dict[Objective, float]

_NAME: TypeAdapter[Any] = TypeAdapter(Objective)
_WEIGHTS: TypeAdapter[Any] = TypeAdapter(
    Annotated[dict[Objective, Annotated[Number, Field(gt=0)]], Field(min_length=1)]
)


class _Part(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)


class Timed(_Part):
    window: Window | None = Field(default=None, description="start and end; it may wrap past midnight")
    days: Days | None = Field(default=None, description="first and last, counted from 1")


class Rule(Timed):
    """`quantity` [of `of`] stays between `min` and `max` [during `window`] [on `days`]."""

    quantity: Annotated[str, AfterValidator(_known_quantity)] = Field(description="what is limited")
    of: Annotated[str | tuple[str, ...] | None, AfterValidator(_unwrapped)] = Field(
        default=None, description="a bus, line, device or type of device, or several (default: all)"
    )
    total: bool = Field(default=False, description="bound the sum over the devices, and not each")
    take: Take = Field(
        default="each", description="each step, the last, the change, or a sum over the window"
    )
    min: Number | None = Field(default=None, description="in the quantity's unit")
    max: Number | None = Field(default=None, description="in the quantity's unit")
    so_far: dict[str, Number] = Field(
        default={}, description="what already counts toward the first sum, by device, or else as `total`"
    )

    @property
    def subjects(self) -> tuple[str, ...]:
        return (self.of,) if isinstance(self.of, str) else self.of or ()

    def __hash__(self) -> int:
        return hash(self.model_dump_json())

    @model_validator(mode="after")
    def _is_a_sentence(self) -> Self:
        quantity, bounds = QUANTITIES[self.quantity], [b for b in (self.min, self.max) if b is not None]
        if not bounds:
            raise ValueError("a rule needs min, max or both")
        if bounds != sorted(bounds):
            raise ValueError(f"min {self.min:g} is above max {self.max:g}")
        if quantity.only and getattr(self, "max" if quantity.only == "min" else "min") is not None:
            raise ValueError(f"{self.quantity} takes only a {quantity.only}")
        if self.take not in quantity.takes:
            raise ValueError(
                f"take is {self.take}, but for {self.quantity} it is one of {', '.join(quantity.takes)}"
            )
        high = 1e12 if self.total or self.take in SUMMED else quantity.high
        if self.take != "change" and (wrong := [b for b in bounds if not quantity.low <= b <= high]):
            raise ValueError(f"{self.quantity} is {quantity.meaning}, so it cannot be {wrong[0]:g}")
        is_flag = self.quantity in ("on", "starts") and self.take not in SUMMED and not self.total
        if is_flag and (max(bounds) > 1 or (self.quantity == "starts" and self.max == 1)):
            raise ValueError(
                f"{self.quantity} is 0 or 1 in each step. To limit it over the plan, add "
                f'"take": "{quantity.takes[-1]}". To count generators, add "total": true'
            )
        if quantity.of in ("feeder", "renewables") and self.of is not None:
            where = "at the slack bus" if quantity.of == "feeder" else "over all PV and wind"
            raise ValueError(f"{self.quantity} is measured {where}, so it takes no 'of'")
        if self.total and (quantity.of != "device" or quantity.unit == "%"):
            raise ValueError(f"{self.quantity} does not add up over devices, so it takes no 'total'")
        if self.of == () or (self.quantity in ("p_kw", "q_kvar") and self.of is None):
            raise ValueError(f"{self.quantity} needs 'of': a device or a type of device")
        if self.so_far and self.take not in SUMMED:
            raise ValueError(f"so_far is for a rule that takes {' or '.join(SUMMED)}")
        return self


class Change(Timed):
    """New values, under the names of their columns or settings."""

    model_config = ConfigDict(extra="allow")

    __pydantic_extra__: dict[str, Any]

    @property
    def values(self) -> dict[str, Any]:
        return self.__pydantic_extra__

    @model_validator(mode="after")
    def _sets_something(self) -> Self:
        if not self.values:
            raise ValueError('sets nothing. Write a column and its value, such as {"soc_init": 0.4}')
        for column, value in self.values.items():
            if not isinstance(value, str | None) and not (
                isinstance(value, int | float) and abs(value) <= 1e12
            ):
                raise ValueError(f"{column} needs one number or text, or null to leave it empty")
        return self


class Adjustment(Timed):
    """A `factor` on a forecast, or on the load of one `bus`; or a further load at that bus."""

    forecast: Forecast = Field(default="load", description="which is changed (default: load)")
    bus: str | None = Field(default=None, description="whose load is changed (default: all)")
    factor: Factor = Field(default=1.0, description="multiplies the forecast")
    add_kw: Number = Field(default=0.0, description="a further load at the bus")
    add_kvar: Number = Field(default=0.0, description="its reactive part")

    @model_validator(mode="after")
    def _says_what_and_where(self) -> Self:
        if not self.model_fields_set & {"factor", "add_kw", "add_kvar"}:
            raise ValueError("needs a factor, add_kw or add_kvar")
        if (self.add_kw or self.add_kvar) and self.bus is None:
            raise ValueError("a further load needs its bus")
        if self.bus is not None and self.forecast != "load":
            raise ValueError("only load is adjusted by bus. For one device, set its p_max_kw")
        return self

    @model_serializer(mode="wrap")
    def _keeps_a_factor_of_one(self, dump: Any) -> Any:
        """Without it, a change of nothing could not be read again."""
        return dump(self) | ({} if self.add_kw or self.add_kvar else {"factor": self.factor})


class Island(Timed):
    """The feeder is cut off from its source, and the device `formed_by` holds its `voltage`."""

    formed_by: str = Field(description="a generator or a battery")
    voltage: Number = Field(default=1.0, ge=0.5, le=1.5, description="at its bus, in p.u. (default: 1)")


Changes = Annotated[
    tuple[Change, ...],
    Field(max_length=MOST_PARTS),
    BeforeValidator(lambda given: given if isinstance(given, list | tuple) else [given]),
    WrapSerializer(lambda changes, dump: dump(changes)[0] if len(changes) == 1 else dump(changes)),
]


class Spec(_Part):
    """A dispatch request in exact terms."""

    objective: Annotated[
        Rank | tuple[Rank, ...],
        PlainValidator(_objective, json_schema_input_type=Rank | list[Rank]),
        PlainSerializer(lambda ranks: ranks),
    ] = Field(
        description="what is minimised: a name, weights by name, or a list of those in order of priority"
    )
    window: Window | None = Field(default=None, description="start on the first day, and end on the last")
    days: Days | None = Field(default=None, description="first and last, counted from 1")
    unavailable: tuple[str, ...] = Field(default=(), description="devices, or types, that inject nothing")
    set: Annotated[dict[str, Changes], AfterValidator(_without_empty)] = Field(
        default={}, description="new values for a device, type, line, control or the `case`, for this plan"
    )
    scale: dict[Forecast, Factor] = Field(default={}, description="a factor for each forecast that is named")
    adjust: tuple[Adjustment, ...] = Field(
        default=(), max_length=MOST_PARTS, description="a factor or a further load, for a window or a bus"
    )
    island: Island | None = Field(
        default=None, description="a window in which nothing crosses the substation"
    )
    forecast_error: dict[Literal["load", "pv", "wind"], Annotated[Number, Field(gt=0, le=1)]] = Field(
        default={}, description="the share by which each may be off, either way, with every limit still held"
    )
    rules: tuple[Rule, ...] = Field(
        default=(), max_length=MOST_PARTS, description="limits that all must hold"
    )
    max_operations: dict[str, Annotated[StrictInt, Field(ge=0)]] = Field(
        default={}, description="the most in a day, by control or type of control"
    )

    @property
    def priorities(self) -> tuple[Weights, ...]:
        ranks = self.objective if isinstance(self.objective, tuple) else (self.objective,)
        return tuple(rank if isinstance(rank, dict) else {rank: 1.0} for rank in ranks)

    @property
    def weights(self) -> Weights:
        """Of the first priority, which is the objective that a result reports."""
        return self.priorities[0]

    @model_validator(mode="after")
    def _error_and_island_do_not_meet(self) -> Self:
        if self.island and self.forecast_error:
            raise ValueError(
                "forecast_error: cannot be planned for with an island, whose former takes up any error"
            )
        return self

    @model_validator(mode="after")
    def _window_is_within_a_day(self) -> Self:
        if self.window and self.window[0] > self.window[1] and not (self.days and len(set(self.days)) > 1):
            raise ValueError(
                f"window: {self.window[0]} to {self.window[1]} runs past midnight, which only a rule's may do"
                ' unless the plan covers several days, such as "days": [1, 2]'
            )
        return self

    def to_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_defaults=True)


def spec_part(part: Mapping[str, Any]) -> Spec:
    """Part of a spec's JSON, checked. Another part may bring the objective, or a night's two days."""
    days = part.get("days")
    spec = Spec.model_validate({"objective": "cost", **part, "days": days or (1, 2)})
    return spec if days else spec.model_copy(update={"days": None})


def load_spec(path: Path) -> Spec:
    return parse_spec(read_json(path), str(path))


def parse_spec(data: Any, origin: str = "spec") -> Spec:
    if not isinstance(data, dict):
        raise InputError(f'{origin}: a spec is a JSON object, such as {{"objective": "cost"}}.')
    check_format(data, 1 if data.get("format") == 1 else FORMAT, origin)
    return validated(Spec, {key: value for key, value in data.items() if key != "format"}, origin)
