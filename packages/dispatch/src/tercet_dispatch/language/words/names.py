"""What a case's units, buses and lines are called: "dg2", "generator 2", "bus 18", "Mill Lane"."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Literal, NamedTuple

from tercet_dispatch.case import Case
from tercet_dispatch.case.feeder import NamedLoad, by_any_name
from tercet_dispatch.devices import KINDS
from tercet_dispatch.language.words.amounts import VALUES
from tercet_dispatch.language.words.lexicon import CONCEPTS, NOUNS, Atoms, atoms

Kind = Literal["device", "control", "bus", "line", "stranger"]

_BUS_NOUNS = ("bus", "node", "busbar")
_BUSES = r"(?:bus(?:es|ses)?|nodes?)"
_TWO_NUMBERS = re.compile(
    rf"(?:(?:between )?{_BUSES} ?)?(\d+)(?: ?[-/] ?| to | and )(?:{_BUSES} ?)?(\d+)(?![\w%]|[.:]\d| ?[ap]m)"
)
_BUS_LIST = re.compile(
    rf"{_BUSES} (\d+(?:(?:,? and |, ?| ?& ?| to | through |-)\d+(?![\d%]|[.:]\d| ?(?:k|[ap]m|a\b)))+)"
)
_LONG_NUMBER = re.compile(r"\d{3,}\b(?![.,:]\d| ?(?:k|a\b|amp|v\b))")
_OF_A_LINE = re.compile(
    r"\b(?:lines?|cables?|section|span|branch|tie|switch|conductor|segment|circuit"
    r"|open|close|opened|closed|amps?)\b|\d ?a\b"
)


class Name(NamedTuple):
    kind: Kind  # a stranger looks like a name, as dg3 does, but the case lacks it
    words: tuple[str, ...]  # as a spec has them: names, or one type
    form: Literal["name", "part", "one", "every"] = "name"  # a part of a name; a singular noun; a plural


def key(parts: Iterable[str]) -> str:
    """The same for CHP-1, chp 1 and "chp one"; but bus 1-2 is not bus 12."""
    kept = [str(VALUES.get(part, part)) for part in parts if part not in ("-", "_", "#")]
    return re.sub(r"(?<=\D) | (?=\D)", "", " ".join(kept))


@lru_cache(maxsize=8)
def directory(case: Case) -> dict[str, Name]:
    """Every name by its key. Where two share one, the later in this order wins."""
    found: dict[str, Name] = {}
    for spelling, name in (*_loads(case), *_parts(case), *_nouns(case), *_places(case), *_units(case)):
        found[key(spelling)] = name
    return found


def _kind(case: Case, word: str) -> Kind:
    return "device" if case.devices_called(word) else "control"


def _nouns_of(type: str) -> tuple[list[Atoms], list[Atoms]]:
    return NOUNS.get(type) or ([atoms(KINDS[type].noun)], [atoms(f"{KINDS[type].noun}s")])


def _nouns(case: Case) -> Iterator[tuple[Atoms, Name]]:
    for type in dict.fromkeys((*NOUNS, *(unit.type for unit in case.units))):
        is_here = any(unit.type == type for unit in case.units)
        for form, nouns in zip(("one", "every"), _nouns_of(type), strict=True):
            name = Name(_kind(case, type) if is_here else "stranger", (type,), form)  # type: ignore[arg-type]
            yield from ((noun, name) for noun in nouns)
    if len(case.open_lines) == 1:
        yield ("tie",), Name("line", (case.open_lines[0].name,), "part")


def _units(case: Case) -> Iterator[tuple[Atoms, Name]]:
    endings = Counter((unit.type, atoms(unit.name)[-1]) for unit in case.units)
    for unit in case.units:
        name, (*stem, last) = Name(_kind(case, unit.name), (unit.name,)), atoms(unit.name)
        if stem and (last.isdigit() or len(last) == 1) and endings[unit.type, last] == 1:
            nouns = (*_nouns_of(unit.type)[0], *_nouns_of(unit.type)[1][:2], ("set",) * (unit.type in KINDS))
            ending = last.lstrip("0") or last
            yield from (
                ((*noun, *sign, ending), name)
                for noun in nouns
                if noun
                for sign in ((), ("no",), ("number",))
            )
    spellings = Counter(key(atoms(unit.name)) for unit in case.units)
    for unit in case.units:
        is_clear = spellings[key(atoms(unit.name))] == 1
        yield atoms(unit.name), Name(_kind(case, unit.name) if is_clear else "stranger", (unit.name,))


def _parts(case: Case) -> Iterator[tuple[Atoms, Name]]:
    """A word of just one unit's name, such as "east" or "van", and never a word of the lexicon."""
    words = [
        (word, unit)
        for unit in case.units
        for word in {*re.findall(r"[a-z]{3,}|[a-z]+\d+(?= )", unit.name.lower())}
    ]
    uses = Counter(word for word, _ in words)
    for word, unit in words:
        if uses[word] == 1 and (word,) not in CONCEPTS:
            stem = re.sub(r"(?<=s)es$|(?<!s)s$", "", word)
            forms = (word, stem, f"{stem}s", f"{stem}top", f"{stem}tops", f"{stem}ern")
            yield from ((atoms(form), Name(_kind(case, unit.name), (unit.name,), "part")) for form in forms)


