"""Split a request into tokens. Nothing is skipped: what the vocabulary lacks becomes an `unknown` token."""

import difflib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

from tercet_dispatch.case import Case
from tercet_dispatch.request.language.amounts import match_amount
from tercet_dispatch.request.language.times import match_span
from tercet_dispatch.request.language.vocabulary import CORRECTABLE, VOCABULARY

_Candidate = tuple[int, str, Any]  # where it ends, its kind and its value

_PLAIN = str.maketrans("‐‑‒–—−’‘“”\t\r\xa0\u202f\u2009", "------''\"\"     ")
_BULLET = re.compile(r"(?:[-*•·]|\d{1,2}[.)]) +")
_MARKS = {";": "stop", "!": "stop", "?": "stop", "\n": "stop", "|": "stop", "•": "stop", ".": "stop", ",": "comma",
          ":": "colon", "=": "colon", "→": "colon", "-": "dash", "+": "plus", "/": "comma",
          **dict.fromkeys('()[]"', "filler")}  # fmt: skip
_WORD = re.compile(r"\w+|\S")
_SIGNATURE = re.compile(
    r"(?i:(?:kind |best )?regards|best wishes|(?:many )?thanks|thank you|cheers),?\s+([A-Z][a-z]+)\.?\s*$"
)
_NUMBERED = {
    "pv": r"pv|solar(?: plant| farm| unit)?|pv (?:plant|unit)",
    "dg": r"dg|(?:diesel )?(?:generator|genset|gen)|diesel",
    "bess": r"bess|battery|batt|storage unit",
    "svc": r"svc|compensator",
}


@dataclass(frozen=True)
class Token:
    kind: str
    value: Any
    start: int  # in the request
    end: int


def tokenise(request: str, case: Case) -> list[Token]:
    text, offsets = _plain(request)
    tokens: list[Token] = []
    signature = _SIGNATURE.search(request)
    position = 0
    while position < len(text):
        if text[position] == " ":
            position += 1
            continue
        end, kind, value = max(_candidates(text, position, case), key=lambda candidate: candidate[0])
        tokens.append(Token(kind, value, offsets[position], offsets[end - 1] + 1))
        position = end
    if signature and [t.kind for t in tokens if t.start == signature.start(1)] == ["unknown"]:
        return [token for token in tokens if token.start < signature.start()]
    return tokens


def _plain(request: str) -> tuple[str, list[int]]:
    """Lower case with plain dashes and single spaces, and where each character came from."""
    text = request.translate(_PLAIN)
    kept = [i for i, character in enumerate(text) if character != " " or (i and text[i - 1] not in " \n")]
    return "".join(text[i].lower()[0] for i in kept), kept


def _candidates(text: str, start: int, case: Case) -> Iterator[_Candidate]:
    """Every token that could start here. Among the longest, the first wins."""
    if (start == 0 or text[start - 1] == "\n") and (bullet := _BULLET.match(text, start)):
        yield bullet.end(), "stop", "\n"
    if span := match_span(text, start, case.step_minutes):
        yield (
            (span[0], "span", span[1])
            if span[1]
            else (span[0], "unsupported", "could be two different times")
        )
    for pattern, kind, value in _names(case):
        if (match := pattern.match(text, start)) and not _is_followed_by_unit(text, match):
            yield match.end(), kind, value
    if amount := match_amount(text, start):
        doubt = "could hold a decimal mark or a thousands separator"
        yield (amount[0], "amount", amount[1]) if amount[1] else (amount[0], "unsupported", doubt)
    yield from _words(text, start)
    if text[start] in _MARKS:
        yield start + 1, _MARKS[text[start]], text[start]
    word = _WORD.match(text, start)
    if word and (close := difflib.get_close_matches(word[0], CORRECTABLE, n=1, cutoff=0.9)):
        yield word.end(), *max(_words(close[0], 0), key=lambda candidate: candidate[0])[1:]
    if word:
        yield (start + 1 if re.match(r"x\d", word[0]) else word.end()), "unknown", word[0]


