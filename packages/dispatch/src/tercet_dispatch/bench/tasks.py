"""A benchmark request, with its exact meaning and its optimum."""

from collections.abc import Collection
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from tercet_core import InputError
from tercet_core.errors import suggest, validated
from tercet_core.files import read_json_lines
from tercet_dispatch.bench.measures import Measure
from tercet_dispatch.case import BUNDLED, DATA, load_case
from tercet_dispatch.spec import Problem, Spec, pose, relative_gap
from tercet_dispatch.verify import Operation, Schedule, check, replay, replay_by_owner

SETS = ("test", "dev")
WITHIN = 0.01


class Task(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    format: Literal[1]
    id: str = Field(pattern=r"^\w[\w.-]{0,63}$")
    case: str
    request: str
    spec: Spec
    limits: tuple[Measure, ...] = ()  # beyond the spec
    minimise: tuple[Measure, ...] = ()  # summed, in place of the spec's objective
    optimum: float | None  # None where no schedule exists
    is_global: bool = True  # or else it is the best that is known
    optimum_by: str = ""
    written_by: str = ""

    @property
    def is_beyond_spec(self) -> bool:
        return bool(self.limits or self.minimise)

    def beside(self, path: Path) -> "Task":
        """A case that is not bundled is a folder relative to the file of requests."""
        return (
            self if self.case in BUNDLED else self.model_copy(update={"case": str(path.parent / self.case)})
        )

    def problem(self) -> Problem:
        return pose(load_case(self.case), self.spec, origin=self.id)

    def objective(self, operation: Operation) -> float:
        return (
            sum(float(m.values(operation)[0]) for m in self.minimise)
            if self.minimise
            else operation.objective
        )

    def fault(self, schedule: Schedule) -> str | None:
        """Why the schedule is not a right answer, judged by the reference alone."""
        problem = self.problem()
        if schedule.times != problem.times:
            return "plans the wrong steps"
        operation = (replay_by_owner if problem.case.owner else replay)(problem, schedule)
        if operation.collapsed:
            return "the voltage collapses under it"
        if failures := check(operation).failures:
            return str(failures[0])
        if broken := [limit for limit in self.limits if not limit.holds(operation)]:
            return f"breaks the limit {broken[0].model_dump_json(exclude_none=True)}"
        if self.optimum is None:
            return "the reference has no schedule"
        value = self.objective(operation)
        gap = relative_gap(self.optimum, value, None if self.minimise else self.spec.weights)
        if gap < -WITHIN or (gap > WITHIN and self.is_global):
            return f"its objective is {value:.6g}, and the optimum is {self.optimum:.6g}"
        return None


def load_tasks(name_or_path: str, only: Collection[str] = ()) -> list[Task]:
    path = DATA / "bench" / f"{name_or_path}.jsonl" if name_or_path in SETS else Path(name_or_path)
    tasks: dict[str, Task] = {}
    for number, line in read_json_lines(path):
        try:
            task = validated(Task, line)
            if task.id.casefold() in map(str.casefold, tasks):
                raise InputError(f"the id {task.id!r} is given twice.")
            problem = (task := task.beside(path)).problem()
            for measure in (*task.limits, *task.minimise):
                measure.check_against(problem)
        except InputError as error:
            raise InputError(f"{path}, line {number}: {error}") from None
        tasks[task.id] = task
    for wanted in only:
        if wanted not in tasks:
            raise InputError(f"--only: {path.name} has no request {wanted!r}. {suggest(wanted, tasks)}")
    if not tasks:
        raise InputError(f"{path}: holds no request.")
    return [task for task in tasks.values() if not only or task.id in only]
