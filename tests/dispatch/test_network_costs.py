"""The costs and limits of MATPOWER and pandapower files are kept, or the file is refused."""

import copy

import pandapower as pp
import pytest

import tercet_dispatch as dispatch
from tercet_core import InputError

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")

# 2 MW of load, on lines that lose nothing. The third line closes a loop.
LOSSLESS = """mpc.baseMVA = 10;
mpc.bus = [1 3 0 0 0 0 1 1 0 10 1 1.1 0.9; 2 1 1 0 0 0 1 1 0 10 1 1.1 0.9; 3 2 1 0 0 0 1 1 0 10 1 1.1 0.9];
mpc.gen = [1 0 0 9 -9 1 10 1 9 -9; 3 0.5 0 1 -1 1.01 10 1 3 0];
mpc.branch = [1 2 0 0.1 0 0 0 0 0 0 1; 2 3 0 0.1 0 0 0 0 0 0 1; 1 3 0 0.1 0 0 0 0 0 0 {meshed}];
"""
NOMINAL_HOUR = {"window": ["18:00", "19:00"], "scale": {"load": 1.25}}  # the starter day is then at 80%


@pytest.fixture
def matpower(tmp_path):
    def write(statements, meshed=0):
        (tmp_path / "case.m").write_text(LOSSLESS.format(meshed=meshed) + statements)
        return tmp_path / "case.m"

    return write


@pytest.mark.parametrize("meshed", [0, 1])
@pytest.mark.parametrize(
    ("statements", "generated_kw", "cost"),
    [
        ("mpc.gencost = [2 0 0 3 30 10 7; 2 0 0 3 10 50 5];", 1000, 30 + 10 + 7 + 10 + 50 + 5),
        ("mpc.gencost = [1 0 0 3 0 4 0.8 36 9 856; 2 0 0 2 60 0 0 0 0 0];", 1200, 36 + 72),
        ("mpc.gencost = [2 0 0 2 60 0 0 0 0 0; 1 0 0 3 0.1 9 0.7 33 3 263];", 700, 78 + 33),
        ("mpc.gencost = [1 0 0 3 -9 -90 0 0 9 540; 2 0 0 2 30 0 0 0 0 0];", 2000, 60),
        ("mpc.gencost = [2 0 0 2 20 0; 2 0 0 2 60 0]; mpc.gen(1, 9) = 1.6;", 400, 32 + 24),
        ("mpc.gencost = [2 0 0 2 60 0; 2 0 0 2 20 0]; mpc.gen(1, 10) = -0.5;", 2500, 50 - 30),
    ],
    ids=["quadratic", "source's tiers", "generator's tiers", "export price", "import limit", "export limit"],
)
def test_the_least_cost_is_that_of_the_files_curves(
    matpower, planned, meshed, statements, generated_kw, cost
):
    operation = planned(matpower(statements, meshed), **NOMINAL_HOUR)
    assert operation.schedule.p_kw["gen2"] == pytest.approx([generated_kw], abs=2)
    assert operation.objective == pytest.approx(cost, abs=0.01)


@pytest.mark.parametrize("out", ["case", "case.xlsx"])
def test_an_import_keeps_the_sources_curve_and_limits(matpower, tmp_path, out):
    path = matpower("mpc.gencost = [1 0 0 3 0 4 0.8 36 9 856; 2 0 0 3 10 50 5 0 0 0];")
    dispatch.import_case(path, tmp_path / out)
    case = dispatch.load_case(tmp_path / out)
    assert (case.import_cost_tiers, case.fixed_cost_per_h, case.import_max_kvar) == (
        "0.06 above 800",
        9,
        9000,
    )
    assert ({*case.profiles["price"]}, case.devices[0].cost_per_kw2h) == ({0.04}, 1e-5)


def test_a_sources_limit_is_named_where_it_is_in_the_way_and_a_spec_can_lift_it(matpower, planned):
    case = dispatch.load_case(matpower("mpc.gencost = [2 0 0 1 0; 2 0 0 1 0]; mpc.gen(:, 9) = 0.75;"))
    (remedy,) = planned(case, objective="loss", **NOMINAL_HOUR).remedies
    assert "as import_max_kw of the case" in str(remedy)
    assert remedy.nearest == pytest.approx(1250, abs=1)
    assert planned(case, set={"case": {"import_max_kw": 1251}}, **NOMINAL_HOUR).flow.import_kw < 1251.02


def test_without_costs_a_pv_bus_holds_its_voltage(matpower, planned):
    operation = planned(matpower("", meshed=1), **NOMINAL_HOUR)
    assert (operation.series["voltage"]["3"], operation.flow.import_kw) == pytest.approx((1.01, 1500))


