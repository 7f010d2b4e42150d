"""A word that the tagger never met may name something that the case lacks."""

import difflib
import re
from collections.abc import Collection

from tercet_dispatch.request.tuned.building.places import places
from tercet_dispatch.request.tuned.clause import Clause, DoubtError, found
from tercet_dispatch.request.tuned.labels import OBJECTIVES, PROFILES


def check_names(clause: Clause, request: str, known: Collection[str]) -> None:
    """`known` holds the words of the requirements that the tagger was trained on."""
    for index, piece in enumerate(clause.pieces):
        if piece.kind != "word" or piece.value:
            continue
        written, stem = request[piece.start : piece.end], piece.text.partition("'")[0]
        if re.search(r"\d", stem):
            raise DoubtError(clause, f'"{written}" is not a name in the case, nor a number that can be read')
        if index and stem.isalpha() and stem not in known and _is_a_name(clause, index, written):
            is_a_typo = len(stem) > 4 and difflib.get_close_matches(stem, known, 1, 0.85)
            if not is_a_typo:
                raise DoubtError(clause, f'the case has nothing called "{written}"')


def _is_a_name(clause: Clause, index: int, written: str) -> bool:
    """Whether to skip the word would widen the clause: "the north battery", "the voltage at the marina"."""
    if clause.is_remark or clause.kind in OBJECTIVES:
        return False
    if any(following.kind == "type" for following in clause.pieces[index + 1 : index + 2]):
        return True
    holds_everywhere = clause.kind in ("voltage", "current") and not places(clause)
    is_a_noun = written.istitle() or bool(found("before_a_noun", clause.before(clause.pieces[index])))
    if clause.kind == "outage" and clause.of("device"):  # "dg1 and the crane", but not "the crew has dg1 off"
        piece = clause.pieces[index]
        return is_a_noun and bool(
            found("list_joint", clause.before(piece)) or found("listed", clause.after(piece))
        )
    return is_a_noun and (holds_everywhere or clause.kind in ("outage", *PROFILES))
