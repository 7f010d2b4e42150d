"""Read a request sentence by sentence, and put the statements together as a spec."""

from collections.abc import Iterator
from itertools import groupby

from tercet_core import InputError
from tercet_core.errors import suggest
from tercet_dispatch.case import Case
from tercet_dispatch.clock import DAY
from tercet_dispatch.request.grammar.phrases import join_phrases
from tercet_dispatch.request.grammar.sentences import Parsed, SentenceError, parse_sentence
from tercet_dispatch.request.language import Token, tokenise
from tercet_dispatch.request.reading import Objection, Reading, RefusalError, check_length
from tercet_dispatch.request.sense import contradictions
from tercet_dispatch.spec import Spec, pose

READER = "the offline rule-based reader"
ADVICE = "A language model (--model) reads freer wording, and requirements beyond a spec."
OBJECTIVE_WORDING = "minimise cost (or losses, peak import, PV curtailment, voltage deviation)"
_WORDINGS = {
    "voltage": "keep voltage between 0.95 and 1.05 p.u.",
    "import": "import at most 2.5 MW from 17:00 to 21:00",
    "export": "export at most 500 kW",
    "current": "current in line 1-2 at most 150 A",
    "soc": "keep each battery above 30%",
    "bess": "keep each battery above 30%",
    "curtail": "curtail each PV unit by at most 100 kW",
    "load": "load is 10% above forecast",
    "price": "prices are 10% above forecast",
    "dg": "each generator at most 300 kW",
    "svc": "the SVCs are out of service",
    "pv": "PV is 80% of forecast",
}


def read_by_rules(request: str, case: Case) -> Reading:
    """Raises `RefusalError` unless every word is accounted for."""
    check_length(request)
    parse = parse_statements(request, case)
    if objections := list(_conflicts(parse, request)):
        raise RefusalError(READER, objections)
    spec = _as_spec(parse)
    try:
        problem = pose(case, spec, origin="it does not fit the case")
    except InputError as error:
        raise RefusalError(READER, [Objection(request, str(error), "")]) from None
    if objections := [Objection(request, why, "") for why in contradictions(problem)]:
        raise RefusalError(READER, objections)
    return Reading(request, spec, READER, notes=tuple(_notes(parse, request)))


def parse_statements(request: str, case: Case) -> list[Parsed]:
    tokens = join_phrases(tokenise(request, case), request, case)
    objections, parse = [], []
    if len({token.value for token in tokens if token.kind == "day"}) > 1:
        objections.append(
            Objection(request, "it speaks of two days, and a plan covers one", "cheapest plan for tomorrow")
        )
    for sentence, is_question in _sentences([token for token in tokens if token.kind != "day"]):
        # "Load is up 10% for the heatwave" gives a reason. "A heatwave is coming" asks for something unsaid.
        if any(token.kind in ("amount", "signed", "factor", "out", "span") for token in sentence):
            sentence = tuple(token for token in sentence if token.kind != "reason")
        if strange := [token for token in sentence if token.kind in ("unknown", "unsupported")]:
            objections.append(
                Objection(
                    _quote(sentence, request), _why_strange(strange, request, case), wording_like(sentence)
                )
            )
        elif is_question and sentence[0].kind in ("is", "must", "may", "not"):
            objections.append(
                Objection(
                    _quote(sentence, request), "it is a question, not a requirement", wording_like(sentence)
                )
            )
        else:
            try:
                parse += parse_sentence(sentence, case)
            except SentenceError as error:
                wording = error.unclear.suggestion or wording_like(error.tokens)
                objections.append(Objection(_quote(error.tokens, request), error.unclear.why, wording))
    if objections:
        raise RefusalError(READER, objections, ADVICE)
    return parse


def _sentences(tokens: list[Token]) -> Iterator[tuple[tuple[Token, ...], bool]]:
    groups = [
        (is_stop, tuple(group)) for is_stop, group in groupby(tokens, lambda token: token.kind == "stop")
    ]
    for (is_stop, group), (_, after) in zip(groups, [*groups[1:], (True, ())], strict=False):
        if not is_stop:
            yield group, any(stop.value == "?" for stop in after)


