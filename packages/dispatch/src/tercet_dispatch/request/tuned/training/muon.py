"""Muon, after Jordan and others (2024): momentum, with each matrix's step made orthogonal.

`torch.optim.Muon` works in bfloat16, one matrix at a time. This works in float32, on all matrices of a
shape at once, which suits a CPU and an adapter's many small matrices.
"""

from collections import defaultdict
from collections.abc import Iterable

import torch

MOMENTUM = 0.9
ADAM_RMS = 0.2  # steps are scaled to Adam's usual size, so that learning rates mean the same
NEWTON_SCHULZ, ITERATIONS = (3.4445, -4.775, 2.0315), 5


class Muon:
    def __init__(self, matrices: Iterable[torch.Tensor]) -> None:
        by_shape = defaultdict(list)
        for matrix in matrices:
            by_shape[matrix.shape].append(matrix)
        self._groups = [(group, torch.zeros(len(group), *shape)) for shape, group in by_shape.items()]

    def step(self, learning_rate: float) -> None:
        for matrices, momentum in self._groups:
            gradients = torch.stack([torch.zeros_like(m) if m.grad is None else m.grad for m in matrices])
            momentum.mul_(MOMENTUM).add_(gradients)
            size = learning_rate * ADAM_RMS * max(momentum.shape[1:]) ** 0.5
            for matrix, step in zip(matrices, orthogonal(gradients + MOMENTUM * momentum), strict=True):
                matrix.detach().sub_(step, alpha=size)


def orthogonal(matrices: torch.Tensor) -> torch.Tensor:
    """Each matrix with its singular values brought near 1."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonal(matrices.mT).mT
    a, b, c = NEWTON_SCHULZ
    x = matrices / (torch.linalg.matrix_norm(matrices, keepdim=True) + 1e-9)
    for _ in range(ITERATIONS):
        gram = x @ x.mT
        x = a * x + (b * gram + c * gram @ gram) @ x
    return torch.as_tensor(x)
