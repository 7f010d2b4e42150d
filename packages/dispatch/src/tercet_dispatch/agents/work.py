"""The record of what the agents did."""

from dataclasses import dataclass
from typing import Any

from tercet_dispatch.solve import Explanation, Solution
from tercet_dispatch.verify import Check, Operation


@dataclass(frozen=True)
class Measurement:
    """A requirement beyond the spec. Model-written code measured it; the comparison is ours."""

    requirement: int  # counted from 1
    what: str
    unit: str
    worst: float
    excess: float  # how far past its bound that is
    nearest: float  # a round bound that it keeps
    passed: bool

    @property
    def worst_words(self) -> str:
        return f"{round(self.worst, 3) + 0:,.5g} {self.unit}".strip()

    def __str__(self) -> str:
        return f"{self.what}: {'holds' if self.passed else 'broken'} ({self.worst_words})"


@dataclass(frozen=True)
class Attempt:
    code: str
    failure: str | None  # a short name, or None if accepted
    detail: str = ""
    ran: bool = False  # whether it ended normally and its model was solved, which is all that the paper asks
    operation: Operation | None = None  # the rest is set only if accepted
    check: Check | None = None
    objective: float | None = None
    measurements: tuple[Measurement, ...] = ()
    solution: Solution | None = None
    explanation: Explanation | None = None  # in place of those, where the request cannot be met


@dataclass(frozen=True)
class AgentWork:
    model: str
    isolation: str
    mathematics: str
    examples: tuple[str, ...]
    predicate: str | None
    attempts: tuple[Attempt, ...]

    @property
    def accepted(self) -> Attempt | None:
        return self.attempts[-1] if self.attempts[-1].operation else None

    @property
    def failure_words(self) -> str:
        last = self.attempts[-1]
        names = ", ".join(str(attempt.failure) for attempt in self.attempts)
        return f"No program by {self.model} passed ({names}). The last: {last.detail.strip().splitlines()[0]}"

    @property
    def files(self) -> dict[str, str]:
        texts = {
            "mathematics.md": self.mathematics,
            "predicate.py": self.predicate,
            "request.py": None if self.attempts[-1].failure else self.attempts[-1].code,
        }
        rejected = {f"rejected/attempt-{n}.py": a.code for n, a in enumerate(self.attempts, 1) if a.failure}
        return {name: text for name, text in (texts | rejected).items() if text}

    def to_json(self) -> dict[str, Any]:
        measurements = self.accepted.measurements if self.accepted else ()
        return {
            "model": self.model,
            "isolation": self.isolation,
            "examples": list(self.examples),
            "attempts": [{"ran": a.ran, "failure": a.failure, "detail": a.detail} for a in self.attempts],
            "checked_by_model_written_code": [str(measurement) for measurement in measurements],
        }
