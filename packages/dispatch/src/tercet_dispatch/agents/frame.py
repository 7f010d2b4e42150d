"""The program that the Code Programmer completes: the model, less the request's rules and objective."""

from pathlib import Path

from tercet_dispatch.model.distflow import DistFlow
from tercet_dispatch.model.objectives import cost
from tercet_dispatch.model.printing import source
from tercet_dispatch.model.rules import add_limits
from tercet_dispatch.solve.continuous import build
from tercet_dispatch.solve.discrete import fixed_at
from tercet_dispatch.verify import Operation

PART = "# <the request's part>"


def frame(compiled: Operation) -> str:
    """Taps and capacitors stand where the compiler's schedule has them."""
    problem, case = compiled.problem, compiled.problem.case
    m = build(problem, fixed_at(compiled.schedule.position))
    network = m.network
    assert isinstance(network, DistFlow)
    add_limits(m, (limit for limit in problem.limits if limit.source != "request"))
    ends = [m.given("base_a", network.base_a) ** 2 * squared for squared in network.end_currents]
    returns = {"devices": m.devices, "v": network.v, "ends": ends, "cost": cost(m)}
    returns |= {name: getattr(network, name) for name in ("import_kw", "import_kvar", "loss_kw")}
    data = {
        "times": list(problem.times),
        "day": problem.day,
        "dt": problem.hours,
        "price": problem.profile("price"),
    }
    data |= {"buses": list(case.buses), "lines": list(case.line_index), "load_kw": problem.total_load_kw}
    m.keep("case", data | {"devices": {device.name: device.model_dump() for device in problem.available}})
    return source(m, returns, Path(__file__).with_name("frame.txt").read_text(encoding="utf-8"))


def completed(frame: str, part: str) -> str:
    return part.join(frame.rsplit(PART, 1))
