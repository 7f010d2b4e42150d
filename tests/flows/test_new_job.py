"""CONTRIBUTING.md's example of a job, as it is printed there. test_ui.py finds its form."""

import importlib
import json
import math
from pathlib import Path

import pytest
from dask_cluster import dask_cluster
from distributed import Client

from tercet_flows.jobs import flow_of  # isort: skip (turns telemetry off)

from prefect import get_client
from prefect.client.schemas.filters import FlowRunFilter

from tercet_core import RunFolder
from tercet_core.cli import main
from tercet_core.cluster import connect
from tercet_core.subruns import subrun

THROWS = 100_000  # the estimate's standard error is then 0.005


@pytest.fixture
def darts(darts_site, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(darts_site)
    monkeypatch.setenv("PYTHONPATH", str(darts_site))
    return importlib.import_module("darts")


def estimate_in(folder):
    return json.loads(Path(folder, "result.json").read_text())["pi"]


def test_it_is_a_command_that_checks_its_flags(darts, capsys):
    assert main(["darts", "throw", "--throws", str(THROWS), "--out", "run"]) == 0
    assert "estimate    3.1" in capsys.readouterr().out
    assert main(["darts", "throw", "--throws", "0"]) == 2
    assert "--throws" in capsys.readouterr().err


def test_it_resumes(darts):
    RunFolder.create(Path("run"), "darts-throw", {"throws": THROWS})
    assert main(["resume", "run"]) == 0
    assert RunFolder(Path("run")).record.status == "done"
    assert estimate_in("run") == pytest.approx(math.pi, abs=0.02)


def test_it_is_a_flow_with_an_artifact(darts, prefect_server):
    state = flow_of(darts.THROW)(darts.DartsConfig(throws=THROWS, out="run"), return_state=True)
    assert (state.message, state.result()) == ("π is about 3.1", Path("run"))
    with get_client(sync_client=True) as client:
        own = FlowRunFilter(id={"any_": [state.state_details.flow_run_id]})
        artifacts = {artifact.type: artifact.data for artifact in client.read_artifacts(flow_run_filter=own)}
    assert r"| estimate | 3\.1 |" in artifacts["markdown"]


def test_its_result_is_always_the_first_card_though_ids_are_random(darts, prefect_server):
    for _ in range(8):
        state = flow_of(darts.THROW)(darts.DartsConfig(), return_state=True)
        own = FlowRunFilter(id={"any_": [state.state_details.flow_run_id]})
        with get_client(sync_client=True) as client:
            cards = client.read_artifacts(flow_run_filter=own, sort="ID_DESC")  # as a run's page asks
        assert [card.type for card in cards] == ["markdown", "progress"]


def test_it_is_a_step_on_a_cluster(darts):
    with dask_cluster(1) as (address, _), connect(address) as cluster:
        folder = subrun(darts.THROW, darts.DartsConfig(throws=THROWS, out="run"), cluster)
        with Client(address, set_as_default=False) as client:
            assert [*client.run(lambda dask_worker: dask_worker.state.executed_count).values()] == [1]
    assert (folder.record.status, folder.record.config["out"]) == ("done", "run")
    assert estimate_in("run") == pytest.approx(math.pi, abs=0.02)
