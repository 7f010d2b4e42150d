"""What a reader makes of a request: a reading, or a refusal."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tercet_core import InputError
from tercet_core.terminal import without_controls
from tercet_dispatch.language.grammar import Fragment
from tercet_dispatch.spec import Spec

MAX_REQUEST_CHARS = 4000


class Passage(NamedTuple):
    """Some of a request's words, and what a reader takes them to say. A remark has no `readings`."""

    places: tuple[tuple[int, int], ...]  # in the request
    readings: tuple[Fragment, ...] = ()  # several, where only the writer can tell
    question: str = ""  # which tells those apart
    is_beyond: bool = False  # a requirement that no spec can hold, which is left to the agents

    def words(self, request: str) -> str:
        start, end = min(self.places)[0], max(end for _, end in self.places)
        return request[start:end].strip(" \t\r\n,;:")


@dataclass(frozen=True)
class Reading:
    """What a `request` was taken to mean: its `spec`, the `reader` that read it, and its `notes`."""

    request: str | None  # None where the spec was given directly
    spec: Spec
    reader: str
    notes: tuple[str, ...] = ()  # choices the reader made, for the operator to confirm
    beyond: tuple[str, ...] = ()  # quoted requirements that a spec cannot hold
    objective_beyond: str | None = None  # the same for an objective; the spec's is then a placeholder

    @property
    def is_whole(self) -> bool:
        """Whether the spec says everything that the request does."""
        return not self.beyond and self.objective_beyond is None


@dataclass(frozen=True)
class Objection:
    words: str  # quoted from the request
    why: str
    suggestion: str = ""  # a wording that would be understood

    def __str__(self) -> str:
        advice = f"\n    Try: {_for_a_shell(self.suggestion)}" if self.suggestion else ""
        why = self.why.rstrip(".")
        return f'  "{self.words}": {why}{"" if why.endswith("?") else "."}{advice}'


class RefusalError(InputError):
    """The request was not understood in full, so nothing was planned."""

    def __init__(self, reader: str, objections: Sequence[Objection], advice: str = "") -> None:
        self.reader, self.objections, self.advice = reader, tuple(objections), advice
        lines = [f"request refused by {reader}:", *map(str, objections), advice]
        super().__init__(without_controls("\n".join(filter(None, lines))))

    def __reduce__(self) -> tuple[object, ...]:
        """Pickled by its fields, which are not its `args`."""
        return type(self).__new__, (type(self), *self.args), vars(self)


@dataclass(frozen=True)
class Choice:
    answer: str  # what the words in doubt would mean, in plain sentences
    request: str  # the whole request with that answer in it, ready to be given in its place


class QuestionError(RefusalError):
    """Some `words` have several readings. The `question` has `choices`, each with a ready request."""

    def __init__(self, reader: str, words: str, question: str, choices: Sequence[Choice]) -> None:
        self.words, self.question, self.choices = words, question, tuple(choices)
        super().__init__(reader, [Objection(words, question, choices[0].answer)])

    def __str__(self) -> str:
        lines = [f'{self.reader} has a question about "{self.words}". {self.question}']
        for number, choice in enumerate(self.choices, 1):
            lines += [f"  {number}. {choice.answer}", f"     Write: {_for_a_shell(choice.request)}"]
        return without_controls("\n".join(lines))


def _for_a_shell(words: str) -> str:
    """Quoted so that they can be pasted as one argument."""
    return shlex.quote(words) if re.search(r'["$`\\!]', words) else f'"{words}"'


def check_text(request: str) -> None:
    if not request.strip():
        raise InputError('the request is empty. Try: "Minimise cost".')
    if len(request) > MAX_REQUEST_CHARS:
        raise InputError(f"the request has {len(request):,} characters; the limit is {MAX_REQUEST_CHARS:,}.")
    if odd := re.search(r"[\x00-\x08\x0e-\x1f\x7f-\x9f\ud800-\udfff]", request):
        what = "a byte that is not UTF-8" if odd[0] >= "\ud800" else f"the control character {odd[0]!r}"
        raise InputError(f"the request holds {what}, at character {odd.start() + 1:,}. Remove it.")
