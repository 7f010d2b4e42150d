"""The settings of `train`, `search` and `study`: their flags, their TOML files and their Prefect forms."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from tercet_core.cluster import ClusterOptions, worker_count
from tercet_core.config import Adjustable, AllowUnisolated, Extensible, Out
from tercet_evolve.ppo.settings import PPOSettings
from tercet_evolve.program.source import Kind
from tercet_llm import ModelOptions
from tercet_llm.errors import NEEDS_MODEL

Method = Literal["evom", "random", "mutate", "rich", "mles", "paper", "tuned", "plain"]
WITHOUT_MODEL = ("mutate", "tuned", "plain")
Seed = Annotated[int, Field(ge=0, lt=2**48)]
ENV_HELP = "a Gymnasium id, such as HalfCheetah-v5, or module:factory"


@dataclass(frozen=True)
class Budget:
    candidates: int
    population: int
    steps: int
    rungs: int
    fresh_seeds: int


PRESETS = {
    "quick": Budget(candidates=8, population=4, steps=25_000, rungs=2, fresh_seeds=5),
    "laptop": Budget(candidates=16, population=4, steps=100_000, rungs=3, fresh_seeds=5),
    "paper": Budget(candidates=96, population=12, steps=350_000, rungs=3, fresh_seeds=10),
}


class TrialOptions(PPOSettings):
    model_config = ConfigDict(title="each training run")

    baseline: str = Field(
        default="default",
        description="the network to beat: default, plain (the paper's), or a file that defines ActorCritic",
    )
    episodes: int = Field(default=10, ge=1, description="evaluation episodes after training")
    horizon: int | None = Field(
        default=None,
        ge=1,
        description="cut episodes shorter than the environment's limit (default: 1000 if it has none)",
    )
    rescale_actions: bool = Field(
        default=True, description="map a network's -1 and 1 onto the bounds of Box actions"
    )
    max_parameters: int | None = Field(
        default=None,
        ge=1,
        description="largest network allowed (default: 50,000, or twice the baseline if more)",
    )
    time_limit: float | None = Field(
        default=None,
        gt=0,
        description="CPU seconds that a program may use (default: 60, and 1 for each 500 steps)",
    )
    allow_unisolated: AllowUnisolated = False
    tensorboard: bool = Field(default=False, description="log each training, live, in the run's tensorboard/")
    video: bool = Field(default=True, description="film the trained policy, if the environment can render")

    @property
    def baseline_file(self) -> Path | None:
        return None if self.baseline in ("default", "plain") else Path(self.baseline)


class TrainConfig(TrialOptions):
    env: str = Field(description=ENV_HELP)
    program: Path | None = Field(
        default=None, description="a file that defines ActorCritic (default: the baseline)"
    )
    steps: int = Field(default=1_000_000, ge=1, description="environment steps to train for")
    seed: Seed = Field(default=0, description="the same seed gives the same policy")
    max_parameters: int | None = Field(default=2_000_000, ge=1, description="largest --program allowed")
    out: Out = None


class SearchOptions(TrialOptions, ModelOptions, ClusterOptions):
    model_config = ConfigDict(title="the search")

    preset: Literal["quick", "laptop", "paper"] = Field(
        default="laptop", description="the size: candidates, population, steps, rungs and fresh seeds"
    )
    strategy: Literal["tercet", "paper"] = Field(
        default="tercet",
        description="paper evolves the architecture alone, by whole programs and with no lessons",
    )
    candidates: Extensible[int | None] = Field(
        default=None, ge=1, description="programs to try, the baseline among them"
    )
    population: int | None = Field(default=None, ge=1, description="programs in each generation")
    steps: int | None = Field(default=None, ge=1, description="steps of every candidate's first training")
    rungs: Extensible[int | None] = Field(
        default=None, ge=1, le=10, description="rung n trains n times as long, on n new seeds"
    )
    fresh_seeds: Extensible[int | None] = Field(
        default=None, ge=0, le=400, description="unseen seeds to retrain the winner on"
    )
    final_steps: Extensible[int | None] = Field(
        default=None, ge=1, description="steps on a fresh seed (default: the top rung's)"
    )
    long_seeds: Extensible[int] = Field(
        default=0, ge=0, le=400, description="fresh seeds on which the winner also trains four times as long"
    )
    explain: Extensible[int | None] = Field(
        default=None,
        ge=0,
        le=100,
        description="the winner's changes to undo one at a time (default: 4, if a search's is better)",
    )
    seed: Seed = Field(default=0, description="decides the mutations, the parents and the training seeds")
    repairs: int = Field(
        default=2, ge=0, le=9, description="times that a failed check goes back to the designer"
    )
    about: str | None = Field(
        default=None, description="tells the model the task (default: the environment's docstring)"
    )
    images: bool = Field(
        default=False, description="show plots of a policy's behaviour to a model that takes images"
    )
    workers: Adjustable[int | None] = Field(
        default=None, ge=1, le=256, description="trainings at once (default: one for each core)"
    )
    out: Out = None

    @property
    def budget(self) -> Budget:
        preset = PRESETS[self.preset]
        given = {name: value for name in asdict(preset) if (value := getattr(self, name)) is not None}
        return replace(preset, **given)

    def in_full(self) -> Self:
        """With the preset's values written out, so that a resume outlives a change of preset."""
        return self.model_copy(update=asdict(self.budget))

    @property
    def extent(self) -> dict[str, Any]:
        """The settings by which a finished run can be extended."""
        names = {"candidates", "population", "rungs", "fresh_seeds", "final_steps", "long_seeds", "explain"}
        return self.in_full().model_dump(include=names)

    @property
    def worker_count(self) -> int:
        return worker_count(self.workers, self.cluster)


