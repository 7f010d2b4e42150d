"""The training loop: collect a rollout, estimate advantages, improve the network."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from tercet_evolve.environment.task import Array, Environments, Task
from tercet_evolve.ppo.adam import FlatAdam
from tercet_evolve.ppo.distributions import Categorical, Gaussian
from tercet_evolve.ppo.normalise import ObservationScale, RewardScale
from tercet_evolve.ppo.settings import Training
from tercet_evolve.ppo.tracing import Traced

Statistics = dict[str, float]
TRACED_STEPS = 20_000  # a shorter training would not win back the time that tracing takes
REPORTS = 40  # in a training, at most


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
        self, network: nn.Module, envs: Environments, task: Task, settings: Training, seed: int
    ) -> None:
        self.network = network.to(settings.device)
        self.scale = ObservationScale(task.is_pixel)
        self._envs, self._task, self._settings = envs, task, settings
        self._distribution = Categorical(task.choices, settings.device) if task.discrete else Gaussian()
        self._centre, self._reach = task.action_map()
        # What a schedule changes is held in tensors, which a trace reads afresh at each call.
        self._scheduled = torch.zeros(4, device=settings.device)
        self._least, self._most, self._entropy_weight, self._log_noise = self._scheduled
        self._optimiser = FlatAdam(self.network, settings.max_grad_norm)
        self._scale_rewards = RewardScale(settings.envs, settings.gamma)
        # Not torch's global stream: every architecture meets the same noise and the same minibatches.
        self._random = torch.Generator().manual_seed(seed)
        self._observation = self._observe(envs.reset())
        self.act, self.differentiate = Traced(self._act, network), Traced(self._differentiate, network)

    def learn(
        self, steps: int, report: Callable[[Statistics], object] = lambda statistics: None
    ) -> Statistics:
        """Train for `steps`, rounded up to a multiple of the copies. Returns the means of what it reports."""
        settings = self._settings
        total = math.ceil(steps / settings.envs)
        self.act.is_worth_it = self.differentiate.is_worth_it = steps >= TRACED_STEPS
        updates, history = range(0, total, settings.rollout), []
        for done in updates:
            learning_rate = self._follow_schedules(done / total)
            with torch.no_grad():
                batch = self._collect(min(settings.rollout, total - done))
            measure = self._improve(batch, learning_rate)
            if done in updates[:: -math.ceil(len(updates) / REPORTS)]:
                history.append(measure())
                report(history[-1])
        return {name: float(np.mean([update[name] for update in history])) for name in history[0]}

    def _follow_schedules(self, done: float) -> float:
        """Returns the learning rate."""
        clip, weight, noise = (self._settings.at(name, done) for name in ("clip", "entropy_weight", "noise"))
        self._scheduled.copy_(torch.tensor([1 - clip, 1 + clip, weight, math.log(noise)]))
        return self._settings.at("learning_rate", done)

    def _collect(self, length: int) -> Batch:
        settings = self._settings
        noise = self._distribution.noise((length, settings.envs, self._task.act_dim), self._random)
        observations, actions, steps = [], [], []
        self.scale.learn()
        for draw in noise.to(settings.device):
            actions.append(self.act(self._tensor(self._observation), draw)[0].numpy(force=True))
            observations.append(self._observation)
            steps.append(self._envs.step(self._mapped(actions[-1])))
            self._observation = self._observe(steps[-1].observation)
        _, *columns, cut_off = zip(*steps, strict=True)
        reward, terminated, truncated = map(np.array, columns)
        ended = terminated | truncated

        # Values and probabilities are not needed to act, so they are computed here, in large batches.
        observation, action = (
            self._tensor(np.concatenate(observations)),
            self._tensor(np.concatenate(actions)),
        )
        head, log_std, values = self._forward(observation)
        value = values.cpu().numpy().reshape(reward.shape)
        next_value = np.concatenate((value[1:], self._value(self._observation)[None]))
        if truncated.any():
            next_value[truncated] = self._value(self.scale(np.concatenate(cut_off)))
        reward = self._scale_rewards(reward, ended)
        estimate = advantages(
            reward, value, next_value, terminated, ended, settings.gamma, settings.gae_lambda
        )
        advantage = self._tensor(estimate.astype(np.float32).ravel())
        log_prob = self._distribution.log_prob(head, log_std, action)
        return Batch(observation, action, log_prob, advantage, advantage + values)

    def _improve(self, batch: Batch, learning_rate: float) -> Callable[[], Statistics]:
        """Returns what works out the last minibatch's statistics, since few updates need them."""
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
        return lambda: {
            "approximate_kl": (ratio - 1 - ratio.clamp_min(1e-8).log()).mean().item(),
            "clip_fraction": (ratio != clipped).float().mean().item(),
            "entropy": self._distribution.entropy(head, log_std).mean().item(),
            "explained_variance": (1 - spread**2 / (batch.target.var(correction=0) + 1e-8)).item(),
            "gradient_norm": norm,
        }

    def _act(self, observation: Tensor, noise: Tensor) -> tuple[Tensor]:
        head, log_std, _ = self._forward(observation)
        return (self._distribution.sample(head, log_std, noise),)

    def _differentiate(
        self, observation: Tensor, action: Tensor, old_log_prob: Tensor, gain: Tensor, target: Tensor
    ) -> tuple[Tensor, ...]:
        """The gradient of the clipped loss (arXiv 1707.06347), then what the statistics are made from."""
        settings = self._settings
        head, log_std, value = self._forward(observation)
        ratio = (self._distribution.log_prob(head, log_std, action) - old_log_prob).exp()
        clipped = ratio.detach().clamp(self._least, self._most)
        loss = settings.value_weight * nn.functional.mse_loss(value, target)
        loss = loss - torch.where(ratio * gain <= clipped * gain, ratio, clipped).dot(gain) / len(gain)
        if settings.entropy_weight or "entropy_weight" in settings.schedules:
            loss = loss - self._entropy_weight * self._distribution.entropy(head, log_std).mean()
        return self._optimiser.gradient(loss), ratio.detach(), clipped, head.detach(), log_std.detach()

    def _forward(self, observation: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        head, log_std, value = self.network(observation)
        if self._task.discrete:  # a program may give anything for the spread
            return head, head, value
        is_scaled = self._settings.noise != 1 or "noise" in self._settings.schedules
        return head, log_std + self._log_noise if is_scaled else log_std, value

    def _mapped(self, actions: Array) -> Array:
        """In the environment's units. Learning stays in the network's."""
        return actions if self._task.discrete else self._centre + self._reach * actions

    def _observe(self, raw: Array) -> Array:
        self.scale.see(raw)
        return self.scale(raw)

    def _value(self, observation: Array) -> Array:
        value: Array = self.network(self._tensor(observation))[2].cpu().numpy()
        return value

    def _tensor(self, array: Array) -> Tensor:
        return torch.from_numpy(array).to(self._settings.device)
