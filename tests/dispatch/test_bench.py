import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from reference_optima import with_optimum

from tercet_core import InputError
from tercet_dispatch.bench.measures import Measure
from tercet_dispatch.bench.scores import Scores, Trial
from tercet_dispatch.bench.tasks import load_tasks
from tercet_dispatch.case import BUNDLED
from tercet_dispatch.case.feeder import Load
from tercet_dispatch.language import Reading
from tercet_dispatch.solve import solve
from tercet_dispatch.spec import Spec, pose
from tercet_dispatch.verify import uncontrolled

LEAST_COST = 2400.57  # of harbour, by the cvxpy relaxation
TASKS = [
    {"id": "plain", "request": "Least cost", "spec": {"objective": "cost"}},
    {"id": "mislabelled", "request": "Least losses", "spec": {"objective": "cost"}},
    {
        "id": "beyond",
        "request": "Least cost, CHP-1 under 1 MWh unless it rains",
        "spec": {"objective": "cost"},
        "limits": [{"terms": {"p_kw:dg": 1}, "take": "energy", "max": 1000}],
    },
]


@pytest.fixture
def requests(tmp_path, harbour):
    path = tmp_path / "mine.jsonl"
    path.write_text(
        "\n".join(
            json.dumps(task | {"format": 1, "case": str(harbour.folder), "optimum": LEAST_COST})
            for task in TASKS
        )
    )
    return path


def test_the_test_set_is_large_enough_and_apart_from_the_development_set(datasets):
    test, dev = (load_tasks(str(datasets / "bench" / f"{name}.jsonl")) for name in ("test", "dev"))
    beyond = [task for task in test if task.is_beyond_spec]
    assert (len(test), len(beyond), sum(task.optimum is None for task in beyond)) == (124, 38, 2)
    assert {Path(task.case).name for task in beyond} == {*BUNDLED, "quarry"}
    assert not {task.request for task in test} & {task.request for task in dev}
    assert all(task.written_by.startswith("model") for task in test + dev)


@pytest.mark.parametrize("name", ["dev-quarry-01", "dev-quarry-02", "dev-depot-01"])
def test_the_references_script_finds_the_stored_answer(datasets, name):
    (task,) = load_tasks(str(datasets / "bench" / "dev.jsonl"), [name])
    assert with_optimum(task).optimum == (task.optimum and pytest.approx(task.optimum, rel=1e-4))


@pytest.mark.parametrize(
    ("measure", "values"),
    [
        ({"take": "energy", "span": 2}, [150, 100, 250]),
        ({"take": "travel"}, [200]),
        ({"take": "range"}, [150]),
        ({"take": "hours_above", "terms": {"load_kw": 1, "one": -50}}, [2]),
        ({"take": "sum", "terms": {"load_kw": 1, "one": -75}, "part": "positive"}, [150]),
        ({"take": "sum", "terms": {"load_kw": 1, "one": -75}, "part": "size"}, [200]),
        ({"take": "max", "across": {"one": 150}}, [250]),
    ],
)
def test_a_measure_takes_what_it_says(site, measure, values):
    operation = uncontrolled(pose(site(load=[1, 0.5, 0.5, 2]), Spec(objective="cost")))
    assert Measure(**{"terms": {"load_kw": 1}} | measure).values(operation) == pytest.approx(values)


def test_the_reference_judges_limits_beyond_the_spec_and_the_optimum(requests):
    plain, _, beyond = load_tasks(str(requests))
    schedule = solve(plain.problem()).schedule
    assert plain.fault(schedule) is None
    assert "breaks the limit" in beyond.fault(schedule)
    assert "the optimum is" in plain.model_copy(update={"optimum": LEAST_COST * 0.985}).fault(schedule)
    assert plain.model_copy(update={"optimum": LEAST_COST * 1.1, "is_global": False}).fault(schedule) is None
    assert "has no schedule" in plain.model_copy(update={"optimum": None}).fault(schedule)
    assert "wrong steps" in plain.fault(replace(schedule, times=schedule.times[1:]))


def test_a_schedule_that_collapses_the_reference_is_a_wrong_answer(requests):
    task = load_tasks(str(requests))[0]
    heavier = task.model_copy(update={"spec": Spec(objective="cost", scale={"load": 1000})})
    assert "collapses" in heavier.fault(solve(task.problem()).schedule)


def test_the_measured_load_follows_each_loads_own_profile(harbour):
    idle = Load(harbour.buses[1], harbour.load_kw[1], harbour.load_kvar[1], "idle")
    case = replace(harbour, profiled_loads=(idle,), profiles=harbour.profiles | {"idle": np.zeros(24)})
    measured = Measure(terms={"load_kw": 1}, take="each").values(
        uncontrolled(pose(case, Spec(objective="cost")))
    )
    assert idle.p_kw > 0
    assert measured == pytest.approx((harbour.load_kw.sum() - idle.p_kw) * harbour.profiles["load"])


