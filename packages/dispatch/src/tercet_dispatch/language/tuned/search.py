"""The likeliest meanings of a request, from the chances of each anchor's topics and timings."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tercet_dispatch.arrays import Series
from tercet_dispatch.language.grammar import Fragment
from tercet_dispatch.language.meaning import demands
from tercet_dispatch.language.tuned.anchors import BEYOND, PART, REMARK, Anchor, Chart
from tercet_dispatch.language.tuned.network import Scores
from tercet_dispatch.language.tuned.timings import timed

BEAM, MOST_TOPICS, MOST_TIMINGS = 60, 6, 5
LEAST = 1e-4  # an option that is less likely is not followed


class Statement(NamedTuple):
    row: int
    readings: tuple[Fragment, ...]
    question: str
    uses: tuple[int, ...]


class Meaning(NamedTuple):
    chance: float
    statements: tuple[Statement, ...]


def meanings(chart: Chart, scores: Scores) -> list[Meaning]:
    """A figure votes on whether it is a remark, and other anchors on whether they use it. Both must agree."""
    beam, votes = [Meaning(1.0, ())], {}
    for anchor in (anchor for anchor in chart.anchors if anchor.kind != "holdable"):
        chances = scores.chances(anchor, [topic.marks for topic in anchor.topics])
        silent = float(chances[: PART + 1].sum() if anchor.kind == "figure" else chances[REMARK])
        if anchor.kind == "figure":
            votes[anchor.row] = chances[: PART + 1] / max(silent, 1e-30)
        options = [Meaning(silent, ()), *_statements(chart, anchor, chances, scores)]
        longer = (Meaning(a.chance * b.chance, a.statements + b.statements) for a in beam for b in options)
        beam = sorted(longer, key=lambda meaning: -meaning.chance)[:BEAM]
    found: dict[object, list[Meaning]] = {}
    for chance, statements in beam:
        used, speaking = {n for s in statements for n in s.uses}, {s.row for s in statements}
        chance *= math.prod(
            float(vote[PART if n in used else REMARK]) for n, vote in votes.items() if n not in speaking
        )
        goals = (
            *dict.fromkeys(s.readings[0]["objective"] for s in statements if "objective" in s.readings[0]),
        )
        others = [f for s in statements for f in s.readings if "objective" not in f]
        same = (goals or ("cost",), frozenset(demands(others, chart.case).items()))
        found.setdefault(same, []).append(Meaning(chance, statements))
    summed = [
        Meaning(sum(m.chance for m in alike), max(alike, key=lambda m: m.chance).statements)
        for alike in found.values()
    ]
    return sorted(summed, key=lambda meaning: -meaning.chance)


def beyond(chart: Chart, scores: Scores) -> dict[int, float]:
    """For each clause's row, the chance that it asks what the reader cannot put in a spec."""
    anchors = (anchor for anchor in chart.anchors if anchor.kind == "holdable")
    return {a.row: float(scores.chances(a, [topic.marks for topic in a.topics])[BEYOND]) for a in anchors}


def _statements(chart: Chart, anchor: Anchor, chances: Series, scores: Scores) -> Iterator[Meaning]:
    topics = [n for n in _likeliest(chances, MOST_TOPICS) if anchor.topics[n].readings]
    whens = scores.chances(anchor, [timing.marks for timing in anchor.timings]) if topics else chances
    for topic, chance in ((anchor.topics[n], chances[n]) for n in topics):
        for timing, when in ((anchor.timings[n], whens[n]) for n in _likeliest(whens, MOST_TIMINGS)):
            readings = tuple(
                filter(None, (timed(fragment, timing, chart.case) for fragment in topic.readings))
            )
            if readings and chance * when > LEAST:
                said = Statement(anchor.row, readings, topic.question, (*topic.uses, *timing.uses))
                yield Meaning(float(chance * when), (said,))


def _likeliest(chances: Series, most: int) -> list[int]:
    return [n for n in np.argsort(chances)[::-1][:most].tolist() if chances[n] > LEAST]
