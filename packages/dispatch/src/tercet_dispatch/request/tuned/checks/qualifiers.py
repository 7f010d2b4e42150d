"""A word beside a quantity, a unit, a place or a time can change what it is: "fault current", "near bus 18".

Such words are too many to list, so wherever the grammar allows it the lists hold the harmless ones instead.
"""

from itertools import pairwise

from tercet_dispatch.request.tuned.building.places import places
from tercet_dispatch.request.tuned.clause import Clause, DoubtError, found, pattern
from tercet_dispatch.request.tuned.labels import BANS, PROFILES

_HARMLESS = ("function_word", "plain_qualifier", "not", "order", "max_anywhere", "min_anywhere")


def check_qualifiers(clause: Clause) -> None:
    if word := _on_the_quantity(clause) or _on_the_manner(clause) or _on_a_place_or_time(clause):
        raise DoubtError(clause, f'nothing in the reading accounts for "{word}"')


def _on_the_quantity(clause: Clause) -> str | None:
    """As in "heat output" and "no fast charging"."""
    if not clause.can_be_timed:
        return None
    for piece, noun in pairwise(clause.pieces):
        is_a_word = piece.kind == "word" and not piece.value and piece.text.isalpha()
        if not is_a_word or not found("qualified", noun.text):
            continue
        opens_a_phrase = piece == clause.pieces[0] or found("opens_a_noun", clause.before(piece))
        if opens_a_phrase and not any(found(sign, piece.text) for sign in _HARMLESS):
            return piece.text
    return found("qualified_ban", clause.wording) if clause.kind in BANS and not clause.of("amount") else None


def _on_the_manner(clause: Clause) -> str | None:
    """As in "dg1 is out briefly"."""
    if not clause.can_be_timed and clause.kind not in PROFILES:
        return found("adverb_of_a_time", pattern("plain_adverb").sub("", clause.wording))
    return found("adverb", pattern("plain_adverb").sub("", clause.plain_wording))


def _on_a_place_or_time(clause: Clause) -> str | None:
    """As in "beyond line 6-7" and "sometime between 9 and 11 am"."""
    if clause.kind in ("voltage", "current") and (named := places(clause)):
        before, after = clause.before(named[0]), clause.after(named[-1])
        if words := found("relative_to_a_place", before) or found("and_its_surroundings", after):
            return words
    return found("loose_time", clause.wording)
