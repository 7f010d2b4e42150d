"""What a designer is told, and what it hands back."""

from dataclasses import dataclass
from typing import Literal, Protocol

from tercet_evolve.trial.records import Score, Status

Operator = Literal["manual", "initialise", "mutate", "crossover"]


@dataclass(frozen=True)
class Draft:
    source: str
    rationale: str
    prompt: str = ""
    reply: str = ""
    problem: str = ""  # why the checks refused it
    is_cut_off: bool = False


@dataclass(frozen=True)
class Candidate:
    number: int
    generation: int
    operator: Operator
    parents: tuple[str, ...]
    drafts: tuple[Draft, ...]  # the first, then each repair
    status: Status = "ok"
    detail: str = ""
    parameters: int = 0
    rungs: tuple[tuple[Score, ...], ...] = ()  # a score for each seed of each rung that it reached

    @property
    def id(self) -> str:
        return f"c{self.number:03}"

    @property
    def source(self) -> str:
        return self.drafts[-1].source

    @property
    def rationale(self) -> str:
        return self.drafts[0].rationale or self.drafts[-1].rationale

    @property
    def means(self) -> list[float]:
        """Its mean return on each rung that it finished."""
        finished = (rung for rung in self.rungs if all(score.status == "ok" for score in rung))
        return [sum(score.value for score in rung) / len(rung) for rung in finished]

    @property
    def fitness(self) -> float | None:
        """The mean return on its highest rung. A candidate that failed anywhere has none."""
        return self.means[-1] if self.status == "ok" and self.rungs else None


@dataclass(frozen=True)
class Brief:
    number: int
    operator: Operator
    parents: tuple[Candidate, ...]
    history: tuple[Candidate, ...]


class Designer(Protocol):
    def draft(self, brief: Brief, refused: tuple[Draft, ...]) -> Draft:
        """A program for the brief. `refused` holds the earlier tries, each with its problem."""
