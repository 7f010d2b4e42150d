import json

import pytest

from tercet_dispatch.bench.tasks import load_tasks


def test_a_large_models_recorded_run_replays_without_a_key(tercet, datasets, tmp_path):
    (task,) = load_tasks(str(datasets / "bench" / "test.jsonl"), ["depot-02"])
    model = f"replay/{datasets / 'replies' / 'dispatch.jsonl.gz'}"
    status, out, _ = tercet(
        "dispatch",
        "run",
        task.request,
        "--case",
        task.case,
        "--model",
        model,
        "--out",
        "run",
        "--allow-unisolated",
    )
    result = json.loads((tmp_path / "run/result.json").read_text())
    assert status == 0
    assert "Model written by the agents (recorded replies of Claude" in out
    assert "Checked by model-written code" in out
    assert result["objective"] == pytest.approx(task.optimum, rel=1e-3)
