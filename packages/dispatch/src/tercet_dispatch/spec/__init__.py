"""What is asked for: the spec as users write it, and the problem it poses on one case."""

from tercet_dispatch.spec.limit import Limit
from tercet_dispatch.spec.objectives import Objective, Weights, relative_gap
from tercet_dispatch.spec.posing import pose
from tercet_dispatch.spec.problem import Problem
from tercet_dispatch.spec.schema import Rule, Spec, load_spec, parse_spec

__all__ = [
    "Limit",
    "Objective",
    "Problem",
    "Rule",
    "Spec",
    "Weights",
    "load_spec",
    "parse_spec",
    "pose",
    "relative_gap",
]
