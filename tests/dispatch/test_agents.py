"""The agents' pipeline with the real sandbox, solver and embedder. The replies here are scripted."""

import json
import socket

import numpy as np
import pytest

import tercet_dispatch
from tercet_core import InputError
from tercet_core.sandbox import Limits, Sandbox
from tercet_dispatch.agents.examples import load_examples, retrieve
from tercet_dispatch.agents.judge import Judge
from tercet_dispatch.agents.predicate import Predicate
from tercet_dispatch.language import Reading
from tercet_dispatch.solve import solve
from tercet_dispatch.spec import parse_spec, pose
from tercet_dispatch.verify import replay
from tercet_llm import embed

try:
    SANDBOX = Sandbox(Limits(seconds=60, memory_mb=2048))
except InputError as reason:
    pytest.skip(str(reason), allow_module_level=True)

CAPPED = {"objective": "cost", "rules": [{"quantity": "import_kw", "max": 1150}]}
CAP = "for t in T: m.add(m.imp[t], poi.Leq, 1.15)"
BUDGET = "m.add(dt * poi.quicksum(m.p['CHP-1']), poi.Leq, 1.0)"
PREDICATE = """
def requirements(flow):
    energy = flow["p_kw"]["CHP-1"].sum() * flow["hours"]
    return [{"requirement": 1, "what": "CHP energy", "unit": "kWh", "values": [energy], "max": 1000}]

def objective(flow):
    return None
"""


def program(constraints="pass", returns="m.cost, float"):
    return f"def request(m):\n    {constraints}\n    return {returns}"


def tampered(change):
    """Right code, whose answer is then changed."""
    return f"{program(CAP)}\ns = complete(request)\n{change}\ncomplete = lambda request: s"


def judge_for(case, spec, beyond=(), sandbox=SANDBOX):
    problem = pose(case, parse_spec(spec))
    reading = Reading("", problem.spec, "a test", beyond=beyond)
    predicate = Predicate(PREDICATE, reading, sandbox) if beyond else None
    solution = solve(problem)
    return Judge(sandbox, reading, solution, replay(problem, solution.schedule), predicate)


@pytest.fixture(scope="module")
def judge(harbour):
    return judge_for(harbour, CAPPED)


def test_right_code_is_accepted(judge):
    attempt = judge(program(CAP))
    assert attempt.failure is None
    assert attempt.objective == pytest.approx(judge.compiled.objective, rel=1e-5)


@pytest.mark.parametrize(
    ("code", "failure"),
    [
        pytest.param(program(), "limit broken", id="dropped limit"),
        pytest.param(
            tampered("s['q_kvar'] = {name: [-x for x in q] for name, q in s['q_kvar'].items()}"),
            "limit broken",
            id="flipped var sign",
        ),
        pytest.param(
            tampered("s['p_kw'] |= {name: [-x for x in s['p_kw'][name]] for name in units('bess')}"),
            "limit broken",
            id="flipped battery sign",
        ),
        pytest.param(
            program(CAP, "1000 * poi.quicksum(m.loss), lambda _: m.model.get_value(m.cost)"),
            "not optimal",
            id="feasible but poor",
        ),
        pytest.param(
            program(CAP, "m.cost, lambda cost: cost * 0.9"), "false objective", id="invented objective"
        ),
        pytest.param(tampered("s['times'] = times[:12]"), "wrong steps", id="half the day"),
        pytest.param(
            tampered("s['p_kw'] = {name: [1000 * x for x in p] for name, p in s['p_kw'].items()}"),
            "no power flow",
            id="watts",
        ),
        pytest.param(program(CAP.replace("1.15", "0.1")), "not solved", id="infeasible"),
    ],
)
def test_code_that_runs_but_is_wrong_is_rejected(judge, code, failure):
    attempt = judge(code)
    assert (attempt.ran, attempt.failure, attempt.operation) == (True, failure, None)


def test_a_requirement_beyond_the_spec_is_measured_on_the_power_flow(harbour):
    judge = judge_for(harbour, {"objective": "cost"}, beyond=("the CHP makes at most 1 MWh",))
    assert judge(program()).failure == "requirement broken"
    wasteful = BUDGET + "; [m.add(p, poi.Leq, 0.3) for p in m.p['Roof PV']]"
    assert judge(program(wasteful)).failure == "not optimal"
    accepted = judge(program(BUDGET))
    assert accepted.operation.schedule.p_kw["CHP-1"].sum() == pytest.approx(1000, abs=0.1)


@pytest.mark.parametrize(
    ("code", "failure"),
    [
        ("while True: pass", "time limit"),
        ("hoard = bytearray(3 * 2**30)", "memory limit"),
        ("import os; os.fork()", "process limit"),
        ("import socket; socket.create_connection(('127.0.0.1', {port}))", "network"),
        ("print(open({secret!r}).read())", "file access"),
        ("while True: print('x' * 1000)", "output limit"),
        ("open('solution.json', 'w').write('{{\"objective\": NaN}}'); raise SystemExit", "bad result"),
        ("open('solution.json', 'w').write('{{\"objective\": 1}}'); raise SystemExit", "bad result"),
        ("raise SystemExit", "no result"),
    ],
)
def test_code_that_misbehaves_ends_as_a_named_failure(harbour, tmp_path, code, failure):
    (secret := tmp_path / "secret").write_text("the password")
    judge = judge_for(
        harbour, CAPPED, sandbox=Sandbox(Limits(seconds=2 if failure == "time limit" else 60, memory_mb=1024))
    )
    with socket.create_server(("127.0.0.1", 0)) as server:
        attempt = judge(code.format(port=server.getsockname()[1], secret=str(secret)))
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert (attempt.failure, attempt.ran, attempt.operation) == (failure, False, None)
    assert "the password" not in attempt.detail


