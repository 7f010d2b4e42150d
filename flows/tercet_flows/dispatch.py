"""Dispatch and its benchmark as flows: a task for each stage, and the summary as an artifact."""

from prefect import flow
from prefect.artifacts import create_markdown_artifact

from tercet_dispatch import BenchConfig, DispatchConfig, Result
from tercet_dispatch.bench import Scores, benchmark
from tercet_dispatch.job import dispatch
from tercet_dispatch.report.summary import as_markdown
from tercet_flows.executor import PrefectExecutor

__all__ = ["dispatch_bench_flow", "dispatch_flow"]


@flow(name="dispatch", persist_result=False)
def dispatch_flow(config: DispatchConfig) -> Result:
    """Turn a plain-language request into a schedule that an AC power flow has checked."""
    result = dispatch(config, PrefectExecutor())
    create_markdown_artifact(as_markdown(result), key="dispatch-summary")
    return result


@flow(name="dispatch-bench", persist_result=False)
def dispatch_bench_flow(config: BenchConfig) -> Scores:
    """Score an engine on requests whose optima are known."""
    scores = benchmark(config, PrefectExecutor(workers=config.workers))
    create_markdown_artifact(scores.markdown(), key="dispatch-bench-scores")
    return scores
