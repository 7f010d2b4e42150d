"""What a question asks about: which units, when, and what it takes them to be doing."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np

from tercet_core import InputError
from tercet_core.errors import suggest
from tercet_dispatch.arrays import Flags, Indices, Series
from tercet_dispatch.case import Control
from tercet_dispatch.clock import DAY
from tercet_dispatch.devices import Device
from tercet_dispatch.language.words.scanner import Token, quote, tokens
from tercet_dispatch.spec import Problem

# Each with its words, or the lexicon's concepts. The first that is found counts.
STATES = {
    "curtailed": ("curtail",),
    "shedding load": ("shed", "sheds", "shedding"),
    "discharging": ("discharge",),
    "charging": ("charge", "drawing", "draw", "draws"),
    "absorbing": ("absorb", "absorbs", "absorbing"),
    "idle": ("idle", "idling", "waiting"),
    "off": ("out", "stopped"),
    "running": ("run", "runs", "running", "generating", "producing", "delivering", "used", "started", "on"),
}
PARTS_OF_DAY = {"morning": (6, 6), "afternoon": (12, 5), "evening": (17, 5), "night": (22, 8)}  # hour, hours


def least_kw(device: Device) -> float:
    """That counts as doing something."""
    return 1e-3 * device.rating_kva


@dataclass(frozen=True)
class Question:
    units: tuple[Device | Control, ...]
    during: Flags
    state: str | None = None  # that it takes for granted
    is_denied: bool = False  # "why is it not…"
    is_reactive: bool = False

    @property
    def denial(self) -> str:
        """What is so where the premise is false."""
        return f"is {'in fact' if self.is_denied else 'not'} {self.state}"

    def holds(self, device: Device, x: Mapping[str, Series]) -> Flags:
        """By step: whether the device does as the question says."""
        p, q, small = x["p_kw"], x["q_kvar"], least_kw(device)
        is_active = abs(p if device.p_max_kw else q) > small
        states = {
            "running": is_active,
            "off": ~is_active,
            "idle": ~is_active,
            "charging": p < -small,
            "discharging": p > small,
            "curtailed": x.get("curtailed_kw", 0 * p) > small,
            "shedding load": x.get("shed_kw", 0 * p) > small,
            "absorbing": q < -small,
        }
        return states[self.state] != self.is_denied if self.state else np.ones(len(p), dtype=bool)

    def holds_of_position(self, control: Control, position: Indices) -> Flags:
        if control.type == "tap" or self.state not in ("running", "off"):
            return np.ones(len(position), dtype=bool)
        return np.asarray(((position != 0) == (self.state == "running")) != self.is_denied)

    def size(self, x: Mapping[str, Series], power: str) -> Series:
        """How telling each step is."""
        if self.is_denied or self.state in ("idle", "off"):
            return 0 * x[power]
        return x["curtailed_kw"] if self.state == "curtailed" and "curtailed_kw" in x else abs(x[power])


def read_question(text: str, problem: Problem) -> Question:
    """Every name and time counts. Of the other words, only those for what a unit does."""
    case, found = problem.case, tokens(text, problem.case)
    names = [token.name for token in found if token.name]
    if strangers := [name.words[0] for name in names if name.kind == "stranger"]:
        known = [unit.name for unit in case.units]
        raise InputError(f"{case.name} has no {strangers[0]!r:.40}. {suggest(strangers[0], known)}")
    # In "the diesel dg1", the noun names no further unit.
    names = [name for name in names if name.kind in ("device", "control")]
    words = [word for name in [n for n in names if n.form == "name"] or names for word in name.words]
    every: dict[str, Device | Control] = {device.name: device for device in case.devices}
    every |= {control.name: control for control in problem.controls}
    units = {u.name: every[u.name] for word in words for u in case.units_called(word)}
    plain = [t for t, after in zip_longest(found, found[1:]) if not (t.text == "on" and _is_day(after))]
    states = [state for state, said in STATES.items() for t in plain if t.says(*said) or t.text in said]
    return Question(
        units=tuple(units.values()),
        during=_during(text, found, problem),
        state=next(iter(states), None),
        is_denied=bool(states) and any(token.says("not") for token in found),
        is_reactive=any(token.says("reactive") or token.text in STATES["absorbing"] for token in found),
    )


def _is_day(token: Token | None) -> bool:
    return bool(token and token.time and token.time.shape == "days")


def _during(text: str, found: list[Token], problem: Problem) -> Flags:
    """A time with two readings, such as "at 7", stands for both: the answer says which it takes."""
    starts, length = np.array(problem.starts) % DAY, problem.case.step_minutes
    on_days, at_times = [], []
    for shape, readings in (token.time for token in found if token.time):
        for begin, end, _ in readings:
            if shape == "days":
                on_days.append((begin <= problem.day) & (problem.day <= end))
            elif shape in ("at", "by"):
                at_times.append((begin - starts) % DAY < length)
            else:
                begin, end = {"range": (begin, end), "from": (begin, DAY)}.get(shape, (0, end or DAY))
                at_times.append(
                    (starts + length - 1 - begin) % DAY < ((end - begin) % DAY or DAY) + length - 1
                )
    parts = [PARTS_OF_DAY[word] for token in found for word in token.text.split() if word in PARTS_OF_DAY]
    at_times = at_times or [(starts // 60 - begin) % 24 < hours for begin, hours in parts]
    during = np.ones(problem.steps, dtype=bool)
    for some in filter(None, (on_days, at_times)):
        during &= np.any(some, axis=0)
    if not during.any():
        asked = quote(text, [token for token in found if token.time] or found)
        raise InputError(
            f"{asked!r:.60} is outside the plan, which runs from {problem.times[0]} to {problem.ends[-1]}."
        )
    return during
