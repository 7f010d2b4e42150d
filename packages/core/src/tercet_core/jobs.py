"""A job is one object. Its command, its resume, its flow, its form and its artifacts all come from it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pkgutil import resolve_name
from typing import Any, Generic, TypeVar

from pydantic import BaseModel

from tercet_core.cluster import Cluster, connect
from tercet_core.config import Config
from tercet_core.executor import Executor
from tercet_core.runs import RunFolder
from tercet_core.summary import Summary

Result = TypeVar("Result")


@dataclass(frozen=True)
class Lazy:
    """The function `module:name`, imported at its first call, so that `--help` waits for no solver."""

    name: str

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return resolve_name(self.name)(*args, **kwargs)


def _one(_: object) -> int:
    return 1  # not a lambda, since a job is pickled on its way to another process


@dataclass(frozen=True, eq=False)
class Job(Generic[Config, Result]):
    kind: str  # of its runs, and its flow's name. "evolve-train" is the command `tercet evolve train`
    about: str
    config: type[Config]  # has the setting `out`, and `cluster` if its steps can go to one
    work: Callable[..., Result]  # takes the config and a Run
    summarise: Callable[[Result], Summary]
    example: Mapping[str, Any] = field(default_factory=dict)  # the settings of a quick run with no key
    main: Sequence[str] = ()  # the other settings that a form shows unasked
    argument: str | None = None  # the setting that the command takes with no flag
    usage: str | None = None
    packages: tuple[str, ...] = ()  # those whose versions decide the result
    width: Callable[[Config], int] = _one  # how many steps go at once
    inputs: Sequence[str] = ()  # settings that may name a file, which then travels to a cluster
    former: Mapping[str, Any] = field(default_factory=dict)  # what a stored run that lacks a setting ran with
    variables: Mapping[str, str] = field(default_factory=dict)  # defaults for the command's environment
    at_terminal: Mapping[str, Any] = field(default_factory=dict)  # inputs that only the command gives
    confirmed: Callable[[RunFolder], Iterable[Any]] | None = None  # its examples, for `tercet llm export`

    def __call__(
        self,
        config: Config,
        executor: Executor | None = None,
        *,
        folder: RunFolder | None = None,
        started_by: str | None = None,
        **inputs: Any,
    ) -> Result:
        """Do the job, or given a `folder`, carry it on. Any `inputs` go to `work` as they are."""
        if folder:
            lacking = {name: value for name, value in self.former.items() if name not in folder.record.config}
            config = config.model_copy(update=lacking)
        with connect(getattr(config, "cluster", None)) as cluster:
            executor = executor or Executor(self.width(config))
            return self.work(config, Run(self, executor, cluster, folder, started_by), **inputs)


@dataclass(frozen=True)
class Run:
    """One call of a job: where its steps go, and the folder that it carries on, if any."""

    job: Job[Any, Any]
    executor: Executor = field(default_factory=Executor)
    cluster: Cluster | None = None
    folder: RunFolder | None = None
    started_by: str | None = None

    def claim(self, config: Any, seeds: Iterable[int] = ()) -> RunFolder:
        """The run's folder. Call it once the input is known to be good, so that bad input leaves none."""
        job, settings = self.job, config.model_dump(mode="json")
        return self.folder or RunFolder.create(
            config.out, job.kind, settings, job.packages, seeds=seeds, started_by=self.started_by
        )


@dataclass(frozen=True)
class Package:
    """All that a distribution adds to Tercet. Its entry point in `tercet.jobs` names the command."""

    about: str
    jobs: Sequence[Job[Any, Any]] = ()
    commands: Callable[[Any], None] | None = None  # adds those that leave no run, beside the jobs' own
    checks: Mapping[str, Callable[[Any], str]] = field(default_factory=dict)  # lines of `tercet doctor`

    def job_of(self, config: BaseModel) -> Job[Any, Any]:
        return next(job for job in self.jobs if isinstance(config, job.config))
