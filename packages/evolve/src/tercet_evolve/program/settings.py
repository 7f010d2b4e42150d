"""The PPO settings that a program sets for itself, in a line such as `PPO = {"gamma": 0.99}`.

They are read from its text and never by running it, since the referee needs them too.
"""

import ast
from typing import Any

from tercet_core.errors import suggest
from tercet_evolve.ppo.settings import PPOSettings, Training

NAME = "PPO"
RANGES: dict[str, tuple[float, float]] = {
    "envs": (4, 64),
    "rollout": (8, 1024),
    "epochs": (1, 16),
    "minibatch": (32, 4096),
    "learning_rate": (0.0, 0.03),
    "gamma": (0.5, 0.9999),
    "gae_lambda": (0.0, 1.0),
    "clip": (0.02, 1.0),
    "value_weight": (0.01, 10.0),
    "entropy_weight": (-0.1, 0.2),
    "max_grad_norm": (0.05, 100.0),
    "noise": (0.05, 4.0),
}
SCHEDULED = ("learning_rate", "clip", "entropy_weight", "noise")
MOST_VALUES = 8  # in a schedule
LEAST_MINIBATCH_AN_EPOCH = 8  # so that no program buys its return with many times the gradient steps


def own_settings(tree: ast.Module) -> dict[str, Any]:
    """A ValueError says what is wrong, for the program's author."""
    lines = [line for line in tree.body if assigns(line)]
    mentions = [node for node in ast.walk(tree) if isinstance(node, ast.Name) and node.id == NAME]
    if not lines:
        return {}
    try:
        own = ast.literal_eval(lines[0].value)  # type: ignore[attr-defined]
    except (ValueError, TypeError):
        own = None
    if len(mentions) > 1 or not isinstance(own, dict):
        raise ValueError(f"Line {lines[0].lineno}: {NAME} must be named once, as a dict of plain numbers.")
    for name, value in own.items():
        if problem := _problem(name, value):
            raise ValueError(f"Line {lines[0].lineno}: in {NAME}, {problem}")
    return own


def training(own: dict[str, Any], run: PPOSettings) -> Training:
    """The run's settings, with a program's own in their place."""
    schedules = {name: [*value] for name, value in own.items() if isinstance(value, list | tuple)}
    fixed = {name: value for name, value in own.items() if name not in schedules}
    merged = Training(**run.model_dump()).model_copy(update=fixed | {"schedules": schedules})
    if own.keys() & {"epochs", "minibatch"} and merged.minibatch < LEAST_MINIBATCH_AN_EPOCH * merged.epochs:
        raise ValueError(
            f"In {NAME}, minibatch must be at least {LEAST_MINIBATCH_AN_EPOCH} times epochs, "
            f"and they are {merged.minibatch} and {merged.epochs}."
        )
    return merged


def assigns(line: ast.stmt) -> bool:
    targets = line.targets if isinstance(line, ast.Assign) else [getattr(line, "target", None)]
    is_named = any(isinstance(target, ast.Name) and target.id == NAME for target in targets)
    return is_named and isinstance(line, ast.Assign | ast.AnnAssign)


def _problem(name: Any, value: Any) -> str | None:
    if name not in RANGES:
        return f"there is no setting {name!r}. {suggest(str(name), RANGES)}"
    (least, most), is_schedule = RANGES[name], isinstance(value, list | tuple)
    if is_schedule and not (name in SCHEDULED and 2 <= len(value) <= MOST_VALUES):
        return f"only {', '.join(SCHEDULED)} take a schedule, of 2 to {MOST_VALUES} numbers."
    kinds, wanted = ((int,), "a whole number") if isinstance(least, int) else ((int, float), "a number")
    for number in value if is_schedule else [value]:
        if type(number) not in kinds or not least <= number <= most:
            return f"{name} must be {wanted} from {least:g} to {most:g}, not {number!r:.40}."
    return None
