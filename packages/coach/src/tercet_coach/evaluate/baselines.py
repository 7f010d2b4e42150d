"""The agents that only split substations, each made from an environment."""

from pathlib import Path

from grid2op.Environment import Environment

from tercet_coach.agent import weights
from tercet_coach.agent.operators import DoNothing, Greedy, Operator, Reconnect, Shortlist, operator_of
from tercet_coach.grid.layout import Layout
from tercet_coach.grid.rules import Rules


def untrained(env: Environment, kind: str, danger: float) -> Operator:
    operator = {"do-nothing": DoNothing, "reconnect": Reconnect, "greedy": Greedy}[kind]
    return operator(env.action_space, Rules(Layout.of(env), danger))


def shortlisted(env: Environment, danger: float, shortlist: int, simulate: int) -> Operator:
    return Shortlist(env.action_space, Rules(Layout.of(env), danger), shortlist, simulate)


def trained(env: Environment, source: str | Path, danger: float, simulate: int = 0) -> Operator:
    return operator_of(weights.load(source, env, danger), env.action_space, simulate)
