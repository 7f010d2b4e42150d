"""The agents that only split substations, each made from an environment."""

from pathlib import Path

from grid2op.Environment import Environment

from tercet_coach.agent import weights
from tercet_coach.agent.operators import Coached, DoNothing, Greedy, Operator, Reconnect, Shortlist
from tercet_coach.grid.layout import Layout
from tercet_coach.grid.rules import Rules


def untrained(env: Environment, kind: str, danger: float) -> Operator:
    operator = {"do-nothing": DoNothing, "reconnect": Reconnect, "greedy": Greedy}[kind]
    return operator(env.action_space, rules_for(env, danger))


def shortlisted(env: Environment, danger: float, shortlist: int, simulate: int) -> Operator:
    return Shortlist(env.action_space, rules_for(env, danger), shortlist, simulate)


def trained(env: Environment, source: str | Path, danger: float, simulate: int) -> Operator:
    rules = rules_for(env, danger)
    return Coached(env.action_space, rules, weights.load(source, rules), simulate)


def rules_for(env: Environment, danger: float) -> Rules:
    return Rules(Layout.of(env, env.name.removesuffix("LightSimBackend")), danger)
