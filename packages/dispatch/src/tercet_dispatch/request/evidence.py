"""Which numbers, times and names a part of a spec may take from the words of a request.

This knows the same words and units as the rule-based reader. It needs no grammar, since a model says which
words each part came from.
"""

import math
import re
from collections.abc import Iterable

from tercet_dispatch.case import Case
from tercet_dispatch.clock import DAY, parse_clock
from tercet_dispatch.devices import Device
from tercet_dispatch.request.extraction import Quoted, QuotedRule
from tercet_dispatch.request.grammar.phrases import phrases
from tercet_dispatch.request.language import Amount, Span, Token
from tercet_dispatch.spec.printing import types_with

NUMBERS = ("amount", "signed", "span", "factor")
_IMPLIES_ZERO = re.compile(r"n't|\b(n?either|only|ban|idle|stop|down|nil|none|silent|unity)", re.IGNORECASE)


class Evidence:
    def __init__(self, request: str, case: Case) -> None:
        self.request, self.case = request, case
        self._tokens = phrases(request, case)

    def places(self, quote: str) -> list[tuple[int, int]]:
        """Where the quote stands, whatever its case and spacing."""
        words = r"\s+".join(map(re.escape, quote.split()))
        return [match.span() for match in re.finditer(words, self.request, re.IGNORECASE)] if words else []

    def tokens(self, quote: str | None = None) -> list[Token]:
        """Of the whole request, or those that a quote touches."""
        places = [(0, len(self.request))] if quote is None else self.places(quote)
        return [t for t in self._tokens if any(start < t.end and t.start < end for start, end in places)]

    def devices(self, part: Quoted) -> tuple[Device, ...]:
        is_on_network = isinstance(part, QuotedRule) and part.quantity in ("voltage", "current_a")
        implied = next(iter(types_with(part.quantity)), "") if isinstance(part, QuotedRule) else ""
        return () if is_on_network else self.case.devices_called(part.subject or implied)

    def devices_named(self, tokens: Iterable[Token]) -> set[Device]:
        named: set[Device] = set()
        for token in tokens:
            if token.kind in ("device", "type", "which"):
                named |= {token.value} if token.kind == "device" else {*self.case.devices_called(token.value)}
        return named

    def uses(self, part: Quoted, token: Token) -> bool:
        """Whether the part takes up this number or time."""
        if token.kind == "span":
            return _uses_span(part.span, token.value)
        if token.kind not in NUMBERS:
            return False
        readings = self._readings(part, token)
        is_centre = _is_among(1, readings) and math.isclose(sum(part.numbers), 2)  # "1.0 ± 0.05"
        if is_centre or any(_is_among(number, readings) for number in part.numbers):
            return True
        devices = self.devices(part)
        is_label = token.words in (part.subject or "").split("-")  # "701"
        is_count = token.words.isalpha() and token.value in (Amount(len(devices), None), Amount(1, None))
        is_rating = len(devices) == 1 and token.value == Amount(
            devices[0].p_max_kw, "kW"
        )  # "the 800 kW diesel"
        is_duration = part.span is not None and self._minutes(token) == _length(part.span)
        return is_label or is_count or is_duration or (is_rating and self._describes_a_device(token))

    def gives_number(self, part: Quoted, number: float) -> bool:
        tokens = self.tokens(part.quote)
        if number == 0 and (
            _IMPLIES_ZERO.search(part.quote) or any(t.kind in ("not", "out", "locked") for t in tokens)
        ):
            return True
        if number == 1 and isinstance(part, QuotedRule) and part.quantity == "soc" and "full" in part.quote:
            return True
        return any(_is_among(number, self._readings(part, token)) for token in tokens)

    def gives_window(self, part: Quoted, window: tuple[str, str]) -> bool:
        tokens = self.tokens(part.quote)
        spans = [token.value for token in tokens if token.kind == "span"]
        known = {0} | {minute % DAY for span in spans for minute in (span.start, span.end)}
        edges = [parse_clock(edge) % DAY in known for edge in window]
        return all(edges) or (any(edges) and _length(window) in map(self._minutes, tokens))

    def gives_subject(self, part: Quoted, subject: str) -> bool:
        if isinstance(part, QuotedRule) and part.quantity in ("voltage", "current_a"):
            buses = [subject] if part.quantity == "voltage" else subject.split("-")
            return all(re.search(rf"(?i)(?<![\d.]){re.escape(bus)}(?!\.?\d)", self.request) for bus in buses)
        tokens = self.tokens(part.quote)
        if controls := self.case.controls_called(subject):
            return any(self.case.controls_called(t.value) == controls for t in tokens if t.kind == "control")
        at_named_bus = {d for t in tokens if t.kind == "bus" for d in self.case.devices_at(t.value)}
        named = self.devices_named(tokens)
        is_implied = (
            not named
            and isinstance(part, QuotedRule)
            and part.quantity != "q_kvar"
            and subject in ("bess", "pv")
        )
        return is_implied or {*self.devices(part)} <= at_named_bus | (
            named or self.devices_named(self._tokens)
        )

    def _readings(self, part: Quoted, token: Token) -> list[float]:
        """The values, without sign, that this part of a spec could take from a token."""
        if token.kind not in ("amount", "signed"):
            return [float(token.value)] if token.kind == "factor" else []
        with_units = [t for t in self.tokens(part.quote) if t.kind in ("amount", "signed") and t.value.unit]
        nearest = min(with_units, key=lambda other: abs(other.start - token.start), default=token)
        amount: Amount = token.value.with_unit_of(nearest.value)
        value, unit, share = abs(amount.value), amount.unit, abs(amount.value) / 100
        if not isinstance(part, QuotedRule):
            return {"%": [share, 1 + share, 1 - share], "x": [value], None: [value]}.get(unit, [])
        if part.quantity == "voltage":
            levels = {self.case.kv(bus) for bus in ([part.of] if part.of else self.case.buses)}
            in_kv = value / levels.pop() if len(levels) == 1 else None
            per_unit = {"%": share, "kV": in_kv, "pu": value, None: value}.get(unit)
            return [] if per_unit is None else [1 + per_unit, 1 - per_unit] if per_unit < 0.5 else [per_unit]
        devices = self.devices(part)
        if part.quantity == "soc":
            return {"%": [share], None: [value], "kWh": [value / d.stores_kwh for d in devices]}.get(unit, [])
        if unit == "%":
            return [share * (d.q_max_kvar if part.quantity == "q_kvar" else d.p_max_kw) for d in devices]
        return [value] if unit == {"q_kvar": "kvar", "current_a": "A"}.get(part.quantity, "kW") else []

    def _minutes(self, token: Token) -> float | None:
        """The length of time that a token gives, as in "for four hours"."""
        unit = re.match(r"(?i)[ -]?(h|min)", self.request[token.end :])
        if token.kind != "amount" or token.value.unit or not unit:
            return None
        return float(token.value.value * (60 if unit[1].lower() == "h" else 1))

    def _describes_a_device(self, token: Token) -> bool:
        following = self._tokens[self._tokens.index(token) + 1 :]
        return bool(self.devices_named(following[:1]))


def _uses_span(window: tuple[str, str] | None, span: Span) -> bool:
    if window is None:
        return span.end - span.start == DAY
    edges = {parse_clock(edge) % DAY for edge in window}
    if span.shape == "range":
        return edges == {span.start % DAY, span.end % DAY}
    return (span.start or span.end) % DAY in edges


def _is_among(number: float, values: list[float]) -> bool:
    return any(math.isclose(abs(number), value, rel_tol=2e-4, abs_tol=1e-9) for value in values)


def _length(window: tuple[str, str]) -> int:
    start, end = map(parse_clock, window)
    return (end - start) % DAY
