import json
import pickle
import re
from importlib import metadata
from pathlib import Path

import pytest

from tercet_core import RunFolder, TercetError
from tercet_core.cli import main
from tercet_core.cluster import Archive
from tercet_core.installs import jobs


@pytest.fixture
def tercet(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda line: (main(line.split()), *capsys.readouterr())


def finished(name, settings, result, headline):
    folder = RunFolder.create(Path("runs", name), "trial", settings)
    with folder.running():
        folder.write_json("result.json", result)
        folder.write("report.html", "")
        folder.set_headline(headline)
    return folder


def only_core(monkeypatch):
    monkeypatch.setattr(metadata, "entry_points", lambda **selection: [])


def test_runs_tells_a_live_run_from_a_killed_one_and_survives_a_damaged_one(tercet):
    finished("a", {}, {}, "all well")
    RunFolder.create(Path("runs/b"), "trial", {})
    finished("c", {}, {}, "").write("run.json", "{")
    with RunFolder.create(Path("runs/d"), "trial", {}).running():
        status, out, err = tercet("runs --json")
    assert status == 0
    assert [(run["status"], run["outcome"]) for run in json.loads(out)] == [
        ("done", "all well"),
        ("killed", ""),
        ("running", ""),
    ]
    assert "c/run.json, line 1" in err


def test_a_comparison_shows_every_result_and_only_the_settings_that_differ(tercet):
    finished("a", {"seed": 0, "env": "Same"}, {"best": {"fitness": 1.5}}, "")
    finished("b", {"seed": 7, "env": "Same"}, {"best": {"fitness": 2.25}}, "")
    _, out, _ = tercet("runs --compare runs/a runs/b")
    assert re.search(r"seed +0 +7\n", out)
    assert re.search(r"best.fitness +1.5 +2.25\n", out)
    assert "Same" not in out
    assert tercet("runs --compare runs/a")[0] == 2


def test_names_and_headlines_stay_text_in_the_terminal_and_on_the_page(tercet):
    finished("a#1", {}, {}, "<b>\x1b[2J")
    assert "\x1b" not in tercet("runs --page runs/index.html")[1]
    page = Path("runs/index.html").read_text()
    assert 'href="a%231/report.html"' in page
    assert "&lt;b&gt;" in page


def test_a_system_that_is_not_installed_names_its_install_command(tercet, monkeypatch):
    only_core(monkeypatch)
    status, _, err = tercet("coach train x --steps 5 --help")
    assert (status, "pip install ./packages/coach" in err) == (2, True)


def test_the_doctor_finds_this_installation_sound(tercet, endpoint):
    endpoint.reply("OK")
    status, out, _ = tercet(f"doctor --model openai/scripted --api-base {endpoint.url}")
    assert status == 0
    assert re.findall(r"^ok +(\w+)", out, re.MULTILINE)[:5] == [
        "solver",
        "sandbox",
        "model",
        "MuJoCo",
        "grid",
    ]


def test_the_doctor_fails_for_what_is_broken_and_not_for_what_is_absent(tercet, monkeypatch):
    def broken():
        raise TercetError("No Landlock.")

    only_core(monkeypatch)
    status, out, _ = tercet("doctor")
    assert status == 0
    assert re.search(r"absent +solver .* pip install ./packages/dispatch", out)
    monkeypatch.setattr("tercet_core.sandbox.Sandbox", broken)
    status, out, _ = tercet("doctor")
    assert status == 1
    assert re.search(r"FAILED +sandbox +No Landlock. Use Linux", out)


def test_every_job_can_travel_to_another_process():
    for kind, job in jobs().items():
        assert pickle.loads(pickle.dumps(job)).kind == kind


def test_an_archive_carries_a_folder_whole(tmp_path):
    (tmp_path / "run/empty").mkdir(parents=True)
    (tmp_path / "run/weights").write_bytes(b"\0\xff")
    with Archive.of(tmp_path / "run").opened() as copy:
        assert (copy.name, (copy / "weights").read_bytes()) == ("run", b"\0\xff")
        assert (copy / "empty").is_dir()
    assert not copy.exists()
