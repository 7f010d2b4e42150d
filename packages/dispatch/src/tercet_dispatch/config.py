"""The settings of each job: its flags, its `--config` file and its form in the Prefect UI."""

import datetime
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from tercet_core.cluster import STEPS_IN_FLIGHT, ClusterOptions
from tercet_core.config import AllowUnisolated, Out
from tercet_llm import DEFAULT_EMBEDDER, ModelOptions
from tercet_llm.errors import NEEDS_MODEL

Engine = Literal["compile", "agents"]
Reader = Literal["auto", "rules", "tuned"]
_READER = "auto is the model if one is set, else tuned; rules is tuned, but passes over no remark"
_CASE = "valley, railway, business, depot, hillside, a case folder, or a .xlsx, .dss, .m or .json file"
_AFTER = "an earlier run that this request amends; the case and date are then that run's, unless given"
_DATE = "the day of a pandapower network's own profiles, as 2016-07-01 (default: that of the highest load)"


class AgentOptions(ModelOptions):
    model_config = ConfigDict(title="agents")

    examples: Path | None = Field(default=None, description="folder of your own few-shot examples")
    embedder: str = Field(default=DEFAULT_EMBEDDER, description="embedding model that retrieves examples")
    sandbox_seconds: float = Field(default=300, gt=0, description="time limit of one model-written program")
    sandbox_memory_mb: int = Field(default=4096, ge=1024, description="its memory limit")
    allow_unisolated: AllowUnisolated = False


class ReadConfig(ModelOptions):
    request: str = Field(description="what you want, in plain words")
    case: str | None = Field(default=None, description=_CASE)
    date: datetime.date | None = Field(default=None, description=_DATE)
    after: Path | None = Field(default=None, description=_AFTER)
    reader: Reader = Field(default="auto", description=_READER)

    @model_validator(mode="after")
    def _has_what_it_needs(self) -> Self:
        _check_case(self.case, self.after)
        return self


class DispatchConfig(AgentOptions):
    """One request, or one spec, on one case."""

    model_config = ConfigDict(
        title="Dispatch",
        json_schema_extra={"if": {"required": ["spec"]}, "else": {"required": ["request"]}},  # for a form
    )

    request: str | None = Field(default=None, description="what you want, in plain words")
    case: str | None = Field(default=None, description=_CASE)
    date: datetime.date | None = Field(default=None, description=_DATE)
    after: Path | None = Field(default=None, description=_AFTER)
    spec: Path | dict[str, Any] | None = Field(default=None, description="a JSON spec, instead of a request")
    reader: Reader = Field(default="auto", description=_READER)
    engine: Engine | None = Field(
        default=None, description="who writes the model (default: the compiler, if a spec can say it all)"
    )
    out: Out = None

    @model_validator(mode="after")
    def _has_what_it_needs(self) -> Self:
        if (self.request is None) == (self.spec is None):
            raise ValueError('give either a request, such as "Minimise cost", or --spec FILE')
        _check_case(self.case, self.after)
        _check_engine(self.engine, self.model)
        return self


class ConsoleConfig(AgentOptions):
    runs: Path = Field(default=Path("runs"), description="folder of its plans and feeders (default: runs)")
    host: str = Field(default="127.0.0.1", description="any other needs TERCET_CONSOLE_PASSWORD")
    port: int = Field(default=4220, ge=0, le=65535, description="0 takes a free one")
    limit: int = Field(default=8, ge=1, description="most plans at once; others wait")
    reader: Reader = Field(default="auto", description=_READER)


class BenchConfig(AgentOptions, ClusterOptions):
    """Score an engine on requests whose optima are known."""

    model_config = ConfigDict(title="Dispatch benchmark")

    requests: str = Field(default="test", description="test, dev, or the path of a request file")
    only: list[str] = Field(default=[], description="ids of the requests to run (default: all)")
    engine: Engine | None = Field(
        default=None, description="who writes the model (default: agents if a model is set, else compile)"
    )
    samples: int = Field(default=1, ge=1, le=100, description="tries per request; pass@3 needs three")
    extractor: bool = Field(default=True, description="give the agents the extractor's reading")
    formulator: bool = Field(default=True, description="write the mathematics before the code")
    knowledge: bool = Field(default=True, description="give the agents their notes on modelling and the API")
    few_shot: bool = Field(default=True, description="show the programmer examples")
    retrieval: bool = Field(default=True, description="choose examples by similarity, not from a fixed list")
    repair: bool = Field(default=True, description="send a crash or failed check back to the programmer")
    out: Out = None

    @model_validator(mode="after")
    def _has_what_it_needs(self) -> Self:
        _check_engine(self.engine, self.model)
        if self.ablations and self.chosen_engine == "compile":
            raise ValueError(
                f"--no-{self.ablations[0].replace('_', '-')} is for the agents, which need --model"
            )
        return self

    @property
    def chosen_engine(self) -> Engine:
        return self.engine or ("agents" if self.model else "compile")

    @property
    def workers(self) -> int:
        """Trials overlap only to wait, for a model or a cluster: a process solves one problem at a time."""
        if self.model:
            return self.concurrency
        return STEPS_IN_FLIGHT if self.cluster else 1

    @property
    def ablations(self) -> list[str]:
        switches = ("extractor", "formulator", "knowledge", "few_shot", "retrieval", "repair")
        return [name for name in switches if not getattr(self, name)]


def _check_case(case: str | None, after: Path | None) -> None:
    if case is None and after is None:
        raise ValueError("--case: is missing. Give a case, such as valley, or an earlier run with --after")


def _check_engine(engine: Engine | None, model: str | None) -> None:
    if engine == "agents" and model is None:
        raise ValueError(f"--engine agents {NEEDS_MODEL}")
