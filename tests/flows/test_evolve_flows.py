import json

from prefect.client.orchestration import get_client

from tercet_evolve import StudyConfig, run
from tercet_flows.evolve import evolve_study

SMALL = {"env": "CartPole-v1", "candidates": 3, "population": 2, "steps": 100, "rungs": 2, "fresh_seeds": 2}
SMALL |= {"episodes": 2, "workers": 1}


def test_the_study_flow_runs_its_steps_as_tasks_and_ends_as_the_command_does(
    prefect_server, blank_charts, tmp_path
):
    state = evolve_study(StudyConfig(**SMALL, out=tmp_path / "flow"), return_state=True)
    folders = state.result(), run(StudyConfig(**SMALL, out=tmp_path / "plain")).path
    flow, plain = (json.loads((folder / "result.json").read_text()) for folder in folders)
    assert flow["methods"] == plain["methods"]
    with get_client(sync_client=True) as client:
        tasks = [
            task for task in client.read_task_runs() if task.flow_run_id == state.state_details.flow_run_id
        ]
    assert {"run method", "design", "train"} <= {task.name.rpartition("-")[0] for task in tasks}
