"""How a request ended."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from tercet_dispatch.agents import AgentWork
from tercet_dispatch.case import Case
from tercet_dispatch.language import Reading
from tercet_dispatch.solve import Explanation
from tercet_dispatch.spec import relative_gap
from tercet_dispatch.verify import Check, Margin, Operation, Schedule, load_margins

if TYPE_CHECKING:
    from tercet_dispatch.comparison import Comparison

OPTIMAL_GAP = 1e-3
Status = Literal["optimal", "feasible", "infeasible", "failed"]


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """`status`, `objective`, `bound`, `gap`, `schedule`, `changes` and `folder` are the fields to rely on."""

    reading: Reading
    uncontrolled: Operation
    folder: Path
    operation: Operation | None = None  # only for a schedule that passed the check
    check: Check | None = None
    objective: float | None = None  # by AC power flow
    bound: float | None = None  # no schedule does better
    by_ipopt: bool = False  # whether Tercet's own method failed, so that Ipopt solved model.py
    source: str | None = None  # of model.py
    explanation: Explanation | None = None
    agents: AgentWork | None = None
    case: Case | None = None  # as it was given, before the spec's changes
    changes: "Comparison | None" = None  # since the run that this one follows
    summary: str = ""  # what the command prints

    @property
    def status(self) -> Status:
        """Optimal is within 0.1% of the bound. Failed means that the agents wrote nothing that passed."""
        if self.operation is None:
            return "infeasible" if self.explanation else "failed"
        return "optimal" if self.gap is not None and self.gap <= OPTIMAL_GAP else "feasible"

    @property
    def schedule(self) -> Schedule | None:
        return self.operation.schedule if self.operation else None

    @cached_property
    def margins(self) -> tuple[Margin, Margin] | None:
        """How much less load, and how much more, the schedule bears."""
        return load_margins(self.operation) if self.operation else None

    @property
    def gap(self) -> float | None:
        if self.objective is None or self.bound is None:
            return None
        return max(0.0, relative_gap(self.objective, self.bound, self.reading.spec.weights))

    def __str__(self) -> str:
        return self.summary

    def __repr__(self) -> str:
        return f"<Result {self.status}: objective {self.objective}, in {self.folder}>"
