"""What a researcher would do instead: Optuna, over PPO's settings and a plain network's shape and spread.

It climbs the same rungs as any other designer, so it has the same budget and its winner the same proof.
"""

import threading
from dataclasses import replace
from typing import Any

import optuna
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

from tercet_evolve.designer.blueprint import Blueprint, Layer
from tercet_evolve.designer.brief import Brief, Draft
from tercet_evolve.designer.design import Design, default_network
from tercet_evolve.environment.task import Task
from tercet_evolve.ppo.settings import PPOSettings
from tercet_evolve.program.settings import LEAST_MINIBATCH_AN_EPOCH

TUNER = "Optuna's TPE (no model)"
RANDOM_TRIALS = 8  # at most: a small search has only its first generation's
# Sizes are powers of two, and the discounts are searched as their distances from 1.
_PPO = {
    "learning_rate": FloatDistribution(3e-4, 6e-3, log=True),
    "rollout": IntDistribution(4, 7),
    "minibatch": IntDistribution(6, 9),
    "epochs": IntDistribution(2, 10),
    "gamma": FloatDistribution(0.002, 0.06, log=True),
    "gae_lambda": FloatDistribution(0.02, 0.3, log=True),
    "clip": FloatDistribution(0.1, 0.4),
    "entropy_weight": FloatDistribution(1e-6, 0.02, log=True),
}
_NETWORK = {
    "width": IntDistribution(5, 7),
    "depth": IntDistribution(1, 3),
    "activation": CategoricalDistribution(("Tanh", "ReLU", "SiLU")),
}
_SPREAD = {"log_std": FloatDistribution(-2.0, 0.0)}


class Tuner:
    """Its draws depend only on the seed and the scores in the brief, so a resumed search meets the same."""

    def __init__(
        self, seed: int, task: Task, baseline: str, ppo: PPOSettings, population: int = RANDOM_TRIALS
    ) -> None:
        self._random_trials = min(population, RANDOM_TRIALS)
        self._seed, self._start = seed, Design.of_baseline(baseline, task)
        self._default, self._lock = default_network(task), threading.Lock()
        self._space = _PPO | _NETWORK | ({} if task.discrete else _SPREAD)
        if not isinstance(self._start.network, Blueprint):  # a user's network stays as it is
            self._space = _PPO
        self._drawn: dict[str, dict[str, Any]] = {baseline: self._place_of(ppo)}
        optuna.logging.set_verbosity(optuna.logging.WARNING)

    def draft(self, brief: Brief, refused: tuple[Draft, ...]) -> Draft:
        seed = (1000 * self._seed + brief.number + 100_003 * len(refused)) % 2**32
        sampler = optuna.samplers.TPESampler(n_startup_trials=self._random_trials, seed=seed)
        with self._lock:
            study = optuna.create_study(sampler=sampler, direction="maximize")
            scored = [candidate for candidate in brief.history if candidate.rungs]
            worst = min((candidate.means[0] for candidate in scored if candidate.means), default=0.0)
            for candidate in scored:
                known = {"params": self._drawn[candidate.source], "distributions": self._space}
                study.add_trial(optuna.trial.create_trial(**known, value=[*candidate.means, worst][0]))
            drawn = study.ask(self._space).params
            design = self._design(drawn)
            self._drawn[design.source] = drawn
        shape = {name: drawn[name] for name in drawn.keys() - _PPO.keys()}
        return Draft(design.source, f"Drawn by Optuna: {_in_words(dict(design.settings) | _sized(shape))}.")

    def _design(self, drawn: dict[str, Any]) -> Design:
        values = _sized(drawn)
        values["epochs"] = min(values["epochs"], values["minibatch"] // LEAST_MINIBATCH_AN_EPOCH)
        design = self._start.setting(**{name: values[name] for name in _PPO})
        if "width" not in values:
            return design
        tower = (Layer(values["width"], values["activation"]),) * values["depth"]
        return replace(
            design,
            network=replace(self._default, actor=tower, critic=tower, log_std=values.get("log_std", 0.0)),
        )

    def _place_of(self, ppo: PPOSettings) -> dict[str, Any]:
        """The point that is nearest to the baseline, so that its score counts too."""
        values = ppo.model_dump() | {n: v for n, v in self._start.settings if not isinstance(v, list | tuple)}
        if isinstance(network := self._start.network, Blueprint):
            first = network.actor[0]
            values |= {"width": first.width, "depth": len(network.actor), "activation": first.activation}
            values["log_std"] = network.log_std
        values |= {name: values[name].bit_length() - 1 for name in _POWERS & values.keys()}
        values |= {name: 1 - values[name] for name in _DISCOUNTS}
        return {
            name: values[name] if name == "activation" else min(max(values[name], own.low), own.high)
            for name, own in self._space.items()
        }


_POWERS, _DISCOUNTS = {"rollout", "minibatch", "width"}, {"gamma", "gae_lambda"}


def _sized(drawn: dict[str, Any]) -> dict[str, Any]:
    """As a program has them."""
    values = {n: float(f"{v:.2g}") if isinstance(v, float) else v for n, v in sorted(drawn.items())}
    values |= {name: 2 ** values[name] for name in _POWERS & values.keys()}
    return values | {name: round(1 - values[name], 4) for name in _DISCOUNTS & values.keys()}


def _in_words(values: dict[str, Any]) -> str:
    return ", ".join(f"{name} {value}" for name, value in values.items())
