"""The training loop: collect a rollout, estimate advantages, improve the network."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from tercet_evolve.environment.task import Array, Environments, Task
from tercet_evolve.ppo.adam import FlatAdam
from tercet_evolve.ppo.distributions import Categorical, Distribution, Gaussian
from tercet_evolve.ppo.normalise import Moments, RewardScale
from tercet_evolve.ppo.settings import PPOSettings
from tercet_evolve.ppo.tracing import Traced


@dataclass(frozen=True)
class Batch:
    """A rollout, with time and copies flattened into rows."""

    observation: Tensor
    action: Tensor
    log_prob: Tensor
    advantage: Tensor
    target: Tensor


def advantages(
    reward: Array, value: Array, next_value: Array, terminated: Array, ended: Array, gamma: float, lam: float
) -> Array:
    """Generalised advantage estimates (arXiv 1506.02438). Every array is [time, copy].

    `next_value` belongs to the observation that a step reached, before any reset. So a time limit
    bootstraps from it, a true ending does not, and neither lets the next episode leak back.
    """
    estimate: Array = reward + gamma * next_value * ~terminated - value
    carry = gamma * lam * ~ended
    for time in reversed(range(len(reward) - 1)):
        estimate[time] += carry[time] * estimate[time + 1]
    return estimate


class PPO:
    """Trains `network`, which maps observations to (mean or logits, log standard deviation, value)."""

    def __init__(
        self, network: nn.Module, envs: Environments, task: Task, settings: PPOSettings, seed: int
    ) -> None:
        self.network = network.to(settings.device)
        self.moments = Moments((task.obs_dim,))
        self._envs, self._task, self._settings = envs, task, settings
        self._distribution: Distribution = Categorical if task.discrete else Gaussian
        self._centre, self._scale = task.action_map()
        self._optimiser = FlatAdam(self.network, settings.max_grad_norm)
        self._scale_rewards = RewardScale(settings.envs, settings.gamma)
        # Not torch's global stream: every architecture meets the same noise and the same minibatches.
        self._random = torch.Generator().manual_seed(seed)
        self._observation = self._observe(envs.reset())
        self.act, self.differentiate = Traced(self._act, network), Traced(self._differentiate, network)

    def learn(self, steps: int) -> dict[str, float]:
        """Train for `steps`, rounded up to a multiple of the copies. Returns statistics of the training."""
        settings = self._settings
        total = math.ceil(steps / settings.envs)
        history = []
        for done in range(0, total, settings.rollout):
            with torch.no_grad():
                batch = self._collect(min(settings.rollout, total - done))
            history.append(self._improve(batch, settings.learning_rate * (1 - done / total)))
        return {name: float(np.mean([update[name] for update in history])) for name in history[0]}

    def _collect(self, length: int) -> Batch:
        settings = self._settings
        noise = self._distribution.noise((length, settings.envs, self._task.act_dim), self._random)
        observations, actions, steps = [], [], []
        for draw in noise.to(settings.device):
            actions.append(self.act(self._tensor(self._observation), draw)[0].cpu().numpy())
            observations.append(self._observation)
            steps.append(self._envs.step(self._mapped(actions[-1])))
            self._observation = self._observe(steps[-1].observation)
        reached, _, reward, terminated, truncated = (np.array(column) for column in zip(*steps, strict=True))
        ended = terminated | truncated

        # Values and probabilities are not needed to act, so they are computed here, in large batches.
        observation, action = (
            self._tensor(np.concatenate(observations)),
            self._tensor(np.concatenate(actions)),
        )
        head, log_std, values = self.network(observation)
        value = values.cpu().numpy().reshape(reward.shape)
        next_value = np.concatenate((value[1:], self._value(self._observation)[None]))
        if truncated.any():
            next_value[truncated] = self._value(self.moments.standardise(reached[truncated]))
        reward = self._scale_rewards(reward, ended)
        estimate = advantages(
            reward, value, next_value, terminated, ended, settings.gamma, settings.gae_lambda
        )
        advantage = self._tensor(estimate.astype(np.float32).ravel())
        log_prob = self._distribution.log_prob(head, log_std, action)
        return Batch(observation, action, log_prob, advantage, advantage + values)

    def _improve(self, batch: Batch, learning_rate: float) -> dict[str, float]:
        settings = self._settings
        spread = batch.advantage.std(correction=0)
        advantage = (batch.advantage - batch.advantage.mean()) / (spread + 1e-8)
        columns = (batch.observation, batch.action, batch.log_prob, advantage, batch.target)
        for _ in range(settings.epochs):
            order = torch.randperm(len(advantage), generator=self._random).to(settings.device)
            shuffled = (column.index_select(0, order).split(settings.minibatch) for column in columns)
            for minibatch in zip(*shuffled, strict=True):
                gradient, ratio, clipped, head, log_std = self.differentiate(*minibatch)
                norm = self._optimiser.step(gradient, learning_rate)
        return {  # of the last minibatch
            "approximate_kl": (ratio - 1 - ratio.clamp_min(1e-8).log()).mean().item(),
            "clip_fraction": (ratio != clipped).float().mean().item(),
            "entropy": self._distribution.entropy(head, log_std).mean().item(),
            "explained_variance": (1 - spread**2 / (batch.target.var(correction=0) + 1e-8)).item(),
            "gradient_norm": norm,
        }

    def _act(self, observation: Tensor, noise: Tensor) -> tuple[Tensor]:
        head, log_std, _ = self.network(observation)
        return (self._distribution.sample(head, log_std, noise),)

    def _differentiate(
        self, observation: Tensor, action: Tensor, old_log_prob: Tensor, gain: Tensor, target: Tensor
    ) -> tuple[Tensor, ...]:
        """The gradient of the clipped loss (arXiv 1707.06347), then what the statistics are made from."""
        settings = self._settings
        head, log_std, value = self.network(observation)
        ratio = (self._distribution.log_prob(head, log_std, action) - old_log_prob).exp()
        clipped = ratio.detach().clamp(1 - settings.clip, 1 + settings.clip)
        loss = settings.value_weight * nn.functional.mse_loss(value, target)
        loss = loss - torch.where(ratio * gain <= clipped * gain, ratio, clipped).dot(gain) / len(gain)
        if settings.entropy_weight:
            loss = loss - settings.entropy_weight * self._distribution.entropy(head, log_std).mean()
        return self._optimiser.gradient(loss), ratio.detach(), clipped, head.detach(), log_std.detach()

    def _mapped(self, actions: Array) -> Array:
        """In the environment's units. Learning stays in the network's."""
        return actions if self._task.discrete else self._centre + self._scale * actions

    def _observe(self, raw: Array) -> Array:
        self.moments.update(raw)
        return self.moments.standardise(raw)

    def _value(self, observation: Array) -> Array:
        value: Array = self.network(self._tensor(observation))[2].cpu().numpy()
        return value

    def _tensor(self, array: Array) -> Tensor:
        return torch.from_numpy(array).to(self._settings.device)
