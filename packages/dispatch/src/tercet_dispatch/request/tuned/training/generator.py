"""Labelled requests, drawn from a phrase bank. `datasets/reader/README.md` describes the bank's notation."""

import hashlib
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from random import Random

import numpy as np
from numpy.typing import NDArray

from tercet_core import InputError
from tercet_core.files import read_toml
from tercet_dispatch.case import Case
from tercet_dispatch.request.tuned.labels import KINDS, OUTPUTS, REFUSALS, REMARKS, ROLES, ROLES_OF
from tercet_dispatch.request.tuned.pieces import Piece, split

SLOPPY_SHARE = 0.15  # of requests
TYPO_RATE, DROP_RATE = 0.1, 0.5  # in those, of long words and of articles

Node = tuple[str, str, tuple[tuple["Node", ...], ...]]  # what it is, its name or text, and its alternatives
Seen = dict[tuple[str, str, bool], set[str]]
_ASK_FOR_NOTHING = {*REMARKS, *REFUSALS}
_MARKUP = re.compile(r"(\\.|\{\w+\}|\[\w+\]|[\[<]\w+:|[()|\]>])")


@dataclass(frozen=True)
class Tag:
    kind: str
    role: str | None
    opens: bool


@dataclass(frozen=True)
class Example:
    request: str
    pieces: list[Piece]
    tags: list[Tag]

    @property
    def scores(self) -> NDArray[np.float64]:
        """What a tagger that is sure of these tags would give."""
        chosen = [{f"kind:{tag.kind}", f"role:{tag.role}", "opens" * tag.opens} for tag in self.tags]
        return np.array([[20.0 if output in own else -20.0 for output in OUTPUTS] for own in chosen])


@dataclass
class _Draft:
    text: str = ""
    labels: list[tuple[int, str, str | None]] = field(
        default_factory=list
    )  # clause, kind, role; by character
    clause: int = 0
    kind: str = "aside"


class Bank:
    def __init__(self, folder: Path) -> None:
        self._tables: dict[str, dict[str, list[str]]] = {}
        for path in sorted(folder.glob("*.toml")):
            for name, table in read_toml(path).items():
                if name != "any" and name not in KINDS:
                    raise InputError(f"{path}: [{name}] is not a kind of clause.")
                self._tables.setdefault(name, {}).update(table)
        if "request" not in self._tables.get("any", {}):
            raise InputError(f"{folder}: not a phrase bank, since no file in it defines any.request.")
        self.words: set[str] = set()  # those that it uses in requirements
        self._walk(_parse("{request}"), {"aside"}, {})  # a rare phrase must not fail late in training

    @property
    def sha256(self) -> str:
        return hashlib.sha256(json.dumps(self._tables, sort_keys=True).encode()).hexdigest()

    def examples(self, case: Case, seed: int) -> Iterator[Example]:
        """An endless stream, the same for the same seed."""
        random = Random(seed)
        while True:
            example = self.example("{request}", case, random, sloppy=random.random() < SLOPPY_SHARE)
            if example.pieces:
                yield example

    def example(self, phrase: str, case: Case, random: Random, sloppy: bool = False) -> Example:
        draft = _Draft()
        self._write(_parse(phrase), draft, random, sloppy, None, None)
        pieces = split(draft.text, case)
        return Example(draft.text, pieces, list(_tags(pieces, draft)))

    def _write(
        self,
        nodes: tuple[Node, ...],
        draft: _Draft,
        random: Random,
        sloppy: bool,
        kind: str | None,
        role: str | None,
    ) -> None:
        for what, name, options in nodes:
            if what == "text":
                text = _with_slips(name, random) if sloppy and role is None else name
                draft.text += text
                draft.labels += [(draft.clause, kind or draft.kind, role)] * len(text)
            elif what == "clause":
                draft.clause, draft.kind = draft.clause + 1, name
            else:
                chosen = (
                    _parse(random.choice(self._phrases(name, draft.kind)))
                    if what == "phrase"
                    else random.choice(options)
                )
                self._write(
                    chosen,
                    draft,
                    random,
                    sloppy,
                    name if what == "kind" else kind,
                    name if what == "role" else role,
                )

    def _walk(self, nodes: tuple[Node, ...], kinds: set[str], seen: Seen, refused: bool = False) -> set[str]:
        """Look up every phrase that can be reached, and note its words. Returns the kinds it can end in."""
        for what, name, options in nodes:
            if what == "text" and not refused and not kinds <= _ASK_FOR_NOTHING:
                self.words.update(re.findall(r"[a-z]+", name.lower()))
            elif what == "clause":
                kinds = {name}
            elif what == "phrase":
                for kind in (kind for kind in kinds if (name, kind, refused) not in seen):
                    phrases = map(_parse, self._phrases(name, kind))
                    ends = [self._walk(phrase, {kind}, seen, refused) for phrase in phrases]
                    seen[name, kind, refused] = set().union(*ends)
                kinds = set().union(*(seen[name, kind, refused] for kind in kinds))
            elif options:
                inner = refused or (what == "kind" and name in REFUSALS)
                kinds = set().union(*(self._walk(option, kinds, seen, inner) for option in options))
        return kinds

    def _phrases(self, name: str, kind: str) -> list[str]:
        """A kind's own phrases come first, then those of the kind that it is `like`, then the shared ones."""
        own = self._tables.get(kind, {})
        for table in (own, *(self._tables[other] for other in own.get("like", ())), self._tables["any"]):
            if name in table:
                return table[name]
        raise InputError(f"the phrase bank has no {{{name}}} for a clause of the kind {kind}.")


