"""Dispatch from Python."""

from pathlib import Path
from typing import Any

from tercet_core.errors import validated
from tercet_dispatch.case import Case, Origin, load_case
from tercet_dispatch.config import DispatchConfig, ReadConfig
from tercet_dispatch.job import dispatch, read_request
from tercet_dispatch.request import Reading
from tercet_dispatch.result import Result
from tercet_dispatch.spec import Spec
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
    `options` are the other fields of `DispatchConfig`, such as `model`, `engine` and `out`. A request that
    no schedule can meet gives a result with `status` "infeasible". Bad input raises `InputError`.
    """
    loaded = case if isinstance(case, Case) else load_case(case)
    given = spec.to_json() if isinstance(spec, Spec) else spec
    name = str(case if isinstance(case, str | Path) else loaded.folder)
    config = validated(DispatchConfig, {"request": request, "case": name, "spec": given, **options})
    return dispatch(config, case=loaded)


def read(request: str, *, case: Origin | Case, **options: Any) -> Reading:
    """Read a request and solve nothing. `options` choose a model. Raises `RefusalError` if in doubt."""
    loaded = case if isinstance(case, Case) else load_case(case)
    config = validated(ReadConfig, {"request": request, "case": loaded.name, **options})
    client = Client(config) if config.model else None
    return read_request(request, loaded, client, config.prompts, reader=config.reader)
