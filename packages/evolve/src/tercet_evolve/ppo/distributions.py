"""The action distributions. torch.distributions would cost as much time as a small network does."""

import math

import torch
from torch import Tensor

_LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)


class Gaussian:
    """Independent normals, for Box actions."""

    @staticmethod
    def noise(shape: tuple[int, ...], generator: torch.Generator) -> Tensor:
        return torch.randn(shape, generator=generator)

    @staticmethod
    def sample(mean: Tensor, log_std: Tensor, noise: Tensor) -> Tensor:
        return torch.addcmul(mean, log_std.exp(), noise)

    @staticmethod
    def log_prob(mean: Tensor, log_std: Tensor, action: Tensor) -> Tensor:
        z = (action - mean) / log_std.exp()
        return -torch.addcmul(log_std + _LOG_ROOT_TWO_PI, z, z, value=0.5).sum(-1)

    @staticmethod
    def entropy(mean: Tensor, log_std: Tensor) -> Tensor:
        return (log_std + 0.5 + _LOG_ROOT_TWO_PI).expand_as(mean).sum(-1)


class Categorical:
    """One of several choices, for Discrete actions. It has no use for a spread."""

    @staticmethod
    def noise(shape: tuple[int, ...], generator: torch.Generator) -> Tensor:
        return -torch.empty(shape).exponential_(generator=generator).log()  # Gumbel

    @staticmethod
    def sample(logits: Tensor, log_std: Tensor, noise: Tensor) -> Tensor:
        return (logits + noise).argmax(-1)

    @staticmethod
    def log_prob(logits: Tensor, log_std: Tensor, action: Tensor) -> Tensor:
        return logits.log_softmax(-1).gather(-1, action[:, None])[:, 0]

    @staticmethod
    def entropy(logits: Tensor, log_std: Tensor) -> Tensor:
        return -(logits.softmax(-1) * logits.log_softmax(-1)).sum(-1)


Distribution = type[Gaussian] | type[Categorical]
