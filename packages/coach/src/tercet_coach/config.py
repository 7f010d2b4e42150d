"""The settings of coach's jobs: their flags, their TOML files and their Prefect forms."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from tercet_coach.study.arms import ARMS, ArmName
from tercet_core.cluster import ClusterOptions, worker_count
from tercet_core.config import Adjustable, Out
from tercet_llm import ModelOptions
from tercet_llm.errors import NEEDS_MODEL

ProposerName = Literal["llm", "screen", "rule", "random", "none"]
BackboneName = Literal["screened", "model-free"]
Form = Literal["text", "choice"]
Entrant = Literal["random", "rule", "screen", "menu", "llm", "llm-plain", "llm-choice"]
Seed = Annotated[int, Field(ge=0, lt=2**30)]
DANGER = 0.95
NEEDS_LOCAL_MODEL = "needs a model that it can train. Give --model local/<name or folder>"


class GridOptions(BaseModel):
    model_config = ConfigDict(title="the grid", frozen=True, extra="forbid", allow_inf_nan=False)

    env: str = Field(
        default="l2rpn_neurips_2020_track1", description="a Grid2Op environment's name or folder"
    )
    scenarios: Path | None = Field(
        default=None, description="a folder with a sub-folder for each scenario (default: the environment's)"
    )
    danger: float = Field(
        default=DANGER,
        gt=0,
        le=2,
        description="the loading at which the agent acts; rewards are measured from it",
    )
    seed: Seed = Field(default=0, description="the same seed gives the same run")
    out: Out = None


class ShortlistOptions(GridOptions):
    shortlist: int = Field(
        default=16, ge=1, le=256, description="screened moves that there are to choose from"
    )


class PlayOptions(BaseModel):
    model_config = ConfigDict(title="evaluation")

    simulate: int = Field(
        default=5, ge=0, le=257, description="top choices to simulate before acting; 0 acts on the first"
    )
    max_steps: int | None = Field(default=None, ge=1, description="cut each scenario at this many steps")
    score: bool = Field(default=True, description="work out the challenge's score and the operating cost")


class PromptOptions(ModelOptions):
    model_config = ConfigDict(title="what the model is asked")

    form: Form | None = Field(
        default=None, description="write a move, or pick from a menu (default: choice for a local/ model)"
    )
    assist: bool = Field(default=True, description="show screening's estimates; the paper's prompts do not")

    @model_validator(mode="before")
    @classmethod
    def _from_0_1(cls, stored: Any) -> Any:
        """Its runs store a setting that is gone."""
        if isinstance(stored, dict) and stored.get("scramble") is False:
            return {name: value for name, value in stored.items() if name != "scramble"}
        return stored


class ActorOptions(BaseModel):
    model_config = ConfigDict(title="the Policy Actor")

    rounds: int = Field(default=5, ge=1, le=20, description="proposals for one transition")
    min_gain: float = Field(
        default=0.01, ge=0, description="the reward that a proposal must add, in simulation"
    )
    validation: bool = Field(default=True, description="keep only proposals that simulation confirms")


class TutorOptions(ActorOptions, PromptOptions):
    model_config = ConfigDict(title="the tutor")

    actor: bool = Field(default=True, description="let the tutor rewrite bad moves")
    threshold: float = Field(default=0.0, description="a move is bad if its reward is below this")
    tutor_budget: int = Field(default=200, ge=0, description="bad moves that may go to the tutor")
    tutor_simulations: int | None = Field(
        default=None, ge=0, description="simulations that the tutor may use (default: as many as those take)"
    )
    tutor_depth: int | None = Field(
        default=None, ge=1, description="an episode's first decisions that may be tutored (default: all)"
    )
    guidance: Literal["replay", "kl"] = Field(
        default="replay", description="kl is LLM4Teach: the policy is pulled toward unsimulated proposals"
    )
    pull: float = Field(default=0.1, ge=0, description="first weight of that pull, which falls to 0")
    critic: bool = Field(default=True, description="let the tutor adjust rewards, in training's second half")
    critic_budget: int = Field(default=20, ge=0, description="episodes that may go to the Value Critic")
    adjustment: float = Field(default=0.05, gt=0, description="K: a reward changes by -2K, -K, +K or +2K")
    key_reward: float = Field(default=0.3, ge=0, description="a reward of this size makes a key point")
    key_flow: float = Field(default=0.3, ge=0, description="so does this change in a line's loading")
    mix: float = Field(default=0.25, ge=0, lt=1, description="the tutor's share of each batch")
    reward_temperature: float = Field(
        default=1.0, gt=0, description="the tutor's samples weigh exp(reward / this)"
    )
    wait: bool = Field(default=False, description="pause training for each reply, as a replay needs")


class CoevolutionOptions(BaseModel):
    model_config = ConfigDict(title="co-evolution")

    tuning_rounds: int = Field(default=3, ge=0, le=100, description="times that the tutor is fine-tuned")
    tuning_buffer: int = Field(default=10_000, ge=1, description="newest examples that are kept")
    tuning_examples: int = Field(default=256, ge=1, description="most that one round draws from them")
    tuning_rate: float = Field(default=1e-3, gt=0, le=1, description="the adapter's learning rate")
    tuning_layers: int = Field(default=8, ge=1, description="of the model's last layers that it adapts")
    exam_states: int = Field(
        default=60, ge=1, description="held-out overloads that an adapter must do better on"
    )


class LearningOptions(CoevolutionOptions, TutorOptions, PlayOptions, ShortlistOptions):
    model_config = ConfigDict(title="learning")

    backbone: BackboneName = Field(
        default="screened",
        description="screened chooses among screening's best moves; model-free sees only the observation",
    )
    hold_out: list[str] = Field(
        default=[], description="scenarios to evaluate on and never train on; patterns such as 'oct*' work"
    )
    eval_scenarios: Path | None = Field(default=None, description="or another folder of them to evaluate on")
    eval_seed: Seed | None = Field(default=None, description="the evaluation's first seed (default: --seed)")
    eval_passes: int = Field(
        default=1, ge=1, le=1000, description="over the evaluation's scenarios, each with new seeds"
    )
    checks: int = Field(
        default=0,
        ge=0,
        le=100,
        description="points on a learning curve, each from a check of the agent",
    )
    check_overloads: int = Field(
        default=60, ge=1, le=10_000, description="of the evaluation's scenarios, that each check plays"
    )
    horizon: int = Field(
        default=60, ge=2, description="environment steps that an episode runs past its overload"
    )
    gamma: float = Field(default=0.95, gt=0, le=1, description="discount for each environment step")
    batch_size: int = Field(default=64, ge=2, le=4096, description="transitions in an update")
    updates: float = Field(
        default=1, gt=0, le=100, description="for each decision; 0.25 is one after every fourth"
    )
    learning_rate: float = Field(default=1e-3, gt=0, le=1, description="of Adam")
    entropy: float = Field(default=0.3, ge=0, lt=1, description="the policy's target, as a share of the most")

    @property
    def first_eval_seed(self) -> int:
        return self.seed if self.eval_seed is None else self.eval_seed

    @model_validator(mode="after")
    def _one_evaluation(self) -> Self:
        if self.hold_out and self.eval_scenarios:
            raise ValueError("give --hold-out or --eval-scenarios, not both")
        return self


class TrainConfig(LearningOptions):
    proposer: ProposerName | None = Field(
        default=None,
        description="who tutors; none is the backbone alone (default: llm if a model is set, else screen)",
    )
    steps: int = Field(default=2000, ge=1, description="decisions to train on")
    coevolve: bool = Field(default=False, description="fine-tune a local/ tutor while it coaches")

    @property
    def tutor(self) -> ProposerName:
        return self.proposer or ("llm" if self.model else "screen")

    @model_validator(mode="after")
    def _has_its_model(self) -> Self:
        if self.proposer == "llm" and not self.model:
            raise ValueError(f"--proposer llm {NEEDS_MODEL}")
        if self.coevolve and not (self.tutor == "llm" and _is_local(self.model) and self.form != "text"):
            raise ValueError(f"--coevolve {NEEDS_LOCAL_MODEL}, and leave --proposer and --form as they are")
        return self


class EvaluateConfig(PromptOptions, PlayOptions, ShortlistOptions):
    agent: str = Field(
        default="pretrained",
        description="pretrained, search, sac, shortlist, greedy, reconnect, do-nothing, llm, a training "
        "run's or a drill's folder, or your own: module:Class, file.py:Class or a submission's folder",
    )
    against: list[str] = Field(default=[], description="more agents, to compare with it on the same episodes")
    seeds: int = Field(default=1, ge=1, le=1000, description="passes over the scenarios, each with new seeds")
    workers: Adjustable[int] = Field(default=1, ge=1, le=256, description="episodes to play at once")
    grid2viz: bool = Field(default=False, description="save each episode in the files that Grid2Viz opens")
    danger: float | None = Field(  # type: ignore[assignment]
        default=None,
        gt=0,
        le=2,
        description=f"the loading at which the agent acts (default: a trained agent's own, else {DANGER})",
    )
    only: list[str] = Field(
        default=[], description="scenarios to play; patterns such as 'oct*' work (default: all)"
    )

    @property
    def agents(self) -> list[str]:
        return list(dict.fromkeys([self.agent, *self.against]))

    @model_validator(mode="after")
    def _has_its_model(self) -> Self:
        if "llm" in self.agents and not self.model:
            raise ValueError(f"--agent llm {NEEDS_MODEL}")
        if "llm" in self.agents and self.workers > 1:
            raise ValueError("the agent llm keeps one log and one budget of calls, so it needs --workers 1")
        return self


class ExportConfig(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    agent: str = Field(
        default="pretrained", description="one of Tercet's agents, or a training run's or drill's folder"
    )
    out: Path = Field(default=Path("submission"), description="a new folder (default: submission)")
    danger: float | None = EvaluateConfig.model_fields["danger"]  # type: ignore[assignment]
    simulate: int = EvaluateConfig.model_fields["simulate"]  # type: ignore[assignment]
    shortlist: int = EvaluateConfig.model_fields["shortlist"]  # type: ignore[assignment]


class CompareConfig(ActorOptions, ModelOptions, ShortlistOptions):
    proposers: list[Entrant] = Field(
        default=[], description="to compare (default: the four controls, and with a model llm and llm-plain)"
    )
    overloads: int = Field(default=30, ge=1, le=10_000, description="overloads to sample")
    saved: Path | None = Field(default=None, description="an earlier run's overloads.json, to use instead")

    @property
    def entrants(self) -> list[Entrant]:
        default: list[Entrant] = ["random", "rule", "screen", "menu"]
        if self.model:
            default += ["llm-choice"] if self.model.startswith("local/") else ["llm", "llm-plain"]
        return list(dict.fromkeys(self.proposers or default))

    @model_validator(mode="after")
    def _has_its_model(self) -> Self:
        if not self.model and (needy := [name for name in self.entrants if name.startswith("llm")]):
            raise ValueError(f"the proposer {needy[0]} {NEEDS_MODEL}")
        return self


class DrillConfig(ModelOptions, GridOptions):
    passes: int = Field(default=2, ge=1, le=1000, description="over the scenarios, each with new seeds")
    max_steps: int | None = PlayOptions.model_fields["max_steps"]  # type: ignore[assignment]
    every: int = Field(default=36, ge=1, description="steps between drills, at least")
    horizon: int = Field(default=48, ge=2, le=1000, description="steps that a drill's outage lasts")
    tutor_budget: int = Field(default=24, ge=0, description="lost drills that may go to the model")
    rounds: int = Field(default=3, ge=1, le=20, description="proposals for one lost drill")


@dataclass(frozen=True)
class Preset:
    arms: tuple[ArmName, ...]  # those that need a model are left out where none is set
    seeds: int
    steps: int


PRESETS = {
    "quick": Preset(("backbone", "random", "screen", "llm", "do-nothing"), seeds=2, steps=150),
    "laptop": Preset(
        ("backbone", "random", "rule", "screen", "llm", "do-nothing", "reconnect", "shortlist"),
        seeds=5,
        steps=2000,
    ),
    "paper": Preset(tuple(ARMS), seeds=5, steps=20_000),
}


class StudyConfig(LearningOptions, ClusterOptions):
    preset: Literal["quick", "laptop", "paper"] = Field(
        default="quick", description="the size: arms, seeds and steps"
    )
    arms: list[ArmName] = Field(default=[], description="what to compare")
    seeds: int | None = Field(default=None, ge=2, le=100, description="runs of each arm, from --seed upward")
    model_seeds: int | None = Field(
        default=None, ge=2, le=100, description="runs of each arm that calls the model, if fewer"
    )
    steps: int | None = Field(default=None, ge=1, description="decisions that each run trains on")
    simulate: int = Field(
        default=0, ge=0, le=257, description="top choices to simulate; 0 shows the policy alone"
    )
    wait: bool = Field(
        default=True, description="pause for each reply, so that every arm uses its whole budget"
    )
    workers: Adjustable[int | None] = Field(
        default=None, ge=1, le=256, description="runs at once (default: one for each core)"
    )

    @property
    def plan(self) -> Preset:
        preset = PRESETS[self.preset]
        possible = [arm for arm in preset.arms if self.model or not ARMS[arm].needs_model]
        arms = self.arms or [arm for arm in possible if _is_local(self.model) or not ARMS[arm].tunes]
        return Preset(tuple(dict.fromkeys(arms)), self.seeds or preset.seeds, self.steps or preset.steps)

    @property
    def worker_count(self) -> int:
        return worker_count(self.workers, self.cluster)

    @model_validator(mode="after")
    def _has_its_model(self) -> Self:
        if not self.model and (needy := [arm for arm in self.arms if ARMS[arm].needs_model]):
            raise ValueError(f"the arm {needy[0]} {NEEDS_MODEL}")
        if not _is_local(self.model) and (needy := [arm for arm in self.arms if ARMS[arm].tunes]):
            raise ValueError(f"the arm {needy[0]} {NEEDS_LOCAL_MODEL}")
        return self


def _is_local(model: str | None) -> bool:
    return model is not None and model.startswith("local/")
