"""The agents' pipeline with the real sandbox, solver and embedder. The replies here are scripted."""

import json
import runpy
import socket

import numpy as np
import pytest
from random_feeders import random_problem

import tercet_dispatch
from tercet_core import Executor, InputError
from tercet_core.sandbox import Limits, Sandbox
from tercet_dispatch.agents.examples import load_examples, retrieve
from tercet_dispatch.agents.judge import Judge
from tercet_dispatch.agents.predicate import Predicate
from tercet_dispatch.bench.tasks import load_tasks
from tercet_dispatch.case import load_case
from tercet_dispatch.language import Reading
from tercet_dispatch.solve import solve
from tercet_dispatch.spec import Rule, Spec, parse_spec, pose
from tercet_dispatch.verify import replay, uncontrolled
from tercet_llm import embed

try:
    SANDBOX = Sandbox(Limits(seconds=60, memory_mb=2048))
except InputError as reason:
    pytest.skip(str(reason), allow_module_level=True)

CAPPED = {"objective": "cost", "rules": [{"quantity": "import_kw", "max": 1150}]}
CAP = "for t in T: m.add(m.imp[t], poi.Leq, 1.15)"
BUDGET = "m.add(dt * poi.quicksum(m.p['CHP-1']), poi.Leq, 1.0)"


def checker(*requirements, objective=None):
    """Each is the values, their unit and their bounds, as code on the flow `f`."""
    entries = ", ".join(
        f"dict(requirement={n}, what='requirement {n}', values=np.ravel({values}), unit={unit!r}, {bounds})"
        for n, (values, unit, bounds) in enumerate(requirements, 1)
    )
    return f"import numpy as np\nrequirements = lambda f: [{entries}]\nobjective = lambda f: {objective}"


CHP_ENERGY = ("f['p_kw']['CHP-1'].sum() * f['hours']", "kWh", "max=1000")
PREDICATE = checker(CHP_ENERGY)


def program(*constraints, returns="m.cost, float"):
    return "\n    ".join(["def request(m):", *constraints, f"return {returns}"])


def judge_of(problem, *requirements, objective=None, sandbox=SANDBOX):
    problem = uncontrolled(problem).problem
    beyond = tuple(f"words {n}" for n in range(1, len(requirements) + 1))
    reading = Reading("", problem.spec, "a test", beyond=beyond, objective_beyond=objective)
    code = checker(*requirements, objective=objective)
    solution = solve(problem)
    compiled = solution.by_owner or replay(problem, solution.schedule)
    predicate = None if reading.is_whole else Predicate(code, reading, sandbox)
    return Judge(sandbox, reading, compiled, predicate, Executor().run)


def judge_for(case, spec, *requirements, **options):
    return judge_of(pose(case, parse_spec({"objective": "cost"} | spec)), *requirements, **options)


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
        pytest.param(program(CAP.replace("1.15", "1150")), "limit broken", id="kW for MW"),
        pytest.param(
            program(CAP, returns="1000 * poi.quicksum(m.loss), lambda _: m.model.get_value(m.cost)"),
            "not optimal",
            id="feasible but poor",
        ),
        pytest.param(
            program(CAP, returns="m.cost, lambda cost: cost * 0.9"), "false objective", id="invented"
        ),
        pytest.param(program(CAP.replace("1.15", "0.1")), "not solved", id="too strict"),
        pytest.param(
            program("m.add(poi.VariableIndex(10**6), poi.Leq, 0)"), "bad result", id="stray variable"
        ),
        pytest.param(program("m.add(m.imp, poi.Leq, 1.15)"), "crash", id="a series"),
    ],
)
def test_wrong_code_is_rejected(judge, code, failure):
    attempt = judge(code)
    assert (attempt.failure, attempt.operation, attempt.explanation) == (failure, None, None)


def test_a_requirement_beyond_the_spec_is_measured_on_the_power_flow(harbour):
    judge = judge_for(harbour, {}, CHP_ENERGY)
    assert judge(program(returns="None")).failure == "requirement broken"
    assert judge(program(BUDGET, "for p in m.p['Roof PV']: m.add(p <= 0.3)")).failure == "not optimal"
    assert judge(program(BUDGET)).operation.schedule.p_kw["CHP-1"].sum() == pytest.approx(1000, abs=0.1)


