"""A follow-up amends the sentences of an earlier run: it takes some back, replaces some, and adds others."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

from tercet_dispatch.case import Case
from tercet_dispatch.language import revision
from tercet_dispatch.language.audit.contents import with_units
from tercet_dispatch.language.conclusion import BY_DEFAULT, MOST_CHOICES, spec_of
from tercet_dispatch.language.grammar import Fragment, SentenceError, merged
from tercet_dispatch.language.reading import Choice, Objection, QuestionError, Reading, RefusalError
from tercet_dispatch.language.words.clauses import STOPS, clauses
from tercet_dispatch.language.words.scanner import Token, quote, says, tokens
from tercet_dispatch.spec import Spec
from tercet_dispatch.spec.printing import sentences

AFRESH = "Start afresh."  # what follows it stands for the whole request
READER = "the rules for follow-ups"
_TOPICS: tuple[str, ...] = ("voltage", "import", "export", "load", "price", "factor")
_TOPICS += ("charge", "discharge", "level", "curtail", "reactive")
# All that words which take something back may hold, beside names and the old figure.
_CONCEPTS = (*_TOPICS, "back", "out", "lift", "limit", "usual", "all", "same", "aside", "joint")
_FILLERS = {
    "is",
    "are",
    "'s",
    "has",
    "have",
    "been",
    "be",
    "will",
    "can",
    "we",
    "you",
    "there",
    "that",
    "its",
}
_FILLERS |= {"with", "of", "on", "at", "to", "in", "no", "cap", "too", "service"}
_LIMITING = ("max", "min", "ramp", "final")  # in the name of a column


def amend(request: str, earlier: Spec, case: Case, read: Callable[[str], Reading]) -> Reading:
    """`read` reads what is left of the request once the words that look back are taken out."""
    if request.lower().startswith(AFRESH.lower()):
        return _afresh(request, read)
    kept, taken_back, rest, words = revision.parts(earlier, case), [], request, tokens(request, case)
    for clause in (words[span.start : span.stop] for span in clauses(words)):
        looking_back = [word for word in clause if word.says("same") or word.text == "?"]
        if _takes_back(clause, earlier, case):
            taken_back.append(
                quote(request, [w for w in clause if w.text not in STOPS and not w.says("joint")])
            )
            kept, looking_back = _without(clause, request, taken_back[-1], kept, case), clause
        elif all(word.says("same", "joint", "aside") or not word.text[-1].isalnum() for word in clause):
            looking_back = clause
        rest = _blanked(rest, looking_back + clause[:1] * (clause[0].text == "but"))
    try:
        reading = read(rest.strip()) if any(map(str.isalnum, rest)) else None
    except QuestionError as asked:
        # The choice that asks for nothing reads "Minimise cost", which would replace the objective.
        idle = None if says(words, "cost") else "Minimise cost."
        own = (Choice("It asks for nothing more.", "same") if c.request == idle else c for c in asked.choices)
        choices = [replace(choice, request=". ".join((*taken_back, choice.request))) for choice in own]
        raise QuestionError(asked.reader, _within(asked.words, request), asked.question, choices) from None
    except RefusalError as refusal:
        objections = [replace(each, words=_within(each.words, request)) for each in refusal.objections]
        raise RefusalError(refusal.reader, objections, refusal.advice) from None
    new = revision.parts(reading.spec, case)[BY_DEFAULT in reading.notes :] if reading else []
    is_added = not any(revision.has_rival(part, kept, case) for part in new)
    if new and is_added and kept[1:] and not taken_back and any(word.text == "instead" for word in words):
        raise _unclear(request, "replaces", kept, case)
    reading = replace(reading or Reading(request, earlier, READER), request=request)
    notes = tuple(note for note in reading.notes if note != BY_DEFAULT)
    return replace(reading, spec=_with(new, kept, words, reading, case), notes=notes)


def _afresh(request: str, read: Callable[[str], Reading]) -> Reading:
    try:
        return replace(read(request[len(AFRESH) :].strip()), request=request)
    except QuestionError as asked:
        choices = [replace(choice, request=f"{AFRESH} {choice.request}") for choice in asked.choices]
        raise QuestionError(asked.reader, asked.words, asked.question, choices) from None


def _within(words: str, request: str) -> str:
    return words if words in request else request


def _blanked(text: str, words: Sequence[Token]) -> str:
    for word in words:
        text = text[: word.start] + " " * (word.end - word.start) + text[word.end :]
    return text


def _names(words: Sequence[Token], case: Case) -> set[str]:
    return with_units([word for token in words if token.name for word in token.name.words], case)


def _is_of_a_limit(clause: Sequence[Token]) -> bool:
    return says(clause, "limit") or any(word.text == "cap" for word in clause)


def _takes_back(clause: Sequence[Token], earlier: Spec, case: Case) -> bool:
    """As "dg1 is back", "drop the import limit" and "no limit on export" do."""
    is_of_a_limit = _is_of_a_limit(clause)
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
    # Read as a new limit, "dg1 is back at half power" would leave dg1 out.
    is_new = has_amount and _names(clause, case).isdisjoint(with_units(earlier.unavailable, case))
    return says(clause, "back") and not (denials or is_new or says(clause, "out", "except"))


def _without(
    clause: Sequence[Token], request: str, words: str, kept: Sequence[Fragment], case: Case
) -> list[Fragment]:
    """Refuses unless all that the clause names was there to take back, and asks if it says anything more."""

    def topics_of(some: Sequence[Token]) -> set[str]:
        return {topic for topic in (*_TOPICS, "out") if says(some, topic)}

    def said(piece: Fragment) -> list[Token]:
        return tokens(sentences(piece, case)[0], case)

    def is_meant(piece: Fragment) -> bool:
        own = said(piece)
        if "objective" in piece or (_is_of_a_limit(clause) and not _is_a_limit(piece, case)):
            return False
        if topics and "reactive" in topics_of(own) - topics:
            return False
        has_figures = all(any(word.amount == other.amount for other in own) for word in clause if word.amount)
        is_open = any(change.get("closed") == 0 for change in piece.get("set", {}).values())
        own_topics = topics_of(own) | ({"out"} if is_open else set())
        return has_figures and bool(names & _names(own, case) or not names) and topics <= own_topics

    names, topics = _names(clause, case), topics_of(clause)
    if says(clause, "back") and not topics and not says(clause, "usual"):
        topics = {"out"}
    staying, going = revision.split(kept, is_meant, case)
    freed = _names([word for piece in going for word in said(piece)], case)
    is_missing = any(word.name and freed.isdisjoint(_names([word], case)) for word in clause)
    if not going or is_missing or not (names or topics or len(going) == 1) or says(clause, "except"):
        raise _unclear(words, "takes back", kept, case)
    if more := [
        word for word in clause if _says_more(word, case) and not (names and word.says("bus", "line"))
    ]:
        dropped = " ".join(sentence for piece in going for sentence in sentences(piece, case))
        choice = Choice(f"Drop: {dropped}", re.sub(" +", " ", _blanked(request, more)).strip())
        question = f'It also says "{quote(request, more)}". Is this all that is meant?'
        raise QuestionError(READER, words, question, [choice])
    return staying


def _is_a_limit(piece: Fragment, case: Case) -> bool:
    columns = [column for change in piece.get("set", {}).values() for column in change]
    is_rule = bool(piece.keys() & {"rules", "max_operations"}) and not revision.is_outage(piece, case)
    return is_rule or any(word in column for column in columns for word in _LIMITING)


def _says_more(word: Token, case: Case) -> bool:
    """As the last words of "dg1 is back next week" and "lift the import limit a little" do."""
    is_known = word.name or word.amount or word.says(*_CONCEPTS) or word.text in _FILLERS
    return word.text[-1].isalnum() and not is_known and not (word.says("today") and case.days == 1)


def _unclear(words: str, does: str, kept: Sequence[Fragment], case: Case) -> RefusalError:
    said = " ".join(sentence for part in kept for sentence in sentences(part, case))
    why = f"it is not clear what this {does}. Take back each thing in a sentence of its own, and then add "
    why += f"what is new. The earlier run has: {said}"
    return RefusalError(READER, [Objection(words, why, "drop the import limit")])


def _agree(parts: Sequence[Fragment], case: Case) -> bool:
    with suppress(SentenceError):
        spec_of(parts, case)
        return True
    return False


def _with(
    new: Sequence[Fragment], kept: list[Fragment], words: Sequence[Token], reading: Reading, case: Case
) -> Spec:
    """Asks, where the words leave open how the new stands to the old."""
    texts = {word.text for word in words}
    ruled_out = {
        "after it": texts.isdisjoint(("also", "too", "well")),
        "on top": not texts.isdisjoint(("forecast", "instead")),
        "as well": "instead" in texts,
        "at the old time": says(words, "all") or any(word.time for word in words),
    }
    if says(words, "up", "down") and any(revision.resets(part, kept, case) for part in new):
        why = "the earlier run sets this too, so it is not clear what it is counted from. Give the new value"
        raise RefusalError(reading.reader, [Objection(reading.request or "", why)])
    ways: list[tuple[list[Fragment], list[Fragment]]] = [(kept, [])]  # what stays, and what is added
    for part in new:
        ways = [
            (staying, added + adding)
            for old, added in ways[: 4 * MOST_CHOICES]
            for how, staying, adding in revision.ways_with(part, old, case)
            if not ruled_out.get(how)
        ]
    specs, errors, request = {}, [], reading.request or ""
    is_exact = not _agree(kept, case)  # as plain sentences need not, and that is no fault of these words
    for staying, added in ways:
        try:
            spec = spec_of([merged(staying + added)], case, is_exact)  # as one, so that a repeat counts twice
            specs[spec.model_dump_json()] = spec
        except SentenceError as error:
            errors.append(Objection(request, f"with the earlier run, {error}"))
    if not specs:
        raise RefusalError(reading.reader, errors[:1])
    if len(specs) == 1 and not errors:  # else the one way that fits may still not be the one meant
        return spec
    said = [sentences(spec, case) for spec in specs.values()][:MOST_CHOICES]
    common = set.intersection(*map(set, said)) - {
        sentence for part in new for sentence in sentences(part, case)
    }
    choices = [
        Choice(" ".join(s for s in way if s not in common), " ".join((AFRESH, *way, *reading.beyond)))
        for way in said
    ]
    is_forecast = any(part.keys() & {"scale", "adjust"} for part in new)
    why = "The earlier run speaks of this too" + ", and shares for the same hours multiply" * is_forecast
    raise QuestionError(reading.reader, request, f"{why}. Which is meant?", choices)
