import copy
import csv
import json
import subprocess
import sys

import numpy as np
import pandapower as pp
import pandapower.networks
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandapower.timeseries import OutputWriter, run_timeseries

import tercet_dispatch as dispatch
from tercet_core import InputError
from tercet_dispatch.spec import parse_spec, pose
from tercet_dispatch.spec.problem import Corner
from tercet_dispatch.verify import replay, replay_by_owner
from tercet_dispatch.verify.baseline import nominal_flow, supporting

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
    """One of everything that a radial network has."""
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
    net.bus["geo"] = [json.dumps({"type": "Point", "coordinates": [bus, 50]}) for bus in net.bus.index]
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
    for table in ("sgen", "storage"):
        net[table]["in_service"] &= net[table].get("controllable", False) != True  # noqa: E712 (it may be NaN)
    pp.runpp(net, numba=False, tolerance_mva=1e-10)
    ours = dict(zip(case.buses, nominal_flow(case).voltage[:, 0], strict=True))
    assert sum(map(str.isdecimal, ours)) == net.res_bus.vm_pu.count()
    return max(abs(ours[str(bus)] - pu) for bus, pu in net.res_bus.vm_pu.dropna().items())


def confirm(run, net):
    """pandapower's own time series gives the run's voltages, and keeps every rating."""
    planned = dispatch.to_pandapower(run, net)
    with (run / "voltages.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["bus"].isdecimal()]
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
def test_published_networks_import_and_take_a_day_that_pandapower_confirms(make, tercet, tmp_path, no_charts):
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
        assert (case.name, case.coordinates["3"], case.suits_distflow) == ("=town", (3, 50), True)


def test_taps_as_pandapower_2_stored_them_give_the_same_case(town):
    now = dispatch.load_case(town)
    town["trafo"] = town.trafo.drop(columns="tap_changer_type").assign(tap_phase_shifter=False)
    town.version = town.format_version = "2.14.11"
    before = dispatch.load_case(town)
    assert (before.lines, before.controls) == (now.lines, now.controls)


def test_generators_and_storage_become_devices(town, caplog):
    pv, wind, dg, bess = dispatch.load_case(town).devices
    assert (pv.name, pv.type, pv.p_max_kw, pv.q_max_kvar, pv.s_max_kva) == ("sgen0", "pv", 1000, 400, 2200)
    assert (wind.type, wind.p_max_kw, wind.controllable) == ("wind", 600, False)
    assert (dg.type, dg.p_min_kw, dg.p_max_kw, dg.cost_per_kwh) == ("dg", 50, 500, 0.13)
    assert (bess.p_max_kw, bess.capacity_kwh, bess.soc_min, bess.soc_init) == (500, 2000, 0.1, 0.4)
    assert "buses out of service or without supply: 2" in caplog.text
    assert "load elements out of service or without supply: 3" in caplog.text


def test_edits_to_the_case_and_moving_controls_reach_pandapower(town, tmp_path, no_charts):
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


@pytest.fixture(scope="module")
def city_once(town_once):
    """The town, with one of everything else: loops, a second source, and elements that hold a voltage."""
    net = copy.deepcopy(town_once)
    net.switch["closed"] = net.switch.et != "t"
    trafo(net, 0, 1, 10, 115, 21, tap_side="hv", tap_pos=10, shift_degree=148, leakage_reactance_ratio_hv=0.3)
    net.trafo["leakage_reactance_ratio_hv"] = net.trafo.leakage_reactance_ratio_hv.fillna(0.5)
    far, tertiary = pp.create_bus(net, 110), pp.create_bus(net, 10, index=5_000)
    pp.create_ext_grid(net, far, vm_pu=1.01, va_degree=-149)
    pp.create_transformer3w(net, far, 8, tertiary, "63/25/38 MVA 110/20/10 kV", tap_pos=2)
    pp.create_impedance(net, 6, 8, 0.01, 0.02, 1, bf_pu=0.01, bt_pu=0.02)
    pp.create_gen(net, 8, 0.5, vm_pu=1.0)
    pp.create_ward(net, 3, 0.1, 0.05, 0.2, -0.1)
    pp.create_xward(net, 2, 0.3, 0.1, 0.1, 0.1, 2, 9, 1.01)
    pp.create_motor(net, tertiary, 0.8, 0.85, efficiency_percent=93, loading_percent=70)
    pp.create_asymmetric_load(net, 5, 0.01, 0.02, 0.03, q_b_mvar=0.01, scaling=0.5)
    pp.create_asymmetric_sgen(net, 5, p_c_mw=0.02)
    pp.create_load(net, 1, 1, 0.4, const_z_p_percent=60, const_i_q_percent=30)
    pp.create_load(net, 1, 3, 0.4, const_i_p_percent=50)
    return net


def test_every_kind_of_element_gives_pandapowers_voltages_and_so_does_its_import(city_once, tmp_path):
    dispatch.import_case(city_once, tmp_path / "case")
    for source in (city_once, tmp_path / "case"):
        assert largest_difference(dispatch.load_case(source), city_once) < 1e-7


def test_taps_and_steps_from_a_characteristic(town):
    town["trafo_characteristic_table"] = pd.DataFrame(
        {"id_characteristic": 0, "step": [11], "voltage_ratio": 0.97, "angle_deg": 0.0, "vk_percent": 12.0}
    ).assign(vkr_percent=0.7)
    town["shunt_characteristic_table"] = pd.DataFrame({"id_characteristic": 0, "step": [2], "q_mvar": -0.9})
    town.shunt_characteristic_table["p_mw"] = 0.0
    town.trafo.loc[0, ["tap_dependency_table", "id_characteristic_table"]] = True, 0
    town.shunt.loc[0, ["step_dependency_table", "id_characteristic_table"]] = True, 0
    assert largest_difference(dispatch.load_case(town), town) < 1e-8


def with_additions(net, folder, **tables):
    pp.to_json(net, folder / "net.json")
    (folder / "case.toml").write_text('format = 3\nname = "more"\nnetwork = "net.json"\n')
    for name, text in tables.items():
        (folder / f"{name}.csv").write_text(text)
    return dispatch.load_case(folder)


@pytest.mark.parametrize(
    ("network", "switching"),
    [("town_once", {"3-4": 0, "1-6": 1}), ("city_once", {"3-4": 0, "trafo3w0-8": 0, "3-5": 1})],
)
def test_pandapowers_replay_and_our_power_flow_agree_on_all_that_a_plan_changes(
    request, tmp_path, network, switching
):
    net = copy.deepcopy(request.getfixturevalue(network))
    # Where the halves of a π differ, the rest stands at a bus, and counts in neither current nor loss.
    net.impedance["bt_pu"], net.trafo["leakage_reactance_ratio_hv"] = net.impedance.bf_pu, 0.5
    case = with_additions(
        net,
        tmp_path,
        devices="name,type,bus,p_max_kw,q_max_kvar\nroof,pv,5,90,30\n",
        controls="name,type,bus,position_min,position_max,step_kvar,step_percent\n"
        "bank,capacitor,4,0,4,100,\nupstream,tap,0,-2,2,,0.5\n",
    )
    spec = {
        "objective": "loss",
        "window": ["10:00", "14:00"],
        "adjust": [{"bus": "3", "factor": 1.5}, {"bus": "4", "add_kw": 300, "window": ["11:00", "12:00"]}],
        "set": {line: {"closed": closed, "window": ["11:00", "13:00"]} for line, closed in switching.items()},
    }
    problem, corner = pose(case, parse_spec(spec)), Corner(load=1.1, pv=0.8)
    schedule = supporting(problem, 0.5)
    schedule.position.update({c.name: c.position_init + np.array([0, 0, 1, 1]) for c in case.controls})
    ours, theirs = (play(problem, schedule, corner).flow for play in (replay, replay_by_owner))
    assert theirs.voltage == pytest.approx(ours.voltage, abs=1e-6)
    assert theirs.current_a == pytest.approx(ours.current_a, rel=0.015, abs=0.01)  # a tap moves 1.4% a step
    assert theirs.import_kw + 1j * theirs.import_kvar == pytest.approx(
        ours.import_kw + 1j * ours.import_kvar, abs=0.05
    )
    assert theirs.loss_kw == pytest.approx(ours.loss_kw, abs=0.2)


def test_the_figures_are_pandapowers_and_a_step_that_it_cannot_solve_has_none(town):
    spec = {"objective": "loss", "window": ["10:00", "13:00"]}
    spec["adjust"] = [{"bus": "4", "add_kw": 1e6, "window": ["11:00", "12:00"]}]
    problem = pose(dispatch.load_case(town), parse_spec(spec))
    problem.case.owner.network.net.ext_grid["vm_pu"] = 1.04  # unknown to our tables
    voltage = replay_by_owner(problem, supporting(problem, 0)).flow.voltage[0]
    assert voltage == pytest.approx([1.04, np.nan, 1.04], nan_ok=True)


def test_a_unit_that_may_give_nothing_gives_nothing_in_the_replay(town):
    shut = {"min_p_mw": 0, "max_p_mw": 0, "min_q_mvar": 0, "max_q_mvar": 0} | FREE
    pp.create_sgen(town, 3, 1, **shut)
    pp.create_gen(town, 6, 0.5, **shut)
    pp.create_storage(town, 4, 0.3, 2, **shut)
    problem = pose(dispatch.load_case(town), parse_spec({"objective": "loss", "window": ["10:00", "11:00"]}))
    ours, theirs = (play(problem, supporting(problem, 0)).flow for play in (replay, replay_by_owner))
    assert theirs.import_kw == pytest.approx(ours.import_kw, abs=0.05)


@pytest.mark.parametrize(
    "limits",
    [{"min_p_mw": 0.5, "max_p_mw": 0.5}, {"min_p_mw": 1, "max_p_mw": 1, "min_q_mvar": 0, "max_q_mvar": 0.4}],
)
def test_a_controllable_load_is_refused_unless_its_limits_hold_it_where_it_is(town, limits):
    pinned = {"min_p_mw": 1, "max_p_mw": 1, "min_q_mvar": 0.2, "max_q_mvar": 0.2}
    pp.create_load(town, 3, 1, 0.2, **pinned, **FREE)
    index = pp.create_load(town, 3, 1, 0.2, **limits, **FREE)
    with pytest.raises(InputError, match=f"load {index}: Tercet cannot dispatch a load"):
        dispatch.load_case(town)


def test_a_ward_goes_back_without_thinning_the_voltage_dependence_at_its_bus(town, tmp_path, no_charts):
    town.load.loc[0, ["const_z_p_percent", "const_i_q_percent"]] = 90
    pp.create_ward(town, 3, 1, 0.3, 0, 0)
    spec = {"objective": "loss", "window": ["18:00", "19:00"]}
    confirm(dispatch.run(spec=spec, case=town, out=tmp_path / "run").folder, town)


def test_a_unit_that_the_case_moves_goes_back_at_its_new_bus(town, town_json, tmp_path, no_charts):
    (tmp_path / "town.json").write_text(town_json)
    (tmp_path / "case.toml").write_text('format = 3\nname = "town"\nnetwork = "town.json"\n')
    (tmp_path / "devices.csv").write_text("name,type,bus,p_max_kw\nsgen0,pv,3,900\n")
    spec = {"objective": "loss", "window": ["12:00", "13:00"]}
    confirm(dispatch.run(spec=spec, case=tmp_path, out=tmp_path / "run").folder, town)


def test_a_line_has_no_switch_where_the_networks_switches_are_all_between_buses(town):
    town.switch = town.switch[town.switch.et == "b"]
    movable = {line.ends for line in dispatch.load_case(town).lines if line.switchable}
    assert movable == {frozenset("12"), frozenset("46")}


def test_a_meshed_network_is_confirmed_by_pandapower_and_goes_back_to_it(city_once, tmp_path, no_charts):
    net = copy.deepcopy(city_once)
    net.line["max_i_ka"] = 1.0
    result = dispatch.run(
        spec={"objective": "loss", "window": ["11:00", "13:00"]}, case=net, out=tmp_path / "run"
    )
    assert json.loads((result.folder / "result.json").read_text())["confirmed_by"] == "pandapower"
    confirm(result.folder, net)


def test_a_rating_is_pandapowers_loading(town, planned):
    town.trafo.loc[0, ["tap_pos", "max_loading_percent"]] = 6, 14
    town.sgen.loc[2, "max_p_mw"] = 3
    town.poly_cost["cp1_eur_per_mw"] = 900
    town.storage["in_service"] = town.sgen.loc[[0, 1], "in_service"] = False
    operation = planned(town, window=["18:00", "19:00"], scale={"load": 1.25})
    town.sgen.loc[2, "p_mw"] = operation.schedule.p_kw["sgen2"][0] / 1000
    pp.runpp(town, numba=False)
    assert town.res_trafo.loading_percent[0] == pytest.approx(14, abs=0.01)


def test_a_huge_index_takes_no_memory(town_json, tmp_path):
    stored = json.loads(town_json)
    frame = json.loads(stored["_object"]["bus"]["_object"])
    frame["index"].append(10**14)
    frame["data"].append(frame["data"][0])
    stored["_object"]["bus"]["_object"] = json.dumps(frame)
    (tmp_path / "town.json").write_text(json.dumps(stored))
    assert len(dispatch.load_case(tmp_path / "town.json").buses) == 7


def test_what_pandapowers_power_flow_ignores_is_ignored(town):
    town.shunt["scaling"], town.trafo["max_loading_percent"], town.load["const_z_p_percent"] = 0.5, 1e6, 30
    pp.set_user_pf_options(town, voltage_depend_loads=False)
    assert largest_difference(dispatch.load_case(town), town) < 1e-8


def test_a_unit_with_only_reactive_power_is_a_compensator(town):
    pp.create_sgen(town, 3, 0, q_mvar=0.4, **FREE)
    (svc,) = dispatch.load_case(town).devices_called("svc")
    assert svc.q_max_kvar == 400


def test_a_network_file_imports_and_runs_nothing_that_it_names(town_json, tmp_path):
    stored, call = (
        json.loads(town_json),
        {"_module": "os", "_class": "mkdir", "_object": str(tmp_path / "ran")},
    )
    controllers = {"columns": ["object", "in_service"], "index": [0], "data": [[call, True]]}
    stored["_object"]["controller"]["_object"] = json.dumps(controllers)
    stored["_object"] |= {"extra": call, "user_pf_options": {"run_control": True, "algorithm": call}}
    stored["_object"]["bus"]["_module"] = "this"
    (tmp_path / "town.json").write_text(json.dumps(stored))
    assert "1 controllers do not run" in " ".join(dispatch.load_case(tmp_path / "town.json").notices)
    assert "this" not in sys.modules
    assert [path.name for path in tmp_path.iterdir()] == ["town.json"]


def test_pandapower_is_imported_only_for_its_own_networks():
    program = (
        "import sys, tercet_dispatch.api as a; a.load_case('valley'); assert 'pandapower' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


@settings(derandomize=True, max_examples=8, deadline=None)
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


@settings(derandomize=True, max_examples=40, deadline=None)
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
        outcome = len(case.lines) - case.loops == len(case.buses) - len(case.sources)
    except InputError as error:
        outcome = str(error).startswith(str(path))
    assert outcome
