"""Questions and follow-ups. A scripted reader stands in, so that these hold whatever the real ones doubt."""

import json
import os
import pickle
import pty
import shutil
import sys
import tarfile
from pathlib import Path

import pytest

import tercet_dispatch as dispatch
from tercet_core import InputError, RunFolder
from tercet_dispatch.confirmed import examples
from tercet_dispatch.spec import parse_spec

pytestmark = pytest.mark.usefixtures("no_charts")

DIESEL = {"type": "dg", "p_max_kw": 60, "cost_per_kwh": 0.2}
CAPS = {
    "cap 50": {"rules": [{"quantity": "import_kw", "max": 50}]},
    "cap 10": {"rules": [{"quantity": "import_kw", "max": 10}]},
}
AMENDMENTS = CAPS | {"dg1 out": {"unavailable": ["dg1"]}, "dg1 back": {"unavailable": [], "rules": []}}
AMENDMENTS["less load"] = {"scale": {"load": 0.9}}


def scripted(request, case, *_, reader="auto", earlier=None):
    for words, answers in (("cap it", CAPS), ("dg1?", ("dg1 out", "dg1 back"))):
        if words in request:
            choices = [dispatch.Choice(answer, request.replace(words, answer)) for answer in answers]
            raise dispatch.QuestionError("the reader", words, "Which?", choices)
    spec = earlier.to_json() if earlier else {"objective": "cost"}
    for words in request.split(", "):
        spec |= AMENDMENTS.get(words, {})
    return dispatch.Reading(request, parse_spec(spec), "the reader")


@pytest.fixture
def case(site, monkeypatch, tmp_path):
    """An hour at 0.10 and an hour at 0.30, so 40.00 without the generator and 34.00 with it."""
    monkeypatch.setattr("tercet_dispatch.dialogue.read_request", scripted)
    monkeypatch.chdir(tmp_path)
    return site(DIESEL, price=[0.1, 0.3]).folder


@pytest.fixture
def at_terminal(case):
    """Run the command on a terminal of its own, and type each reply once it is asked for."""

    def run(*words, typing):
        script = (
            "import sys, test_dialogue, tercet_dispatch.dialogue as dialogue, tercet_core.cli as cli\n"
            "dialogue.read_request = test_dialogue.scripted\n"
            "sys.exit(cli.main())"
        )
        pid, terminal = pty.fork()
        if not pid:
            line = [sys.executable, "-c", script, "dispatch", *map(str, words), "--case", str(case)]
            os.execve(sys.executable, line, os.environ | {"PYTHONPATH": str(Path(__file__).parent)})
        screen, typed = "", 0
        with os.fdopen(terminal, "r+b", buffering=0) as stream:
            while chunk := _read(stream):
                screen += chunk.decode()
                if screen.count("Enter to stop: ") > typed:
                    stream.write(typing[typed].encode())
                    typed += 1
            return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), screen

    return run


def _read(stream):
    try:
        return stream.read(65536)
    except OSError:  # the command has ended
        return b""


def test_a_terminal_is_asked_until_all_is_clear_and_never_again(at_terminal, tercet):
    status, screen = at_terminal("run", "dg1?, cap it", "--out", "run", typing=["7\n", "1\n", "2\n"])
    assert status == 0
    assert '"cap it": Which?\r\n  1. cap 50\r\n  2. cap 10\r\nType a number' in screen
    assert 'Asked about "dg1?", you chose: dg1 back' in screen
    stored = json.loads(Path("run/questions.json").read_text())
    assert (stored["format"], stored["written"], stored["answered"]) == (
        1,
        "dg1?, cap it",
        "dg1 back, cap 50",
    )
    status, out, _ = tercet("resume", "run", "--redo")
    assert status == 0
    assert 'Asked about "cap it", you chose: cap 50' in out


@pytest.mark.parametrize("key", ["\n", "\x04", "\x03"], ids=["enter", "end of file", "interrupt"])
def test_no_answer_stops_with_status_2_and_leaves_no_folder(at_terminal, key):
    status, screen = at_terminal("run", "cap it", typing=[key])
    assert status == 2
    assert "not answered" in screen
    assert not Path("runs").exists()


def test_read_takes_an_answer_too(at_terminal):
    status, screen = at_terminal("read", "cap it", typing=["1\n"])
    assert status == 0
    assert json.loads(screen[screen.index("{") :])["rules"] == CAPS["cap 50"]["rules"]


