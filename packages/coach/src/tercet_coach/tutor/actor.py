"""The Policy Actor: ask for a better move, check it, simulate it, and feed a failure back."""

from collections.abc import Callable, Generator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

from tercet_coach.config import ActorOptions
from tercet_coach.grid.moves import Move, objection
from tercet_coach.grid.simulation import MoveResult, simulate
from tercet_coach.grid.situation import Situation
from tercet_coach.tutor.case import Attempt, Case, Proposal, Proposer

Result = TypeVar("Result")

# A task yields each question that may be slow, and is sent its answer or its error. So a model can
# answer on another thread, while simulations stay on the one that owns the environment.
Task = Generator[Callable[[], Any], Any, Result]


@dataclass(frozen=True)
class Lesson:
    case: Case  # with every attempt
    accepted: Attempt | None
    simulations: int


@dataclass(frozen=True)
class Actor:
    proposer: Proposer
    options: ActorOptions
    danger: float

    def correct(self, situation: Situation, move: Move, seed: tuple[int, ...]) -> Task[Lesson]:
        """The bad move is simulated too, so that both are judged on the same forecast."""
        bad, simulations = simulate(situation.obs, move), 1
        case = Case(situation, bad, [], seed)
        for _ in range(self.options.rounds):
            proposal = yield partial(self.proposer.propose, case)
            attempt = checked(case, proposal)
            if not attempt.objection:
                attempt = replace(attempt, outcome=simulate(situation.obs, proposal.move))
                simulations += 1
            case = replace(case, attempts=[*case.attempts, attempt])
            if attempt.outcome and (not self.options.validation or self.improves(attempt.outcome, bad)):
                return Lesson(case, attempt, simulations)
        return Lesson(case, None, simulations)

    def advise(self, situation: Situation, seed: tuple[int, ...]) -> Task[Lesson]:
        """The first legal proposal, with no example and no simulation: for LLM4Teach, and the model alone."""
        case = Case(situation, None, [], seed)
        for _ in range(self.options.rounds):
            attempt = checked(case, (yield partial(self.proposer.propose, case)))
            case = replace(case, attempts=[*case.attempts, attempt])
            if not attempt.objection:
                return Lesson(case, attempt, 0)
        return Lesson(case, None, 0)

    def improves(self, outcome: MoveResult, bad: MoveResult) -> bool:
        return outcome.reward(self.danger) > bad.reward(self.danger) + self.options.min_gain


def checked(case: Case, proposal: Proposal) -> Attempt:
    if proposal.move is None:
        return Attempt(proposal, None, proposal.problem)
    if proposal.move in case.tried:
        return Attempt(proposal, None, "it has been tried")
    return Attempt(proposal, None, objection(case.situation.layout, case.situation.obs, proposal.move) or "")


def finish(task: Task[Result]) -> Result:
    """Run a task here, waiting for each answer."""
    try:
        question = next(task)
        while True:
            try:
                answer = question()
            except Exception as error:
                question = task.throw(error)
            else:
                question = task.send(answer)
    except StopIteration as end:
        result: Result = end.value
        return result
