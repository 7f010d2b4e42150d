"""Adam with gradient clipping, on one flat vector.

A small network's optimiser step is nearly all per-tensor overhead, which one tensor avoids.
"""

import math

import torch
from torch import Tensor, nn

BETA1, BETA2, EPSILON = 0.9, 0.999, 1e-5


class FlatAdam:
    def __init__(self, network: nn.Module, max_grad_norm: float) -> None:
        self._parameters = [parameter for parameter in network.parameters() if parameter.requires_grad]
        self._weights = torch.cat([parameter.detach().reshape(-1) for parameter in self._parameters])
        pieces = self._weights.split([parameter.numel() for parameter in self._parameters])
        for parameter, piece in zip(self._parameters, pieces, strict=True):
            parameter.data = piece.view_as(parameter)
        self._mean, self._square = torch.zeros_like(self._weights), torch.zeros_like(self._weights)
        self._max_grad_norm, self._steps = max_grad_norm, 0

    def gradient(self, loss: Tensor) -> Tensor:
        parts = torch.autograd.grad(loss, self._parameters, materialize_grads=True)
        return torch.cat([part.reshape(-1) for part in parts])

    def step(self, gradient: Tensor, learning_rate: float) -> float:
        """Move the weights against the gradient, and return its length before clipping."""
        norm = math.sqrt(gradient.dot(gradient).item())
        if not math.isfinite(norm):
            raise FloatingPointError(f"the gradient is not finite, but {norm}")
        gradient = gradient * min(1.0, self._max_grad_norm / (norm + 1e-6))
        self._steps += 1
        self._mean.lerp_(gradient, 1 - BETA1)
        self._square.lerp_(gradient.square(), 1 - BETA2)
        root = math.sqrt(1 - BETA2**self._steps)
        size = learning_rate * root / (1 - BETA1**self._steps)
        self._weights.addcdiv_(self._mean, self._square.sqrt().add_(EPSILON * root), value=-size)
        return norm
