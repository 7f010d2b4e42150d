"""The engine's nodes and primitive admittances, in per unit, less those that no source reaches."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from tercet_core import InputError
from tercet_dispatch.arrays import Flags, Indices, Phasors
from tercet_dispatch.network import GROUND, Conductors
from tercet_dispatch.opendss.protocol import Element

ENERGISED = 0.2  # p.u., above which a node 1, 2 or 3 is a phase
HIGH_LEG = (1.3, 1.9)  # p.u.
ON_ITS_BASE = (0.7, 1.3)  # p.u.
OPEN_SIEMENS = 1e-10  # the engine leaves less than this on an open conductor
PHASES = (".1", ".2", ".3")
WOUND = ("transformer.", "autotrans.")


class Wiring:
    def __init__(self, survey: dict[str, Any], file: str) -> None:
        self.survey, self.file = survey, file
        every = [Element(*each) for each in survey["elements"]]
        ends = np.cumsum([len(each.nodes) ** 2 for each in every])
        blocks = [
            flat.reshape(len(each.nodes), -1).T
            for each, flat in zip(every, np.split(survey["admittances"], ends[:-1]), strict=True)
        ]
        is_live = _reached(every, blocks, len(survey["nodes"]))
        self._renumbered = np.append(np.where(is_live, np.cumsum(is_live) - 1, GROUND), GROUND).tolist()
        self.nodes = [name for name, live in zip(survey["nodes"], is_live, strict=True) if live]
        self.dead = [name for name, live in zip(survey["nodes"], is_live, strict=True) if not live]
        self.node_kv = np.array([self._base_kv(name.rpartition(".")[0]) for name in self.nodes])
        self.volts: Phasors = survey["volts"][is_live] / 1000 / self.node_kv
        self.sources: list[tuple[Element, Phasors]] = []
        self.parts: list[tuple[Element, Phasors]] = []
        self._keep(zip(every, blocks, strict=True))
        self._refuse_wrong_bases()

    def live(self, nodes: Iterable[int]) -> list[int]:
        """From the engine's numbers to ours. A dead node is at 0 V, as ground is."""
        return [self._renumbered[node] for node in nodes]

    def place(self, name: str) -> str:
        """Where the script defines an object."""
        return str(self.survey["places"].get(name, self.file))

    @cached_property
    def places(self) -> dict[str, int]:
        """A conductor that is open picks up a voltage from its neighbours, but no wire leads to a winding."""
        part = _parts(self._wires[:, (self._wires != GROUND).all(axis=0)], len(self.nodes))
        feeding = (
            each for each, _ in (*self.sources, *self.parts) if each.name.startswith(("vsource.", *WOUND))
        )
        is_fed = np.isin(part, part[[node for each in feeding for node in each.nodes if node != GROUND]])
        return {
            name: node
            for node, (name, volts) in enumerate(
                zip(self.nodes, abs(is_fed * self.volts).tolist(), strict=True)
            )
            if name.endswith(PHASES) and volts > ENERGISED
        }

    @cached_property
    def high_legs(self) -> frozenset[int]:
        """A delta that is grounded at a centre tap, or at a corner, has one or two phases at √3 p.u."""
        pu, by_bus = abs(self.volts).tolist(), defaultdict(list)
        for name, node in self.places.items():
            if HIGH_LEG[0] < pu[node] < HIGH_LEG[1]:
                by_bus[name.rpartition(".")[0]].append(node)
        return frozenset(node for nodes in by_bus.values() if len(nodes) < 3 for node in nodes)

    @cached_property
    def branches(self) -> list[Element]:
        return [each for each, _ in self.parts if not each.is_shunt]

    @cached_property
    def first_conductor(self) -> dict[str, int]:
        starts = np.cumsum([0, *(len(each.nodes) for each, _ in self.parts)]).tolist()
        return {each.name: start for (each, _), start in zip(self.parts, starts, strict=False)}

    @cached_property
    def within(self) -> Indices:
        return np.array([n for each, _ in self.parts for n in range(len(each.nodes))])

    @cached_property
    def conductors(self) -> Conductors:
        """A transformer is rated at its first winding, as in the engine."""
        widths = [len(each.nodes) for each, _ in self.parts]
        node = np.array([node for each, _ in self.parts for node in each.nodes])
        is_branch = np.array([not each.is_shunt for each, _ in self.parts])
        counted = [
            n // len(e.buses) if e.name.startswith(WOUND) else n
            for (e, _), n in zip(self.parts, widths, strict=True)
        ]
        is_rated = np.isin(node, [*self.places.values()]) & (self.within < np.repeat(counted, widths))
        line = np.repeat(np.where(is_branch, np.cumsum(is_branch) - 1, -1), widths)
        is_rated |= ~np.isin(line, line[is_rated]) & (
            node != GROUND
        )  # a neutral wire with no phase beside it
        kv = np.append(self.node_kv, 1)[node]
        scale = sparse.diags_array(kv)
        admittance = sparse.csr_array(1000 * scale @ _diagonal([block for _, block in self.parts]) @ scale)
        return Conductors(node, line, is_rated / kv, admittance)

    def supply(self) -> tuple[sparse.csr_array, Phasors]:
        """Each source's admittance, and the voltage behind it that gives the current the engine found."""
        admittance = sparse.lil_array((len(self.nodes) + 1,) * 2, dtype=complex)
        behind, amperes = np.zeros(len(self.nodes) + 1, dtype=complex), self.survey["source_amperes"]
        volts, kv = np.append(self.volts, 0), np.append(self.node_kv, 1)
        for source, siemens in self.sources:
            nodes, half = np.array(source.nodes), len(source.nodes) // 2
            drawn, amperes = amperes[:half], amperes[2 * half :]
            across = np.subtract(*(volts * kv)[nodes].reshape(2, half))
            behind[nodes[:half]] = (across - np.linalg.solve(siemens[:half, :half], drawn) / 1000) / kv[
                nodes[:half]
            ]
            admittance[np.ix_(nodes, nodes)] += 1000 * np.outer(kv[nodes], kv[nodes]) * siemens
        return sparse.csr_array(admittance[:-1, :-1]), behind[:-1]

    def ungrounded(self) -> frozenset[int]:
        """The nodes from which no wire or winding leads to ground."""
        part = _parts(self._wires % (len(self.nodes) + 1), len(self.nodes) + 1)
        return frozenset(np.flatnonzero(part != part[GROUND]).tolist())

    @cached_property
    def _wires(self) -> Indices:
        return np.array([pair for part in (*self.sources, *self.parts) for pair in _joined(*part)]).T

    def _base_kv(self, bus: str) -> float:
        if (kv := self.survey["buses"][bus][0]) > 0:
            return float(kv)
        raise InputError(
            f"{self.file}: bus {bus} has no base voltage. After the last element, add "
            "`Set VoltageBases=[...]` with each level's kV, and `CalcVoltageBases`."
        )

    def _refuse_wrong_bases(self) -> None:
        """The engine gives a bus the nearest base that is listed, however far off that is."""
        pu, (low, high) = np.append(abs(self.volts), 0), ON_ITS_BASE
        pu[[*self.high_legs]] /= np.sqrt(3)
        for element in (each for each, _ in (*self.sources, *self.parts)):
            if not element.name.startswith(("vsource.", *WOUND)):
                continue
            windings = np.reshape(element.nodes, (len(element.buses), -1)).tolist()
            tops = [max(nodes, key=pu.__getitem__) for nodes in windings]
            if not element.name.startswith(WOUND):
                tops = tops[:1]  # its second terminal is a neutral
            elif not any(low < pu[node] < high for node in tops):
                continue  # it hangs on an open phase, or beyond a bus that is refused
            for node in tops:
                if pu[node] > 1e-6 and not low < pu[node] < high and self.nodes[node].endswith(PHASES):
                    kv = np.sqrt(3) * self.node_kv[node]
                    raise InputError(
                        f"{self.place(element.name)}: {element.name} puts node {self.nodes[node]} at "
                        f"{pu[node]:.2g} p.u. of its base, {kv:.4g} kV. Add its level, near "
                        f"{pu[node] * kv:.2g} kV, to `Set VoltageBases`, or correct its kV."
                    )

    def _keep(self, elements: Iterable[tuple[Element, Phasors]]) -> None:
        charging: dict[str, Phasors] = {}
        for element, block in elements:
            nodes = self.live(element.nodes)
            is_whole = nodes.count(GROUND) == element.nodes.count(GROUND)
            if element.name.startswith("vsource."):
                self.sources.append((element._replace(nodes=nodes), block))
            elif element.is_open and is_whole:  # closing it adds what it lacks
                self.parts.append((element._replace(nodes=nodes), block - charging.get(element.name, 0)))
            elif not element.is_open and max(nodes) != GROUND:
                charging[element.name] = block
                self.parts.append((element._replace(nodes=nodes), block))


