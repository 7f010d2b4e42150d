"""A schedule under study: its multipliers, the limits that it stands on, and how to plan it otherwise."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from tercet_core import InputError
from tercet_dispatch.arrays import Flags, Indices
from tercet_dispatch.case import Case
from tercet_dispatch.clock import stretches
from tercet_dispatch.reasons.multipliers import Multipliers, by_priority
from tercet_dispatch.solve import Explanation, solve
from tercet_dispatch.spec import Limit, Problem, Weights
from tercet_dispatch.spec.objectives import OBJECTIVES
from tercet_dispatch.spec.quantities import UNITS
from tercet_dispatch.spec.wording import listed, weights_words
from tercet_dispatch.stored import StoredRun
from tercet_dispatch.verify import Operation, check, excess, replay, replay_by_owner

MOST_STRETCHES = 3
SAME = 1e-4  # of a figure, when its schedule is replayed


@dataclass(frozen=True, eq=False)
class Solved:
    case: Case  # before the spec's changes
    operation: Operation
    is_whole: bool = True  # whether the spec holds all that the schedule was planned for
    has_objective: bool = True  # whether it holds the objective

    @classmethod
    def of(cls, run: StoredRun, case: Case) -> Self:
        """A schedule is explained only on the case that it was planned for."""
        operation = run.replayed(case)
        problem, schedule = operation.problem, operation.schedule
        found = {c.name: schedule.position[c.name] for c in problem.controls if c.automatic}
        played, then = replay_by_owner(problem, schedule) if case.owner else operation, run.result["figures"]
        changed = [
            f"its {name} is not the same"
            for name in ("cost", "loss")
            if not math.isclose(played.objectives[name], then[name], rel_tol=SAME, abs_tol=SAME)
        ]
        if not run.quotes_beyond:  # the agents may have let a generator stop
            changed += map(str, check(played).failures)
        if changed:
            raise InputError(
                f"{case.folder}: has changed since {run.name} was planned: {changed[0]}. Give the case as it "
                "was with --case, or plan again."
            )
        operation = replace(operation, problem=replace(problem, found=found))
        return cls(case, operation, not run.quotes_beyond, run.objective_beyond is None)

    @property
    def problem(self) -> Problem:
        return self.operation.problem

    @cached_property
    def ranks(self) -> list[Multipliers]:
        return [*by_priority(self.operation)] if self.has_objective else []

    @cached_property
    def binding(self) -> dict[Limit, Flags]:
        """Each with the steps in which it is met."""
        past = {limit: excess(self.operation, limit).max(axis=0) for limit in self.problem.limits}
        met = {limit: by_step > -UNITS[limit.unit].resolution / 2 for limit, by_step in past.items()}
        return {limit: steps for limit, steps in met.items() if steps.any()}

    def when(self, steps: Indices) -> str:
        times, ends, runs = self.problem.times, self.problem.ends, stretches(steps.tolist())
        if len(runs) > MOST_STRETCHES:
            return f"at times from {times[steps[0]]} to {ends[steps[-1]]}"
        return listed([f"at {times[a]}" if a == b else f"from {times[a]} to {ends[b]}" for a, b in runs])

    def label(self, weights: Weights) -> str:
        unit = OBJECTIVES[min(weights)].unit or self.case.currency if [*weights.values()] == [1] else ""
        return weights_words(weights, self.case) + (f" ({unit})" if unit else "")


def planned(problem: Problem) -> Operation | Explanation:
    if isinstance(solution := solve(problem), Explanation):
        return solution
    return solution.by_owner or replay(problem, solution.schedule)
