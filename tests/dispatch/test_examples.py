"""Every few-shot example runs in the sandbox, and reaches the optimum that cvxpy finds for its request."""

from dataclasses import replace
from pathlib import Path

import pytest
from reference_optima import with_optimum

from tercet_core import InputError
from tercet_core.sandbox import Sandbox
from tercet_dispatch.agents.examples import load_examples
from tercet_dispatch.agents.frame import Frame, Written
from tercet_dispatch.bench.tasks import Task
from tercet_dispatch.solve import solve
from tercet_dispatch.verify import replay, uncontrolled

try:
    SANDBOX = Sandbox()
except InputError as reason:
    pytest.skip(str(reason), allow_module_level=True)


def rules(objective, *rows):
    keys = ("quantity", "of", "min", "max", "window")
    return {"spec": {"objective": objective, "rules": [dict(zip(keys, row, strict=False)) for row in rows]}}


def limits(objective, take, *terms, **bounds):
    return {"spec": {"objective": objective}, "limits": [{"terms": t, "take": take, **bounds} for t in terms]}


def cost_plus(take, terms):
    return {
        "spec": {"objective": "cost"},
        "minimise": [{"terms": {"cost_per_h": 1}, "take": "energy"}, {"terms": terms, "take": take}],
    }


MORNING, EVENING, PEAK = ["07:00", "11:00"], ["16:00", "22:00"], ["17:00", "20:00"]
MEANINGS = {
    "least-cost": rules("cost"),
    "least-losses": rules("loss"),
    "peak-import": rules("peak_import"),
    "curtailment": rules("curtailment"),
    "voltage-deviation": rules("voltage_deviation"),
    "voltage-band": rules(
        "cost", ("voltage", None, 0.94, 1.03), ("voltage", "12", 0.97, None, ["08:00", "18:00"])
    ),
    "import-cap": rules(
        "cost", ("import_kw", None, None, 1900, ["23:00", "06:00"]), ("import_kw", None, -400)
    ),
    "timed-outage": rules("loss", ("p_kw", "svc1", 0, 0, MORNING), ("q_kvar", "svc1", 0, 0, MORNING)),
    "line-current": rules("cost", ("current_a", "9-10", None, 45)),
    "device-limits": rules(
        "cost", ("p_kw", "dg", None, 320), ("p_kw", "bess1", -120), ("curtailed_kw", "pv2", None, 50)
    ),
    "battery-reserve": rules("cost", ("soc", "bess", 0.35, None, ["14:00", "20:00"])),
    "battery-level-at-a-time": limits("cost", "last", {"soc:bess2": 1}, min=0.85, window=["00:00", "10:00"]),
    "generator-energy": limits("loss", "energy", {"p_kw:dg": 1}, max=6000),
    "import-energy": limits("cost", "energy", {"import_kw": 1}, max=5000, window=["00:00", "04:00"]),
    "combined-power": limits("cost", "each", {"discharge_kw:bess": 1}, max=450),
    "battery-cycles": limits("cost", "energy", {"discharge_kw:bess1": 1}, {"discharge_kw:bess2": 1}, max=720),
    "ramp": limits("cost", "change", {"p_kw:dg1": 1}, min=-60, max=60),
    "reactive-import": limits("cost", "each", {"import_kvar": 1}, min=0, max=700),
    "cost-cap": limits("loss", "energy", {"cost_per_h": 1}, max=5200),
    "share-of-load": limits("cost", "each", {"p_kw:dg": 1, "load_kw": -0.08}, min=0),
    "absolute-change": limits("cost", "travel", {"p_kw:dg1": 1}, max=500),
    "quadratic-limit": limits(
        "cost", "each", {"p_kw:dg1": 1}, across={"q_kvar:dg1": 1}, max=350, window=EVENING
    ),
    "either-or": limits(
        "cost",
        "each",
        {"p_kw:dg2": 1},
        min=350,
        window=PEAK,
        unless={"terms": {"p_kw:dg2": 1}, "take": "each", "max": 0, "window": PEAK},
    ),
    "priced-operations": {
        "spec": {"objective": "cost", "window": PEAK},
        "minimise": [{"terms": {"cost_per_h": 1, "moves:tap": 0.4, "moves:capacitor": 0.4}, "take": "sum"}],
        "case": str(Path(__file__).parents[2] / "datasets" / "bench" / "quarry"),
    },
    "priced-losses": cost_plus("energy", {"loss_kw": 0.12}),
    "battery-wear": cost_plus("energy", {"discharge_kw:bess": 0.02}),
    "demand-charge": cost_plus("max", {"import_kw": 0.4}),
}


def test_there_are_at_least_twenty():
    assert len(load_examples()) == len(MEANINGS) >= 20


@pytest.mark.parametrize("example", load_examples(), ids=lambda example: example.name)
def test_an_example_answers_its_request(example, edited):
    hourly = edited(
        profiles=lambda text: "".join(
            line for line in text.splitlines(True) if line[2:5] not in (":15", ":30", ":45")
        )
    )
    task = Task.model_validate(
        {"format": 1, "id": "x", "case": str(hourly), "request": "", "optimum": 0} | MEANINGS[example.name]
    )
    problem = task.problem()
    frame = Frame(uncontrolled(problem))
    outcome = SANDBOX.run(frame.files(example.code))
    assert outcome.failure is None, outcome.output
    bare = replace(problem, limits=tuple(k for k in problem.limits if k.source != "request"))
    whole = replace(bare, added=frame.additions(Written.model_validate(outcome.result)))
    operation, reference = replay(whole, solve(whole).schedule), with_optimum(task, tight=0.005)
    reported = SANDBOX.run(frame.files(example.code, values=frame.values(operation))).result["objective"]
    assert reference.fault(operation.schedule) is None
    assert reported == pytest.approx(reference.optimum, rel=1e-3, abs=1e-3 * (example.name == "curtailment"))