def _diagonal(blocks: list[Phasors]) -> sparse.csr_array:
    sizes = np.array([len(block) for block in blocks])
    lengths, firsts = np.repeat(sizes, sizes), np.repeat(np.cumsum(sizes) - sizes, sizes)
    starts = np.append(0, np.cumsum(lengths))
    columns = np.arange(starts[-1]) + np.repeat(firsts - starts[:-1], lengths)
    return sparse.csr_array((np.concatenate([block.ravel() for block in blocks]), columns, starts))


def _reached(elements: list[Element], blocks: list[Phasors], size: int) -> Flags:
    closed = [(each, block) for each, block in zip(elements, blocks, strict=True) if not each.is_open]
    node = np.array([node for each, _ in closed for node in each.nodes])
    pairs = node[np.array((abs(_diagonal([block for _, block in closed])) > OPEN_SIEMENS).nonzero())]
    part = _parts(pairs[:, (pairs != GROUND).all(axis=0)], size)
    return np.isin(part, part[[each.nodes[0] for each in elements if each.name.startswith("vsource.")]])


def _parts(pairs: Indices, size: int) -> Indices:
    graph = sparse.coo_array((np.ones(pairs.shape[1]), tuple(pairs)), (size, size))
    return np.asarray(connected_components(graph, directed=False)[1])


def _joined(element: Element, block: Phasors) -> Iterator[tuple[int, int]]:
    nodes, width = element.nodes, len(element.nodes) // len(element.buses)
    if element.name.startswith(WOUND):
        is_used = (np.count_nonzero(block, axis=1) > 1).tolist()  # a delta has no use for its neutral
        for first in range(0, len(nodes), width):
            yield from pairwise(nodes[n] for n in range(first, first + width) if is_used[n])
    elif not element.is_open and (not element.is_shunt or element.name.startswith(("vsource.", "reactor."))):
        through = abs(block.diagonal(width)).tolist()
        yield from (
            (nodes[n], nodes[n + width]) for n, siemens in enumerate(through) if siemens > OPEN_SIEMENS
        )
