"""What workers do. Each function calls dispatch's Python API, and returns only what a page needs."""

import datetime
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from tercet_core import Executor, RunFolder
from tercet_core.errors import validated
from tercet_dispatch import api
from tercet_dispatch.case.editing import Rows, edit_case
from tercet_dispatch.case.uploads import file_name, store_upload
from tercet_dispatch.config import DispatchConfig, ReadConfig
from tercet_dispatch.console.schema import Read
from tercet_dispatch.dialogue import Ask, UnansweredError
from tercet_dispatch.job import read_only
from tercet_dispatch.jobs import DISPATCH
from tercet_dispatch.language import Choice, QuestionError
from tercet_dispatch.report.description import Description, describe
from tercet_dispatch.report.summary import assumed_lines, understood_lines
from tercet_dispatch.spec import pose


def plan(how: Callable[..., object], answers: Sequence[str] | None, executor: Executor) -> None:
    """`how` is one of the API's ways to plan, with all but the executor given."""
    try:
        how(executor=executor, **({} if answers is None else {"ask": _answering(answers)}))
    except UnansweredError as stop:
        raise stop.__cause__ or stop from None


def resume(path: Path, executor: Executor) -> None:
    folder = RunFolder(path)
    DISPATCH(folder.settings(DispatchConfig), executor, folder=folder)


def read(settings: dict[str, Any], answers: Sequence[str], _: Executor) -> Read:
    given = {name: value for name, value in settings.items() if name in ReadConfig.model_fields}
    try:
        reading, case = read_only(validated(ReadConfig, given), ask=_answering(answers))
    except UnansweredError as stop:
        raise stop.__cause__ or stop from None
    problem = pose(case, reading.spec)
    return Read(
        reader=reading.reader,
        understood=understood_lines(reading, problem),
        assumed=assumed_lines(reading, problem),
        spec=reading.spec.to_json(),
    )


def why(run: Path, question: str, _: Executor) -> str:
    return str(api.why(run, question))


def described(source: str, _: Executor) -> Description:
    return describe(source)


def uploaded(name: str, content: bytes, main: str | None, folder: Path, _: Executor) -> Description:
    return describe(store_upload(name, content, folder, main))


def with_devices(source: str, devices: Rows, out: Path, _: Executor) -> Description:
    return describe(edit_case(source, out, devices=devices).folder)


def with_forecasts(source: str, name: str, content: bytes, out: Path, _: Executor) -> Description:
    with tempfile.TemporaryDirectory(prefix=".", dir=out.parent.parent) as scratch:
        (file := Path(scratch, file_name(name))).write_bytes(content)
        return describe(edit_case(source, out, profiles=file).folder)


def on_day(source: str, upload: str, date: datetime.date, out: Path, _: Executor) -> Description:
    """Only the upload has the other days. The devices are as they have been edited since."""
    devices = None if source == upload else describe(source).devices
    return describe(edit_case(upload, out, devices=devices, date=date).folder)


def _answering(answers: Sequence[str]) -> Ask:
    """A page cannot be asked from here, so the job starts again with each answer. No folder stays."""
    left = [*answers]

    def ask(doubt: QuestionError) -> Choice:
        answer = left.pop(0) if left else None
        for choice in (choice for choice in doubt.choices if choice.answer == answer):
            return choice
        raise UnansweredError from doubt

    return ask
