"""Join tokens into phrases: "the battery at bus 32", "line 6-7", "buses 17 and 18", "-10%"."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from tercet_dispatch.case import Case
from tercet_dispatch.request.language import Amount, Span, Token

Merge = Callable[[list[Token]], list[tuple[str, Any]] | None]


def join_phrases(tokens: list[Token], request: str, case: Case) -> list[Token]:
    def words(token: Token) -> str:
        return request[token.start : token.end]

    def bus_of(token: Token) -> str | None:
        name = token.value if token.kind == "bus" else words(token)
        return name if name in case.bus_index else None

    def line(found: list[Token]) -> list[tuple[str, Any]] | None:
        ends = [token for token in found if token.kind in ("bus", "amount")]
        name = "-".join(bus_of(end) or words(end) for end in ends)
        if name in case.lines_by_name:
            return [("line", case.lines_by_name[name].name)]
        if any(end.kind == "amount" and end.value.unit for end in ends):
            return None
        return [("unsupported", f"is not a closed line of {case.name}")]

    def more_lines(found: list[Token]) -> list[tuple[str, Any]] | None:
        second = line(found[2:])
        return (
            [("line", found[0].value), (found[1].kind, ""), *second]
            if second and second[0][0] == "line"
            else None
        )

    def named_line(found: list[Token]) -> list[tuple[str, Any]] | None:
        tight = found[0].end == found[1].start and found[1].end == found[2].start
        return line(found) if tight and not any(t.kind == "amount" and t.value.unit for t in found) else None

    def more_buses(found: list[Token]) -> list[tuple[str, Any]] | None:
        bus = bus_of(found[2])
        return [("bus", found[0].value), (found[1].kind, ""), ("bus", bus)] if bus else None

    def numbered_bus(found: list[Token]) -> list[tuple[str, Any]] | None:
        if not words(found[1]).isdigit():
            return None
        bus = bus_of(found[1])
        return [("bus", bus) if bus else ("unsupported", f"is not a bus of {case.name}")]

    def device_at(found: list[Token]) -> list[tuple[str, Any]] | None:
        thing, bus = found[0], bus_of(found[-1])
        if bus is None:
            return None
        same = case.devices_called(thing.value) if thing.kind != "device" else (thing.value,)
        there = [device for device in same if device.bus == bus]
        return [
            ("device", there[0]) if len(there) == 1 else ("unsupported", f"is not one device of {case.name}")
        ]

    def signed(found: list[Token]) -> list[tuple[str, Any]] | None:
        sign, amount = found
        stands_apart = sign.start == 0 or request[sign.start - 1] in " =<>≤≥[(:,"
        if sign.end != amount.start or not (stands_apart or sign.kind == "plus"):
            return None
        factor = -1 if sign.kind == "dash" else 1
        return [("signed", replace(amount.value, value=factor * amount.value.value))]

    def outside(found: list[Token]) -> list[tuple[str, Any]] | None:
        span = found[-1].value
        return (
            [("span", Span(span.end % 1440, span.start or 1440, "open"))]
            if span.shape == "range" and span.end - span.start < 1440
            else None
        )

    def all_but(found: list[Token]) -> list[tuple[str, Any]] | None:
        kind, spared = found[-3].value, found[-1].value
        others = [device for device in case.devices if device.type == kind and device != spared]
        listed = [part for device in others for part in (("and", ""), ("device", device))]
        return listed[1:] if spared.type == kind and others else None

    def counted(found: list[Token]) -> list[tuple[str, Any]] | None:
        count = words(found[-2])
        right = count.isalpha() and found[-2].value == Amount(len(case.devices_called(found[-1].value)), None)
        opening = request[: found[0].start].lower().rstrip()
        whole = found[0].kind == "all" or opening.endswith("the")  # "two of them" would leave it open which
        return [("type", found[-1].value)] if right and whole else None

    def possessive(found: list[Token]) -> list[tuple[str, Any]] | None:
        is_owner = words(found[1]).lower() in ("'s", "’s")
        return [(token.kind, token.value) for token in found[::2]] if is_owner else None

    def current_in(found: list[Token]) -> list[tuple[str, Any]] | None:
        return line(found[1:]) if found[0].value == "current" else None

    tokens = _settle_singulars(tokens, request, case)
    tokens = [token for token in tokens if token.kind not in ("filler", "the")]
    end = "(bus|amount)"
    for pattern, merge in (
        (f"lines (from )?(buses )?{end} (dash|to) {end}", line),
        (
            f"(lines |(?<=quantity ))between (buses )?{end} and {end}",
            lambda found: line(found) if found[0].kind == "lines" or found[1].kind != "amount" else None,
        ),
        ("bus dash (bus|amount)|amount dash bus", named_line),
        (f"line (and|comma) {end} dash {end}", more_lines),
        ("buses amount", numbered_bus),
        (
            "bus (and|comma) amount(?= (?!dash|to |cap|floor|above|below|amount|stop)|$)|bus (and|comma) amount(?= (cap|floor|above|below) (?!stop))",
            more_buses,
        ),
        ("(device|type|one|which) (at|link) (bus|amount)", device_at),
        ("(dash|plus) amount", signed),
        ("except (link )?span", outside),
        ("(all|each) (type|one|which) except device", all_but),
        ("(all )?amount type", counted),
        ("(device|type) is quantity", possessive),
        ("quantity amount dash amount(?= (cap|below))", current_in),
        ("vmax", lambda _: [("quantity", "voltage"), ("cap", "")]),
        ("vmin", lambda _: [("quantity", "voltage"), ("floor", "")]),
    ):
        tokens = _rewrite(tokens, pattern, merge)
    return _settle_pronouns(tokens)


def _settle_pronouns(tokens: list[Token]) -> list[Token]:
    """ "It" is the one device, or the one quantity of the feeder, that its sentence or the last has named."""
    settled: list[Token] = []
    named: list[Token] = []
    is_new_sentence = True
    for token in tokens:
        is_of_feeder = token.kind == "quantity" and token.value in ("import", "export", "voltage", "current")
        if token.kind == "stop":
            is_new_sentence = True
        elif is_of_feeder or token.kind in (
            "device",
            "type",
            "which",
            "bus",
            "line",
            "profile",
            "cost",
            "loss",
        ):
            named, is_new_sentence = [token] if is_new_sentence else [*named, token], False
        elif token.kind == "it":
            is_clear = len({(t.kind, t.value) for t in named}) == 1 and named[0].kind != "bus"
            kind, value = (
                (named[0].kind, named[0].value) if is_clear else ("unsupported", "could mean several things")
            )
            token = replace(token, kind=kind, value=value)
        settled.append(token)
    return settled


def _settle_singulars(tokens: list[Token], request: str, case: Case) -> list[Token]:
    """ "Each battery" and "no diesel" mean the type. "The battery" means `which` one, where there are several."""
    settled = []
    for before, token, after in zip([None, *tokens], tokens, [*tokens[1:], None], strict=False):
        if token.kind == "one":
            alone = len(case.devices_called(token.value)) <= 1
            general = before and before.kind in ("each", "all", "not")
            describes = (
                after
                and after.kind in ("quantity", "filler")
                and request[after.start : after.end].lower() != "be"
            )
            is_mass = request[token.start : token.end].lower() in ("diesel", "dg", "bess", "svc", "ess")
            bare = not (before and before.kind == "the")
            names_level = (
                describes
                and after
                and (after.value == "soc" or request[after.start : after.end].lower().startswith("level"))
            )
            is_type = alone or general or (bare and (is_mass or describes)) or names_level
            token = replace(token, kind="type" if is_type else "which")
        settled.append(token)
    return settled


def _rewrite(tokens: list[Token], pattern: str, merge: Merge) -> list[Token]:
    """Replace each run of kinds that matches `pattern` by what `merge` makes of it, if anything."""
    compiled, index = re.compile(rf"(?:{pattern})(?= |$)"), 0
    kinds, offset = " ".join(token.kind for token in tokens), 0
    while index < len(tokens):
        match = compiled.match(kinds, offset)
        found = tokens[index : index + match[0].count(" ") + 1] if match else []
        if found and (merged := merge(found)):
            new = [Token(kind, value, found[0].start, found[-1].end) for kind, value in merged]
            tokens = [*tokens[:index], *new, *tokens[index + len(found) :]]
            kinds = " ".join(token.kind for token in tokens)
        offset += len(tokens[index].kind) + 1
        index += 1
    return tokens