@cache
def _parse(phrase: str) -> tuple[Node, ...]:
    stack: list[tuple[str, str, list[list[Node]]]] = [("", "", [[]])]
    for part in filter(None, _MARKUP.split(phrase)):
        if not _MARKUP.fullmatch(part) or part[0] == "\\":
            stack[-1][2][-1].append(("text", part.removeprefix("\\"), ()))
        elif part == "|":
            stack[-1][2].append([])
        elif part in ")]>" and len(stack) > 1:
            what, name, options = stack.pop()
            stack[-1][2][-1].append((what, name, tuple(map(tuple, options))))
        elif part[0] != "{" and part != "(" and part[1:-1] not in (ROLES if part[0] == "<" else KINDS):
            raise InputError(f"the phrase {phrase!r} has an unknown or stray {part!r}.")
        elif part[-1] in "(:":
            stack.append(({"(": "group", "[": "kind", "<": "role"}[part[0]], part[1:-1], [[]]))
        else:
            stack[-1][2][-1].append(("phrase" if part[0] == "{" else "clause", part[1:-1], ()))
    if len(stack) > 1 or len(stack[0][2]) > 1:
        raise InputError(f"the phrase {phrase!r} leaves a bracket open, or has a | outside brackets.")
    return tuple(stack[0][2][0])


def _with_slips(text: str, random: Random) -> str:
    def slip(match: re.Match[str]) -> str:
        word = match[0]
        if word in ("the", "'"):
            return "" if random.random() < DROP_RATE else word
        if random.random() >= TYPO_RATE:
            return word
        at = random.randrange(1, len(word) - 1)
        one, other = word[at], word[at + 1]
        return word[:at] + random.choice([other, one + one + other, other + one]) + word[at + 2 :]

    return re.sub(r"\b(?:the\b|[a-z]{5,}\b|')", slip, text)


def _tags(pieces: list[Piece], draft: _Draft) -> Iterator[Tag]:
    last = -1
    for piece in pieces:
        clause, kind, role = draft.labels[piece.start]
        role = role or draft.labels[piece.end - 1][2]
        roles = ROLES_OF.get(piece.kind, (None,))
        if role not in roles:
            role = "count" if piece.kind == "amount" and piece.text.isalpha() else roles[0]
        yield Tag(kind, role, opens=clause != last)
        last = clause
