"""The wordings of `lexicon.toml`, keyed by the runs of letters and digits that they are made of."""

import re
import tomllib
from pathlib import Path

ATOM = re.compile(r"[^\W\d_]+(?:'(?:t|d|m|ll|ve|re)\b)?|'s\b|\d+|\S|\n")

_TABLES = tomllib.loads(Path(__file__).with_name("lexicon.toml").read_text(encoding="utf-8"))

Atoms = tuple[str, ...]


def atoms(text: str) -> Atoms:
    return tuple(ATOM.findall(text.lower()))


def _wordings(listed: str) -> list[Atoms]:
    return [atoms(" ".join(wording.split())) for wording in listed.split(",")]


CONCEPTS: dict[Atoms, frozenset[str]] = {}
for _concept, _listed in _TABLES["concepts"].items():
    for _wording in _wordings(_listed):
        CONCEPTS[_wording] = CONCEPTS.get(_wording, frozenset()) | {_concept}
PLAIN = {" ".join(wording) for wording in _wordings(_TABLES["plain"]["words"])}
NOUNS = {kind: (_wordings(one), _wordings(every)) for kind, (one, every) in _TABLES["nouns"].items()}
AMOUNTS = {wording: value for listed, value in _TABLES["amounts"].items() for wording in _wordings(listed)}
