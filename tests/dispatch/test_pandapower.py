import copy
import csv
import json
import subprocess
import sys

import numpy as np
import pandapower as pp
import pandapower.networks
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandapower.timeseries import OutputWriter, run_timeseries

import tercet_dispatch as dispatch
from tercet_core import InputError
from tercet_dispatch.verify.baseline import nominal_flow

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")

FREE = {"controllable": True}


def line(net, near, far, **more):
    return pp.create_line_from_parameters(net, near, far, 2, 0.2, 0.12, 280, 0.3, **more)


def trafo(net, hv, lv, sn_mva, hv_kv, lv_kv, **more):
    tap = {
        "tap_neutral": 9,
        "tap_min": 1,
        "tap_max": 17,
        "tap_step_percent": 1.25,
        "tap_changer_type": "Ratio",
    }
    return pp.create_transformer_from_parameters(
        net, hv, lv, sn_mva, hv_kv, lv_kv, 0.5, 8, sn_mva, 0.4, **tap, **more
    )


@pytest.fixture(scope="module")
def town_once():
    """One of everything that Tercet models."""
    net = pp.create_empty_network(name="=town", f_hz=60)
    for kv in (110, 20, 20, 20, 20, 0.4, 20, 20, 20):
        pp.create_bus(net, kv)
    net.bus.loc[7, "in_service"] = False
    pp.create_ext_grid(net, 0, vm_pu=1.02)
    trafo(net, 0, 1, 20, 115, 21, tap_side="hv", tap_pos=11, shift_degree=150)
    trafo(net, 4, 5, 0.4, 20, 0.42, tap_side="lv", tap_pos=7, parallel=2)
    pp.create_switch(net, 5, trafo(net, 3, 5, 0.6, 20, 0.4, tap_side="hv", tap_pos=10), "t", closed=False)
    pp.create_switch(net, 1, 2, "b")
    pp.create_switch(net, 2, 1, "b")
    pp.create_switch(net, 4, 6, "b", z_ohm=0.3)
    line(net, 2, 3, parallel=2, g_us_per_km=2)
    line(net, 4, 3)
    line(net, 3, 4)
    pp.create_switch(net, 1, line(net, 6, 1), "l", closed=False)
    line(net, 6, 7)
    line(net, 6, 8, in_service=False)
    for bus, p_mw in ((3, 2), (3, 0.5), (5, 0.4), (6, 1.5), (7, 9), (8, 9)):
        pp.create_load(net, bus, p_mw, p_mw / 3, scaling=0.8)
    pp.create_load(net, 4, 9, in_service=False)
    pp.create_shunt(net, 3, -0.2, step=2, max_step=4, vn_kv=21)
    pp.create_shunt(net, 6, 0.1, p_mw=0.01)
    pp.create_sgen(net, 6, 2, scaling=0.5, sn_mva=2.2, type="PV", min_q_mvar=-0.3, max_q_mvar=0.4, **FREE)
    pp.create_sgen(net, 4, 0.6, name="Wind farm")
    pp.create_sgen(net, 3, 0.1, controllable=True, max_p_mw=0.5, min_p_mw=0.05)
    pp.create_poly_cost(net, 2, "sgen", 130)
    pp.create_storage(net, 6, 0, 2, min_e_mwh=0.2, soc_percent=40, min_p_mw=-0.5, max_p_mw=0.5, **FREE)
    return net


@pytest.fixture
def town(town_once):
    return copy.deepcopy(town_once)


@pytest.fixture(scope="module")
def town_json(town_once):
    return pp.to_json(town_once)


def largest_difference(case, net):
    net = copy.deepcopy(net)
    net.sgen["in_service"] = net.storage["in_service"] = False
    pp.runpp(net, numba=False, tolerance_mva=1e-10)
    assert len(case.buses) == net.res_bus.vm_pu.count()
    return np.abs(nominal_flow(case).voltage[:, 0] - net.res_bus.vm_pu[list(map(int, case.buses))]).max()


def confirm(run, net):
    """pandapower's own time series gives the run's voltages, and keeps every rating."""
    planned = dispatch.to_pandapower(run, net)
    with (run / "voltages.csv").open() as file:
        rows = list(csv.DictReader(file))
    times, buses = (list(dict.fromkeys(row[column] for row in rows)) for column in ("time", "bus"))
    logged = [("res_bus", "vm_pu"), ("res_line", "loading_percent"), ("res_trafo", "loading_percent")]
    writer = OutputWriter(planned, output_path=None, log_variables=logged)
    run_timeseries(planned, range(len(times)), verbose=False, numba=False)
    theirs = writer.output["res_bus.vm_pu"][list(map(int, buses))].to_numpy().ravel()
    assert theirs == pytest.approx([float(row["voltage"]) for row in rows], abs=2e-6)
    assert (
        max(writer.output[f"res_{table}.loading_percent"].max().max() for table in ("line", "trafo")) < 100.01
    )


