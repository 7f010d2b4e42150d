"""Closed lines must reach every bus from a source. They form trees, and any further one closes a loop."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Protocol

from tercet_dispatch.case.feeder import Line


class Place(Protocol):
    """Where a bus or a line stands in the user's file."""

    def error(self, problem: str, /) -> Exception: ...


def in_order(
    lines: Sequence[tuple[Place, Line]],
    buses: Mapping[str, Place],
    *sources: str,
    kv: Callable[[str], float],
    to_join: str,
) -> tuple[tuple[Line, ...], int]:
    """The lines turned away from their source, each after the one that feeds it; then those that close loops.

    Also how many do.
    """
    chords = []
    touching: dict[str, list[Line]] = defaultdict(list)
    leader = {bus: bus for bus in buses}

    def group_of(bus: str) -> str:
        while leader[bus] != bus:
            leader[bus] = leader[leader[bus]]
            bus = leader[bus]
        return bus

    for place, line in lines:
        near, far = group_of(line.from_bus), group_of(line.to_bus)
        if line.from_bus == line.to_bus:
            raise place.error(f"line {line.name} joins a bus to itself.")
        if near == far or (near in sources and far in sources):
            chords.append(line)
            continue
        leader[near] = leader[far] = far if far in sources else near  # a source always leads its group
        touching[line.from_bus].append(line)
        touching[line.to_bus].append(line)

    if island := [bus for bus in buses if group_of(bus) not in sources]:
        others = f" (nor do {len(island) - 1} more buses)" if len(island) > 1 else ""
        fed_from = f"the slack bus {sources[0]}" if len(sources) == 1 else "any source"
        raise buses[island[0]].error(
            f"bus {island[0]} is on an island: it has no path to {fed_from}{others}. {to_join}."
        )
    tree = tuple(
        line if line.to_bus == far else turned(line, kv)
        for source in sources
        for far, line in _walk(touching, source).items()
    )
    return (*tree, *chords), len(chords)


def turned(line: Line, kv: Callable[[str], float]) -> Line:
    """The same line seen from its other end: ohms, siemens and amperes move through its transformer."""
    turns = line.ratio * kv(line.from_bus) / kv(line.to_bus)
    return replace(
        line,
        from_bus=line.to_bus,
        to_bus=line.from_bus,
        r_ohm=line.r_ohm * turns**2,
        x_ohm=line.x_ohm * turns**2,
        max_a=None if line.max_a is None else line.max_a / turns,
        b_us=line.b_us / turns**2,
        g_us=line.g_us / turns**2,
        ratio=1 / line.ratio,
        shift_deg=-line.shift_deg,
    )


def open_ended_kva(lines: Iterable[Line], kv: Callable[[str], float]) -> dict[str, complex]:
    """A cable or a transformer that is open at one end still draws this at the other, at 1 p.u."""
    drawn: dict[str, complex] = defaultdict(complex)
    for line in (k if k.open_at == k.from_bus else turned(k, kv) for k in lines if k.open_at):
        half = complex(line.g_us, line.b_us) / 2e6
        siemens = half + half / (1 + half * complex(line.r_ohm, line.x_ohm))
        drawn[line.to_bus] += 1000 * kv(line.to_bus) ** 2 * siemens.conjugate()
    return drawn


def in_parallel(lines: Sequence[Line]) -> Line:
    """One line for several with the same ends and ratio. It is at its rating when the first of them is."""
    impedances = [complex(line.r_ohm, line.x_ohm) for line in lines]
    together = 1 / sum(1 / z for z in impedances) if all(impedances) else 0j
    ratings = [
        line.max_a * abs(z / together) if together else line.max_a
        for line, z in zip(lines, impedances, strict=True)
        if line.max_a is not None and (together or not z)
    ]
    return replace(
        lines[0],
        r_ohm=together.real,
        x_ohm=together.imag,
        max_a=min(ratings, default=None),
        b_us=sum(line.b_us for line in lines),
        g_us=sum(line.g_us for line in lines),
    )


def _walk(touching: Mapping[str, list[Line]], root: str) -> dict[str, Line]:
    """The line that feeds each bus from `root`, depth first."""
    feeding: dict[str, Line] = {}
    pending = [(root, line) for line in reversed(touching.get(root, []))]
    while pending:
        near, line = pending.pop()
        far = _other_end(line, near)
        feeding[far] = line
        pending += [(far, onward) for onward in reversed(touching[far]) if onward is not line]
    return feeding


def _other_end(line: Line, bus: str) -> str:
    return line.to_bus if line.from_bus == bus else line.from_bus
