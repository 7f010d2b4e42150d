"""OpenDSS circuits. Expected values come from a plain engine in this process, or from arithmetic."""

import json
import pickle
import shutil

import numpy as np
import opendssdirect
import pytest

from tercet_core import InputError
from tercet_dispatch import switch
from tercet_dispatch.api import replan
from tercet_dispatch.case import import_case, load_case
from tercet_dispatch.errors import PlanningError
from tercet_dispatch.language.tuned.reader import read_offline
from tercet_dispatch.solve import solve
from tercet_dispatch.spec import parse_spec, pose
from tercet_dispatch.stored import stored_run
from tercet_dispatch.verify import nominal_figures, replay, replay_by_owner, uncontrolled
from tercet_dispatch.verify.baseline import supporting

HEAD = """New Circuit.small basekv=12.47 bus1=src pu=1.0
New Line.a bus1=src bus2=mid r1=0.9 x1=1.2 r0=1.8 x0=3 length=1 units=km
New Line.b bus1=mid bus2=end r1=0.9 x1=1.2 r0=1.8 x0=3 length=2 units=km
New Load.base bus1=end.2 phases=1 kv=7.2 kw=200 kvar=60
"""
BASES = "\nSet VoltageBases=[12.47 4.16 0.48 0.208]\nCalcVoltageBases\n"
DAY = "New Loadshape.day npts=4 interval=6 mult=[0.2 1 0.6 0.4]"
EVENING = {"window": ["16:00", "20:00"]}


@pytest.fixture
def small(tmp_path):
    def make(elements="", ending=""):
        (path := tmp_path / "small.dss").write_text(HEAD + elements + BASES + ending)
        return path

    return make


@pytest.fixture(scope="module")
def hillside(datasets):
    return load_case(datasets / "cases/hillside")


def plain(*commands):
    engine = opendssdirect.NewContext()
    engine.Basic.AllowChangeDir(False)
    for command in commands:
        engine.Text.Command(command)
    return engine


def voltages(engine, case):
    by_node = dict(zip(engine.Circuit.AllNodeNames(), engine.Circuit.AllBusMagPu(), strict=True))
    return [by_node[node] for node in case.buses]


def posed(case, **spec):
    return pose(case, parse_spec({"objective": "loss"} | spec))


def assert_both_flows_agree(problem, share=0.3):
    theirs = replay_by_owner(problem, supporting(problem, share))
    ours = replay(theirs.problem, theirs.schedule).flow
    assert not theirs.collapsed
    for name, within in {"voltage": 1e-5, "unbalance": 1e-6, "current_a": 0.01, "import_kw": 0.01}.items():
        assert getattr(ours, name) == pytest.approx(getattr(theirs.flow, name), abs=within), name
    assert ours.loss_kw == pytest.approx(theirs.flow.loss_kw, abs=0.01)
    return theirs


