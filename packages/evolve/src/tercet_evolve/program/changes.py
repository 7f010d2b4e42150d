"""The ways in which one program differs from another, each as the program with that one change undone."""

import difflib
from collections.abc import Iterator
from typing import NamedTuple

from tercet_evolve.program.source import settings_in, with_settings

SHOWN_LINES = 4


class Change(NamedTuple):
    what: str
    undone: str  # the source without it


def changes(baseline: str, winner: str) -> Iterator[Change]:
    """The whole network first, then each setting, then each stretch of code. Some may be no valid program."""
    theirs, ours = settings_in(baseline), settings_in(winner)
    old, new = (with_settings(source, {}).splitlines(keepends=True) for source in (baseline, winner))
    yield Change("the whole network", with_settings(baseline, ours))
    yield Change("all of PPO's settings", with_settings(winner, theirs))
    for name in ours | theirs:
        undone = {key: value for key, value in ours.items() if key != name}
        undone |= {name: theirs[name]} if name in theirs else {}
        yield Change(f"{name} = {ours.get(name, 'the default')}", with_settings(winner, undone))
    for kind, first, last, start, stop in difflib.SequenceMatcher(None, old, new, False).get_opcodes():
        spans = [(first, last, start, stop)]
        if last - first == stop - start:  # neighbouring lines often hold changes that stand alone
            spans = [(first + n, first + n + 1, start + n, start + n + 1) for n in range(last - first)]
        for a, b, c, d in spans if kind != "equal" else ():
            yield Change(
                _shown(old[a:b], new[c:d]), "".join(new[:c] + old[a:b] + new[d:]) + with_settings("", ours)
            )


def _shown(old: list[str], new: list[str]) -> str:
    lines = [line.strip() for line in new or old if line.strip()]
    return "without: " * (not new) + " ⏎ ".join(lines[:SHOWN_LINES]) + " …" * (len(lines) > SHOWN_LINES)
