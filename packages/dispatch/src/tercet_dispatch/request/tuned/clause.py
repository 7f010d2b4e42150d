"""A run of pieces that the tagger takes for one statement."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path

from tercet_core.files import read_toml
from tercet_dispatch.request.tuned.labels import BANS, CHANGES, MEASURES, OBJECTIVES, PROFILES, REMARKS, SIDES
from tercet_dispatch.request.tuned.pieces import Piece

_SIGNS = {"amount": "#", "time": "@time", "device": "@device", "bus": "@bus"}
_COUNTS = ("zero", "one", "two", "three", "four")  # which are as often words as numbers


@dataclass(frozen=True)
class Clause:
    kind: str
    pieces: tuple[Piece, ...]
    roles: tuple[str | None, ...]
    sentence: int

    def of(self, *kinds: str) -> list[Piece]:
        """Its pieces of these kinds, less the numbers and times that are only background."""
        pairs = zip(self.pieces, self.roles, strict=True)
        return [piece for piece, role in pairs if piece.kind in kinds and role != "background"]

    def playing(self, *roles: str) -> list[Piece]:
        return [piece for piece, role in zip(self.pieces, self.roles, strict=True) if role in roles]

    @property
    def is_remark(self) -> bool:
        return self.kind in REMARKS

    @property
    def can_be_timed(self) -> bool:
        return self.kind in ("outage", *MEASURES, *BANS)

    @cached_property
    def wording(self) -> str:
        return wording(self.pieces)

    @cached_property
    def plain_wording(self) -> str:
        """Without courtesies, whose "if" and "don't" mean nothing."""
        return pattern("polite").sub("", self.wording)

    def before(self, piece: Piece) -> str:
        return wording(self.pieces[: self.pieces.index(piece)])

    def after(self, piece: Piece) -> str:
        return wording(self.pieces[self.pieces.index(piece) + 1 :])

    def says(self, sign: str) -> bool:
        return found(sign, self.wording) is not None

    def without(self, pieces: Iterable[Piece]) -> "Clause":
        starts = {piece.start for piece in pieces}
        kept = [index for index, piece in enumerate(self.pieces) if piece.start not in starts]
        return replace(
            self, pieces=tuple(self.pieces[i] for i in kept), roles=tuple(self.roles[i] for i in kept)
        )

    def quote(self, request: str) -> str:
        return request[self.pieces[0].start : self.pieces[-1].end].lstrip(" \n.,;:").rstrip(" \n.,;:-")


class DoubtError(Exception):
    """The clause does not have exactly one meaning."""

    def __init__(self, clause: Clause | None, why: str) -> None:
        super().__init__(why)
        self.clause, self.why = clause, why


def joined(clauses: Iterable[Clause]) -> list[Clause]:
    whole: list[Clause] = []
    for clause in clauses:
        if whole and _goes_on(whole[-1], clause):
            last = whole.pop()
            clause = replace(last, pieces=last.pieces + clause.pieces, roles=last.roles + clause.roles)
        whole.append(clause)
    return whole


def _goes_on(last: Clause, clause: Clause) -> bool:
    """Two parts of one kind are one clause unless each has a subject: "dg1 tripped, so leave it out"."""
    if all(piece.kind == "stop" or piece.text in ("and", "but", "so", ",") for piece in clause.pieces):
        return True
    if last.kind != clause.kind:
        return False
    if clause.is_remark:
        return last.sentence == clause.sentence and len(clause.pieces) <= 2 and clause.says("likewise")
    is_heading = last.wording.endswith((":", ";")) and not last.of(*_SIGNS, "type")
    lacks_its_number = last.kind in (*MEASURES, *PROFILES) and not last.playing(*SIDES, *CHANGES)
    is_bare = not clause.of("amount", "device", "type", "bus")
    is_part = last.sentence == clause.sentence and (lacks_its_number or is_bare)
    completes = lacks_its_number and not clause.of("device", "type", "bus") and not clause.playing("name")
    return is_heading or is_part or completes or clause.kind in OBJECTIVES


def respective(clauses: Iterable[Clause]) -> Iterator[Clause]:
    """Makes two clauses of "dg1 and dg2 at most 1 MW and 600 kW respectively"."""
    for clause in clauses:
        units, bounds = clause.of("device"), clause.playing(*SIDES)
        if not (clause.says("respectively") and len(units) == len(bounds) > 1):
            yield clause
            continue
        lists = [p for p in clause.pieces for run in (units, bounds) if run[0].start <= p.start < run[-1].end]
        for pair in zip(units, bounds, strict=True):
            yield clause.without(piece for piece in lists if piece not in pair)


def wording(pieces: Iterable[Piece]) -> str:
    """The text that `signs.toml` is matched against: without hyphens, and with a sign for each value."""
    words = (p.text if p.text in _COUNTS else _SIGNS.get(p.kind, p.shown) for p in pieces)
    return " ".join(word.replace("-", " ") for word in words if word != "-")


def found(sign: str, text: str) -> str | None:
    """The first words in the text that match this entry of `signs.toml`."""
    match = pattern(sign).search(text)
    return match[0] if match else None


@cache
def pattern(sign: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![\w'])(?:{'|'.join(_signs()[sign])})(?![\w'])")


@cache
def _signs() -> dict[str, list[str]]:
    return read_toml(Path(__file__).with_name("signs.toml"))
