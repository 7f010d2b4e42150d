"""From trials to shares with intervals."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from math import comb
from pathlib import Path
from statistics import fmean, median
from typing import Any, Literal, get_args

from pydantic import BaseModel

from tercet_core.report import render_page
from tercet_core.statistics import wilson_interval
from tercet_core.summary import Summary
from tercet_dispatch.bench.tasks import Task

FORMAT = 1
Grade = Literal["correct", "wrong but accepted", "refused", "failed"]


class Trial(BaseModel):
    format: Literal[1] = 1
    id: str
    sample: int
    outcome: Grade
    detail: str
    runs: bool  # some program ended normally with a schedule, right or not
    attempts: int
    calls: int
    prompt_tokens: int | None
    completion_tokens: int | None
    cost: float | None
    seconds: float


@dataclass(frozen=True)
class Nearest:
    example: str
    similarity: float


@dataclass(frozen=True)
class Share:
    """A mean over requests, with a 95% Wilson interval that counts each request once."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.0%} ({self.low:.0%}–{self.high:.0%})"


@dataclass(frozen=True, repr=False)
class Scores:
    tasks: tuple[Task, ...]
    trials: tuple[Trial, ...]
    engine: str
    reader: str
    without: tuple[str, ...]
    nearest: dict[str, Nearest]
    folder: Path

    @property
    def samples(self) -> int:
        return len(self.trials) // len(self.tasks)

    @property
    def title(self) -> str:
        who = f"Agents, by {self.reader}" if self.engine == "agents" else f"Compiler, read by {self.reader}"
        return who + "".join(f", no {name.replace('_', '-')}" for name in self.without)

    @property
    def groups(self) -> dict[str, list[Task]]:
        groups = {
            "all": list(self.tasks),
            "within the spec": [task for task in self.tasks if not task.is_beyond_spec],
            "beyond the spec": [task for task in self.tasks if task.is_beyond_spec],
        }
        return {name: tasks for name, tasks in groups.items() if tasks}

    def trials_of(self, task: Task) -> list[Trial]:
        return [trial for trial in self.trials if trial.id == task.id]

    def shares(self, tasks: Sequence[Task]) -> dict[str, Share]:
        tests: dict[str, Callable[[Trial], bool]] = {
            "runs": lambda t: t.runs,
            "correct": lambda t: t.outcome == "correct",
        }
        shares = {}
        for name, passes in tests.items():
            for k in (k for k in (1, 3) if k <= self.samples):
                value = fmean(
                    pass_at_k(self.samples, sum(map(passes, self.trials_of(task))), k) for task in tasks
                )
                shares[f"{name} pass@{k}"] = Share(value, *wilson_interval(value, len(tasks)))
        return shares

    def counts(self, tasks: Sequence[Task]) -> dict[str, int]:
        outcomes: list[str] = [trial.outcome for task in tasks for trial in self.trials_of(task)]
        return {outcome: outcomes.count(outcome) for outcome in get_args(Grade)}

    @property
    def totals(self) -> dict[str, float | None]:
        """A total is unknown if any part of it is."""
        names = ("calls", "prompt_tokens", "completion_tokens", "cost", "seconds")
        columns = {name: [getattr(trial, name) for trial in self.trials] for name in names}
        return {name: None if None in values else sum(values) for name, values in columns.items()}

    @property
    def table(self) -> list[list[str]]:
        columns = [
            {"": name, "requests": str(len(tasks))}
            | {label: str(share) for label, share in self.shares(tasks).items()}
            | {f"trials {outcome}": str(count) for outcome, count in self.counts(tasks).items()}
            for name, tasks in self.groups.items()
        ]
        return [[label, *(column[label] for column in columns)] for label in columns[0]]

    @property
    def footnotes(self) -> list[str]:
        def total(name: str, form: str) -> str:
            return "unknown" if (value := self.totals[name]) is None else form.format(value)

        lines = [
            f"{self.samples} sample{'s' * (self.samples > 1)} per request; 95% intervals in brackets.",
            f"Model calls: {total('calls', '{:,}')}. Tokens: {total('prompt_tokens', '{:,}')} in, "
            f"{total('completion_tokens', '{:,}')} out. Cost: {total('cost', '${:,.2f}')}. "
            f"Time per trial: {median(trial.seconds for trial in self.trials):.1f} s (median).",
        ]
        if similarities := [nearest.similarity for nearest in self.nearest.values()]:
            lines.append(
                "Similarity to the nearest example: "
                f"median {median(similarities):.2f}, highest {max(similarities):.2f}."
            )
        return lines

    def to_json(self) -> dict[str, Any]:
        return {
            "format": FORMAT,
            "engine": self.engine,
            "reader": self.reader,
            "without": list(self.without),
            "samples": self.samples,
            "groups": {
                name: {
                    "requests": len(tasks),
                    **{k: asdict(v) for k, v in self.shares(tasks).items()},
                    **self.counts(tasks),
                }
                for name, tasks in self.groups.items()
            },
            "totals": self.totals,
            "nearest_example": {task_id: asdict(nearest) for task_id, nearest in self.nearest.items()},
            "trials": [trial.model_dump() for trial in self.trials],
        }

    def page(self) -> str:
        return render_page(Path(__file__).with_name("report.html"), scores=self)

    def summary(self) -> Summary:
        return Summary(self.folder, [self.title, self.table, "\n".join(self.footnotes)])

    def __str__(self) -> str:
        return str(self.summary())


def pass_at_k(samples: int, passed: int, k: int) -> float:
    """The unbiased chance that at least one of k tries passes (Chen and others, 2021, arXiv 2107.03374)."""
    if not 0 <= passed <= samples or not 1 <= k <= samples:
        raise ValueError(f"pass@{k} is not defined for {passed} passes in {samples} samples")
    return 1 - comb(samples - passed, k) / comb(samples, k)