def test_a_question_from_a_model_leaves_no_folder_when_unanswered(case, tercet, monkeypatch, endpoint):
    ours, theirs = pty.openpty()
    with (
        os.fdopen(ours, "wb", buffering=0) as keys,
        os.fdopen(theirs) as stdin,
        os.fdopen(os.dup(theirs), "w") as stderr,
    ):
        keys.write(b"\n")
        with monkeypatch.context() as patch:
            patch.setattr("sys.stdin", stdin)
            patch.setattr("sys.stderr", stderr)
            model = "--model", "openai/scripted", "--api-base", endpoint.url
            assert tercet("dispatch", "run", "cap it", "--case", case, *model, "--out", "run")[0] == 2
    assert not Path("run").exists()


def test_a_script_gets_status_2_and_the_ready_requests(case, tercet):
    status, out, err = tercet("dispatch", "run", "dg1 out, cap it", "--case", case)
    assert (status, out) == (2, "")
    assert '"dg1 out, cap 50"' in err
    assert '"dg1 out, cap 10"' in err
    assert not Path("runs").exists()


def test_python_gets_a_question_as_data_that_survives_pickling(case):
    with pytest.raises(dispatch.QuestionError) as raised:
        dispatch.run("cap it", case=case)
    doubt = pickle.loads(pickle.dumps(raised.value))
    assert (type(doubt), str(doubt), doubt.words) == (dispatch.QuestionError, str(raised.value), "cap it")
    assert dispatch.run(doubt.choices[0].request, case=case).objective == pytest.approx(39, abs=0.01)


def test_a_follow_up_says_what_changed_and_stands_alone(case, tercet):
    assert tercet("dispatch", "run", "dg1 out", "--case", case, "--out", "first")[0] == 0
    status, out, _ = tercet("dispatch", "run", "dg1 back", "--after", "first", "--out", "second")
    assert status == 0
    changed = out[out.index("Changed since first:") :]
    assert "No longer: dg1 is out of service." in changed
    assert ["Cost", "40.00", "34.00", "-6.00", "(-15.0%)"] in [line.split() for line in changed.splitlines()]
    assert "Peak import" not in changed  # it has not moved
    assert json.loads(Path("second/result.json").read_text())["after"] == "first"
    assert not [*examples(RunFolder(Path("second")))]  # "dg1 back" alone does not give that spec

    shutil.rmtree("first")
    Path("second/report.html").unlink()
    assert tercet("resume", "second", "--redo")[:2] == (0, out)
    assert "No longer: dg1 is out of service." in Path("second/report.html").read_text()


def test_a_follow_up_keeps_the_earlier_spec_and_a_case_that_only_python_holds(case):
    first = dispatch.run("cap 50", case=dispatch.load_case(case))
    shutil.rmtree(case)
    second = dispatch.run("dg1 out", after=first)
    assert second.status == "infeasible"
    assert second.changes.asked == ("Now: dg1 is out of service.",)
    assert f"{second.folder} has no schedule." in str(second)
    third = dispatch.run("dg1 back", after=second)
    assert third.objective == pytest.approx(34, abs=0.01)
    assert f"{second.folder} has no schedule." in (third.folder / "report.html").read_text()


def test_read_after_a_run_prints_the_amended_spec(case, tercet):
    dispatch.run("cap 50", case=case, out="first")
    status, out, err = tercet("dispatch", "read", "dg1 out", "--after", "first")
    assert (status, json.loads(out)) == (0, {"objective": "cost", "unavailable": ["dg1"], **CAPS["cap 50"]})
    assert err.endswith("Changed since first:\n  - Now: dg1 is out of service.\n")


def test_what_a_run_asked_beyond_its_spec_is_not_lost(case, endpoint):
    path = dispatch.run("cap 50", case=case, out="first").folder / "result.json"
    stored = json.loads(path.read_text())
    path.write_text(json.dumps(stored | {"understood": [*stored["understood"], 'Beyond a spec: "be quiet"']}))
    with pytest.raises(InputError, match=r'first also asks for "be quiet".*--model'):
        dispatch.run("cap 10", after="first")
    reading = dispatch.read("cap 10", after="first", model="openai/scripted", api_base=endpoint.url)
    assert reading.beyond == ("be quiet",)
    dropped = dispatch.run(spec="first/spec.json", after="first")
    assert dropped.changes.asked == ('No longer: Beyond a spec: "be quiet"',)


def test_a_run_of_release_0_1_0_can_be_followed(case):
    with tarfile.open(Path(__file__).parents[1] / "released/0.1.0/dispatch.tar.xz") as stored:
        stored.extractall(filter="data")
    changes = dispatch.run("less load", after="dispatch").changes
    assert changes.asked == ("Now: Load is 90% of forecast.",)
    before, now = changes.figures["Line losses (kWh)"]
    assert before == pytest.approx(17.861, abs=1e-3)
    assert now < before


def test_a_run_needs_a_case_or_an_earlier_run(tercet):
    status, _, err = tercet("dispatch", "run", "Minimise cost")
    assert status == 2
    assert "--case: is missing" in err