def _words(text: str, start: int) -> Iterator[_Candidate]:
    for pattern, kind, value in _vocabulary():
        if match := pattern.match(text, start):
            yield match.end(), kind, value


@cache
def _vocabulary() -> list[tuple[re.Pattern[str], str, str]]:
    return [
        (_whole_words(option.replace(" ", "[ -]")), kind, value)
        for kind, value, pattern in VOCABULARY
        for option in _options(pattern)
    ]


def _options(pattern: str) -> Iterator[str]:
    """A pattern's outermost alternatives, since `re` takes the first that matches and not the longest."""
    depth = begin = 0
    for index, character in enumerate(pattern):
        if pattern[index - 1 : index] != "\\":
            depth += (character == "(") - (character == ")")
        if character == "|" and not depth:
            yield pattern[begin:index]
            begin = index + 1
    yield pattern[begin:]


def _whole_words(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?:{pattern})(?:(?<!\w)|(?!\w)|(?<=\bx)(?=\d))")


@lru_cache(maxsize=8)
def _names(case: Case) -> list[tuple[re.Pattern[str], str, Any]]:
    """The case's own names. One that is also a word of the vocabulary needs its noun, as in "bus Max"."""

    def spelled(name: str) -> str:
        parts = re.findall(r"[^\W\d_]+|\d+|[^\w\s-]", name.lower())
        return "".join(
            re.escape(part) + ("[ _-]" if part.isdigit() and after.isdigit() else "[ _-]?" if after else "")
            for part, after in zip(parts, [*parts[1:], ""], strict=True)
        )

    def stands_alone(name: str) -> bool:
        plain = name.lower()
        is_word = any(end == len(plain) and kind not in ("type", "one") for end, kind, _ in _words(plain, 0))
        return bool(re.search(r"[^\W\d_]", name)) and not is_word and not match_amount(plain, 0)

    names: list[tuple[str, str, Any]] = []
    for device in case.devices:
        noun = rf"(?:{_NUMBERED[device.type]}|unit|device) "
        names.append((f"(?:{noun}){'?' * stands_alone(device.name)}{spelled(device.name)}", "device", device))
        if number := re.fullmatch(rf"{device.type}[ _-]?(\d+)", device.name.lower()):
            names.append(
                (rf"(?:{_NUMBERED[device.type]}) ?(?:no\.? ?|number |#)?{number[1]}", "device", device)
            )
    for bus in case.buses:
        noun = rf"(?:(?:bus|node|busbar) ?(?:no\.? ?|number |#)?){'?' * stands_alone(bus)}"
        names.append((noun + spelled(bus), "bus", bus))
    names.append((rf"{spelled(case.name)}(?: feeder| case| network)?", "filler", ""))

    # Names that differ only in case or spacing cannot be told apart in a request.
    patterns = [pattern for pattern, kind, _ in names if kind != "filler"]
    repeated = (
        {pattern for pattern in patterns if patterns.count(pattern) > 1}
        if len({*patterns}) < len(patterns)
        else set()
    )
    return [
        (
            re.compile(rf"{pattern}(?!\w|[.:]\d)"),
            *(("unsupported", "could name two things") if pattern in repeated else (kind, value)),
        )
        for pattern, kind, value in names
    ]


def _is_followed_by_unit(text: str, name: re.Match[str]) -> bool:
    """In "PV 2 MW" and "battery 1 pm to 3 pm", the digit is not part of a name."""
    digits = re.search(r"(?<=[ -])\d+$", name[0])
    if not digits:
        return False
    start = name.start() + digits.start()
    amount, span = match_amount(text, start), match_span(text, start, 1)
    return bool(span or (amount and amount[0] > name.end() and (amount[1] is None or amount[1].unit)))
