"""What each name may stand for: alone, narrowed by a place or a size, in a list, or with exceptions."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tercet_dispatch.case import Case, Control
from tercet_dispatch.devices import Device
from tercet_dispatch.language.tuned.options import HERE, Mark
from tercet_dispatch.language.words.clauses import next_in_list, sentence_around
from tercet_dispatch.language.words.names import Name
from tercet_dispatch.language.words.scanner import Token

_ROLES = {
    "soc": "storage",
    "on": "generator",
    "curtailed_kw": "renewable",
    "drawn_kwh": "fleet",
    "shed_kw": "shed",
}
ROLES = (*_ROLES.values(), "other")
_EXTREMES = {
    "p_max_kw": (
        ("smaller", "small", "smallest", "little"),
        ("bigger", "big", "biggest", "larger", "large", "largest"),
    ),
    "cost_per_kwh": (("cheaper", "cheap"), ("dearer", "expensive", "costlier", "pricier")),
}


class Subject(NamedTuple):
    kind: str
    readings: tuple[tuple[str, ...], ...]  # several for "the battery", where there are two
    marks: tuple[Mark, ...]
    uses: tuple[int, ...] = ()


def role(device: Device) -> str:
    return next((name for quantity, name in _ROLES.items() if device.has(quantity)), "other")


def subjects(words: Sequence[Token], case: Case) -> list[Subject]:
    """Those that are named, and then those that may go without saying."""
    alone = {n: [*_alone(words, n, case)] for n, word in enumerate(words) if _name(word, case)}
    found = [subject for some in alone.values() for subject in some]
    found += [subject for n in alone for subject in _lists(words, n, alone)]
    for name in ROLES[:-1]:
        if types := tuple({_word(case, d.type): None for d in case.devices if role(d) == name}):
            found.append(Subject("device", (types,), ((HERE, f"any {name}"),)))
    return [*found, Subject("feeder", ((),), ((HERE, "the feeder"),))]


def _name(word: Token, case: Case) -> Name | None:
    """A bare number may be a bus, as in "the bakery at 24"."""
    number = word.text.removeprefix("at ")
    return word.name or (
        Name("bus", (number,), "part") if number.isdigit() and case.buses_called(number) else None
    )


def _word(case: Case, type: str) -> str:
    units = case.units_called(type)
    return units[0].name if len(units) == 1 else type


def _marks(n: int, how: str, other: int | None = None) -> tuple[Mark, ...]:
    qualifier: tuple[Mark, ...] = () if other is None else ((n, "qualifier", other),)
    return (HERE, "subject", n), (HERE, f"of {how}"), (n, f"as {how}"), *qualifier


def _alone(words: Sequence[Token], n: int, case: Case) -> Iterator[Subject]:
    name = _name(words[n], case)
    if name is None or name.kind == "stranger":
        return
    if name.form in ("name", "part"):
        yield Subject(name.kind, (name.words,), _marks(n, "named"), (n,))
        if name.kind == "bus" and (here := case.devices_at(name.words[0])):
            yield Subject(
                "device", (tuple(device.name for device in here),), _marks(n, "what stands there"), (n,)
            )
        return
    units = case.units_called(name.words[0])
    if len(units) == 1:
        yield Subject(name.kind, ((units[0].name,),), _marks(n, "named"), (n,))
        return
    sentence = sentence_around(words, n)
    is_mass = (
        words[n].text == name.words[0] or words[n - 1].text != "the"
    )  # "no diesel", but not "the diesel"
    if name.form == "every" or is_mass or any(words[m].says("all", "each") for m in sentence):
        yield Subject(name.kind, (name.words,), _marks(n, "every"), (n,))
    if name.form == "one":
        beside = [words[m] for m in sentence if -2 <= m - n <= 3 and m != n]
        told = [unit for unit in units if any(_points_at(word, unit, units, case) for word in beside)]
        yield Subject(name.kind, tuple((unit.name,) for unit in told or units), _marks(n, "which"), (n,))
    for m, word in enumerate(words):
        picked = [unit.name for unit in units if _points_at(word, unit, units, case)]
        if m != n and abs(m - n) < 12 and picked and not (word.name and word.name.kind == name.kind):
            yield Subject(name.kind, (tuple(picked),), _marks(n, "narrowed", m), (n, m))
        if m != n and picked and word.name and len(picked) < len(units):
            following = next_in_list(words, m)
            picked += words[following].name.words if following else ()  # type: ignore[union-attr]
            if rest := tuple(unit.name for unit in units if unit.name not in picked):
                yield Subject(name.kind, (rest,), _marks(n, "the rest", m), (n, m))


def _points_at(word: Token, unit: Device | Control, units: Sequence[Device | Control], case: Case) -> bool:
    if name := _name(word, case):
        places = {place for bus in name.words if name.kind == "bus" for place in case.buses_called(bus)}
        return unit.name in name.words or not places.isdisjoint(case.buses_called(unit.bus))
    if not isinstance(unit, Device):
        return False
    if word.amount:
        return word.amount[:2] in ((unit.p_max_kw, "kW"), (getattr(unit, "capacity_kwh", None), "kWh"))
    for column, extremes in _EXTREMES.items():
        values = sorted(getattr(other, column) or 0 for other in units)
        for adjectives, (value, runner_up) in zip(extremes, (values[:2], values[:-3:-1]), strict=True):
            if word.text in adjectives:
                return value != runner_up and getattr(unit, column) == value
    return False


def _lists(words: Sequence[Token], n: int, alone: dict[int, list[Subject]]) -> Iterator[Subject]:
    """Every run of a list from this name on, and the pair that it makes with a like name further off."""
    members, last = [n], n
    while (following := next_in_list(words, last)) is not None:
        members.append(last := following)
        yield from _joined(members, alone, "a list")
    later = [m for m in alone if m > n and alone[m] and alone[n] and alone[m][0].kind == alone[n][0].kind]
    if later and len(members) == 1:
        yield from _joined([n, later[0]], alone, "a pair")


def _joined(members: list[int], alone: dict[int, list[Subject]], how: str) -> Iterator[Subject]:
    if all(alone[m] and len(alone[m][0].readings) == 1 for m in members):
        names = tuple({word: None for m in members for word in alone[m][0].readings[0]})
        if len(names) > 1:
            yield Subject(
                alone[members[0]][0].kind, (names,), _marks(members[0], how, members[-1]), tuple(members)
            )
