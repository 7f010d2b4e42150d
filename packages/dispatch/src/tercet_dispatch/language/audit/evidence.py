"""What the audit has before it: the request's tokens, and what was made of each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from tercet_dispatch.case import Case
from tercet_dispatch.language.audit import contents
from tercet_dispatch.language.grammar import Fragment
from tercet_dispatch.language.reading import Passage
from tercet_dispatch.language.words.clauses import clauses, sentence_around
from tercet_dispatch.language.words.scanner import Token, says


@dataclass(frozen=True)
class Evidence:
    words: list[Token]
    passages: Sequence[Passage]
    case: Case

    @cached_property
    def fragments(self) -> list[Fragment]:
        return [fragment for passage in self.passages for fragment in passage.readings]

    @cached_property
    def named(self) -> set[str]:
        return contents.named(self.fragments, self.case)

    def passages_with(self, word: Token) -> list[Passage]:
        return [
            p for p in self.passages if any(start < word.end and word.start < end for start, end in p.places)
        ]

    def places(self) -> Iterator["Place"]:
        for span in clauses(self.words):
            for n in span:
                around, sentence = self.passages_with(self.words[n]), sentence_around(self.words, n)
                said = [fragment for passage in around for fragment in passage.readings]
                yield Place(self, n, span, sentence, said, any(passage.is_beyond for passage in around))


@dataclass(frozen=True)
class Place:
    """One token, with what stands around it."""

    evidence: Evidence
    index: int
    clause_span: range
    sentence_span: range
    said: list[Fragment]  # by the passages that hold it
    is_beyond: bool

    @property
    def word(self) -> Token:
        return self.evidence.words[self.index]

    @property
    def clause(self) -> list[Token]:
        return self.evidence.words[self.clause_span.start : self.clause_span.stop]

    @property
    def sentence(self) -> list[Token]:
        return self.evidence.words[self.sentence_span.start : self.sentence_span.stop]

    def before(self, count: int = 1) -> list[Token]:
        return self.evidence.words[max(0, self.index - count) : self.index]

    def after(self, count: int = 1) -> list[Token]:
        return self.evidence.words[self.index + 1 : self.index + 1 + count]

    @property
    def is_set_aside(self) -> bool:
        """Whether the words put it in the past, take it back, or give it as what holds anyway."""
        if says(self.before(4), "sorry"):
            return False  # it is the correction
        near = self.evidence.words[self.sentence_span.start : self.sentence_span.stop + 3]
        is_denied = any(word.says("not") or word.text == "from" for word in self.before(2))
        return is_denied or says(near, "past", "usual", "sorry", "lift")
