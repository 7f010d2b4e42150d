"""Model-written code that measures what a spec cannot say, on the results of the AC power flow.

Its author sees the request, but neither the mathematics nor the program, so the two do not share a slip.
"""

import json
import logging
import math
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from tercet_core.errors import describe
from tercet_core.sandbox import Sandbox
from tercet_dispatch.agents.work import Measurement
from tercet_dispatch.errors import PlanningError
from tercet_dispatch.language import Reading
from tercet_dispatch.spec.quantities import QUANTITIES
from tercet_dispatch.verify import Operation
from tercet_llm import Conversation, Prompts, code_block

logger = logging.getLogger("tercet.dispatch")

REPAIRS = 2
RELATIVE_TOLERANCE = 2e-4
POWER_TOLERANCE = 0.1  # in kW, kvar or kWh: set-points are rounded, and a sum of them drifts

_RUNNER = """\
import json
import numpy as np
import predicate

def arrays(value):
    if isinstance(value, dict):
        return {key: arrays(item) for key, item in value.items()}
    return np.array(value) if isinstance(value, list) else value

with open("flow.json") as file:
    flow = json.load(file)
flow = arrays(flow) | {key: flow[key] for key in ("devices", "controls")}
answer = {"requirements": predicate.requirements(flow), "objective": predicate.objective(flow)}
with open("result.json", "w") as file:
    json.dump(answer, file, default=lambda value: value.tolist())
"""


class PredicateError(Exception):
    """The checking code itself did not work."""


class _Measured(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    requirement: int
    what: str = Field(max_length=300)
    unit: str = Field(max_length=30)
    values: list[float] = Field(min_length=1)
    min: float | None = None
    max: float | None = None

    @model_validator(mode="after")
    def _has_a_bound(self) -> Self:
        if self.min is None and self.max is None:
            raise ValueError("needs min, max or both")
        return self


class _Answer(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    requirements: list[_Measured] = Field(max_length=1000)
    objective: float | None


@dataclass(frozen=True)
class Verdict:
    measurements: tuple[Measurement, ...]
    objective: float  # the request's own, whether or not a spec can say it

    @property
    def passed(self) -> bool:
        return all(measurement.passed for measurement in self.measurements)

    @property
    def breaches(self) -> dict[int, float]:
        """Of each requirement that is broken, by its number: the most by which it is."""
        broken = sorted((each for each in self.measurements if not each.passed), key=lambda each: each.excess)
        return {each.requirement: each.excess for each in broken}


@dataclass(frozen=True)
class Predicate:
    code: str
    reading: Reading
    sandbox: Sandbox

    def __call__(self, operation: Operation) -> Verdict:
        files = {"main.py": _RUNNER, "predicate.py": self.code, "flow.json": json.dumps(_flow(operation))}
        outcome = self.sandbox.run(files)
        if outcome.failure:
            raise PredicateError(f"{outcome.failure}: {outcome.detail}\n{outcome.output}")
        try:
            answer = _Answer.model_validate(outcome.result)
        except ValidationError as error:
            raise PredicateError(describe(error)) from None
        wanted = set(range(1, len(self.reading.beyond) + 1))
        if {measured.requirement for measured in answer.requirements} != wanted:
            raise PredicateError(
                f"requirements() must measure exactly the requirements numbered {sorted(wanted)}"
            )
        if not self.reading.objective_beyond:
            return Verdict(tuple(map(_compare, answer.requirements)), operation.objective)
        if answer.objective is None:
            raise PredicateError("objective() must return a number")
        return Verdict(tuple(map(_compare, answer.requirements)), answer.objective)


def write_predicate(
    conversation: Conversation, prompts: Prompts, reading: Reading, sandbox: Sandbox, trial: Operation
) -> Predicate:
    """It is tried on `trial` first, so that its own faults are never laid at the programmer's door."""
    question = prompts.render("checker_task.md", reading=reading)
    for _ in range(REPAIRS + 1):
        logger.info("Writing the check for what goes beyond the spec.")
        code = code_block(conversation.ask(question, label="checker"))
        try:
            if code is None:
                raise PredicateError("the reply holds no ```python block")
            predicate = Predicate(code, reading, sandbox)
            predicate(trial)
            return predicate
        except PredicateError as error:
            problem = str(error)
            question = prompts.render("checker_repair.md", problem=problem)
    raise PlanningError(
        f"the model wrote no working check for the request, so nothing was planned: {problem}"
    )


def _compare(measured: _Measured) -> Measurement:
    values = np.array(measured.values)
    low, high = (
        far if bound is None else bound for bound, far in ((measured.min, -np.inf), (measured.max, np.inf))
    )
    excess = np.maximum(low - values, values - high)
    size = max(abs(bound) for bound in (measured.min, measured.max) if bound is not None)
    least = {"kW": POWER_TOLERANCE, "kv": POWER_TOLERANCE, "MW": 1e-4, "Mv": 1e-4}.get(
        measured.unit[:2], 1e-5
    )
    tolerance = RELATIVE_TOLERANCE * size + least
    bounds = [
        f"{words} {bound:,.6g}"
        for words, bound in (("at least", measured.min), ("at most", measured.max))
        if bound is not None
    ]
    worst = float(values[excess.argmax()])
    way, step = 1 if worst > high else -1, 10.0 ** (math.floor(math.log10(max(abs(worst), 1e-3))) - 3)
    return Measurement(
        requirement=measured.requirement,
        what=f"{measured.what}, {' and '.join(bounds)} {measured.unit}".strip(),
        unit=measured.unit,
        worst=worst,
        excess=float(excess.max()),
        nearest=way * math.ceil(way * worst / step - 1e-6) * step + 0.0,
        passed=bool(excess.max() <= tolerance),
    )


def _flow(operation: Operation) -> dict[str, Any]:
    problem, flow = operation.problem, operation.flow
    by_name = {
        quantity: {name: values.tolist() for name, values in series.items()}
        for quantity, series in operation.series.items()
        if quantity in QUANTITIES and QUANTITIES[quantity].of in ("bus", "line", "device")
    }
    return (
        {name: {} for name, quantity in QUANTITIES.items() if quantity.of == "device"}
        | by_name
        | {
            "times": problem.times,
            "day": problem.day.tolist(),
            "position": {name: path.tolist() for name, path in operation.schedule.position.items()},
            "hours": problem.hours,
            "devices": [device.model_dump(mode="json") for device in problem.case.devices],
            "controls": [asdict(control) for control in problem.controls],
            "price": problem.profile("price").tolist(),
            "export_price": problem.export_price.tolist(),
            "emissions_kg": operation.objectives.get("emissions"),
            "load_kw": problem.total_load_kw.tolist(),
            "import_kw": flow.import_kw.tolist(),
            "import_kvar": flow.import_kvar.tolist(),
            "loss_kw": flow.loss_kw.tolist(),
            "cost_per_h": operation.cost_per_h.tolist(),
        }
    )
