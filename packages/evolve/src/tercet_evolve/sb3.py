"""An evolved network as a Stable-Baselines3 policy. Needs `pip install stable-baselines3`."""

from typing import Any

import torch
from gymnasium import spaces
from stable_baselines3.common.distributions import Distribution, make_proba_distribution
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.type_aliases import PyTorchObs, Schedule
from torch import Tensor, nn

__all__ = ["EvolvedPolicy"]


class EvolvedPolicy(ActorCriticPolicy):
    """Pass `policy_kwargs={"network": load_policy()}`, with `load_policy` from a run's `best.py`.

    The network brings its observation normaliser, frozen, so give it raw observations.
    """

    def __init__(self, *args: Any, network: nn.Module, **kwargs: Any) -> None:
        object.__setattr__(self, "_given", network)  # a module cannot be registered before __init__
        super().__init__(*args, **kwargs)

    def _build(self, lr_schedule: Schedule) -> None:
        self.network = self._given
        settings = {"lr": lr_schedule(1), **self.optimizer_kwargs}
        self.optimizer = self.optimizer_class(self.parameters(), **settings)

    def forward(self, obs: Tensor, deterministic: bool = False) -> tuple[Tensor, Tensor, Tensor]:
        distribution, values = self._heads(obs)
        actions = distribution.get_actions(deterministic)
        shape = (-1, *(self.action_space.shape or ()))
        return actions.reshape(shape), values, distribution.log_prob(actions)

    def evaluate_actions(self, obs: PyTorchObs, actions: Tensor) -> tuple[Tensor, Tensor, Tensor | None]:
        distribution, values = self._heads(obs)
        return values, distribution.log_prob(actions), distribution.entropy()

    def get_distribution(self, obs: PyTorchObs) -> Distribution:
        return self._heads(obs)[0]

    def predict_values(self, obs: PyTorchObs) -> Tensor:
        return self._heads(obs)[1]

    def _heads(self, obs: PyTorchObs) -> tuple[Distribution, Tensor]:
        features = self.extract_features(obs)
        head, log_std, value = self.network(features)
        parameters = (head,) if isinstance(self.action_space, spaces.Discrete) else (head, log_std)
        distribution = make_proba_distribution(self.action_space).proba_distribution(*parameters)
        return distribution, torch.unsqueeze(value, -1)
