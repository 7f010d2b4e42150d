"""A follow-up amends the sentences of an earlier run: it takes some back, replaces some, and adds others."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

from tercet_dispatch.case import Case
from tercet_dispatch.language import revision
from tercet_dispatch.language.audit.contents import with_units
from tercet_dispatch.language.conclusion import BY_DEFAULT, MOST_CHOICES, spec_of
from tercet_dispatch.language.grammar import Fragment, SentenceError
from tercet_dispatch.language.reading import Choice, Objection, QuestionError, Reading, RefusalError
from tercet_dispatch.language.words.clauses import STOPS, clauses
from tercet_dispatch.language.words.scanner import Token, quote, says, tokens
from tercet_dispatch.spec import Spec
from tercet_dispatch.spec.printing import sentences

AFRESH = "Start afresh."  # what follows it stands for the whole request
READER = "the rules for follow-ups"
_TOPICS: tuple[str, ...] = ("voltage", "import", "export", "load", "price", "factor")
_TOPICS += ("charge", "discharge", "level", "curtail", "reactive")


def amend(request: str, earlier: Spec, case: Case, read: Callable[[str], Reading]) -> Reading:
    """`read` reads what is left of the request once the words that look back are taken out."""
    if request.startswith(AFRESH):
        return replace(read(request.removeprefix(AFRESH).strip()), request=request)
    kept, taken_back, rest, words = revision.parts(earlier, case), [], request, tokens(request, case)
    for clause in (words[span.start : span.stop] for span in clauses(words)):
        looking_back = [word for word in clause if word.says("same") or word.text == "?"]
        if _takes_back(clause):
            taken_back.append(
                quote(request, [w for w in clause if w.text not in STOPS and not w.says("joint")])
            )
            kept, looking_back = _without(clause, taken_back[-1], kept, case), clause
        elif all(word.says("same", "joint", "aside") or not word.text[-1].isalnum() for word in clause):
            looking_back = clause
        for word in looking_back + clause[:1] * (clause[0].text == "but"):
            rest = rest[: word.start] + " " * (word.end - word.start) + rest[word.end :]
    try:
        reading = read(rest.strip()) if any(map(str.isalnum, rest)) else None
    except QuestionError as asked:
        choices = [
            replace(choice, request=". ".join((*taken_back, choice.request))) for choice in asked.choices
        ]
        raise QuestionError(asked.reader, _within(asked.words, request), asked.question, choices) from None
    except RefusalError as refusal:
        objections = [replace(each, words=_within(each.words, request)) for each in refusal.objections]
        raise RefusalError(refusal.reader, objections, refusal.advice) from None
    new = revision.parts(reading.spec, case)[BY_DEFAULT in reading.notes :] if reading else []
    reading = replace(reading or Reading(request, earlier, READER), request=request)
    notes = tuple(note for note in reading.notes if note != BY_DEFAULT)
    return replace(reading, spec=_with(new, kept, words, reading, case), notes=notes)


def _within(words: str, request: str) -> str:
    return words if words in request else request


def _takes_back(clause: Sequence[Token]) -> bool:
    """As "dg1 is back", "drop the import limit" and "no limit on export" do."""
    is_of_a_limit = says(clause, "limit") or any(word.text == "cap" for word in clause)
    if any(word.time for word in clause) or not (
        is_of_a_limit or says(clause, *_TOPICS) or any(w.name for w in clause)
    ):
        return False
    denials, has_amount = (
        [w.text for w in clause if w.says("not") and not w.says("lift")],
        any(w.amount for w in clause),
    )
    if says(clause, "lift") and (is_of_a_limit or says(clause, "out")):
        return not denials and not (has_amount and any(word.text in ("to", "by") for word in clause))
    if is_of_a_limit:
        return denials == ["no"] and not has_amount
    return says(clause, "back") and not (denials or has_amount or says(clause, "out", "except"))


def _without(clause: Sequence[Token], words: str, kept: Sequence[Fragment], case: Case) -> list[Fragment]:
    def about(some: Sequence[Token]) -> tuple[set[str], set[str]]:
        names = with_units([word for token in some if token.name for word in token.name.words], case)
        return names, {topic for topic in (*_TOPICS, "out") if says(some, topic)}

    def is_meant(piece: Fragment) -> bool:
        own_names, own_topics = about(tokens(sentences(piece, case)[0], case))
        return "objective" not in piece and bool(names & own_names or not names) and topics <= own_topics

    names, topics = about(clause)
    if says(clause, "back") and not topics and not says(clause, "usual"):
        topics = {"out"}
    staying, going = revision.split(kept, is_meant, case)
    if going and (names or topics or len(going) == 1):
        return staying
    said = " ".join(sentence for part in kept for sentence in sentences(part, case))
    why = f"it is not clear what this takes back. The earlier run has: {said}"
    raise RefusalError(READER, [Objection(words, why, "drop the import limit")])


def _with(
    new: Sequence[Fragment], kept: list[Fragment], words: Sequence[Token], reading: Reading, case: Case
) -> Spec:
    """Asks, where the words leave open how the new stands to the old."""
    texts = {word.text for word in words}
    ruled_out = {
        "on top": "forecast" in texts,
        "as well": "instead" in texts,
        "at the old time": says(words, "all") or any(word.time for word in words),
    }
    ways: list[tuple[list[Fragment], list[Fragment]]] = [(kept, [])]  # what stays, and what is added
    for part in new:
        ways = [
            (staying, added + adding)
            for old, added in ways[: 4 * MOST_CHOICES]
            for how, staying, adding in revision.ways_with(part, old, case)
            if not ruled_out.get(how)
        ]
    specs, request = {}, reading.request or ""
    for staying, added in ways:
        with suppress(SentenceError):
            spec = spec_of(staying + added, case)
            specs[spec.model_dump_json()] = spec
    if len(specs) < 2:
        try:
            return next(iter(specs.values()), None) or spec_of(ways[0][0] + ways[0][1], case)
        except SentenceError as error:
            raise RefusalError(
                reading.reader, [Objection(request, f"with the earlier run, {error}")]
            ) from None
    said = [sentences(spec, case) for spec in specs.values()][:MOST_CHOICES]
    common = set.intersection(*map(set, said)) - {
        sentence for part in new for sentence in sentences(part, case)
    }
    choices = [
        Choice(" ".join(s for s in way if s not in common), " ".join((AFRESH, *way, *reading.beyond)))
        for way in said
    ]
    raise QuestionError(
        reading.reader, request, "The earlier run speaks of this too. Which is meant?", choices
    )
