"""From what a reader made of each passage to a reading, a question or a refusal."""

from collections.abc import Iterator, Sequence
from itertools import islice, permutations, product

from pydantic import ValidationError

from tercet_core import InputError
from tercet_core.errors import describe
from tercet_dispatch.case import Case
from tercet_dispatch.language.audit import Doubt, doubts
from tercet_dispatch.language.grammar import Fragment, SentenceError, merged
from tercet_dispatch.language.reading import Choice, Objection, Passage, QuestionError, Reading, RefusalError
from tercet_dispatch.spec import Limit, Problem, Spec, pose
from tercet_dispatch.spec.printing import sentences

MOST_CHOICES = 4
BY_DEFAULT = "No objective is named, so cost is minimised."
PASSED_OVER = "Passed over, as asking for nothing: "


def spec_of(fragments: Sequence[Fragment], case: Case, is_exact: bool = False) -> Spec:
    """Raises `SentenceError` unless they fit the case and, where they are only a reading, each other."""
    try:
        spec = Spec.model_validate(
            {"objective": "cost"} | merged(fragments if is_exact else {str(f): f for f in fragments}.values())
        )
        problem = pose(case, spec, origin="it does not fit the case")
    except ValidationError as error:
        raise SentenceError(describe(error)) from None
    except InputError as error:
        raise SentenceError(str(error)) from None
    for why in () if is_exact else _contradictions(problem):
        raise SentenceError(why)
    return spec


def conclude(
    request: str,
    case: Case,
    reader: str,
    passages: Sequence[Passage],
    rivals: Sequence[Sequence[Passage]] = (),
    unsure: Doubt | None = None,
) -> Reading:
    """`rivals` are the next likeliest readings, and `unsure` is the reader's own doubt."""
    said = [passage for passage in passages if passage.readings]
    open_ones = [passage for passage in said if len(passage.readings) > 1]
    doubt = next(iter(doubts(request, passages, case)), unsure)
    readings = (
        [each for some in (passages, *rivals) for each in _each_way(some)] if open_ones or doubt else []
    )
    if choices := _choices(readings, case, [p.words(request) for p in passages if p.is_beyond]):
        question = "Which is meant?" if len(choices) > 1 else "Is this what is meant?"
        if doubt and not open_ones:
            question += f" The doubt: {doubt.why}." * bool(doubt.why)
            raise QuestionError(reader, Passage((doubt.place,)).words(request), question, choices)
        raise QuestionError(reader, open_ones[0].words(request), open_ones[0].question or question, choices)
    fragments = [passage.readings[0] for passage in said]
    try:
        spec = spec_of(fragments, case)
    except SentenceError as error:
        raise RefusalError(reader, [_objection(request, said, case, error)]) from None
    notes = [BY_DEFAULT] * all("objective" not in fragment for fragment in fragments)
    if remarks := [
        passage.words(request) for passage in passages if not (passage.readings or passage.is_beyond)
    ]:
        notes.append(PASSED_OVER + " ".join(f'"{" ".join(words.split())}"' for words in remarks))
    return Reading(
        request, spec, reader, tuple(notes), tuple(p.words(request) for p in passages if p.is_beyond)
    )


def _each_way(passages: Sequence[Passage]) -> Iterator[tuple[Fragment, ...]]:
    return islice(product(*(passage.readings for passage in passages if passage.readings)), 2 * MOST_CHOICES)


def _choices(readings: Sequence[Sequence[Fragment]], case: Case, beyond: Sequence[str]) -> list[Choice]:
    found: dict[frozenset[str], list[str]] = {}
    for fragments in readings:
        try:
            said = sentences(spec_of(fragments, case), case) if len(found) < MOST_CHOICES else None
        except SentenceError:
            continue
        if said and len(said) > 1 and all("objective" not in fragment for fragment in fragments):
            said = said[1:]  # so that a follow-up keeps the earlier objective
        found |= {frozenset(said): said} if said and frozenset(said) not in found else {}
    common = frozenset.intersection(*found) if len(found) > 1 else set()
    return [
        Choice(
            " ".join(s for s in said if s not in common and (s != "Minimise cost." or len(found) == 1))
            or "It asks for nothing more.",
            " ".join((*said, *beyond)),
        )
        for said in found.values()
    ]


def _objection(request: str, said: Sequence[Passage], case: Case, error: SentenceError) -> Objection:
    """Of the first passage that does not fit by itself, or else of them all."""
    for passage in said:
        try:
            spec_of(passage.readings[:1], case)
        except SentenceError as own:
            return Objection(passage.words(request), str(own))
    return Objection(Passage(tuple(place for p in said for place in p.places)).words(request), str(error))


def _contradictions(problem: Problem) -> Iterator[str]:
    by_step = [
        k for k in problem.limits if k.source == "request" and k.rule.take == "each" and not k.rule.total
    ]
    for one, other in (pair for pair in permutations(by_step, 2) if pair[0].quantity == pair[1].quantity):
        is_looser = one.value < other.value if one.side == "min" else one.value > other.value
        if (
            (one.side, other.side) == ("min", "max")
            and one.value > other.value
            and _points(one) & _points(other)
        ):
            yield f"it asks both that {one.says}, and that {other.says}. Keep one"
        if one.side == other.side and is_looser and other.value and _points(one) < _points(other):
            yield f"that {one.says} reads as an exception, yet {other.says}. Give each its own time or place"
    for limit in by_step:
        needs_it = limit.value > 0 if limit.side == "min" else limit.value < 0
        if needs_it and limit.rule.quantity != "soc" and limit.rule.of in problem.unavailable:
            yield f"{limit.rule.of} is out of service, yet it asks that {limit.says}. Keep one"


def _points(limit: Limit) -> set[tuple[str, int]]:
    return {(name, t) for name, steps in limit.points for t in steps}
