import csv
import json
import re
import subprocess
import sys

import pytest

import tercet_dispatch
from tercet_core import InputError
from tercet_dispatch.report.layout import Layout
from tercet_dispatch.report.typeset import typeset

EVENING = "Least losses from 7 to 8 pm. The SVC is out, and import at most 3.3 MW."


@pytest.mark.renders_charts
def test_a_request_leaves_a_whole_run_folder(tercet, tmp_path):
    status, out, _ = tercet("dispatch", "run", EVENING, "--case", "valley", "--out", "run")
    folder = tmp_path / "run"
    result = json.loads((folder / "result.json").read_text())
    assert status == 0
    assert all(words in out for words in ("offline tuned reader", "svc1 is out of service", "Uncontrolled"))
    assert {path.name for path in folder.iterdir()} == {
        ".lock", "run.json", "result.json", "report.html", "spec.json", "model.py", "actions.html",
        "schedule.csv", "schedule.xlsx",
        "voltages.csv", "view.json", "plots.json",
    }  # fmt: skip
    assert json.loads((folder / "run.json").read_text())["status"] == "done"
    assert result["status"] == "optimal"
    assert result["bound"] <= result["objective"] < result["uncontrolled"]["loss"]

    rows = list(csv.DictReader((folder / "schedule.csv").read_text().splitlines()))
    assert list(rows[0]) == ["time", "device", "p_kw", "q_kvar", "soc", "on"]
    assert len(rows) == 4 * 8
    assert {row["q_kvar"] for row in rows if row["device"] == "svc1"} == {"0.000"}

    page = (folder / "report.html").read_text()
    assert page.count("<svg") == 9
    assert "<math" in page
    assert not re.search(r'(src|href)="http|<script', page)

    status, _, _ = tercet(
        "dispatch", "run", "--spec", folder / "spec.json", "--case", "valley", "--out", "again"
    )
    assert (status, (tmp_path / "again/schedule.csv").read_text()) == (
        0,
        (folder / "schedule.csv").read_text(),
    )


@pytest.mark.parametrize("request_", ["Least cost", "Least curtailment and no export"])
def test_model_py_runs_by_itself_to_the_same_objective(harbour, tmp_path, request_):
    result = tercet_dispatch.run(request_, case=harbour, out=tmp_path / "run")
    source = result.folder / "model.py"
    alone = subprocess.run([sys.executable, source], capture_output=True, text=True, check=True, cwd="/")
    assert "tercet" not in source.read_text()
    assert float(re.search(r"objective: (\S+)", alone.stdout)[1]) == pytest.approx(result.objective, abs=0.05)


def test_no_schedule_is_status_3_with_the_rule_place_time_and_nearest_limit(tercet, tmp_path):
    request = "Minimise line losses. Plan from 19:00 to 20:00. "
    request += "All batteries, all generators and svc1 are out of service."
    status, out, _ = tercet("dispatch", "run", request, "--case", "valley", "--out", "run")
    assert status == 3
    assert re.search(r"at least 0.95 p.u.* bus 31 at 19:15. The nearest limit that can be met is 0.941", out)
    assert json.loads((tmp_path / "run/result.json").read_text())["status"] == "infeasible"
    assert (tmp_path / "run/report.html").exists()
    assert not (tmp_path / "run/schedule.csv").exists()


def test_out_never_overwrites(tercet, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    status, _, err = tercet("dispatch", "run", EVENING, "--case", "valley", "--out", ".")
    assert (status, [path.name for path in tmp_path.iterdir()]) == (2, ["notes.txt"])
    assert "never overwrites" in err


def test_read_prints_only_the_spec_and_a_refusal_is_status_2(tercet):
    status, out, err = tercet("dispatch", "read", "Cheapest plan, no diesels", "--case", "valley")
    assert (status, json.loads(out)) == (0, {"objective": "cost", "unavailable": ["dg"]})
    assert "offline tuned reader" in err
    status, out, err = tercet(
        "dispatch", "read", "Cheapest plan. Keep the batteries happy", "--case", "valley", "--reader", "rules"
    )
    assert (status, out) == (2, "")
    assert '"Keep the batteries happy"' in err
    assert "Try: " in err


def test_settings_come_from_a_config_file_and_flags_win(tercet, tmp_path):
    (tmp_path / "job.toml").write_text('case = "nowhere"\nrequest = "Least losses at 7 pm"\nout = "run"\n')
    assert tercet("dispatch", "run", "--config", "job.toml", "--case", "valley")[0] == 0
    (tmp_path / "job.toml").write_text('cases = "valley"\n')
    status, _, err = tercet("dispatch", "run", "--config", "job.toml")
    assert status == 2
    assert "job.toml: unknown setting 'cases'. Did you mean 'case'?" in err


def test_an_interrupted_run_resumes(tercet, tmp_path, monkeypatch):
    def interrupt(problem):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr("tercet_dispatch.planning.solve", interrupt)
        with pytest.raises(KeyboardInterrupt):
            tercet_dispatch.run(EVENING, case="valley", out="run")
    assert json.loads((tmp_path / "run/run.json").read_text())["status"] == "interrupted"
    assert tercet("resume", "run")[0] == 0
    assert (tmp_path / "run/schedule.csv").exists()


@pytest.mark.renders_charts
def test_names_stay_text_everywhere(edited, tmp_path):
    name = "=1+1<script>$\\x$'''"
    folder = edited("requests/harbour", devices=("CHP-1", name), case=('"harbour"', '"<img src=x>"'))
    spec = {"objective": "cost", "rules": [{"quantity": "p_kw", "of": name, "max": 300}]}
    result = tercet_dispatch.run(spec=spec, case=folder, out=tmp_path / "run")
    assert not re.search("<script|<img", (result.folder / "report.html").read_text())
    assert f",'{name}," in (result.folder / "schedule.csv").read_text()
    namespace = {"__name__": __name__}
    exec((result.folder / "model.py").read_text(), namespace)
    assert namespace["solve"]()["p_kw"][name].max() == pytest.approx(300, abs=0.02)


def test_typeset_mathematics_cannot_carry_markup():
    page = typeset(r"<b>a</b> [x](http://x) $\text{<script>}$ $\href{javascript:x}{y}$ $\frac{$ $$a \le b$$")
    assert not re.search('<b>|<a |<script|href="', page)
    assert "<mo>≤</mo>" in page


@pytest.mark.parametrize("name", ["valley", "railway", "business"])
def test_the_map_gives_each_bus_its_own_place(name):
    case = tercet_dispatch.load_case(name)
    assert len(set(Layout(case).places.values())) == len(case.buses)


def test_the_api_refuses_an_unknown_option():
    with pytest.raises(InputError, match="modle: unknown key"):
        tercet_dispatch.run("Least cost", case="valley", modle="x")


@pytest.mark.parametrize(
    ("words", "also_unwanted"),
    [
        (["--help"], {"pyoptinterface", "matplotlib", "onnxruntime", "pydantic_settings"}),
        (["dispatch", "run", EVENING, "--case", "valley"], set()),
    ],
)
def test_help_and_the_offline_path_import_nothing_heavy(tmp_path, words, also_unwanted):
    code = "import atexit, sys, tercet_core.cli as c; "
    code += "atexit.register(lambda: print(*sys.modules)); sys.exit(c.main())"
    ran = subprocess.run(
        [sys.executable, "-c", code, *words], capture_output=True, text=True, check=True, cwd=tmp_path
    )
    modules = set(ran.stdout.splitlines()[-1].split())
    assert "tercet_dispatch" in modules
    assert not modules & {"litellm", "torch", "prefect", *also_unwanted}
