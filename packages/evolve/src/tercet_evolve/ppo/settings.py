"""PPO's hyperparameters: a run's, and those that one program trains with."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field


class PPOSettings(BaseModel):
    model_config = ConfigDict(title="PPO", frozen=True, extra="forbid", allow_inf_nan=False)

    envs: int = Field(
        default=16, ge=1, le=1024, description="copies of the environment, stepped side by side"
    )
    rollout: int = Field(default=32, ge=2, le=65536, description="steps of each copy between updates")
    epochs: int = Field(default=4, ge=1, description="passes over each rollout")
    minibatch: int = Field(default=128, ge=2, description="steps in each gradient step")
    learning_rate: float = Field(
        default=2e-3, gt=0, description="Adam's first step size; it falls to 0 in a line"
    )
    gamma: float = Field(default=0.98, ge=0, le=1, description="discount")
    gae_lambda: float = Field(default=0.9, ge=0, le=1, description="GAE's trade of bias (0) for variance (1)")
    clip: float = Field(default=0.2, gt=0, description="how far an update may move the probability ratio")
    value_weight: float = Field(default=0.5, ge=0, description="weight of the critic's squared error")
    entropy_weight: float = Field(default=0.0, ge=0, description="weight of the entropy bonus")
    max_grad_norm: float = Field(default=0.5, gt=0, description="longer gradients are shortened to this")
    device: Literal["cpu", "cuda"] = Field(default="cpu", description="where the network runs")


class Training(PPOSettings):
    """With a schedule for any of `learning_rate`, `clip`, `entropy_weight` and `noise`."""

    noise: float = Field(default=1.0, description="scales the spread of Box actions, in training only")
    schedules: dict[str, list[float]] = {}  # values at even intervals, joined by straight lines

    def at(self, name: str, done: float) -> float:
        """A setting's value when this share of the training is done."""
        value = getattr(self, name)
        values = self.schedules.get(name) or [value, 0 if name == "learning_rate" else value]
        place, share = divmod(done * (len(values) - 1), 1)
        first, second = [*values, values[-1]][int(place) : int(place) + 2]
        return float(first + share * (second - first))
