"""The solver's line in `tercet doctor`."""

import argparse

from tercet_core import TercetError
from tercet_core.installs import version_of
from tercet_dispatch.case import load_case
from tercet_dispatch.model.standalone import SOLVED
from tercet_dispatch.solve import Explanation, solve
from tercet_dispatch.solve.script import run_script, script
from tercet_dispatch.spec import Spec, pose


def check_solver(arguments: argparse.Namespace) -> str:
    """Tercet's own method seldom needs Ipopt, so each is tried by itself."""
    problem = pose(load_case("valley"), Spec(objective="cost", window=("19:00", "19:15")))
    advice = "Run: pip install --force-reinstall casadi 'pyoptinterface[nlp]' qdldl"
    try:
        solution, by_ipopt = solve(problem), run_script(script(problem))
    except (TercetError, RuntimeError, OSError) as error:
        raise TercetError(f"{error} {advice}") from None
    if isinstance(solution, Explanation) or by_ipopt["status"] not in SOLVED:
        raise TercetError(f"It found no schedule for a problem that has one. {advice}")
    return f"Solved one step of the valley feeder, with PyOptInterface {version_of('pyoptinterface')}."
