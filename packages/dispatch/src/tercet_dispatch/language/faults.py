"""What is plainly wrong in a request. An exact error serves it better than the tuned reader's guess."""

import re
from collections.abc import Iterator

from tercet_dispatch.case import Case
from tercet_dispatch.language.conclusion import spec_of
from tercet_dispatch.language.grammar import FormError, SentenceError, read_sentence, split_sentences
from tercet_dispatch.language.reading import Objection
from tercet_dispatch.language.words.scanner import tokens

MOST_FIGURES = 30  # the tuned reader's work grows with their square or faster
_UNREADABLE = {
    r"(?<![\w:.+-])(?:2[5-9]:\d\d|24:(?!00)\d\d|\d\d?:[6-9]\d)(?![\d:])": (
        "it is no time of day. Give one from 00:00 to 24:00"
    ),
    r"(?<![\w.])[\d.]+[eE][-+]?\d+(?= ?(?:[kKmM]?[wWvVA]|%|p\.?u))": "it has an exponent. Give it in full",
    r"(?<![\w/.])(?:[123]/[2348]|\d+['’]\d{3})(?= ?[kKmM][wWvV])": (
        "it is no plain number. Give it as 0.5 or 1500"
    ),
    r"(?i)\d* ?[½¼¾]|\d ?(?:gw|k)\b|million [km]?w|and (?:a|three) quarters? [km]|watts? and a half": (
        "this reader cannot tell that amount. Give it in digits and kW, such as 1500 kW"
    ),
    r"(?i)\b\w+ hundred hours|\b(?:(?:five|ten|twenty(?:[- ]five)?) past \w+"
    r"|(?:half|quarter) (?:past|to) (?:noon|mid\w+))": (
        "this reader cannot tell that time. Give it in digits, such as 17:20"
    ),
    r"\d(?:[, ]?\d{3}){30,}": "it is too large. Give a smaller number",
}


def unreadable_figures(request: str, case: Case) -> Iterator[Objection]:
    for pattern, why in _UNREADABLE.items():
        yield from (Objection(match[0], why) for match in re.finditer(pattern, request))
    if len(figures := [word for word in tokens(request, case) if word.amount or word.time]) > MOST_FIGURES:
        why = (
            f"it is too long for this reader, which takes {MOST_FIGURES} amounts and times, "
            f"and not {len(figures):,}. Cut it, or write plain sentences"
        )
        yield Objection(request[:60], why)


def misfits(request: str, case: Case) -> Iterator[Objection]:
    """Sentences in a plain form that say what no spec of this case can hold."""
    for sentence in split_sentences(request):
        try:
            spec_of([read_sentence(sentence)], case, is_exact=True)
        except FormError:
            continue
        except SentenceError as error:
            if not _names_loosely(sentence, case):
                yield Objection(sentence, str(error).removeprefix(f'"{sentence}": '))


def _names_loosely(sentence: str, case: Case) -> bool:
    """As "Battery is out of service" does, which is better asked about."""
    return any(
        word.name and word.name.kind != "stranger" and word.name.words[0] not in sentence
        for word in tokens(sentence, case)
    )
