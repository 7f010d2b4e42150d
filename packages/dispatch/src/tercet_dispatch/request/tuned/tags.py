"""From the tagger's scores to clauses: the likeliest reading, and its rivals."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from tercet_dispatch.request.tuned.clause import Clause, DoubtError, joined
from tercet_dispatch.request.tuned.labels import KINDS, REFUSALS, REMARKS, ROLES, ROLES_OF
from tercet_dispatch.request.tuned.pieces import Piece

RIVAL = 0.3  # a tag this likely is a reading of its own, which must lead to the same spec
STRAY = 0.6  # one word this likely to belong to a refused or an overlooked clause stops the reading
UNSURE = "the reader is not sure what this means"

Floats = NDArray[np.float64]
_ACCEPTED = len(KINDS) - len(REFUSALS)  # the refusals come last


class Tags:
    def __init__(self, pieces: Sequence[Piece], scores: Floats) -> None:
        self._pieces = tuple(pieces)
        self._kinds = _log_softmax(scores[:, : len(KINDS)])
        self._role_scores = scores[:, len(KINDS) : -1]
        self._opens = scores[:, -1]
        self._is_mark = np.array(
            [piece.kind in ("word", "stop") and not piece.shown[0].isalnum() for piece in pieces]
        )
        self.best = self._cut(self._opens)

    def check_confidence(self) -> None:
        """Raises `DoubtError` where a clause, or a word of it, may ask for what the best reading lacks."""
        for index, (clause, rows) in enumerate(self._placed()):
            of_words, of_clause = np.exp(self._kinds[rows]), self._chances(rows)
            refused = of_words[:, _ACCEPTED:]
            if refused.sum(axis=1).max() > STRAY or of_clause[_ACCEPTED:].sum() > RIVAL:
                raise DoubtError(clause, REFUSALS[KINDS[_ACCEPTED + refused.sum(axis=0).argmax()]])
            beside = {other.kind for other in self.best[max(index - 1, 0) : index + 2]}
            elsewhere = [kind not in (*REMARKS, "plan", *beside) for kind in KINDS]
            # Words that name nothing may as well belong to the clause beside them.
            names_something = clause.of("device", "type", "bus", "amount", "time")
            asking = [kind not in (*REMARKS, *(() if names_something else beside)) for kind in KINDS]
            if of_words[:, elsewhere].max() > STRAY or (clause.is_remark and of_clause[asking].sum() > RIVAL):
                raise DoubtError(clause, UNSURE)

    def rivals(self) -> Iterator[tuple[Clause, list[Clause]]]:
        """Each clause that is in doubt, with the whole reading as it would otherwise be."""
        start = 0
        for index, (clause, rows) in enumerate(self._placed()):
            others = [
                replace(clause, kind=KINDS[k])
                for k in np.flatnonzero(self._chances(rows)[:_ACCEPTED] > RIVAL)
            ]
            for offset in range(len(clause.pieces)):
                for role in self._roles(start + offset)[1:]:
                    others.append(
                        replace(clause, roles=(*clause.roles[:offset], role, *clause.roles[offset + 1 :]))
                    )
                if abs(self._opens[start + offset]) < np.log(1 / RIVAL - 1):
                    turned = self._opens.copy()
                    turned[start + offset] = -1e3 if offset == 0 else 1e3
                    yield clause, self._cut(turned)
            yield from (
                (clause, [*self.best[:index], other, *self.best[index + 1 :]])
                for other in others
                if other != clause
            )
            start += len(clause.pieces)

    def _cut(self, opens: Floats) -> list[Clause]:
        """The likeliest clauses, each of one kind, by Viterbi's algorithm."""
        kinds = self._kinds[:, :_ACCEPTED]
        totals, starts = kinds[0], np.zeros(_ACCEPTED, dtype=int)
        last_clause = [(int(totals.argmax()), 0)]  # of the best reading that ends at each piece
        for index in range(1, len(kinds)):
            afresh = totals.max() + opens[index]
            starts = np.where(afresh > totals, index, starts)
            totals = np.maximum(totals, afresh) + kinds[index]
            last_clause.append((int(totals.argmax()), int(starts[totals.argmax()])))
        clauses, end = [], len(kinds)
        while end:
            kind, start = last_clause[end - 1]
            roles = tuple(self._roles(index)[0] for index in range(start, end))
            opening = next((i for i in range(start, end) if self._pieces[i].kind != "stop"), start)
            sentence = sum(piece.kind == "stop" for piece in self._pieces[:opening])
            clauses.append(Clause(KINDS[kind], self._pieces[start:end], roles, sentence))
            end = start
        return joined(clauses[::-1])

    def _roles(self, index: int) -> Sequence[str | None]:
        """The likeliest role of a piece, and then its rivals."""
        if not (roles := ROLES_OF.get(self._pieces[index].kind)):
            return [None]
        chances = np.exp(_log_softmax(self._role_scores[index, [ROLES.index(role) for role in roles]]))
        return [roles[i] for i in np.argsort(-chances) if chances[i] > min(RIVAL, chances.max() / 2)]

    def _placed(self) -> Iterator[tuple[Clause, NDArray[np.intp]]]:
        """Each clause of the best reading with the rows of its words, punctuation aside."""
        edges = np.cumsum([0, *(len(clause.pieces) for clause in self.best)])
        for clause, (start, end) in zip(self.best, pairwise(edges), strict=True):
            rows = np.arange(start, end)
            yield clause, rows if self._is_mark[rows].all() else rows[~self._is_mark[rows]]

    def _chances(self, rows: NDArray[np.intp]) -> Floats:
        return np.exp(_log_softmax(self._kinds[rows].mean(axis=0)))


def _log_softmax(scores: Floats) -> Floats:
    return np.asarray(scores - np.logaddexp.reduce(scores, axis=-1, keepdims=True))
