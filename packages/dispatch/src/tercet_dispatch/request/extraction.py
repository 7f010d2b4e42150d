"""What the Information Extractor returns: a spec in which every part quotes the words that it came from."""

from pydantic import BaseModel, ConfigDict

from tercet_dispatch.language.reading import Quantity
from tercet_dispatch.spec import Objective, Spec
from tercet_dispatch.spec.schema import Days, Forecast, Window


class Quoted(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)

    quote: str

    @property
    def numbers(self) -> list[float]:
        return [
            number for name in ("min", "max", "factor") if (number := getattr(self, name, None)) is not None
        ]

    @property
    def span(self) -> tuple[str, str] | None:
        return getattr(self, "window", None)

    @property
    def on_days(self) -> tuple[int, int] | None:
        return getattr(self, "days", None)

    @property
    def subject(self) -> str | None:
        return getattr(self, "of", None)

    @property
    def goal(self) -> Objective | None:
        return getattr(self, "minimise", None)


class QuotedObjective(Quoted):
    minimise: Objective | None


class QuotedWindow(Quoted):
    window: Window


class QuotedOutage(Quoted):
    of: str


class QuotedScale(Quoted):
    profile: Forecast
    factor: float


class QuotedRule(Quoted):
    quantity: Quantity
    of: str | None = None
    min: float | None = None
    max: float | None = None
    window: Window | None = None
    days: Days | None = None


class QuotedDays(Quoted):
    days: Days


class QuotedOperations(Quoted):
    of: str
    max: int


class Doubt(Quoted):
    why: str
    suggestion: str


class Extraction(BaseModel):
    model_config = ConfigDict(extra="forbid")

    objective: QuotedObjective | None
    plan: QuotedWindow | None = None
    plan_days: QuotedDays | None = None
    unavailable: list[QuotedOutage] = []
    scale: list[QuotedScale] = []
    rules: list[QuotedRule] = []
    max_operations: list[QuotedOperations] = []
    beyond_spec: list[Quoted] = []
    context: list[Quoted] = []
    unclear: list[Doubt] = []

    @property
    def objective_beyond(self) -> Quoted | None:
        return self.objective if self.objective and self.objective.minimise is None else None

    @property
    def spec_parts(self) -> list[Quoted]:
        singles = [None if self.objective_beyond else self.objective, self.plan, self.plan_days]
        return [*filter(None, singles), *self.unavailable, *self.scale, *self.rules, *self.max_operations]

    @property
    def passed_on(self) -> list[Quoted]:
        return [*self.beyond_spec, *filter(None, [self.objective_beyond])]

    @property
    def parts(self) -> list[Quoted]:
        return [*self.spec_parts, *self.passed_on, *self.context]

    def spec(self) -> Spec:
        """Raises ValueError if the parts do not make one."""
        if len({part.profile for part in self.scale}) < len(self.scale):
            raise ValueError("a profile is scaled twice")
        fields = {
            "objective": (self.objective and self.objective.minimise) or "cost",
            "window": self.plan.window if self.plan else None,
            "days": self.plan_days.days if self.plan_days else None,
            "unavailable": [part.of for part in self.unavailable],
            "scale": {part.profile: part.factor for part in self.scale},
            "rules": [part.model_dump(exclude={"quote"}) for part in self.rules],
            "max_operations": {part.of: part.max for part in self.max_operations},
        }
        return Spec.model_validate(fields)
