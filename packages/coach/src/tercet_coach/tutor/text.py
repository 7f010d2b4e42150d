"""Between the grid and words: the facts that prompts are filled with, and the move in a reply."""

import re
from dataclasses import dataclass

import numpy as np
from grid2op.Observation import BaseObservation

from tercet_coach.grid.layout import Layout
from tercet_coach.grid.moves import WAIT, Move, connected

SHOWN_LINES, SHOWN_SUBSTATIONS = 5, 10
ACTION = re.compile(r"^[^\w\n]*action\W*:(.*)$", re.IGNORECASE | re.MULTILINE)
_MOVE = re.compile(r"substation (\d{1,6}) (?:merge|bus 2((?: [lgds]\d{1,6})+))")
_FORMS = "`ACTION: substation 4, bus 2: L7 L9 G1`, `ACTION: substation 4, merge` or `ACTION: wait`"


@dataclass(frozen=True)
class Line:
    name: str
    joins: tuple[int, int]
    mw: int  # from the first substation to the second
    percent: int
    overflow: int  # steps in a row
    is_out: bool


@dataclass(frozen=True)
class Element:
    name: str
    bus: int
    mw: int  # leaving the substation
    far: int | None  # for a line, the substation at its other end
    percent: int | None


@dataclass(frozen=True)
class Substation:
    number: int
    cooldown: int
    elements: list[Element]


@dataclass(frozen=True)
class Facts:
    lines: list[Line]
    loaded: list[Line]  # the worst first
    substations: list[Substation]  # near those


def facts(layout: Layout, obs: BaseObservation) -> Facts:
    lines = [
        Line(
            f"L{at}",
            (origin, far),
            round(float(obs.p_or[at])),
            round(100 * float(obs.rho[at])),
            int(obs.timestep_overflow[at]),
            not obs.line_status[at],
        )
        for at, (origin, far) in enumerate(layout.joins.tolist())
    ]
    loaded = sorted(lines, key=lambda line: -line.percent)[:SHOWN_LINES]
    shown = nearby(layout, [line.joins for line in loaded[:2]])[:SHOWN_SUBSTATIONS]
    return Facts(lines, loaded, [_substation(layout, obs, number, lines) for number in shown])


def nearby(layout: Layout, lines: list[tuple[int, int]]) -> list[int]:
    """The substations at the ends of these lines, and then their neighbours."""
    ends = [substation for joins in lines for substation in joins]
    neighbours = [other for end in ends for joins in layout.joins.tolist() if end in joins for other in joins]
    return list(dict.fromkeys(ends + neighbours))


def move_text(layout: Layout, move: Move) -> str:
    if move == WAIT:
        return "wait"
    labels = layout.labels[layout.elements(move.substation)]
    apart = " ".join(label for label, bus in zip(labels, move.buses, strict=True) if bus == 2)
    return f"substation {move.substation}, " + (f"bus 2: {apart}" if apart else "merge")


def parse_move(layout: Layout, obs: BaseObservation, reply: str) -> Move:
    """The move on the reply's last ACTION line. A ValueError tells the model what is wrong."""
    if not (lines := ACTION.findall(reply)):
        raise ValueError(f"the reply has no ACTION line, such as {_FORMS}")
    return move_in(layout, obs, lines[-1])


def move_in(layout: Layout, obs: BaseObservation, text: str) -> Move:
    words = " ".join(re.sub(r"[`*\"',:;.]", " ", text.lower()).split())
    if words == "wait":
        return WAIT
    if not (match := _MOVE.fullmatch(words)):
        raise ValueError(f"the ACTION line must read like {_FORMS}")
    substation, named = int(match[1]), (match[2] or "").upper().split()
    if substation >= layout.n_substations:
        raise ValueError(f"there is no substation {substation}")
    labels = [layout.labels[element] for element in connected(layout, obs, substation)]
    if unknown := [name for name in named if name not in labels]:
        raise ValueError(f"substation {substation} has {' '.join(labels)} in service, and no {unknown[0]}")
    return Move.of(layout, obs, substation, np.array([label in named for label in labels], dtype=bool))


def _substation(layout: Layout, obs: BaseObservation, number: int, lines: list[Line]) -> Substation:
    elements = []
    for element in connected(layout, obs, number):
        name, bus = layout.labels[element], int(obs.topo_vect[element])
        at = int(name[1:])
        if name[0] == "L":
            line = lines[at]
            mw, far = (line.mw, line.joins[1]) if line.joins[0] == number else (-line.mw, line.joins[0])
            elements.append(Element(name, bus, mw, far, line.percent))
        else:
            drawn = {"G": -obs.gen_p, "D": obs.load_p, "S": obs.storage_power}[name[0]][at]
            elements.append(Element(name, bus, round(float(drawn)), None, None))
    return Substation(number, int(obs.time_before_cooldown_sub[number]), elements)
