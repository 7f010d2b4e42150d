import json
import shutil
import socket
import time
from pathlib import Path

import psutil
import pytest
from dask_cluster import dask_cluster
from distributed import Client

import tercet_coach
import tercet_evolve
from tercet_core import InputError, RunFolder
from tercet_core.cluster import connect
from tercet_core.executor import meanwhile
from tercet_core.sandbox import Sandbox
from tercet_dispatch import BenchConfig
from tercet_flows.coach import coach_study
from tercet_flows.dispatch import dispatch_bench_flow

ENVIRONMENT = "import gymnasium\n\ndef make():\n    return gymnasium.make('Pendulum-v1', g=12.0)\n"
SEARCH = {"env": "heavy_pendulum:make", "candidates": 4, "population": 2, "steps": 2000, "rungs": 1}
SEARCH |= {"fresh_seeds": 2, "episodes": 2}


@pytest.fixture(autouse=True)
def _elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_search_gives_the_local_scores_though_a_worker_is_killed_and_no_disk_is_shared():
    Path("heavy_pendulum.py").write_text(ENVIRONMENT)
    local = tercet_evolve.run(tercet_evolve.SearchConfig(**SEARCH, workers=1, out="local")).path
    with dask_cluster(2) as (address, workers):
        config = tercet_evolve.SearchConfig(**SEARCH, cluster=address, out="remote")
        remote = meanwhile(lambda: tercet_evolve.run(config))

        def wait_for(pattern):
            while not list(Path("remote/trials").glob(pattern)) and not remote.done():
                time.sleep(0.02)

        wait_for("*.json")
        Path("heavy_pendulum.py").unlink()  # before the second worker has loaded it
        wait_for("*-2000-*.json")
        assert not remote.done()
        victim = next(worker for worker in workers if psutil.Process(worker.pid).children())
        orphans = psutil.Process(victim.pid).children(recursive=True)
        victim.kill()
        folder = remote.result(timeout=600).path
    for name in ("candidates.jsonl", "result.json", "best.safetensors"):
        assert (folder / name).read_bytes() == (local / name).read_bytes()
    assert all(not orphan.is_running() or orphan.status() == "zombie" for orphan in orphans)


def test_a_flows_requests_and_the_sandbox_run_on_a_worker(prefect_server):
    secret = Path("secret").resolve()
    secret.write_text("x")
    with dask_cluster(1) as (address, _):
        dispatch_bench_flow(BenchConfig(requests="dev", only=["dev-valley-03"], cluster=address, out="bench"))
        with Client(address, set_as_default=False) as client:
            (steps_run,) = client.run(lambda dask_worker: dask_worker.state.executed_count).values()
        with connect(address) as cluster:
            outcome = Sandbox(cluster=cluster).run({"main.py": f"open({str(secret)!r})"})
    assert [trial["outcome"] for trial in json.loads(Path("bench/result.json").read_text())["trials"]] == [
        "correct"
    ]
    assert steps_run == 1
    assert "PermissionError" in outcome.output


def test_an_address_where_nothing_answers_is_refused_before_a_folder_is_made(monkeypatch):
    monkeypatch.setattr("tercet_core.cluster.CONNECT_SECONDS", 1)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        with pytest.raises(InputError, match="no Dask scheduler answers"):
            tercet_evolve.run(tercet_evolve.SearchConfig(env="CartPole-v1", cluster=address, out="run"))
    assert not Path("run").exists()


def test_the_coach_study_flow_sends_its_scenarios_to_a_worker_and_gets_whole_runs_back(prefect_server):
    from tercet_coach.grid.environment import BUNDLED

    shutil.copytree(BUNDLED / "rte_case5_example/chronics/00", "mine/00")  # a path that no worker can follow
    settings = {
        "env": "rte_case5_example",
        "scenarios": "mine",
        "arms": ["reconnect"],
        "seeds": 2,
        "max_steps": 2,
    }
    with dask_cluster(1) as (address, _):
        folder = coach_study(tercet_coach.StudyConfig(**settings, cluster=address, out="study"))
    result = json.loads((folder / "result.json").read_text())
    assert (result["survival"], result["arms"]["reconnect"]["survival"]["values"]) == (1, [1, 1])
    cell = RunFolder(folder / "reconnect-1")
    assert (cell.record.status, cell.record.config["scenarios"]) == ("done", "mine")
    assert (cell.path / "report.html").exists()
