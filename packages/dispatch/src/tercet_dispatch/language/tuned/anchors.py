"""A request as a set of choices. Each amount, time and clause is an anchor, which says one topic or none."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from typing import Literal, NamedTuple

from tercet_dispatch.case import Case
from tercet_dispatch.language.grammar import Fragment
from tercet_dispatch.language.tuned import topics
from tercet_dispatch.language.tuned.options import HERE, Timing, Topic
from tercet_dispatch.language.tuned.subjects import Subject, subjects
from tercet_dispatch.language.tuned.timings import UNTIMED, timings
from tercet_dispatch.language.words.amounts import Amount
from tercet_dispatch.language.words.clauses import STOPS, clauses, sentence_around
from tercet_dispatch.language.words.scanner import Token, tokens
from tercet_dispatch.spec.objectives import OBJECTIVES

MOST_SUBJECTS, MOST_TIMINGS = 18, 120  # the nearest, which bounds the work on a long request
REMARK, PART, BEYOND = 0, 1, 1  # where these stand among an anchor's topics


class Anchor(NamedTuple):
    """The topics of a figure start with a remark, and being a part of what another anchor says."""

    kind: Literal["figure", "clause", "goal", "holdable"]
    row: int
    topics: Sequence[Topic]
    timings: Sequence[Timing] = (UNTIMED,)


@dataclass(frozen=True)
class Chart:
    request: str
    case: Case
    words: list[Token]
    clauses: list[range]
    anchors: list[Anchor]

    @property
    def sentences(self) -> list[int]:
        """The number of each token's sentence."""
        return [0, *accumulate(word.text in STOPS for word in self.words[:-1])]

    def span(self, row: int) -> range:
        """Rows count the tokens, and then the clauses."""
        return range(row, row + 1) if row < len(self.words) else self.clauses[row - len(self.words)]

    def clause_of(self, row: int) -> range:
        return next(clause for clause in self.clauses if self.span(row)[0] in clause)


def chart(request: str, case: Case) -> Chart:
    words = tokens(request, case)
    parts, named, when = clauses(words), subjects(words, case), timings(words, case)
    goals = [Topic(((HERE, f"least {name}"),), ({"objective": name},)) for name in OBJECTIVES]

    def anchor(
        kind: Literal["figure", "clause"], row: int, at: int, *says: Callable[..., topics.Said]
    ) -> Anchor:
        def nearness(option: Subject | Timing) -> int:
            return min((abs(n - at) for n in option.uses), default=0)

        silent = [
            Topic(((HERE, tag),)) for tag in (("remark", "part") if kind == "figure" else ("says nothing",))
        ]
        sentence = [words[n] for n in sentence_around(words, at)]
        near = sorted((s for s in named if at not in s.uses or kind == "clause"), key=nearness)[
            :MOST_SUBJECTS
        ]
        said = [topic for subject in near for topic in _topics(subject, says, sentence, case)]
        is_timed = not (kind == "figure" and words[at].time)
        times = sorted((t for t in when if at not in t.uses or kind == "clause"), key=nearness)[:MOST_TIMINGS]
        return Anchor(kind, row, silent + said, times if is_timed else (UNTIMED,))

    anchors = []
    for n, word in enumerate(words):
        if word.amount:
            anchors.append(
                anchor("figure", n, n, *(partial(topics.with_amount, a) for a in _readings(word.amount)))
            )
        elif word.time:
            anchors.append(anchor("figure", n, n, partial(topics.with_time, word.time)))
    for row, clause in enumerate(parts, len(words)):
        anchors.append(anchor("clause", row, clause[len(clause) // 2], topics.without_amount))
        anchors.append(Anchor("goal", row, [Topic(((HERE, "no goal"),)), *goals]))
        anchors.append(Anchor("holdable", row, [Topic(((HERE, tag),)) for tag in ("holdable", "beyond")]))
    return Chart(request, case, words, parts, anchors)


def _readings(amount: Amount) -> list[Amount]:
    if not amount.is_doubtful:
        return [amount]
    return [amount, amount._replace(value=amount.value * 1000 if amount.value < 100 else amount.value / 1000)]


def _adding(subject: Subject, sentence: Sequence[Token]) -> tuple[tuple[str, bool], ...]:
    """Only a small word tells each from together. With none, a plural noun leaves a question."""
    if any(word.says("together") or word.text in ("share", "sharing", "across") for word in sentence):
        return ("each", False), ("together", True)
    if len(subject.readings[0]) > 1 or any(
        w.says("each", "all", "nor") or w.text == "neither" for w in sentence
    ):
        return (("each", False),)
    return ("unsaid", False), ("unsaid", True)


def _topics(
    subject: Subject, says: Sequence[Callable[..., topics.Said]], sentence: Sequence[Token], case: Case
) -> Iterator[Topic]:
    readings: dict[tuple[str, ...], list[Fragment]] = defaultdict(list)
    for words in subject.readings:
        about = topics.About(case, subject.kind, words, _adding(subject, sentence))
        for tags, fragment in (said for say in says for said in say(about)):
            readings[tags].append(fragment)
    for tags, fragments in readings.items():
        question = (
            "Which one?" if len(subject.readings) > 1 else "Each, or together?" if "unsaid" in tags else ""
        )
        yield Topic(
            (*subject.marks, *((HERE, tag) for tag in tags)), tuple(fragments), question, subject.uses
        )
