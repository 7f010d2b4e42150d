"""One audit for every reader of free words: each number, time, name and small word must be accounted for.

It knows nothing of how a reading was made. What it doubts is put to the writer as a question.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

from tercet_dispatch.case import Case
from tercet_dispatch.clock import DAY
from tercet_dispatch.language.audit import contents, figures, wording
from tercet_dispatch.language.audit.evidence import Evidence
from tercet_dispatch.language.meaning import demands
from tercet_dispatch.language.reading import Passage
from tercet_dispatch.language.words.scanner import tokens


class Doubt(NamedTuple):
    place: tuple[int, int]
    why: str


def doubts(request: str, passages: Sequence[Passage], case: Case) -> list[Doubt]:
    evidence, found = Evidence(tokens(request, case), passages, case), []
    for at in evidence.places():
        if not at.is_beyond:
            word, place = at.word, (at.clause[0].start, at.clause[-1].end)
            check = figures.of_amount if word.amount else figures.of_time if word.time else wording.of_word
            found += [Doubt(place, why) for why in (wording.of_name if word.name else check)(at)]
    found += [Doubt(passage.places[0], why) for passage in passages for why in _inventions(passage, evidence)]
    return found + [Doubt((0, len(request)), why) for why in _of_the_whole(evidence)]


def _inventions(passage: Passage, evidence: Evidence) -> Iterator[str]:
    """Nothing in a reading may come from nowhere."""
    case, words = evidence.case, evidence.words
    amounts, names = [w.amount for w in words if w.amount], [w.name for w in words if w.name]
    known = {0.0, 1.0}.union(*(contents.derived(amount, case, evidence.named) for amount in amounts))
    for number in contents.numbers(passage.readings):
        if not contents.is_among(number, known):
            yield f"{number:g} is worked out, and not in the words"

    minutes = {0, *(minute for w in words if w.time for reading in w.time.readings for minute in reading[:2])}
    minutes = minutes.union(
        *contents.edges([d.model_dump() for d in case.devices if d.name in evidence.named])
    )
    lengths = {0, case.step_minutes, *(round(60 * amount.value) for amount in amounts if amount.unit == "h")}
    minutes = {(minute + sign * length) % DAY for minute in minutes for length in lengths for sign in (1, -1)}
    is_price = any(table.get("forecast") == "price" for table in contents.tables(passage.readings))
    if not is_price and any(edges - minutes for edges in contents.edges(passage.readings)):
        yield "its time is worked out, and not in the words"

    meant = contents.with_units([word for name in names for word in name.words], case)
    meant |= {
        device.name for name in names if name.kind == "bus" for device in case.devices_at(name.words[0])
    }
    types, chosen = (
        {u.type for u in case.units if u.name in meant},
        contents.named(passage.readings[:1], case),
    )
    if not any(word.says("except", "only") or word.text == "other" for word in words):
        yield from (
            f"nothing in it names {u.name}"
            for u in case.units
            if u.name in chosen - meant and u.type in types
        )


def _of_the_whole(evidence: Evidence) -> Iterator[str]:
    if not any(passage.readings or passage.is_beyond for passage in evidence.passages):
        yield "it seems to ask only for the usual plan"
    held = demands([passage.readings[0] for passage in evidence.passages if passage.readings], evidence.case)
    if any(a[:3] == b[:3] and a[3] and b[3] and held[a] == held[b] for a, b in combinations(held, 2)):
        yield "it gives two figures for one thing"
