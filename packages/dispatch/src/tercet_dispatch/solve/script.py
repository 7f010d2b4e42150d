"""A problem as `model.py`, and what Ipopt makes of that."""

from typing import Any

from tercet_dispatch.arrays import Positions, Series
from tercet_dispatch.model.assembly import Switches
from tercet_dispatch.model.objectives import best
from tercet_dispatch.model.printing import source
from tercet_dispatch.solve.continuous import build
from tercet_dispatch.solve.discrete import fixed_at
from tercet_dispatch.spec import Problem

_ENDING = '''
def solve(exact=True, fast=True):
    """With `exact=False` this solves the cone relaxation, whose optimum is a lower bound."""
    made = build(m := Model(exact=exact, fast=fast))
    status = m.minimise(made["goal"], [*made["p_kw"].values(), *made["q_kvar"].values()])
    set_points = {key: {name: m.value(x) for name, x in made[key].items()} for key in ("p_kw", "q_kvar")}
    set_points |= {"added": m.value(made["added"])} if "added" in made else {}
    return {"status": status, "objective": float(m.value(made["objective"])) ** made["power"], **set_points}


if __name__ == "__main__":
    solution = solve()
    print("status:", solution["status"])
    print("objective:", solution["objective"])
    for device, p_kw in solution["p_kw"].items():
        print(device, "p_kw", p_kw.round(1).tolist())
        print(device, "q_kvar", solution["q_kvar"][device].round(1).tolist())
    raise SystemExit(solution["status"] not in SOLVED)
'''


def script(
    problem: Problem,
    position: Positions | None = None,
    decided: Switches | None = None,
    waste_price: Series | None = None,
) -> str:
    """A control with no `position` stays where it is."""
    goal = best(m := build(problem, fixed_at(problem.positions(position)), decided), waste_price)
    returns = {key: {name: x[key] for name, x in m.devices.items()} for key in ("p_kw", "q_kvar")}
    figures = {"goal": goal.minimised, "objective": goal.objective, "power": goal.power}
    return source(m, figures | returns | ({"added": m.unknowns} if problem.added else {}), _ENDING)


def run_script(code: str, **options: bool) -> dict[str, Any]:
    """Only for what `script` printed."""
    names: dict[str, Any] = {"__name__": "model"}
    exec(compile(code, "model.py", "exec"), names)
    return dict(names["solve"](**options))
