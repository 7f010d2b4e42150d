"""Audit a model's reading. It must quote every word, use every number, and invent none.

The audit knows the same words and units as the rule-based reader, but it needs no grammar: the model says
which words each part of the spec came from.
"""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from tercet_dispatch.case import Case, Device
from tercet_dispatch.clock import DAY, parse_clock
from tercet_dispatch.request.extraction import Extraction, Quoted, QuotedRule
from tercet_dispatch.request.grammar.phrases import join_phrases
from tercet_dispatch.request.language import Amount, Token, tokenise
from tercet_dispatch.request.reading import Objection

_NUMBERS = ("amount", "signed", "span", "factor")
_NEEDS_NO_QUOTE = ("filler", "the", "stop", "comma", "colon", "dash", "and", "link", "to", "at", "day", "plan",
                   "must", "want", "is", "run", "all_day", "aim")  # fmt: skip
_THINGS = ("device", "type", "which", "bus", "line", "quantity", "profile")
_DEMANDS = (
    "out",
    "not",
    "cap",
    "floor",
    "above",
    "below",
    "limit",
    "up",
    "down",
    "within",
    "minimise",
    "must",
)
_SIGNS_OF = {
    "cost": r"cost|cheap|money|bill|spend|pay|expens|econom|opex|budget|[$€£]",
    "loss": r"loss|los[et]|i[²2^]|dissipat|heat|efficien",
    "peak_import": r"peak|max|highest|largest|biggest",
    "curtailment": r"curtail|spill|wast|solar|pv|sun|renewable",
    "voltage_deviation": r"volt|\bv\b|flat|nominal|tension",
}