@pytest.mark.parametrize(
    ("statements", "message"),
    [
        ("mpc.gencost = [2 0 0 4 0 0 1 0; 2 0 0 4 1 0 1 0];", "above the quadratic"),
        ("mpc.gencost = [2 0 0 3 0 1 0; 2 0 0 3 -1 9 0];", "not convex"),
        ("mpc.gencost = [2 0 0 2 1 0 0 0 0 0; 1 0 0 3 0 0 1 9 2 10];", "not convex"),
        ("mpc.gencost = [2 0 0 2 1 0; 2 0 0 3 1 0];", "needs 7 numbers"),
        ("mpc.gencost = [2 0 0 2 1 0];", "1 rows for 2 generators"),
        ("mpc.gencost = [2 0 0 2 1 0; 2 0 0 2 1 0; 2 0 0 2 0 0; 2 0 0 2 3 0];", "no cost on reactive power"),
        ("mpc.bus(3, 2) = 1; mpc.gen(2, 10) = -1;", "dispatchable load"),
        ("mpc.branch(:, 12:13) = [0 0; -5 5; 0 0];", "no limit on the angle"),
        ("mpc.bus(3, 2) = 3; mpc.gen(2, 9) = 1.5;", "1.5 MW could bind"),
        ("mpc.bus(3, 2) = 3; mpc.gencost = [2 0 0 2 1 0; 2 0 0 2 2 0];", "at one price"),
        ("mpc.A = [1 0];", "mpc.A adds to MATPOWER's OPF"),
    ],
)
def test_what_a_matpower_file_asks_for_and_cannot_be_kept_is_refused(matpower, statements, message):
    with pytest.raises(InputError, match=rf"case\.m.*{message}"):
        dispatch.load_case(matpower(statements))


@pytest.fixture(scope="module")
def ring_once():
    net = pp.create_empty_network()
    pp.create_buses(net, 3, 20, min_vm_pu=0.95, max_vm_pu=1.05)
    pp.create_ext_grid(net, 0, min_p_mw=-1e9, max_p_mw=1e9, min_q_mvar=-9, max_q_mvar=0.2)
    pp.create_lines_from_parameters(net, [0, 1, 2], [1, 2, 0], 4, 0.3, 0.3, 10, 1, max_loading_percent=100)
    pp.create_loads(net, [1, 2], 2, 0.5)
    pp.create_gen(net, 1, 1, controllable=True, min_p_mw=0.2, max_p_mw=3, min_q_mvar=-0.1, max_q_mvar=0.4)
    pp.create_sgen(net, 2, 1, controllable=True, min_p_mw=0, max_p_mw=3, min_q_mvar=0.1, max_q_mvar=0.45)
    pp.create_storage(net, 2, 0, 2, controllable=False, min_p_mw=-0.5, max_p_mw=0.2, efficiency_percent=90)
    return net


@pytest.fixture
def ring(ring_once):
    return copy.deepcopy(ring_once)


@pytest.mark.parametrize("form", ["polynomial", "piecewise"])
def test_one_step_costs_what_pandapowers_own_opf_finds(ring, planned, form):
    if form == "polynomial":
        for table, *terms in (("ext_grid", 50, 3, 8), ("gen", 40, 2, 20), ("sgen", 70, 0, 5)):
            pp.create_poly_cost(ring, 0, table, terms[0], cp0_eur=terms[1], cp2_eur_per_mw2=terms[2])
    else:
        pp.create_pwl_cost(ring, 0, "ext_grid", [[-5, 0, 10], [0, 1, 50], [1, 9, 90]])
        pp.create_pwl_cost(ring, 0, "gen", [[0.2, 1.5, 40], [1.5, 3, 95]])
        pp.create_pwl_cost(ring, 0, "sgen", [[0, 3, 70]])
    operation = planned(ring, **NOMINAL_HOUR)
    pp.runopp(ring, numba=False)
    assert operation.objective == pytest.approx(ring.res_cost, rel=1e-4)
    assert operation.flow.import_kvar < 200.02


def test_storage_keeps_its_limits_each_way_and_its_efficiency(ring):
    ring.storage[["controllable", "min_q_mvar", "max_q_mvar", "soc_percent"]] = True, -0.3, 0.1, 40
    case = dispatch.load_case(ring)
    (bess,) = case.devices_called("bess")
    assert (bess.p_max_kw, bess.charge_max_kw, bess.efficiency, bess.soc_init) == (500, 200, 0.9, 0.4)
    assert (bess.q_min_kvar, bess.q_max_kvar) == (-100, 300)  # pandapower counts what it draws
    assert "storage0" not in case.caveats[0]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda net: pp.create_poly_cost(net, 0, "gen", 1, cq1_eur_per_mvar=1), "poly_cost 0: .*reactive"),
        (lambda net: pp.create_pwl_cost(net, 0, "gen", [[0, 1, 5], [2, 3, 6]]), "pwl_cost 0: each segment"),
        (lambda net: pp.create_poly_cost(net, 0, "storage", 9), "poly_cost 0: a battery's only cost"),
        (lambda net: pp.create_load(net, 1, 1, controllable=True, min_p_mw=0, max_p_mw=1), "load 2: "),
        (lambda net: pp.create_sgen(net, 1, 1, type="PV", controllable=True, min_p_mw=1), "sgen 1: a pv"),
        (lambda net: pp.create_dcline(net, 1, 2, 1, 0, 0, 1, 1), "dcline 0: .*would change the power flow"),
        (lambda net: pp.create_impedance(net, 1, 2, 0.1, 0.1, 1, rtf_pu=0.2), "impedance 0: .*both ways"),
        (lambda net: pp.set_user_pf_options(net, distributed_slack=True), "sets distributed_slack"),
    ],
)
def test_what_a_pandapower_network_asks_for_and_cannot_be_kept_is_refused(ring, change, message):
    ring.storage["controllable"] = True
    change(ring)
    with pytest.raises(InputError, match=message):
        dispatch.load_case(ring)
