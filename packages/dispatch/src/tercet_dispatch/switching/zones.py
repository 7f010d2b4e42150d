"""A network as zones, which no switch divides, and the switches between them."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import NamedTuple

from scipy.cluster.hierarchy import DisjointSet

from tercet_dispatch.case import Case, Line


class Switch(NamedTuple):
    zones: tuple[str, str]
    lines: tuple[str, ...]  # those in parallel open and close together
    is_closed: bool  # as the case has it

    def beyond(self, zone: str) -> str:
        return self.zones[self.zones[0] == zone]


Tree = frozenset[Switch]  # the closed switches that have supply


class Zones:
    """A zone goes by one of its buses, and all sources are in the `root`."""

    def __init__(self, case: Case, faults: Collection[Line]) -> None:
        closed = {*case.lines}
        joined = DisjointSet(
            dict.fromkeys(bus for k in (*case.lines, *case.open_lines) for bus in sorted(k.ends))
        )
        for bus in case.sources:
            joined.merge(case.slack_bus, bus)
        fixed = dict.fromkeys(k.ends for k in case.lines if not k.switchable and len(k.ends) == 2)
        self.is_radial = all([joined.merge(*sorted(ends)) for ends in fixed])  # noqa: C419 (each must merge)
        self.root = joined[case.slack_bus]
        self.faulted = {joined[line.from_bus] for line in faults if not line.switchable}
        between: dict[tuple[frozenset[str], bool], list[Line]] = defaultdict(list)
        for line in (k for k in (*case.lines, *case.open_lines) if k.switchable and k not in faults):
            between[line.ends, line in closed].append(line)
        self.switches = [
            Switch(
                (joined[lines[0].from_bus], joined[lines[0].to_bus]), tuple(k.name for k in lines), is_closed
            )
            for (_, is_closed), lines in between.items()
        ]
        self.usable = [s for s in self.switches if len({*s.zones} - self.faulted) == 2]

    def feeding(self, switches: Collection[Switch]) -> dict[str, Switch | None]:
        """Each zone that these reach from the root, with the switch that feeds it."""
        touching = defaultdict(list)
        for switch in (each for each in self.usable if each in switches):
            for zone in switch.zones:
                touching[zone].append(switch)
        feeding: dict[str, Switch | None] = {self.root: None}
        for zone in (reached := [self.root]):
            for switch in (each for each in touching[zone] if each.beyond(zone) not in feeding):
                feeding[switch.beyond(zone)] = switch
                reached.append(switch.beyond(zone))
        return feeding

    def tree(self, switches: Collection[Switch]) -> Tree:
        return frozenset(filter(None, self.feeding(switches).values()))

    def loops(self, tree: Tree) -> Iterator[tuple[Switch, list[Switch]]]:
        """Each switch that would close a loop, with each arm of that loop, from there toward the source."""
        feeding = self.feeding(tree)

        def path(zone: str) -> Iterator[Switch]:
            while switch := feeding[zone]:
                yield switch
                zone = switch.beyond(zone)

        for tie in (s for s in self.usable if s not in tree and all(zone in feeding for zone in s.zones)):
            one, other = ([*path(zone)] for zone in tie.zones)
            yield from (
                (tie, [s for s in arm if s not in rest]) for arm, rest in ((one, other), (other, one))
            )

    def frontier(self, tree: Tree) -> list[Switch]:
        """Those that would give one more zone supply."""
        feeding = self.feeding(tree)
        return [s for s in self.usable if sum(zone in feeding for zone in s.zones) == 1]

    def leaves(self, tree: Tree) -> dict[str, Switch]:
        """The zones that feed no other."""
        feeding = {zone: switch for zone, switch in self.feeding(tree).items() if switch}
        feeds = {switch.beyond(zone) for zone, switch in feeding.items()}
        return {zone: switch for zone, switch in feeding.items() if zone not in feeds}

    def closed(self, tree: Tree) -> set[Switch]:
        """A switch between two zones without supply stays as it was, unless it isolates a fault."""
        feeding = self.feeding(tree)
        return {*tree, *(s for s in self.usable if s.is_closed and not feeding.keys() & {*s.zones})}