EVERY_LOAD = "\n".join(
    f"New Load.m{model}_{n} bus1={where} kw=60 kvar=25 model={model} zipv=[.2 .3 .5 .6 .1 .3 .5] {band}"
    for model in range(1, 9)
    for n, (where, band) in enumerate(
        [
            ("end kv=12.47", "vminpu=0.8"),
            ("end.1.3 phases=1 conn=delta kv=12.47", "vminpu=1.02 vlowpu=0.7"),
            ("mid.1.2 phases=2 kv=11", "cvrwatts=0.7 cvrvars=3"),
            ("mid kv=12.47 conn=delta", "status=fixed"),
        ]
    )
)
HIGH_LEG = """
New Transformer.light phases=1 windings=3 buses=[mid.1 farm.1.0 farm.0.2] kvs=[7.2 .12 .12] kvas=[75 75 75]
~ xhl=2 xht=2 xlt=1.4
New Transformer.power phases=1 buses=[mid.2 farm.2.3] kvs=[7.2 .24] kvas=[50 50] xhl=2
New Load.farm bus1=farm conn=delta kv=.24 kw=45 pf=.9
New PVSystem.barn bus1=farm conn=delta kv=.24 pmpp=20 kva=25
"""
CIRCUITS = {
    "every load model, inside and outside its band": (EVERY_LOAD, "Set LoadMult=0.7"),
    "a centre-tapped service": (
        "New Transformer.t phases=1 windings=3 buses=[end.1 home.1.0 home.0.2] kvs=[7.2 .12 .12]\n"
        "~ kvas=[50 50 50] xhl=2 xht=2 xlt=1.4 %noloadloss=0.2 %imag=0.5\n"
        "New Load.home bus1=home.1.2 phases=1 kv=0.24 kw=30 pf=0.9",
        "",
    ),
    "an open delta with a high leg": (HIGH_LEG, ""),
    "a delta that is grounded at a corner": (
        "New Transformer.t buses=[end d.1.2.0] conns=[delta delta] kvs=[12.47 .48] kvas=[300 300]\n"
        "New Load.d bus1=d.1.2.0 conn=delta kv=.48 kw=90\n"
        "New PVSystem.d bus1=d.0.1.2 conn=delta kv=.48 pmpp=50 kva=60",
        "",
    ),
    "a three-wire system": (
        "New Transformer.t buses=[end d] conns=[delta delta] kvs=[12.47 4.16] kvas=[900 900]\n"
        "New Line.d bus1=d bus2=e length=0.5\nNew Load.d bus1=e.1.2 phases=1 conn=delta kv=4.16 kw=200\n"
        "New PVSystem.sun bus1=e kv=4.16 conn=delta pmpp=100 kva=120",
        "",
    ),
    "a neutral wire and its earth": (
        "New Transformer.t buses=[end lv.1.2.3.4] conns=[delta wye] kvs=[12.47 .48] kvas=[300 300]\n"
        "New Reactor.earth phases=1 bus1=lv.4 bus2=lv.0 r=5 x=0\n"
        "New Line.lv phases=4 bus1=lv.1.2.3.4 bus2=far.1.2.3.4 length=0.3\n"
        "New Load.far bus1=far.1.4 phases=1 kv=.277 kw=40\n"
        "New Generator.set bus1=far.2.4 phases=1 kv=.277 kw=10",
        "",
    ),
    "a loop and a second source": (
        "New Line.c bus1=src bus2=end length=9\n"
        "New Vsource.other bus1=end basekv=12.47 pu=1.01 mvasc3=30 mvasc1=30",
        "",
    ),
    "a cable open at one end, and a dead spur": (
        "New Line.c bus1=src bus2=end r1=0 r0=0 c1=900 c0=900 length=9\nNew Line.d bus1=end bus2=dark\n"
        "New Line.e bus1=dark bus2=darker\nNew Load.dark bus1=darker kv=12.47 kw=500",
        "Open Line.c 2\nOpen Line.d 1",
    ),
    "one conductor open": ("", "Open Line.b 1 1"),
    "a bank in steps, and a tap between two positions": (
        "New Capacitor.c bus1=end kv=12.47 numsteps=3 kvar=[200 200 200] states=[1 0 0] conn=delta\n"
        "New Transformer.r buses=[end up] kvs=[12.47 12.47] kvas=[900 900] xhl=1 taps=[1 1.03]\n"
        "New RegControl.r transformer=r winding=2\nNew Load.up bus1=up kv=12.47 kw=300",
        "Set ControlMode=Off",
    ),
}


@pytest.mark.parametrize("circuit", CIRCUITS)
def test_our_power_flow_is_the_engines(small, circuit):
    case = load_case(path := small(*CIRCUITS[circuit]))
    engine = plain(f'Redirect "{path}"', "Disable PVSystem.*", "Disable Generator.*", "Solve Tolerance=1e-9")
    figures = nominal_figures(case)
    assert figures["loss_kw"] == pytest.approx(engine.Circuit.Losses()[0] / 1000, abs=0.05)
    assert figures["import_kw"] == pytest.approx(-engine.Circuit.TotalPower()[0], abs=0.01)
    own = [pu / 3**0.5 if pu > 1.5 else pu for pu in voltages(engine, case)]
    assert figures["min_voltage"] == pytest.approx(min(own), abs=1e-6)
    assert_both_flows_agree(posed(case, **EVENING, max_operations={c.name: 20 for c in case.controls}))


