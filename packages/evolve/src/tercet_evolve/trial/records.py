"""What a trial asks, and what comes of it."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from tercet_evolve.environment.task import Task
from tercet_evolve.ppo.settings import PPOSettings
from tercet_evolve.program.source import Kind

Status = Literal["ok", "invalid", "duplicate", "crashed", "diverged", "timeout"]
Progress = Callable[[int, Mapping[str, float]], object]  # steps so far, and the recent return or statistics

MAX_PARAMETERS = 20_000_000  # of any network
ENVIRONMENT_FAULT = "The environment"  # begins the detail of a failure that may not be the program's


@dataclass(frozen=True)
class Rules:
    """What all the trials of a run have in common."""

    task: Task
    folder: Path  # where a module:factory is looked for
    ppo: PPOSettings
    time_limit: float | None
    allow_unisolated: bool
    cluster: str | None = None

    def seconds(self, steps: int) -> float:
        return self.time_limit or 60 + steps / 500


@dataclass(frozen=True)
class Trial:
    source: str
    kind: Kind
    steps: int = 0  # of training
    seed: int = 0
    episodes: int = 0  # of evaluation; with none, the program is only checked
    plot: bool = False  # draw a policy's behaviour
    max_parameters: int = MAX_PARAMETERS
    to_film: bytes | None = None  # trained weights; with these it plays for a video, and nothing else

    @property
    def key(self) -> str:
        program = hashlib.sha256(f"{self.kind}{self.plot}{self.source}".encode()).hexdigest()[:16]
        return f"{program}-{self.steps}-{self.seed}-{self.episodes}"


class Score(BaseModel):
    """Returns and steps are counted outside the sandbox. `parameters` and `statistics` come from inside."""

    status: Status = "ok"
    detail: str = ""
    seed: int = 0
    returns: list[float] = []  # one for each evaluation episode
    steps: int = 0
    evaluation_steps: int = 0
    curve: list[tuple[int, float]] = []  # steps, and the mean return of the training episodes just before
    parameters: int = 0
    statistics: dict[str, float] = {}
    behaviour: str = ""
    plot: str = ""  # a PNG, in base 64
    training_seconds: float = 0
    cpu_seconds: float = 0
    weights_sha256: str = ""

    @property
    def value(self) -> float:
        return sum(self.returns) / len(self.returns)
