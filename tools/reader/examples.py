"""A labelled request as the arrays that training needs."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from reader.targets import targets
from tercet_dispatch.case import Case
from tercet_dispatch.language.tuned.anchors import Chart, chart
from tercet_dispatch.language.tuned.network import kind_of
from tercet_dispatch.language.tuned.options import HERE, LINKS
from tercet_dispatch.language.tuned.subjects import role

Numbers = NDArray[np.int32]


@dataclass
class Example:
    texts: list[str]
    nouns: list[str | None]  # what a name is, to stand in for it now and then
    kinds: list[str]
    clauses: list[range]
    sentences: list[int]
    tags: list[str]
    marks: Numbers  # each: option, row, tag or link, and the other row or -1
    groups: Numbers  # of each option: the options of a group compete
    ways: list[Numbers]  # each: the options that together give the label
    holdable: Numbers  # where there is no way, at least one of these options is wrong


def examples(entry: dict[str, Any], case: Case) -> Iterator[Example]:
    """A request with several readings is one example for each, so that the network learns to doubt."""
    charted = chart(entry["request"], case)
    labels = (
        [[entry["spec"], *entry.get("also", ())]]
        if entry["spec"]
        else [[r] for r in entry.get("readings", ())]
    )
    for specs in labels or [[]]:
        yield _example(charted, specs)


def _example(charted: Chart, specs: list[dict[str, Any]]) -> Example:
    tags: dict[str, int] = {}
    marks: list[tuple[int, ...]] = []
    groups: list[int] = []
    firsts = []
    for number, anchor in enumerate(charted.anchors):
        firsts.append((len(groups), len(groups) + len(anchor.topics)))
        for group, options in enumerate(
            ([t.marks for t in anchor.topics], [t.marks for t in anchor.timings]), 2 * number
        ):
            for option in options:
                for row, tag, *other in option:
                    column = LINKS.index(tag) if other else tags.setdefault(tag, len(tags))
                    marks.append((len(groups), anchor.row if row == HERE else row, column, *(other or [-1])))
                groups.append(group)
    ways = [
        np.array(
            [
                option
                for anchor, (topics, timings), (topic, timing) in zip(
                    charted.anchors, firsts, way, strict=True
                )
                for option in (topics + topic, timings + timing)[: 1 + bool(anchor.topics[topic].readings)]
            ],
            dtype=np.int32,
        )
        for way in targets(charted, specs)
    ]
    case, words = charted.case, charted.words
    return Example(
        [word.text for word in words],
        [
            _noun(word.name.kind, word.name.words[0], case)
            if word.name and word.name.form == "name"
            else None
            for word in words
        ],
        [kind_of(word, case) for word in words],
        charted.clauses,
        charted.sentences,
        list(tags),
        np.array(marks, dtype=np.int32),
        np.array(groups, dtype=np.int32),
        ways,
        np.array(
            [first for a, (first, _) in zip(charted.anchors, firsts, strict=True) if a.kind == "holdable"],
            dtype=np.int32,
        ),
    )


def _noun(kind: str, word: str, case: Case) -> str:
    return role(case.devices_called(word)[0]) if kind == "device" else kind
