"""A plan is a change from one state to another: for one step's action, or for a remedy that takes several."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from grid2op.Action import ActionSpace, BaseAction

from tercet_coach.grid.wiring import Ints
from tercet_coach.search.families.family import Dispatch
from tercet_coach.search.state import State, safest


@dataclass(frozen=True, eq=False)
class Plan:
    before: State
    after: State
    dispatch: Dispatch | None = None

    @classmethod
    def waiting(cls, state: State) -> Self:
        return cls(state, state)

    @cached_property
    def substations(self) -> list[int]:
        """Those that it rearranges. Opening or closing a line rearranges none."""
        before, after = self.before.buses, self.after.buses
        return sorted(
            {*self.before.layout.substation[(before != after) & (before > 0) & (after > 0)].tolist()}
        )

    @cached_property
    def lines(self) -> list[int]:
        """Those that it opens or closes."""
        return [*map(int, np.flatnonzero(self.before.solved.line_status != self.after.solved.line_status))]

    @property
    def steps(self) -> int:
        """Each may rearrange one substation and switch one line."""
        return max(len(self.substations), len(self.lines))

    @property
    def is_free(self) -> bool:
        """Whether no cooldown forbids it."""
        before = self.before
        return not (
            before.substation_cooldown[self.substations].any() or before.line_cooldown[self.lines].any()
        )

    def part(self, substations: list[int], lines: list[int]) -> "Plan | None":
        """Its switching at these alone. None if that ends in a blackout."""
        layout, before, after = self.before.layout, self.before.buses, self.after.buses
        is_kept = np.zeros(len(before), dtype=bool)
        for substation in substations:
            is_kept[layout.elements(substation)] = True
        is_kept &= (before > 0) & (after > 0)
        is_kept[layout.ends.reshape(2, -1)[:, lines]] = True
        return Plan.waiting(self.before).switching(after * is_kept)

    def switching(self, setting: Ints) -> Self | None:
        after = self.after.switched(setting)
        return replace(self, after=after) if after else None

    def dispatching(self, dispatch: Dispatch) -> Self | None:
        after = self.after.injecting(dispatch.change_mw)
        return replace(self, after=after, dispatch=dispatch) if after else None

    def action(self, space: ActionSpace) -> BaseAction:
        """Where buses cannot be set, a line closes onto those that it last had."""
        action = space(self.dispatch.order if self.dispatch else {})
        before, after = self.before.buses, self.after.buses
        if self.steps and space.supports_type("set_bus"):
            action.set_bus = np.where(after != before, after, 0)
            return action
        if self.substations:
            action.change_bus = (after != before) & (before > 0) & (after > 0)
        if self.lines and space.supports_type("set_line_status"):
            is_closed = self.after.solved.line_status
            action.line_set_status = [(line, 1 if is_closed[line] else -1) for line in self.lines]
        elif self.lines:
            action.line_change_status = self.lines
        return action

    def __str__(self) -> str:
        layout, buses, parts = self.after.layout, self.after.buses, []
        for substation in self.substations:
            at = layout.elements(substation)
            apart = " ".join(
                label for label, bus in zip(layout.labels[at], buses[at], strict=True) if bus == 2
            )
            parts.append(
                f"split substation {substation} ({apart})" if apart else f"merge substation {substation}"
            )
        parts += [
            f"{'close' if self.after.solved.line_status[line] else 'open'} line {line}" for line in self.lines
        ]
        if self.dispatch:
            parts += [f"{family} {mw:.1f} MW" for family, mw in self.dispatch.offsets_mw.items() if mw]
        return "; ".join(parts) or "wait"


def safest_plan(plans: Sequence[Plan]) -> Plan:
    after = safest([plan.after for plan in plans])
    return next(plan for plan in plans if plan.after is after)
