"""The spec: an objective, a window, outages, forecast scaling and rules."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, StrictInt, model_validator

from tercet_core import InputError
from tercet_core.errors import suggest, validated
from tercet_core.files import check_format, read_json
from tercet_dispatch.clock import DAY, clock, parse_clock
from tercet_dispatch.spec.quantities import QUANTITIES

FORMAT = 1

Objective = Literal["cost", "loss", "peak_import", "curtailment", "voltage_deviation"]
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


Window = Annotated[tuple[str, str], AfterValidator(_tidy_window)]
Days = Annotated[tuple[StrictInt, StrictInt], AfterValidator(_days_in_order)]
Number = Annotated[float, Field(strict=True, ge=-1e12, le=1e12)]


class _Part(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)


class Rule(_Part):
    """`quantity` [of `of`] stays between `min` and `max` [during `window`] [on `days`]."""

    quantity: Annotated[str, AfterValidator(_known_quantity)] = Field(description="what is limited")
    of: str | None = Field(default=None, description="a bus, line, device or type of device (default: all)")
    take: Literal["each", "change"] = Field(
        default="each", description="each step, or the change to the next"
    )
    min: Number | None = Field(default=None, description="in the quantity's unit")
    max: Number | None = Field(default=None, description="in the quantity's unit")
    window: Window | None = Field(default=None, description="start and end; it may wrap past midnight")
    days: Days | None = Field(default=None, description="first and last, counted from 1")

    @model_validator(mode="after")
    def _is_a_sentence(self) -> Self:
        bounds = [bound for bound in (self.min, self.max) if bound is not None]
        if not bounds:
            raise ValueError("a rule needs min, max or both")
        if bounds != sorted(bounds):
            raise ValueError(f"min {self.min:g} is above max {self.max:g}")
        quantity = QUANTITIES[self.quantity]
        if self.take == "each" and (wrong := [b for b in bounds if not quantity.low <= b <= quantity.high]):
            raise ValueError(f"{self.quantity} is {quantity.meaning}, so it cannot be {wrong[0]:g}")
        if self.take == "change" and quantity.of in ("bus", "line"):
            raise ValueError(f"the change of {self.quantity} cannot be limited")
        if quantity.of == "feeder" and self.of is not None:
            raise ValueError(f"{self.quantity} is measured at the slack bus, so it takes no 'of'")
        if self.quantity in ("p_kw", "q_kvar") and self.of is None:
            raise ValueError(f"{self.quantity} needs 'of': a device or a type of device")
        return self


class Spec(_Part):
    """A dispatch request in exact terms."""

    objective: Objective = Field(description="what is minimised")
    window: Window | None = Field(default=None, description="start on the first day, and end on the last")
    days: Days | None = Field(default=None, description="first and last, counted from 1")
    unavailable: tuple[str, ...] = Field(default=(), description="devices, or types, that inject nothing")
    scale: dict[Forecast, Annotated[Number, Field(ge=0)]] = Field(
        default={}, description="a factor for each forecast that is named"
    )
    rules: tuple[Rule, ...] = Field(default=(), max_length=1000, description="limits that all must hold")
    max_operations: dict[str, Annotated[StrictInt, Field(ge=0)]] = Field(
        default={}, description="the most in a day, by control or type of control"
    )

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


def load_spec(path: Path) -> Spec:
    return parse_spec(read_json(path), str(path))


def parse_spec(data: Any, origin: str = "spec") -> Spec:
    if not isinstance(data, dict):
        raise InputError(f'{origin}: a spec is a JSON object, such as {{"objective": "cost"}}.')
    check_format(data, FORMAT, origin)
    return validated(Spec, {key: value for key, value in data.items() if key != "format"}, origin)