@pytest.mark.parametrize(
    "make",
    [
        pandapower.networks.create_cigre_network_mv,
        lambda: pandapower.networks.create_cigre_network_mv(with_der="all"),
        pandapower.networks.mv_oberrhein,
    ],
    ids=["CIGRE MV", "CIGRE MV with devices", "Oberrhein"],
)
def test_published_networks_import_and_take_a_day_that_pandapower_confirms(make, tercet, tmp_path):
    net = make()
    pp.to_json(net, tmp_path / "net.json")
    assert tercet("dispatch", "import", "net.json", "--out", "case")[0] == 0
    assert largest_difference(dispatch.load_case("case"), net) < 1e-8
    status, out, _ = tercet("dispatch", "run", "Minimise cost", "--case", "case", "--out", "run")
    assert status == 0
    assert "Made-up starter figures are in use for the profiles" in out
    confirm(tmp_path / "run", net)


def test_a_live_network_its_file_and_its_workbook_all_give_pandapowers_voltages(town, town_json, tmp_path):
    (tmp_path / "town.json").write_text(town_json)
    dispatch.import_case(town, tmp_path / "town.xlsx")
    for source in (town, tmp_path / "town.json", tmp_path / "town.xlsx"):
        case = dispatch.load_case(source)
        assert largest_difference(case, town) < 1e-8
        assert case.name == "=town"


def test_taps_as_pandapower_2_stored_them_give_the_same_case(town):
    now = dispatch.load_case(town)
    town["trafo"] = town.trafo.drop(columns="tap_changer_type").assign(tap_phase_shifter=False)
    before = dispatch.load_case(town)
    assert (before.lines, before.controls) == (now.lines, now.controls)


def test_generators_and_storage_become_devices(town, caplog):
    pv, wind, dg, bess = dispatch.load_case(town).devices
    assert (pv.name, pv.type, pv.p_max_kw, pv.q_max_kvar, pv.s_max_kva) == ("sgen0", "pv", 1000, 300, 2200)
    assert (wind.type, wind.p_max_kw, wind.controllable) == ("wind", 600, False)
    assert (dg.type, dg.p_min_kw, dg.p_max_kw, dg.cost_per_kwh) == ("dg", 50, 500, 0.13)
    assert (bess.p_max_kw, bess.capacity_kwh, bess.soc_min, bess.soc_init) == (500, 2000, 0.1, 0.4)
    assert "buses out of service or without supply: 2" in caplog.text
    assert "load elements out of service or without supply: 3" in caplog.text


def test_edits_to_the_case_and_moving_controls_reach_pandapower(town, tmp_path):
    case = tmp_path / "case"
    dispatch.import_case(town, case)
    edits = {
        "controls": (",0,Held", ",4,Held"),
        "devices": ("sgen1,", "=turbine,"),
        "buses": ("4,0,0", "4,90,9"),
    }
    for table, (old, new) in edits.items():
        text = (case / f"{table}.csv").read_text()
        assert old in text
        (case / f"{table}.csv").write_text(text.replace(old, new))
    spec = {"objective": "loss", "window": ["16:00", "20:00"], "scale": {"load": 1.2}}
    result = dispatch.run(spec=spec, case=case, out=tmp_path / "run")
    assert (result.schedule.position["trafo0"] != 11).any()
    confirm(result.folder, town)
    assert town.controller.empty

    town.load.loc[0, "bus"] = 4
    with pytest.raises(InputError, match="has load 0 at bus 3, and this network does not"):
        dispatch.to_pandapower(result, town)


def test_all_that_would_change_the_power_flow_is_listed_and_refused(town, caplog):
    pp.create_ward(town, 3, 0.1, 0, 0, 0)
    pp.create_gen(town, 4, 0.5, vm_pu=1.01)
    pp.create_transformer3w(town, 0, 2, 8, "63/25/38 MVA 110/20/10 kV")
    pp.create_impedance(town, 6, 8, 0.1, 0.1, 1)
    town.load.loc[1, "const_z_p_percent"] = 30
    with pytest.raises(InputError, match="would change the power flow") as refusal:
        dispatch.load_case(town)
    for part in (
        "ward 0",
        "gen 0: voltage-controlled",
        "trafo3w 0",
        "impedance 0",
        "load 1: voltage-dependent",
    ):
        assert part in str(refusal.value)

    for table in ("ward", "gen", "trafo3w", "impedance", "load"):
        town[table]["in_service"] = False
    assert largest_difference(dispatch.load_case(town), town) < 1e-8
    assert "rows of the table trafo3w: 1" in caplog.text


