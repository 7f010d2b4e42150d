"""Match a case's own names: "dg2", "generator 2", "bus 18", "Mill Lane"."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from typing import Any

from tercet_dispatch.case import Case
from tercet_dispatch.request.language.amounts import match_amount
from tercet_dispatch.request.language.equipment import CONTROL_NOUNS, WIND_NOUN, equipment_words, match_days
from tercet_dispatch.request.language.times import match_span
from tercet_dispatch.request.language.vocabulary import match_words

_NOUNS = {
    "pv": "pv|solar(?: plant| farm| unit)?|pv (?:plant|unit)",
    "dg": "dg|(?:diesel )?(?:generator|genset|gen)|diesel",
    "bess": "bess|battery|batt|storage unit",
    "svc": "svc|compensator",
    "wind": f"{WIND_NOUN}|wind",
}
_NUMBER_SIGN = r" ?(?:no\.? ?|number |#)?"


def match_names(text: str, start: int, case: Case) -> Iterator[tuple[int, str, Any]]:
    yield from match_days(text, start, case)
    for pattern, kind, value in _patterns(case, *_mentioned(text, case)):
        if (match := pattern.match(text, start)) and not _ends_in_an_amount(text, match):
            yield match.end(), kind, value


@lru_cache(maxsize=8)
def _mentioned(text: str, case: Case) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The buses and the labelled lines that it could name. A large feeder has too many to match them all."""

    def letters(words: str) -> str:
        return re.sub(r"[\s_-]", "", words.lower())

    said, buses = letters(text), (*case.buses, *(case.phased.phases if case.phased else ()))
    labels = (line.name for line in case.lines if line.label)
    return tuple(bus for bus in buses if letters(bus) in said), tuple(k for k in labels if letters(k) in said)


@lru_cache(maxsize=256)
def _patterns(
    case: Case, buses: tuple[str, ...], lines: tuple[str, ...]
) -> list[tuple[re.Pattern[str], str, Any]]:
    names: list[tuple[str, str, Any]] = []
    for device in case.devices:
        nouns = _NOUNS.get(device.type) or "|".join(map(re.escape, (device.type, device.noun.lower())))
        names.append((_named(f"(?:{nouns}|unit|device) ", device.name), "device", device))
        if number := re.fullmatch(rf"{device.type}[ _-]?(\d+)", device.name.lower()):
            names.append((f"(?:{nouns}){_NUMBER_SIGN}{number[1]}", "device", device))
    names += [(_named(f"(?:{CONTROL_NOUNS[c.type]}) ", c.name), "control", c.name) for c in case.controls]
    names += [(_named(f"(?:bus|node|busbar){_NUMBER_SIGN}", bus), "bus", bus) for bus in buses]
    names += [
        (f"(?:line|cable|switch) {_spelled(line)}", "line", line) for line in lines if line not in buses
    ]

    # Names that differ only in case or spacing cannot be told apart in a request.
    uses = Counter(_spelled(name) for name in (*buses, *(unit.name for unit in case.units)))
    doubtful = [(spelling, "unsupported", "could name two things") for spelling in uses if uses[spelling] > 1]
    names = [name for name in names if not any(name[0].endswith(spelling) for spelling, _, _ in doubtful)]
    own_name = (
        [(f"{_spelled(case.name)}(?: feeder| case)?", "filler", "")] if _stands_alone(case.name) else []
    )
    return [
        (re.compile(rf"(?:{p})(?!\w|[.:]\d)"), kind, value)
        for p, kind, value in (*doubtful, *names, *own_name, *equipment_words(case))
    ]


def _named(noun: str, name: str) -> str:
    return f"(?:{noun}){'?' if _stands_alone(name) else ''}{_spelled(name)}"


def _spelled(name: str) -> str:
    """CHP-1 also as chp1 and chp 1; but bus 1-2 never as bus 12."""
    parts = re.findall(r"[^\W\d_]+|\d+|[^\w\s-]", name.lower()) or [name]
    joints = ["[ _-]" if left.isdigit() and right.isdigit() else "[ _-]?" for left, right in pairwise(parts)]
    return "".join(re.escape(part) + joint for part, joint in zip(parts, [*joints, ""], strict=True))


def _stands_alone(name: str) -> bool:
    """A name that is also a number or a word needs its noun, as in "bus 18" and "bus Max"."""
    plain = name.lower()
    kinds = {kind for end, kind, _ in match_words(plain, 0) if end == len(plain)}
    amount = match_amount(plain, 0)
    return not kinds - {"type", "mass", "one"} and not (amount and amount[0] == len(plain))


def _ends_in_an_amount(text: str, name: re.Match[str]) -> bool:
    """In "PV 2 MW" and "battery 1 pm to 3 pm", the digit is not part of a name."""
    if not (digits := re.search(r"(?<=[ -])\d+$", name[0])):
        return False
    start = name.start() + digits.start()
    amount = match_amount(text, start)
    return bool(match_span(text, start, 1) or (amount and amount[1] and amount[1].unit))
