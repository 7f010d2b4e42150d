"""Estimating every single outage at once, by distribution factors of the linearised AC power flow.

A line is as good as out when its two buses are fed from outside with just what enters it. Let s be the active
and reactive power at its two ends, and H their response to injections at those buses. The injections x then
solve

    x = s + H x,   so   x = (1 − H)⁻¹ s,

four equations for each line, and every other line's current changes by its own response to x.
"""

from functools import cached_property, lru_cache

import numpy as np

from tercet_coach.grid.layout import Floats, Layout
from tercet_coach.grid.moves import Bools
from tercet_coach.grid.sensitivity import Complex, LinearFlow
from tercet_coach.grid.wiring import Ints

LEAK = 1e-6  # a conductance to ground, which makes a graph's Laplacian invertible
BRIDGE = 0.9995  # a line in a loop of n unit resistors measures at most 1 − 1/n


class Outages:
    """What the loss of each line would do, one step later."""

    def __init__(self, flow: LinearFlow) -> None:
        layout, response = flow.layout, flow.by_injection
        self._flow = flow
        self._ends = np.arange(2 * layout.n_lines).reshape(2, -1).T
        nodes = flow.node[layout.ends][self._ends]
        columns = np.hstack([nodes, nodes + response.power.shape[1] // 2])
        is_meshed = (flow.buses[layout.ends[: layout.n_lines]] > 0) & ~_bridges(layout, flow.buses)
        own = _real(response.power[self._ends[:, :, None], columns[:, None, :]])
        self._compensation = np.zeros_like(own)
        self._compensation[is_meshed] = np.linalg.inv(np.eye(4) - own[is_meshed])
        self._currents = response.current[:, columns].transpose(1, 0, 2)  # outage × line × 4
        self.islands: Bools = islanding(layout, flow.buses)

    @cached_property
    def current(self) -> Complex:
        """Outage × line, as a share of the limit. A line that is out, or islands a part, changes nothing."""
        flow, lines = self._flow, np.arange(self._flow.layout.n_lines)
        return self.after(lines, flow.drawn[flow.layout.ends, None], flow.current[:, None])[..., 0]

    @cached_property
    def loading(self) -> Floats:
        """Outage × line."""
        return np.abs(self.current)

    @property
    def worst(self) -> Floats:
        """The highest loading after each outage, infinite where it islands a part."""
        return np.where(self.islands, np.inf, self.loading.max(axis=1))

    def after(self, lines: Ints, power: Complex, current: Complex) -> Complex:
        """Outage × line × column: these columns of flows, or of changes in flows, once each line is lost."""
        injections = self._compensation[lines] @ _real(power[self._ends[lines]])
        currents: Complex = current + self._currents[lines] @ injections
        currents[np.arange(len(lines)), lines] = 0
        return currents


def islanding(layout: Layout, buses: Ints) -> Bools:
    """For each line, whether its loss cuts off a part of this topology. A bus left empty is no part."""
    nodes = _nodes(layout, buses)
    sizes = np.bincount(np.append(nodes[buses > 0], layout.shunts), minlength=nodes.max() + 1)
    is_stub = (sizes[nodes[layout.ends]] == 1).reshape(2, -1).any(axis=0)
    return np.asarray(_bridges(layout, buses) & ~is_stub)


def _nodes(layout: Layout, buses: Ints) -> Ints:
    return np.asarray(layout.substation + layout.n_substations * (np.maximum(buses, 1) - 1))


def _bridges(layout: Layout, buses: Ints) -> Bools:
    nodes = np.where(buses > 0, _nodes(layout, buses), 0)  # a line that is out becomes a loop at one node
    return _bridges_of(nodes[layout.ends].astype(np.int64).tobytes())


@lru_cache(maxsize=1024)
def _bridges_of(nodes: bytes) -> Bools:
    """With 1 Ω in every line, a line is in no loop just when there is 1 Ω between its two ends."""
    ends = np.unique(np.frombuffer(nodes, dtype=np.int64), return_inverse=True)[1].reshape(2, -1)
    identity = np.eye(ends.max() + 1)
    incidence = identity[ends[0]] - identity[ends[1]]
    potentials = np.linalg.solve(incidence.T @ incidence + LEAK * identity, incidence.T)
    return np.asarray(np.einsum("lb,bl->l", incidence, potentials) > BRIDGE)


def _real(power: Complex) -> Floats:
    """For each line, its two ends' active power and then their reactive power."""
    return np.concatenate([power.real, power.imag], axis=1)
