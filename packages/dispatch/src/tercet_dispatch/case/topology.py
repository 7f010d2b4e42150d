"""Closed lines must form one tree that reaches every bus from the substation."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from tercet_dispatch.case.feeder import Line
from tercet_dispatch.case.table import Row


def radial_order(lines: Sequence[tuple[Row, Line]], buses: Mapping[str, Row], slack: str) -> tuple[Line, ...]:
    """The lines turned away from the substation, each after the one that feeds it."""
    touching: dict[str, list[Line]] = defaultdict(list)
    leader = {bus: bus for bus in buses}

    def group_of(bus: str) -> str:
        while leader[bus] != bus:
            leader[bus] = leader[leader[bus]]
            bus = leader[bus]
        return bus

    for row, line in lines:
        if group_of(line.from_bus) == group_of(line.to_bus):
            raise row.error(
                f"line {line.name} closes a loop ({'-'.join(_path(touching, line.to_bus, line.from_bus))}). "
                "Feeders must be radial: set closed=0 on one of these lines."
            )
        leader[group_of(line.to_bus)] = group_of(line.from_bus)
        touching[line.from_bus].append(line)
        touching[line.to_bus].append(line)

    if island := [bus for bus in buses if group_of(bus) != group_of(slack)]:
        others = f" (nor do {len(island) - 1} more buses)" if len(island) > 1 else ""
        raise buses[island[0]].error(
            f"bus {island[0]} is on an island: it has no path to the slack bus {slack}{others}. "
            "Add or close a line in lines.csv."
        )
    return tuple(_walk(touching, slack).values())


def _walk(touching: Mapping[str, list[Line]], root: str) -> dict[str, Line]:
    """The line that feeds each bus from `root`, depth first."""
    feeding: dict[str, Line] = {}
    pending = [(root, line) for line in reversed(touching.get(root, []))]
    while pending:
        near, line = pending.pop()
        far = line.to_bus if line.from_bus == near else line.from_bus
        feeding[far] = replace(line, from_bus=near, to_bus=far)
        pending += [(far, onward) for onward in reversed(touching[far]) if onward is not line]
    return feeding


def _path(touching: Mapping[str, list[Line]], start: str, end: str) -> list[str]:
    feeding, path = _walk(touching, end), [start]
    while path[-1] != end:
        path.append(feeding[path[-1]].from_bus)
    return path
