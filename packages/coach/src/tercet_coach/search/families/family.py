"""What every family of action offers to the search."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from grid2op.Environment import Environment
from grid2op.Observation import BaseObservation

from tercet_coach.grid.layout import Floats, Layout
from tercet_coach.grid.moves import Bools
from tercet_coach.grid.wiring import Ints
from tercet_coach.search.state import State

Order = dict[str, Any]  # what a Grid2Op action space takes


@dataclass(frozen=True, eq=False)
class Controls:
    """Injections that can be changed by degrees. Every figure is in MW, and counts power into the grid."""

    family: str
    elements: Ints  # where each injects
    offset: Floats  # from its schedule, if it is left as it is
    low: Floats  # the least and the most that the offset can be at the next step
    high: Floats
    order: Callable[[Floats], Order]  # that brings about these offsets
    is_in_use: bool  # so there is something to undo
    price: float = 1.0  # of a MW away from rest
    rest: Floats | float = 0.0  # the offset that it tends to
    is_balancing: bool = False  # it makes up for the others
    is_brief: bool = False  # an order serves for one step only


@dataclass(frozen=True, eq=False)
class Dispatch:
    """A setting of all the controls."""

    offsets_mw: dict[str, float]  # from the schedule, summed for each family; this is what costs
    change_mw: Floats  # into the grid, from each element
    order: Order
    is_brief: bool


class Family:
    """One that switches gives remedies and restorations. One that moves power gives controls.

    A switching is a setting, with a bus for each element: −1 for none, and 0 for the one that it is on.
    """

    name: ClassVar[str]
    keys: ClassVar[tuple[str, ...]]  # of which an environment's actions must accept one
    switches: ClassVar[Literal["substation", "line"] | None] = None
    tried: ClassVar[int] = 0  # how many of its remedies are checked by AC power flow

    def __init__(self, layout: Layout) -> None:
        self.layout, self.screened = layout, 0

    @classmethod
    def is_allowed(cls, env: Environment) -> bool:
        most = {"substation": env.parameters.MAX_SUB_CHANGED, "line": env.parameters.MAX_LINE_STATUS_CHANGED}
        is_known = any(map(env.action_space.supports_type, cls.keys))
        return is_known and (not cls.switches or most[cls.switches] > 0)

    def remedies(self, state: State, substations: Bools, lines: Bools) -> Iterator[Ints]:
        """Against the state's overloads, best first, at the substations and lines that are marked."""
        yield from ()

    def restorations(self, state: State) -> Iterator[Ints]:
        """Steps back to the normal topology."""
        yield from ()

    def controls(self, obs: BaseObservation, schedule: Floats, is_calm: bool) -> Controls | None:
        return None

    def take_screened(self) -> int:
        """How many candidates it has estimated since it was last asked."""
        screened, self.screened = self.screened, 0
        return screened
