"""A list of sentences, each as its part of a spec, with some taken out or replaced."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from itertools import product

from tercet_dispatch.case import Case
from tercet_dispatch.language.grammar import Fragment, read_sentence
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


def ways_with(
    new: Fragment, old: Sequence[Fragment], case: Case
) -> Iterator[tuple[str, list[Fragment], list[Fragment]]]:
    """Each way in which a new sentence could stand to the old: its name, what stays, and what is added."""
    mine = {matter: steps for piece in _pieces(new, case) for matter, steps in _matters(piece, case).items()}
    rest, rivals = split(old, lambda piece: not mine.keys().isdisjoint(_matters(piece, case)), case)
    yield "instead", rest, [new]
    times = [(steps, mine[m]) for rival in rivals for m, steps in _matters(rival, case).items() if m in mine]
    if "scale" in new and rivals and "scale" in rivals[0]:
        yield (
            "on top",
            rest,
            [{"scale": {k: round(by * rivals[0]["scale"][k], 6) for k, by in new["scale"].items()}}],
        )
    elif any(was & ~now for was, now in times):
        yield "as well", [*old], [new]
    elif any(was != now for was, now in times) and "rules" in new:
        whens = [
            {k: rule[k] for k in (*_WHEN, "take") if k in rule} for r in rivals for rule in r.get("rules", ())
        ]
        yield "at the old time", rest, [{"rules": [rule | when for rule in new["rules"]]} for when in whens]


def _matters(piece: Fragment, case: Case) -> dict[Hashable, int]:
    """What it is about, whatever its figure, with the steps in which it holds."""
    if whole := piece.keys() & {"objective", "island", *_WHEN}:
        return dict.fromkeys({"window" if key == "days" else key for key in whole}, 1)
    for word, change in piece.get("set", {}).items():
        return {(word, column): steps_of(change, case) for column in change if column not in _WHEN}
    is_outage = " out of service" in sentences(piece, case)[0]
    any_factor = {"scale": dict.fromkeys(piece["scale"], 2)} if "scale" in piece else piece
    found = demands([any_factor], case).items()
    return {
        (what[:2] if isinstance(what, tuple) else what, name, side, is_outage): steps
        for (what, name, side, _), steps in found
    }


def _pieces(part: Fragment, case: Case) -> list[Fragment]:
    """One for each unit, column and side, so that changing one leaves the rest."""

    def names(of: str | list[str]) -> list[str]:
        called = (
            (w, case.devices_called(w) or case.controls_called(w))
            for w in ([of] if isinstance(of, str) else of)
        )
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
