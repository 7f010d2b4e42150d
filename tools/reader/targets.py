"""A label is only a spec. These are the ways of choosing topics and timings that lead to it."""

from collections.abc import Iterator, Sequence

from tercet_dispatch.language.grammar import Fragment
from tercet_dispatch.language.meaning import Demand, Demands, demands
from tercet_dispatch.language.tuned.anchors import PART, REMARK, Anchor, Chart
from tercet_dispatch.language.tuned.timings import timed

MOST_WAYS = 48
_TELLING = {
    "goal": ("cost", "loss", "peak", "curtail", "carbon", "voltage"),
    "clause": ("out", "not", "import", "export", "charge", "discharge", "curtail", "reactive"),
}

Pick = tuple[int, int]  # a topic and a timing
Option = tuple[Pick, Demands, frozenset[int]]  # and what it demands, and the tokens that it uses
Way = tuple[Pick, ...]  # one for each anchor


def targets(chart: Chart, specs: Sequence[Fragment]) -> list[Way]:
    return list({way: None for spec in specs for way in _ways(chart, spec)})


def _ways(chart: Chart, spec: Fragment) -> Iterator[Way]:
    wanted = demands([spec], chart.case)
    cost = ("objective", "cost", "", "")
    is_default = spec["objective"] == "cost"
    ways: list[tuple[Way, Demands, frozenset[int]]] = [((), {}, frozenset())]
    options = _nearest(chart, [[*_options(chart, anchor, wanted, is_default)] for anchor in chart.anchors])
    for number, some in enumerate(options):
        ways = [
            ((*way, pick), _joined([met, more]) if more else met, used | uses)
            for way, met, used in ways
            for pick, more, uses in some
        ]
        if len(some) > 1:
            to_come = _joined([met for later in options[number + 1 :] for _, met, _ in later])
            ways = [w for w in ways if _is_whole(_joined([w[1], to_come]), wanted, is_default and cost)]
            ways = sorted(ways, key=lambda way: sum(topic > 0 for topic, _ in way[0]) - 2 * len(way[1]))[
                :MOST_WAYS
            ]
    ways = [way for way in ways if _is_whole(way[1], wanted, is_default and cost)]
    # Words that name cost are its goal, wherever the label allows.
    for way, _, used in [way for way in ways if cost in way[1]] or ways:
        picks = zip(chart.anchors, way, strict=True)
        yield tuple(
            (PART, 0) if a.kind == "figure" and p[0] == REMARK and a.row in used else p for a, p in picks
        )


def _nearest(chart: Chart, options: list[list[Option]]) -> list[list[Option]]:
    """Any clause could be made to say anything. Those that hold its words are the ones that do."""

    def remoteness(anchor: Anchor, uses: frozenset[int]) -> int:
        span = chart.span(anchor.row)
        has_word = (
            any(chart.words[n].says(*_TELLING[anchor.kind]) for n in span)
            if anchor.kind in _TELLING
            else True
        )
        return 0 if anchor.kind == "figure" else 2 * uses.isdisjoint(span) + (not has_word)

    least: dict[frozenset[object], int] = {}
    rated = [
        [(o, frozenset(o[1].items()), remoteness(a, o[2])) for o in some]
        for a, some in zip(chart.anchors, options, strict=True)
    ]
    for _, met, far in (each for some in rated for each in some):
        least[met] = min(far, least.get(met, far))
    return [[option for option, met, far in some if not met or far <= max(least[met], 1)] for some in rated]


def _is_whole(met: Demands, wanted: Demands, optional: object) -> bool:
    return all(met.get(demand) == steps for demand, steps in wanted.items() if demand != optional)


def _joined(several: Sequence[Demands]) -> Demands:
    joined: Demands = {}
    for demand, steps in (pair for some in several for pair in some.items()):
        joined[demand] = joined.get(demand, 0) | steps
    return joined


def _options(chart: Chart, anchor: Anchor, wanted: Demands, is_default: bool) -> Iterator[Option]:
    yield (REMARK, 0), {}, frozenset()
    kinds = {_kind(demand) for demand in wanted}
    numbers = {0.0, *(abs(value) for *_, value in wanted if isinstance(value, float))}
    for number, topic in enumerate(anchor.topics):
        for fragment in topic.readings:
            if fragment.get("objective") == "cost" and is_default and not _names_cost(chart, anchor):
                continue
            if any(number not in numbers for number in _numbers(fragment)):
                continue
            untimed = demands([fragment], chart.case)
            is_price = "price" in fragment and any(demand[0] == "price" for demand in wanted)
            if not is_price and (not untimed or any(_kind(demand) not in kinds for demand in untimed)):
                continue
            for when, timing in enumerate(anchor.timings):
                met = demands([placed], chart.case) if (placed := timed(fragment, timing, chart.case)) else {}
                if met and all(steps & ~wanted.get(demand, 0) == 0 for demand, steps in met.items()):
                    yield (number, when), met, frozenset((*topic.uses, *timing.uses))


def _numbers(fragment: Fragment) -> list[float]:
    """One of a rule's bounds, for a quick test that it is among the label's."""
    return [
        float(f"{abs(rule.get('max', rule.get('min'))):.4g}")
        for rule in fragment.get("rules", ())[:1]
        if rule.get("min") != -rule.get("max", 0) and ("min" in rule) != ("max" in rule)
    ]


def _kind(demand: Demand) -> tuple[object, ...]:
    """What is left of a demand without its time."""
    what, *rest = demand
    return what[:2] if isinstance(what, tuple) else what, *rest


def _names_cost(chart: Chart, anchor: Anchor) -> bool:
    return any(chart.words[n].says("cost") for n in chart.span(anchor.row))
