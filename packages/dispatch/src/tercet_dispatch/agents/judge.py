"""Run a model-written program, solve what it asks for, and trust nothing that it says."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

from pydantic import BaseModel, FiniteFloat, ValidationError

from tercet_core.errors import describe
from tercet_core.sandbox import Sandbox
from tercet_dispatch.agents.frame import Frame, Written
from tercet_dispatch.agents.impossible import is_the_requests_doing
from tercet_dispatch.agents.predicate import Predicate, PredicateError, Verdict
from tercet_dispatch.agents.rivals import rivals
from tercet_dispatch.agents.work import Attempt
from tercet_dispatch.errors import PlanningError
from tercet_dispatch.language import Reading
from tercet_dispatch.solve import Explanation, Solution, Unmet, solve
from tercet_dispatch.spec import Limit, Problem, Rule, pose, relative_gap
from tercet_dispatch.spec.additions import Additions
from tercet_dispatch.verify import Operation, check, replay

WITHIN = 0.01
MOST_FAILURES_SHOWN = 6

_Shape = TypeVar("_Shape", bound=BaseModel)


class _Reported(BaseModel):
    objective: FiniteFloat


class _RejectedError(Exception):
    def __init__(self, failure: str, detail: str, ran: bool = True) -> None:
        super().__init__(detail)
        self.failure, self.ran = failure, ran


@dataclass(frozen=True)
class Judge:
    """A program adds to the spec. Only where the spec holds the whole request does it write the rules."""

    sandbox: Sandbox
    reading: Reading
    compiled: Operation  # the compiler's schedule, for the spec
    predicate: Predicate | None
    run: Callable[..., Any]  # the solver, here or on a cluster

    @cached_property
    def frame(self) -> Frame:
        return Frame(self.compiled)

    def __call__(self, code: str | None) -> Attempt:
        try:
            return self._accept(code)
        except _RejectedError as rejected:
            return Attempt(code or "", rejected.failure, str(rejected), rejected.ran)

    def _accept(self, code: str | None) -> Attempt:
        if code is None:
            raise _RejectedError("no program", "The reply holds no complete ```python block.", ran=False)
        added = self._additions(code)
        asked = self._asked(added)
        if (found := self._solve(asked, added)) is None:
            return Attempt(code, None, "", True, explanation=self._explain(asked, added))
        solution, solved = found
        checked = check(operation := _as_asked(solved, asked))
        if not checked.passed:
            lines = "\n".join(map(str, checked.failures[:MOST_FAILURES_SHOWN]))
            raise _RejectedError("limit broken", f"In the AC power flow, {lines}")
        verdict = self._measure(operation)
        if not verdict.passed:
            lines = "\n".join(str(found) for found in verdict.measurements if not found.passed)
            raise _RejectedError("requirement broken", f"In the AC power flow, {lines}")
        if added.has_goal:
            reported = self._run(_Reported, code, values=self.frame.values(solved)).objective
            if abs(self._gap(reported, verdict.objective)) > WITHIN:
                raise _RejectedError(
                    "false objective",
                    f"It reports the objective {reported:.4g}, "
                    f"but the AC power flow gives {verdict.objective:.4g}.",
                )
        self._check_is_best(operation, verdict.objective)
        return Attempt(
            code, None, "", True, operation, checked, verdict.objective, verdict.measurements, solution
        )

    def _additions(self, code: str) -> Additions:
        written = self._run(Written, code)
        if self.reading.objective_beyond and written.goal is None:
            raise _RejectedError("bad result", "request(m) returns no objective.", ran=False)
        if self.reading.beyond and not self.reading.objective_beyond:
            written.goal = None
        try:
            return self.frame.additions(written)
        except ValueError as error:
            raise _RejectedError("bad result", f"request(m): {error}.", ran=False) from None

    def _asked(self, added: Additions) -> Problem:
        """A generator may stop once a rule bounds its running, and so it may once the program does."""
        problem = self.compiled.problem
        named = added.names("on", "starts")
        if not (
            names := [d.name for d in problem.case.devices if d.name in named and not d.may_stop(problem)]
        ):
            return problem
        rules = (*problem.spec.rules, Rule(quantity="on", of=tuple(names), max=1))
        posed = pose(problem.case, problem.spec.model_copy(update={"rules": rules}))
        return replace(problem, limits=posed.limits)

    def _solve(self, asked: Problem, added: Additions) -> tuple[Solution, Operation] | None:
        problem = replace(asked, added=added)
        if self.reading.is_whole:
            problem = replace(problem, limits=tuple(k for k in asked.limits if not _is_the_programs(k)))
        if added.has_goal:  # it takes the objective's place, but shedding comes first unless it has a price
            is_priced = added.is_elastic or added.names("cost", "shed_kw")
            spec = problem.spec.model_copy(update={"objective": "cost" if is_priced else "loss"})
            problem = replace(problem, spec=spec)
        try:
            solution = self.run(solve, problem)
        except PlanningError:
            return None
        if isinstance(solution, Explanation):
            return None
        return solution, solution.by_owner or replay(problem, solution.schedule)

    def _explain(self, asked: Problem, added: Additions) -> Explanation:
        """The compiler has met the spec, so only what goes beyond it can be in the way."""

        def solved(elastic: Additions) -> Operation | None:
            return found[1] if (found := self._solve(asked, elastic)) else None

        def rejected(why: str) -> _RejectedError:
            advice = "Look for a wrong unit or sign, a limit not asked for, or an objective without a bound."
            return _RejectedError("not solved", why + advice, ran=False)

        exists = "A schedule that meets the request exists, but none was found for your model. "
        if not self.reading.beyond:
            raise rejected(exists)
        if (nearest := solved(added.elastic(every=False)) or solved(added.elastic())) is None:
            raise rejected("No schedule was found for your model. ")
        if not (broken := [each for each in self._measure(nearest).measurements if not each.passed]):
            raise rejected(exists)
        if not is_the_requests_doing(nearest, self.compiled, self._measure, solved):
            lines = "".join(f"{each.what}\n" for each in broken[:MOST_FAILURES_SHOWN])
            raise rejected(
                "No schedule was found for your model, and its constraints do not follow this as an "
                f"independent check measures it:\n{lines}"
            )
        unmet = (Unmet(self.reading.beyond[m.requirement - 1], m.what, m.nearest, m.unit) for m in broken)
        return Explanation((), len(broken) > 1, False, _as_asked(nearest, asked), tuple(unmet))

    def _check_is_best(self, operation: Operation, objective: float) -> None:
        def beats_it(other: float) -> bool:
            return self._gap(objective, other) > WITHIN / (1 + WITHIN)

        has_own_objective = self.reading.objective_beyond is not None
        if not has_own_objective and not beats_it(self.compiled.objective):
            return
        for rival in rivals(operation, self.compiled):
            if has_own_objective or beats_it(rival.objective):
                verdict = self._measure(rival)
                if verdict.passed and beats_it(verdict.objective):
                    raise _RejectedError(
                        "not optimal",
                        f"Its objective is {objective:.4g}, but another schedule meets the request with "
                        f"{verdict.objective:.4g}. Look for a wrong objective, or a limit not asked for.",
                    )

    def _run(self, shape: type[_Shape], code: str, **more: Any) -> _Shape:
        outcome = self.sandbox.run(self.frame.files(code, **more))
        if outcome.failure:
            raise _RejectedError(
                str(outcome.failure), f"{outcome.detail}\n{outcome.output}".strip(), ran=False
            )
        try:
            return shape.model_validate(outcome.result)
        except ValidationError as error:
            raise _RejectedError("bad result", f"request(m): {describe(error):.600}", ran=False) from None

    def _measure(self, operation: Operation) -> Verdict:
        try:
            return self.predicate(operation) if self.predicate else Verdict((), operation.objective)
        except PredicateError as error:
            raise PlanningError(
                f"the model-written check failed, so no schedule can be accepted: {error}"
            ) from None

    def _gap(self, value: float, reference: float) -> float:
        return relative_gap(
            value, reference, None if self.reading.objective_beyond else self.reading.spec.weights
        )


def _is_the_programs(limit: Limit) -> bool:
    """The frame has no names for unbalance, or for a forecast that errs."""
    is_beyond_names = limit.series == "unbalance" or any(block.corner for block in limit.blocks)
    return limit.source == "request" and not is_beyond_names


def _as_asked(solved: Operation, asked: Problem) -> Operation:
    """Without the program's additions, which nothing that is reported may rest on."""
    return replace(solved, problem=replace(asked, found=solved.problem.found))
