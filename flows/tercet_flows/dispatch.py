"""Dispatch and its benchmark as flows, with a task for each stage or request."""

from tercet_dispatch.jobs import BENCH, DISPATCH
from tercet_flows.jobs import flow_of

__all__ = ["dispatch_bench_flow", "dispatch_flow"]

dispatch_flow, dispatch_bench_flow = flow_of(DISPATCH), flow_of(BENCH)
