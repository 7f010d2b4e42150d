"""Dispatch from Python."""

import datetime
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tercet_core import InputError
from tercet_core.errors import validated
from tercet_dispatch.case import BUNDLED, Case, Origin, load_case
from tercet_dispatch.case.storage import load_again
from tercet_dispatch.comparison import Comparison, compared
from tercet_dispatch.config import DispatchConfig, ReadConfig
from tercet_dispatch.job import dispatch
from tercet_dispatch.language import Reading
from tercet_dispatch.language.readers import read_request
from tercet_dispatch.replanning import rest_of
from tercet_dispatch.result import Result
from tercet_dispatch.spec import Spec
from tercet_dispatch.stored import StoredRun, stored_run
from tercet_llm import Client


def run(
    request: str | None = None,
    *,
    case: Origin | Case,
    spec: Spec | dict[str, Any] | str | Path | None = None,
    **options: Any,
) -> Result:
    """Plan a request or a spec, check the schedule and write a run folder.

    `case` is a loaded case, or whatever `load_case` takes, such as a live pandapower network.
    `options` are the other fields of `DispatchConfig`, such as `date`, `model` and `out`. A request that
    no schedule can meet gives a result with `status` "infeasible". Bad input raises `InputError`.
    """
    loaded = _loaded(case, options.get("date"))
    given = spec.to_json() if isinstance(spec, Spec) else spec
    name = str(case if isinstance(case, str | Path) else loaded.folder)
    config = validated(DispatchConfig, {"request": request, "case": name, "spec": given, **options})
    return dispatch(config, case=loaded)


def read(request: str, *, case: Origin | Case, **options: Any) -> Reading:
    """Read a request and solve nothing. `options` choose a model. Raises `RefusalError` if in doubt."""
    loaded = _loaded(case, options.get("date"))
    config = validated(ReadConfig, {"request": request, "case": loaded.name, **options})
    client = Client(config) if config.model else None
    return read_request(request, loaded, client, config.prompts, reader=config.reader)


def replan(
    earlier: Result | str | Path,
    *,
    at: str,
    set: Mapping[str, Mapping[str, Any]] | None = None,
    case: Origin | Case | None = None,
    out: str | Path | None = None,
) -> Result:
    """Plan the rest of an `earlier` run afresh, from the step that starts `at` this time.

    `set` holds what was measured or has changed, as in a spec: `{"bess1": {"soc_init": 0.4}}`. All else is
    taken to have gone as planned. The `case` is read again, so it may hold newer forecasts.
    """
    stored = stored_run(earlier)
    case = _case_of(stored) if case is None else case
    loaded = case if isinstance(case, Case) else load_again(case, stored.folder.settings(DispatchConfig).date)
    spec = rest_of(stored, loaded, at, set or {})
    name = str(case if isinstance(case, str | Path) else loaded.folder)
    config = validated(DispatchConfig, {"case": name, "spec": spec.to_json(), "out": out})
    note = f"This goes on from {stored.folder.path}. What was not given as measured went as planned there."
    return dispatch(config, case=loaded, notes=(note,))


def compare(first: Result | str | Path, second: Result | str | Path) -> Comparison:
    """What changed from the `first` run to the `second`. Print it, or read its `figures`."""
    return compared(stored_run(first), stored_run(second))


def _loaded(case: Origin | Case, date: datetime.date | str | None) -> Case:
    if not isinstance(case, Case):
        return load_case(case, date=date)
    if date is not None and str(date) != str(case.chosen_date):
        raise InputError("date: this case is loaded already. Give the date to load_case.")
    return case


def _case_of(stored: StoredRun) -> Origin:
    record = stored.folder.record
    name, home = str(record.config["case"]), record.started_in
    if home and (home / name).exists():
        return home / name
    if name in BUNDLED or Path(name).exists():
        return name
    raise InputError(f"{stored.folder.path}: its case, {name}, is not to be found. Give it with --case.")
