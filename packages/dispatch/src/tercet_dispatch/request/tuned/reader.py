"""Tag a request, build its spec in code, and accept it only if every check agrees."""

import logging
import os
import re
import threading
from collections.abc import Collection, Iterator, Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from tercet_core import InputError
from tercet_core.installs import missing
from tercet_dispatch.case import DATA, Case
from tercet_dispatch.language.reading import Objection, Reading, RefusalError, check_length
from tercet_dispatch.request.audit import doubt_of_plan, doubt_of_requirement
from tercet_dispatch.request.sense import contradictions, same_meaning
from tercet_dispatch.request.tuned.building import as_spec, statements
from tercet_dispatch.request.tuned.card import base_folder, read_card
from tercet_dispatch.request.tuned.checks import check_agreement, check_days, check_reach, check_wording
from tercet_dispatch.request.tuned.clause import Clause, DoubtError, respective
from tercet_dispatch.request.tuned.labels import PROFILES
from tercet_dispatch.request.tuned.pieces import Piece, split
from tercet_dispatch.request.tuned.tags import UNSURE, Tags
from tercet_dispatch.spec import Problem, pose

if TYPE_CHECKING:
    from tercet_dispatch.request.tuned.network import Network

logger = logging.getLogger("tercet.dispatch")

READER = "the offline tuned reader"
ADAPTER = DATA / "reader"
EXTRA = ("torch", "transformers", "peft")
INSTALL_TARGET = "./packages/dispatch[local]"
PASSAGE_PIECES = 80  # few requests in training were longer
_loading = threading.Lock()


def is_installed() -> bool:
    return all(map(find_spec, EXTRA))


def read_by_tuned(request: str, case: Case, adapter: Path = ADAPTER) -> Reading:
    """Raises `RefusalError` unless the tagger is sure, and every clause and number is accounted for."""
    check_length(request)
    if not is_installed():
        raise missing("The tuned reader", INSTALL_TARGET)
    with _loading:
        network, known = _load(adapter)
    pieces = split(request, case)
    try:
        tags = Tags(pieces, network.scores([[piece.shown for piece in part] for part in _passages(pieces)]))
        return accept(tags, request, case, known)
    except DoubtError as doubt:
        words = doubt.clause and doubt.clause.quote(request)
        raise RefusalError(READER, [Objection(words or request, doubt.why)]) from None


def accept(tags: Tags, request: str, case: Case, known: Collection[str]) -> Reading:
    tags.check_confidence()
    clauses = list(respective(tags.best))
    said = statements(clauses, case)
    check_wording(clauses, request, known)
    check_days(clauses, case)
    _audit(clauses, request, case)
    notes = list(check_reach(clauses, request))
    problem = _problem(clauses, case)
    for clause, rival in tags.rivals():
        try:
            other = _problem(list(respective(rival)), case)
        except DoubtError:
            continue
        if not same_meaning(problem, other):
            raise DoubtError(clause, UNSURE)
    check_agreement(clauses, said, request, case)
    for why in contradictions(problem):
        raise DoubtError(None, why)
    remarks = [clause.quote(request) for clause in clauses if clause.kind == "aside"]
    remarks += [piece.text for c in clauses if c.kind != "aside" for piece in c.playing("background")]
    notes += [f'"{words}" is background, and asks for nothing.' for words in remarks if words]
    return Reading(request, problem.spec, READER, notes=tuple(notes))


def _audit(clauses: Sequence[Clause], request: str, case: Case) -> None:
    for clause in (clause for clause in clauses if not clause.is_remark):
        words, is_forecast = clause.quote(request), clause.kind in PROFILES
        values = " ".join(piece.text for piece in clause.pieces if piece.value)
        if clause.can_be_timed or is_forecast:
            doubt = doubt_of_requirement(words, case, is_forecast, read=re.findall(r"\w+", values))
        else:
            doubt = doubt_of_plan(words, case)
        if doubt:
            raise DoubtError(clause, doubt)


def _problem(clauses: Sequence[Clause], case: Case) -> Problem:
    try:
        return pose(case, as_spec(statements(clauses, case), case), origin="it does not fit the case")
    except InputError as error:
        raise DoubtError(None, str(error)) from None


def _passages(pieces: Sequence[Piece]) -> Iterator[Sequence[Piece]]:
    """Whole sentences, as many at a time as the tagger is used to."""
    while len(pieces) > PASSAGE_PIECES:
        stops = [index + 1 for index, piece in enumerate(pieces[:PASSAGE_PIECES]) if piece.kind == "stop"]
        if not stops:
            raise DoubtError(None, "a sentence is too long. Give each requirement its own")
        yield pieces[: stops[-1]]
        pieces = pieces[stops[-1] :]
    yield pieces


@cache
def _load(adapter: Path) -> "tuple[Network, frozenset[str]]":
    card = read_card(adapter)
    logger.info("Loading the tuned reader.")
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    base_folder(card.base_model)  # so that a missing one is reported before torch is imported
    from tercet_dispatch.request.tuned.network import Network

    return Network.tuned(adapter, card), frozenset(card.words.split())