def test_forecast_changes_and_switching_reach_the_engine(hillside):
    problem = posed(
        hillside,
        **EVENING,
        scale={"load": 1.1},
        adjust=[
            {"forecast": "load", "bus": "mill", "factor": 0.5},
            {"forecast": "load", "bus": "town.3", "add_kw": 80},
        ],
        set={
            "tie": {"closed": 1, "window": ["17:00", "19:00"]},
            "Main2": {"closed": 0, "window": ["18:00", "19:00"]},
        },
    )
    amperes = dict(zip(problem.lines, assert_both_flows_agree(problem).flow.current_a, strict=True))
    assert list(amperes["tie"] > 1) == [False, True, True, False]
    assert list(amperes["main2"] > 1) == [True, True, False, True]


def test_one_phase_of_a_three_phase_load_cannot_be_scaled(hillside):
    problem = posed(hillside, adjust=[{"forecast": "load", "bus": "town.1", "factor": 2}])
    with pytest.raises(InputError, match=r"load\.shops spans several phases"):
        uncontrolled(problem)


def test_the_day_left_alone_is_the_files_own_daily_simulation(small):
    path = small(
        f"{DAY}\nNew Loadshape.kw npts=4 interval=6 mult=[50 300 90 70] qmult=[40 10 0 5] useactual=yes\n"
        "New Loadshape.uneven npts=3 interval=0 hour=[0 12 24] mult=[0.2 1 0.2]\n"
        "New XYCurve.eff npts=2 xarray=[0 1] yarray=[0.8 0.98]\n"
        "New Load.a bus1=end kv=12.47 kw=500 daily=day\nNew Load.b bus1=mid kv=12.47 yearly=kw daily=kw\n"
        "New Loadshape.only npts=4 interval=6 mult=[50 300 90 70] useactual=yes\n"
        "New Load.p bus1=mid kv=12.47 daily=only kvar=80\nNew Load.q bus1=mid kv=12.47 daily=only pf=0.8\n"
        "New Load.r bus1=mid kv=12.47 kw=100 pf=0.9 daily=only\n"
        "New Load.c bus1=mid kv=12.47 kw=90 daily=uneven\n"
        "New Load.d bus1=mid kv=12.47 kw=70 daily=day status=fixed\n"
        "New PVSystem.sun bus1=end kv=12.47 pmpp=400 kva=350 irradiance=1.1 effcurve=eff\n"
        "~ %cutin=30 %cutout=30 daily=day\n"
        "New Generator.mill bus1=end.3 phases=1 kv=7.2 kw=80 pf=0.9 daily=day\n"
        "New Storage.idle bus1=mid kv=12.47 kwrated=300",
        "Set LoadMult=0.9",
    )
    flow = uncontrolled(posed(case := load_case(path))).flow
    engine = plain(f'Redirect "{path}"', "Set Mode=Daily Number=1 Tolerance=1e-9")
    for hour in (6, 12, 18, 24):
        engine.Text.Command(f"Solve Hour={hour - 1}")
        assert flow.import_kw[hour - 1] == pytest.approx(-engine.Circuit.TotalPower()[0], abs=0.01)
        assert flow.voltage[:, hour - 1] == pytest.approx(voltages(engine, case), abs=1e-5)


def test_a_long_shape_gives_the_day_that_the_engines_clock_stands_in(small):
    year = "New Loadshape.year npts=4 interval=12 mult=[1 2 3 4]\nLoad.base.yearly=year"
    case = load_case(small(year, "Set Mode=Yearly Hour=24"))
    assert [*case.profiles["year_shape"]] == [3] * 12 + [4] * 12
    assert "day 2 of its shapes" in " ".join(case.notices)


