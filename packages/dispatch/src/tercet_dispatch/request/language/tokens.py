"""Split a request into tokens. Nothing is skipped: what the vocabulary lacks becomes an `unknown` token."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from tercet_dispatch.case import Case
from tercet_dispatch.request.language.amounts import match_amount
from tercet_dispatch.request.language.names import match_names
from tercet_dispatch.request.language.times import match_span
from tercet_dispatch.request.language.vocabulary import corrected, match_words

Candidate = tuple[int, str, Any]  # the end, kind and value of a token that could start at some place

_PLAIN = str.maketrans("‐‑‒–—−’‘“”\t\r\xa0\u202f\u2009", "------''\"\"     ")
_BULLET = re.compile(r"(?:[-*•·]|\d{1,2}[.)]) +")
_MARKS = {"stop": ".;!?\n|•", "comma": ",/", "colon": ":=→", "dash": "-", "plus": "+", "filler": '()[]"'}
_WORD = re.compile(r"x(?=\d)|\w+|\S")
_SIGNATURE = re.compile(
    r"(?i:(?:kind |best )?regards|best wishes|(?:many )?thanks|thank you|cheers),?\s+([A-Z][a-z]+)\.?\s*$"
)


@dataclass(frozen=True)
class Token:
    kind: str
    value: Any
    start: int  # in the request
    end: int
    words: str  # as written


def tokenise(request: str, case: Case) -> list[Token]:
    tokens = list(scan(request, partial(_candidates, case=case)))
    signature = _SIGNATURE.search(request)
    if signature and [token.kind for token in tokens if token.start == signature.start(1)] == ["unknown"]:
        return [token for token in tokens if token.start < signature.start()]
    return tokens


def quote(tokens: Sequence[Token], request: str) -> str:
    return request[min(token.start for token in tokens) : max(token.end for token in tokens)]


def scan(request: str, candidates: Callable[[str, int], Iterable[Candidate]]) -> Iterator[Token]:
    """Cut the whole request into tokens. At each place the longest candidate wins, and of those the first."""
    text, offsets = plain(request)
    position = 0
    while position < len(text):
        if text[position] == " ":
            position += 1
            continue
        end, kind, value = max(candidates(text, position), key=lambda candidate: candidate[0])
        first, last = offsets[position], offsets[end - 1] + 1
        yield Token(kind, value, first, last, request[first:last])
        position = end


def plain(request: str) -> tuple[str, list[int]]:
    """Lower case with plain dashes and single spaces, and where each character came from."""
    text = request.translate(_PLAIN)
    kept = [i for i, character in enumerate(text) if character != " " or (i and text[i - 1] not in " \n")]
    return "".join(text[i].lower()[0] for i in kept), kept


def _candidates(text: str, start: int, case: Case) -> Iterator[Candidate]:
    if (start == 0 or text[start - 1] == "\n") and (bullet := _BULLET.match(text, start)):
        yield bullet.end(), "stop", "\n"
    if found := match_span(text, start, case.step_minutes):
        end, span = found
        yield (end, "span", span) if span else (end, "unsupported", "could be two different times")
    yield from match_names(text, start, case)
    if number := match_amount(text, start):
        end, amount = number
        doubt = "could hold a decimal mark or a thousands separator"
        yield (end, "amount", amount) if amount else (end, "unsupported", doubt)
    yield from match_words(text, start)
    if text[start] == "-" and text[start - 1 : start].isalpha():
        yield start + 1, "dash", "hyphen"  # so never a minus sign
    yield from ((start + 1, kind, text[start]) for kind, marks in _MARKS.items() if text[start] in marks)
    word = _WORD.match(text, start)
    if word and (meant := corrected(word[0])):
        yield word.end(), *meant
    yield word.end() if word else start + 1, "unknown", ""
