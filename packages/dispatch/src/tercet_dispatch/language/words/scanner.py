"""Cut a request into tokens. Nothing is skipped."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path

from rapidfuzz import process
from rapidfuzz.distance import OSA

from tercet_dispatch.case import Case
from tercet_dispatch.language.words.amounts import Amount, match_amount
from tercet_dispatch.language.words.lexicon import AMOUNTS, ATOM, CONCEPTS, NOUNS
from tercet_dispatch.language.words.names import Name, directory, key, line_between, match_numbered
from tercet_dispatch.language.words.times import Time, match_time

VOCABULARY = (
    Path(__file__).parents[1] / "tuned" / "vocab.txt"
)  # words that are spelt rightly, so never mended
MOST_ATOMS = 7  # in a name or a wording

_PLAIN = str.maketrans("‐‑‒–—−’‘“”～\t\r\xa0\u202f\u2009", "------''\"\"~     ")
_BULLET = re.compile(r"(?:[-*•·]|\d{1,2}[.)]) ")
_DATE = re.compile(r"\d{4}-\d\d-\d\d|\d\d?/\d\d?(?:/\d{2,4})?(?= \d\d?:)|\d\d?[/.]\d\d?[/.]\d{2,4}")
_SPOKEN = (
    "until",
    "before",
    "after",
    "between",
    "from",
    "midnight",
    "morning",
    "evening",
    "afternoon",
    "percent",
)

Meaning = Amount | Time | Name | frozenset[str]


@dataclass(frozen=True)
class Token:
    meaning: Meaning  # for a word, the concepts that it stands for, if any
    start: int  # in the request
    end: int
    text: str  # in lower case, with slips mended

    @property
    def amount(self) -> Amount | None:
        return self.meaning if isinstance(self.meaning, Amount) else None

    @property
    def time(self) -> Time | None:
        return self.meaning if isinstance(self.meaning, Time) else None

    @property
    def name(self) -> Name | None:
        return self.meaning if isinstance(self.meaning, Name) else None

    def says(self, *concepts: str) -> bool:
        return isinstance(self.meaning, frozenset) and not self.meaning.isdisjoint(concepts)


def tokens(request: str, case: Case) -> list[Token]:
    """At each place the longest meaning wins, and of those the first."""
    text, starts, ends = _plain(request, case)
    found: list[Token] = []
    position = 0
    while atom := ATOM.search(text, position):
        position, meaning = max(_meanings(text, atom.start(), case), key=lambda pair: pair[0])
        found.append(Token(meaning, starts[atom.start()], ends[position - 1], text[atom.start() : position]))
        _join_line(found, case)
    return found


def says(words: Sequence[Token], *concepts: str) -> bool:
    return any(word.says(*concepts) for word in words)


def quote(request: str, some: Sequence[Token]) -> str:
    return request[some[0].start : some[-1].end].strip(" \t\r\n,;:")


def _meanings(text: str, start: int, case: Case) -> Iterator[tuple[int, Meaning]]:
    is_bullet = (start == 0 or text[start - 1] == "\n") and _BULLET.match(text, start)
    if plain := is_bullet or _DATE.match(text, start):
        yield from filter(None, [case.days > 1 and match_time(text, start, case)])
        yield start + len(plain[0].rstrip()), frozenset()
        return
    if numbered := match_numbered(text, start, case):
        yield numbered
        return
    yield from filter(None, [match_time(text, start, case), match_amount(text, start)])
    parts: list[str] = []
    for atom in ATOM.finditer(text, start):
        parts.append(atom[0])
        if len(parts) > MOST_ATOMS or (atom[0] == "\n" and len(parts) > 1):
            break
        if atom[0] not in "-_#" and parts[0] not in "-_#" and not _starts_a_figure(text, atom, start, case):
            if name := directory(case).get(key(parts)):
                yield atom.end(), name
            elif atom[0].isdigit() and _names_a_stranger(text, parts, atom, case):
                yield atom.end(), Name("stranger", (text[start : atom.end()],))
        spelling = (
            tuple(part for part in parts if part != "-")
            if parts[0].isalpha() and atom[0] != "-"
            else tuple(parts)
        )
        if spelling in AMOUNTS:
            yield atom.end(), Amount(*AMOUNTS[spelling])
        if spelling in CONCEPTS or len(parts) == 1:
            yield atom.end(), CONCEPTS.get(spelling, frozenset())


def _starts_a_figure(text: str, atom: re.Match[str], start: int, case: Case) -> bool:
    """In "PV 2 MW" and "battery 1 pm to 3 pm", the digit is not part of a name."""
    if re.match(r"[.,:]\d", text[atom.end() : atom.end() + 2]) and atom[0].isdigit():
        return True
    if atom.start() == start or text[atom.start() - 1] != " " or not key([atom[0]]).isdigit():
        return False
    amount = match_amount(text, atom.start())
    return bool(match_time(text, atom.start(), case) or (amount and amount[1].unit not in ("", "A")))


def _names_a_stranger(text: str, parts: list[str], number: re.Match[str], case: Case) -> bool:
    noun = directory(case).get(key(parts[:-1])) if parts[-2:-1] != [] else None
    is_attached = " " not in text[number.start() - 2 : number.start()]
    return bool(noun and noun.form != "name" and is_attached) or parts[:-1] in (["bus"], ["node"])


def _join_line(found: list[Token], case: Case) -> None:
    """Two buses, as in "Quay-N5" and "between Quay and N5", are the line that joins them."""
    if len(found) < 3 or found[-2].text not in ("-", "to", "/", "and"):
        return
    if found[-2].text == "and" and "between" not in (token.text for token in found[-5:-3]):
        return
    ends = [t.name.words[0] if t.name and t.name.kind == "bus" else t.text for t in (found[-3], found[-1])]
    if (found[-3].name or found[-1].name) and (line := line_between(case, *ends)):
        found[-3:] = [Token(line, found[-3].start, found[-1].end, " ".join(t.text for t in found[-3:]))]


def _plain(request: str, case: Case) -> tuple[str, list[int], list[int]]:
    """In lower case, with plain dashes, single spaces and slips mended; and each character's origin."""
    text, starts, ends = "", [], []
    for piece in re.finditer(r"[^\W\d_]{4,}(?:'t)?| *\n\s*| +|.", request.translate(_PLAIN), re.DOTALL):
        plain = "\n" if "\n" in piece[0] else " " if piece[0].isspace() else _mended(piece[0].lower(), case)
        text += plain
        starts += [min(piece.start() + n, piece.end() - 1) for n in range(len(plain))]
        ends += [*(min(piece.start() + n, piece.end()) for n in range(1, len(plain))), piece.end()]
    return text, starts, ends


def _mended(word: str, case: Case) -> str:
    """A word that nobody writes is the one word of ours that it is a single slip away from."""
    if (
        len(word) < 4
        or "'" in word
        or word in _known()
        or word in _vocabulary(case)
        or word in directory(case)
    ):
        return word
    near = process.extract(word, _vocabulary(case), scorer=OSA.distance, score_cutoff=1 + (len(word) > 9))
    nearest = [meant for meant, slips, _ in near if slips == near[0][1] and meant[0] == word[0]]
    return min(nearest, key=len) if nearest and len({meant[:4] for meant in nearest}) == 1 else word


@cache
def _known() -> frozenset[str]:
    return frozenset(VOCABULARY.read_text(encoding="utf-8").split())


@lru_cache(maxsize=8)
def _vocabulary(case: Case) -> tuple[str, ...]:
    nouns = [noun for forms in NOUNS.values() for form in forms for noun in form]
    names = [ATOM.findall(name.lower()) for name in (*(unit.name for unit in case.units), *case.buses)]
    words = {word for wording in (*CONCEPTS, *nouns, *names, _SPOKEN) for word in wording}
    return tuple(sorted(word for word in words if len(word) > 4 and word.isalpha()))
