"""The settings of `train`, `search` and `study`: their flags, their TOML files and their Prefect forms."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from tercet_core.cluster import ClusterOptions, worker_count
from tercet_core.config import Adjustable, AllowUnisolated, Out
from tercet_evolve.ppo.settings import PPOSettings
from tercet_evolve.program.source import Kind
from tercet_llm import ModelOptions
from tercet_llm.errors import NEEDS_MODEL

Method = Literal["evom", "random", "mutate", "rich", "mles"]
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
        description="largest network allowed (default: 50,000, or twice the manual design if more)",
    )
    time_limit: float | None = Field(
        default=None,
        gt=0,
        description="CPU seconds that a program may use (default: 60, and 1 for each 500 steps)",
    )
    allow_unisolated: AllowUnisolated = False


class TrainConfig(TrialOptions):
    env: str = Field(description=ENV_HELP)
    program: Path | None = Field(
        default=None, description="a file that defines ActorCritic (default: the manual design)"
    )
    steps: int = Field(default=1_000_000, ge=1, description="environment steps to train for")
    seed: Seed = Field(default=0, description="the same seed gives the same policy")
    max_parameters: int | None = Field(default=2_000_000, ge=1, description="largest network allowed")
    out: Out = None


class SearchOptions(TrialOptions, ModelOptions, ClusterOptions):
    model_config = ConfigDict(title="the search")

    preset: Literal["quick", "laptop", "paper"] = Field(
        default="laptop", description="the size: candidates, population, steps, rungs and fresh seeds"
    )
    candidates: int | None = Field(
        default=None, ge=1, description="programs to try, the manual design among them"
    )
    population: int | None = Field(default=None, ge=1, description="programs in each generation")
    steps: int | None = Field(default=None, ge=1, description="steps of every candidate's first training")
    rungs: int | None = Field(
        default=None, ge=1, le=10, description="rung n trains n times as long, on n new seeds"
    )
    fresh_seeds: int | None = Field(
        default=None, ge=0, le=400, description="unseen seeds to retrain the winner on"
    )
    final_steps: int | None = Field(
        default=None, ge=1, description="steps on a fresh seed (default: the top rung's)"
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
    def worker_count(self) -> int:
        return worker_count(self.workers, self.cluster)


class SearchConfig(SearchOptions):
    env: str = Field(description=ENV_HELP)
    designer: Literal["llm", "mutate"] | None = Field(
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

    @model_validator(mode="after")
    def _designer_can_do_it(self) -> Self:
        if self.designer == "llm" and not self.model:
            raise ValueError(f"--designer llm {NEEDS_MODEL}")
        if not self.uses_model and (self.evolves == "policy" or self.feedback == "rich"):
            raise ValueError(
                "--evolves policy and --feedback rich need a model as the designer. Give --model"
            )
        return self


class StudyConfig(SearchOptions):
    env: str = Field(default="HalfCheetah-v4", description=ENV_HELP)
    methods: list[Method] = Field(
        default=[],
        description="to compare with the manual design (default: all, or mutate with no model)",
    )

    @property
    def chosen_methods(self) -> list[Method]:
        default: list[Method] = ["evom", "random", "mutate", "rich", "mles"] if self.model else ["mutate"]
        return list(dict.fromkeys(self.methods or default))

    @property
    def uses_model(self) -> bool:
        return self.chosen_methods != ["mutate"]

    @model_validator(mode="after")
    def _can_be_compared(self) -> Self:
        if not self.model and (needy := [method for method in self.chosen_methods if method != "mutate"]):
            raise ValueError(f"the method {needy[0]} {NEEDS_MODEL}")
        if self.budget.fresh_seeds < 2:
            raise ValueError("a study needs --fresh-seeds of 2 or more")
        return self
