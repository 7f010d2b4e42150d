import math
import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tercet_core import InputError
from tercet_dispatch.case import load_case
from tercet_dispatch.case.matpower.script import read_fields
from tercet_dispatch.verify import nominal_figures
from tercet_dispatch.verify.baseline import nominal_flow

SMALL = """function mpc = small
mpc.baseMVA = 10;
mpc.bus = [
    1 3 0   0   0 0 1 1 0 10 1 1.1 0.9;
    2 1 0.5 0.2 0 0 1 1 0 10 1 1.1 0.9;
    3 1 0.3 0.1 0 0 1 1 0 10 1 1.1 0.9;
];
mpc.gen = [1 0 0 9 -9 1.02 10 1 9 0];
mpc.branch = [
    1 2 0.1 0.2 0 0 0 0 0 0 1;
    2 3 0.3 0.4 0 0 0 0 0 0 1;
];
"""  # a statement added to this stands on line 13

RADIAL = """4_dist 10ba 12da 15da 15nbr 16am 17me 18 18nbr 22 28da 33bw 33mg 34sa 38si 51ga 51he 69
    70da 74ds 85 94pi 118zh 136ma 141 533mt_hi 533mt_lo 1197""".split()  # noqa: SIM905
LOSS_KW = {"22": 17.743, "33bw": 202.677, "69": 224.992, "141": 632.696, "70da": 341.427}


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "case.m").write_text(text)
        return load_case(tmp_path / "case.m")

    return load


def value_of(expression):
    return read_fields(f"mpc.x = {expression}", {"x"})[0]["x"].numbers.tolist()


@pytest.mark.skipif("MATPOWER_DATA" not in os.environ, reason="set MATPOWER_DATA to MATPOWER's data folder")
@pytest.mark.parametrize("name", RADIAL)
def test_every_radial_case_of_matpower_imports(name):
    figures = nominal_figures(load_case(Path(os.environ["MATPOWER_DATA"], f"case{name}.m")))
    assert figures["loss_kw"] == pytest.approx(LOSS_KW.get(name, figures["loss_kw"]), abs=5e-4)
    assert 0.8 < figures["min_voltage"] < 1.05


def test_the_statements_at_the_end_convert_ohms_and_kilowatts(datasets):
    case = load_case(datasets / "cases" / "orchard.m")
    assert case.load_kw.sum() == pytest.approx(3800)
    assert case.lines_by_name["7-8"].r_ohm == pytest.approx(1.45)
    assert case.lines_by_name["7-8"].max_a == pytest.approx(3000 / 11 / math.sqrt(3))
    assert (case.slack_voltage, case.voltage_min, case.shunt_kva) == (1.02, 0.95, {"5": -300j})
    assert "12-8" not in case.lines_by_name


@pytest.mark.parametrize("loops", [[], [(2, 5, 0.1, 0.3, 0, 1.01, 3), (1, 2, 0.01, 0.2, 0, 0.99, -2)]])
def test_taps_charging_shunts_and_two_sources_give_the_voltages_of_matpowers_own_equations(load, loops):
    bus = np.array([[1, 3, 0, 0, 0, 0, 110], [2, 1, 3, 1, 0.1, 0.8, 20], [3, 1, 0.3, 0.1, 0, 0, 0.4],
                    [4, 3, 0, 0, 0, 0, 20], [5, 1, 1, 0.5, 0, -0.2, 20]])  # fmt: skip
    branch = [(1, 2, 0.01, 0.1, 0, 0.97), (3, 2, 0.2, 0.9, -0.002, 1.02), (4, 5, 0.1, 0.1, 0.03, 1),
              (5, 4, 0.3, 0.2, 0.01, 1)]  # fmt: skip
    branch = [*((*row, 0) for row in branch), *loops]
    case = load(
        "mpc.baseMVA = 10; mpc.gen = [1 0 0 9 -9 1.03 10 1 9 0; 4 0 0 9 -9 0.99 10 1 9 0];\nmpc.bus = ["
        + ";".join("{} {} {} {} {} {} 1 1 0 {} 1 1.1 0.9".format(*row) for row in bus)
        + "];\nmpc.branch = ["
        + ";".join("{} {} {} {} {} 0 0 0 {} {} 1".format(*row) for row in branch)
        + "]; mpc.bus(4, 9) = -1;"
    )
    admittance = np.diag((bus[:, 4] + 1j * bus[:, 5]) / 10)
    for near, far, r, x, b, ratio, shift in branch:
        y, tap = 1 / complex(r, x), ratio * np.exp(1j * np.radians(shift))
        block = [[(y + 0.5j * b) / ratio**2, -y / tap.conjugate()], [-y / tap, y + 0.5j * b]]
        admittance[np.ix_([near - 1, far - 1], [near - 1, far - 1])] += block
    volts, loaded, fixed = np.array([1.03, 1, 1, 0.99 * np.exp(-1j * np.pi / 180), 1]), [1, 2, 4], [0, 3]
    for _ in range(100):
        amps = -np.conj((bus[:, 2] + 1j * bus[:, 3]) / 10 / volts) - admittance[:, fixed] @ volts[fixed]
        volts[loaded] = np.linalg.solve(admittance[np.ix_(loaded, loaded)], amps[loaded])
    assert nominal_flow(case).voltage[:, 0] == pytest.approx(abs(volts), abs=1e-7)


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("[2330*.91 12/sqrt(4)]", [[2330 * 0.91, 6]]),
        ("[1 -2, 1 - 2, 1-2 (3) +4]", [[1, -2, -1, -1, 3, 4]]),
        ("[1 ... the rest is a comment ]\n -2\n 3, 4, % and so is this ]\n]", [[1, -2], [3, 4]]),
        ("[-2^2 2^-1 2^3^2 1d3 1.e1 4./2]", [[-4, 0.5, 64, 1000, 10, 2]]),
        ("[1 2]' .* [3; 4]", [[3], [8]]),
        ("[[1 2]' [3 4]']", [[1, 3], [2, 4]]),
        ("[1:3; 6:-2:2]", [[1, 2, 3], [6, 4, 2]]),
    ],
)
def test_arithmetic_follows_matlabs_rules(expression, expected):
    assert value_of(expression) == expected