def _loads(case: Case) -> Iterator[tuple[Atoms, Name]]:
    """A load stands for its bus if it is alone there. A spec cannot change one of several."""
    placed = {(load.name, load.bus) for load in case.profiled_loads if isinstance(load, NamedLoad)}
    if circuit := case.phased:
        buses = {node: place.split(".")[0] for place, node in circuit.places.items()}
        nodes = zip(circuit.load_names, circuit.loads.first.tolist(), strict=True)
        placed = {(name.split(".", 1)[-1], buses[node]) for name, node in nodes if node in buses}
    counts = Counter(bus for _, bus in placed)
    for name, bus in placed:
        if len(name) > 2 and not name.isdigit() and atoms(name) not in CONCEPTS:
            yield atoms(name), Name("bus", (bus,)) if counts[bus] == 1 else Name("stranger", (name,))


def _places(case: Case) -> Iterator[tuple[Atoms, Name]]:
    buses = (*case.buses, *(case.phased.phases if case.phased else ()))
    for bus in buses:
        name, spelling = Name("bus", (bus,)), atoms(bus)
        yield from (((noun, *spelling), name) for noun in _BUS_NOUNS)
        if not re.fullmatch(r"[\d.]+|\w", bus) and spelling not in CONCEPTS:
            yield spelling, name
            yield from [(atoms(bus[:-1]), name)] * (len(bus) > 4 and bus.endswith("s"))
    for line in (*case.lines, *case.open_lines):
        if line.label and key(atoms(line.label)) not in buses:
            name = Name("line", (line.name,))
            yield ("line", *atoms(line.label)), name
            yield from [(atoms(line.label), name)] * (not line.label.isdigit())
    for phase in "abc" if case.phased else ():
        yield from (
            (spelling, Name("bus", (f"phase {phase}",))) for spelling in (("phase", phase), (phase, "phase"))
        )


@lru_cache(maxsize=8)
def line_names(case: Case) -> dict[str, str]:
    """Each line's own name, by any that it answers to, in lower case."""
    return {name.lower(): line.name for name, line in by_any_name([*case.lines, *case.open_lines]).items()}


def line_between(case: Case, one: str, other: str) -> Name | None:
    line = line_names(case).get(f"{one}-{other}".lower())
    return Name("line", (line,)) if line else None


def match_numbered(text: str, start: int, case: Case) -> tuple[int, Name] | None:
    """Lines and buses that go by numbers, which only the words around them tell from times and amounts."""
    if (match := _TWO_NUMBERS.match(text, start)) and (line := line_between(case, match[1], match[2])):
        is_timed = re.search(r"(?:from|between|\d ?a|amps|hours?) $", text[max(0, start - 8) : start])
        is_told = not is_timed and any(
            start - 24 <= m.start() and m.end() <= match.end() + 16 for m in _OF_A_LINE.finditer(text)
        )
        is_no_time = max(int(match[1]), int(match[2])) > 24 and re.fullmatch(r"\d+-\d+", match[0])
        if is_told or is_no_time or match[0].startswith("between b"):
            return match.end(), line
    if match := _BUS_LIST.match(text, start):
        runs = re.findall(r"(\d+)(?:(?: to | through |-)(\d+))?", match[1])
        buses = [str(n) for a, b in runs for n in range(int(a), min(int(b or a), int(a) + 200) + 1)]
        if buses and all(map(case.buses_called, buses)):
            return match.end(), Name("bus", tuple(buses))
    if (match := _LONG_NUMBER.match(text, start)) and case.buses_called(match[0]):
        return match.end(), Name("bus", (match[0],))
    return None
