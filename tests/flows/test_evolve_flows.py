import json

from prefect.client.orchestration import get_client
from prefect.client.schemas.filters import LogFilter
from prefect.logging.handlers import APILogHandler

from tercet_core import TercetError
from tercet_evolve import StudyConfig, TrainConfig, run
from tercet_flows.evolve import evolve_study, evolve_train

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


def test_a_trainings_progress_reaches_its_flow_runs_log(prefect_server, tmp_path, monkeypatch):
    def run_trial(worker, trial, progress):
        progress(64, {"return": 12.5})
        raise TercetError("The worker ended.")

    monkeypatch.setattr("tercet_evolve.train.PROGRESS_SECONDS", 0)
    monkeypatch.setattr("tercet_evolve.trial.process.Worker.run", run_trial)
    state = evolve_train(TrainConfig(env="CartPole-v1", steps=512, out=tmp_path), return_state=True)
    APILogHandler().flush()
    with get_client(sync_client=True) as client:
        logs = client.read_logs(LogFilter(flow_run_id={"any_": [state.state_details.flow_run_id]}))
    assert "64 of 512 steps, recent return 12.5" in [log.message for log in logs]
