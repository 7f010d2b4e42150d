"""A request as it comes to be read: with the answers to the reader's questions, and after an earlier run."""

from collections.abc import Callable
from dataclasses import replace
from typing import Self

from pydantic import BaseModel

from tercet_core import Executor, InputError, RunFolder
from tercet_core.errors import validated
from tercet_core.files import read_json, require_format
from tercet_dispatch.case import Case
from tercet_dispatch.config import DispatchConfig, ReadConfig
from tercet_dispatch.language import Choice, QuestionError, Reading
from tercet_dispatch.language.readers import read_request
from tercet_dispatch.spec.wording import listed
from tercet_dispatch.stored import StoredRun
from tercet_llm import Client

FORMAT = 1
FILE = "questions.json"

Ask = Callable[[QuestionError], Choice]


class UnansweredError(InputError):
    """The operator was asked a question, and stopped there."""


class Exchange(BaseModel):
    words: str
    question: str
    answer: str


class Dialogue(BaseModel):
    """The contents of `questions.json`."""

    format: int = FORMAT
    written: str  # the operator's own words
    answered: str  # the request with every answer in it
    questions: list[Exchange] = []

    @classmethod
    def of(cls, request: str, folder: RunFolder | None = None) -> Self:
        """A run that is resumed goes on from the answers that it was given."""
        if folder is None or not (path := folder.path / FILE).exists():
            return cls(written=request, answered=request)
        require_format(stored := read_json(path), FORMAT, path)
        return validated(cls, stored, path)

    def save(self, folder: RunFolder) -> None:
        if self.questions:
            folder.write_json(FILE, self.model_dump())

    def read(
        self,
        config: DispatchConfig | ReadConfig,
        case: Case,
        client: Client | None,
        earlier: StoredRun | None,
        executor: Executor,
        ask: Ask | None,
    ) -> Reading:
        """With nobody to `ask`, a question is raised."""
        if earlier and earlier.quotes_beyond and not config.model:
            raise InputError(
                f"{earlier.name} also asks for {_quoted(earlier)}, which only the agents can plan. Give "
                f"--model to keep that. To drop it, run --spec {earlier.name}/spec.json, and follow that run."
            )
        amended = earlier.spec if earlier else None
        while True:
            try:
                reading = executor.run(
                    read_request,
                    self.answered,
                    case,
                    client,
                    config.prompts,
                    reader=config.reader,
                    earlier=amended,
                )
                break
            except QuestionError as doubt:
                if ask is None:
                    raise
                choice = ask(doubt)
                self.answered = choice.request
                self.questions.append(
                    Exchange(words=doubt.words, question=doubt.question, answer=choice.answer)
                )
        notes = [f'Asked about "{each.words}", you chose: {each.answer}' for each in self.questions]
        reading = replace(reading, notes=(*notes, *reading.notes))
        return _with_beyond(reading, earlier) if earlier and earlier.quotes_beyond else reading


def _with_beyond(reading: Reading, earlier: StoredRun) -> Reading:
    """The reader amends only the spec, so what that could not hold is carried over here."""
    is_same = reading.spec.objective == earlier.spec.objective
    return replace(
        reading,
        beyond=tuple(dict.fromkeys((*earlier.beyond, *reading.beyond))),
        objective_beyond=reading.objective_beyond or (earlier.objective_beyond if is_same else None),
    )


def _quoted(earlier: StoredRun) -> str:
    return listed([f'"{quote}"' for quote in earlier.quotes_beyond])