def test_beside_a_requirement_the_specs_rules_and_priorities_stand(harbour, planned):
    spec = CAPPED | {"objective": ["peak_import", "cost"]}
    rule = {"quantity": "p_kw", "of": "CHP-1", "take": "energy", "max": 3000}
    expected = planned(harbour, **spec | {"rules": [*spec["rules"], rule]}).objectives
    judge = judge_for(harbour, spec, (*CHP_ENERGY[:2], "max=3000"))
    reached = judge(program(BUDGET.replace("1.0", "3.0"), returns="None")).operation.objectives
    assert [reached[name] for name in spec["objective"]] == pytest.approx(
        [expected[name] for name in spec["objective"]], rel=1e-3
    )


@pytest.mark.parametrize("seed", [0, 10, 15, 20])  # these have a schedule within the band
def test_the_names_mean_what_a_specs_rules_do_on_any_tree(seed):
    problem = random_problem(seed)
    flow = replay(problem, solve(problem).schedule).flow
    line = problem.lines[flow.current_a.max(axis=1).argmax()]
    amperes, kvar = 0.995 * flow.current_a.max(), flow.import_kvar.max()
    rules = (Rule(quantity="current_a", of=line, max=amperes), Rule(quantity="import_kvar", max=kvar))
    judge = judge_of(pose(problem.case, problem.spec.model_copy(update={"rules": rules})))
    attempt = judge(
        program(
            f"for x in m.i2[{line!r}][0]: m.add(x, poi.Leq, {amperes}**2)",
            f"for x in m.imp_q: m.add(x, poi.Leq, {kvar} / 1000)",
        )
    )
    assert attempt.objective == pytest.approx(judge.compiled.objective, rel=1e-3)


@pytest.mark.parametrize(
    ("task", "requirement", "constraint"),
    [
        (
            "dev-hillside-01",
            ("f['p_kw']['field'] - 1.2 * f['p_kw']['roofs']", "kW", "max=0"),
            "for t in T: m.add(m.p['field'][t] - 1.2 * m.p['roofs'][t], poi.Leq, 0)",
        ),
        (
            "dev-quarry-01",
            ("f['position']['oltc'][:2]", "", "min=0, max=0"),
            "for t in during('17:00', '19:00'): m.add(m.moves['oltc'][t], poi.Leq, 0)",
        ),
    ],
    ids=["an unbalanced feeder", "a tap"],
)
def test_the_reference_is_reached_on(task, requirement, constraint, datasets):
    (task,) = load_tasks(str(datasets / "bench" / "dev.jsonl"), [task])
    judge = judge_of(task.problem(), requirement)
    assert "breaks the limit" in task.fault(judge.compiled.schedule)
    assert task.fault(judge(program(constraint)).operation.schedule) is None


def test_opendss_confirms_a_limit_on_voltages_that_are_known_by_their_squares():
    rise = ("f['voltage']['ridge.2'] - f['voltage']['mill.2']", "p.u.", "max=0.005")
    judge = judge_for(load_case("hillside"), {"window": ["11:00", "13:00"]}, rise)
    operation = judge(
        program(
            "for t in T:",
            "    a, b = m.model.add_variable(start=1), m.model.add_variable(start=1)",
            "    m.add(a * a - m.v['ridge.2'][t], poi.Eq, 0)",
            "    m.add(b * b - m.v['mill.2'][t], poi.Eq, 0)",
            "    m.add(a - b, poi.Leq, 0.005)",
        )
    ).operation
    voltage = operation.series["voltage"]
    assert operation.engine == "OpenDSS"
    assert 0.004 < (voltage["ridge.2"] - voltage["mill.2"]).max() < 0.00501


GENERATORS = [
    {"type": "dg", "name": name, "p_max_kw": 60, "p_min_kw": 20, "cost_per_kwh": fuel}
    for name, fuel in (("cheap", 0.05), ("dear", 0.3))
]


def test_a_generator_may_stop_once_the_program_names_its_running(site):
    """Both run in the dear hour, and neither in the cheap one: 100·0.1 + 60·0.05 + 20·0.3 + 20·0.2."""
    together = ("f['on']['cheap'] - f['on']['dear']", "", "max=0")
    judge = judge_for(site(*GENERATORS, price=[0.1, 0.2]), {}, together)
    attempt = judge(program("for t in T: m.add(m.on['cheap'][t] - m.on['dear'][t], poi.Leq, 0)"))
    assert attempt.operation.schedule.on["dear"].tolist() == [False, True]
    assert attempt.objective == pytest.approx(23, abs=0.01)


