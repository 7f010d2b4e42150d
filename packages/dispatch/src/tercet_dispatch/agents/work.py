"""The record of what the agents did."""

from dataclasses import dataclass
from typing import Any

from tercet_dispatch.verify import Check, Operation


@dataclass(frozen=True)
class Measurement:
    """A requirement beyond the spec. Model-written code measured it; the comparison is ours."""

    what: str
    worst_words: str
    passed: bool

    def __str__(self) -> str:
        return f"{self.what}: {'holds' if self.passed else 'broken'} ({self.worst_words})"


@dataclass(frozen=True)
class Attempt:
    code: str
    failure: str | None  # a short name, or None if accepted
    detail: str = ""
    ran: bool = False  # whether it ended normally with a schedule, which is all that the paper asks
    operation: Operation | None = None  # the rest is set only if accepted
    check: Check | None = None
    objective: float | None = None
    measurements: tuple[Measurement, ...] = ()
    program: str | None = None  # the code in its frame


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
        return self.attempts[-1] if self.attempts[-1].failure is None else None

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
