"""An OpenDSS file is a script: what it may do while it is read, and how its faults are told."""

import os
import shutil
import signal
from dataclasses import replace
from pathlib import Path

import pytest

from tercet_core import InputError
from tercet_core.sandbox._policy import Kernel
from tercet_dispatch.case import load_case
from tercet_dispatch.opendss import session
from tercet_dispatch.verify.opendss import nominal_flow

CIRCUIT = """Clear
New Circuit.small basekv=12.47 bus1=src
New Line.a bus1=src bus2=end length=2
New Load.base bus1=end kv=12.47 kw=200
Set VoltageBases=[12.47]
CalcVoltageBases
Solve
"""


@pytest.fixture
def script(tmp_path, monkeypatch):
    """The circuit, and then more from line 8 on."""
    monkeypatch.chdir(tmp_path)

    def write(more=""):
        (path := Path("Master.dss")).write_text(CIRCUIT + more)
        return path

    return write


def test_a_script_from_windows_is_read_as_it_is_there(script):
    Path("Data Files (2)/Shapes").mkdir(parents=True)
    Path("Data Files (2)/Shapes/Day.CSV").write_text("0.25\r\n0.75\r\n")
    Path("XY.csv").write_text("src,0,0\nend,3,4\n")
    loads = (
        "/* Straße\r\nNew Nonsense\r\n*/\r\n"
        "New Loadshape.day npts=2 interval=12\r\n~ mult=(file=shapes\\day.csv) // file=none\r\n"
    )
    Path("Data Files (2)/Loads.DSS").write_bytes(loads.encode("utf-16"))
    Path("extra.dss").write_text("New Load.more bus1=end kv=12.47 kw=50 daily=day\n! ~{<:Ky2;S{~} \x1a")
    case = load_case(
        script(
            'Redir ".\\DATA FILES (2)\\loads.dss"\nSet DataPath="C:\\Results\\Study 1"\nvar @more=Extra.dss\n'
            "Redirect @more\nBusCoords C:\\Users\\Pat\\Feeder\\xy.CSV\nNew EnergyMeter.m Line.a\n"
            "Set DemandInterval=true\nSolve Mode=Daily\nCloseDI\n"
            "Show Voltages LN Nodes\nPlot Circuit\nExport Losses\n"
        )
    )
    assert case.load_kw.sum() == pytest.approx(250)
    assert [*case.profiles["day_shape"][11:13]] == [0.25, 0.75]
    assert case.coordinates["end"] == (3, 4)


def test_a_script_writes_nothing_outside_its_scratch_folder(script, tmp_path):
    (kept := tmp_path / "kept.txt").write_text("mine")
    path = script(
        f"Export Voltages {kept}\nSave Circuit Dir={tmp_path}/saved\nSet DataPath={tmp_path}/new\nDump"
    )
    before = {*tmp_path.rglob("*")}
    load_case(path)
    with pytest.raises(InputError, match="line 8"):  # the engine saves a shape under its name
        load_case(script(f"New Loadshape.{'/..' * 9}{tmp_path}/shape npts=1 mult=[1] action=dblsave"))
    assert ({*tmp_path.rglob("*")}, kept.read_text()) == (before, "mine")


@pytest.mark.parametrize("line", ["DOScmd touch {}", "dos touch {}", "var @run=doscmd\n@run touch {}"])
def test_a_script_runs_no_program(script, tmp_path, line):
    with pytest.raises(InputError, match=r"Master\.dss, line [89]: doscmd runs a program"):
        load_case(script(line.format(tmp_path / "ran")))
    assert not (tmp_path / "ran").exists()


def test_a_script_loads_no_library(script, tmp_path):
    """A library that did load would be refused in other words, for the functions that it lacks."""
    import _lsprof

    shutil.copy(_lsprof.__file__, library := tmp_path / "model.so")
    with pytest.raises(InputError, match="line 8: names a library, and none is loaded"):
        load_case(script(f"New Generator.g bus1=end userm={library}"))


def test_a_script_finds_no_key(script, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-secret")
    Path(".env").write_text("OPENAI_API_KEY=sk-secret\n")
    for file in (".env", f"/proc/{os.getpid()}/environ"):
        with pytest.raises(InputError) as refusal:
            load_case(script(f"Redirect {file}"))
        assert "sk-secret" not in str(refusal.value)


def test_a_script_that_never_ends_is_stopped_at_its_line(script, monkeypatch):
    monkeypatch.setattr(session, "LIMITS", replace(session.LIMITS, seconds=0.3))
    with pytest.raises(InputError, match=r"Master\.dss, line 8: OpenDSS was stopped"):
        load_case(script("Solve Mode=Yearly Number=2000000000"))


def test_a_crash_of_the_engine_is_an_error_and_the_next_replay_starts_afresh(script):
    case = load_case(script())
    os.kill(session.session()._guest._process.pid, signal.SIGKILL)
    with pytest.raises(InputError, match="OpenDSS crashed"):
        nominal_flow(case)
    assert nominal_flow(case).import_kw == pytest.approx(200, abs=1)


def test_a_file_that_changed_since_it_was_read_confirms_nothing(script):
    case = load_case(script())
    load_case(script("Load.base.kw=300"))
    with pytest.raises(InputError, match="has changed since it was read"):
        nominal_flow(case)


def test_a_script_is_read_unconfined_only_on_request(script, monkeypatch):
    monkeypatch.setattr("tercet_core.sandbox._warm.probe_kernel", lambda: Kernel(obstacle="this is Darwin"))
    monkeypatch.setattr(session, "_sessions", {})
    with pytest.raises(InputError, match="TERCET_TRUST_DSS=1"):
        load_case(script())
    monkeypatch.setenv("TERCET_TRUST_DSS", "1")
    assert load_case(script()).load_kw.sum() == pytest.approx(200)


@pytest.mark.parametrize(
    ("inner", "says"),
    [
        (
            "\nNew Line.b bus1=end bus2=far linecode=none_such",
            r"parts/inner\.dss, line 2: OpenDSS says: .*none_such",
        ),
        ("Redirect gone.dss", r'inner\.dss, line 1: there is no file "gone\.dss"'),
        ("Redirect ..\\master.dss", r"inner\.dss, line 1: Master\.dss is already being read"),
        ("Here are the loads", r"inner\.dss, line 1: is no OpenDSS command"),
        ("New Line.b bus1=end bus2=far", "bus far has no base voltage"),
        ("Clear", "defines no circuit"),
    ],
)
def test_an_error_names_the_file_and_line(script, inner, says):
    Path("parts").mkdir()
    Path("parts/inner.dss").write_text(inner)
    with pytest.raises(InputError, match=says):
        load_case(script("Redirect parts/inner.dss"))
