"""Where each bus stands on the report's map, and how far it is from its source."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tercet_dispatch.case import Case, Line

Places = dict[str, tuple[float, float]]

ENOUGH_COORDINATES = 0.5  # of the buses


@dataclass(frozen=True)
class Layout:
    case: Case

    @cached_property
    def phases(self) -> dict[str, list[str]]:
        """By bus: its entries in the case's `buses`."""
        return self.case.phased.phases if self.case.phased else {bus: [bus] for bus in self.case.buses}

    @cached_property
    def feeding(self) -> dict[str, tuple[str, Line]]:
        """By bus, from the sources outward: the bus before it on its shortest way, and the line between."""
        touching = defaultdict(list)
        for line in (line for line in self.case.lines if line.ends <= self.phases.keys()):
            touching[line.from_bus].append((line.to_bus, line))
            touching[line.to_bus].append((line.from_bus, line))
        feeding: dict[str, tuple[str, Line]] = {}
        for near in (reached := [*self.case.sources]):
            for far, line in touching[near]:
                if far not in feeding and far not in self.case.sources:
                    feeding[far] = near, line
                    reached.append(far)
        return feeding

    @cached_property
    def is_geographic(self) -> bool:
        return len({*self.case.coordinates.values()}) > max(ENOUGH_COORDINATES * len(self.phases), 1)

    @cached_property
    def places(self) -> Places:
        """A bus without coordinates stands with its neighbour."""
        if not self.is_geographic:
            return self._schematic()
        places = {bus: xy for bus, xy in self.case.coordinates.items() if bus in self.phases}
        outward = [(far, near) for far, (near, _) in self.feeding.items()]
        for bus, beside in (*outward, *(pair[::-1] for pair in reversed(outward)), *outward):
            if beside in places:
                places.setdefault(bus, places[beside])
        return places

    @property
    def aspect(self) -> float:
        """Coordinates that look like degrees of longitude and latitude are drawn to scale as such."""
        xy = np.array([*self.places.values()])
        is_degrees = (abs(xy).max(axis=0) < (180, 85)).all() and np.ptp(xy, axis=0).max() < 1
        return float(1 / np.cos(np.radians(xy[:, 1].mean()))) if is_degrees else 1.0

    @cached_property
    def distances(self) -> tuple[dict[str, float], str]:
        """By bus, and what they are. Where the case has no lengths, impedance stands in."""
        case = self.case
        if any(case.distance_km.values()):
            return case.distance_km, "km from the source"
        ohms = dict.fromkeys(case.sources, 0.0)
        for far, (near, line) in self.feeding.items():
            ohms[far] = (
                ohms[near] + abs(complex(line.r_ohm, line.x_ohm)) * (case.base_kv / case.kv(line.to_bus)) ** 2
            )
        return ohms, f"ohms from the source, at {case.base_kv:g} kV"

    def _schematic(self) -> Places:
        """Each bus's depth and lane. The longest branch goes straight on, and others take a clear lane."""
        children, reach = defaultdict(list), dict.fromkeys(self.phases, 0)
        for far, (near, _) in reversed(self.feeding.items()):
            children[near].append(far)
            reach[near] = max(reach[near], reach[far] + 1)

        place: Places = {}
        leftmost: list[int] = []  # the least depth that each lane has in use
        branches = [(source, 0, -1) for source in reversed(self.case.sources)]
        while branches:
            bus, depth, parent_lane = branches.pop()
            end = depth + reach[bus]
            lane = max([parent_lane, *(n for n, used in enumerate(leftmost) if used <= end)]) + 1
            leftmost += [10**9] * (lane + 1 - len(leftmost))
            for crossed in range(parent_lane + 1, lane + 1):
                leftmost[crossed] = min(leftmost[crossed], depth - 1)
            while True:
                place[bus] = depth, lane
                if not children[bus]:
                    break
                bus, *sides = sorted(children[bus], key=lambda child: -reach[child])
                depth += 1
                branches += [(side, depth, lane) for side in sides]
        return place
