"""A list of sentences, each as its part of a spec, with some taken out or replaced."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from itertools import product

from tercet_dispatch.case import Case
from tercet_dispatch.clock import DAY, clock, parse_clock, stretches
from tercet_dispatch.language.grammar import Fragment, as_list, read_sentence
from tercet_dispatch.language.meaning import demands, steps_of
from tercet_dispatch.spec import Spec
from tercet_dispatch.spec.printing import sentences

_WHEN = ("window", "days")


def parts(spec: Spec, case: Case) -> list[Fragment]:
    return [read_sentence(sentence) for sentence in sentences(spec, case)]


def split(
    old: Sequence[Fragment], goes: Callable[[Fragment], bool], case: Case
) -> tuple[list[Fragment], list[Fragment]]:
    """What stays, and the pieces that go. A sentence that loses no piece stays whole."""
    staying, going = [], []
    for part in old:
        pieces = _pieces(part, case)
        going += (lost := [*filter(goes, pieces)])
        staying += [piece for piece in pieces if piece not in lost] if lost else [part]
    return staying, going


def has_rival(new: Fragment, old: Sequence[Fragment], case: Case) -> bool:
    """Whether any of the old sentences is about the same thing."""
    _, staying, _ = next(ways_with(new, old, case))
    return staying != [*old]


def ways_with(
    new: Fragment, old: Sequence[Fragment], case: Case
) -> Iterator[tuple[str, list[Fragment], list[Fragment]]]:
    """Each way in which a new sentence could stand to the old: its name, what stays, and what is added."""
    mine = {matter: steps for piece in _pieces(new, case) for matter, steps in _matters(piece, case).items()}
    rest, rivals = split(old, lambda piece: not mine.keys().isdisjoint(_matters(piece, case)), case)
    yield "instead", rest, [new]
    times = [(steps, mine[m]) for rival in rivals for m, steps in _matters(rival, case).items() if m in mine]
    if "objective" in new and rivals and rivals != [new]:
        ranks = [part["objective"] for part in (*rivals, new)]
        yield "after it", rest, [{"objective": [r for some in ranks for r in as_list(some)]}]
    if "scale" in new and rivals and "scale" in rivals[0]:
        both = {name: round(by * rivals[0]["scale"][name], 6) for name, by in new["scale"].items()}
        yield "on top", rest, [{"scale": both}]
    elif new.keys() & {"scale", "adjust"} and any(was & now for was, now in times):
        yield "on top", [*old], [new]
    if any(was & ~now for was, now in times):
        left = [_outside(rival, new, case) for rival in rivals]
        yield "as well", [*old] if None in left else rest + [p for some in left for p in some or ()], [new]
    elif any(was != now for was, now in times) and "rules" in new:
        whens = [
            {k: rule[k] for k in (*_WHEN, "take") if k in rule} for r in rivals for rule in r.get("rules", ())
        ]
        moved = {str(when): {"rules": [rule | when for rule in new["rules"]]} for when in whens}
        yield "at the old time", rest, [*moved.values()]


def is_outage(piece: Fragment, case: Case) -> bool:
    return " out of service" in sentences(piece, case)[0]


def _outside(old: Fragment, new: Fragment, case: Case) -> list[Fragment] | None:
    """The old limit or forecast in the hours that the new one leaves to it. None where they just add up."""
    if "scale" in old:
        old = {"adjust": [{"forecast": name, "factor": by} for name, by in old["scale"].items()]}
    key = "rules" if "rules" in old else "adjust"
    if key not in old or key not in new or is_outage(old, case):
        return None
    was, now = old[key][0], new[key][0]
    edges = [timed["window"] for timed in (was, now) if "window" in timed]
    if was.get("take", "each") != "each" or (case.days > 1 and any(end < start for start, end in edges)):
        return None
    days, taken = _days(was, case), _days(now, case)
    hours = [{"window": [clock(a), clock(b + 1)]} for a, b in _runs(_minutes(was) - _minutes(now))]
    whens: list[Fragment] = [{"days": run} for run in _runs(days - taken)]
    whens += [each | ({"days": run} if days - taken else {}) for run in _runs(days & taken) for each in hours]
    return [{key: [was | when]} for when in whens]


def _runs(numbers: set[int]) -> list[list[int]]:
    return [[*run] for run in stretches(sorted(numbers))]


def _days(timed: Fragment, case: Case) -> set[int]:
    first, last = timed.get("days") or (1, case.days)
    return {*range(first, last + 1)}


def _minutes(timed: Fragment) -> set[int]:
    start, end = map(parse_clock, timed.get("window") or ("00:00", "24:00"))
    return {minute % DAY for minute in range(start, end if start < end else end + DAY)}


def resets(new: Fragment, old: Sequence[Fragment], case: Case) -> bool:
    """Whether it sets a column that an old sentence has set."""
    mine = {matter for piece in _pieces(new, case) for matter in _matters(piece, case) if "set" in piece}
    return any(mine & _matters(piece, case).keys() for part in old for piece in _pieces(part, case))


def _matters(piece: Fragment, case: Case) -> dict[Hashable, int]:
    """What it is about, whatever its figure, with the steps in which it holds."""
    if whole := piece.keys() & {"objective", "island", *_WHEN}:
        return dict.fromkeys({"window" if key == "days" else key for key in whole}, 1)
    for word, change in piece.get("set", {}).items():
        return {(word, column): steps_of(change, case) for column in change if column not in _WHEN}
    is_out = is_outage(piece, case)
    any_factor = {"scale": dict.fromkeys(piece["scale"], 2)} if "scale" in piece else piece
    found = demands([any_factor], case).items()
    return {
        (what[:2] if isinstance(what, tuple) else what, name, side, is_out): steps
        for (what, name, side, _), steps in found
    }


def _pieces(part: Fragment, case: Case) -> list[Fragment]:
    """One for each unit, column and side, so that changing one leaves the rest."""

    def names(of: str | list[str]) -> list[str]:
        called = ((w, case.units_called(w)) for w in ([of] if isinstance(of, str) else of))
        return [name for word, units in called for name in [unit.name for unit in units] or [word]]

    for word in part.get("unavailable", ()):
        return [{"unavailable": [name]} for name in names(word)]
    for word, most in part.get("max_operations", {}).items():
        return [{"max_operations": {name: most}} for name in names(word)]
    for word, change in part.get("set", {}).items():
        when = {key: change[key] for key in _WHEN if key in change}
        return [
            {"set": {name: {c: change[c], **when}}}
            for name, c in product(names(word), change)
            if c not in when
        ]
    if not (rules := part.get("rules")) or rules[0].get("total"):
        return [part]
    is_band = {"min", "max"} <= rules[0].keys() and rules[0]["min"] != rules[0]["max"]
    whose = [{"of": name} for name in names(rules[0].get("of", []))] or [{}]
    return [
        {"rules": [{key: value for key, value in rule.items() if key != other_side} | of for rule in rules]}
        for of, other_side in product(whose, ("max", "min") if is_band else [None])
    ]
