"""What a replay needs to find the circuit's parts in the engine again."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from tercet_dispatch.arrays import Indices, Series


class Setting(NamedTuple):
    """Position n of a control is the tap `at_zero` + n·`step`, or n of a capacitor's `steps`."""

    element: str
    controllers: tuple[str, ...]
    winding: int = 0  # 0 for a capacitor
    at_zero: float = 0.0
    step: float = 1.0
    steps: int = 0


@dataclass(frozen=True, eq=False)
class Owned:
    path: Path
    digest: str  # of its commands
    setup: tuple[str, ...]  # commands that settle the circuit, and then disable its units and controllers
    protection: tuple[str, ...]  # relays, reclosers and fuses that are live
    nodes: tuple[str, ...]
    node_kv: Series  # to neutral
    elements: tuple[str, ...]  # one for each of the circuit's lines
    within: Indices  # each conductor's place in its element
    opened: frozenset[str]  # lines, as the file leaves them
    settings: dict[str, Setting]  # by control
    fixed_loads: frozenset[str]
