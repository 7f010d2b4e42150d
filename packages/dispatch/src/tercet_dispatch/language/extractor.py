"""The Information Extractor of arXiv 2507.21162: a large model turns free words into plain sentences."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field

from tercet_dispatch.case import Case
from tercet_dispatch.language.conclusion import BY_DEFAULT, conclude, spec_of
from tercet_dispatch.language.grammar import Fragment, SentenceError, merged, read_sentence, split_sentences
from tercet_dispatch.language.reading import Objection, Passage, Reading, RefusalError
from tercet_dispatch.language.words.scanner import tokens
from tercet_llm import BadReplyError, Client, IncompleteReplyError, Message, Prompts

PROMPTS = Path(__file__).parent / "prompts"
FORMS = Path(__file__).with_name("forms.md")
MOST_NAMES_SHOWN = 150


class _Quoted(BaseModel):
    model_config = ConfigDict(extra="forbid")

    quote: str = Field(min_length=1)


class Said(_Quoted):
    sentences: str


class Open(_Quoted):
    question: str
    choices: list[str] = Field(min_length=2)


class Unclear(_Quoted):
    why: str
    suggestion: str


class Extraction(BaseModel):
    model_config = ConfigDict(extra="forbid")

    said: list[Said] = []
    beyond: list[str] = []
    objective_beyond: str | None = None
    remarks: list[str] = []
    open: list[Open] = []
    unclear: list[Unclear] = []


def extract(
    request: str, case: Case, client: Client, prompts: Path | None = None, sample: int = 0
) -> Reading:
    """Faults of form go back to the model. The audit's doubts do not: told what passes, it would give it."""
    faults: list[Objection] = []

    def validate(extraction: Extraction) -> None:
        faults[:] = _faults(extraction, request, case)
        if faults:
            raise ValueError(" ".join(str(fault).strip() for fault in faults))

    forms = FORMS.read_text(encoding="utf-8")
    system = Prompts(PROMPTS, prompts).render("extractor.md", case=case, most=MOST_NAMES_SHOWN, forms=forms)
    messages = [Message(role="system", content=system), Message(role="user", content=request)]
    try:
        found = client.typed(messages, Extraction, validate=validate, label="extractor", sample=sample)
    except BadReplyError as error:
        if not faults or isinstance(error, IncompleteReplyError):
            raise  # the model never finished a reading, which says nothing about the request
        raise RefusalError(
            client.name, [replace(f, words=_exact(f.words, request)) for f in faults]
        ) from None
    if found.unclear:
        objections = [Objection(_exact(u.quote, request), u.why, u.suggestion) for u in found.unclear]
        raise RefusalError(client.name, objections)
    reading = conclude(request, case, client.name, _passages(found, request))
    if found.objective_beyond is None:
        return reading
    objective = _exact(found.objective_beyond, request)
    return replace(
        reading,
        notes=tuple(note for note in reading.notes if note != BY_DEFAULT),
        beyond=tuple(words for words in reading.beyond if words != objective),
        objective_beyond=objective,
    )


def _places(quote: str, request: str) -> tuple[tuple[int, int], ...]:
    """Wherever it stands. A model need not get the spaces and line ends right."""
    return tuple(m.span() for m in re.finditer(r"\s+".join(map(re.escape, quote.split())), request) if m[0])


def _exact(quote: str, request: str) -> str:
    return Passage(_places(quote, request)[:1] or ((0, len(request)),)).words(request)


def _fragment(sentences: str) -> Fragment:
    return merged(map(read_sentence, split_sentences(sentences)))


def _passages(found: Extraction, request: str) -> list[Passage]:
    beyond = [*found.beyond, *filter(None, [found.objective_beyond])]
    return [
        *(Passage(_places(s.quote, request), (_fragment(s.sentences),)) for s in found.said),
        *(Passage(_places(o.quote, request), (*map(_fragment, o.choices),), o.question) for o in found.open),
        *(Passage(_places(quote, request)[:1], is_beyond=True) for quote in beyond),
        *(Passage(_places(quote, request)[:1]) for quote in found.remarks),
    ]


def _faults(found: Extraction, request: str, case: Case) -> Iterator[Objection]:
    if found.unclear:
        return
    written = [
        *((s.quote, s.sentences) for s in found.said),
        *((o.quote, c) for o in found.open for c in o.choices),
    ]
    for quote, sentences in written:
        try:
            _fragment(sentences)
        except SentenceError as error:
            yield Objection(quote, str(error))
            return
    try:
        spec_of([_fragment(said.sentences) for said in found.said], case, is_exact=True)
    except SentenceError as error:
        yield Objection(request, str(error))
    quotes = [*dict(written), *found.beyond, *filter(None, [found.objective_beyond]), *found.remarks]
    yield from (
        Objection(q, "it is no exact piece of the request") for q in quotes if not _places(q, request)
    )
    yield from _left_out([place for quote in quotes for place in _places(quote, request)], request, case)


def _left_out(places: Sequence[tuple[int, int]], request: str, case: Case) -> Iterator[Objection]:
    words = [word for word in tokens(request, case) if word.text[-1].isalnum() and not word.says("joint")]
    if left := [w for w in words if not any(start < w.end and w.start < end for start, end in places)]:
        yield Objection(request[left[0].start : left[-1].end], "some of these words are in no quote")
