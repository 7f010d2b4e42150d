"""What the JSON API takes and gives."""

from datetime import date, datetime
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from tercet_core import TercetError
from tercet_dispatch.case.uploads import SeveralFeedersError
from tercet_dispatch.language.reading import Choice, Objection, QuestionError, RefusalError
from tercet_dispatch.report.description import Description
from tercet_dispatch.report.view import View

State = Literal["planning", "done", "question", "refused", "failed", "stopped"]
Answers = Annotated[list[str], Field(description="the `answer` of the choice taken at each question so far")]
Cell = Annotated[str, Field(max_length=1_000)]


class _Given(BaseModel):
    model_config = ConfigDict(extra="forbid", str_max_length=100_000)  # which also refuses broken Unicode


class _OnFeeder(_Given):
    feeder: str | None = Field(default=None, description="its id (default: that of `after`)")
    after: str | None = Field(default=None, description="the id of a plan that this amends")
    answers: Answers = []

    @model_validator(mode="after")
    def _has_a_feeder(self) -> Self:
        if self.feeder is None and self.after is None:
            raise ValueError("give a feeder, such as valley, or an earlier plan as after")
        return self


class ToRead(_OnFeeder):
    request: str = Field(description="what you want, in plain words")


class ToPlan(_OnFeeder):
    request: str | None = Field(default=None, description="what you want, in plain words")
    spec: dict[str, Any] | None = Field(default=None, description="a spec, instead of a request")

    @model_validator(mode="after")
    def _says_one_thing(self) -> Self:
        if (self.request is None) == (self.spec is None):
            raise ValueError("give either a request or a spec")
        return self


class ToRevise(_Given):
    sentences: list[str] = Field(description="in place of those that were understood")
    answers: Answers = []


class ToLoosen(_Given):
    way: int = Field(default=0, description="which of the plan's `ways`")


class ToReplan(_Given):
    at: str = Field(description="the start of the first step to plan, such as 14:00")
    set: dict[str, dict[str, float | str]] = Field(
        default={}, description="what was measured, by unit and column"
    )
    feeder: str | None = Field(default=None, description="one with newer forecasts")


class ToDate(_Given):
    date: date


class Question(BaseModel):
    words: str
    question: str
    choices: list[Choice]


class Problem(BaseModel):
    """Why nothing came of it."""

    message: str
    question: Question | None = None
    objections: list[Objection] = []
    feeders: list[str] = Field(default=[], description="those of a zip that holds several")

    @classmethod
    def of(cls, error: TercetError, message: str) -> Self:
        if isinstance(error, QuestionError):
            asked = Question(words=error.words, question=error.question, choices=[*error.choices])
            return cls(message=message, question=asked)
        if isinstance(error, SeveralFeedersError):
            return cls(message=message, feeders=error.feeders)
        return cls(message=message, objections=[*error.objections] if isinstance(error, RefusalError) else [])


class Read(BaseModel):
    reader: str
    understood: list[str]
    assumed: list[str]
    spec: dict[str, Any]


class Why(BaseModel):
    answer: str


class FeederEntry(BaseModel):
    id: str
    name: str = Field(description="which its versions share")
    version: int = Field(description="each edit makes a new one, and leaves the last to its plans")
    is_example: bool


class Feeder(FeederEntry):
    description: Description


class PlanEntry(BaseModel):
    id: str = Field(description="the name of its run folder")
    state: State
    title: str
    started: datetime
    feeder: str | None = Field(default=None, description="its id, if the console has it")
    after: str | None = None
    has_schedule: bool = False
    headline: str | None = None


class Plan(PlanEntry):
    progress: str | None = Field(default=None, description="while it is planning")
    problem: Problem | None = None
    view: View | None = Field(default=None, description="once it is done")
    files: list[str] = Field(default=[], description="each is at files/NAME; result.json has the figures")
