"""What every kind of device has, and what each may add."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BaseModel, ConfigDict, NonNegativeFloat, PositiveFloat, model_validator

from tercet_dispatch.arrays import Series

if TYPE_CHECKING:
    from tercet_dispatch.model.algebra import Expression
    from tercet_dispatch.model.assembly import Model
    from tercet_dispatch.spec import Problem

MOST_CO2 = 5  # kg per kWh: more must be in grams
KINDS: dict[str, type["Device"]] = {}

Values = TypeVar("Values", Series, "Expression")  # by step: a schedule's, or the model's


class Duty(NamedTuple):
    """A rule that a device brings with it. It is kept, checked and blamed as the operator's own rules are."""

    says: str
    quantity: str
    min: float | None = None
    max: float | None = None
    steps: Any = slice(None)  # an index of the plan's
    take: Literal["each", "change"] = "each"
    series: str | None = None  # where it is not the quantity's own
    column: str | None = None  # that a spec can set to loosen it


class Test(NamedTuple):
    """Something that the check requires of a schedule, and that no operator could loosen."""

    says: str
    unit: str
    values: Series
    low: Series | float = -np.inf
    high: Series | float = np.inf


class Device(BaseModel):
    r"""Each device injects $p$ and $q$ within its ratings and, where it has one, its ramp $R$.

    $$\underline{p} \le p_t \le \overline{p}, \qquad \underline{q} \le q_t \le \overline{q}, \qquad
    p_t^2 + q_t^2 \le \overline{s}^{\,2}, \qquad |p_t - p_{t-1}| \le R\,\Delta t$$
    """

    # A kind's fields are its columns in devices.csv, and its docstring is its mathematics in the report.
    # A spec may set the `timed` ones for a window, so only its ranges and `costs` may read those.
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    noun: ClassVar[str]
    quantities: ClassVar[tuple[str, ...]] = ()  # that rules may name, besides p_kw and q_kvar
    timed: ClassVar[tuple[str, ...]] = ("p_max_kw", "q_min_kvar", "q_max_kvar", "s_max_kva", "cost_per_kwh")
    controllable: ClassVar[bool] = True
    follows_weather: ClassVar[bool] = False
    forms_grid: ClassVar[bool] = False  # whether it can hold an island's voltage
    is_load: ClassVar[bool] = False
    is_last_resort: ClassVar[bool] = False

    name: str
    type: str
    bus: str
    p_max_kw: NonNegativeFloat
    q_max_kvar: float = 0.0
    q_min_kvar: float | None = None
    s_max_kva: PositiveFloat | None = None
    ramp_kw_per_h: PositiveFloat | None = None
    p_init_kw: float | None = None  # just before the plan, where its ramp starts
    cost_per_kwh: float = 0.0

    def __init_subclass__(cls, type: str | None = None, **options: Any) -> None:
        super().__init_subclass__(**options)
        if type:
            KINDS[type] = cls

    @model_validator(mode="after")
    def _reactive_limits_are_in_order(self) -> Self:
        if self.q_min_kvar is None and self.q_max_kvar < 0:
            raise ValueError(f"q_max_kvar is {self.q_max_kvar:g}, but must be at least 0")
        if self.q_min_kvar is not None and self.q_min_kvar > self.q_max_kvar:
            raise ValueError(f"q_min_kvar {self.q_min_kvar:g} is above q_max_kvar {self.q_max_kvar:g}")
        if max(self.q_min_kvar or 0, -self.q_max_kvar) > (self.s_max_kva or np.inf):
            raise ValueError(f"its reactive range lies beyond s_max_kva, {self.s_max_kva:g}")
        return self

    @property
    def rating_kva(self) -> float:
        return max(abs(self.p_max_kw), abs(self.q_max_kvar), abs(self.q_min_kvar or 0))

    @property
    def column(self) -> str | None:
        """The profile that it follows."""
        return None

    @property
    def holds_voltage(self) -> float | None:
        """The p.u. at which it keeps its bus, with whatever kvar that takes."""
        return None

    @property
    def stores_kwh(self) -> float:
        return 0.0

    def lacks(self, objective: str) -> str | None:
        """The empty column without which this objective is unknown."""
        return None

    def may_stop(self, plan: "Problem") -> bool:
        """Whether being on is a decision."""
        return False

    def fault_in_a_file(self) -> str | None:
        """What a measurement may show, but a case cannot mean."""
        return None

    def assumption(self, plan: "Problem") -> str | None:
        """A sentence that every result repeats."""
        return None

    def has(self, quantity: str) -> bool:
        return quantity in ("p_kw", "q_kvar", *self.quantities)

    def p_range_kw(self, plan: "Problem") -> tuple[ArrayLike, ArrayLike]:
        return 0.0, self.p_max_kw

    def q_range_kvar(self, plan: "Problem") -> tuple[ArrayLike, ArrayLike]:
        return -self.q_max_kvar if self.q_min_kvar is None else self.q_min_kvar, self.q_max_kvar

    def left_alone(self, plan: "Problem") -> ArrayLike:
        """The kW + j·kvar that it injects with no schedule."""
        return 0.0

    def duties(self, plan: "Problem") -> Iterator[Duty]:
        if self.ramp_kw_per_h is not None:
            most = self.ramp_kw_per_h * plan.hours
            yield Duty(f"moves at most {most:g} kW a step", "p_kw", -most, most, take="change")
            if self.p_init_kw is not None:
                most += self.jump_kw(plan)
                says = f"starts within {most:g} kW of the {self.p_init_kw:g} kW before the plan"
                yield Duty(says, "p_kw", self.p_init_kw - most, self.p_init_kw + most, steps=[0])

    def jump_kw(self, plan: "Problem") -> float:
        """How much further than its ramp it moves as it starts or stops."""
        return 0.0

    def add_to(self, m: "Model", p: "Expression", q: "Expression") -> dict[str, "Expression"]:
        """Its own variables and equations. Returns its `quantities`, and whatever `costs` needs."""
        return {}

    def measure(self, plan: "Problem", x: Mapping[str, Series]) -> dict[str, Series]:
        """The same series for the check, from the set-points in `x` alone."""
        return {}

    def tests(self, plan: "Problem", x: Mapping[str, Series]) -> Iterator[Test]:
        ratings, p, q = plan.ratings[self.name], x["p_kw"], x["q_kvar"]
        keeps = f"keeps to {ratings.p_min_kw.min():g} to {ratings.p_max_kw.max():g} kW"
        says = "delivers no more than its forecast" if self.follows_weather else keeps
        yield Test(says, "kW", p, ratings.p_min_kw, ratings.p_max_kw)
        says = f"keeps to {ratings.q_min_kvar.min():g} to {ratings.q_max_kvar.max():g} kvar"
        yield Test(says, "kvar", q, ratings.q_min_kvar, ratings.q_max_kvar)
        if (least := ratings.s_max_kva.min()) < np.inf:
            yield Test(f"keeps within {least:g} kVA", "kVA", np.hypot(p, q), high=ratings.s_max_kva)

    def modes(self, plan: "Problem", x: Mapping[str, Series]) -> Sequence[str]:
        """What it does in each step, in a word or two for the action sheet."""
        return self._by_sign(
            x["p_kw"], "draw", "set kvar" if self.q_max_kvar or self.q_min_kvar else "idle", "deliver"
        )

    def _by_sign(self, kw: Series, negative: str, zero: str, positive: str) -> list[str]:
        small = 1e-3 * self.rating_kva
        return [negative if each < -small else positive if each > small else zero for each in kw]

    def state(self, plan: "Problem", x: Mapping[str, Series], step: int) -> dict[str, Any]:
        """The columns with which a new plan goes on from the start of this step."""
        return {"p_init_kw": x["p_kw"][step - 1]} if self.ramp_kw_per_h else {}

    def emissions_kg(self, x: Mapping[str, Values], hours: float) -> Values | None:
        return None

    def costs(self, x: Mapping[str, Values], hours: float) -> dict[str, Values]:
        """Money in each step, by the part of the bill that it belongs to."""
        return {"fuel": self.cost_per_kwh * hours * x["p_kw"]} if self.cost_per_kwh else {}
