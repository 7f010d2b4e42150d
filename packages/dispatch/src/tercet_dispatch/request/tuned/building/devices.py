"""Which devices a clause is about. A clause that names none may lean on the one before."""

import re
from collections.abc import Sequence

from tercet_dispatch.case import Case
from tercet_dispatch.devices import Device
from tercet_dispatch.request.tuned.building.places import bus_named, digits, places
from tercet_dispatch.request.tuned.clause import Clause, DoubtError, found
from tercet_dispatch.request.tuned.pieces import Piece

THINGS = ("device", "type")


def devices(clause: Clause, earlier: Sequence[Clause], case: Case, implied: str | None) -> list[str]:
    """Names and types, as a spec writes them. `implied` is the only type that the clause could be about."""
    if clause.of(*THINGS):
        return _named(clause, case)
    ratings = [place for place in places(clause) if place.kind == "amount" and place.value.unit]
    if places(clause) != ratings:
        return [_unit_at(clause, place, case) for place in places(clause)]
    lender = next((other for other in reversed(earlier) if other.of(*THINGS)), None)
    if lender and _leans_on(clause, lender, earlier, implied):
        names = _named(lender, case)
        if len(names) > 1 and not clause.says("plural_pronoun"):
            raise DoubtError(clause, "it could mean any of the devices named before. Name the unit")
        if not all(_is_rated(unit, rating) for rating in ratings for unit in case.devices_called(names[0])):
            raise DoubtError(clause, f"that is not the rating of {names[0]}")
        return names
    if ratings or implied is None or not case.devices_called(implied):
        raise DoubtError(clause, "it does not name a device of the case")
    one_was_named = any(piece.value.type == implied for other in earlier for piece in other.of("device"))
    if one_was_named and len(case.devices_called(implied)) > 1 and not clause.says("every"):
        raise DoubtError(clause, "it could mean the unit named before, or all. Name it")
    return [implied]


def _leans_on(clause: Clause, lender: Clause, earlier: Sequence[Clause], implied: str | None) -> bool:
    distance = clause.sentence - lender.sentence
    sentence = [clause, *(other for other in earlier if other.sentence == clause.sentence > lender.sentence)]
    if clause.says("plural_pronoun") or any(other.says("pronoun") for other in sentence):
        return distance <= 1 or clause.kind == lender.kind == "outage"
    types = {thing.value.type if thing.kind == "device" else thing.value for thing in lender.of(*THINGS)}
    is_about_others = implied is not None and (implied not in types or lender.kind == "outage")
    return distance == 0 and not is_about_others and not clause.says("every")


def _unit_at(clause: Clause, place: Piece, case: Case) -> str:
    """As in "the plant at bus 50"."""
    units = [*case.devices_at(bus_named(clause, place, case))]
    if len(units) != 1 or not found("unit_at", clause.before(place)):
        raise DoubtError(clause, "it names a place, but not one device there")
    return units[0].name


def _named(clause: Clause, case: Case) -> list[str]:
    spared = {name for thing in clause.playing("spared") for name in _resolved(clause, thing, case)}
    things = clause.playing("subject")
    types_of_units = {thing.value.type for thing in things if thing.kind == "device"}

    def only_describes(thing: Piece) -> bool:  # "the generators dg1 and dg2"
        is_narrowed = _locators(clause, thing) or found("some_of", clause.before(thing))
        return thing.value in types_of_units and not is_narrowed

    names = [name for thing in things if not only_describes(thing) for name in _resolved(clause, thing, case)]
    units = [unit.name for name in names for unit in case.devices_called(name)]
    if not names or not spared < {*units}:
        raise DoubtError(clause, "it is not clear which units are meant. Name them")
    return [unit for unit in units if unit not in spared] if spared else list(dict.fromkeys(names))


