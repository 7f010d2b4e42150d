"""A subject, and the parts of a spec that can be made about it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from tercet_dispatch.case import Case
from tercet_dispatch.devices import Device
from tercet_dispatch.language.grammar import Fragment
from tercet_dispatch.language.tuned.subjects import role
from tercet_dispatch.language.words.amounts import Amount

Said = Iterator[tuple[tuple[str, ...], Fragment]]  # tags, by which the network knows a topic, and its meaning
Convert = Callable[[float, Any], Any]  # an amount's value into a spec's, for one device, line or bus
SHARES = ("%", "rating", "full")  # units


def as_given(value: float, _: Any) -> float:
    return value


def factors(amount: Amount) -> dict[str, float]:
    """Those that it could put on something."""
    value = amount.value
    percents = {
        "x": {"times": 100 * value},
        "%": {"share": value, "up": 100 + value, "down": 100 - abs(value)},
    }
    ways = percents.get(amount.unit, {}) if amount.high is None else {}
    return {way: round(percent / 100, 6) for way, percent in ways.items() if percent >= 0}


def against_rating(amount: Amount, unit: str, column: str) -> dict[str, Convert]:
    def off(value: float, rating: float) -> float:
        return (rating - abs(value)) * (-1 if value < 0 else 1)

    if amount.unit in SHARES:
        return {
            "of its rating": lambda value, rated: value / 100 * getattr(rated, column),
            "share off its rating": lambda value, rated: off(value, 100) / 100 * getattr(rated, column),
        }
    ways: dict[str, Convert] = {
        "as given": as_given,
        "off its rating": lambda v, rated: off(v, getattr(rated, column)),
    }
    return ways if amount.unit == unit else {}


@dataclass(frozen=True)
class About:
    case: Case
    kind: str
    words: tuple[str, ...]
    adding: tuple[tuple[str, bool], ...] = (("each", False),)  # a tag, and whether a limit is on their sum

    @cached_property
    def devices(self) -> list[Device]:
        return [d for word in self.words for d in self.case.devices_called(word) if self.kind == "device"]

    @cached_property
    def role(self) -> str:
        """What its devices all are, or else its kind."""
        roles = {role(device) for device in self.devices}
        return roles.pop() if len(roles) == 1 else self.kind

    def has(self, quantity: str) -> bool:
        return all(device.has(quantity) for device in self.devices)

    def rule(self, quantity: str, **rest: Any) -> Fragment:
        of = {"of": self.words[0] if len(self.words) == 1 else [*self.words]} if self.words else {}
        return {"rules": [{"quantity": quantity, **of, **rest}]}

    def set(self, **values: Any) -> Fragment:
        return {"set": dict.fromkeys(self.words or ["case"], values)}

    def set_each(self, column: str, value: float, convert: Convert) -> Fragment:
        new = {device.name: convert(value, device) for device in self.devices}
        return {"set": {name: {column: v if isinstance(v, str) else round(v, 6)} for name, v in new.items()}}

    def limits(
        self,
        tags: tuple[str, ...],
        amount: Amount,
        quantity: str,
        convert: Convert = as_given,
        way: Literal["forward", "reverse", "both"] = "forward",
        **rest: Any,
    ) -> Said:
        """One for each side that the amount could bound."""
        value, lines = amount.value, self.case.lines_by_name
        sides = {
            "at most": {"max": value},
            "at least": {"min": value},
            "exactly": {"min": value, "max": value},
        }
        if amount.high is not None:
            sides = {"between": {"min": value, "max": amount.high}}
        elif way == "both":
            sides = {"either way": {"min": -value, "max": value}}
        members: dict[str, Any] = {device.name: device for device in self.devices}
        members = members or {word: lines.get(word) for word in self.words or [""]}
        adds_up = len(self.devices) > 1 and quantity != "soc" and amount.unit not in SHARES
        for side, bounds in sides.items():
            if way == "reverse":
                bounds = {"min" if key == "max" else "max": -bound for key, bound in bounds.items()}
            own = {
                name: {k: round(convert(v, m), 6) + 0 for k, v in bounds.items()}
                for name, m in members.items()
            }
            first, *others = own.values()
            if any(other != first for other in others):
                yield (
                    (*tags, side),
                    {"rules": [{"quantity": quantity, "of": name, **own[name], **rest} for name in own]},
                )
            elif adds_up:
                for tag, is_total in self.adding:
                    yield (*tags, side, tag), self.rule(quantity, **first, **rest, total=is_total)
            else:
                yield (*tags, side), self.rule(quantity, **first, **rest)
