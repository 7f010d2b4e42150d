"""What a release stored must open in every later one. Add a folder with record.sh; never edit one."""

import json
import tarfile
from pathlib import Path

import pytest

from tercet_core import RunFolder
from tercet_core.cli import main
from tercet_core.installs import jobs

ARCHIVES = sorted(Path(__file__).parent.glob("*/*.tar.xz"))
OUTCOMES = {
    "dispatch": "objective",
    "dispatch-bench": "groups",
    "evolve-train": "return",
    "evolve-search": "best",
    "evolve-study": "methods",
    "coach-train": "survival",
    "coach-evaluate": "survival",
    "coach-compare": "proposers",
    "coach-drill": "lines",
    "coach-study": "survival",
    "llm-finetune": "before",
}


def test_every_kind_of_run_is_stored():
    assert {path.name.removesuffix(".tar.xz") for path in ARCHIVES} == set(jobs())


@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_stored_run_is_listed_and_resumes_to_its_own_result(archive, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    with tarfile.open(archive) as stored:
        stored.extractall(filter="data")
    kind = archive.name.removesuffix(".tar.xz")
    folder = RunFolder(Path(kind))
    assert main(["runs", kind, "--json"]) == 0
    assert [(run["kind"], run["status"]) for run in json.loads(capsys.readouterr().out)] == [(kind, "done")]

    def outcome():
        text = (folder.path / "result.json").read_text()
        return json.loads(text, parse_float=lambda number: round(float(number), 12))[OUTCOMES[kind]]

    before = outcome()
    folder.write_json("run.json", json.loads((folder.path / "run.json").read_text()) | {"status": "running"})
    for last in ("result.json", "report.html"):  # as if it had been killed just before the end
        (folder.path / last).unlink()
    assert main(["resume", kind]) == 0
    # What is worked out again may differ in its last digits on another processor.
    assert outcome() == (pytest.approx(before, rel=1e-3) if kind in ("dispatch", "llm-finetune") else before)
    assert (folder.path / "report.html").exists()
