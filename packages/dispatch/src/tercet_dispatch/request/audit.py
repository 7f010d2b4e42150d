"""One audit for both offline readers: a statement stands only on words that are known to state it.

The words that turn an order into a hope, a report or a guess are too many to list. So a requirement may hold
only the rules' vocabulary, the words of `audit.toml`, and its reason.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from functools import cache
from pathlib import Path

from tercet_core.files import read_toml
from tercet_dispatch.case import Case
from tercet_dispatch.request.language import Token, tokenise

_ENDS_A_REASON = ("span", "amount", "device", "type", "comma", "stop", "colon", "and")


def doubt_of_requirement(words: str, case: Case, is_forecast: bool, read: Collection[str] = ()) -> str | None:
    """`read` holds the further words that the reader took for a number, a time or a name."""
    if not is_forecast and (guess := _entry("of_forecasts").search(words)):
        return f'"{guess[0]}" may only remark on it. Say that it is so, or must be, or leave it out'
    for token in _without_reasons(tokenise(words, case), words):
        is_strange = token.kind == "unknown" and token.words.isalpha() and token.words.lower() not in read
        if is_strange and not _entry("plain").match(words, token.start):
            return f'"{token.words}" may change what is asked. Say it without that word'
    return None


def doubt_of_plan(words: str, case: Case) -> str | None:
    """A time with one edge is the plan's only where it cannot be a person's deadline."""
    has_one_edge = any(t.kind == "span" and t.value.shape != "range" for t in tokenise(words, case))
    if has_one_edge and _entry("deadline").search(words) and not _entry("step").search(words):
        return "the time could be what to plan, or when the plan is wanted. Give a start and an end, or none"
    return None


def _without_reasons(tokens: Sequence[Token], words: str) -> Iterator[Token]:
    is_reason = False
    for token in tokens:
        is_reason = is_reason and token.kind not in _ENDS_A_REASON
        is_reason = is_reason or bool(_entry("reason").match(words, token.start))
        if not is_reason:
            yield token


@cache
def _entry(name: str) -> re.Pattern[str]:
    patterns = read_toml(Path(__file__).with_suffix(".toml"))[name]
    return re.compile(rf"\b(?:{'|'.join(patterns)})\b", re.IGNORECASE)
