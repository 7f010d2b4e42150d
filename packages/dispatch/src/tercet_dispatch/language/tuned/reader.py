"""From the likeliest meanings to a reading, a question or a refusal."""

import math
from collections.abc import Iterable, Sequence
from itertools import groupby, permutations

from tercet_dispatch.case import Case
from tercet_dispatch.language.audit import Doubt
from tercet_dispatch.language.conclusion import conclude
from tercet_dispatch.language.reading import Objection, Passage, Reading, RefusalError
from tercet_dispatch.language.tuned.anchors import Chart, chart
from tercet_dispatch.language.tuned.network import MOST_PIECES, length, score
from tercet_dispatch.language.tuned.search import Meaning, Statement, beyond, meanings
from tercet_dispatch.language.tuned.subjects import role
from tercet_dispatch.language.words.clauses import sentence_around
from tercet_dispatch.language.words.lexicon import PLAIN
from tercet_dispatch.language.words.scanner import Token, quote, tokens

READER = "the offline tuned reader"
SURE = 0.96  # a reading that is less likely is put to the writer first
SURE_OF_PLAIN = 0.8  # where every word is one that the audit knows
WORTH_ASKING = 0.002  # and one below this is no choice at all
WITH_A_MODEL = "A language model (--model) reads freer wording, and requirements beyond a spec."
EXAMPLES = {
    "storage": "Keep {} above 50% from 17:00 to 21:00",
    "generator": "{} at most 200 kW from 17:00 to 21:00",
    "fleet": "No charging of {} from 17:00 to 21:00",
    "device": "{} is out from 09:00 to 12:00",
    "control": "{} at most 4 operations a day",
    "voltage": "Keep voltage between 0.95 and 1.05 p.u.",
    "import": "Import at most 2 MW from 17:00 to 21:00",
    "export": "Export at most 500 kW from 10:00 to 15:00",
    "load": "Load is 10% above forecast from 17:00 to 21:00",
    "price": "Prices are 20% higher from 17:00 to 21:00",
    "line": "No line above 200 A",
}


def read_offline(request: str, case: Case) -> Reading:
    if length(tokens(request, case)) > MOST_PIECES:
        why = "it is too long for this reader, which takes some 300 words. Cut it, or write plain sentences"
        raise RefusalError(READER, [Objection(request[:60], why)], WITH_A_MODEL)
    charted = chart(request, case)
    scores = score(charted)
    (best, *others), outside = meanings(charted, scores), beyond(charted, scores)
    holdable, worst = (
        math.prod(1 - chance for chance in outside.values()),
        max(outside, key=outside.__getitem__),
    )
    strangers = [n for n, word in enumerate(charted.words) if word.name and word.name.kind == "stranger"]
    if strangers and best.chance * holdable < 0.5:
        raise RefusalError(READER, [_objection(charted, strangers[0])], WITH_A_MODEL)
    if best.chance * holdable < WORTH_ASKING or (holdable < 0.5 and not best.statements):
        raise RefusalError(READER, [_objection(charted, worst)], WITH_A_MODEL)

    rivals, unsure = [meaning for meaning in others if meaning.chance > WORTH_ASKING], None
    is_known = all(word.meaning or word.text in PLAIN or not word.text.isalpha() for word in charted.words)
    if best.chance * holdable < (SURE_OF_PLAIN if is_known else SURE):
        own, rival = best.statements, rivals[0].statements if rivals else ()
        differing = [s.row for s in (*own, *rival) if (s in own) != (s in rival)]
        is_the_meaning = differing and best.chance < holdable
        why = "" if is_the_meaning else "this may ask for more than was understood"
        unsure = Doubt(_place(charted, differing if is_the_meaning else [worst]), why)
    passages, *alternatives = (_passages(charted, meaning) for meaning in (best, *rivals))
    return conclude(request, case, READER, passages, alternatives, unsure)


def _place(charted: Chart, rows: Iterable[int]) -> tuple[int, int]:
    """From the first of their clauses to the last."""
    held = [n for row in rows for n in charted.clause_of(row)]
    return charted.words[min(held)].start, charted.words[max(held)].end


def _passages(charted: Chart, meaning: Meaning) -> list[Passage]:
    goals = [s for s in meaning.statements if "objective" in s.readings[0]]
    statements = [*_ranked(goals, charted), *(s for s in meaning.statements if s not in goals)]
    found = [
        Passage(tuple(sorted({_place(charted, [row]) for row in (s.row, *s.uses)})), s.readings, s.question)
        for s in statements
    ]
    used = {charted.clause_of(row) for s in statements for row in (s.row, *s.uses)}
    for is_used, run in groupby(charted.clauses, key=used.__contains__):
        place = _place(charted, [clause[0] for clause in run])
        if not is_used and any(character.isalnum() for character in charted.request[slice(*place)]):
            found.append(Passage((place,)))
    return found


def _ranked(goals: Sequence[Statement], charted: Chart) -> list[Statement]:
    """Several objectives go in the order of their words, if a word such as "then" says that there is one."""
    names = [*dict.fromkeys(goal.readings[0]["objective"] for goal in goals)]
    if len(names) < 2:
        return [*goals]
    orders = [tuple(names)] if any(word.says("then") for word in charted.words) else permutations(names)
    readings = tuple({"objective": [*order]} for order in orders)
    return [Statement(goals[0].row, readings, "Which comes first?", tuple(goal.row for goal in goals))]


def _objection(charted: Chart, row: int) -> Objection:
    case, words = (
        charted.case,
        [charted.words[n] for n in sentence_around(charted.words, charted.span(row)[0])],
    )
    why = "it lacks an exact amount or time, or asks for what this reader cannot plan"
    if strangers := [word.text for word in words if word.name and word.name.kind == "stranger"]:
        known = ", ".join(unit.name for unit in case.units)
        why = f"{case.name} has no {strangers[0]} to plan. It has {known or 'no devices':.200}"
    return Objection(quote(charted.request, words), why, _example(words, case))


def _example(words: Sequence[Token], case: Case) -> str:
    """A wording about the same thing that is understood."""
    for name in (word.name for word in words if word.name):
        for device in case.devices_called(name.words[0])[:1] if name.kind == "device" else ():
            return EXAMPLES.get(role(device), EXAMPLES["device"]).format(device.name)
        for control in case.controls_called(name.words[0])[:1]:
            return EXAMPLES["control"].format(control.name)
    return next(
        (text for concept, text in EXAMPLES.items() for word in words if word.says(concept)), "Minimise cost"
    )
