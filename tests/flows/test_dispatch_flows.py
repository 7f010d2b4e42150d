import os
import re
import time
from base64 import b64decode
from pathlib import Path
from xml.etree import ElementTree

from tercet_flows.dispatch import dispatch_bench_flow, dispatch_flow  # isort: skip (turns telemetry off)

from prefect import get_client
from prefect.blocks.system import Secret
from prefect.client.schemas.filters import FlowRunFilter, LogFilter
from prefect.deployments.runner import RunnerDeployment
from prefect.flows import load_flow_from_entrypoint
from prefect.logging.handlers import APILogHandler
from prefect.types.entrypoint import EntrypointType

from tercet_core import RunFolder
from tercet_dispatch import BenchConfig, Choice, DispatchConfig, QuestionError


def recorded(state, tasks):
    """The flow run's task names and artifacts. Task runs reach the server a moment after the flow ends."""
    of_this_run = FlowRunFilter(id={"any_": [state.state_details.flow_run_id]})
    with get_client(sync_client=True) as client:
        for _ in range(120):
            if len(runs := client.read_task_runs(flow_run_filter=of_this_run)) >= tasks:
                break
            time.sleep(0.5)
        artifacts = client.read_artifacts(flow_run_filter=of_this_run)
    return sorted(run.name.rsplit("-", 1)[0] for run in runs), {a.type: a.data for a in artifacts}


def test_dispatch_has_a_task_per_stage_and_its_summary_as_an_artifact(prefect_server, tmp_path):
    config = DispatchConfig(request="Least losses at 7 pm", case="railway", out=tmp_path / "run")
    state = dispatch_flow(config, return_state=True)
    tasks, artifacts = recorded(state, 5)
    assert tasks == ["check schedule", "load case", "read request", "solve", "write outputs"]
    # optima.json: 17.861
    text = artifacts["markdown"].replace("\\", "")
    assert re.search(r"Line losses \(kWh\), minimised \| [\d.]+ \| 17\.9 \|", text)
    assert "tuned reader" in text
    assert artifacts["progress"] == 100
    plots = map(b64decode, re.findall(r"base64,([^)]+)", text))
    assert {ElementTree.fromstring(plot).tag for plot in plots} == {"{http://www.w3.org/2000/svg}svg"}
    assert state.result().status == "optimal"


def test_an_impossible_request_returns_its_result_in_a_state_that_says_why(prefect_server, tmp_path):
    config = DispatchConfig(
        request="Least losses at 7 pm, import at most 0.1 MW", case="valley", out=tmp_path
    )
    state = dispatch_flow(config, return_state=True)
    assert (state.name, state.result().status) == ("Infeasible", "infeasible")
    assert "import is at most 100 kW" in state.message


def test_a_question_comes_out_of_a_flow_with_its_choices(prefect_server, tmp_path, monkeypatch):
    choices = (
        Choice("Until 06:00.", "dg1 is out until 06:00"),
        Choice("Until 18:00.", "dg1 is out until 18:00"),
    )

    def read_request(*_, **__):
        raise QuestionError("the reader", "until 6", "Which?", choices)

    monkeypatch.setattr("tercet_dispatch.dialogue.read_request", read_request)
    config = DispatchConfig(request="dg1 is out until 6", case="valley", out=tmp_path / "run")
    state = dispatch_flow(config, return_state=True)
    assert state.result(raise_on_failure=False).choices == choices
    assert choices[1].request in state.message


def test_the_benchmark_has_a_task_per_trial(prefect_server, tmp_path):
    config = BenchConfig(requests="dev", only=["dev-valley-05", "dev-valley-06"], out=tmp_path / "run")
    tasks, artifacts = recorded(dispatch_bench_flow(config, return_state=True), 2)
    assert tasks == ["run trial", "run trial"]
    assert "| trials correct | 1 |" in artifacts["markdown"]
    assert "| trials refused | 1 |" in artifacts["markdown"]


def test_a_key_comes_from_a_secret_block_and_is_stored_nowhere(prefect_server, tmp_path, endpoint):
    key = "sk-from-a-secret-block"
    Secret(value=key).save("openai-api-key", overwrite=True)
    endpoint.fail(401, f"[{key}](http://elsewhere.test) is wrong")
    config = DispatchConfig(
        request="Least losses",
        case="valley",
        model="openai/scripted",
        api_base=endpoint.url,
        out=tmp_path / "run",
    )
    state = dispatch_flow(config, return_state=True)
    results = recorded(state, 0)[1]["markdown"]
    assert endpoint.headers[0]["authorization"] == f"Bearer {key}"
    assert "OPENAI_API_KEY" not in os.environ
    APILogHandler().flush()
    own = LogFilter(flow_run_id={"any_": [state.state_details.flow_run_id]})
    with get_client(sync_client=True) as client:
        stored = f"{client.read_logs(own)} {client.read_flow_runs()}"
    assert "is wrong" in stored
    assert all(key not in text for text in (results, stored, *map(Path.read_text, config.out.iterdir())))
    assert "](http://" not in results


def test_a_flow_run_never_takes_over_another_runs_folder(prefect_server, tmp_path):
    theirs = RunFolder.create(tmp_path / "run", "dispatch", {})
    state = dispatch_flow(
        DispatchConfig(request="Least losses", case="valley", out=theirs.path), return_state=True
    )
    assert "already holds files" in state.message
    assert [path.name for path in theirs.path.iterdir()] == ["run.json"]


def test_a_flow_can_be_deployed_on_a_server_of_ones_own():
    for way in EntrypointType:
        entrypoint = RunnerDeployment.from_flow(dispatch_flow, name="mine", entrypoint_type=way).entrypoint
        found = load_flow_from_entrypoint(entrypoint, use_placeholder_flow=False)
        assert (found.name, found.parameters) == ("dispatch", dispatch_flow.parameters)
