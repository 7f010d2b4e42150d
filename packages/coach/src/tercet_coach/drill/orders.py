"""From a tutor's words to an action of any family. A ValueError tells the model what is wrong."""

import re
from collections import defaultdict
from typing import Any

from grid2op.Action import ActionSpace, BaseAction
from grid2op.Observation import BaseObservation

from tercet_coach.grid.layout import Layout
from tercet_coach.grid.moves import WAIT
from tercet_coach.tutor.text import move_in

_LINE = re.compile(r"(open|close) l(\d{1,6})")
_POWER = re.compile(r"(redispatch g|curtail g|storage s)(\d{1,6}) ([+-]?\d{1,6}(?:\.\d{1,6})?)(?: ?mw)?")


def action_in(layout: Layout, space: ActionSpace, text: str, obs: BaseObservation) -> BaseAction:
    """One step's parts, between semicolons. They are not summed, since Grid2Op checks no ramp in a sum."""
    order: dict[str, Any] = defaultdict(list)
    if not (parts := _parts(text)):
        raise ValueError("an ACTION line is empty; write `wait` to do nothing")
    for part in parts:
        if part.startswith("substation") or part == "wait":
            if (move := move_in(layout, obs, part)) != WAIT:
                order["set_bus"].append((move.substation, list(move.buses)))
            continue
        key, value = _order(obs, part.replace("−", "-"))
        if not space.supports_type(key):
            raise ValueError(f"this grid does not allow `{part}`")
        order[key].append(value)
    if any(len({unit for unit, _ in own}) < len(own) for own in order.values()):
        raise ValueError(f"`{text[:80]}` names one substation, line or unit twice")
    if "set_bus" in order:
        order["set_bus"] = {"substations_id": order["set_bus"]}
    return space(dict(order))


def switches(text: str) -> bool:
    return any(part.startswith("substation") or _LINE.fullmatch(part) for part in _parts(text))


def _parts(text: str) -> list[str]:
    return [*filter(None, (" ".join(part.strip("`*. \t\r").split()) for part in text.lower().split(";")))]


def _order(obs: BaseObservation, part: str) -> tuple[str, tuple[int, Any]]:
    if match := _LINE.fullmatch(part):
        if (line := int(match[2])) >= obs.n_line:
            raise ValueError(f"there is no line L{line}")
        return "set_line_status", (line, 1 if match[1] == "close" else -1)
    if not (match := _POWER.fullmatch(part)):
        raise ValueError(f"`{part[:40]}` is in none of the forms")
    verb, unit, mw = match[1].split()[0], int(match[2]), float(match[3])
    can = {"redispatch": obs.gen_redispatchable, "curtail": obs.gen_renewable}.get(verb, obs.storage_Emax > 0)
    if not can[unit : unit + 1].any():
        raise ValueError(f"`{part}` names no unit that can do that")
    if verb == "curtail":
        return verb, (unit, min(max(mw / float(obs.gen_pmax[unit]), 0), 1))
    return (verb, (unit, mw)) if verb == "redispatch" else ("set_storage", (unit, -mw))
