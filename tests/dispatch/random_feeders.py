"""Seeded random feeders with every kind of equipment, and the same in pandapower."""

import random
from pathlib import Path

import numpy as np
import pandapower as pp

from tercet_dispatch.case import Case, Control, Line
from tercet_dispatch.case.feeder import Load
from tercet_dispatch.case.topology import in_order, turned
from tercet_dispatch.devices import KINDS
from tercet_dispatch.spec import parse_spec, pose

STEPS = 6  # of six hours, so the plan runs into a second day
OBJECTIVES = ("cost", "loss", "peak_import", "curtailment", "voltage_deviation")


def transformer(draw, near, far, far_kv, mva):
    ohms = far_kv**2 / mva
    return Line(
        near,
        far,
        r_ohm=draw.uniform(0.003, 0.012) * ohms,
        x_ohm=draw.uniform(0.04, 0.1) * ohms,
        max_a=1000 * mva / far_kv / 3**0.5,
        b_us=-draw.uniform(500, 4000) / ohms,
        g_us=draw.uniform(300, 1500) / ohms,
        ratio=draw.uniform(0.97, 1.02),
    )


def random_network(draw, size):
    kv, lines, sources = {}, [], {}
    for source in ("north", "south")[: draw.randint(1, 2)]:
        sources[source], kv[source] = draw.uniform(0.99, 1.03), draw.choice([20, 110])
        kv[f"{source} bar"] = 20
        feed = Line(source, f"{source} bar", 0.2, 0.3)
        lines.append(transformer(draw, source, feed.to_bus, 20, 16) if kv[source] == 110 else feed)
    for bus in map(str, range(size)):
        near, chance = draw.choice([line.to_bus for line in lines[len(lines) // 2 :]]), draw.random()
        kv[bus] = kv[near]
        if chance < 0.12:
            lines.append(Line(near, bus, 0, 0))
        elif kv[near] == 0.4:
            lines.append(Line(near, bus, draw.uniform(0.002, 0.02), 0.004, draw.choice([None, 400])))
        elif chance < 0.25:
            kv[bus] = 0.4
            lines.append(transformer(draw, near, bus, 0.4, 0.63))
        else:
            km = draw.uniform(0.3, 30 / size**0.5)
            lines.append(Line(near, bus, 0.3 * km, 0.15 * km, draw.choice([None, 120, 300]), b_us=80 * km))
    return kv, lines, sources


def random_devices(draw, kv):
    for number in range(draw.randint(2, 6)):
        kind, bus = draw.choice(["pv", "pv", "wind", "dg", "bess", "svc"]), draw.choice(list(kv))
        kw = draw.uniform(300, 2500) / (25 if kv[bus] < 1 else 1)
        own = {
            "pv": {"s_max_kva": kw, "profile": draw.choice([None, "west"])},
            "dg": {"p_min_kw": 0.1 * kw, "cost_per_kwh": 0.15, "ramp_kw_per_h": 0.08 * kw},
            "bess": {"capacity_kwh": 8 * kw, "soc_min": 0, "soc_max": 1, "soc_init": 0.5, "efficiency": 0.93},
        }.get(kind, {})
        yield KINDS[kind](
            name=f"{kind}{number}",
            type=kind,
            bus=bus,
            p_max_kw=kw * (kind != "svc"),
            q_max_kvar=0.4 * kw,
            **own,
        )


def random_case(seed):
    draw = random.Random(seed)
    size = draw.randint(4, 24)
    kv, lines, sources = random_network(draw, size)
    load_kw = np.array([draw.uniform(0, 30 if level < 1 else 9000 / size) for level in kv.values()])
    medium = [bus for bus in kv if kv[bus] == 20]
    tapped = draw.choice(["north", *(line.to_bus for line in lines if line.ratio != 1)])
    controls = [
        Control("oltc", "tap", tapped, draw.choice([0.0125, -0.015]), -4, 4, 1, draw.choice([None, 3])),
        Control("bank", "capacitor", draw.choice(medium), 300, 0, 3, 0, draw.choice([None, 2])),
    ]
    as_saved = [(None, draw.choice([line, turned(line, kv.get)])) for line in draw.sample(lines, len(lines))]
    spans = {"load": (0.2, 1), "works": (0, 1.2), "pv": (0, 1), "west": (0, 1), "wind": (0, 1)}
    return Case(
        name=f"random {seed}",
        folder=Path(),
        base_kv=20,
        slack_bus="north",
        slack_voltage=sources["north"],
        voltage_min=0.95,
        voltage_max=1.05,
        buses=tuple(kv),
        load_kw=load_kw,
        load_kvar=0.4 * load_kw,
        lines=in_order(as_saved, kv, *sources, kv=kv.get, to_join="")[0],
        devices=tuple(random_devices(draw, kv)),
        starts=tuple(range(0, STEPS * 360, 360)),
        step_minutes=360,
        profiles={
            name: np.array([draw.uniform(*span) for _ in range(STEPS)])
            for name, span in (spans | {"price": (0.03, 0.25)}).items()
        },
        bus_kv=kv,
        other_sources={bus: pu for bus, pu in sources.items() if bus != "north"},
        shunt_kva={draw.choice(medium): complex(5, draw.uniform(-300, 300))},
        profiled_loads=(Load(list(kv)[-1], load_kw[-1] / 2, 0.0, "works"),),
        controls=tuple(draw.sample(controls, draw.randint(0, 2))),
    )


def random_problem(seed):
    return pose(random_case(seed), parse_spec({"objective": OBJECTIVES[seed % 5]}))


def in_pandapower(case):
    net, at = pp.create_empty_network(), case.bus_index
    pp.create_buses(net, len(case.buses), [case.kv(bus) for bus in case.buses])
    pp.create_loads(net, net.bus.index, 0, 0)
    for bus, pu in case.sources.items():
        pp.create_ext_grid(net, at[bus], pu, name=bus)
    for bus, kva in case.shunt_kva.items():
        pp.create_shunt(net, at[bus], kva.imag / 1000, kva.real / 1000)
    for bank in case.controls_called("capacitor"):
        pp.create_shunt(net, at[bank.bus], -bank.step / 1000, max_step=bank.position_max, name=bank.bus)
    for line in case.lines:
        ends, near_kv, kv = (at[line.from_bus], at[line.to_bus]), case.kv(line.from_bus), case.kv(line.to_bus)
        if near_kv != kv:  # rated at 1 MVA
            ohms, siemens = complex(line.r_ohm, line.x_ohm), 1e-6 * complex(line.g_us, line.b_us)
            percent = 100 * ohms.real / kv**2, 100 * abs(ohms) / kv**2
            iron = 1000 * siemens.real * kv**2, 100 * abs(siemens) * kv**2
            tap = {"tap_side": "hv", "tap_neutral": 0, "tap_pos": 0, "tap_changer_type": "Ratio"}
            pp.create_transformer_from_parameters(
                net,
                *ends,
                1,
                near_kv * line.ratio,
                kv,
                *percent,
                *iron,
                name=line.to_bus,
                tap_step_percent=0,
                **tap,
            )
        elif line.r_ohm:
            nanofarads = 1000 * line.b_us / (2 * np.pi * 50)
            pp.create_line_from_parameters(
                net, *ends, 1, line.r_ohm, line.x_ohm, nanofarads, 1, name=line.name
            )
        else:
            pp.create_switch(net, *ends, "b")
    return net


def run_pandapower(net, case, schedule, t):
    kva = (case.load_kw + 1j * case.load_kvar) * case.profiles["load"][t]
    for load in case.profiled_loads:
        kva[case.bus_index[load.bus]] += load.p_kw * (
            case.profiles[load.profile][t] - case.profiles["load"][t]
        )
    for device in case.devices:
        kva[case.bus_index[device.bus]] -= complex(
            schedule.p_kw[device.name][t], schedule.q_kvar[device.name][t]
        )
    net.load.p_mw, net.load.q_mvar = kva.real / 1000, kva.imag / 1000
    for control in case.controls:
        position = schedule.position[control.name][t]
        if control.type == "capacitor":
            net.shunt.loc[net.shunt.name == control.bus, "step"] = position
        elif control.bus in case.sources:
            pu = case.sources[control.bus] * (1 + position * control.step)
            net.ext_grid.loc[net.ext_grid.name == control.bus, "vm_pu"] = pu
        else:
            net.trafo.loc[net.trafo.name == control.bus, ["tap_pos", "tap_step_percent"]] = (
                position,
                -100 * control.step,
            )
    pp.runpp(net, numba=False, init="flat", trafo_model="pi", tolerance_mva=1e-8)
