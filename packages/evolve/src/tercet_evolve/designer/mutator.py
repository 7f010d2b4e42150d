"""A designer without a model: random edits of a blueprint and of PPO's settings."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from random import Random
from typing import Any, TypeVar, get_args

from tercet_evolve.designer.blueprint import Blueprint, Layer, Spread, Tower, Wiring
from tercet_evolve.designer.brief import Brief, Draft
from tercet_evolve.designer.design import Design, default_network
from tercet_evolve.designer.surrogate import promise
from tercet_evolve.environment.task import Task
from tercet_evolve.ppo.settings import PPOSettings

MUTATOR = "the mutator (no model)"
WIDTHS = (16, 32, 48, 64, 96, 128)
ACTIVATIONS = ("Tanh", "ReLU", "SiLU", "ELU", "GELU", "Softsign")
LOG_STDS = (-1.5, -1.0, -0.5, 0.0, 0.5)
GAINS = (0.5, 1.0, 1.41, 2.0)
MAX_DEPTH = 4
SETTINGS: dict[str, tuple[Any, ...]] = {
    "learning_rate": (5e-4, 1e-3, 2e-3, 4e-3),
    "rollout": (16, 32, 64, 128),
    "minibatch": (64, 128, 256, 512),
    "epochs": (2, 4, 6, 8),
    "gamma": (0.95, 0.98, 0.99, 0.995),
    "gae_lambda": (0.8, 0.9, 0.95),
    "clip": (0.1, 0.2, 0.3, [0.3, 0.1]),
    "entropy_weight": (0.0, 0.003, 0.01),
    "noise": (1.0, [1.0, 0.5], [1.5, 0.7]),
}
SETTINGS_SHARE = 0.4  # of the edits
DRAWS = 12  # for each program that is trained, once there are scores to learn from

Choice = TypeVar("Choice")
Edited = tuple[Blueprint, str]  # the result, and what was done in words


class Mutator:
    """Its draws depend only on the seed and the brief, so a resumed search meets the same programs.

    Given PPO's settings, it edits those too, and trains only the most promising of several draws.
    """

    def __init__(self, seed: int, task: Task, baseline: str, ppo: PPOSettings | None) -> None:
        self._seed, self._ppo, self._default = seed, ppo, default_network(task)
        self._edits = _STRUCTURE if task.discrete else (*_STRUCTURE, _change_spread, _change_log_std)
        self._settings = [name for name in SETTINGS if name != "noise" or not task.discrete]
        self._start = Design.of_baseline(baseline, task)
        self._designs = {baseline: self._start}

    def draft(self, brief: Brief, refused: tuple[Draft, ...]) -> Draft:
        random = Random(f"{self._seed} {brief.number} {len(refused)}")
        tried = [(self._designs[c.source], c) for c in brief.history if c.rungs and self._ppo]
        draws = [self._draw(brief, random) for _ in range(DRAWS if tried else 1)]
        promises = promise([design for design, _ in draws], tried) if tried else [0.0]
        design, note = draws[promises.index(max(promises))]
        self._designs[design.source] = design
        return Draft(design.source, note)

    def _draw(self, brief: Brief, random: Random) -> tuple[Design, str]:
        parents = [self._designs[parent.source] for parent in brief.parents] or [self._start]
        design, notes = parents[0], []
        if brief.operator == "crossover":
            design, parts = _cross(parents[0], parents[1], random)
            first, second = (parent.id for parent in brief.parents)
            notes.append(
                f"It is {first} with the {parts} of {second}." if parts else f"It starts as {first}."
            )
        edits = {"initialise": 4, "mutate": random.randint(1, 2)}.get(brief.operator, 0)
        while edits > 0 or design in (*parents, self._start):
            edited, note = self._edit(design, random)
            if edited != design:
                design, edits = edited, edits - 1
                if note.startswith("PPO's"):  # a setting's last value is the one that holds
                    notes = [other for other in notes if other.split()[:2] != note.split()[:2]]
                notes.append(note)
        return design, " ".join(notes)

    def _edit(self, design: Design, random: Random) -> tuple[Design, str]:
        network = design.network
        if self._ppo and (isinstance(network, str) or random.random() < SETTINGS_SHARE):
            name, values = random.choice(self._settings), self._ppo.model_dump() | dict(design.settings)
            value = _other(SETTINGS[name], values.get(name, 1.0), random)
            return design.setting(**{name: value}), f"PPO's {name} becomes {value}."
        if isinstance(network, str):
            return replace(design, network=self._default), "It starts from Tercet's default network."
        plan, note = random.choice(self._edits)(network, random)
        return replace(design, network=plan), note


def _cross(first: Design, second: Design, random: Random) -> tuple[Design, str]:
    """With half of the parts and settings in which they differ."""
    ours, theirs = ((vars(d.network) if isinstance(d.network, Blueprint) else {}) for d in (first, second))
    settings = dict(second.settings)
    differing = [name for name in ours if theirs.get(name, ours[name]) != ours[name]]
    differing += [name for name, value in second.settings if (name, value) not in first.settings]
    taken = sorted(random.sample(differing, len(differing) // 2))
    network = Blueprint(**ours | {n: theirs[n] for n in taken if n in ours}) if ours else first.network
    crossed = replace(first, network=network).setting(**{n: settings[n] for n in taken if n in settings})
    return crossed, " and ".join(taken)


def _other(options: Sequence[Choice], current: Choice, random: Random) -> Choice:
    return random.choice([option for option in options if option != current])


def _pick_tower(plan: Blueprint, random: Random) -> tuple[str, Tower]:
    name = random.choice(["actor", "critic"] + ["trunk"] * bool(plan.trunk))
    return name, getattr(plan, name)


def _with(plan: Blueprint, name: str, tower: Tower) -> Blueprint:
    changes: dict[str, Any] = {name: tower}
    return replace(plan, **changes)


def _set_layers(field: str, options: Sequence[Any]) -> Callable[[Blueprint, Random], Edited]:
    """An edit that changes one field, of one layer or of a whole tower."""

    def edit(plan: Blueprint, random: Random) -> Edited:
        name, tower = _pick_tower(plan, random)
        index, whole = random.randrange(len(tower)), random.random() < 0.5
        value = _other(options, getattr(tower[index], field), random)
        layers = (
            replace(old, **{field: value}) if whole or i == index else old for i, old in enumerate(tower)
        )
        place = "every layer" if whole else f"layer {index + 1}"
        return _with(plan, name, tuple(layers)), f"In {place} of the {name}, {field} becomes {value}."

    return edit


def _change_depth(plan: Blueprint, random: Random) -> Edited:
    name, tower = _pick_tower(plan, random)
    index = random.randrange(len(tower))
    if len(tower) < MAX_DEPTH and (len(tower) == 1 or random.random() < 0.6):
        return _with(plan, name, tower[: index + 1] + tower[index:]), f"The {name} repeats layer {index + 1}."
    return _with(plan, name, tower[:index] + tower[index + 1 :]), f"The {name} loses layer {index + 1}."


def _change_sharing(plan: Blueprint, random: Random) -> Edited:
    if plan.trunk:
        actor, critic = ((plan.trunk + tower)[-MAX_DEPTH:] for tower in (plan.actor, plan.critic))
        return replace(
            plan, trunk=(), actor=actor, critic=critic
        ), "The actor and critic stop sharing layers."
    actor, critic = (tower[1:] or (Layer(),) for tower in (plan.actor, plan.critic))
    shared = replace(plan, trunk=plan.actor[:1], actor=actor, critic=critic)
    return shared, "The actor and critic share their first layer."


def _change_bypass(plan: Blueprint, random: Random) -> Edited:
    verb = "loses its" if plan.bypass else "gains a"
    return replace(plan, bypass=not plan.bypass), f"The action {verb} linear path from the observation."


def _change_gain(plan: Blueprint, random: Random) -> Edited:
    gain = _other(GAINS, plan.gain, random)
    return replace(plan, gain=gain), f"Hidden weights start with a gain of {gain}."


def _change_spread(plan: Blueprint, random: Random) -> Edited:
    spread: Spread = _other(get_args(Spread), plan.spread, random)
    return replace(plan, spread=spread), f"The spread becomes {spread}."


def _change_log_std(plan: Blueprint, random: Random) -> Edited:
    log_std = _other(LOG_STDS, plan.log_std, random)
    return replace(plan, log_std=log_std), f"The log standard deviation starts at {log_std}."


_STRUCTURE = (
    _set_layers("width", WIDTHS),
    _set_layers("activation", ACTIVATIONS),
    _set_layers("wiring", get_args(Wiring)),
    _set_layers("normalised", (False, True)),
    _change_depth,
    _change_sharing,
    _change_bypass,
    _change_gain,
)