def _resolved(clause: Clause, thing: Piece, case: Case) -> list[str]:
    units = (thing.value,) if thing.kind == "device" else case.devices_called(thing.value)
    if not units:
        raise DoubtError(clause, f"{case.name} has no device of type {thing.value}")
    if locators := _locators(clause, thing):
        return [_located(clause, thing, units, locator, case) for locator in locators]
    if thing.kind == "device":
        return [thing.value.name]
    before = clause.before(thing)
    if found("larger", before) or found("smaller", before):
        return [_by_size(clause, units, largest=bool(found("larger", before)))]
    if found("some_of", before) or _counts_only_some(clause, thing, len(units)):
        raise DoubtError(clause, "it does not say which units. Name them")
    if len(units) > 1 and not _is_generic(clause, thing):
        names = " or ".join(unit.name for unit in units)
        raise DoubtError(clause, f"it could mean {names}. Name the unit, or use the plural")
    return [thing.value]


def _counts_only_some(clause: Clause, thing: Piece, units: int) -> bool:
    """As "two of the solar farms" does, unlike "the two batteries" and "any one plant"."""
    return any(
        not found("quantifier", clause.before(count))
        and not (count.value.value == units and found("all_of", clause.before(count)))
        for count in clause.playing("count")
        if count.end < thing.start
    )


def _is_generic(clause: Clause, thing: Piece) -> bool:
    """Whether a noun stands for every unit of its type: "batteries", "storage", "battery charging"."""
    before, after = clause.before(thing), clause.after(thing)
    if re.search("[^s]s$", thing.text) or found("quantifier", before):
        return True
    if found("mass", thing.text) or found("level_noun", after):
        return True
    return not re.search(r"\b(the|an?)$", before) and bool(
        found("mass_unless_the", thing.text) or found("power_noun", after)
    )


def _by_size(clause: Clause, units: Sequence[Device], largest: bool) -> str:
    """The unit that is the largest, or the smallest, by every rating that tells units apart."""
    ratings = [
        (unit.p_max_kw, unit.stores_kwh or 0, 0 if unit.p_max_kw else unit.q_max_kvar) for unit in units
    ]
    extreme = tuple(map(max if largest else min, zip(*ratings, strict=True)))
    if ratings.count(extreme) != 1:
        raise DoubtError(clause, "their ratings do not single out one unit. Name it")
    return units[ratings.index(extreme)].name


def _locators(clause: Clause, thing: Piece) -> list[Piece]:
    """The buses and numbers that pick out a device: "the battery at bus 32", "the 800 kW diesel"."""

    def owners(locator: Piece) -> list[Piece]:
        following = clause.pieces[clause.pieces.index(locator) + 1 :][:1]
        before = [other for other in clause.of(*THINGS) if other.start < locator.start]
        return [other for other in following if other.kind in THINGS] or before[-1:] or clause.of(*THINGS)

    return [locator for locator in places(clause) if thing in owners(locator)]


def _located(clause: Clause, thing: Piece, units: Sequence[Device], locator: Piece, case: Case) -> str:
    between = clause.before(locator).removeprefix(clause.before(thing))
    if locator.kind == "amount" and locator.value.unit:
        is_a_rating = locator.start < thing.start or found("own_rating", clause.before(locator))
        matching = [unit for unit in units if is_a_rating and _is_rated(unit, locator)]
    elif locator.kind == "bus" or found("at_a_bus", between):
        matching = [unit for unit in units if unit in case.devices_at(bus_named(clause, locator, case))]
    else:  # "generators 1 and 2"
        matching = [
            unit for unit in units if thing.kind == "type" and unit.name == f"{unit.type}{digits(locator)}"
        ]
    if len(matching) != 1:
        raise DoubtError(clause, f'"{thing.text}" with "{locator.text}" is not one device of {case.name}')
    return matching[0].name


def _is_rated(unit: Device, rating: Piece) -> bool:
    ratings = ((unit.p_max_kw, "kW"), (unit.stores_kwh, "kWh"), (unit.q_max_kvar, "kvar"))
    return (rating.value.value, rating.value.unit) in ratings