def test_a_binary_of_the_programs_own_is_decided_and_model_py_runs_alone(site, tmp_path):
    """The generator may run in one hour alone, and takes the dearest: 100·0.4 + 40·0.4 + 60·0.05."""
    case = site(GENERATORS[0] | {"p_min_kw": 0}, price=[0.1, 0.4, 0.3])
    judge = judge_for(case, {}, ("(f['p_kw']['cheap'] > 0.5).sum()", "h", "max=1"))
    attempt = judge(
        program(
            "z = [m.model.add_variable(domain=poi.VariableDomain.Binary) for t in T]",
            "for t in T: m.add(m.p['cheap'][t] - 0.06 * z[t], poi.Leq, 0)",
            "m.add(poi.quicksum(z), poi.Leq, 1)",
        )
    )
    (tmp_path / "model.py").write_text(attempt.solution.source)
    alone = runpy.run_path(str(tmp_path / "model.py"))["solve"]()
    assert [attempt.objective, alone["objective"]] == pytest.approx([59, 59], abs=0.01)


def test_an_objective_of_its_own_sheds_no_load_for_free(site):
    """Import is least, at 100 − 60 kW, with no help from the load that may be shed."""
    case = site(GENERATORS[0], {"type": "shed", "p_max_kw": 30, "cost_per_kwh": 5}, price=[0.1, 0.1])
    judge = judge_for(case, {}, objective="(f['import_kw'] ** 2).sum()")
    attempt = judge(program(returns="1e6 * poi.quicksum(x * x for x in m.imp), float"))
    assert attempt.objective == pytest.approx(2 * 40**2, rel=1e-3)


SHARE = "m.add(poi.quicksum(m.p['cheap']), poi.Geq, {} * sum(m.load))"
SHARE_OF_LOAD = ("100 * f['p_kw']['cheap'].sum() / f['load_kw'].sum()", "%")


def test_an_impossible_requirement_is_named_with_the_nearest_value_that_works(site):
    """60 kW cover 60% of the load. A floor of 55% and a cap of 50 kW must meet between the two."""
    case, cap = site(GENERATORS[0], price=[0.01, 0.01]), "for p in m.p['cheap']: m.add(p, poi.Leq, 0.05)"
    (unmet,) = judge_for(case, {}, (*SHARE_OF_LOAD, "min=80"))(program(SHARE.format(0.8))).explanation.unmet
    assert (unmet.requirement, unmet.nearest) == ("words 1", pytest.approx(60, abs=0.011))
    assert judge_for(case, {}, (*SHARE_OF_LOAD, f"min={unmet.nearest}"))(
        program(SHARE.format(unmet.nearest / 100))
    ).operation

    judge = judge_for(case, {}, (*SHARE_OF_LOAD, "min=55"), ("f['p_kw']['cheap']", "kW", "max=50"))
    explanation = judge(program(SHARE.format(0.55), cap)).explanation
    share, most = (unmet.nearest for unmet in explanation.unmet)
    assert 50 <= share <= most <= min(share + 0.02, 55)


@pytest.mark.parametrize(
    "constraints",
    [
        pytest.param([SHARE.format(50)], id="per cent for a share"),
        pytest.param([SHARE.format(0.5).replace("m.p['cheap']", "m.loss")], id="the wrong series"),
        pytest.param([SHARE.format(50).replace("m.p['cheap']", "m.imp")], id="both"),
        pytest.param(
            [SHARE.format(0.5), "for x in m.imp: m.add(100 * x, poi.Geq, 7)"], id="a limit too many"
        ),
        pytest.param(
            [SHARE.format(0.5), "m.add(m.q['cheap'][0], poi.Geq, 1)"], id="an impossible one too many"
        ),
        pytest.param(
            [SHARE.format(0.5), "m.add(poi.quicksum(m.p['cheap']) / 100, poi.Leq, 0)"], id="a faint one"
        ),
        pytest.param([SHARE.format(0.5), "u = m.model.add_variable(lb=1, ub=0)"], id="crossed bounds"),
    ],
)
def test_a_programmers_bug_is_not_passed_off_as_an_impossible_request(site, constraints):
    judge = judge_for(site(GENERATORS[0], price=[0.01, 0.01]), {}, (*SHARE_OF_LOAD, "min=50"))
    attempt = judge(program(*constraints))
    assert (attempt.failure, attempt.explanation) == ("not solved", None)