REQUEST = "Least cost, with at most 1 MWh from CHP-1"
EXTRACTION = json.dumps(
    {
        "objective": {"quote": "Least cost", "minimise": "cost"},
        "beyond_spec": [{"quote": "at most 1 MWh from CHP-1"}],
    }
)
ROUNDS = [
    "$\\min C$",
    "devices",
    "flow",
    "### Energy budget\n$\\sum_t p_t \\Delta t \\le 1000$ kWh",
    "$$UNIFIED$$",
    "convex",
]


def fenced(code):
    return f"```python\n{code}\n```"


@pytest.fixture
def run(endpoint, tercet, harbour):
    def with_programs(*programs, flags=()):
        endpoint.reply(
            EXTRACTION, *ROUNDS, fenced("import nothing"), fenced(PREDICATE), *map(fenced, programs)
        )
        model = ["--model", "openai/scripted", "--api-base", endpoint.url]
        return tercet("dispatch", "run", REQUEST, "--case", harbour.folder, "--out", "run", *model, *flags)

    return with_programs


def test_a_request_beyond_the_spec_goes_to_the_agents_and_is_repaired(run, endpoint, tmp_path):
    status, out, _ = run("1 / 0", program(), program(BUDGET))
    prompts = [json.dumps(request["messages"]) for request in endpoint.requests]
    assert status == 0
    assert "since the request goes beyond a spec; accepted at attempt 3" in out
    assert "Checked by model-written code: CHP energy, at most 1,000 kWh: holds" in out
    assert "UNIFIED" not in prompts[7], "the checker sees no mathematics"
    assert "ZeroDivisionError" in prompts[10]
    assert "requirement broken" in prompts[11]

    folder = tmp_path / "run"
    assert program(BUDGET) in (folder / "model.py").read_text()
    assert "UNIFIED" in (folder / "mathematics.md").read_text()
    assert "Checked by model-written code</h3>" in (folder / "report.html").read_text()
    assert "generator-energy" in json.loads((folder / "result.json").read_text())["agents"]["examples"]
    assert len((folder / "calls.jsonl").read_text().splitlines()) == 12


def test_pandapower_has_the_last_word_on_the_agents_schedule(endpoint, tmp_path, no_charts):
    import pandapower as pp

    net = pp.create_empty_network()
    pp.create_buses(net, 2, 20)
    pp.create_ext_grid(net, 0)
    pp.create_line_from_parameters(net, 0, 1, 5, 0.4, 0.3, 0, 0.3)
    pp.create_load(net, 1, 2, 0.5)
    pp.create_poly_cost(net, pp.create_sgen(net, 1, 0.5, controllable=True, max_p_mw=0.5), "sgen", 100)
    replies = (EXTRACTION, *ROUNDS, fenced(PREDICATE), fenced(program(BUDGET)))
    endpoint.reply(*(reply.replace("CHP-1", "sgen0") for reply in replies))
    model = {"model": "openai/scripted", "api_base": endpoint.url}
    result = tercet_dispatch.run(REQUEST.replace("CHP-1", "sgen0"), case=net, out=tmp_path / "run", **model)
    assert "Schedule confirmed by pandapower" in str(result)
    assert result.schedule.p_kw["sgen0"].sum() == pytest.approx(1000, abs=0.1)


def test_after_three_repairs_the_run_fails_with_no_schedule(run, tmp_path):
    status, out, err = run(*[program()] * 4)
    assert (status, out) == (1, "")
    assert err.count("Rejected: requirement broken") == 4
    assert json.loads((tmp_path / "run/result.json").read_text())["status"] == "failed"
    assert not {"schedule.csv", "model.py"} & {path.name for path in (tmp_path / "run").iterdir()}


def test_the_compiler_refuses_a_request_beyond_the_spec(run):
    status, _, err = run(flags=["--engine", "compile"])
    assert status == 2
    assert "a spec cannot hold this" in err


def test_the_agents_need_a_model():
    with pytest.raises(InputError, match="needs a model"):
        tercet_dispatch.run("Least cost", case="valley", engine="agents")


@pytest.mark.parametrize(
    ("query", "nearest"),
    [
        (r"Import ramp: $|P^{imp}_t - P^{imp}_{t-1}| \le 300$ kW between steps", "ramp"),
        (r"Each battery makes at most one cycle: $\sum_t p^{dis}_t \Delta t \le E$", "battery-cycles"),
    ],
)
def test_retrieval_finds_the_example_with_like_mathematics(query, nearest):
    assert retrieve(load_examples(), [query], embed)[0].name == nearest


def test_users_add_their_own_examples(tmp_path):
    text = "# Request\nQuiet nights\n# Mathematics\nNoise curfew on engines\n# Code\n```python\npass\n```\n"
    (tmp_path / "curfew.md").write_text(text)
    library = load_examples(tmp_path)
    assert retrieve(library, ["A curfew for engine noise"], embed)[0].name == "curfew"
    assert np.unique([example.name for example in library]).size == len(load_examples()) + 1
    (tmp_path / "broken.md").write_text(text.replace("# Code", "# Program"))
    with pytest.raises(InputError, match=r'broken\.md: has no section "# Code"'):
        load_examples(tmp_path)
