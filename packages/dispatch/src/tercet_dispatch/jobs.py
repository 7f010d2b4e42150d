"""Dispatch's jobs."""

from operator import attrgetter
from typing import TYPE_CHECKING

from tercet_core.jobs import Job, Lazy
from tercet_dispatch.config import BenchConfig, DispatchConfig

if TYPE_CHECKING:
    from tercet_dispatch.bench.scores import Scores
    from tercet_dispatch.result import Result

PACKAGES = ("tercet-dispatch", "pyoptinterface", "casadi", "qdldl")

DISPATCH: "Job[DispatchConfig, Result]" = Job(
    "dispatch",
    "plan a request, check the schedule and write a report",
    DispatchConfig,
    Lazy("tercet_dispatch.job:dispatch"),
    Lazy("tercet_dispatch.report.summary:summarise"),
    example={
        "request": "Cheapest plan for tomorrow. The SVC is out, and import at most 2.8 MW from 5 to 9 pm",
        "case": "valley",
    },
    main=("spec", "model"),
    argument="request",
    usage='("REQUEST" | --spec FILE) (--case CASE | --after RUN) [options]',
    packages=PACKAGES,
    at_terminal={"ask": Lazy("tercet_dispatch.commands:ask")},
    confirmed=Lazy("tercet_dispatch.confirmed:examples"),
)

BENCH: "Job[BenchConfig, Scores]" = Job(
    "dispatch-bench",
    "score an engine on requests whose optima are known",
    BenchConfig,
    Lazy("tercet_dispatch.bench.trials:benchmark"),
    Lazy("tercet_dispatch.bench.scores:Scores.summary"),
    example={"requests": "dev"},
    main=("model", "samples"),
    packages=PACKAGES,
    width=attrgetter("workers"),
)