def test_a_meshed_network_is_refused_with_its_loop(town):
    town.switch["closed"] = town.switch.et != "t"
    with pytest.raises(InputError, match=r"closes a loop \([-\d]{9}\).* open a switch"):
        dispatch.load_case(town)


def test_transformers_in_parallel_need_the_same_phase_shift(town):
    twin = trafo(town, 0, 1, 10, 115, 21, tap_side="hv", tap_pos=11, shift_degree=150)
    assert largest_difference(dispatch.load_case(town), town) < 1e-8
    town.trafo.loc[twin, "shift_degree"] = 140
    with pytest.raises(
        InputError, match=r"trafo 3: closes a loop .* with trafo 0, whose phase shift differs"
    ):
        dispatch.load_case(town)


def test_what_pandapowers_power_flow_ignores_is_ignored(town):
    town.shunt["scaling"], town.trafo["max_loading_percent"], town.load["const_z_p_percent"] = 0.5, 1e6, 30
    pp.set_user_pf_options(town, voltage_depend_loads=False)
    spare = trafo(town, 0, 1, 10, 115, 21, in_service=False)
    town.trafo["tap_dependency_table"] = town.trafo.index == spare
    case = dispatch.load_case(town)
    town.trafo["tap_dependency_table"] = False
    assert largest_difference(case, town) < 1e-8


def test_a_compensator_and_a_battery_with_unequal_limits(town, caplog):
    pp.create_sgen(town, 3, 0, q_mvar=0.4, **FREE)
    town.storage["max_p_mw"] = 0.2
    *_, svc, bess = dispatch.load_case(town).devices
    assert (svc.type, svc.q_max_kvar, bess.p_max_kw) == ("svc", 400, 200)
    assert "storage0 has other limits for charging than for discharging" in caplog.text


def test_a_network_file_runs_nothing_and_needs_no_pandapower(town_json, tmp_path):
    stored = json.loads(town_json)
    stored["_object"]["extra"] = {"_module": "os", "_class": "mkdir", "_object": str(tmp_path / "ran")}
    stored["_object"]["bus"]["_module"] = "this"
    (tmp_path / "town.json").write_text(json.dumps(stored))
    program = (
        "import sys, tercet_dispatch; tercet_dispatch.load_case('town.json'); "
        "assert not {'pandapower', 'pandas', 'this'} & {*sys.modules}"
    )
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
    assert not (tmp_path / "ran").exists()


@settings(derandomize=True, max_examples=15, deadline=None)
@given(data=st.data())
def test_any_taps_and_states_give_pandapowers_voltages(data, town_once):
    net = copy.deepcopy(town_once)
    net.trafo["tap_pos"] = [float(data.draw(st.integers(5, 13))) for _ in net.trafo.index]
    net.trafo["tap_side"] = [data.draw(st.sampled_from(["hv", "lv"])) for _ in net.trafo.index]
    net.trafo["tap_step_degree"] = data.draw(st.sampled_from([0.0, 30.0]))
    net.trafo["tap_changer_type"] = data.draw(st.sampled_from(["Ratio", None]))
    for table, indexes in {"bus": [4, 5, 6], "line": [1, 2, 3, 4], "shunt": [0, 1], "load": [0, 2]}.items():
        net[table].loc[data.draw(st.lists(st.sampled_from(indexes), max_size=1)), "in_service"] = False
    assert largest_difference(dispatch.load_case(net), net) < 1e-8


@settings(derandomize=True, max_examples=150, deadline=None)
@given(data=st.data())
def test_a_damaged_file_loads_or_is_refused_but_never_crashes(data, town_json, tmp_path_factory):
    stored = json.loads(town_json)
    table = data.draw(st.sampled_from("bus line trafo switch load sgen storage shunt ext_grid".split()))  # noqa: SIM905
    frame = json.loads(stored["_object"][table]["_object"])
    victim = data.draw(st.sampled_from([frame["columns"], frame["index"], frame["data"], *frame["data"]]))
    junk = st.sampled_from([None, 0, -1, 3, 1e300, 1e-300, 10**400, "x", [], {"_module": "os"}, True])
    victim[data.draw(st.integers(0, len(victim) - 1))] = data.draw(junk)
    stored["_object"][table]["_object"] = json.dumps(frame)
    path = tmp_path_factory.getbasetemp() / "damaged.json"
    path.write_text(json.dumps(stored))
    try:
        case = dispatch.load_case(path)
        outcome = len(case.lines) == len(case.buses) - 1
    except InputError as error:
        outcome = str(error).startswith(str(path))
    assert outcome
