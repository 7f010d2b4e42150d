"""Dispatch from Python."""

import datetime
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tercet_core import Executor, InputError
from tercet_core.errors import validated
from tercet_dispatch.case import Case, Origin, load_case
from tercet_dispatch.comparison import Comparison, compared
from tercet_dispatch.config import DispatchConfig, ReadConfig
from tercet_dispatch.dialogue import Ask
from tercet_dispatch.job import read_only
from tercet_dispatch.jobs import DISPATCH
from tercet_dispatch.language import Reading
from tercet_dispatch.language.amending import AFRESH
from tercet_dispatch.reasons import Answer, answer
from tercet_dispatch.replanning import rest_of
from tercet_dispatch.report.view import stored_view
from tercet_dispatch.result import Result
from tercet_dispatch.spec import Spec
from tercet_dispatch.stored import AS_PLANNED, GOES_ON, stored_run, unquoted


def run(
    request: str | None = None,
    *,
    case: Origin | Case | None = None,
    spec: Spec | dict[str, Any] | str | Path | None = None,
    after: Result | str | Path | None = None,
    ask: Ask | None = None,
    executor: Executor | None = None,
    **options: Any,
) -> Result:
    """Plan a request or a spec, check the schedule and write a run folder.

    `case` is a loaded case, or whatever `load_case` takes, such as a live pandapower network.
    With `after`, the request amends that earlier run, whose case is then the default.
    `ask` answers a `QuestionError` with one of its choices, and an `executor` is handed each step.
    `options` are the other fields of `DispatchConfig`, such as `date`, `model` and `out`. A request that
    no schedule can meet gives a result with `status` "infeasible". Bad input raises `InputError`.
    """
    loaded, named = _loaded(case, after, options.get("date"))
    given = spec.to_json() if isinstance(spec, Spec) else spec
    config = validated(DispatchConfig, {"request": request, "spec": given, **named, **options})
    return DISPATCH(config, executor, case=loaded, ask=ask)


def read(
    request: str,
    *,
    case: Origin | Case | None = None,
    after: Result | str | Path | None = None,
    **options: Any,
) -> Reading:
    """Read a request and solve nothing. `options` choose a model. Raises `RefusalError` if in doubt."""
    loaded, named = _loaded(case, after, options.get("date"))
    return read_only(validated(ReadConfig, {"request": request, **named, **options}), loaded)[0]


def replan(
    earlier: Result | str | Path,
    *,
    at: str,
    set: Mapping[str, Mapping[str, Any]] | None = None,
    case: Origin | Case | None = None,
    out: str | Path | None = None,
    executor: Executor | None = None,
) -> Result:
    """Plan the rest of an `earlier` run afresh, from the step that starts `at` this time.

    `set` holds what was measured or has changed, as in a spec: `{"bess1": {"soc_init": 0.4}}`. All else is
    taken to have gone as planned. The `case` is read again, so it may hold newer forecasts.
    """
    stored = stored_run(earlier)
    case = stored.find_case() if case is None else case
    loaded = case if isinstance(case, Case) else stored.load_case(case)
    spec = rest_of(stored, loaded, at, set or {})
    name = str(case if isinstance(case, str | Path) else loaded.folder)
    config = validated(DispatchConfig, {"case": name, "spec": spec.to_json(), "out": out})
    note = f"{GOES_ON}{stored.folder.path}{AS_PLANNED}"
    return DISPATCH(config, executor, case=loaded, notes=(note,))


def revise(earlier: Result | str | Path, sentences: Sequence[str], **options: Any) -> Result:
    """Plan these `sentences` in place of those that an `earlier` run understood, with `run`'s `options`."""
    stored, lines = stored_run(earlier), [unquoted(line.strip()) for line in sentences if line.strip()]
    request = "\n".join(lines) or "Minimise cost."
    if stored.quotes_beyond:  # which a follow-up would carry over, even those that were taken out
        return run(request, case=stored.load_case(), **options)
    return run(f"{AFRESH} {request}", after=earlier, **options)


def loosen(earlier: Result | str | Path, way: int = 0, **options: Any) -> Result:
    """Plan an impossible request again, with a limit in its way at the nearest value that can be met.

    `way` counts the limits of which any one is enough, from 0. Where all must give, there is one way.
    """
    stored = stored_run(earlier)
    ways = stored_view(stored.folder.path).ways
    if not 0 <= way < len(ways):
        raise InputError(f"{stored.name}: has {len(ways) or 'no'} way{'s' * (len(ways) > 1)} to loosen it.")
    return run(spec=ways[way].spec, after=earlier, **options)


def compare(first: Result | str | Path, second: Result | str | Path) -> Comparison:
    """What changed from the `first` run to the `second`. Print it, or read its `figures`."""
    return compared(stored_run(first), stored_run(second))


def why(run: Result | str | Path, question: str = "", *, case: Origin | Case | None = None) -> Answer:
    """Answer a `question` such as "why is dg1 running at 19:00?". With none, list the limits that bind.

    `case` is needed only where the run's own has been moved or changed.
    """
    stored = stored_run(run)
    case = run.case if case is None and isinstance(run, Result) else case
    return answer(stored, case if isinstance(case, Case) else stored.load_case(case), question)


def _loaded(
    case: Origin | Case | None, after: Result | str | Path | None, date: datetime.date | str | None
) -> tuple[Case | None, dict[str, Any]]:
    """A case that only Python can give, such as a live network, and the settings that name it and `after`."""
    named: dict[str, Any] = {"after": after.folder if isinstance(after, Result) else after}
    if case is None and date is None and isinstance(after, Result):
        case = after.case
    if case is None or isinstance(case, str | Path):
        return None, named | {"case": case if case is None else str(case)}
    if not isinstance(case, Case):
        case = stored_run(after).load_case(case) if after and date is None else load_case(case, date=date)
    elif date is not None and str(date) != str(case.chosen_date):
        raise InputError("date: this case is loaded already. Give the date to load_case.")
    return case, named | {"case": str(case.folder)}