def test_a_battery_keeps_both_of_its_efficiencies(small):
    line = "New Storage.bess bus1=end.1.3 phases=1 conn=delta kwhrated=200 %effcharge=95 %effdischarge=80"
    (battery,) = load_case(small(line)).devices
    assert (battery.name, battery.bus) == ("storage_bess", "end.1.3")
    assert battery.efficiency / battery.capacity_kwh == pytest.approx(0.95 / 200)
    assert 1 / battery.efficiency / battery.capacity_kwh == pytest.approx(1 / 0.8 / 200)


def test_only_a_rating_that_the_file_gives_and_keeps_is_a_limit(small):
    spurs = {
        "given": "normamps=400",
        "strained": "normamps=10 emergamps=20",
        "over": "normamps=5 emergamps=8",
    }
    text = (
        f"New Line.{n} bus1=end bus2={n} {rating}\nNew Load.{n} bus1={n} kv=12.47 kw=300 pf=1"
        for n, rating in spurs.items()
    )
    case = load_case(small("\n".join(text)))
    assert {k.name: k.max_a for k in case.lines} == {
        "a": None,
        "b": None,
        "given": 400,
        "strained": 20,
        "over": None,
    }
    assert "there is no limit: over" in " ".join(case.notices)
    assert case.distance_km["end"] == pytest.approx(3)


def test_switches_are_the_lines_that_the_file_makes_so(small):
    ties = "New Line.s bus1=end bus2=more switch=yes\nNew Line.t bus1=src bus2=end\n"
    case = load_case(small(ties + "New SwtControl.t SwitchedObj=Line.t Action=open", "Solve"))
    assert [line.name for line in case.lines if line.switchable] == ["s"]
    assert [line.name for line in case.open_lines] == ["t"]


@pytest.mark.parametrize(
    "guard",
    [
        "Fuse.f MonitoredObj=Line.b RatedCurrent=25",
        "Recloser.f MonitoredObj=Line.b PhaseTrip=45 GroundTrip=99",
        "Relay.f MonitoredObj=Line.b PhaseCurve=very_inv PhaseTrip=45",
    ],
)
def test_protection_that_the_schedule_trips_is_named(small, guard):
    problem = posed(load_case(small(f"New {guard}")), **EVENING)
    assert replay_by_owner(problem, supporting(problem, 0)).flow.voltage.min() > 0.95
    heavy = posed(problem.case, **EVENING, scale={"load": 3}, rules=[{"quantity": "voltage", "min": 0.9}])
    assert np.nanmin(replay_by_owner(heavy, supporting(heavy, 0)).flow.voltage) < 0.5
    with pytest.raises(PlanningError, match=rf"{guard.split()[0].lower()} trips at 1\d:00"):
        solve(heavy)


def test_a_control_that_hunts_is_named(small):
    path = small(
        "New Loadshape.day npts=2 interval=12 mult=[1 4]\nLoad.base.daily=day\n"
        "New Capacitor.c bus1=end kv=12.47 kvar=300 states=[0]\n"
        "New CapControl.c capacitor=c element=Line.b type=kvar on=150 off=100"
    )
    problem = posed(load_case(path), **EVENING, rules=[{"quantity": "voltage", "min": 0.9}])
    with pytest.raises(PlanningError, match=r"controls \(c\) do not settle at 16:00"):
        solve(uncontrolled(problem).problem)


def test_kvar_that_a_regulator_undoes_do_not_make_the_day_dearer(small):
    path = small(
        "New Transformer.r buses=[end up] kvs=[12.47 12.47] kvas=[5000 5000] xhl=0.1 %loadloss=0.01\n"
        "New RegControl.r transformer=r winding=2 vreg=122 band=1 ptratio=60\n"
        "New Load.up bus1=up kv=12.47 kw=600 kvar=0 model=2\nNew PVSystem.p bus1=end kv=12.47 kva=600"
    )
    alone = uncontrolled(posed(load_case(path), **EVENING, objective="cost"))
    assert solve(alone.problem).by_owner.objective <= alone.objective + 1e-3


