"""The families of action, one in each file."""

from collections.abc import Collection

from grid2op.Environment import Environment

from tercet_coach.grid.layout import Layout
from tercet_coach.search.families.curtailment import Curtailment
from tercet_coach.search.families.family import Family
from tercet_coach.search.families.lines import Lines, Reconnections
from tercet_coach.search.families.redispatch import Redispatch
from tercet_coach.search.families.splits import Splits
from tercet_coach.search.families.storage import Storage
from tercet_core import InputError
from tercet_core.errors import suggest

_BY_NAME = {family.name: family for family in (Splits, Lines, Redispatch, Curtailment, Storage)}


def families_for(env: Environment, layout: Layout, names: Collection[str]) -> list[Family]:
    """Reconnections, and those of the named families that the environment allows."""
    for name in names:
        if name not in _BY_NAME:
            raise InputError(
                f"SearchAgent: no family of action is called {name!r}. {suggest(name, [*_BY_NAME])}"
            )
    if (needy := {Curtailment.name, Storage.name} & {*names}) and Redispatch.name not in names:
        raise InputError(f"SearchAgent: {min(needy)} needs generators to make up for it. Add redispatch.")
    kinds = [Reconnections, *(kind for name, kind in _BY_NAME.items() if name in names)]
    return [kind(layout) for kind in kinds if kind.is_allowed(env)]
