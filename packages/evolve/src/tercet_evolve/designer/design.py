"""A whole candidate as data, for the designers that use no model, and the baselines that they start from."""

from dataclasses import dataclass, replace
from typing import Any, Self

from tercet_evolve.designer.blueprint import Blueprint, render
from tercet_evolve.environment.task import Task
from tercet_evolve.program.source import MANUAL, settings_in, with_settings

DEFAULT = Blueprint(log_std=-1.0)


@dataclass(frozen=True)
class Design:
    network: Blueprint | str  # or the text of a user's own, which cannot be edited
    settings: tuple[tuple[str, Any], ...] = ()  # of PPO

    @classmethod
    def of_baseline(cls, source: str, task: Task) -> Self:
        known = {MANUAL: Blueprint(), default_baseline(task): default_network(task)}
        return cls(known.get(source, source), (*settings_in(source).items(),))

    def setting(self, **values: Any) -> Self:
        return replace(self, settings=(*sorted((dict(self.settings) | values).items()),))

    @property
    def source(self) -> str:
        network = render(self.network) if isinstance(self.network, Blueprint) else self.network
        return with_settings(network, dict(self.settings))


def default_network(task: Task) -> Blueprint:
    return replace(DEFAULT, images=tuple(task.images))


def default_baseline(task: Task) -> str:
    return render(default_network(task))