def test_a_high_leg_is_judged_on_its_own_nominal_voltage(small):
    case = load_case(path := small(HIGH_LEG))
    assert case.voltage_max == 1.05
    problem = posed(case, **EVENING)
    alone = replay_by_owner(problem, supporting(problem, 0))
    leg = case.bus_index["farm.3"]
    to_ground = voltages(plain(f'Redirect "{path}"', "Solve"), case)[leg]
    assert alone.flow.voltage[leg] == pytest.approx(to_ground / 3**0.5, abs=0.02)
    assert solve(problem).by_owner.objective < alone.objective


def test_a_curve_given_as_points_keeps_its_values(small):
    path = small(
        f"{DAY}\nNew XYCurve.eff npts=2 points=[0,0.5 1,0.9]\n"
        "New PVSystem.p bus1=end kv=12.47 pmpp=100 kva=100 %cutin=0 %cutout=0 effcurve=eff daily=day"
    )
    assert load_case(path).profiles["day_shape"][[0, 6]] == pytest.approx([0.2 * 0.58, 0.9])


def test_a_yearly_study_gives_its_yearly_shapes_and_that_days_heat(small):
    path = small(
        f"{DAY}\nNew Loadshape.year npts=2 interval=24 mult=[0.3 0.7]\n"
        "New Tshape.heat npts=2 interval=24 temp=[25 75]\n"
        "New XYCurve.pt npts=2 xarray=[25 75] yarray=[1 0.5]\n"
        "New PVSystem.p bus1=end kv=12.47 pmpp=100 kva=100 daily=day yearly=year tyearly=heat P-TCurve=pt",
        "Set Mode=Yearly Hour=24",
    )
    assert load_case(path).profiles["year_shape"][-1] == pytest.approx(0.7 * 0.5)


def test_an_inverter_whose_kvar_need_sun_is_not_asked_for_them(small):
    case = load_case(small("New PVSystem.p bus1=end kv=12.47 kva=600 VarFollowInverter=yes"))
    assert case.devices[0].q_max_kvar == 0


def test_controls_do_what_the_file_says(datasets, small, hillside):
    assert {control.automatic for control in hillside.controls} == {True}
    path = small()
    path.write_text(f'Redirect "{datasets}/cases/hillside/hillside.dss"\nSet ControlMode=Off')
    held = load_case(path)
    assert {(c.automatic, c.max_operations) for c in held.controls} == {(False, 0)}
    assert np.ptp(uncontrolled(posed(held)).schedule.position["reg_b"]) == 0
    assert np.ptp(uncontrolled(posed(held, set={"reg_b": {"automatic": 1}})).schedule.position["reg_b"]) > 0


def test_automatic_controls_follow_the_engine_and_start_alike_each_time(datasets, hillside):
    problem = posed(pickle.loads(pickle.dumps(hillside)), set={"bank": {"position_init": 0}})
    first, _, again = (replay_by_owner(problem, supporting(problem, share)) for share in (0, 0.5, 0))
    assert (first.flow.voltage == again.flow.voltage).all()

    starts = (f"Transformer.{c.name}.wdg=2 tap={1 + c.step * c.position_init}" for c in hillside.controls[:3])
    engine = plain(f'Redirect "{datasets}/cases/hillside/hillside.dss"', "Set Mode=Daily Number=1", *starts)
    engine.Text.Command("Capacitor.bank.states=[0]")
    engine.Text.Command("Open Capacitor.bank 1")
    for step in range(24):
        engine.Text.Command("Solve Tolerance=1e-8")
        engine.RegControls.Name("reg_b")
        assert first.schedule.position["reg_b"][step] == engine.RegControls.TapNumber()
        assert first.schedule.position["bank"][step] == engine.Capacitors.States()[0]
    assert {*first.schedule.position["bank"]} == {0, 1}


