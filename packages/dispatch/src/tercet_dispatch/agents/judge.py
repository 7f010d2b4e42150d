"""Run a model-written program, and trust nothing that it says."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from tercet_core.errors import describe
from tercet_core.sandbox import Sandbox
from tercet_dispatch.agents.frame import completed, frame
from tercet_dispatch.agents.predicate import Predicate, PredicateError, Verdict
from tercet_dispatch.agents.rivals import rivals
from tercet_dispatch.agents.work import Attempt
from tercet_dispatch.arrays import Flags
from tercet_dispatch.errors import PlanningError
from tercet_dispatch.language import Reading
from tercet_dispatch.model.assembly import running
from tercet_dispatch.model.standalone import SOLVED
from tercet_dispatch.solve import Solution, carry_out
from tercet_dispatch.spec import relative_gap
from tercet_dispatch.verify import Operation, check

WITHIN = 0.01
MOST_FAILURES_SHOWN = 6
_SetPoints = dict[str, list[Annotated[float, Field(strict=True, gt=-1e9, lt=1e9)]]]


class _Answer(BaseModel):
    """`solution.json`"""

    model_config = ConfigDict(allow_inf_nan=False)

    status: str = Field(max_length=200)
    objective: float
    times: list[str]
    p_kw: _SetPoints
    q_kvar: _SetPoints


class _RejectedError(Exception):
    def __init__(self, failure: str, detail: str, ran: bool = True) -> None:
        super().__init__(detail)
        self.failure, self.ran = failure, ran


@dataclass(frozen=True)
class Judge:
    sandbox: Sandbox
    reading: Reading
    solution: Solution  # the compiler's, for the spec
    compiled: Operation
    predicate: Predicate | None

    @cached_property
    def frame(self) -> str:
        return frame(self.solution)

    def __call__(self, code: str | None) -> Attempt:
        try:
            return self._accept(code)
        except _RejectedError as rejected:
            return Attempt(code or "", rejected.failure, str(rejected), rejected.ran)

    def _accept(self, code: str | None) -> Attempt:
        if code is None:
            raise _RejectedError("no program", "The reply holds no complete ```python block.", ran=False)
        answer = self._run(program := completed(self.frame, code))
        operation = _replay(self.compiled, running(self.compiled.problem, self.solution.decided), answer)
        checked = check(operation)
        if not checked.passed:
            lines = "\n".join(map(str, checked.failures[:MOST_FAILURES_SHOWN]))
            raise _RejectedError("limit broken", f"In the AC power flow, {lines}")
        verdict = self._measure(operation)
        if not verdict.passed:
            lines = "\n".join(str(found) for found in verdict.measurements if not found.passed)
            raise _RejectedError("requirement broken", f"In the AC power flow, {lines}")
        if abs(self._gap(answer.objective, verdict.objective)) > WITHIN:
            raise _RejectedError(
                "false objective",
                f"It reports the objective {answer.objective:.5g}, "
                f"but the AC power flow gives {verdict.objective:.5g}.",
            )
        self._check_is_best(operation, verdict.objective)
        return Attempt(
            code, None, "", True, operation, checked, verdict.objective, verdict.measurements, program
        )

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
                        f"Its objective is {objective:.5g}, but another schedule meets the request with "
                        f"{verdict.objective:.5g}. Look for a wrong objective, or a limit not asked for.",
                    )

    def _run(self, program: str) -> _Answer:
        outcome = self.sandbox.run({"model.py": program}, script="model.py", result="solution.json")
        if outcome.failure:
            raise _RejectedError(
                str(outcome.failure), f"{outcome.detail}\n{outcome.output}".strip(), ran=False
            )
        try:
            answer = _Answer.model_validate(outcome.result)
        except ValidationError as error:
            raise _RejectedError("bad result", f"solution.json: {describe(error):.600}", ran=False) from None
        if answer.status not in SOLVED:
            raise _RejectedError(
                "not solved",
                f"Ipopt ended with {answer.status}: the model is wrong, or the request cannot be met.",
            )
        return answer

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


def _replay(compiled: Operation, on: dict[str, Flags], answer: _Answer) -> Operation:
    """Taps, capacitors and generators that may stop stay as the compiler set them."""
    problem = compiled.problem
    times, names = problem.times, {device.name for device in problem.case.devices}
    if tuple(answer.times) != times:
        raise _RejectedError(
            "wrong steps", f"times must be the {len(times)} steps from {times[0]} to {times[-1]}."
        )
    for key, set_points in (("p_kw", answer.p_kw), ("q_kvar", answer.q_kvar)):
        missing = {device.name for device in problem.available} - set_points.keys()
        if wrong := sorted(
            missing | {n for n, values in set_points.items() if n not in names or len(values) != len(times)}
        ):
            raise _RejectedError(
                "bad result",
                f"{key} needs one value per step for each available device. Wrong: {wrong!r:.300}.",
            )
    if (operation := carry_out(problem, answer.model_dump(), compiled.schedule.position, on)) is None:
        raise _RejectedError(
            "no power flow", "The voltage collapses under these set-points. Are they in kW and kvar?"
        )
    return operation