@dataclass(frozen=True)
class Audit:
    request: str
    case: Case

    def objections(self, extraction: Extraction) -> Iterator[Objection]:
        misquoted = [part.quote for part in extraction.parts if not self.places(part.quote)]
        for quote in misquoted:
            yield Objection(
                quote, "these words are not in the request; quotes must be exact and unbroken", ""
            )
        if misquoted:
            return
        yield from self._unquoted(extraction)
        yield from self._unused_numbers(extraction)
        for part in extraction.spec_parts:
            yield from (Objection(part.quote, why, "") for why in self._invented(part))
        for part in extraction.context:
            kinds = {token.kind for token in self.tokens(part.quote)}
            if kinds & {*_THINGS} and kinds & {*_DEMANDS} and "available" not in kinds:
                yield Objection(
                    part.quote, "this looks like a requirement, but was set aside as background", ""
                )

    def places(self, quote: str) -> list[tuple[int, int]]:
        """Where the quote stands, whatever its case and spacing."""
        words = r"\s+".join(map(re.escape, quote.split()))
        return [match.span() for match in re.finditer(words, self.request, re.IGNORECASE)] if words else []

    def tokens(self, quote: str | None = None) -> list[Token]:
        """Of the whole request, or those that a quote touches."""
        places = [(0, len(self.request))] if quote is None else self.places(quote)
        return [t for t in self._every_token if any(start < t.end and t.start < end for start, end in places)]

    @cached_property
    def _every_token(self) -> list[Token]:
        return join_phrases(tokenise(self.request, self.case), self.request, self.case)

    def _words(self, token: Token) -> str:
        return self.request[token.start : token.end]

    def _unquoted(self, extraction: Extraction) -> Iterator[Objection]:
        quoted = {token for part in extraction.parts for token in self.tokens(part.quote)}
        left_out = [t for t in self.tokens() if t not in quoted and t.kind not in _NEEDS_NO_QUOTE]
        if left_out:
            words = " … ".join(dict.fromkeys(map(self._words, left_out)))
            yield Objection(words, "no part of the reading accounts for these words", "")

    def _unused_numbers(self, extraction: Extraction) -> Iterator[Objection]:
        passed_on = {token for part in extraction.passed_on for token in self.tokens(part.quote)}
        for token in self.tokens():
            is_number = token.kind in _NUMBERS or (
                token.kind in ("unknown", "unsupported") and re.search(r"\d", self._words(token))
            )
            users = (part for part in extraction.spec_parts if token in self.tokens(part.quote))
            if is_number and token not in passed_on and not any(self._uses(part, token) for part in users):
                yield Objection(self._words(token), "the spec does not use this number", "")

    def _uses(self, part: Quoted, token: Token) -> bool:
        if token.kind == "span":
            window, span = part.span, token.value
            edges = {minute % DAY for minute in map(parse_clock, window or ())}
            if window is None:
                return bool(span.end - span.start == DAY)
            return (
                span.start % DAY in edges
                if span.shape == "moment"
                else edges == {span.start % DAY, span.end % DAY}
            )
        if token.kind not in _NUMBERS:
            return False
        if any(_is_among(number, self._readings(part, token)) for number in part.numbers):
            return True
        if token.kind == "factor":
            return False
        amount: Amount = token.value
        if _is_among(1, self._readings(part, token)) and math.isclose(sum(part.numbers), 2):
            return True  # the centre of "1.0 ± 0.05"
        # A count or a label, as in "the two batteries" and "701", or a duration, as in "for four hours".
        is_label = (
            token.kind == "amount"
            and amount.unit is None
            and self._words(token) in (part.subject or "").split("-")
        )
        is_count = amount == Amount(len(self._devices(part)), None) and self._words(token).isalpha()
        return is_label or is_count or (part.span is not None and self._duration(token) == _length(part.span))

    def _invented(self, part: Quoted) -> Iterator[str]:
        tokens = self.tokens(part.quote)
        if part.goal and not re.search(_SIGNS_OF[part.goal], part.quote, re.IGNORECASE):
            yield f"these words do not name the objective {part.goal}"
        readings = [
            value for token in tokens if token.kind in _NUMBERS for value in self._readings(part, token)
        ]
        forbids = re.search(
            r"n't|\b(no|not|never|n?either|without|off|out|down|zero|ban|idle|stop|avoid|unavail|isolat|disconn|forbid|prohib|only)",
            part.quote,
            re.IGNORECASE,
        ) or any(t.kind in ("not", "out") for t in tokens)
        for number in part.numbers:
            is_full = (
                number == 1
                and isinstance(part, QuotedRule)
                and part.quantity == "soc"
                and "full" in part.quote
            )
            if not (_is_among(number, readings) or (number == 0 and forbids) or is_full):
                yield f"the number {number:g} does not come from these words"
        if part.span:
            spans = [token.value for token in tokens if token.kind == "span"]
            known = {minute % DAY for span in spans for minute in (span.start, span.end)} | {0}
            lengths = {self._duration(token) for token in tokens}
            edges = [minute % DAY in known for minute in map(parse_clock, part.span)]
            if not all(edges) and not (any(edges) and _length(part.span) in lengths):
                yield f"the times {part.span[0]} to {part.span[1]} do not come from these words"
        if part.subject and not self._is_named(part, tokens):
            yield f"these words do not name {part.subject}"

    def _readings(self, part: Quoted, token: Token) -> list[float]:
        """The values, without sign, that this part of a spec could take from a number."""
        if token.kind == "span":
            return []
        if token.kind == "factor":
            return [float(token.value)]
        amounts = [t for t in self.tokens(part.quote) if t.kind in ("amount", "signed") and t.value.unit]
        neighbour = min(amounts, key=lambda other: abs(other.start - token.start), default=token)
        amount = token.value.with_unit_of(neighbour.value)
        value, unit, share = abs(amount.value), amount.unit, abs(amount.value) / 100
        if not isinstance(part, QuotedRule):
            return [share, 1 + share, 1 - share] if unit == "%" else [value] if unit in (None, "x") else []
        if part.quantity == "voltage":
            per_unit = {"%": share, "kV": value / self.case.base_kv, "pu": value, None: value}.get(unit)
            return [] if per_unit is None else [1 + per_unit, 1 - per_unit] if per_unit < 0.5 else [per_unit]
        devices = self._devices(part)
        if part.quantity == "soc":
            levels = {
                "%": [share],
                None: [value],
                "kWh": [value / d.capacity_kwh for d in devices if d.capacity_kwh],
            }
            return levels.get(unit, [])
        if unit == "%":
            return [share * (d.q_max_kvar if part.quantity == "q_kvar" else d.p_max_kw) for d in devices]
        return [value] if unit == {"q_kvar": "kvar", "current_a": "A"}.get(part.quantity, "kW") else []

    def _duration(self, token: Token) -> float | None:
        unit = re.match(r"[ -]?(h|min)", self.request[token.end :], re.IGNORECASE)
        is_duration = token.kind == "amount" and token.value.unit is None and unit
        return token.value.value * (60 if unit[1].lower() == "h" else 1) if is_duration and unit else None

    def _devices(self, part: Quoted) -> tuple[Device, ...]:
        return self.case.devices_called(part.subject or "")

    def _is_named(self, part: Quoted, tokens: list[Token]) -> bool:
        """By the quote or, where that names nothing ("it must …"), anywhere in the request."""
        if isinstance(part, QuotedRule) and part.quantity in ("voltage", "current_a"):
            ends = [part.subject] if part.quantity == "voltage" else str(part.subject).split("-")
            return all(
                re.search(rf"(?<![\d.]){re.escape(str(end))}(?!\.?\d)", self.request, re.IGNORECASE)
                for end in ends
            )
        names = [token for token in tokens if token.kind in ("device", "type", "which")] or self.tokens()
        meant = {
            device
            for t in names
            if t.kind in ("type", "which")
            for device in self.case.devices_called(t.value)
        }
        meant |= {token.value for token in names if token.kind == "device"}
        at_bus = {
            d for d in self.case.devices for token in tokens if token.kind == "bus" and token.value == d.bus
        }
        is_implied = (
            isinstance(part, QuotedRule)
            and part.subject in ("bess", "pv")
            and not meant & {*self._devices(part)}
        )
        return {*self._devices(part)} <= meant | at_bus or is_implied


def _is_among(number: float, values: list[float]) -> bool:
    return any(math.isclose(abs(number), value, rel_tol=2e-4, abs_tol=1e-9) for value in values)


def _length(window: tuple[str, str]) -> int:
    start, end = map(parse_clock, window)
    return (end - start) % DAY