def test_rules_for_a_phase_and_for_unbalance_hold_in_the_engine(hillside):
    rules = [{"quantity": "unbalance", "max": 0.02}, {"quantity": "voltage", "of": "phase b", "min": 0.98}]
    alone = uncontrolled(posed(hillside, objective="cost", window=["11:00", "14:00"], rules=rules))
    played = solve(alone.problem).by_owner
    assert played.engine == "OpenDSS"
    assert played.flow.unbalance.max() < 0.0201 < alone.flow.unbalance.max()
    assert played.flow.voltage[[node.endswith(".2") for node in hillside.buses]].min() > 0.9799


def test_a_limit_that_no_round_can_meet_is_named_and_the_search_is_announced_once(hillside, caplog):
    caplog.set_level("INFO", "tercet.dispatch")
    rules = [{"quantity": "import_kw", "max": 0}]
    explanation = solve(
        uncontrolled(posed(hillside, objective="cost", window=["17:00", "21:00"], rules=rules)).problem
    )
    assert [remedy.limit.series for remedy in explanation.remedies] == ["import_kw"]
    assert caplog.text.count("No schedule so far") == 1


def test_a_load_that_jumps_at_the_edge_of_the_band_still_gets_a_schedule(hillside):
    """Above its vmaxpu of 1.05, a load of model 4 draws less than just below."""
    problem = posed(hillside, objective="cost", window=["09:00", "12:00"], set={"tap": {"automatic": 0}})
    assert 1.04 < solve(uncontrolled(problem).problem).by_owner.flow.voltage.max() < 1.0501


def test_a_runs_script_plays_its_schedule_in_plain_opendss(tercet, tmp_path, datasets, no_charts):
    folder = shutil.copytree(datasets / "cases/hillside", tmp_path / 'it\'s a "feeder" (new)')
    (folder / "devices.csv").write_text('name,type,bus,p_max_kw\n"x] ! DOScmd ""y",pv,school,200\n')
    spec = {
        "objective": "cost",
        **EVENING,
        "max_operations": {"reg_b": 4},
        "set": {"tie": {"closed": 1, "window": ["18:00", "19:00"]}},
    }
    (tmp_path / "spec.json").write_text(json.dumps(spec))
    status, said, warned = tercet("dispatch", "run", "--spec", "spec.json", "--case", folder, "--out", "run")
    assert (status, "OpenDSS" in said) == (0, True), warned

    case, run = load_case(folder), stored_run("run")
    reported = replay(pose(case, run.spec), run.schedule)
    assert reported.objective == pytest.approx(run.result["objective"], rel=1e-6)
    setup, *steps = (tmp_path / "run/schedule.dss").read_text().split("\n\n")
    engine = plain(*setup.splitlines())
    for step, commands in zip(range(4), steps, strict=True):
        engine.Text.Commands(commands)
        assert -engine.Circuit.TotalPower()[0] == pytest.approx(reported.flow.import_kw[step], abs=0.01)
        assert voltages(engine, case) == pytest.approx(reported.flow.voltage[:, step], abs=1e-6)
    whole = plain(f'Redirect "{tmp_path}/run/schedule.dss"')
    assert whole.Circuit.TotalPower() == pytest.approx(engine.Circuit.TotalPower())

    later = replan("run", at="19:00", out="later").uncontrolled.problem
    assert [c.position_init for c in later.controls] == [
        run.schedule.position[c.name][2] for c in later.controls
    ]


@pytest.mark.parametrize("out", ["saved", "saved.xlsx"])
def test_an_import_keeps_the_network_in_its_file(datasets, tmp_path, out):
    source = import_case(datasets / "cases/hillside/hillside.dss", tmp_path / out)
    saved = load_case(tmp_path / out)
    assert (saved.devices, saved.controls, saved.buses) == (source.devices, source.controls, source.buses)
    assert saved.profiles["homes_shape"][18] == 1
    assert posed(saved).port_kva == pytest.approx(posed(source).port_kva)


