"""Soft actor-critic over masked discrete moves, with a discount of its own for each transition."""

import copy
import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from tercet_coach.agent.backbone import MASKED, Backbone
from tercet_coach.agent.replay import Batch, Transition

FIRST_ALPHA, ALPHA_RATE = 0.05, 1e-2
TARGET_LAG = 0.01
MAX_GRADIENT = 5.0
SOFTNESS = 0.1  # of the maximum over a state's values


class Sac:
    def __init__(self, backbone: Backbone, learning_rate: float, entropy: float) -> None:
        self.backbone, self.network = backbone, backbone.network
        self._target = copy.deepcopy(self.network).requires_grad_(False)
        self._log_alpha = torch.tensor(math.log(FIRST_ALPHA), requires_grad=True)
        self._entropy = entropy
        groups = [{"params": self.network.parameters()}, {"params": [self._log_alpha], "lr": ALPHA_RATE}]
        self._optimiser = torch.optim.Adam(groups, lr=learning_rate, fused=True)

    def update(self, batch: Batch, advice: Sequence[Transition] = (), pull: float = 0.0) -> None:
        """One step on all losses. `pull` weighs LLM4Teach's divergence from the choices in `advice`."""
        states = self.backbone.batch([transition.state for transition in batch.transitions])
        weights = torch.from_numpy(batch.weights).float()
        encoding = self.network.encode(states)

        taken = self.network.values(encoding, _choices(batch.transitions))
        critic_loss = (weights * (taken - self._targets(batch.transitions)).square().sum(0)).mean()

        log_policy = self.network.log_policy(encoding, states.is_legal)
        with torch.set_grad_enabled(bool(caution := self.backbone.caution)):
            values = self.network.values(encoding)
        value, surplus = self._soft_value(log_policy, values.detach().amin(0), states.is_legal)
        alpha_loss = self._log_alpha * surplus.detach().mean()
        loss = critic_loss - (weights * value).mean() + alpha_loss
        if caution:
            loss = loss + caution * _overvaluing(values.masked_fill(~states.is_legal, MASKED), taken)
        if advice:
            loss = loss + pull * self._divergence(advice)

        self._optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), MAX_GRADIENT, foreach=True)
        self._optimiser.step()
        with torch.no_grad():
            for lagging, leading in zip(self._target.parameters(), self.network.parameters(), strict=True):
                lagging.lerp_(leading, TARGET_LAG)

    def state_dict(self) -> dict[str, Any]:
        return {
            "network": self.backbone.state_dict(),
            "target": self._target.state_dict(),
            "log_alpha": self._log_alpha.detach(),
            "optimiser": self._optimiser.state_dict(),
        }

    def load_state_dict(self, stored: dict[str, Any]) -> None:
        self.backbone.load_state_dict(stored["network"])
        self._target.load_state_dict(stored["target"])
        self._log_alpha.data.copy_(stored["log_alpha"])
        self._optimiser.load_state_dict(stored["optimiser"])

    def _targets(self, transitions: Sequence[Transition]) -> Tensor:
        """r + adjustment + γ^k V(s'), where k steps passed."""
        after = self.backbone.batch([transition.after for transition in transitions])
        rewards = torch.tensor([transition.reward + transition.adjustment for transition in transitions])
        discounts = torch.tensor([transition.discount for transition in transitions])
        with torch.no_grad():
            encoding = self._target.encode(after)
            log_policy = self.network.log_policy(encoding, after.is_legal)
            value, _ = self._soft_value(log_policy, self._target.values(encoding).amin(0), after.is_legal)
        return rewards + discounts * value

    def _soft_value(self, log_policy: Tensor, values: Tensor, is_legal: Tensor) -> tuple[Tensor, Tensor]:
        """V = E[Q] + α × surplus, and that surplus of entropy over its target.

        Paying for entropy itself would reward staying in danger, where there are moves to choose from.
        """
        policy = log_policy.exp()
        surplus = -(policy * log_policy).sum(-1) - self._entropy * is_legal.sum(-1).log()
        return (policy * values).sum(-1) + self._log_alpha.detach().exp() * surplus, surplus

    def _divergence(self, advice: Sequence[Transition]) -> Tensor:
        """KL(teacher ‖ policy), for a teacher that names one move."""
        states = self.backbone.batch([transition.state for transition in advice])
        log_policy = self.network.log_policy(self.network.encode(states), states.is_legal)
        return torch.nn.functional.nll_loss(log_policy, _choices(advice))


def _overvaluing(values: Tensor, taken: Tensor) -> Tensor:
    """The term of conservative Q-learning: the best move's value, less that of the move made."""
    return (SOFTNESS * (values / SOFTNESS).logsumexp(-1) - taken).sum(0).mean()


def _choices(transitions: Sequence[Transition]) -> Tensor:
    return torch.tensor([transition.choice for transition in transitions])
