"""An evolved network as a Stable-Baselines3 policy. Needs `pip install stable-baselines3`."""

import sys
from typing import Any

import cloudpickle  # type: ignore[import-untyped]
import torch
from gymnasium import spaces
from stable_baselines3.common.distributions import Distribution, make_proba_distribution
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.preprocessing import is_image_space, preprocess_obs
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
        space = self.observation_space
        self._parts = dict(space.spaces) if isinstance(space, spaces.Dict) else {"": space}
        self._transposed = {key for key, part in self._parts.items() if _is_transposed(key, part, network)}
        first = torch.as_tensor(getattr(self.action_space, "start", 0))
        self.register_buffer("_first_choice", first, persistent=False)
        if hasattr(module := sys.modules.get(type(network).__module__), "load_policy"):
            # Every run's module is named best, so what is saved must hold the code and not that name.
            cloudpickle.register_pickle_by_value(module)

    def _build(self, lr_schedule: Schedule) -> None:
        self.network = self._given
        settings = {"lr": lr_schedule(1), **self.optimizer_kwargs}
        self.optimizer = self.optimizer_class(self.parameters(), **settings)

    def forward(self, obs: Tensor, deterministic: bool = False) -> tuple[Tensor, Tensor, Tensor]:
        distribution, values = self._heads(obs)
        actions = distribution.get_actions(deterministic)
        shape = (-1, *(self.action_space.shape or ()))
        return actions.reshape(shape) + self._first_choice, values, distribution.log_prob(actions)

    def evaluate_actions(self, obs: PyTorchObs, actions: Tensor) -> tuple[Tensor, Tensor, Tensor | None]:
        distribution, values = self._heads(obs)
        return values, distribution.log_prob(actions - self._first_choice), distribution.entropy()

    def get_distribution(self, obs: PyTorchObs) -> Distribution:
        return self._heads(obs)[0]

    def predict_values(self, obs: PyTorchObs) -> Tensor:
        return self._heads(obs)[1]

    def _predict(self, observation: PyTorchObs, deterministic: bool = False) -> Tensor:
        return self.get_distribution(observation).get_actions(deterministic) + self._first_choice

    def _get_constructor_parameters(self) -> dict[str, Any]:
        return super()._get_constructor_parameters() | {"network": _WithItsCode(self.network)}

    def _flat(self, obs: PyTorchObs) -> Tensor:
        """Each row as `gymnasium.spaces.flatten` gives it, which is how the network was trained."""
        columns = []
        for key, space in self._parts.items():
            part = obs[key] if isinstance(obs, dict) else obs
            if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
                part = part - torch.as_tensor(space.start, device=part.device)
            if key in self._transposed:
                part = part.permute(0, 2, 3, 1)
            numbers: Any = preprocess_obs(part, space, normalize_images=False)
            columns.append(numbers.reshape(len(part), -1))
        return torch.cat(columns, dim=1)

    def _heads(self, obs: PyTorchObs) -> tuple[Distribution, Tensor]:
        head, log_std, value = self.network(self._flat(obs))
        if isinstance(
            self.action_space, spaces.MultiBinary
        ):  # each switch has a logit for off and one for on
            head = head[:, 1::2] - head[:, ::2]
        parameters = (head, log_std) if isinstance(self.action_space, spaces.Box) else (head,)
        distribution = make_proba_distribution(self.action_space).proba_distribution(*parameters)
        return distribution, torch.unsqueeze(value, -1)


class _WithItsCode:
    """Unpickles as the network. `torch.save` alone would store only the names of its classes."""

    def __init__(self, network: nn.Module) -> None:
        self._network = network

    def __reduce__(self) -> tuple[Any, ...]:
        return cloudpickle.loads, (cloudpickle.dumps(self._network),)


def _is_transposed(key: str, space: spaces.Space[Any], network: nn.Module) -> bool:
    """Whether Stable-Baselines3 has moved an image's channels from last to first."""
    if not is_image_space(space) or not space.shape or space.shape[0] == 1:
        return False
    if (trained_on := (getattr(network, "grid_shapes", None) or {}).get(key)) is None:
        raise ValueError(
            "These weights do not record the shape of the images that they were trained on. "
            "Wrap the environment in gymnasium.wrappers.FlattenObservation."
        )
    return list(space.shape) != list(trained_on)
