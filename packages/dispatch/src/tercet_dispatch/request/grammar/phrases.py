"""Join tokens into phrases: "the battery at bus 32", "line 6-7", "buses 17 and 18", "-10%"."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from tercet_dispatch.case import Case
from tercet_dispatch.clock import DAY
from tercet_dispatch.request.grammar.references import settle_echoes, settle_pronouns, settle_singulars
from tercet_dispatch.request.language import Amount, Span, Token, tokenise

Merged = list[tuple[str, Any]] | None  # kinds and values that replace the tokens, or None to keep them
Merge = Callable[[list[Token], Case], Merged]

_END = "(bus|amount)"  # of a line
_EXCEPT = (("except", ""), ("and", "but"))


def phrases(request: str, case: Case) -> list[Token]:
    tokens = settle_singulars(tokenise(request, case), case)
    tokens = _rewrite(tokens, "(all|the) amount type", _all_of_them, case, request)
    tokens = [token for token in tokens if token.kind not in ("filler", "the")]
    rewrites: list[tuple[str, Merge]] = [
        (f"lines (from )?(buses )?{_END} (dash|to) {_END}", _line),
        (f"lines between (buses )?{_END} and {_END}", _line),
        (f"(?<=quantity )between (buses amount|bus) and {_END}", _line),
        (f"bus dash {_END}|amount dash bus", _hyphenated_line),
        (f"line (and|comma) {_END} dash {_END}", _another_line),
        ("quantity (link )?amount dash amount(?= cap| below| is| must| limit)", _current_in),
        ("buses amount", _numbered_bus),
        ("bus (and|comma) amount(?! dash| to | amount)", _another_bus),
        (f"(device|type|which) (at|link) {_END}", _device_at_bus),
        ("(?<!amount )(?<!signed )dash amount|plus amount", _signed),
        ("except (link )?span", _rest_of_the_day),
        ("(all|each) type (except|and) device", _all_but_one),
        ("type and device", _exception),
        ("(all|each) span", lambda found, case: [("unsupported", "could time one limit or several")]),
        ("(device|type) is quantity", _possessive),
        ("vmax", lambda found, case: [("quantity", "voltage"), ("cap", "")]),
        ("vmin", lambda found, case: [("quantity", "voltage"), ("floor", "")]),
    ]
    for pattern, merge in rewrites:
        tokens = _rewrite(tokens, pattern, merge, case, request)
    return settle_pronouns(settle_echoes(tokens))


def _rewrite(tokens: list[Token], pattern: str, merge: Merge, case: Case, request: str) -> list[Token]:
    """Replace each run of kinds that matches `pattern` by what `merge` makes of it."""
    compiled, index = re.compile(rf"(?:{pattern})(?= |$)"), 0
    kinds, offset = " ".join(token.kind for token in tokens), 0
    while index < len(tokens):
        match = compiled.match(kinds, offset)
        found = tokens[index : index + match[0].count(" ") + 1] if match else []
        if found and (merged := merge(found, case)):
            start, end = found[0].start, found[-1].end
            new = [Token(kind, value, start, end, request[start:end]) for kind, value in merged]
            tokens = [*tokens[:index], *new, *tokens[index + len(found) :]]
            kinds = " ".join(token.kind for token in tokens)
        offset += len(tokens[index].kind) + 1
        index += 1
    return tokens


def _bus(token: Token, case: Case) -> str | None:
    name = token.value if token.kind == "bus" else token.words
    return name if case.buses_called(name) else None


def _line(found: list[Token], case: Case) -> Merged:
    ends = [token for token in found if token.kind in ("bus", "amount")]
    if line := case.lines_by_name.get("-".join(_bus(end, case) or end.words for end in ends)):
        return [("line", line.name)]
    if any(end.kind == "amount" and end.value.unit for end in ends):
        return None  # "lines 50-100 A" is a range
    return [("unsupported", f"is not a closed line of {case.name}")]


def _hyphenated_line(found: list[Token], case: Case) -> Merged:
    return _line(found, case) if found[0].end + 1 == found[2].start else None


def _another_line(found: list[Token], case: Case) -> Merged:
    other = _line(found[2:], case)
    return [("line", found[0].value), (found[1].kind, ""), *other] if other else None


def _current_in(found: list[Token], case: Case) -> Merged:
    line = _line(found[1:], case) if found[0].value == "current" else None
    return [("quantity", "current"), *line] if line else None


def _numbered_bus(found: list[Token], case: Case) -> Merged:
    if bus := _bus(found[1], case):
        return [("bus", bus)]
    return [("unsupported", f"is not a bus of {case.name}")] if found[1].words.isdigit() else None


def _another_bus(found: list[Token], case: Case) -> Merged:
    bus = _bus(found[2], case)
    return [("bus", found[0].value), (found[1].kind, ""), ("bus", bus)] if bus else None


def _device_at_bus(found: list[Token], case: Case) -> Merged:
    thing, bus = found[0], _bus(found[2], case)
    if bus is None:
        return None
    candidates = (thing.value,) if thing.kind == "device" else case.devices_called(thing.value)
    there = [device for device in candidates if device in case.devices_at(bus)]
    return [("device", there[0]) if len(there) == 1 else ("unsupported", f"is not one device of {case.name}")]


def _signed(found: list[Token], case: Case) -> Merged:
    sign, amount = found
    value = -amount.value.value if sign.kind == "dash" else amount.value.value
    return (
        [("signed", replace(amount.value, value=value))]
        if sign.end == amount.start and sign.value != "hyphen"
        else None
    )


def _rest_of_the_day(found: list[Token], case: Case) -> Merged:
    span: Span = found[-1].value
    if span.shape != "range" or span.end - span.start == DAY:
        return None
    return [("span", Span(span.end % DAY, span.start or DAY, "open"))]


def _all_but_one(found: list[Token], case: Case) -> Merged:
    devices, spared = case.devices_called(found[1].value), found[3].value
    listed = [part for device in devices if device != spared for part in (("and", ""), ("device", device))]
    return listed[1:] if spared in devices and (found[2].kind, found[2].value) in _EXCEPT else None


def _exception(found: list[Token], case: Case) -> Merged:
    is_exception = found[1].value == "but" and found[2].value.type == found[0].value
    return [("unsupported", "makes an exception. Name the units that are meant")] if is_exception else None


def _all_of_them(found: list[Token], case: Case) -> Merged:
    """Only "the two generators" where there are two: "two generators" would leave it open which."""
    count, kind = found[1], found[2].value
    is_all = count.words.isalpha() and count.value == Amount(len(case.devices_called(kind)), None)
    return [("type", kind)] if is_all else None


def _possessive(found: list[Token], case: Case) -> Merged:
    owner, apostrophe, quantity = found
    return [(owner.kind, owner.value), ("quantity", quantity.value)] if apostrophe.words[0] in "'’" else None