@pytest.mark.parametrize(
    ("statements", "load_kw"),
    [
        ("pf = .8; mpc.bus(:, 3) = mpc.bus(:, 3) * sin(acos(pf));", [0, 300, 180]),
        ("[~, ~, ~, ~, ~, ~, P] = idx_bus; mpc.bus(2:end, P) = [1 2];", [0, 1000, 2000]),
        ("mpc.bus(:, 3) = ones(size(mpc.bus, 1), 1) / 5;", [200, 200, 200]),
        (
            "mpc.bus(end+1, :) = [4 1 .7 zeros(1, 6) 10 1 1.1 .9]; mpc.branch(3, [1:4 11]) = [3 4 .1 .1 1];",
            [0, 500, 300, 700],
        ),
        ("mpc.bus(3, :) = []; mpc.branch(end, :) = [];", [0, 500]),
        ("%{\n%{\n%}\nmpc.bus(:, 3) = 0;\n%}\n%{ only a line comment\nmpc.bus(1, 3) = 1;", [1000, 500, 300]),
        ("mpc.names = {'it''s; 100% ]'\n'b'}; mpc.bus(1, 3) = 1; disp('mpc.bus = 0')", [1000, 500, 300]),
        ("disp '50% done'; mpc.bus(1, 3) = 1;", [1000, 500, 300]),
        ("mpc.made = datestr(now);\nreturn\nmpc.bus(:, 3) = 0;", [0, 500, 300]),
        ("end\nfunction mpc = other\nmpc.bus(:, 3) = 0;", [0, 500, 300]),
    ],
)
def test_a_statement_has_the_effect_that_it_has_in_matlab(load, statements, load_kw):
    assert load(SMALL + statements).load_kw == pytest.approx(load_kw)


