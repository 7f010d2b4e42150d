"""Audit a model's reading: it must quote every word, use every number and name, and invent none."""

import re
from collections.abc import Iterator

from tercet_dispatch.language.reading import Objection
from tercet_dispatch.request.evidence import NUMBERS, Evidence
from tercet_dispatch.request.extraction import Extraction, Quoted, QuotedRule, QuotedScale
from tercet_dispatch.request.language import Token

_NEEDS_NO_QUOTE = {"stop", "comma", "colon", "dash", "and", "link", "to", "at", "day", "plan", "run",
                   "all_day", "aim", "must", "want", "is"}  # fmt: skip
_DEVICES = {"device", "type", "which"}
_SUBJECTS = {*_DEVICES, "control", "bus", "line", "quantity", "profile"}
_DEMANDS = {
    "out",
    "locked",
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
}
_SIGNS_OF = {
    "cost": r"cost|cheap|money|bill|spend|pay|expens|econom|opex|budget|[$€£]",
    "loss": r"loss|los[et]|i[²2^]|dissipat|heat|efficien",
    "peak_import": r"peak|max|highest|largest|biggest",
    "curtailment": r"curtail|spill|wast|solar|pv|sun|renewable",
    "voltage_deviation": r"volt|\bv\b|flat|nominal",
}


def audit(extraction: Extraction, evidence: Evidence) -> Iterator[Objection]:
    if misquoted := [part.quote for part in extraction.parts if not evidence.places(part.quote)]:
        why = "these words are not in the request; quotes must be exact and unbroken"
        yield from (Objection(words, why) for words in misquoted)
        return
    yield from _left_out(extraction, evidence)
    for part in extraction.spec_parts:
        yield from (Objection(part.quote, why) for why in _invented(part, evidence))
    for part in extraction.context:
        kinds = {token.kind for token in evidence.tokens(part.quote)}
        if kinds & _SUBJECTS and kinds & _DEMANDS and "available" not in kinds:
            yield Objection(part.quote, "this looks like a requirement, but was set aside as background")


def _left_out(extraction: Extraction, evidence: Evidence) -> Iterator[Objection]:
    def quoted_by(parts: list[Quoted]) -> set[Token]:
        return {token for part in parts for token in evidence.tokens(part.quote)}

    quoted, passed_on, background = map(
        quoted_by, (extraction.parts, extraction.passed_on, extraction.context)
    )
    if unquoted := [t.words for t in evidence.tokens() if t not in quoted and t.kind not in _NEEDS_NO_QUOTE]:
        yield Objection(" … ".join(unquoted), "no part of the reading accounts for these words")
    for token in (token for token in evidence.tokens() if token in quoted - passed_on):
        parts = [part for part in extraction.spec_parts if token in evidence.tokens(part.quote)]
        has_digits = token.kind in ("unknown", "unsupported") and re.search(r"\d", token.words)
        if (token.kind in NUMBERS or has_digits) and not any(evidence.uses(part, token) for part in parts):
            yield Objection(token.words, "the spec does not use this number")
        elif token not in background and not _is_acted_on(token, parts, evidence):
            yield Objection(token.words, "this is quoted, but nothing in the spec is about it")


def _is_acted_on(token: Token, parts: list[Quoted], evidence: Evidence) -> bool:
    """A long quote must not swallow a clause such as "the SVC is out" or "no export"."""
    if token.kind in _DEVICES:
        meant = evidence.devices_named([token])
        types = {device.type for device in meant}
        is_about_weather = any(
            p.goal == "curtailment" or (isinstance(p, QuotedScale) and {p.profile} == types) for p in parts
        )
        touched = {device.type for part in parts for device in evidence.devices(part)}
        is_exempted = any(
            t.kind in ("except", "only", "available") for p in parts for t in evidence.tokens(p.quote)
        )
        is_subject = any(meant & {*evidence.devices(part)} for part in parts)
        return (
            is_subject
            or (is_exempted and types <= touched)
            or (types in ({"pv"}, {"wind"}) and is_about_weather)
        )
    if token.kind == "days":
        return any(part.on_days == token.value for part in parts)
    if token.kind == "control":
        called = evidence.case.controls_called
        return any(called(part.subject or "") == called(token.value) for part in parts)
    if token.kind == "quantity" and token.value in ("import", "export"):
        return any(
            p.goal == "peak_import"
            or (isinstance(p, QuotedRule) and p.quantity in ("import_kw", "p_kw", "q_kvar"))
            for p in parts
        )
    if token.kind in ("cost", "loss"):
        is_dismissed = any(t.kind in ("not", "indifferent") for p in parts for t in evidence.tokens(p.quote))
        return is_dismissed or any(part.goal in (token.kind, None) for part in parts)
    return True


def _invented(part: Quoted, evidence: Evidence) -> Iterator[str]:
    if part.goal and not re.search(_SIGNS_OF[part.goal], part.quote, re.IGNORECASE):
        yield f"these words do not name the objective {part.goal}"
    for number in part.numbers:
        if not evidence.gives_number(part, number):
            yield f"the number {number:g} does not come from these words"
    if part.span and not evidence.gives_window(part, part.span):
        yield f"the times {part.span[0]} to {part.span[1]} do not come from these words"
    if part.on_days and part.on_days not in (token.value for token in evidence.tokens(part.quote)):
        yield f"days {part.on_days[0]} to {part.on_days[1]} do not come from these words"
    if part.subject and not evidence.gives_subject(part, part.subject):
        yield f"these words do not name {part.subject}"