def test_outcomes_are_told_apart_and_a_run_resumes_where_it_stopped(tercet, requests, tmp_path):
    status, out, _ = tercet("dispatch", "bench", "--requests", requests, "--out", "run")
    result = json.loads((tmp_path / "run/result.json").read_text())
    assert status == 0
    assert "offline tuned reader" in out
    assert [trial["outcome"] for trial in result["trials"]] == ["correct", "wrong but accepted", "refused"]
    assert result["groups"]["all"]["runs pass@1"]["value"] == pytest.approx(2 / 3)
    assert result["groups"]["all"]["correct pass@1"]["value"] == pytest.approx(1 / 3)

    record = tmp_path / "run/run.json"
    record.write_text(record.read_text().replace('"done"', '"running"'))
    (tmp_path / "run/trials/plain.0.json").unlink()
    status, _, err = tercet("resume", "run")
    resumed = json.loads((tmp_path / "run/result.json").read_text())
    assert (status, err.count("Solving harbour")) == (0, 1)
    assert resumed["groups"] == result["groups"]


def test_pass_at_3_is_unbiased(requests, tmp_path):
    task = load_tasks(str(requests))[0]
    usage = {
        "calls": 1,
        "prompt_tokens": 5,
        "completion_tokens": None,
        "cost": 0.5,
        "seconds": 1,
        "attempts": 1,
    }
    trials = [
        Trial(id="plain", sample=n, outcome="failed" if n else "correct", detail="", runs=True, **usage)
        for n in range(5)
    ]
    scores = Scores((task,), tuple(trials), "agents", "a test", (), {}, tmp_path)
    shares = scores.shares([task])
    assert (shares["correct pass@1"].value, shares["correct pass@3"].value) == pytest.approx((0.2, 0.6))
    assert (scores.totals["prompt_tokens"], scores.totals["completion_tokens"]) == (25, None)


def test_a_request_names_its_format(requests):
    requests.write_text(requests.read_text().replace('"format": 1, ', ""))
    with pytest.raises(InputError, match="line 1: format: is missing"):
        load_tasks(str(requests))


def test_a_bad_request_file_names_the_line(requests):
    requests.write_text(requests.read_text().replace("p_kw:dg", "p_kw:wind"))
    with pytest.raises(InputError, match=r"mine\.jsonl, line 3: harbour has no series 'p_kw:wind'"):
        load_tasks(str(requests))


@pytest.fixture
def asked(tercet, endpoint, requests, monkeypatch):
    """Runs the benchmark with a request that counts as read. Returns the output, and what the model got."""

    def read(request, *_, **__):
        return Reading(request, Spec(objective="cost"), "a test", beyond=tuple(request.split(", ")[1:]))

    def run(*flags):
        endpoint.requests.clear()
        model = ["--model", "openai/scripted", "--api-base", endpoint.url, "--allow-unisolated"]
        status, out, _ = tercet("dispatch", "bench", "--requests", requests, *flags, *model)
        assert status == 0
        return out, list(endpoint.requests)

    monkeypatch.setattr("tercet_dispatch.bench.trials.read_request", read)
    endpoint.answer = lambda messages: "Ramp limit $p_t - p_{t-1}$"
    return run


@pytest.mark.parametrize(
    ("switch", "calls", "present", "absent"),
    [
        ("--repair", 10, ["Extractor's spec", "What you know", "# PyOptInterface", "## Example 4"], []),
        ("--no-repair", 7, [], ["was rejected"]),
        ("--no-extractor", 10, ["> Least cost"], ["Extractor's spec"]),
        ("--no-formulator", 4, ["Extractor's spec"], ["Round 1"]),
        ("--no-knowledge", 10, ["## Example 1"], ["What you know", "# PyOptInterface"]),
        ("--no-few-shot", 10, ["# PyOptInterface"], ["## Example 1", "def build("]),
        ("--no-retrieval", 10, ["Import and export limits"], ["Ramp limit between"]),
    ],
)
def test_each_ablation_removes_its_part(asked, switch, calls, present, absent):
    out, sent = asked("--only", "plain", switch)
    prompts = "".join(message["content"] for request in sent for message in request["messages"])
    assert len(sent) == calls
    assert [words for words in present + absent if words in prompts] == present
    assert (switch[2:].replace("no-", "no ") in out) == (switch != "--repair")


def answering(endpoint, kwh):
    """The checker and the programmer both ask the CHP for this much energy."""
    check = f"""def requirements(f):
    return [dict(requirement=1, what="CHP", unit="kWh", values=[f["p_kw"]["CHP-1"].sum()], min={kwh})]
def objective(f): pass"""
    code = f"def request(m): m.add(poi.quicksum(m.p['CHP-1']), poi.Geq, {kwh / 1000})"
    endpoint.answer = lambda messages: (
        f"```python\n{check if 'independent check' in messages[0]['content'] else code}\n```"
    )


def test_samples_differ_in_their_seed_and_an_ablation_leaves_other_prompts_as_they_are(asked, endpoint):
    def bodies(*flags):
        return {json.dumps(each, sort_keys=True) for each in asked("--only", "beyond", *flags)[1]}

    answering(endpoint, 0)
    full = bodies("--samples", "2")
    assert len(full) == 2 * 8
    assert [len(bodies(switch) - full) for switch in ("--no-retrieval", "--no-knowledge")] == [1, 7]


@pytest.mark.parametrize(("optimum", "outcome"), [(None, "correct"), (LEAST_COST, "wrong but accepted")])
def test_no_schedule_is_right_only_where_none_exists(asked, endpoint, requests, tmp_path, optimum, outcome):
    requests.write_text(requests.read_text().replace(str(LEAST_COST), json.dumps(optimum)))
    answering(endpoint, 20000)
    asked("--only", "beyond", "--out", "run")
    assert json.loads((tmp_path / "run/result.json").read_text())["trials"][0]["outcome"] == outcome
