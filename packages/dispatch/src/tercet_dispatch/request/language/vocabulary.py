"""Match the words of `vocabulary.toml`."""

import difflib
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from tercet_core.files import read_toml

# Long words in which a slip of one letter has only one reading.
CORRECTABLE = (
    "minimise", "minimize", "voltage", "voltages", "curtailment", "batteries", "battery", "cheapest",
    "losses", "generators", "generator", "between", "tomorrow", "schedule", "deviation",
)  # fmt: skip


def match_words(text: str, start: int) -> Iterator[tuple[int, str, str]]:
    """The end, kind and value of every entry that matches at `start`, in the file's order."""
    for pattern, kind, value in _entries():
        if match := pattern.match(text, start):
            yield match.end(), kind, value


def corrected(word: str) -> tuple[str, str] | None:
    """The kind and value of a misspelt word."""
    for meant in difflib.get_close_matches(word, CORRECTABLE, n=1, cutoff=0.9):
        return max(match_words(meant, 0), key=lambda found: found[0])[1:]
    return None


@cache
def _entries() -> list[tuple[re.Pattern[str], str, str]]:
    tables = read_toml(Path(__file__).with_suffix(".toml"))
    macros = tables.pop("macros")
    word_end = r"(?:(?<!\w)|(?!\w)|(?<=\bx)(?=\d))"  # x1.1 needs no space
    return [
        (
            re.compile(f"(?:{pattern.format_map(macros).replace(' ', '[ -]')}){word_end}"),
            kind,
            value.strip("-"),
        )
        for kind, table in tables.items()
        for value, patterns in table.items()
        for pattern in patterns
    ]