def test_check_sets_the_engines_figures_beside_ours(tercet, datasets):
    path = datasets / "cases/hillside/hillside.dss"
    engine = plain(f'Redirect "{path}"', "Disable PVSystem.*", "Disable Storage.*", "Solve Tolerance=1e-9")
    loss = f"{engine.Circuit.Losses()[0] / 1000:.3f}"
    said = tercet("dispatch", "check", path)[1]
    assert f"13 buses with {engine.Circuit.NumNodes()} nodes" in said
    assert f"losses {loss} kW (OpenDSS: {loss})" in said


def test_a_bare_circuit_gets_marked_starter_data_and_a_band_that_it_keeps(small):
    case = load_case(small("Vsource.source.pu=1.07"))
    assert (case.voltage_min, case.voltage_max) == (0.95, 1.09)  # phase c rises to 1.08
    assert case.caveats == ("Made-up starter figures are in use for the profiles, starter_pv, starter_bess.",)


@pytest.mark.parametrize(
    ("words", "subject"),
    [
        ("voltage at bus mill above 0.97", "mill"),
        ("voltage at bus mill.2 above 0.97", "mill.2"),
        ("current in line main2 below 150 A", "main2"),
    ],
)
def test_a_request_names_a_bus_a_phase_or_a_line(hillside, words, subject):
    (rule,) = read_offline(f"Minimise cost. Keep the {words}.", hillside).spec.rules
    assert rule.subjects == (subject,)


@pytest.mark.parametrize(
    ("element", "says"),
    [
        ("New Isource.i bus1=end amps=5", r"line 5: isource\.i is of a class that Tercet cannot model"),
        (
            "New PVSystem.p bus1=end\nNew XYCurve.c npts=2 points=[0 1 2 -1]\nNew InvControl.i vvc_curve1=c",
            r"line 7: invcontrol\.i would overrule",
        ),
        (
            "New Transformer.t buses=[end lv] kvs=[12.47 0.04]",
            r"line 5: transformer\.t puts node lv\.\d at 0\.19 p\.u\. .* near 0\.04 kV",
        ),
        ("New Generator.g bus1=end model=2", r"line 5: generator\.g has model=2"),
        (f"{DAY}\nVsource.source.daily=day", r"vsource\.source follows a shape"),
        (
            "New GrowthShape.g npts=2 year=[0 1] mult=[2 2]\nLoad.base.growth=g\nSet Year=1",
            r"at node end\.2 that Tercet cannot",
        ),
    ],
)
def test_what_cannot_be_kept_is_refused_by_name(small, element, says):
    with pytest.raises(InputError, match=says):
        load_case(small(element))


def test_buses_left_dark_by_a_fault_are_named_whole(small, recwarn):
    found = switch(
        small("New Line.s bus1=end bus2=more switch=yes\nNew Line.c bus1=more bus2=far"), faults=["c"]
    )
    assert found.after.unsupplied == ("more", "far")
    assert not [each for each in recwarn if each.category is RuntimeWarning]


def test_a_mesh_that_no_switch_can_open_is_not_called_radial(small):
    loop = "New Line.c bus1=src bus2=end\nNew Line.s bus1=end bus2=more switch=yes\n"
    assert "radial" not in str(switch(small(loop)))
    with pytest.raises(InputError, match="cannot be made radial"):
        switch(small(loop + "New Line.t bus1=mid bus2=more switch=yes"))


def test_two_sources_are_never_left_in_parallel(small):
    path = small(
        "New Vsource.two bus1=other basekv=12.47\nNew Line.c bus1=other bus2=near length=0.1\n"
        "New Line.s bus1=end bus2=more switch=yes\nNew Load.more bus1=more kv=12.47 kw=300\n"
        "New Line.t bus1=near bus2=more switch=yes enabled=no"
    )
    found = switch(case := load_case(path))
    assert (found.to_open, found.to_close) == (("s",), ("t",))
    assert_both_flows_agree(posed(case, **EVENING, set=found.set))
