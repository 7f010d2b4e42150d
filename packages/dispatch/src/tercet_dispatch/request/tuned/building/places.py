"""Which buses or lines a clause is about. A clause that names none may lean on the one before."""

from collections.abc import Sequence

from tercet_dispatch.case import Case
from tercet_dispatch.request.tuned.clause import Clause, DoubtError, found
from tercet_dispatch.request.tuned.pieces import Piece


def buses(clause: Clause, earlier: Sequence[Clause], case: Case) -> list[str | None]:
    """One None stands for all."""
    source = _placed_clause(clause, earlier, "voltage")
    if source is None:
        return [None]
    named = places(source)
    for place in named[1:]:
        if not found("list_joint", source.before(place)) or _follows_hyphen(source, place):
            raise DoubtError(clause, "it could mean these buses, or all between them. List each one")
    return [bus_named(source, place, case) for place in named]


def lines(clause: Clause, earlier: Sequence[Clause], case: Case) -> list[str | None]:
    """One None stands for all."""
    source = _placed_clause(clause, earlier, "current")
    if source is None:
        return [None]
    ends = [bus_named(source, place, case) for place in places(source)]
    names = ["-".join(ends[index : index + 2]) for index in range(0, len(ends), 2)]
    if missing := [name for name in names if name not in case.lines_by_name]:
        raise DoubtError(clause, f"{missing[0]} is not a closed line of {case.name}")
    return [case.lines_by_name[name].name for name in names]


def check_at_substation(clause: Clause, case: Case) -> None:
    if any(bus_named(clause, place, case) != case.slack_bus for place in places(clause)):
        raise DoubtError(clause, "import and export are measured only at the substation")


def places(clause: Clause) -> list[Piece]:
    return [piece for piece in clause.pieces if piece.kind == "bus" or piece in clause.playing("name")]


def bus_named(clause: Clause, place: Piece, case: Case) -> str:
    name: str = place.value if place.kind == "bus" else digits(place)
    if not case.buses_called(name):
        raise DoubtError(clause, f'"{place.text}" is not a bus of {case.name}')
    return name


def digits(number: Piece) -> str:
    """Bus seventy-nine is bus 79."""
    return f"{number.value.value:g}" if number.text[0].isalpha() and not number.value.unit else number.text


def _placed_clause(clause: Clause, earlier: Sequence[Clause], kind: str) -> Clause | None:
    """The clause that says where a limit on the network holds, or None if it holds everywhere."""
    if places(clause):
        if clause.says("everywhere" if kind == "voltage" else "every_line"):
            raise DoubtError(clause, "it speaks both of one place and of all")
        return clause
    if clause.says("everywhere"):
        return None
    points_back = clause.says("pronoun") or clause.says("plural_pronoun")
    is_elliptical = not clause.says(f"names_{kind}")
    near = [other for other in earlier if clause.sentence - other.sentence <= 1 and places(other)]
    near = [other for other in near if points_back or not other.of("device", "type")]
    if near and (points_back or (is_elliptical and near[-1].kind in (kind, "aside"))):
        return near[-1]
    is_of_something = points_back or clause.says("keep_something")
    if is_elliptical and is_of_something and not any(other.says(kind) for other in earlier[-2:]):
        raise DoubtError(clause, "it does not say where")
    if any(other.kind == "aside" for other in near) or clause.says("one_place"):
        raise DoubtError(clause, "it could mean one place, or all. Name the place, or say everywhere")
    return None


def _follows_hyphen(clause: Clause, place: Piece) -> bool:
    return clause.pieces[clause.pieces.index(place) - 1].text == "-"