def test_an_impossible_requirement_is_explained_on_an_unbalanced_feeder():
    """The store can deliver 250 kW, and the roofs are dark."""
    output = ("f['p_kw']['store'][0] + f['p_kw']['roofs'][0]", "kW", "min=400")
    spec = {"window": ["21:00", "24:00"]}
    attempt = judge_for(load_case("hillside"), spec, output)(
        program("m.add(m.p['store'][0] + m.p['roofs'][0], poi.Geq, 0.4)")
    )
    assert attempt.explanation.unmet[0].nearest == pytest.approx(250, abs=0.2)
    assert attempt.explanation.nearest.engine == "OpenDSS"


@pytest.mark.parametrize(
    ("code", "failure"),
    [
        ("while True: pass", "time limit"),
        ("hoard = bytearray(3 * 2**30)", "memory limit"),
        ("import os; os.fork()", "process limit"),
        ("import socket; socket.create_connection(('127.0.0.1', {port}))", "network"),
        ("print(open({secret!r}).read())", "file access"),
        ("while True: print('x' * 1000)", "output limit"),
        ("open('result.json', 'w').write('{{\"goal\": NaN}}'); raise SystemExit", "bad result"),
        ("open('result.json', 'w').write('{{\"goal\": 1}}'); raise SystemExit", "bad result"),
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
def run(endpoint, tercet, harbour, monkeypatch, no_charts):
    """The request counts as read: its last words go beyond the spec."""

    def read(request, *_, **__):
        return Reading(request, Spec(objective="cost"), "a test", beyond=(request.partition("with ")[2],))

    def with_programs(*programs, flags=(), predicate=PREDICATE):
        endpoint.reply(*ROUNDS, fenced("import nothing"), fenced(predicate), *map(fenced, programs))
        model = ["--model", "openai/scripted", "--api-base", endpoint.url]
        return tercet("dispatch", "run", REQUEST, "--case", harbour.folder, "--out", "run", *model, *flags)

    monkeypatch.setattr("tercet_dispatch.dialogue.read_request", read)
    return with_programs


def test_a_request_beyond_the_spec_goes_to_the_agents_and_is_repaired(run, endpoint, tmp_path):
    status, out, _ = run("1 / 0", program(), program(BUDGET))
    prompts = [json.dumps(request["messages"]) for request in endpoint.requests]
    assert status == 0
    assert "since the request goes beyond a spec; accepted at attempt 3" in out
    assert "Checked by model-written code: requirement 1, at most 1,000 kWh: holds" in out
    assert "UNIFIED" not in prompts[6], "the checker sees no mathematics"
    assert "ZeroDivisionError" in prompts[9]
    assert "requirement broken" in prompts[10]

    folder = tmp_path / "run"
    assert program(BUDGET) in (folder / "request.py").read_text()
    assert "UNIFIED" in (folder / "mathematics.md").read_text()
    assert "Checked by model-written code</h3>" in (folder / "report.html").read_text()
    assert "generator-energy" in json.loads((folder / "result.json").read_text())["agents"]["examples"]
    assert len((folder / "calls.jsonl").read_text().splitlines()) == 11


def test_pandapower_has_the_last_word_on_the_agents_schedule(run, endpoint, tmp_path):
    import pandapower as pp

    net = pp.create_empty_network()
    pp.create_buses(net, 2, 20)
    pp.create_ext_grid(net, 0)
    pp.create_line_from_parameters(net, 0, 1, 5, 0.4, 0.3, 0, 0.3)
    pp.create_load(net, 1, 2, 0.5)
    pp.create_poly_cost(net, pp.create_sgen(net, 1, 0.5, controllable=True, max_p_mw=0.5), "sgen", 100)
    replies = (*ROUNDS, fenced(PREDICATE), fenced(program(BUDGET)))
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


def test_an_impossible_request_ends_with_status_3_and_no_schedule(run, tmp_path):
    """The CHP's 500 kW make 12 MWh in a day."""
    floor = program("m.add(dt * poi.quicksum(m.p['CHP-1']), poi.Geq, 20)")
    status, out, _ = run(floor, predicate=checker((*CHP_ENERGY[:2], "min=20000")))
    result = json.loads((tmp_path / "run/result.json").read_text())
    assert (status, result["status"]) == (3, "infeasible")
    assert '"at most 1 MWh from CHP-1" asks for requirement 1, at least 20,000 kWh' in out
    assert result["explanation"]["beyond_spec"][0]["nearest"] == pytest.approx(12000, abs=10)
    assert "The nearest that can be met" in (tmp_path / "run/report.html").read_text()
    assert not (tmp_path / "run/schedule.csv").exists()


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
