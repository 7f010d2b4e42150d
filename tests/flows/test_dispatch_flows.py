import re
import time

from tercet_flows.dispatch import dispatch_bench_flow, dispatch_flow  # isort: skip (turns telemetry off)

from prefect import get_client
from prefect.client.schemas.filters import FlowRunFilter

from tercet_dispatch import BenchConfig, DispatchConfig


def recorded(state, tasks):
    """The flow run's task names and artifact. Task runs reach the server a moment after the flow ends."""
    of_this_run = FlowRunFilter(id={"any_": [state.state_details.flow_run_id]})
    with get_client(sync_client=True) as client:
        for _ in range(120):
            if len(runs := client.read_task_runs(flow_run_filter=of_this_run)) >= tasks:
                break
            time.sleep(0.5)
        (artifact,) = client.read_artifacts(flow_run_filter=of_this_run)
    return sorted(run.name.rsplit("-", 1)[0] for run in runs), artifact.data


def test_dispatch_has_a_task_per_stage_and_its_summary_as_an_artifact(prefect_server, tmp_path):
    config = DispatchConfig(request="Least losses at 7 pm", case="railway", out=tmp_path / "run")
    state = dispatch_flow(config, return_state=True)
    tasks, summary = recorded(state, 5)
    assert tasks == ["check schedule", "load case", "read request", "solve", "write outputs"]
    assert re.search(r"Line losses \(kWh\), minimised \| [\d.]+ \| 17\.9 \|", summary)  # optima.json: 17.861
    assert state.result().status == "optimal"


def test_the_benchmark_has_a_task_per_trial(prefect_server, tmp_path):
    config = BenchConfig(requests="dev", only=["dev-valley-05", "dev-valley-06"], out=tmp_path / "run")
    tasks, scores = recorded(dispatch_bench_flow(config, return_state=True), 2)
    assert tasks == ["run trial", "run trial"]
    assert "| trials refused | 2 |" in scores
