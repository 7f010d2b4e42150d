"""Who reads a request: the grammar if it is in plain sentences, and else a model or the tuned reader."""

import logging
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from tercet_dispatch.case import Case
from tercet_dispatch.config import Reader
from tercet_dispatch.language.amending import amend
from tercet_dispatch.language.conclusion import BY_DEFAULT, PASSED_OVER, spec_of
from tercet_dispatch.language.extractor import extract
from tercet_dispatch.language.faults import misfits, unreadable_figures
from tercet_dispatch.language.grammar import Fragment, SentenceError, read_sentence, split_sentences
from tercet_dispatch.language.reading import Objection, Reading, RefusalError, check_text
from tercet_dispatch.language.tuned.reader import READER, read_offline
from tercet_dispatch.spec import Spec
from tercet_llm import Client

logger = logging.getLogger("tercet.dispatch")

GRAMMAR = "the grammar of plain sentences"


def read_request(
    request: str,
    case: Case,
    client: Client | None = None,
    prompts: Path | None = None,
    sample: int = 0,
    reader: Reader = "auto",
    earlier: Spec | None = None,
) -> Reading:
    """With `earlier`, the request amends that spec."""
    check_text(request)
    if earlier is not None:
        read = partial(read_request, case=case, client=client, prompts=prompts, sample=sample, reader=reader)
        return amend(request, earlier, case, read)
    with suppress(SentenceError):  # "Battery is out of service" has the form, but no name of the case's
        return _exactly(request, [*map(read_sentence, split_sentences(request) or [request])], case)
    if client is not None and reader == "auto":
        logger.info("Reading the request with %s.", client.name)
        return extract(request, case, client, prompts, sample)
    reading = _offline(request, case)
    if reader == "rules" and (passed := [note for note in reading.notes if note.startswith(PASSED_OVER)]):
        why = "--reader rules passes over nothing. Take the remarks out, or leave that option off"
        raise RefusalError(reading.reader, [Objection(passed[0].removeprefix(PASSED_OVER).strip('" '), why)])
    return reading


def _plain(sentence: str, case: Case) -> Fragment | None:
    with suppress(SentenceError):
        spec_of([fragment := read_sentence(sentence)], case, is_exact=True)
        return fragment
    return None


def _exactly(request: str, fragments: list[Fragment], case: Case) -> Reading:
    spec = spec_of(fragments, case, is_exact=True)
    return Reading(request, spec, GRAMMAR, (BY_DEFAULT,) * all("objective" not in part for part in fragments))


def _offline(request: str, case: Case) -> Reading:
    try:
        return _tuned(request, case)
    except RefusalError:
        if objections := [*misfits(request, case)]:
            raise RefusalError(GRAMMAR, objections) from None
        with suppress(RefusalError, SentenceError):
            if reading := _partly_plain(request, case):
                return reading
        raise


def _tuned(request: str, case: Case) -> Reading:
    for objection in unreadable_figures(request, case):
        raise RefusalError(READER, [objection])
    return read_offline(request, case)


def _partly_plain(request: str, case: Case) -> Reading | None:
    """Plain sentences say more than the tuned reader can. They are kept if the rest stands by itself."""
    plain = [(sentence, _plain(sentence, case)) for sentence in split_sentences(request)]
    exact, free = [part for _, part in plain if part], [words for words, part in plain if not part]
    if not (exact and free):
        return None
    rest = _tuned("\n".join(free), case)
    if set(rest.notes) - {BY_DEFAULT}:
        return None
    added = {k: v for k, v in rest.spec.to_json().items() if k != "objective" or BY_DEFAULT not in rest.notes}
    whole = _exactly(request, [*exact, added], case)
    return replace(whole, spec=spec_of([*exact, added], case), reader=f"{GRAMMAR} and {rest.reader}")
