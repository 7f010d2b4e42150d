"""pandapower's AC optimal power flow for least cost, one step at a time.

It cannot join steps, so batteries stay idle, and it has no limit on apparent power. It solves a smaller
problem than Tercet's, and is here as the tool that a pandapower user would reach for.
"""

import numpy as np
import pandapower as pp

from tercet_dispatch.spec import Problem


def network(problem: Problem) -> pp.pandapowerNet:
    case, net = problem.case, pp.create_empty_network(sn_mva=10)
    at = case.bus_index
    pp.create_buses(net, len(at), case.base_kv, min_vm_pu=case.voltage_min, max_vm_pu=case.voltage_max)
    pp.create_loads(net, net.bus.index, case.load_kw / 1000, case.load_kvar / 1000, controllable=False)
    near, far, r_ohm, x_ohm = zip(
        *((at[line.from_bus], at[line.to_bus], line.r_ohm, line.x_ohm) for line in case.lines), strict=True
    )
    pp.create_lines_from_parameters(net, near, far, 1, r_ohm, x_ohm, 0, 100)
    pp.create_poly_cost(net, pp.create_ext_grid(net, at[case.slack_bus], case.slack_voltage), "ext_grid", 0)
    for device in problem.available:
        mvar = device.q_max_kvar / 1000
        unit = pp.create_sgen(
            net, at[device.bus], 0, min_p_mw=0, min_q_mvar=-mvar, max_q_mvar=mvar, controllable=True
        )
        pp.create_poly_cost(net, unit, "sgen", 1000 * device.cost_per_kwh)
    return net


def solve_step(net: pp.pandapowerNet, problem: Problem, step: int) -> bool:
    """Whether it converged."""
    most_kw = [problem.ratings[d.name].p_max_kw[step] * (d.type != "bess") for d in problem.available]
    net.sgen["max_p_mw"] = np.array(most_kw) / 1000
    net.load["scaling"] = problem.profile("load")[step]
    net.poly_cost.loc[0, "cp1_eur_per_mw"] = 1000 * problem.profile("price")[step]
    try:
        pp.runopp(net, numba=False, calculate_voltage_angles=False)
    except pp.OPFNotConverged:
        return False
    return True