@pytest.mark.parametrize(
    ("statements", "message"),
    [
        ("mpc = scale_load(2, mpc);", "scale_load is neither"),
        ("end; mpc.baseMVA = 1;", "after the function's end"),
        ("convert_units", "'convert_units' could change the data"),
        ("system('touch x')", "'system' could change the data"),
        ("x = evalc('mpc.baseMVA = 1');", "evalc could change the data"),
        ("if 1, mpc.baseMVA = 1; end", "does not follow 'if' blocks"),
        ("k = find(mpc.bus(:, 2) == 1);\nmpc.bus(k, 3) = 0;", "find is neither"),
        ("[mpc.bus, x] = deal(1, 2);", "not understood"),
        ("mpc.('bus') = 1;", "not understood"),
        ("mpc.bus.x = 1; mpc.baseMVA *= 2;", "not understood"),
        ("mpc.bus(:, 3) = mpc.bus(:, 3) / mpc.bus(:, 4);", "matrix algebra"),
        ("mpc.baseMVA = mpc.bus(4, 3);", "from 1 to 3"),
        ("mpc.bus(4, :) = [];", "from 1 to 3"),
        ("mpc.bus(4, 1) = 4;", "type is 0"),
        ("mpc.bus(1e7, 1e7) = 1;", "more than the limit"),
        ("mpc.bus = zeros(1e9, 1e9);", "more than the limit"),
        ("mpc.bus(4) = 1;", "both a row and a column"),
        ("mpc.bus(:, 3) = [1 2];", "differ in size"),
        ("mpc.baseMVA = 1:1e12;", "more than the limit"),
        ("mpc.baseMVA = " + "(" * 5000 + "1" + ")" * 5000, "nested too deeply"),
        ("mpc.bus = [1 2", "never closed"),
        ("%{\nmpc.baseMVA = 1;", "never closed"),
    ],
    ids=lambda text: text[:30],
)
def test_what_could_change_the_data_and_is_not_understood_is_refused_by_line(load, statements, message):
    with pytest.raises(InputError, match=rf"case.m, line 13: .*{message}"):
        load(SMALL + statements)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("0.3 0.1 0", "0.3 0", "line 6: this row has 12 numbers, but the first has 13"),
        ("0.3 0.1", "sqrt(-1) 0.1", "line 6: Pd is 'nan'"),
        ("2 3 0.3", "2 7 0.3", "line 11: unknown bus 7"),
        ("3 1 0.3", "2 1 0.3", "line 6: duplicate bus_i '2', already in line 5"),
        ("1 3 0 ", "1 1 0 ", "has no source"),
        ("mpc.gen", "mpc.dcline = [1 2 1]; mpc.gen", "line 8: a DC line changes the power flow"),
        ("mpc.gen", "gen", "sets no mpc.gen"),
    ],
)
def test_a_bad_network_is_named_by_line(load, old, new, message):
    with pytest.raises(InputError, match=message):
        load(SMALL.replace(old, new))


def test_a_second_generator_is_dispatched_and_its_voltage_control_is_reported(load, caplog):
    more = "mpc.gen = [mpc.gen; 3 .5 0 .2 -.3 1 10 1 .4 .1]; mpc.bus(3, 2) = 2;"
    more += "mpc.gencost = [2 0 0 2 9 0; 2 0 0 2 80 0];"
    (device,) = load(SMALL + more).devices
    assert (device.bus, device.p_min_kw, device.p_max_kw, device.q_max_kvar) == ("3", 100, 400, 200)
    assert device.cost_per_kwh == 0.08
    assert (device.q_min_kvar, "do not hold Vg" in caplog.text) == (-300, True)


def test_a_starter_day_that_breaks_the_band_is_named_as_a_likely_cause(tercet, tmp_path):
    """As in MATPOWER's case18, a fixed capacitor that suits nominal load raises the voltage at night."""
    (tmp_path / "case.m").write_text(SMALL + "mpc.bus(3, [3 4 6]) = [3 2 3];")
    status, out, _ = tercet("dispatch", "run", "Least cost", "--case", "case.m")
    assert status == 3
    assert "starter figures may not suit this feeder" in out


def test_version_1_and_any_name_for_the_result_are_read(load):
    first = SMALL.replace("mpc = ", "[baseMVA, bus, gen, branch] = ").replace("mpc.", "")
    assert load(first).lines == load(SMALL.replace("mpc", "grid")).lines == load(SMALL).lines


SUMS = st.recursive(
    st.floats(0.5, 9).map("{:.2f}".format),
    lambda inner: (
        st.tuples(inner, st.sampled_from(["+", " - ", "*", " * ", "*-", "/2.5-"]), inner).map("".join)
        | inner.map("({})".format)
        | inner.map("abs({})^2".format)
    ),
    max_leaves=6,
)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(SUMS, min_size=1, max_size=3), st.sampled_from([" ", "\t", ",", " , ", " ...\n "]))
def test_cells_of_arithmetic_agree_with_python(cells, gap):
    expected = [eval(cell.replace("^", "**")) for cell in cells]
    assert value_of(f"[{gap.join(cells)}]") == [pytest.approx(expected)]


@settings(derandomize=True, max_examples=200, deadline=None)
@given(data=st.data())
def test_a_damaged_file_loads_or_is_refused_but_never_crashes(data, tmp_path_factory):
    text = SMALL + "define_constants;\nmpc.bus(2:end, [PD QD]) = mpc.bus(2:end, [PD QD]) / 1e3;\n"
    at = data.draw(st.integers(0, len(text)))
    noise = data.draw(st.text("[](){}'\"%.,;:=-^*/ \n09ex", max_size=3))
    path = tmp_path_factory.getbasetemp() / "damaged.m"
    path.write_text(text[:at] + noise + text[at + data.draw(st.integers(0, 4)) :])
    try:
        outcome = len(load_case(path).lines) == 2
    except InputError as error:
        outcome = str(error).startswith(str(path))
    assert outcome
