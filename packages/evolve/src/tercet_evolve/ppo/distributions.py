"""The action distributions. torch.distributions would cost as much time as a small network does."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

_LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)
_NEVER = -1e9  # a logit


class Gaussian:
    """Independent normals, for Box actions."""

    def noise(self, shape: tuple[int, ...], generator: torch.Generator) -> Tensor:
        return torch.randn(shape, generator=generator)

    def sample(self, mean: Tensor, log_std: Tensor, noise: Tensor) -> Tensor:
        return torch.addcmul(mean, log_std.exp(), noise)

    def log_prob(self, mean: Tensor, log_std: Tensor, action: Tensor) -> Tensor:
        z = (action - mean) * (-log_std).exp()
        return -0.5 * (z * z).sum(-1) - (log_std + _LOG_ROOT_TWO_PI).sum(-1)

    def entropy(self, mean: Tensor, log_std: Tensor) -> Tensor:
        return (log_std + 0.5 + _LOG_ROOT_TWO_PI).expand_as(mean).sum(-1)


class Categorical:
    """Independent choices, each with its own run of the logits. It has no use for a spread."""

    def __init__(self, choices: Sequence[int], device: str = "cpu") -> None:
        sizes, places = torch.tensor(choices, device=device), torch.arange(max(choices), device=device)
        self._is_padding = places >= sizes[:, None]
        self._columns = ((sizes.cumsum(0) - sizes)[:, None] + places).masked_fill(self._is_padding, 0)
        self._is_even = min(choices) == max(choices)

    def noise(self, shape: tuple[int, ...], generator: torch.Generator) -> Tensor:
        return -torch.empty(shape).exponential_(generator=generator).log()  # Gumbel

    def sample(self, logits: Tensor, log_std: Tensor, noise: Tensor) -> Tensor:
        return self._grouped(logits + noise).argmax(-1)

    def log_prob(self, logits: Tensor, log_std: Tensor, action: Tensor) -> Tensor:
        return self._grouped(logits).log_softmax(-1).gather(-1, action[..., None]).sum((1, 2))

    def entropy(self, logits: Tensor, log_std: Tensor) -> Tensor:
        logs = self._grouped(logits).log_softmax(-1)
        return -(logs.exp() * logs).sum((1, 2))

    def _grouped(self, logits: Tensor) -> Tensor:
        """Rows × choices × options."""
        if self._is_even:
            return logits.reshape(len(logits), *self._columns.shape)
        return logits[:, self._columns].masked_fill(self._is_padding, _NEVER)