class SearchConfig(SearchOptions):
    env: str = Field(description=ENV_HELP)
    designer: Literal["llm", "mutate", "optuna"] | None = Field(
        default=None, description="who writes the programs (default: llm if a model is set, else mutate)"
    )
    feedback: Literal["scores", "rich"] = Field(
        default="scores", description="rich also shows the model learning curves and training statistics"
    )
    evolves: Kind = Field(
        default="network", description="an actor-critic to train, or a policy's own code (MLES)"
    )

    @property
    def uses_model(self) -> bool:
        return self.designer == "llm" or (self.designer is None and self.model is not None)

    @property
    def is_papers(self) -> bool:
        """Whether only a network's or a policy's code evolves, by whole programs."""
        return self.strategy == "paper" or self.evolves == "policy"

    @model_validator(mode="after")
    def _designer_can_do_it(self) -> Self:
        if self.designer == "llm" and not self.model:
            raise ValueError(f"--designer llm {NEEDS_MODEL}")
        if not self.uses_model and (self.evolves == "policy" or self.feedback == "rich"):
            raise ValueError(
                "--evolves policy and --feedback rich need a model as the designer. Give --model"
            )
        if self.designer == "optuna" and self.is_papers:
            raise ValueError("--designer optuna tunes PPO's settings, which --strategy paper leaves alone")
        return self


class StudyConfig(SearchOptions):
    env: str = Field(default="HalfCheetah-v4", description=ENV_HELP)
    methods: list[Method] = Field(
        default=[],
        description="to compare (default: evom, random, mutate, rich and mles, or mutate with no model)",
    )
    tuned: bool = Field(default=True, description="add the method tuned, and compare the others with it")
    searches: Extensible[int] = Field(
        default=1, ge=1, le=100, description="by each method, from --seed upward"
    )

    @property
    def chosen_methods(self) -> list[Method]:
        default: list[Method] = ["evom", "random", "mutate", "rich", "mles"] if self.model else ["mutate"]
        return list(dict.fromkeys([*(self.methods or default), *(["tuned"] if self.tuned else [])]))  # type: ignore[list-item]

    @property
    def uses_model(self) -> bool:
        return any(method not in WITHOUT_MODEL for method in self.chosen_methods)

    @model_validator(mode="after")
    def _can_be_compared(self) -> Self:
        if not self.model and (needy := [m for m in self.chosen_methods if m not in WITHOUT_MODEL]):
            raise ValueError(f"the method {needy[0]} {NEEDS_MODEL}")
        if self.budget.fresh_seeds < 2:
            raise ValueError("a study needs --fresh-seeds of 2 or more")
        return self
