"""Read a request sentence by sentence, and put the statements together as a spec."""

from collections.abc import Iterator
from itertools import groupby, pairwise

from tercet_core import InputError
from tercet_core.errors import suggest
from tercet_dispatch.case import Case
from tercet_dispatch.clock import DAY
from tercet_dispatch.language.reading import Objection, Reading, RefusalError, check_length
from tercet_dispatch.request.audit import doubt_of_plan, doubt_of_requirement
from tercet_dispatch.request.grammar.clause import MOODS, Parsed, UnclearError
from tercet_dispatch.request.grammar.conflicts import conflicts
from tercet_dispatch.request.grammar.phrases import phrases
from tercet_dispatch.request.grammar.sentences import Tokens, parse_sentence
from tercet_dispatch.request.language import Token, quote
from tercet_dispatch.request.sense import contradictions
from tercet_dispatch.request.suggestions import wording_like
from tercet_dispatch.spec import Spec, pose

READER = "the offline rule-based reader"
ADVICE = "A language model (--model) reads freer wording, and requirements beyond a spec."
MOST_WORDS_NAMED = 6


def read_by_rules(request: str, case: Case) -> Reading:
    """Raises `RefusalError` unless every word is accounted for."""
    check_length(request)
    parse = parse_statements(request, case)
    if objections := list(dict.fromkeys(conflicts(parse, request))):
        raise RefusalError(READER, objections)
    spec = _as_spec(parse)
    try:
        faults = list(contradictions(pose(case, spec, origin="it does not fit the case")))
    except InputError as error:
        faults = [str(error)]
    if faults:
        wording = wording_like(token for part in parse for token in part.clause.tokens)
        raise RefusalError(READER, [Objection(request, why, wording) for why in faults])
    return Reading(request, spec, READER, notes=tuple(_notes(parse)))


def parse_statements(request: str, case: Case) -> list[Parsed]:
    tokens = phrases(request, case)
    objections, parse = [], []
    if len({token.value for token in tokens if token.kind == "day"}) > 1:
        objections.append(Objection(request, "it speaks of two days", "cheapest plan for tomorrow"))
    for sentence, is_question in _sentences([token for token in tokens if token.kind != "day"]):
        try:
            _check_words(sentence, case)
            if is_question and sentence[0].kind in (*MOODS, "not"):
                raise UnclearError("it is a question, not a requirement")
            parts = parse_sentence(sentence, case)
            _audit(parts, tokens, request, case)
            parse += parts
        except UnclearError as doubt:
            words = doubt.tokens or sentence
            objections.append(
                Objection(quote(words, request), doubt.why, doubt.suggestion or wording_like(words))
            )
    if objections:
        raise RefusalError(READER, objections, ADVICE)
    return parse


def _sentences(tokens: list[Token]) -> Iterator[tuple[Tokens, bool]]:
    groups = [tuple(group) for _, group in groupby(tokens, lambda token: token.kind == "stop")]
    for group, stops in pairwise([*groups, ()]):
        if group[0].kind == "stop":
            continue
        # "Load is up 10% for the heatwave" gives a reason. "A heatwave is coming" asks for something unsaid.
        if any(token.kind in ("amount", "signed", "factor", "out", "span") for token in group):
            group = tuple(token for token in group if token.kind != "reason")
        yield group, any(stop.value == "?" for stop in stops)


def _check_words(sentence: Tokens, case: Case) -> None:
    for token in sentence:
        if token.kind == "unsupported":
            raise UnclearError(f'"{token.words}" {token.value}')
        if token.kind == "unknown" and token.words[0].isalpha() and token.words[-1].isdigit():
            known = suggest(token.words, (device.name for device in case.devices))
            raise UnclearError(f'{case.name} has nothing called "{token.words}". {known}')
    if unknown := list(dict.fromkeys(f'"{token.words}"' for token in sentence if token.kind == "unknown")):
        more = ", …" if len(unknown) > MOST_WORDS_NAMED else ""
        raise UnclearError(f"the reader does not know {', '.join(unknown[:MOST_WORDS_NAMED])}{more}")


def _audit(parts: list[Parsed], tokens: list[Token], request: str, case: Case) -> None:
    """Each part's words reach back to the token before it, since fillers such as "send me" count here."""
    for part in parts:
        own, said = part.clause.tokens, part.statement
        start = max((token.end for token in tokens if token.end <= own[0].start), default=0)
        words = request[start : max(token.end for token in own)]
        if said.plan and (doubt := doubt_of_plan(words, case)):
            raise UnclearError(doubt, "plan 10:00 to 15:00")
        if (said.rules or said.unavailable) and (
            doubt := doubt_of_requirement(words, case, is_forecast=False)
        ):
            raise UnclearError(doubt)


def _as_spec(parse: list[Parsed]) -> Spec:
    statements = [part.statement for part in parse]
    plan = next((s.plan for s in statements if s.plan and s.plan.end - s.plan.start < DAY), None)
    return Spec(
        objective=next(s.objective for s in statements if s.objective),
        window=plan.window if plan else None,
        days=next((s.days for s in statements if s.days), None),
        max_operations=dict(pair for s in statements for pair in s.max_operations),
        unavailable=tuple(dict.fromkeys(name for s in statements for name in s.unavailable)),
        scale=dict(pair for s in statements for pair in s.scale),
        rules=tuple(dict.fromkeys(rule for s in statements for rule in s.rules)),
    )


def _notes(parse: list[Parsed]) -> Iterator[str]:
    for left, right in pairwise(parse):
        if right.joint and left.statement.rules and right.statement.rules and not left.is_timed:
            for span in right.clause.of("span")[:1]:
                yield f'"{span.words}" applies only to the limit next to it.'
