"""The program that the Code Programmer completes: the model, less the request's rules and objective."""

from pathlib import Path

from tercet_dispatch.model.distflow import DistFlow
from tercet_dispatch.model.objectives import add_ceilings, cost
from tercet_dispatch.model.printing import source
from tercet_dispatch.model.rules import add_limits
from tercet_dispatch.solve import Solution
from tercet_dispatch.solve.continuous import build
from tercet_dispatch.solve.discrete import fixed_at

PART = "# <the request's part>"


def frame(compiled: Solution) -> str:
    """Every whole-numbered decision is as the compiler made it."""
    problem, case = compiled.solved, compiled.solved.case
    m = build(problem, fixed_at(compiled.schedule.position), compiled.decided)
    network = m.network
    assert isinstance(network, DistFlow)
    add_limits(m, [limit for limit in problem.limits if limit.source != "request"])
    add_ceilings(m)
    returns = {"devices": m.devices, "v": network.v, "ends": network.squared_amperes(), "cost": cost(m)}
    returns |= {name: getattr(network, name) for name in ("import_kw", "import_kvar", "loss_kw")}
    data = {
        "times": list(problem.times),
        "day": problem.day,
        "dt": problem.hours,
        "price": problem.profile("price"),
    }
    data |= {"buses": list(case.buses), "lines": list(problem.lines), "load_kw": problem.total_load_kw}
    m.keep("case", data | {"devices": {device.name: device.model_dump() for device in problem.available}})
    return source(m, returns, Path(__file__).with_name("frame.txt").read_text(encoding="utf-8"))


def completed(frame: str, part: str) -> str:
    return part.join(frame.rsplit(PART, 1))
