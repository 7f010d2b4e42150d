"""Open points: against the published optimum, and against every state of a small network."""

import random
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest

from tercet_core import InputError
from tercet_dispatch import switch
from tercet_dispatch.case import Line
from tercet_dispatch.spec import parse_spec, pose
from tercet_dispatch.verify import nominal_figures
from tercet_dispatch.verify.baseline import nominal_flow


def small(harbour, seed):
    """Two feeders of four buses, with three ties."""
    draw = random.Random(seed)

    def line(ends):
        return Line(*ends, r_ohm=draw.uniform(0.5, 2), x_ohm=draw.uniform(0.3, 1))

    load_kw = np.array([0, *(draw.randrange(100, 500, 10) for _ in range(8))], dtype=float)
    return replace(
        harbour,
        buses=tuple("sabcdwxyz"),
        slack_bus="s",
        base_kv=11,
        load_kw=load_kw,
        load_kvar=0.4 * load_kw,
        lines=tuple(map(line, ["sa", "ab", "bc", "cd", "sw", "wx", "xy", "yz"])),
        open_lines=tuple(map(line, ["dz", "bx", "cw"])),
        devices=(),
    )


def radial_states(case, faulted=None):
    """Every tree from the source, by sweeps on that tree alone: lowest voltage, buses, load and loss."""
    lines = [line for line in (*case.lines, *case.open_lines) if line.name != faulted]
    for chosen in (each for count in range(1, len(case.buses)) for each in combinations(lines, count)):
        buses, tree = ["s"], []
        for near in buses:
            for line in (k for k in chosen if near in k.ends and k.ends - {*buses}):
                (far,) = line.ends - {near}
                buses.append(far)
                tree.append(replace(line, from_bus=near, to_bus=far))
        if len(tree) == len(chosen):
            rows = [case.bus_index[bus] for bus in buses]
            loads = {"load_kw": case.load_kw[rows], "load_kvar": case.load_kvar[rows]}
            flow = nominal_flow(replace(case, buses=tuple(buses), lines=tuple(tree), **loads))
            yield flow.voltage.min(), {*buses}, loads["load_kw"].sum(), flow.loss_kw[0]


def test_valley_reaches_the_published_least_loss(valley):
    found = switch(valley)
    assert (found.before.loss_kw, found.after.loss_kw) == pytest.approx((202.68, 139.55), abs=0.01)
    assert {*found.to_open} == {"7-8", "9-10", "14-15", "32-33"}
    switched = pose(valley, parse_spec({"objective": "loss", "set": found.set})).case
    assert (switched.loops, nominal_figures(switched)["loss_kw"]) == (0, pytest.approx(139.55, abs=0.01))


@pytest.mark.parametrize("seed", range(3))
def test_the_search_finds_the_best_of_every_state(harbour, seed):
    case = small(harbour, seed)
    least_kw = min(loss for _, buses, _, loss in radial_states(case) if len(buses) == 9)
    assert switch(case, voltage_min=0.8).after.loss_kw == pytest.approx(least_kw, rel=1e-6)

    floor = nominal_flow(case).voltage.min()
    served = (kw for low, buses, kw, _ in radial_states(case, "s-a") if low >= floor and buses >= {*"wxyz"})
    unserved_kw = switch(case, faults=["s-a"], voltage_min=floor).after.unserved_kw
    assert 0 < unserved_kw == pytest.approx(case.load_kw.sum() - max(served))


def test_a_fault_is_mended_with_one_tie_where_one_will_do(tercet):
    status, out, _ = tercet("dispatch", "switch", "valley", "--fault", "7-6")
    assert status == 0
    assert "open  6-7\n  close 21-8\n" in out
    assert out.split("Load without supply (kW)")[1].split()[:2] == ["1,075.0", "0.0"]


def test_a_fault_on_a_line_without_a_switch_takes_its_whole_zone_out(harbour):
    case = small(harbour, 0)
    case = replace(case, lines=tuple(replace(k, switchable=k.name != "a-b") for k in case.lines))
    found = switch(case, faults="a-b", voltage_min=0.8)
    assert (found.to_open, found.after.unsupplied) == (("s-a", "b-c"), ("a", "b"))


def test_only_lines_that_are_switchable_move(edited):
    def marked(text):
        header, *rows = text.splitlines()
        return "\n".join(
            [f"{header},switchable", *(f"{row},{int(row.startswith(('7,8,', '21,8,')))}" for row in rows)]
        )

    found = switch(edited(lines=marked))
    assert (found.to_open, found.to_close) == (("7-8",), ("21-8",))


def test_an_unknown_line_is_named(valley):
    with pytest.raises(InputError, match="no closed line '6-77'"):
        switch(valley, faults=["6-77"])