def _why_strange(strange: list[Token], request: str, case: Case) -> str:
    for token in strange:
        words = request[token.start : token.end]
        if token.kind == "unsupported":
            return f'"{words}" {token.value}'
        if words[0].isalpha() and words[-1].isdigit():
            return (
                f'{case.name} has nothing called "{words}". {suggest(words, (d.name for d in case.devices))}'
            )
    words = list(dict.fromkeys(f'"{request[token.start : token.end]}"' for token in strange))
    return f"the reader does not know {', '.join(words[:6])}{', …' if len(words) > 6 else ''}"


def _conflicts(parse: list[Parsed], request: str) -> Iterator[Objection]:
    def quoted(parts: list[Parsed]) -> str:
        return '" and "'.join(_quote(part.clause.tokens, request) for part in parts)

    aims = [part for part in parse if part.statement.objective]
    objectives = {part.statement.objective for part in aims}
    if not aims:
        yield Objection(request, "it does not say what to minimise", OBJECTIVE_WORDING)
    if len(objectives) > 1 or any(part.statement.not_objective in objectives for part in parse):
        yield Objection(quoted(aims), "a plan minimises exactly one thing", OBJECTIVE_WORDING)
    plans = [part for part in parse if part.statement.plan]
    if len({part.statement.plan for part in plans}) > 1:
        yield Objection(quoted(plans), "these give two different spans to plan", "plan 10:00 to 15:00")
    for profile in ("load", "pv", "price"):
        if len(scalings := [part for part in parse if profile in dict(part.statement.scale)]) > 1:
            yield Objection(quoted(scalings), f"{profile} is scaled twice", _WORDINGS[profile])

    def units(part: Parsed, names: tuple[str, ...]) -> set[str]:
        return {device.name for name in names for device in part.clause.case.devices_called(name)}

    for part in parse:
        for other in parse:
            if both := units(part, part.statement.unavailable) & units(other, other.statement.available):
                yield Objection(
                    quoted([part, other]), f"{min(both)} is both out and in service", f"{min(both)} is out"
                )
    for index, part in enumerate(parse):
        ownerless = part.statement.subject and not any(
            t.kind in ("device", "type") for t in part.statement.subject
        )
        for rule in part.statement.rules[:1] if ownerless and part.statement.rules[0].of else ():
            members = units(part, (rule.of or "",))
            named = {r.of for earlier in parse[:index] for r in earlier.statement.rules} & members
            if named and len(members) > 1 and rule.quantity not in ("voltage", "current_a"):
                yield Objection(
                    quoted([part]),
                    "it could mean the unit named before, or all. Name it",
                    wording_like(part.clause.tokens),
                )


def _as_spec(parse: list[Parsed]) -> Spec:
    statements = [part.statement for part in parse]
    plan = next((s.plan for s in statements if s.plan and s.plan.end - s.plan.start < DAY), None)
    return Spec(
        objective=next(s.objective for s in statements if s.objective),
        window=plan.window if plan else None,
        unavailable=tuple(dict.fromkeys(name for s in statements for name in s.unavailable)),
        scale=dict(pair for s in statements for pair in s.scale),
        rules=tuple(dict.fromkeys(rule for s in statements for rule in s.rules)),
    )


def _notes(parse: list[Parsed], request: str) -> Iterator[str]:
    for left, right in zip(parse, parse[1:], strict=False):
        if (
            right.joint
            and left.statement.rules
            and right.statement.rules
            and not left.clause.has("span", "all_day")
        ):
            for span in right.clause.of("span")[:1]:
                yield f'"{_quote((span,), request)}" applies only to the limit next to it.'


def _quote(tokens: tuple[Token, ...], request: str) -> str:
    return request[min(token.start for token in tokens) : max(token.end for token in tokens)]


def wording_like(tokens: tuple[Token, ...]) -> str:
    """A wording that is understood, on the same topic."""
    topics = [
        t.value.type if t.kind == "device" else t.value
        for t in tokens
        if t.kind in ("quantity", "profile", "device", "type", "which")
    ]
    return next((_WORDINGS[topic] for topic in topics if topic in _WORDINGS), OBJECTIVE_WORDING)
